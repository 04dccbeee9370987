import http, { type IncomingMessage } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { setTimeout as delay } from 'node:timers/promises';
import { ApiError } from './api-error.ts';
import type { Connection } from './connection.ts';

const CREDENTIALS_LIFE_MS = 30_000;
const SILENCE_LIMIT_MS = 35_000;
const THROTTLED_TRIES = 8;
const LONGEST_RETRY_AFTER_SECONDS = 30;

export interface Request {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  headers?: Record<string, string>;
  body?: string;
  signal?: AbortSignal;
  /** Milliseconds without a byte after which the connection counts as dead. */
  silenceLimit?: number;
}

/** HTTP to the API server on kept-alive sockets, which costs a fifth of the client library's CPU. */
export class Transport {
  private readonly protocol: typeof http | typeof https;
  private readonly agent: http.Agent;
  private credentials?: { options: Promise<RequestOptions>; expires: number };

  constructor(private readonly connection: Connection) {
    this.protocol = connection.server.protocol === 'http:' ? http : https;
    this.agent = new this.protocol.Agent({ keepAlive: true, maxFreeSockets: 16 });
  }

  /** Resolves with a successful response whose body is still to be read. */
  async send(request: Request): Promise<IncomingMessage> {
    for (let tries = 1; ; tries++) {
      const response = await this.exchange(request);
      const code = response.statusCode ?? 0;
      if (code < 300) return response;
      const error = ApiError.fromResponse(code, await readBody(response));
      if (code === 401 && tries === 1) {
        this.credentials = undefined;
      } else if (code === 429 && tries < THROTTLED_TRIES) {
        const seconds = Math.min(Number(response.headers['retry-after']) || 1, LONGEST_RETRY_AFTER_SECONDS);
        await delay(seconds * 1000, undefined, { signal: request.signal });
      } else {
        throw error;
      }
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private async exchange(request: Request): Promise<IncomingMessage> {
    const { method, path, query = {}, headers, body, signal, silenceLimit } = request;
    const credentials = await this.currentCredentials();
    const { server } = this.connection;
    const search = new URLSearchParams(Object.entries(query).filter((entry): entry is [string, string] => !!entry[1]));
    const options: RequestOptions = {
      agent: this.agent,
      ...credentials,
      method,
      path: `${server.pathname.replace(/\/$/, '')}${path}${search.size > 0 ? `?${search.toString()}` : ''}`,
      headers: {
        // The server takes the field manager's name from this.
        'User-Agent': 'chartwright',
        Accept: 'application/json',
        ...(body !== undefined && { 'Content-Type': 'application/json', 'Content-Length': Buffer.byteLength(body) }),
        ...(credentials.headers as http.OutgoingHttpHeaders),
        ...headers,
      },
      timeout: silenceLimit ?? SILENCE_LIMIT_MS,
      signal,
    };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = this.protocol.request(server, options, (incoming) => resolve((response = incoming)));
      outgoing.on('timeout', () => {
        (response ?? outgoing).destroy(new Error(`the API server at ${server.host} went silent`));
        this.dropIdleSockets();
      });
      outgoing.on('error', (error: NodeJS.ErrnoException) => {
        if (response || signal?.aborted || !error.code) return reject(error);
        // The server may close an idle socket just as we use it. Only a read is safe to send again.
        if (outgoing.reusedSocket && method === 'GET') return resolve(this.exchange(request));
        const cause = error.message || error.code;
        reject(new Error(`cannot reach the API server at ${server.host}: ${cause}`, { cause: error }));
      });
      outgoing.end(body);
    });
  }

  /** What silenced one socket has likely silenced the others, and each would cost a request its whole wait. */
  private dropIdleSockets(): void {
    for (const socket of Object.values(this.agent.freeSockets).flat()) socket?.destroy();
  }

  private currentCredentials(): Promise<RequestOptions> {
    if (!this.credentials || this.credentials.expires < Date.now()) {
      const options = this.connection.credentials();
      options.catch(() => (this.credentials = undefined));
      this.credentials = { options, expires: Date.now() + CREDENTIALS_LIFE_MS };
    }
    return this.credentials.options;
  }
}

export async function readBody(response: IncomingMessage): Promise<string> {
  let body = '';
  for await (const chunk of response.setEncoding('utf8')) body += chunk as string;
  return body;
}
