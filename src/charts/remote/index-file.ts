import { setImmediate as breathe } from 'node:timers/promises';
import { isJsonObject } from '../../formats/json.ts';
import { JsonIndexScanner } from './index-json.ts';
import { YamlIndexScanner } from './index-yaml.ts';

export interface IndexEntry {
  url: string;
  /** `sha256:…` */
  digest?: string;
}

/** Picks one chart's entries out of an index as it streams by. Parsing all of a large one takes gigabytes. */
export interface IndexScanner {
  /** The entries that this piece of text completes. */
  scan(text: string): unknown[];
  finish(): unknown[];
  /** Whether the text has the `entries` of an index. */
  readonly isIndex: boolean;
  /** Whether the chart's last entry has gone by. */
  readonly done: boolean;
  /** Characters held for an entry that is not complete yet. */
  readonly pending: number;
}

const LARGEST_ENTRY = 4 * 1024 * 1024;
const MOST_VERSIONS = 100_000;

/** The versions of one chart in a repository's index, YAML or JSON. Like Helm, it skips entries that are not valid. */
export async function readIndex(chunks: AsyncIterable<Buffer>, chart: string): Promise<Map<string, IndexEntry>> {
  const versions = new Map<string, IndexEntry>();
  const decoder = new TextDecoder();
  let scanner: IndexScanner | undefined;
  for await (const chunk of chunks) {
    const text = decoder.decode(chunk, { stream: true });
    if (!scanner && text.trim() === '') continue;
    scanner ??= text.trimStart().startsWith('{') ? new JsonIndexScanner(chart) : new YamlIndexScanner(chart);
    for (const entry of scanner.scan(text)) addEntry(versions, entry);
    if (scanner.done) return versions;
    if (scanner.pending > LARGEST_ENTRY) throw new Error('an entry of the index is larger than 4 MiB');
    await breathe();
  }
  for (const entry of scanner?.finish() ?? []) addEntry(versions, entry);
  if (!scanner?.isIndex) throw new Error("index.yaml is not a chart repository's index");
  return versions;
}

function addEntry(versions: Map<string, IndexEntry>, entry: unknown): void {
  if (!isJsonObject(entry)) return;
  const { version, urls, digest } = entry;
  const url = Array.isArray(urls) ? urls[0] : undefined;
  if (typeof version !== 'string' || typeof url !== 'string' || versions.has(version)) return;
  if (versions.size === MOST_VERSIONS)
    throw new Error(`the index lists more than ${MOST_VERSIONS} versions of the chart`);
  const hex = typeof digest === 'string' ? digest.toLowerCase().replace(/^sha256:/, '') : '';
  versions.set(version, { url, digest: hex === '' ? undefined : `sha256:${hex}` });
}
