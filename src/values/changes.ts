import deepDiff from 'deep-diff';
import { canonicalJson, type JsonPath } from '../formats/json.ts';

/** The paths at which two values differ. A whole number equals the same float. */
export function changedPaths(before: unknown, after: unknown): JsonPath[] {
  const [left, right] = [before, after].map((value) => JSON.parse(canonicalJson(value)) as unknown);
  return (deepDiff.diff(left, right) ?? []).map((change) => {
    const path = (change.path ?? []) as JsonPath;
    return change.kind === 'A' ? [...path, change.index] : path;
  });
}
