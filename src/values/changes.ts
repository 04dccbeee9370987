import deepDiff from 'deep-diff';
import { canonicalJson, isJsonObject, valueAt, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';

/** deep-diff takes quadratic time in the keys of a map, so it is given no more differences than this. */
export const MAX_CHANGES = 1000;

export interface ValueChange {
  path: JsonPath;
  before?: Json;
  after?: Json;
}

/** The first places at which two sets of chart values differ. An integer and a float of the same value are equal. */
export function changedValues(before: unknown, after: unknown): ValueChange[] {
  const [left, right] = differingParts([before as Json], [after as Json], { left: MAX_CHANGES }) ?? [{}, {}];
  return (deepDiff.diff(left, right) ?? []).map((difference) => {
    const steps = (difference.path as string[]).slice(1).map((key) => JSON.parse(key) as string | number);
    const only = difference.kind === 'E' ? undefined : valueAt(difference.kind === 'N' ? after : before, steps);
    const path = mostSpecificPath(steps, only);
    return { path, before: valueAt(before, path), after: valueAt(after, path) };
  });
}

export function changedPaths(before: unknown, after: unknown): JsonPath[] {
  return changedValues(before, after).map(({ path }) => path);
}

/**
 * Copies of two maps or lists with only the members that differ, each under its key or index as JSON. A scalar, or a
 * value that has no counterpart of its type, stands there as its JSON text.
 */
function differingParts(
  before: JsonObject | Json[],
  after: JsonObject | Json[],
  room: { left: number },
): [JsonObject, JsonObject] | undefined {
  const stepsOf = (value: JsonObject | Json[]): (string | number)[] =>
    Array.isArray(value) ? [...value.keys()] : Object.keys(value).sort();
  let parts: [JsonObject, JsonObject] | undefined;
  for (const step of new Set([...stepsOf(before), ...stepsOf(after)])) {
    if (room.left === 0) break;
    const [old, next] = [valueAt(before, [step]), valueAt(after, [step])];
    if (old === next) continue;
    const isNested = (isJsonObject(old) && isJsonObject(next)) || (Array.isArray(old) && Array.isArray(next));
    const sides = isNested
      ? differingParts(old, next, room)
      : [old, next].map((value) => (value === undefined ? undefined : canonicalJson(value)));
    if (!sides || sides[0] === sides[1]) continue;
    if (!isNested) room.left--;
    (parts ??= [{}, {}]).forEach((part, side) => {
      if (sides[side] !== undefined) part[JSON.stringify(step)] = sides[side];
    });
  }
  return parts;
}

/** If an added or removed map has only one key, extends the path to that key: `image.tag` says more than `image`. */
function mostSpecificPath(path: JsonPath, value: unknown): JsonPath {
  const [only, other] = isJsonObject(value) ? Object.keys(value) : [];
  return only !== undefined && other === undefined ? mostSpecificPath([...path, only], valueAt(value, [only])) : path;
}
