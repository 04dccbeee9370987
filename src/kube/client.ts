// src/kube talks to the Kubernetes API server: the connection and its credentials, this client, API discovery,
// informers and their shared caches, and Events. It knows nothing about Helm or about Chartwright's resources.

import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { setTimeout as delay } from 'node:timers/promises';
import { parseJson, stringifyJson } from '../formats/json.ts';
import { ApiError, ignoring } from './api-error.ts';
import type { Connection } from './connection.ts';
import type { KubeObject } from './object.ts';
import { readBody, Transport, type Request } from './transport.ts';

const PAGE_SIZE = 250;
/** A page is parsed in one step, so a longer one is requested again with fewer objects. */
const MAX_PAGE_LENGTH = 4 * 2 ** 20;
const LONG_BODY_LENGTH = 256 * 1024;
export const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
};

/** Narrows a LIST or WATCH request. */
export interface ListOptions {
  labelSelector?: string;
  fieldSelector?: string;
  /** Asks the API server for each object's metadata only, without its spec, status or data. */
  metadataOnly?: boolean;
  signal?: AbortSignal;
}

export interface Page<Item> {
  items: Item[];
  metadata: { resourceVersion: string; continue?: string };
}

export interface WatchEvent<Item> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: Item;
}

export type Call = Omit<Request, 'body'> & { body?: unknown };

/** A client for the Kubernetes API that works on plain JSON. Build the `path` arguments with `pathOf`. */
export class KubeClient {
  private constructor(
    private readonly transport: Transport,
    private readonly impersonationHeaders: Record<string, string>,
  ) {}

  /** `mayWrite` is asked just before each write is sent. */
  static connect(connection: Connection, mayWrite?: () => boolean): KubeClient {
    return new KubeClient(new Transport(connection, mayWrite), {});
  }

  /** Returns a client that impersonates the user, and shares this client's connections. */
  impersonating(user: string): KubeClient {
    return new KubeClient(this.transport, { 'Impersonate-User': user });
  }

  /** Sends any request. The caller must read the response's body. */
  send(request: Request): Promise<IncomingMessage> {
    return this.transport.send({ ...request, headers: { ...request.headers, ...this.impersonationHeaders } });
  }

  /** Sends any request and parses the response. Throws an `ApiError` for every error status, including 404. */
  async call<Result = KubeObject>({ body, ...request }: Call): Promise<Result> {
    const response = await this.send({ ...request, body: body === undefined ? undefined : stringifyJson(body) });
    return (await parseBody(await readBody(response))) as Result;
  }

  /** What a create, a merge patch or a JSON patch would store. Nothing is stored. */
  dryRun(verb: 'create' | 'merge' | 'json', path: string, body: unknown): Promise<KubeObject> {
    const query = { dryRun: 'All' };
    return verb === 'create'
      ? this.call({ method: 'POST', path, body, query })
      : this.patch(path, body, { type: verb, query });
  }

  /** Reads one object. Resolves with undefined if it does not exist. */
  get<Result = KubeObject>(path: string): Promise<Result | undefined> {
    return this.read<Result>(path).catch(ignoring(404));
  }

  /** The same, but fails if it does not exist. */
  read<Result = KubeObject>(path: string, { metadataOnly }: Pick<ListOptions, 'metadataOnly'> = {}): Promise<Result> {
    return this.call({ method: 'GET', path, headers: metadataOnly ? acceptOnly('PartialObjectMetadata') : undefined });
  }

  /** Reads a response that is not JSON, such as a container's log. */
  async text(path: string, query: Request['query']): Promise<string> {
    return readBody(await this.send({ method: 'GET', path, query }));
  }

  create<Result = KubeObject>(path: string, body: unknown): Promise<Result> {
    return this.call({ method: 'POST', path, body });
  }

  replace<Result = KubeObject>(path: string, body: unknown): Promise<Result> {
    return this.call({ method: 'PUT', path, body });
  }

  patch<Result = KubeObject>(
    path: string,
    body: unknown,
    { type = 'merge', query }: { type?: keyof typeof PATCH_TYPES; query?: Request['query'] } = {},
  ): Promise<Result> {
    return this.call({ method: 'PATCH', path, body, query, headers: { 'Content-Type': PATCH_TYPES[type] } });
  }

