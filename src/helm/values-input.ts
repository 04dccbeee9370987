import { escapeForGoYaml } from '../formats/helm-yaml.ts';
import { leavesOf, stringifyJson, valueAt, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';

/** A new `--set` argument is started at this length, to stay well below Linux's limit of 128 KiB for one argument. */
const MAX_ARGUMENT_LENGTH = 30_000;

/**
 * Builds the arguments and the standard input that pass values to helm. All values go through standard input, as a
 * values file. Helm reads every number in such a file as a float, so integers (bigints) are also passed with `--set`,
 * which makes them int64. Strings never appear in arguments, because they may be secrets.
 */
export function valuesInput(values: JsonObject): { args: string[]; input: string } {
  const chunks: string[] = [];
  for (const assignment of integerAssignments(values)) {
    const last = chunks.at(-1);
    if (last !== undefined && last.length < MAX_ARGUMENT_LENGTH) chunks[chunks.length - 1] = `${last},${assignment}`;
    else chunks.push(assignment);
  }
  return {
    args: ['--values=-', ...chunks.map((chunk) => `--set=${chunk}`)],
    // Helm 4 drops a last line that has no newline if its length is a multiple of 4,096 bytes, and reports no error.
    input: `${escapeForGoYaml(stringifyJson(values))}\n`,
  };
}

/** Yields `path=digits` for each integer that fits an int64 and whose path can be written for `--set`. */
function* integerAssignments(values: JsonObject): Generator<string> {
  for (const [path, value] of leavesOf(values)) {
    if (typeof value === 'bigint' && value === BigInt.asIntN(64, value) && path.every(isValidInSet)) {
      yield `${setPath(path)}=${value}`;
    }
  }
}

/** `--set` has no syntax for an empty key, and a process argument cannot contain a NUL character. */
function isValidInSet(step: string | number): boolean {
  return step !== '' && !String(step).includes('\0');
}

/** Formats a path in the syntax of `--set`, with special characters escaped. */
function setPath(path: JsonPath): string {
  return path
    .map((step, index) =>
      typeof step === 'number' ? `[${step}]` : (index > 0 ? '.' : '') + step.replace(/[\\.,=[]/g, '\\$&'),
    )
    .join('');
}

/**
 * Whether a release record holds the values that helm was given. Helm may drop a null, and stores a number that is too
 * large for an int64 as a float.
 */
export function isSameAsGiven(stored: Json | undefined, given: Json | undefined): boolean {
  const isCollection = (value: Json | undefined): boolean => typeof value === 'object' && value !== null;
  const isNumber = (value: Json | undefined): boolean => typeof value === 'number' || typeof value === 'bigint';
  if (isNumber(stored) && isNumber(given)) return Number(stored) === Number(given);
  const [left, right] = [stored ?? {}, given ?? {}];
  if (!isCollection(left) || !isCollection(right)) return left === right;
  const added = Object.keys(left).filter((key) => !Object.hasOwn(right as object, key));
  return [...Object.keys(right), ...added].every((key) => isSameAsGiven(valueAt(left, [key]), valueAt(right, [key])));
}
