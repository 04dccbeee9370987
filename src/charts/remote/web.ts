import http, { type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { unescape } from 'node:querystring';
import { rootCertificates } from 'node:tls';
import { HttpsProxyAgent } from 'hpagent';
import { basicAuthorization, type Credentials } from './credentials.ts';
import { proxyFor } from './proxy.ts';

export interface WebRequest {
  method?: 'GET' | 'HEAD';
  headers?: OutgoingHttpHeaders;
  /** Sent to that origin and no other, wherever a redirect or an index points. */
  authorization?: { origin: string; value: string | undefined };
}

export interface WebResponse {
  /** After redirects. */
  url: URL;
  status: number;
  message: IncomingMessage;
}

const MOST_REDIRECTS = 10;
const SILENCE_LIMIT_MS = 30_000;
const LONGEST_EXCHANGE_MS = 10 * 60_000;
const REDIRECTS = [301, 302, 303, 307, 308];

/** HTTP to a chart source, through the proxy that the environment names. */
export class WebClient {
  constructor(
    readonly credentials: Credentials,
    private readonly environment: NodeJS.ProcessEnv,
    private readonly signal?: AbortSignal,
  ) {}

  /** Resolves with any status. The caller reads or destroys the body. */
  async send(start: URL, request: WebRequest = {}): Promise<WebResponse> {
    let url = start;
    for (let redirects = 0; redirects <= MOST_REDIRECTS; redirects += 1) {
      const message = await this.exchange(url, request).catch((cause: NodeJS.ErrnoException) => {
        throw new Error(`cannot reach ${url.host}: ${cause.message.trim() || cause.code}`, { cause });
      });
      const { statusCode: status = 0, headers } = message;
      if (!REDIRECTS.includes(status) || headers.location === undefined) return { url, status, message };
      message.destroy();
      const next = new URL(headers.location, url);
      if (url.protocol === 'https:' && next.protocol !== 'https:')
        throw new Error(`${shown(url)} redirects to plain HTTP`);
      url = next;
    }
    throw new Error(`${shown(start)} redirects more than ${MOST_REDIRECTS} times`);
  }

  private async exchange(url: URL, { method, headers, authorization }: WebRequest): Promise<IncomingMessage> {
    const { ca } = this.credentials;
    const options: RequestOptions = {
      method,
      headers: {
        'User-Agent': 'chartwright',
        ...headers,
        ...(authorization?.origin === url.origin && authorization.value && { Authorization: authorization.value }),
      },
      // Registries hand downloads on to public storage, so a private CA adds to the usual ones.
      ca: ca === undefined ? undefined : [...rootCertificates, ca],
      agent: false,
      timeout: SILENCE_LIMIT_MS,
      signal: this.signal,
    };
    const outgoing = open(url, options, proxyFor(url, this.environment));
    let incoming: IncomingMessage | undefined;
    const giveUp = (why: string): void => void (incoming ?? outgoing).destroy(new Error(`${url.host} ${why}`));
    const deadline = setTimeout(() => giveUp('is too slow'), LONGEST_EXCHANGE_MS).unref();
    outgoing.on('timeout', () => giveUp('went silent')).on('close', () => clearTimeout(deadline));
    return new Promise((resolve, reject) => {
      outgoing
        .on('response', (message) => resolve((incoming = message)))
        .on('error', reject)
        .end();
    });
  }
}

function open(url: URL, options: RequestOptions, proxy: URL | undefined): http.ClientRequest {
  if (url.protocol === 'https:')
    return https.request(url, { ...options, agent: proxy ? new HttpsProxyAgent({ proxy }) : false });
  if (!proxy) return http.request(url, options);
  // Proxies commonly allow tunnels to port 443 only, so plain HTTP is forwarded.
  const login = proxy.username && basicAuthorization(unescape(proxy.username), unescape(proxy.password));
  return (proxy.protocol === 'https:' ? https : http).request(proxy.origin, {
    ...options,
    path: `${url.origin}${url.pathname}${url.search}`,
    headers: {
      ...(options.headers as OutgoingHttpHeaders),
      Host: url.host,
      ...(login && { 'Proxy-Authorization': login }),
    },
  });
}

/** Without the query, which may be a signature. */
export function shown(url: URL): string {
  return `${url.origin}${url.pathname}`;
}
