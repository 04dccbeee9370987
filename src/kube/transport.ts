import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { finished } from 'node:stream/promises';
import { setTimeout as delay } from 'node:timers/promises';
import { ApiError } from './api-error.ts';
import type { Connection } from './connection.ts';

const CREDENTIALS_TTL_MS = 30_000;
const IDLE_TIMEOUT_MS = 35_000;
const MAX_THROTTLED_ATTEMPTS = 8;
const MAX_RETRY_AFTER_SECONDS = 30;

/** One HTTP request to the API server. Query parameters that are empty or undefined are left out. */
export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  headers?: Record<string, string>;
  body?: string | Buffer;
  signal?: AbortSignal;
  /** The request fails if no data arrives for this many milliseconds. With 0, it never does. */
  silenceLimit?: number;
  /** Resolve with an error response too, instead of throwing. */
  acceptsErrors?: boolean;
}

/** No data arrived within a request's `silenceLimit`. */
export class IdleTimeout extends Error {}

/**
 * Sends HTTP requests to the API server over keep-alive connections. It is used instead of the requests of
 * `@kubernetes/client-node` because it needs a fifth of the CPU time.
 */
export class Transport {
  private readonly protocol: typeof http | typeof https;
  private readonly agent: http.Agent;
  private credentials?: { options: Promise<RequestOptions>; expires: number };

  constructor(
    private readonly connection: Connection,
    private readonly mayWrite = (): boolean => true,
  ) {
    this.protocol = connection.server.protocol === 'http:' ? http : https;
    this.agent = new this.protocol.Agent({ keepAlive: true, maxFreeSockets: 16 });
  }

  /**
   * Resolves with a successful response, whose body the caller must read, or throws an `ApiError`. A 401 is retried
   * once with reloaded credentials. A 429 is retried after the delay that the API server asks for.
   */
  async send(request: Request): Promise<IncomingMessage> {
    for (let attempt = 1; ; attempt++) {
      const response = await this.sendOnce(request);
      const code = response.statusCode ?? 0;
      const isRetried = (code === 401 && attempt === 1) || (code === 429 && attempt < MAX_THROTTLED_ATTEMPTS);
      if (code < 300 || (request.acceptsErrors && !isRetried)) return response;
      const error = ApiError.fromResponse(code, await readBody(response));
      if (!isRetried) throw error;
      const seconds = Math.min(Number(response.headers['retry-after']) || 1, MAX_RETRY_AFTER_SECONDS);
      if (code === 401) this.credentials = undefined;
      else await delay(seconds * 1000, undefined, { signal: request.signal });
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private async sendOnce(request: Request): Promise<IncomingMessage> {
    const { method, path, query = {}, headers, body, signal, silenceLimit } = request;
    const credentials = await this.currentCredentials();
    if (method !== 'GET' && !this.mayWrite()) throw new Error('this operator no longer holds the Lease');
    const { server } = this.connection;
    const search = new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]));
    const options: RequestOptions = {
      agent: this.agent,
      ...credentials,
      method,
      path: `${server.pathname.replace(/\/$/, '')}${path}${search.size > 0 ? `?${search.toString()}` : ''}`,
      headers: {
        // The API server derives the field manager's name from this header.
        'User-Agent': 'chartwright',
        Accept: 'application/json',
        ...(body !== undefined && { 'Content-Type': 'application/json', 'Content-Length': Buffer.byteLength(body) }),
        ...(credentials.headers as http.OutgoingHttpHeaders),
        ...headers,
      },
      timeout: silenceLimit ?? IDLE_TIMEOUT_MS,
      signal,
    };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = this.protocol.request(server, options, (incoming) => resolve((response = incoming)));
      outgoing.on('timeout', () => {
        (response ?? outgoing).destroy(new IdleTimeout(`the API server at ${server.host} went silent`));
        this.dropIdleSockets();
      });
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        if (response || signal?.aborted || !error.code) return reject(error);
        // The API server may close an idle connection just as it is reused. Only a GET is safe to send again.
        if (outgoing.reusedSocket && method === 'GET') return resolve(this.sendOnce(request));
        const cause = error.message || error.code;
        reject(new Error(`cannot reach the API server at ${server.host}: ${cause}`, { cause: error }));
      });
      outgoing.end(body);
    });
  }

  /**
   * When one connection times out, the idle ones are probably dead too, and each would make another request time out.
   */
  private dropIdleSockets(): void {
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
  }

  /** Credentials are cached only briefly, because tokens and certificates rotate while the process runs. */
  private currentCredentials(): Promise<RequestOptions> {
    if (!this.credentials || this.credentials.expires < Date.now()) {
      const options = this.connection.credentials();
      options.catch(() => (this.credentials = undefined));
      this.credentials = { options, expires: Date.now() + CREDENTIALS_TTL_MS };
    }
    return this.credentials.options;
  }
}

export async function readBody(response: IncomingMessage): Promise<string> {
  let body = '';
  await finished(response.setEncoding('utf8').on('data', (part: string) => (body += part)));
  return body;
}
