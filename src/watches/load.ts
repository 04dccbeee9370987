// src/watches reads watches.yaml, in which each entry (a "watch") ties a kind of custom resource to a Helm chart. This
// file loads and validates it, watch.ts defines the result, and reload.ts follows edits while the operator runs.

import { readFile, stat } from 'node:fs/promises';
import path from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isSeq, type Node } from 'yaml';
import type * as z from 'zod/mini';
import { messageOf } from '../formats/errors.ts';
import { valueAt, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';
import { isBelow } from '../formats/version-range.ts';
import { parseWatchesDocument } from './document.ts';
import { toExposedFields } from './expose.ts';
import { findFeatureProblems } from './feature-problems.ts';
import { ALWAYS_PROTECTED, overlap } from './kinds.ts';
import { Normaliser } from './normalise.ts';
import { toOperations } from './operations.ts';
import type { Patch } from './patches.ts';
import { ProblemList } from './problem-list.ts';
import { watchSchema, type WatchEntry } from './schema.ts';
import { resolveSource } from './source.ts';
import { findUpgradeProblems, toUpgrades } from './upgrades.ts';
import { PLAIN_PASSWORD, watchId, withAllNames, type ChartSource, type Watch } from './watch.ts';

export interface LoadedWatches {
  watches: Watch[];
  /** Each warning has the form `file:line: cause`. */
  warnings: string[];
}

export interface LoadOptions {
  /** Treats unknown keys, repeated keys and extra YAML documents as errors instead of warnings. */
  strict?: boolean;
  /**
   * Rejects a file that has only comments. A new project starts with such a file, but in a running operator it is
   * probably a half-written edit.
   */
  reloading?: boolean;
}

/** A watch that may be invalid. Its valid keys are kept, so that further checks can report more errors at once. */
interface PartialWatch {
  index: number;
  validKeys: Partial<Record<'group' | 'version' | 'kind' | 'chart' | 'repository' | 'chartCredentials', string>>;
  source?: ChartSource;
  watch?: Watch;
}

/** The most that a ConfigMap can hold. */
const MAX_FILE_BYTES = 1024 * 1024;
const MAX_WATCHES = 1000;

/** Reads and validates a watches file. Throws one error that lists all problems, each as `file:line: cause`. */
export async function loadWatches(file: string, options: LoadOptions = {}): Promise<LoadedWatches> {
  const text = await readText(file);
  const problems = new ProblemList(file, options.strict ?? false);
  const entries: PartialWatch[] = [];
  for (const [index, entry] of readEntries(text, problems).entries()) {
    entries.push(await validateEntry(entry, { index, problems, folder: path.dirname(file) }));
  }
  const watches = distinctKinds(entries, problems).flatMap(({ watch }) => watch ?? []);
  const warnings = problems.throwIfErrors();
  const uncommented = text.replace(/#.*/g, '');
  const hasNoList = watches.length === 0 && !uncommented.includes('[');
  const isCommentedPlaceholder = uncommented !== text && !options.reloading;
  if (hasNoList && !isCommentedPlaceholder) {
    throw new Error(`${file}:1: the file is empty; write [] to watch nothing`);
  }
  return { watches, warnings };
}

async function readText(file: string): Promise<string> {
  try {
    if ((await stat(file)).size > MAX_FILE_BYTES) throw new Error('it is larger than 1 MiB');
    const text = new TextDecoder().decode(await readFile(file));
    if (text.includes('\0')) throw new Error('it is not UTF-8 text');
    return text;
  } catch (cause) {
    throw new Error(`${file}: cannot read the watches file: ${messageOf(cause)}`, { cause });
  }
}

function readEntries(text: string, problems: ProblemList): unknown[] {
  const document = parseWatchesDocument(text, problems);
  if (!document) return [];
  if (!isSeq(document.root)) {
    problems.error(document.lineOf(document.root), 'expected a list of watches, each starting with "- "');
    return [];
  }
  if (document.root.items.length > MAX_WATCHES) {
    problems.error(document.lineOf(document.root), `the file has more than ${MAX_WATCHES} watches`);
    return [];
  }
  const normaliser = new Normaliser(document, problems);
  return document.root.items.map((item, index) => {
    problems.setLine([index], document.lineOf(item as Node));
    return normaliser.read(item, watchSchema, [index]);
  });
}

async function validateEntry(
  entry: unknown,
  { index, problems, folder }: { index: number; problems: ProblemList; folder: string },
): Promise<PartialWatch> {
  const { data, error } = watchSchema.safeParse(entry);
  const issues = error?.issues.flatMap(issuesOfChosenOption) ?? [];
  for (const issue of issues) problems.error([index, ...(issue.path as JsonPath)], describeIssue(issue, entry));
  const invalidKeys = new Set(issues.map((issue) => issue.path[0]));
  const validKeys: PartialWatch['validKeys'] = Object.fromEntries(
    Object.entries(entry ?? {}).filter(([key]) => !invalidKeys.has(key)),
  );
  const { chart, repository } = validKeys;
  if (chart === undefined || invalidKeys.has('repository')) return { index, validKeys };

  const source = await resolveSource({ chart, repository }, folder).catch(
    (cause) => void problems.error([index, 'chart'], messageOf(cause)),
  );
  if (source && 'path' in source && validKeys.chartCredentials !== undefined) {
    problems.warn([index, 'chartCredentials'], 'has no effect on a local chart');
  }
  const protectedKinds = [...ALWAYS_PROTECTED, ...(data?.protectedKinds ?? [])];
  for (const [position, name] of data?.recreate.entries() ?? []) {
    if (protectedKinds.some((other) => overlap(name, other)))
      problems.error([index, 'recreate', position], `${name} is a protected kind, whose objects are never deleted`);
  }
  if (data?.verify && source && 'path' in source) {
    problems.error([index, 'verify'], 'only a chart from a repository or registry can be verified');
  } else if (data?.verify?.provider === 'cosign' && source?.type === 'repository') {
    problems.error([index, 'verify', 'provider'], 'cosign needs an oci:// chart; for a repository, use helm');
  }
  if (!data || !source) return { index, validKeys, source };
  const report = (where: JsonPath, message: string): void => problems.error([index, ...where], message);
  const upgrades = await toUpgrades(data.upgrades, folder, report);
  const watch = toWatch(data, { source, upgrades, folder });
  for (const { path: where, message } of [
    ...(await findFeatureProblems(watch)),
    ...findUpgradeProblems(upgrades, watch),
  ])
    report(where, message);
  return { index, validKeys, source, watch };
}

/** Of a key that has several forms, the form that was written says more exactly what is wrong. */
function issuesOfChosenOption(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  const chosen = issue.code === 'invalid_union' && issue.errors.find(([first]) => first?.path.length);
  return chosen ? chosen.map((inner) => ({ ...inner, path: [...issue.path, ...inner.path] })) : [issue];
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
  // The text before an @ is left out, because it may be the password in a URL.
  const text = String(value).replace(/^.*@/s, '…@').slice(0, 80);
  return typeof value === 'string' && /^(true|false)$/.test(text) ? `the text "${text}"` : `"${text}"`;
}

function toWatch(
  entry: WatchEntry,
  { source, upgrades: written, folder }: Pick<Watch, 'source' | 'upgrades'> & { folder: string },
): Watch {
  const { chart, repository, dryRunOption, rollout, patches = [], restartOnChange, ...settings } = entry;
  const upgrades = written.toSorted((one, other) => (isBelow(one.to, other.to) ? -1 : 1));
  const generatedValues = settings.generatedValues.map((each) =>
    Array.isArray(each) ? { path: each, ...PLAIN_PASSWORD } : each,
  );
  const limit = rollout?.maxConcurrent ?? 1;
  const expose = settings.expose && toExposedFields(settings.expose);
  return {
    ...settings,
    source,
    defaultValues: settings.defaultValues as JsonObject,
    fixedValues: settings.fixedValues as JsonObject,
    upgrades,
    ...withAllNames({ ...settings, generatedValues }, upgrades, expose),
    allowNamespaces: [settings.allowNamespaces].flat(),
    expose,
    outputs: settings.outputs as Watch['outputs'],
    postRender: patches.length > 0 || restartOnChange ? { patches: patches as Patch[], restartOnChange } : undefined,
    functions: settings.functions && { ...settings.functions, folder: path.resolve(folder) },
    reconcilePeriod: settings.reconcilePeriod || undefined,
    rollbackOnUnhealthy: settings.rollbackOnUnhealthy ?? (rollout !== undefined || settings.test),
    operations: toOperations(settings.operations, { folder: path.resolve(folder), timeout: settings.timeout }),
    rollout: rollout && {
      ...rollout,
      maxConcurrent: typeof limit === 'number' ? { count: limit } : { percent: Number.parseInt(limit, 10) },
    },
  };
}

/**
 * Keeps the first watch of each kind, and reports conflicting repeats. Every API version of a kind serves the same
 * resources, so two watches of one kind would both manage the same releases.
 */
function distinctKinds(entries: PartialWatch[], problems: ProblemList): PartialWatch[] {
  const firstByKind = new Map<string, PartialWatch>();
  for (const candidate of entries) {
    const { group = '', kind, version } = candidate.validKeys;
    if (kind === undefined) continue;
    const id = watchId({ group, kind });
    const first = firstByKind.get(id);
    if (!first) {
      firstByKind.set(id, candidate);
      continue;
    }
    const repeated = `${id} is already watched on line ${problems.lineOf([first.index])}`;
    if (version === first.validKeys.version) problems.error([candidate.index], repeated);
    else if (!isDeepStrictEqual(candidate.source, first.source)) {
      problems.error(
        [candidate.index],
        `${repeated} with another chart; all versions of a kind are the same resources`,
      );
    } else if (first.watch && candidate.watch && !isDeepStrictEqual({ ...first.watch, version }, candidate.watch)) {
      problems.warn([candidate.index], `${repeated}, whose settings apply to every version`);
    }
  }
  return [...firstByKind.values()];
}
