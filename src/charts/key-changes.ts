// Compares the keys of two charts, to find the values that one reads and the other may not.

import { distance } from 'fastest-levenshtein';
import {
  canonicalJson,
  EACH_ITEM,
  isJsonObject,
  mapsIn,
  valueAt,
  valuesWith,
  type Json,
  type JsonObject,
} from '../formats/json.ts';
import { findUnknownKeys, type KnownKeys } from './known-keys.ts';

const MAX_SUGGESTED_DEPTH = 4;
const MAX_COMPARED_LENGTH = 64;
/** How many of the removed values with one content, such as `true`, may be the origin of a new one. */
const MAX_EQUAL_VALUES = 50;

/** A value that may have lost its effect. */
export interface Suspect {
  /** The map or the value that has to be moved. It is a start of each of `paths`. */
  root: string[];
  /** Each value in it: where the new values have it, and where the old ones may have had it. */
  paths: { now: string[]; before: string[][] }[];
}

/** One chart, and the values that it is given. */
interface Side {
  keys: KnownKeys;
  values: JsonObject;
}

/**
 * The values of which the old chart shows some sign of use that the new one lacks. `namesOf` has the other names that the
 * watch's moves give a value. One that was renamed in another way is recognised by its content.
 */
export function suspectsOf(old: Side, next: Side, namesOf: (path: string[]) => string[][]): Suspect[] {
  const itemsOf = ({ keys, values }: Side): Side => ({ keys, values: (byKey([values], false) ?? {}) as JsonObject });
  // A list that has lost its own signs is a suspect as a whole, and its keys need no test.
  const inItems = compare(itemsOf(old), itemsOf(next), namesOf).filter(({ root }) => root.includes(EACH_ITEM));
  return [...compare(old, next, namesOf), ...inItems.map(asOneValue)];
}

/** A key that is only read less often usually still works, and testing each value below it would take many renders. */
function asOneValue({ root, paths: [first] }: Suspect): Suspect {
  const depth = (first?.now.length ?? 0) - root.length;
  return {
    root,
    paths: [{ now: root, before: first?.before.map((path) => path.slice(0, path.length - depth)) ?? [] }],
  };
}

/** Only what is in the maps of lists: `a: [{b: 1}, {b: 2}]` becomes `a: {'*': {b: [1, 2]}}`. */
function byKey(values: Json[], isInItem: boolean): Json | undefined {
  const [maps, items] = [mapsIn(values), values.flatMap(mapsIn)];
  if (items.length > 0) return { [EACH_ITEM]: byKey(items, true) ?? {} };
  if (maps.length === 0) return isInItem ? values : undefined;
  const groups = new Map<string, Json[]>();
  for (const [key, value] of maps.flatMap((map) => Object.entries(map))) {
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(value);
  }
  const entries = [...groups].map(([key, group]) => [key, byKey(group, isInItem)]).filter(([, value]) => value);
  return entries.length > 0 ? (Object.fromEntries(entries) as JsonObject) : undefined;
}

function compare(old: Side, next: Side, namesOf: (path: string[]) => string[][]): Suspect[] {
  const isGone = (path: string[]): boolean =>
    valueAt(old.values, path) !== undefined && valueAt(next.values, path) === undefined;
  const goneByContent = new Map<string, string[][]>();
  for (const [path, value] of entriesOf(old.values).filter(([path]) => isGone(path))) {
    const others = goneByContent.get(canonicalJson(value)) ?? [];
    if (others.length < MAX_EQUAL_VALUES) goneByContent.set(canonicalJson(value), [...others, path]);
  }
  const [oldMentions, mentions] = [mentionsOf(old.keys), mentionsOf(next.keys)];
  const suspects = new Map<string, Suspect>();
  for (const [now, value] of entriesOf(next.values)) {
    const isSamePath = valueAt(old.values, now) !== undefined;
    if (isSamePath && old.keys === next.keys) continue;
    const named = isSamePath ? [now] : namesOf(now).filter(isGone);
    const before = named.length > 0 ? named : (goneByContent.get(canonicalJson(value)) ?? []);
    const has = signsOf(next.keys, mentions, now);
    const lostAt = Math.min(
      ...before.flatMap((path) =>
        signsOf(old.keys, oldMentions, path).flatMap((sign, index) =>
          isWeaker(has[index] ?? 0, now, sign, path) ? (has[index] ?? 0) : [],
        ),
      ),
      ...before.flatMap((path) => lessReadAt(next.keys, now, old.keys, path)),
    );
    if (lostAt === Infinity) continue;
    const root = now.slice(0, lostAt + 1);
    const suspect = suspects.get(JSON.stringify(root)) ?? { root, paths: [] };
    suspect.paths.push({ now, before });
    suspects.set(JSON.stringify(root), suspect);
  }
  return [...suspects.values()];
}

