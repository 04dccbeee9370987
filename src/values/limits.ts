import { stringifyJson, type Json, type JsonObject } from '../formats/json.ts';

/** A release record holds no more. */
const LARGEST_VALUES_BYTES = 1024 * 1024;
/** Helm's `--set`, which carries whole numbers, goes no deeper. */
const DEEPEST_NESTING = 30;
/** Whole numbers travel as arguments, with their paths, and all arguments together have a limit. */
const MOST_INTEGER_BYTES = 512 * 1024;

/** Values that no retry can mend. The message never quotes a value. */
export class InvalidValues extends Error {}

export function checkLimits(values: JsonObject, what: string): void {
  let integerBytes = 0;
  const visit = (value: Json, depth: number, pathBytes: number): void => {
    if ((typeof value === 'number' && Number.isInteger(value)) || typeof value === 'bigint')
      integerBytes += pathBytes + String(value).length + 1;
    if (typeof value !== 'object' || value === null) return;
    if (depth > DEEPEST_NESTING) throw new InvalidValues(`${what} is nested more than ${DEEPEST_NESTING} levels deep`);
    for (const [key, child] of Object.entries(value)) visit(child, depth + 1, pathBytes + Buffer.byteLength(key) + 2);
  };
  visit(values, 1, 0);
  if (Buffer.byteLength(stringifyJson(values)) > LARGEST_VALUES_BYTES)
    throw new InvalidValues(`${what} is larger than 1 MiB`);
  if (integerBytes > MOST_INTEGER_BYTES) {
    throw new InvalidValues(`${what} has too many whole numbers: with their paths they pass 512 KiB`);
  }
}
