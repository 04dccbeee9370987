import { valueAt } from '../../formats/json.ts';
import type { OciReference } from '../../formats/oci-reference.ts';
import { readJson } from './body.ts';
import { isLoopback } from './proxy.ts';
import type { WebClient, WebRequest, WebResponse } from './web.ts';

export const MANIFEST_TYPES = ['application/vnd.oci.image.manifest.v1+json', 'application/vnd.oci.image.index.v1+json'];
export const MANIFEST_HEADERS = { Accept: MANIFEST_TYPES.join(', ') };
export const DIGEST = /^sha256:[0-9a-f]{64}$/;

/** Amazon ECR answers an expired login with 403, and its public registry with 400, where others answer 401. */
const EXPIRED_LOGIN_STATUSES = [400, 403];

/** Sends requests to one repository of an OCI registry, with the basic or token authentication that it asks for. */
export class RegistryApi {
  private readonly base: URL;
  private authorization?: string;

  constructor(private readonly reference: OciReference) {
    const host = reference.host === 'docker.io' ? 'registry-1.docker.io' : reference.host;
    this.base = new URL(`https://${host}/v2/${reference.repository}/`);
  }

  /** Sends a request. After a 401, it logs in as the WWW-Authenticate header describes, and tries once more. */
  async send(web: WebClient, path: string, request: WebRequest = {}): Promise<WebResponse> {
    let response = await this.attempt(web, path, request);
    if (this.authorization !== undefined && EXPIRED_LOGIN_STATUSES.includes(response.status)) {
      response.message.destroy();
      // A request without the old login gets the 401 that says how to log in again.
      this.authorization = undefined;
      response = await this.attempt(web, path, request);
    }
    if (response.status !== 401 || response.url.origin !== this.base.origin) return response;
    response.message.destroy();
    const challenge = response.message.headers['www-authenticate'] ?? '';
    this.authorization = /^bearer /i.test(challenge) ? await this.fetchToken(web, challenge) : web.credentials.basic;
    return this.attempt(web, path, request);
  }

  /** Falls back to plain HTTP only for a registry on a loopback address that does not speak TLS. */
  private async attempt(web: WebClient, path: string, request: WebRequest): Promise<WebResponse> {
    const authorization = { origin: this.base.origin, value: this.authorization };
    try {
      return await web.send(new URL(path, this.base), { ...request, authorization });
    } catch (error) {
      const speaksNoTls = valueAt(error, ['cause', 'code']) === 'EPROTO';
      if (!speaksNoTls || !isLoopback(this.base) || this.base.protocol === 'http:') throw error;
      this.base.protocol = 'http:';
      return this.attempt(web, path, request);
    }
  }

  /**
   * Gets a bearer token from the token service that the registry names. That service is often on another host. It is
   * sent the credentials because the registry, for which they are meant, has named it.
   */
  private async fetchToken(web: WebClient, challenge: string): Promise<string> {
    const parameter = (name: string): string => new RegExp(`\\b${name}="?([^",]*)`, 'i').exec(challenge)?.[1] ?? '';
    const realm = URL.canParse(parameter('realm')) ? new URL(parameter('realm')) : undefined;
    if (!realm || !(realm.protocol === 'https:' || (isLoopback(realm) && isLoopback(this.base)))) {
      throw new Error(`${this.base.host} names no token service that can be reached over HTTPS`);
    }
    if (parameter('service')) realm.searchParams.set('service', parameter('service'));
    realm.searchParams.set('scope', `repository:${this.reference.repository}:pull`);
    const authorization = { origin: realm.origin, value: web.credentials.basic };
    const { json } = await readJson(await web.send(realm, { authorization }));
    const token = valueAt(json, ['token']) || valueAt(json, ['access_token']);
    if (typeof token !== 'string') throw new Error(`${realm.host} gave no token`);
    return `Bearer ${token}`;
  }
}

/** The URL of the next page of a list, if the response has one. */
export function nextPageOf({ url, message }: WebResponse): string | undefined {
  const link = /<([^<>]+)>\s*;\s*rel="?next/.exec(String(message.headers.link))?.[1];
  return link && new URL(link, url).href;
}

/** The digest in an OCI descriptor, which is how a manifest refers to a blob or to another manifest. */
export function digestOf(descriptor: unknown): string | undefined {
  const digest = valueAt(descriptor, ['digest']);
  return typeof digest === 'string' && DIGEST.test(digest) ? digest : undefined;
}
