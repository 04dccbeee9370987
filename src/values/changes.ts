import deepDiff from 'deep-diff';
import { canonicalJson, isJsonObject, type JsonPath } from '../formats/json.ts';

/** The paths at which two values differ. A whole number equals the same float. */
export function changedPaths(before: unknown, after: unknown): JsonPath[] {
  const [left, right] = [before, after].map((value) => JSON.parse(canonicalJson(value)) as unknown);
  return (deepDiff.diff(left, right) ?? []).map((change) => {
    const path = (change.path ?? []) as JsonPath;
    if (change.kind === 'A') return [...path, change.index];
    return change.kind === 'E' ? path : narrowed(path, change.kind === 'N' ? change.rhs : change.lhs);
  });
}

/** A map that came or went with one key is named by that key: `image.tag` says more than `image`. */
function narrowed(path: JsonPath, value: unknown): JsonPath {
  const [only, other] = isJsonObject(value) ? Object.entries(value) : [];
  return only && !other ? narrowed([...path, only[0]], only[1]) : path;
}