  /** Deletes an object. It is not an error if the object is already gone. */
  async delete(
    path: string,
    preconditions?: { uid?: string },
    propagationPolicy: 'Background' | 'Foreground' | 'Orphan' = 'Background',
  ): Promise<void> {
    await this.call({ method: 'DELETE', path, body: { propagationPolicy, preconditions } }).catch(ignoring(404));
  }

  async list<Item = KubeObject>(path: string, listOptions: ListOptions = {}): Promise<Item[]> {
    const items: Item[] = [];
    for await (const page of this.pages<Item>(path, listOptions)) items.push(...page.items);
    return items;
  }

  /** Lists a collection one page at a time, so that a large one never has to be in memory at once. */
  async *pages<Item = KubeObject>(path: string, listOptions: ListOptions = {}): AsyncGenerator<Page<Item>> {
    const { labelSelector, fieldSelector, metadataOnly, signal } = listOptions;
    const headers = metadataOnly ? acceptOnly('PartialObjectMetadataList') : undefined;
    let next: string | undefined;
    let limit = PAGE_SIZE;
    for (;;) {
      const query = { labelSelector, fieldSelector, limit: String(limit), continue: next };
      const request = { path, query, signal, headers };
      // Aggregated APIs may ignore the limit, so the smallest page is read whatever its length.
      const maxLength = limit > 1 ? MAX_PAGE_LENGTH : Infinity;
      const body = await readUpTo(await this.send({ method: 'GET', ...request }), maxLength);
      if (body === undefined) {
        limit = Math.ceil(limit / 4);
        continue;
      }
      const { metadata, items } = (await parseBody(body)) as Partial<Page<Item>> & Pick<Page<Item>, 'metadata'>;
      yield { metadata, items: items ?? [] };
      next = metadata.continue;
      if (!next) return;
      if (body.length < MAX_PAGE_LENGTH / 4) limit = Math.min(limit * 2, PAGE_SIZE);
    }
  }

  /**
   * Opens an API watch, and resolves with its events once the API server has accepted it. The API server ends the watch
   * after `seconds`. It fails if no data arrives for `silenceLimit` milliseconds.
   */
  async watch<Item = KubeObject>(
    path: string,
    options: ListOptions & { resourceVersion: string; seconds: number; silenceLimit: number },
  ): Promise<AsyncGenerator<WatchEvent<Item>>> {
    const { labelSelector, fieldSelector, metadataOnly, signal, resourceVersion, seconds, silenceLimit } = options;
    const response = await this.send({
      method: 'GET',
      path,
      query: {
        watch: 'true',
        allowWatchBookmarks: 'true',
        timeoutSeconds: String(seconds),
        labelSelector,
        fieldSelector,
        resourceVersion,
      },
      headers: metadataOnly ? acceptOnly('PartialObjectMetadata') : undefined,
      signal,
      silenceLimit,
    });
    return eventsOf<Item>(response.setEncoding('utf8'));
  }

  /** Whether the API server answers and can reach its storage. */
  isServerReady(): Promise<boolean> {
    return this.transport
      .send({ method: 'GET', path: '/readyz' })
      .then(readBody)
      .then(
        () => true,
        () => false,
      );
  }

  close(): void {
    this.transport.close();
  }
}

/** Parsing cannot be paused. So a long body gets a turn of the event loop to itself, apart from the work on its result. */
async function parseBody(body: string): Promise<unknown> {
  if (body.length < LONG_BODY_LENGTH) return parseJson(body);
  await delay(0);
  return delay(0, parseJson(body));
}

/** Resolves with undefined, and closes the response, if its body is longer than `maxLength`. */
export async function readUpTo(response: Readable, maxLength: number): Promise<string | undefined> {
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) {
    body += chunk as string;
    if (body.length > maxLength) return undefined;
  }
  return body;
}

function acceptOnly(kind: string): Record<string, string> {
  return { Accept: `application/json;as=${kind};g=meta.k8s.io;v=v1` };
}

/** Parses the body of a watch response, which has one JSON event on each line. */
async function* eventsOf<Item>(chunks: AsyncIterable<string>): AsyncGenerator<WatchEvent<Item>> {
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const event = (await parseBody(line)) as
        WatchEvent<Item> | { type: 'ERROR'; object: { code: number; message: string } };
      if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
      yield event;
    }
  }
}
