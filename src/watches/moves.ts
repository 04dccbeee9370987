// A chart's versions may have different names for one value. These functions translate between them.
import {
  canonicalJson,
  isJsonObject,
  setMember,
  toDottedPath,
  valueAt,
  type Json,
  type JsonObject,
} from '../formats/json.ts';
import { isBelow } from '../formats/version-range.ts';

/** The values that one version has renamed. A `to` of null means that it has dropped the value. */
export interface VersionMoves {
  to: string;
  moves: { from: string[]; to: string[] | null }[];
}

/** One value is given under two of its names. */
export class MoveConflict extends Error {}

type Move = VersionMoves['moves'][number];

/** The values under the names that this version of the chart reads, whichever names they have. `entries` are sorted. */
export function moveValues(values: JsonObject, entries: VersionMoves[], version: string): JsonObject {
  return stepsFor(entries, version).reduce(applyMoves, values);
}

/** The paths at which this version of the chart reads a value. */
export function movePath(path: string[], entries: VersionMoves[], version: string): string[][] {
  return stepsFor(entries, version).reduce(
    (paths, moves) => paths.flatMap((each) => destinationsOf(each, moves).paths),
    [path],
  );
}

/** Every name that a value has in some version, the oldest first. */
export function namesOf(path: string[], entries: VersionMoves[]): string[][] {
  const names = [...versionsOf(entries).flatMap((version) => movePath(path, entries, version)), path];
  return [...new Map(names.map((name) => [JSON.stringify(name), name])).values()];
}

/** One version for each set of names. */
export function versionsOf(entries: VersionMoves[]): string[] {
  return ['0.0.0-0', ...entries.map(({ to }) => to)];
}

function stepsFor(entries: VersionMoves[], version: string): Move[][] {
  const withMoves = entries.filter(({ moves }) => moves.length > 0);
  const [passed, ahead] = [false, true].map((isAhead) =>
    withMoves.filter(({ to }) => isBelow(version, to) === isAhead),
  );
  const reversed = ({ moves }: VersionMoves): Move[] =>
    moves.flatMap(({ from, to }) => (to ? { from: to, to: from } : []));
  return [...(passed ?? []).map(({ moves }) => moves), ...(ahead ?? []).toReversed().map(reversed)];
}

function applyMoves(values: JsonObject, moves: Move[]): JsonObject {
  const touched = new Set(moves.flatMap(({ from, to }) => [from[0], to?.[0]]));
  const moved: JsonObject = {};
  /** By the JSON of each path that has been set, the name under which its value was given. */
  const origins = new Map<string, string[]>();
  const put = (path: string[], value: Json, origin: string[]): void => {
    let parent = moved;
    for (const [depth, key] of path.entries()) {
      const [present, isLast] = [valueAt(parent, [key]), depth === path.length - 1];
      const next = isLast ? value : {};
      const id = JSON.stringify(path.slice(0, depth + 1));
      if (present === undefined) {
        setMember(parent, key, isJsonObject(next) ? {} : next);
        origins.set(id, origin);
      } else if (!(isJsonObject(present) && isJsonObject(next)) && canonicalJson(present) !== canonicalJson(next)) {
        const names = [origins.get(id) ?? [], origin].map(toDottedPath).sort();
        throw new MoveConflict(`${names.join(' and ')} are two names of one value, and differ`);
      }
      parent = parent[key] as JsonObject;
    }
  };
  const visit = (value: Json, path: string[]): void => {
    if (isJsonObject(value) && Object.keys(value).length > 0) {
      for (const [key, child] of Object.entries(value)) visit(child, [...path, key]);
    } else {
      const { paths, origin } = destinationsOf(path, moves);
      for (const destination of paths) put(destination, value, origin);
    }
  };
  for (const [key, value] of Object.entries(values)) {
    if (touched.has(key)) visit(value, [key]);
    else setMember(moved, key, value);
  }
  return moved;
}

/**
 * The longest path of a move decides. If that is a new path, the value has its name already. `origin` is that path, which
 * unlike the value's own stands in watches.yaml, and so is no secret.
 */
function destinationsOf(path: string[], moves: Move[]): { paths: string[][]; origin: string[] } {
  const startsWith = (whole: string[], start: string[]): boolean => start.every((key, at) => whole[at] === key);
  // After `image: image.repository`, the new `image.tag` is not a part of the old `image`.
  const applies = ({ from, to }: Move): boolean =>
    startsWith(path, from) && !(to && startsWith(to, from) && path.length > from.length);
  const matching = moves.filter(applies);
  const [oldLength, newLength] = [
    Math.max(0, ...matching.map(({ from }) => from.length)),
    Math.max(0, ...moves.map(({ to }) => (to && startsWith(path, to) ? to.length : 0))),
  ];
  const origin = path.slice(0, Math.max(1, oldLength, newLength));
  if (oldLength <= newLength) return { paths: [path], origin };
  const longest = matching.filter(({ from }) => from.length === oldLength);
  return { paths: longest.flatMap(({ to }) => (to ? [[...to, ...path.slice(oldLength)]] : [])), origin };
}