/** A sign is weaker if it covers less of the path. Where the paths differ, only whole paths can be compared. */
function isWeaker(has: number, now: string[], had: number, before: string[]): boolean {
  return now === before ? has < had : has < now.length && now.length - has > before.length - had;
}

/** For each kind of sign, how many keys of the path it covers: a default, a mention in a template, and being known at all. */
function signsOf(keys: KnownKeys, mentions: Set<string>, path: string[]): number[] {
  const countWhile = (holds: (key: string) => unknown): number =>
    [...path, undefined].findIndex((key) => key === undefined || !holds(key));
  let tree: KnownKeys['declared'] | undefined = keys.declared;
  const [unknown] = findUnknownKeys(valuesWith(path, ''), keys, { undeclared: true });
  return [
    countWhile((key) => (tree = tree?.children.get(key))),
    countWhile((key) => key === EACH_ITEM || mentions.has(key)),
    unknown ? unknown.path.length - 1 : path.length,
  ];
}

/** Where the path has a key of a list's items that is read less often than before. The other ranges may be switched off. */
function lessReadAt(next: KnownKeys, now: string[], old: KnownKeys, before: string[]): number[] {
  const readsOf = (keys: KnownKeys, path: string[], fromEnd: number): number =>
    itemKeysOf(keys, path.slice(0, -fromEnd))?.filter((key) => key === path.at(-fromEnd)).length ?? Infinity;
  return [...now.keys()].filter(
    (at) => now[at] !== EACH_ITEM && readsOf(next, now, now.length - at) < readsOf(old, before, now.length - at),
  );
}

/** The keys that the templates read of the items that this path leads into. Undefined if none ranges over such a list. */
function itemKeysOf({ uses }: KnownKeys, path: string[]): string[] | undefined {
  const list = path.includes(EACH_ITEM) ? path[path.lastIndexOf(EACH_ITEM) - 1] : undefined;
  const ranges = uses.filter(({ inRanges }) => list && inRanges.has(list));
  return ranges.length > 0 ? ranges.flatMap(({ inRanges }) => inRanges.get(list ?? '') ?? []) : undefined;
}

/** Every key that a template names. */
function mentionsOf({ uses }: KnownKeys): Set<string> {
  return new Set(
    uses.flatMap(({ anywhere, whole, pairs }) => [
      ...anywhere,
      ...whole,
      ...[...pairs].flatMap((pair) => pair.split('.')),
    ]),
  );
}

/**
 * The most similar path among those that are new in a chart, or among all its paths if it has no new ones. For
 * a key of a list's items it is only a key, because the rest of that path is the user's, and may be secret.
 */
export function nearestNewPath(path: string[], old: KnownKeys, next: KnownKeys): string[] | undefined {
  const pathsOf = (keys: KnownKeys): string[][] =>
    path.includes(EACH_ITEM) ? (itemKeysOf(keys, path.slice(0, -1)) ?? []).map((key) => [key]) : pathsIn(keys.declared);
  const known = new Set(old === next ? [] : pathsOf(old).map(String));
  const candidates = pathsOf(next).filter((each) => !known.has(String(each)));
  const text = (keys: string[]): string => keys.join('').slice(-MAX_COMPARED_LENGTH).toLowerCase();
  const name = text(path.slice(-1));
  const costOf = (other: string[]): number => {
    const last = text(other.slice(-1));
    // `auth.database` is a fair match for `postgresqlDatabase`. A global value is seldom what a local one has become.
    const ofName = Math.min(distance(name, last), name.endsWith(last) && last.length > 3 ? 3 : Infinity);
    return (
      ofName +
      other.length / 10 +
      (other[0] === 'global' && path[0] !== 'global' ? 2 : 0) +
      distance(text(path), text(other)) / 1000
    );
  };
  return candidates.map((other) => ({ other, cost: costOf(other) })).sort((one, other) => one.cost - other.cost)[0]
    ?.other;
}

function pathsIn({ children }: KnownKeys['declared'], depth = MAX_SUGGESTED_DEPTH): string[][] {
  if (depth === 0) return [];
  return [...children].flatMap(([key, child]) => [[key], ...pathsIn(child, depth - 1).map((path) => [key, ...path])]);
}

/** Each value that is not a map with keys. */
function entriesOf(values: JsonObject): [string[], Json][] {
  return Object.entries(values).flatMap(([key, value]): [string[], Json][] =>
    isJsonObject(value) && Object.keys(value).length > 0
      ? entriesOf(value).map(([path, leaf]) => [[key, ...path], leaf])
      : [[[key], value]],
  );
}
