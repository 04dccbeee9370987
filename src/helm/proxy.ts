// Helm has no credentials. It sends its requests to this server, which hands each to the rules of that helm run.

import { randomBytes } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import pLimit, { type LimitFunction } from 'p-limit';
import { messageOf } from '../formats/errors.ts';
import { stringifyJson } from '../formats/json.ts';
import { ApiError } from '../kube/api-error.ts';
import type { KubeObject } from '../kube/object.ts';
import { readBody, type Request } from '../kube/transport.ts';

/** The API server itself accepts 3 MiB. */
const MAX_BODY_MIB = 4;
/** All other headers stay here, above all those that name a user. */
const PASSED_HEADERS = ['Accept', 'Content-Type', 'User-Agent'];
/** What helm asks at every run, some of it several times. */
const SHARED_PATH = /^\/(version|api|apis)$/;
/** Helm parses the list of APIs again for each object. Only kubectl needs these fields of it. */
const UNUSED_FIELDS = new Set(['verbs', 'shortNames', 'categories']);
const MAX_SHARED_AGE_MS = 1000;
/** Helm creates all objects of one kind at once. Each would need a TLS handshake, and together they block the event loop. */
const REQUESTS_AT_ONCE = 8;

export interface HelmRequest extends Omit<Request, 'body'> {
  body: Buffer;
}

/** The API server's response, which is streamed to helm, or an answer of the operator's own. */
export type HelmResponse = IncomingMessage | { code: number; json: unknown };

interface SharedAnswer {
  /** By `performance.now()`. */
  requestedAt: number;
  contentType?: string;
  body: Buffer;
}

/** Answers the requests of one helm run. */
export interface HelmAccess {
  answer(request: HelmRequest): Promise<HelmResponse>;
  /** Why a request was refused. Helm's own error only quotes it, and sometimes not even that. */
  readonly refusal?: Error;
  readonly lookedUp?: KubeObject[];
}

interface RunOptions {
  /** When the operator last learnt of a reason for the run. Helm sees every API that the cluster had by then. */
  changedAt?: number;
  /** Until then helm may cache the list of APIs, and this has to make it forget that. */
  beforeFirstWrite?: () => void;
}

interface Run extends Pick<RunOptions, 'beforeFirstWrite'> {
  access: HelmAccess;
  signal: AbortSignal;
  answers: Set<Promise<unknown>>;
  inTurn: LimitFunction;
  /** It gets no shared answer that was requested before this time. */
  notBefore: number;
  hasWritten?: boolean;
}

export class HelmProxy {
  private readonly runs = new Map<string, Run>();
  /** By path and the formats that helm accepts. */
  private readonly shared = new Map<string, SharedAnswer>();
  private apisChangedAt = 0;
  // Go would fail a write on a connection that Node closes for being idle at that moment.
  private readonly server = http.createServer({ keepAliveTimeout: 0 }, (request, response) => {
    this.serve(request, response).catch(() => response.destroy());
  });

  static async start(): Promise<HelmProxy> {
    const proxy = new HelmProxy();
    proxy.server.on('connection', (socket) => socket.unref());
    await once(proxy.server.listen(0, '127.0.0.1').unref(), 'listening');
    return proxy;
  }

