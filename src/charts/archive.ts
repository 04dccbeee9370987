import { createWriteStream } from 'node:fs';
import path from 'node:path';
import { pipeline as connect } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { Header } from 'tar/header';
import { Parser } from 'tar/parse';
import { Pax } from 'tar/pax';
import type { ReadEntry } from 'tar/read-entry';
import { LARGEST_CHART, type ChartFile, type ChartLimits } from './chart-file.ts';

const BLOCK = 512;

/** The files of a .tgz, one at a time. Nothing is unpacked to disk, so no name in it can reach a real path. */
export async function* readArchive(
  input: AsyncIterable<Buffer> | Iterable<Buffer>,
  limits: ChartLimits,
): AsyncGenerator<ChartFile> {
  const complete: ChartFile[] = [];
  let fault: Error | undefined;
  const parser = new Parser({ strict: true, brotli: false, zstd: false });
  parser.on('error', (error: Error) => (fault ??= error));
  parser.on('entry', (entry: ReadEntry) => {
    limits.admit(entry.path, entry.size);
    if (entry.type === 'Directory') return void entry.resume();
    const name = nameInChart(entry.path);
    const chunks: Buffer[] = [];
    entry.on('end', () => complete.push({ name, data: Buffer.concat(chunks) }));
    entry.on('data', (chunk) => chunks.push(chunk));
  });

  let unpacked = 0;
  // A failure of either stream surfaces in the loop.
  for await (const chunk of connect(input, createGunzip(), () => {}) as AsyncIterable<Buffer>) {
    unpacked += chunk.length;
    if (unpacked > 2 * LARGEST_CHART) throw new Error('it unpacks to far more than its files hold');
    parser.write(chunk);
    if (fault) throw fault;
    yield* complete.splice(0);
  }
  parser.end();
  if (fault) throw fault;
  yield* complete;
}

/** Helm loads an archive faster than a folder. Compressing it would only cost time. */
export async function writeArchive(files: AsyncIterable<ChartFile>, target: string): Promise<void> {
  async function* blocks(): AsyncGenerator<Buffer> {
    for await (const { name, data } of files) {
      const header = new Header({
        path: `chart/${name}`,
        size: data.length,
        type: 'File',
        mode: 0o644,
        mtime: new Date(0),
      });
      const block = Buffer.alloc(BLOCK);
      if (header.encode(block)) yield new Pax({ path: `chart/${name}` }).encode();
      yield Buffer.concat([block, data], BLOCK + Math.ceil(data.length / BLOCK) * BLOCK);
    }
    yield Buffer.alloc(2 * BLOCK);
  }
  await pipeline(blocks, createGzip({ level: constants.Z_NO_COMPRESSION }), createWriteStream(target, { mode: 0o600 }));
}

/** Helm drops the top folder, whatever its name. */
function nameInChart(entry: string): string {
  const name = path.posix.normalize(entry.split(/[/\\]/).slice(1).join('/'));
  if (name === '.' || name.startsWith('..') || name.startsWith('/')) {
    throw new Error(`"${entry}" lies outside the chart's folder in the archive`);
  }
  return name;
}
