import type { WebClient } from './web.ts';

/** A chart repository or an OCI registry. */
export interface RemoteSource {
  /** For messages. */
  readonly name: string;
  /** The host that credentials are meant for. */
  readonly host: string;
  versions(web: WebClient): Promise<string[]>;
  /** Where a version is, without downloading it; undefined when the source does not have it. */
  locate(web: WebClient, version: string): Promise<Download | undefined>;
}

export interface Download {
  /** The same for the same content, so that it is pulled once. */
  origin: string;
  /** The archive, with its digest verified. */
  read(): Promise<Buffer>;
}
