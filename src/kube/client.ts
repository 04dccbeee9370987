import { parseJson, stringifyJson } from '../formats/json.ts';
import { ApiError, ignoring } from './api-error.ts';
import type { Connection } from './connection.ts';
import type { KubeObject } from './object.ts';
import { readBody, Transport, type Request } from './transport.ts';

const PAGE_SIZE = 250;
const PATCH_TYPES = {
  merge: 'application/merge-patch+json',
  json: 'application/json-patch+json',
  strategic: 'application/strategic-merge-patch+json',
  apply: 'application/apply-patch+yaml',
};

export interface Selection {
  labelSelector?: string;
  fieldSelector?: string;
  /** The server then sends no spec, status or data. */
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

/** The API's verbs, on plain JSON. Paths come from `pathOf`. */
export class KubeClient {
  private constructor(
    private readonly transport: Transport,
    private readonly identity: Record<string, string>,
  ) {}

  static connect(connection: Connection): KubeClient {
    return new KubeClient(new Transport(connection), {});
  }

  /** A client that acts as that user, on the same sockets. */
  impersonating(user: string): KubeClient {
    return new KubeClient(this.transport, { 'Impersonate-User': user });
  }

  async call<Result = KubeObject>({ body, headers, ...request }: Call): Promise<Result> {
    const response = await this.transport.send({
      ...request,
      headers: { ...this.identity, ...headers },
      body: body === undefined ? undefined : stringifyJson(body),
    });
    return parseJson(await readBody(response)) as Result;
  }

  /** Undefined when there is no such object. */
  get<Result = KubeObject>(path: string): Promise<Result | undefined> {
    return this.call<Result>({ method: 'GET', path }).catch(ignoring(404));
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

  /** Deletes in the background. An object that is already gone is no error. */
  async delete(path: string, preconditions?: { uid?: string }): Promise<void> {
    await this.call({ method: 'DELETE', path, body: { propagationPolicy: 'Background', preconditions } }).catch(
      ignoring(404),
    );
  }

  async list<Item = KubeObject>(path: string, selection: Selection = {}): Promise<Item[]> {
    const items: Item[] = [];
    for await (const page of this.pages<Item>(path, selection)) items.push(...page.items);
    return items;
  }

  async *pages<Item = KubeObject>(path: string, selection: Selection = {}): AsyncGenerator<Page<Item>> {
    const { labelSelector, fieldSelector, metadataOnly, signal } = selection;
    const headers = metadataOnly ? acceptOnly('PartialObjectMetadataList') : undefined;
    let next: string | undefined;
    do {
      const query = { labelSelector, fieldSelector, limit: String(PAGE_SIZE), continue: next };
      const page = await this.call<Partial<Page<Item>> & Pick<Page<Item>, 'metadata'>>({
        method: 'GET',
        path,
        query,
        headers,
        signal,
      });
      yield { metadata: page.metadata, items: page.items ?? [] };
      next = page.metadata.continue;
    } while (next);
  }

  /** Resolves once the server has accepted the watch, which it ends after `seconds`. */
  async watch<Item = KubeObject>(
    path: string,
    options: Selection & { resourceVersion: string; seconds: number; silenceLimit: number },
  ): Promise<AsyncGenerator<WatchEvent<Item>>> {
    const { labelSelector, fieldSelector, metadataOnly, signal, resourceVersion, seconds, silenceLimit } = options;
    const response = await this.transport.send({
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
      headers: { ...this.identity, ...(metadataOnly && acceptOnly('PartialObjectMetadata')) },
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

function acceptOnly(kind: string): Record<string, string> {
  return { Accept: `application/json;as=${kind};g=meta.k8s.io;v=v1` };
}

async function* eventsOf<Item>(chunks: AsyncIterable<string>): AsyncGenerator<WatchEvent<Item>> {
  let unfinished = '';
  for await (const chunk of chunks) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    for (const line of lines) {
      const event = parseJson(line) as WatchEvent<Item> | { type: 'ERROR'; object: { code: number; message: string } };
      if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
      yield event;
    }
  }
}