  get url(): string {
    return `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  /** While `run` is under way, the requests that carry the secret which it is given go to `access`. */
  async serving<Result>(
    access: HelmAccess,
    run: (secret: string) => Promise<Result>,
    { changedAt = performance.now(), beforeFirstWrite }: RunOptions = {},
  ): Promise<Result> {
    const [secret, ended] = [randomBytes(32).toString('hex'), new AbortController()];
    const answers = new Set<Promise<unknown>>();
    // Each open watch listens too.
    setMaxListeners(0, ended.signal);
    this.runs.set(secret, {
      access,
      signal: ended.signal,
      answers,
      inTurn: pLimit(REQUESTS_AT_ONCE),
      notBefore: changedAt,
      beforeFirstWrite,
    });
    try {
      return await run(secret);
    } finally {
      this.runs.delete(secret);
      if (answers.size > 0) ended.abort();
      // What the operator does on helm's behalf must not overlap with the next action.
      await Promise.all(answers);
    }
  }

  /** Call this after changing the cluster's CRDs. */
  forgetApis(): void {
    this.apisChangedAt = performance.now();
  }

  private async serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    // client-go sends no token without TLS, so the secret travels as the name of a user to impersonate.
    const run = this.runs.get(String(incoming.headers['impersonate-user']));
    if (!run) return reply(response.setHeader('Connection', 'close'), failure(401, 'this is no running helm process'));
    const answer = requestOf(incoming, run.signal)
      .then((request) => run.inTurn(() => this.answer(run, request)))
      .catch((error: unknown) => failure(error instanceof ApiError ? error.code : 502, messageOf(error)));
    run.answers.add(answer);
    const result = await answer.finally(() => run.answers.delete(answer));
    if ('requestedAt' in result && !run.hasWritten) response.setHeader('Cache-Control', 'max-age=60');
    reply(response, result);
  }

  private async answer(run: Run, request: HelmRequest): Promise<HelmResponse | SharedAnswer> {
    run.signal.throwIfAborted();
    if (request.method !== 'GET' && !run.hasWritten) {
      run.hasWritten = true;
      run.beforeFirstWrite?.();
    }
    if (request.method !== 'GET' || !SHARED_PATH.test(request.path)) {
      // A write or a hook may add an API at any time until helm next asks.
      if (run.hasWritten) run.notBefore = Infinity;
      return run.access.answer(request);
    }
    const [key, requestedAt] = [`${request.path} ${request.headers?.Accept}`, performance.now()];
    run.notBefore = Math.min(run.notBefore, requestedAt);
    const known = this.shared.get(key);
    if (known && known.requestedAt >= Math.max(run.notBefore, this.apisChangedAt, requestedAt - MAX_SHARED_AGE_MS))
      return known;
    const response = await run.access.answer(request);
    if ('json' in response || response.statusCode !== 200) return response;
    const text = JSON.stringify(JSON.parse(await readBody(response)), (name, value: unknown) =>
      UNUSED_FIELDS.has(name) ? undefined : value,
    );
    const answer = { requestedAt, contentType: response.headers['content-type'], body: Buffer.from(text) };
    if (requestedAt > (this.shared.get(key)?.requestedAt ?? -1)) this.shared.set(key, answer);
    return answer;
  }
}

/** An error in the form that client-go expects. */
export function failure(code: number, message: string): HelmResponse {
  return { code, json: { apiVersion: 'v1', kind: 'Status', status: 'Failure', code, message } };
}

async function requestOf(incoming: IncomingMessage, signal: AbortSignal): Promise<HelmRequest> {
  const chunks: Buffer[] = [];
  let size = 0;
  // The rest of a body that is too large is read and dropped, so that helm gets to see the answer.
  incoming.on('data', (chunk: Buffer) => (size += chunk.length) <= MAX_BODY_MIB * 2 ** 20 && chunks.push(chunk));
  if (incoming.method !== 'GET') await once(incoming, 'end');
  if (size > MAX_BODY_MIB * 2 ** 20) throw new ApiError(413, `the request is too large: over ${MAX_BODY_MIB} MiB`);
  const { pathname, searchParams } = new URL(incoming.url ?? '', 'http://proxy');
  const headers = PASSED_HEADERS.map((name) => [name, incoming.headers[name.toLowerCase()]]);
  return {
    method: incoming.method as Request['method'],
    path: pathname,
    query: Object.fromEntries(searchParams),
    headers: Object.fromEntries(headers.filter(([, value]) => value)) as Record<string, string>,
    body: Buffer.concat(chunks),
    signal,
  };
}

function reply(response: ServerResponse, answer: HelmResponse | SharedAnswer): void {
  const send = (code: number, body: string | Buffer, type = 'application/json'): void =>
    void response.writeHead(code, { 'Content-Type': type, 'Content-Length': Buffer.byteLength(body) }).end(body);
  if ('json' in answer) return send(answer.code, stringifyJson(answer.json));
  if ('requestedAt' in answer) return send(200, answer.body, answer.contentType);
  if (response.destroyed) return void answer.destroy();
  const { connection, 'transfer-encoding': encoding, ...headers }: OutgoingHttpHeaders = answer.headersDistinct;
  response.writeHead(answer.statusCode ?? 502, headers);
  // A watch may stay without events for long, and its client waits for the headers.
  if (response.req.url?.includes('watch=')) response.flushHeaders();
  // `pipeline` would do the same, but builds two errors with their stacks for each request.
  answer.on('error', () => response.destroy()).pipe(response);
  response.on('close', () => answer.complete || answer.destroy());
}
