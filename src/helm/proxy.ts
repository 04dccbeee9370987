// Helm has no credentials. It sends its requests to this server, which hands each to the rules of that helm run.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http, { type IncomingMessage, type OutgoingHttpHeaders, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { pipeline } from 'node:stream/promises';
import { messageOf } from '../formats/errors.ts';
import { stringifyJson } from '../formats/json.ts';
import { ApiError } from '../kube/api-error.ts';
import type { KubeObject } from '../kube/object.ts';
import type { Request } from '../kube/transport.ts';

/** The API server itself accepts 3 MiB. */
const MAX_BODY_MIB = 4;
/** All other headers stay here, above all those that name a user. */
const PASSED_HEADERS = ['Accept', 'Content-Type', 'User-Agent'];

export interface HelmRequest extends Omit<Request, 'body'> {
  body: Buffer;
}

/** The API server's response, which is streamed to helm, or an answer of the operator's own. */
export type HelmResponse = IncomingMessage | { code: number; json: unknown };

/** Answers the requests of one helm run. */
export interface HelmAccess {
  answer(request: HelmRequest): Promise<HelmResponse>;
  /** Why a request was refused. Helm's own error only quotes it, and sometimes not even that. */
  readonly refusal?: Error;
  readonly lookedUp?: KubeObject[];
}

export class HelmProxy {
  private readonly runs = new Map<
    string,
    { access: HelmAccess; signal: AbortSignal; answers: Set<Promise<unknown>> }
  >();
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
  async serving<Result>(access: HelmAccess, run: (secret: string) => Promise<Result>): Promise<Result> {
    const [secret, ended] = [randomBytes(32).toString('hex'), new AbortController()];
    const answers = new Set<Promise<unknown>>();
    this.runs.set(secret, { access, signal: ended.signal, answers });
    try {
      return await run(secret);
    } finally {
      this.runs.delete(secret);
      ended.abort();
      // What the operator does on helm's behalf must not overlap with the next action.
      await Promise.all(answers);
    }
  }

  private async serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    // client-go sends no token without TLS, so the secret travels as the name of a user to impersonate.
    const run = this.runs.get(String(incoming.headers['impersonate-user']));
    if (!run) return reply(response.setHeader('Connection', 'close'), failure(401, 'this is no running helm process'));
    const left = new AbortController();
    response.on('close', () => response.writableFinished || left.abort());
    const answer = requestOf(incoming, AbortSignal.any([run.signal, left.signal]))
      .then((request) => run.access.answer(request))
      .catch((error: unknown) => failure(error instanceof ApiError ? error.code : 502, messageOf(error)));
    run.answers.add(answer);
    await reply(response, await answer.finally(() => run.answers.delete(answer)));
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
  for await (const chunk of incoming as AsyncIterable<Buffer>)
    if ((size += chunk.length) <= MAX_BODY_MIB * 2 ** 20) chunks.push(chunk);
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

async function reply(response: ServerResponse, answer: HelmResponse): Promise<void> {
  if ('json' in answer)
    return void response.writeHead(answer.code, { 'Content-Type': 'application/json' }).end(stringifyJson(answer.json));
  const { connection, 'transfer-encoding': encoding, ...headers }: OutgoingHttpHeaders = answer.headersDistinct;
  response.writeHead(answer.statusCode ?? 502, headers);
  // A watch may stay without events for long, and its client waits for the headers.
  if (encoding) response.flushHeaders();
  await pipeline(answer, response);
}
