import { leavesOf, stringifyJson, type JsonObject, type JsonPath } from '../formats/json.ts';

/** Linux allows 128 KiB for one argument. */
const LONGEST_ARGUMENT = 30_000;
/** Characters that JSON leaves raw but a YAML reader refuses or takes for line breaks. */
const UNSAFE_IN_YAML = /[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g;

/**
 * How values reach helm with their types. A values file turns every number into a float, so bigints are set again
 * by `--set`, which gives int64. Strings go by standard input only.
 */
export function valuesInput(values: JsonObject): { args: string[]; input: string } {
  const chunks: string[] = [];
  for (const assignment of integerAssignments(values)) {
    const last = chunks.at(-1);
    if (last !== undefined && last.length < LONGEST_ARGUMENT) chunks[chunks.length - 1] = `${last},${assignment}`;
    else chunks.push(assignment);
  }
  return {
    args: ['--values=-', ...chunks.map((chunk) => `--set=${chunk}`)],
    input: stringifyJson(values).replace(
      UNSAFE_IN_YAML,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    ),
  };
}

/** `path=digits` for each whole number. */
function* integerAssignments(values: JsonObject): Generator<string> {
  for (const [path, value] of leavesOf(values)) {
    if (typeof value === 'bigint' && value === BigInt.asIntN(64, value) && path.every(canBeNamed)) {
      yield `${setPath(path)}=${value}`;
    }
  }
}

function canBeNamed(step: string | number): boolean {
  return step !== '' && !String(step).includes('\0');
}

function setPath(path: JsonPath): string {
  return path
    .map((step, index) =>
      typeof step === 'number' ? `[${step}]` : (index > 0 ? '.' : '') + step.replace(/[\\.,=[]/g, '\\$&'),
    )
    .join('');
}
