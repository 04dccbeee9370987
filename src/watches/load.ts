import { readFile, stat } from 'node:fs/promises';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isSeq, type Node } from 'yaml';
import type * as z from 'zod/mini';
import { messageOf } from '../formats/errors.ts';
import { valueAt, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';
import { parseWatchesDocument } from './document.ts';
import { Findings } from './findings.ts';
import { Normaliser } from './normalise.ts';
import { watchSchema, type WatchEntry } from './schema.ts';
import { resolveSource } from './source.ts';
import { watchId, type ChartSource, type Watch } from './watch.ts';

export interface LoadedWatches {
  watches: Watch[];
  /** Each as `file:line: cause`. */
  warnings: string[];
}

export interface LoadOptions {
  /** Makes faults of unknown and repeated keys. */
  strict?: boolean;
  /** Refuses a file of only comments: a new project starts with one, but later it is a half-written edit. */
  reloading?: boolean;
}

/** The entry's valid keys, so that one fault does not hide the next. */
interface Draft {
  index: number;
  written: Partial<Record<'group' | 'version' | 'kind' | 'chart' | 'repository' | 'chartCredentials', string>>;
  source?: ChartSource;
  watch?: Watch;
}

/** As much as a ConfigMap holds. */
const LARGEST_FILE = 1024 * 1024;

/** Throws one error that lists every fault, a line each, as `file:line: cause`. */
export async function loadWatches(file: string, options: LoadOptions = {}): Promise<LoadedWatches> {
  const text = await readText(file);
  const findings = new Findings(file, options.strict ?? false);
  const drafts: Draft[] = [];
  for (const [index, entry] of readEntries(text, findings).entries()) {
    drafts.push(await draftWatch(entry, { index, findings, folder: path.dirname(file) }));
  }
  const watches = distinctKinds(drafts, findings).flatMap(({ watch }) => watch ?? []);
  const warnings = findings.conclude();
  const uncommented = text.replace(/#.*/g, '');
  if (watches.length === 0 && !uncommented.includes('[') && (options.reloading || uncommented === text)) {
    throw new Error(`${file}:1: the file is empty; write [] to watch nothing`);
  }
  return { watches, warnings };
}

async function readText(file: string): Promise<string> {
  try {
    if ((await stat(file)).size > LARGEST_FILE) throw new Error('it is larger than 1 MiB');
    const text = new TextDecoder().decode(await readFile(file));
    if (text.includes('\0')) throw new Error('it is not UTF-8 text');
    return text;
  } catch (cause) {
    throw new Error(`${file}: cannot read the watches file: ${messageOf(cause)}`, { cause });
  }
}

function readEntries(text: string, findings: Findings): unknown[] {
  const document = parseWatchesDocument(text, findings);
  if (!document) return [];
  if (!isSeq(document.root)) {
    findings.fault(document.lineOf(document.root), 'expected a list of watches, each starting with "- "');
    return [];
  }
  const normaliser = new Normaliser(document, findings);
  return document.root.items.map((item, index) => {
    findings.place([index], document.lineOf(item as Node));
    return normaliser.read(item, watchSchema, [index]);
  });
}

async function draftWatch(
  entry: unknown,
  { index, findings, folder }: { index: number; findings: Findings; folder: string },
): Promise<Draft> {
  const { data, error } = watchSchema.safeParse(entry);
  const issues = error?.issues ?? [];
  for (const issue of issues) findings.fault([index, ...(issue.path as JsonPath)], describeIssue(issue, entry));
  const faulty = new Set(issues.map((issue) => issue.path[0]));
  const written: Draft['written'] = Object.fromEntries(Object.entries(entry ?? {}).filter(([key]) => !faulty.has(key)));
  const { chart, repository } = written;
  if (chart === undefined || faulty.has('repository')) return { index, written };

  const source = await resolveSource({ chart, repository }, folder).catch(
    (cause) => void findings.fault([index, 'chart'], messageOf(cause)),
  );
  if (source && 'path' in source && written.chartCredentials !== undefined) {
    findings.warn([index, 'chartCredentials'], 'has no effect on a local chart');
  }
  return { index, written, source, watch: data && source && toWatch(data, source) };
}

function describeIssue(issue: z.core.$ZodIssue, entry: unknown): string {
  if (issue.code === 'invalid_key') return `expected ${issue.issues[0]?.message}`;
  const value = valueAt(entry, issue.path as JsonPath);
  if (value === undefined) return `missing; expected ${issue.message}`;
  if (typeof value === 'object' && issue.code === 'custom') return `expected ${issue.message}`;
  return `expected ${issue.message}, got ${describeValue(value)}`;
}

function describeValue(value: Json): string {
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a map';
  // What stands before an @ may be the password in a URL.
  const text = String(value).replace(/^.*@/s, '…@').slice(0, 80);
  return typeof value === 'string' && /^(true|false)$/.test(text) ? `the text "${text}"` : `"${text}"`;
}

function toWatch(entry: WatchEntry, source: ChartSource): Watch {
  const { chart, repository, dryRunOption, rollout, ...settings } = entry;
  const limit = rollout?.maxConcurrent ?? 1;
  return {
    ...settings,
    source,
    defaultValues: settings.defaultValues as JsonObject,
    fixedValues: settings.fixedValues as JsonObject,
    reconcilePeriod: settings.reconcilePeriod || undefined,
    rollbackOnUnhealthy: settings.rollbackOnUnhealthy ?? rollout !== undefined,
    rollout: rollout && {
      ...rollout,
      maxConcurrent: typeof limit === 'number' ? { count: limit } : { percent: Number.parseInt(limit, 10) },
    },
  };
}

/** Every version of a kind serves the same resources, so a second watch would fight the first over each release. */
function distinctKinds(drafts: Draft[], findings: Findings): Draft[] {
  const firsts = new Map<string, Draft>();
  for (const draft of drafts) {
    const { group = '', kind, version } = draft.written;
    if (kind === undefined) continue;
    const id = watchId({ group, kind });
    const first = firsts.get(id);
    if (!first) {
      firsts.set(id, draft);
      continue;
    }
    const repeated = `${id} is already watched on line ${findings.lineOf([first.index])}`;
    if (version === first.written.version) findings.fault([draft.index], repeated);
    else if (!isDeepStrictEqual(draft.source, first.source)) {
      findings.fault([draft.index], `${repeated} with another chart; all versions of a kind are the same resources`);
    } else if (first.watch && draft.watch && !isDeepStrictEqual({ ...first.watch, version }, draft.watch)) {
      findings.warn([draft.index], `${repeated}, whose settings apply to every version`);
    }
  }
  return [...firsts.values()];
}
