import { createHash } from 'node:crypto';
import { STATUS_CODES } from 'node:http';
import { pipeline } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import { messageOf } from '../../formats/errors.ts';
import { shown, type WebResponse } from './web.ts';

const LARGEST_ARCHIVE_MIB = 20;
const LARGEST_JSON_MIB = 4;

/** Throws unless the status is 200. The body is never quoted: a server may echo what it was sent. */
export function expectSuccess({ url, status, message }: WebResponse): void {
  if (status === 200) return;
  message.destroy();
  const remedy = status === 401 || status === 403 ? '; check chartCredentials' : '';
  throw new Error(`${shown(url)} answered ${status} ${STATUS_CODES[status] ?? ''}${remedy}`);
}

export async function* streamBody(
  response: WebResponse,
  { mostMib, decode = false }: { mostMib: number; decode?: boolean },
): AsyncGenerator<Buffer> {
  expectSuccess(response);
  const { url, message } = response;
  const packed = decode && message.headers['content-encoding'] === 'gzip';
  let bytes = 0;
  try {
    // A failure of either stream surfaces in the loop.
    for await (const chunk of (packed
      ? pipeline(message, createGunzip(), () => {})
      : message) as AsyncIterable<Buffer>) {
      bytes += chunk.length;
      if (bytes > mostMib * 1024 * 1024) throw new Error(`it is larger than ${mostMib} MiB`);
      yield chunk;
    }
  } catch (cause) {
    throw new Error(`cannot download ${shown(url)}: ${messageOf(cause)}`, { cause });
  } finally {
    message.destroy();
  }
}

/** `digest` is `sha256:…`, or undefined where the source states none. */
export async function readChartArchive(response: WebResponse, digest: string | undefined): Promise<Buffer> {
  return verified(response, await buffer(streamBody(response, { mostMib: LARGEST_ARCHIVE_MIB })), digest);
}

export async function readJson(response: WebResponse, digest?: string): Promise<{ json: unknown; digest: string }> {
  const data = verified(response, await buffer(streamBody(response, { mostMib: LARGEST_JSON_MIB })), digest);
  try {
    return { json: JSON.parse(data.toString()), digest: sha256(data) };
  } catch {
    throw new Error(`${shown(response.url)} did not answer with JSON`);
  }
}

function verified({ url }: WebResponse, data: Buffer, digest: string | undefined): Buffer {
  if (digest === undefined || digest === sha256(data)) return data;
  throw new Error(`${shown(url)} has the digest ${sha256(data)}, but the source states ${digest.slice(0, 80)}`);
}

function sha256(data: Buffer): string {
  return `sha256:${createHash('sha256').update(data).digest('hex')}`;
}
