import { messageOf } from '../formats/errors.ts';
import { toDottedPath, type JsonObject } from '../formats/json.ts';
import { checkLimits } from '../values/limits.ts';
import { findFieldErrors } from '../watches/field-errors.ts';
import type { Operation } from '../watches/operations.ts';

/** The parameters of a run, with the default of each that it does not give. */
export function withDefaults({ params }: Operation, given: JsonObject = {}): JsonObject {
  const defaults = Object.entries(params.properties).filter(([, schema]) => schema.default !== undefined);
  return { ...Object.fromEntries(defaults.map(([name, schema]) => [name, schema.default ?? null])), ...given };
}

/** What is wrong with a run's parameters. It never quotes a value, which may be a password. */
export function paramsProblemOf(operation: Operation, given: JsonObject = {}): string | undefined {
  const { properties, required } = operation.params;
  const excess = limitProblemOf(given);
  if (excess) return excess;
  const unknown = Object.keys(given).find((name) => !Object.hasOwn(properties, name));
  if (unknown)
    return `${operation.name} has no parameter ${unknown}. It has: ${Object.keys(properties).join(', ') || 'none'}`;
  const missing = required.find((name) => given[name] === undefined);
  if (missing) return `${operation.name} needs the parameter ${missing}`;
  const [error] = findFieldErrors(withDefaults(operation, given), { properties }, [], 'params');
  return error && `The parameter ${toDottedPath(error.path)} ${error.message}`;
}

/** Parameters reach helm as values, and so have the same limits. */
export function limitProblemOf(params: JsonObject = {}): string | undefined {
  try {
    checkLimits(params, 'spec.params');
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
