import { allowsType } from './constraints.ts';
import { enumOf, typesOf, type StructuralSchema } from './structural.ts';

/**
 * Compares two versions of a CRD's schema, and yields a message for each place where `next` rejects a value that
 * `previous` accepted. Resources that are already stored may have such values.
 */
export function* findBreakingChanges(
  previous: StructuralSchema,
  next: StructuralSchema,
  path = 'spec',
): Generator<string> {
  const [oldTypes, newTypes] = [typesOf(previous), typesOf(next)];
  if (newTypes && !oldTypes?.every((type) => allowsType({ types: newTypes }, type))) {
    yield `${path} must now be ${newTypes.join(' or ')} (was ${oldTypes?.join(' or ') ?? 'anything'})`;
    return;
  }
  for (const rule of newRules(previous, next)) yield `${path} ${rule}`;
  const { properties, additionalProperties } = previous;
  for (const [key, child] of Object.entries(next.properties ?? {})) {
    // If the previous schema listed keys but not this one, the key is new in the chart and no stored resource uses it.
    const before = properties ? Object.hasOwn(properties, key) && properties[key] : (additionalProperties ?? {});
    if (before) yield* findBreakingChanges(before, child, `${path}.${key}`);
  }
  if (next.additionalProperties)
    yield* findBreakingChanges(additionalProperties ?? {}, next.additionalProperties, `${path}.*`);
  if (next.items) yield* findBreakingChanges(previous.items ?? {}, next.items, `${path}[]`);
}

function* newRules(previous: StructuralSchema, next: StructuralSchema): Generator<string> {
  const choices = enumOf(next);
  if (choices && !enumOf(previous)?.every((choice) => choices.includes(choice))) {
    yield `must now be one of ${choices.join(', ')}`;
  }
  if (next.pattern && next.pattern !== previous.pattern) yield `must now match ${next.pattern}`;
  for (const bound of ['minimum', 'minLength'] as const) {
    if ((next[bound] ?? -Infinity) > (previous[bound] ?? -Infinity)) yield `now has ${bound} ${next[bound]}`;
  }
  for (const bound of ['maximum', 'maxLength'] as const) {
    if ((next[bound] ?? Infinity) < (previous[bound] ?? Infinity)) yield `now has ${bound} ${next[bound]}`;
  }
  for (const key of next.required ?? []) if (!previous.required?.includes(key)) yield `now requires ${key}`;
}
