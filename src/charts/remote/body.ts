// Reads the bodies of responses from chart repositories and registries, with size limits and digest verification.

import { createHash } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import { messageOf } from '../../formats/errors.ts';
import { displayUrl, type WebResponse } from './web.ts';

const MAX_ARCHIVE_MIB = 20;
const MAX_SMALL_FILE_MIB = 4;

export function expectSuccess(response: WebResponse): void {
  if (response.status === 200) return;
  response.message.destroy();
  throw statusErrorOf(response);
}

/** The error never quotes the body, because a server may echo the credentials. */
export function statusErrorOf({ url, status }: WebResponse): Error {
  const advice = status === 401 || status === 403 ? '; check chartCredentials' : '';
  return new Error(`${displayUrl(url)} answered ${status} ${STATUS_CODES[status] ?? ''}${advice}`);
}

/**
 * Yields the body of a successful response, and throws once it exceeds `maxMib`. With `decode`, a body with gzip
 * content encoding is decompressed first.
 */
export async function* streamBody(
  response: WebResponse,
  { maxMib, decode = false }: { maxMib: number; decode?: boolean },
): AsyncGenerator<Buffer> {
  expectSuccess(response);
  const { url, message } = response;
  const gzipped = decode && message.headers['content-encoding'] === 'gzip';
  let bytes = 0;
  try {
    // The pipeline's callback can be empty, because an error in either stream is thrown by this loop.
    for await (const chunk of (gzipped
      ? pipeline(message, createGunzip(), () => {})
      : message) as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > maxMib * 1024 * 1024) throw new Error(`it is larger than ${maxMib} MiB`);
      yield chunk;
    }
  } catch (cause) {
    throw new Error(`cannot download ${displayUrl(url)}: ${messageOf(cause)}`, { cause });
  } finally {
    message.destroy();
  }
}

/** Downloads a chart archive, and checks it against `digest` (`sha256:…`) if the source has published one. */
export async function readChartArchive(response: WebResponse, digest: string | undefined): Promise<Buffer> {
  return verified(response, await buffer(streamBody(response, { maxMib: MAX_ARCHIVE_MIB })), digest);
}

/** Reads a manifest, a signature or a similar file, and checks it against `digest` if one is given. */
export async function readSmallFile(response: WebResponse, digest?: string): Promise<Buffer> {
  return verified(response, await buffer(streamBody(response, { maxMib: MAX_SMALL_FILE_MIB })), digest);
}

/** Reads a JSON body, and checks it against `digest` if one is given. Also returns the body's actual digest. */
export async function readJson(response: WebResponse, digest?: string): Promise<{ json: unknown; digest: string }> {
  const data = await readSmallFile(response, digest);
  try {
    return { json: JSON.parse(data.toString()), digest: sha256(data) };
  } catch {
    throw new Error(`${displayUrl(response.url)} did not answer with JSON`);
  }
}

function verified({ url }: WebResponse, data: Buffer, digest: string | undefined): Buffer {
  if (digest === undefined || digest === sha256(data)) return data;
  throw new Error(`${displayUrl(url)} has the digest ${sha256(data)}, but the source states ${digest.slice(0, 80)}`);
}

export function sha256(data: Buffer): string {
  return `sha256:${createHash('sha256').update(data).digest('hex')}`;
}
