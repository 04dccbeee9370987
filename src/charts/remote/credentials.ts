import { isJsonObject, valueAt, type Json } from '../../formats/json.ts';

export interface Credentials {
  /** The value of an Authorization header. */
  basic?: string;
  /** PEM. */
  ca?: string;
}

const DOCKER_HUB = /^(index\.|registry-1\.)?docker\.io$/;

/** What a Secret holds for `host`. Errors never quote it. */
export function credentialsIn(secret: Record<string, string>, host: string): Credentials {
  const { username, password, 'ca.crt': ca, '.dockerconfigjson': dockerConfig } = secret;
  if (ca !== undefined && !ca.includes('-----BEGIN CERTIFICATE-----'))
    throw new Error('ca.crt is not a PEM certificate');
  if (dockerConfig !== undefined) return { basic: fromDockerConfig(dockerConfig, host), ca };
  if (username !== undefined && password !== undefined) return { basic: basicAuthorization(username, password), ca };
  if (ca === undefined || username !== undefined || password !== undefined) {
    throw new Error('expected the keys username and password, .dockerconfigjson, or ca.crt');
  }
  return { ca };
}

/** A value that came from a file or from `echo` ends in a line break, which is never part of it. */
export function basicAuthorization(username: string, password: string): string {
  const pair = [username, password].map((text) => text.replace(/\r?\n$/, '')).join(':');
  return `Basic ${Buffer.from(pair).toString('base64')}`;
}

function fromDockerConfig(text: string, host: string): string {
  const logins = valueAt(parseQuietly(text), ['auths']);
  const login = Object.entries(isJsonObject(logins) ? logins : {}).find(([key]) => hostOf(key) === hostOf(host))?.[1];
  const { username, password, auth } = isJsonObject(login) ? login : ({} as Record<string, Json>);
  if (typeof auth === 'string' && auth !== '') return `Basic ${auth.replace(/\s/g, '')}`;
  if (typeof username === 'string' && typeof password === 'string') return basicAuthorization(username, password);
  throw new Error(`.dockerconfigjson has no login for ${host}`);
}

function parseQuietly(text: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch {
    throw new Error('.dockerconfigjson is not valid JSON');
  }
}

function hostOf(address: string): string {
  const [host = ''] = address
    .toLowerCase()
    .replace(/^\w+:\/\//, '')
    .split('/');
  return host.replace(/:443$/, '').replace(DOCKER_HUB, 'docker.io');
}
