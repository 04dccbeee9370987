// Helm ignores a value that no template reads, so a misspelt key goes unnoticed. This file finds such keys.
import { createReadStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { forEachValue, isJsonObject, toDottedPath, type Json, type JsonObject } from '../formats/json.ts';
import type { Watch } from '../watches/watch.ts';
import type { Chart } from './chart.ts';
import { chartsIn, filesOfArchive, parseChart, type ChartContents } from './contents.ts';
import { possibleUsesIn, TOP_LEVEL, valueUsesIn, type ValueUses } from './value-uses.ts';

/** The keys that a chart declares at one place in its values. */
interface KeyTree {
  children: Map<string, KeyTree>;
  /** Set where the values of a chart or subchart start: what its templates use, apart from those that others can include. */
  chart?: ValueUses;
  /** Only the schema has this key. Charts forget to take one out when they move a value. */
  isOnlyInSchema?: boolean;
  /** The schema allows further keys here, or describes them in a way that is not followed. */
  isOpen?: boolean;
}

export interface KnownKeys {
  declared: KeyTree;
  /** The names of the keys that have a default, at any depth. */
  names: Set<string>;
  /** What all templates use, and what those use that may run with the values of any of the charts. */
  uses: ValueUses[];
  sharedUses: ValueUses[];
}

export interface UnknownKey {
  path: string[];
  /** The path of the most similar key. */
  nearest: string[];
}

const MAX_UNKNOWN_KEYS = 20;
const MAX_COMPARED_LENGTH = 64;
/** A key one level down is suggested only if it is this many edits closer. */
const LEVEL_COST = 2;
/** Helm itself reads these. */
const HELM_KEYS = ['global', 'tags', 'exports'];
const OPEN_SCHEMA_KEYWORDS = ['$ref', 'allOf', 'anyOf', 'oneOf', 'patternProperties'];

export function knownKeysOf(chart: ChartContents): KnownKeys {
  const declared: KeyTree = { children: new Map() };
  declareChart(chart, declared);
  const charts = chartsIn(chart);
  const names = new Set<string>();
  for (const { values } of charts) forEachValue(values, (_, key) => key !== undefined && names.add(key));
  // A chart may pass any of its default values to `tpl`.
  const shared = valueUsesIn(
    charts.flatMap((each) => [...renderedTextsOf(each).filter(isIncludable), ...templatesIn(each.values)]),
  );
  return { declared, names, uses: [shared, ...usesOfChartsIn(declared)], sharedUses: [shared] };
}

/** Adds what the watch itself may read. Its functions get every key, and the templates of its steps may lie outside the chart. */
export async function withWatchUses(known: KnownKeys, { functions, operations }: Watch): Promise<KnownKeys> {
  const files = operations.flatMap(({ folder, stages }) =>
    stages.flat().flatMap((step) => (step.type === 'apply' ? join(folder, step.file) : [])),
  );
  const templates = await Promise.all(files.map((file) => readFile(file, 'utf8').catch(() => '')));
  const uses = valueUsesIn(templates);
  return {
    ...known,
    declared: functions ? { ...known.declared, isOpen: true } : known.declared,
    uses: [...known.uses, uses],
    sharedUses: [...known.sharedUses, uses],
  };
}

/** A chart may pass any of its files to `tpl`. */
function renderedTextsOf({ files }: ChartContents): string[] {
  return [...files].flatMap(([name, text]) => (/^(crds|ci)\/|^(README|CHANGELOG)\b/.test(name) ? [] : text));
}

function isIncludable(template: string): boolean {
  return /\{\{-?\s*define\b/.test(template);
}

function usesOfChartsIn({ chart, children }: KeyTree): ValueUses[] {
  return chart ? [chart, ...[...children.values()].flatMap(usesOfChartsIn)] : [];
}

function templatesIn(values: Json): string[] {
  const texts: string[] = [];
  forEachValue(values, (value) => typeof value === 'string' && value.includes('{{') && texts.push(value));
  return texts;
}

function declareChart(contents: ChartContents, tree: KeyTree): void {
  const { values, schema, subcharts, metadata } = contents;
  tree.chart = valueUsesIn(renderedTextsOf(contents).filter((text) => !isIncludable(text)));
  declareValues(values, tree);
  for (const { key, chart } of subcharts) declareChart(chart, childOf(tree, key));
  for (const { condition = '' } of metadata.dependencies ?? [])
    for (const path of condition.split(',')) if (path) path.trim().split('.').reduce(childOf, tree);
  declareSchema(schema, tree);
}

function declareValues(values: Json, tree: KeyTree): void {
  if (isJsonObject(values)) for (const [key, value] of Object.entries(values)) declareValues(value, childOf(tree, key));
}

function declareSchema(schema: Json | undefined, tree: KeyTree): void {
  if (!isJsonObject(schema)) return;
  const { properties, additionalProperties } = schema;
  tree.isOpen ||=
    !tree.chart && (isJsonObject(additionalProperties) || OPEN_SCHEMA_KEYWORDS.some((key) => key in schema));
  for (const [key, child] of Object.entries(isJsonObject(properties) ? properties : {})) {
    if (!tree.children.has(key)) childOf(tree, key).isOnlyInSchema = true;
    declareSchema(child, childOf(tree, key));
  }
}

function childOf({ children }: KeyTree, key: string): KeyTree {
  const child = children.get(key) ?? { children: new Map() };
  children.set(key, child);
  return child;
}

/**
 * The keys of the values that the chart neither declares nor can read. With `undeclared`, also those inside a map that a
 * template uses as a whole, which may work.
 */
export function findUnknownKeys(values: JsonObject, known: KnownKeys, { undeclared = false } = {}): UnknownKey[] {
  const ownUses = possibleUsesIn(templatesIn(values));
  const allUses = [...known.uses, ownUses];
  const visit = (map: JsonObject, tree: KeyTree, path: string[]): { path: string[]; parent: KeyTree }[] => {
    const asTopLevel = tree.chart ? [tree.chart, ...known.sharedUses, ownUses] : [];
    const isUsed = (set: 'whole' | 'pairs', suffix = ''): boolean =>
      asTopLevel.some((uses) => uses[set].has(TOP_LEVEL + suffix)) ||
      (path.length > 0 && allUses.some((uses) => uses[set].has(path.at(-1) + suffix)));
    // A template that reads a key from something unknown is taken to mean the default of that name, if there is one.
    const isRead = (key: string): boolean =>
      isUsed('pairs', `.${key}`) || (known.names.has(key) ? [ownUses] : allUses).some((uses) => uses.anywhere.has(key));
    const isUsedWhole = isUsed('whole');
    if (tree.isOpen || (isUsedWhole && !undeclared) || (tree.children.size === 0 && !tree.chart)) return [];
    return Object.entries(map).flatMap(([key, value]) => {
      const child = tree.children.get(key);
      if (value === null || (tree.chart && HELM_KEYS.includes(key))) return [];
      if (child && (!child.isOnlyInSchema || isUsedWhole || isRead(key)))
        return isJsonObject(value) ? visit(value, child, [...path, key]) : [];
      return isRead(key) ? [] : { path: [...path, key], parent: tree };
    });
  };
  return visit(values, known.declared, [])
    .slice(0, MAX_UNKNOWN_KEYS)
    .map(({ path, parent }) => ({ path, nearest: nearestTo(path, parent) }));
}

/** A key is often misspelt, and often a level too high, as `persistence` for `primary.persistence`. */
function nearestTo(path: string[], parent: KeyTree): string[] {
  const key = (path.at(-1) ?? '').slice(0, MAX_COMPARED_LENGTH);
  const others = [...parent.children].filter(([name, { isOnlyInSchema }]) => !isOnlyInSchema || name !== key);
  const siblings = others.map(([name]) => [name]);
  const deeper = others.flatMap(([name, { children }]) => [...children.keys()].map((child) => [name, child]));
  const costOf = (steps: string[]): number => distance(key, steps.at(-1) ?? '') + (steps.length - 1) * LEVEL_COST;
  const [nearest] = [...siblings, ...deeper].sort((one, other) => costOf(one) - costOf(other));
  return nearest ? [...path.slice(0, -1), ...nearest] : [];
}

export function describeUnknownKey({ path, nearest }: UnknownKey): string {
  const suggestion = nearest.length > 0 ? `; the nearest one is ${toDottedPath(nearest)}` : '';
  return `the chart has no value ${toDottedPath(path)}${suggestion}`;
}

/** Reads the keys of a chart when they are first needed, and forgets them with the chart. */
export class KnownKeysCache {
  private readonly byChart = new WeakMap<Chart, Promise<KnownKeys>>();

  /** The chart's files must be in use. */
  of(chart: Chart): Promise<KnownKeys> {
    const keys =
      this.byChart.get(chart) ?? filesOfArchive(createReadStream(chart.path)).then(parseChart).then(knownKeysOf);
    this.byChart.set(chart, keys);
    return keys;
  }
}
