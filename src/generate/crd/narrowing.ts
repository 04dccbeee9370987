import { admits } from './shape.ts';
import { choicesOf, typesOf, type StructuralSchema } from './structural.ts';

/** Each way in which `next` refuses a value that `previous` let a stored CR have. */
export function* narrowings(previous: StructuralSchema, next: StructuralSchema, path = 'spec'): Generator<string> {
  const [was, is] = [typesOf(previous), typesOf(next)];
  if (is && !was?.every((type) => admits({ types: is }, type))) {
    yield `${path} must now be ${is.join(' or ')} (was ${was?.join(' or ') ?? 'anything'})`;
    return;
  }
  for (const rule of newRules(previous, next)) yield `${path} ${rule}`;
  const { properties, additionalProperties } = previous;
  for (const [key, child] of Object.entries(next.properties ?? {})) {
    // A key that is new beside known ones is a new feature of the chart, which no stored CR uses.
    const before = properties ? Object.hasOwn(properties, key) && properties[key] : (additionalProperties ?? {});
    if (before) yield* narrowings(before, child, `${path}.${key}`);
  }
  if (next.additionalProperties) yield* narrowings(additionalProperties ?? {}, next.additionalProperties, `${path}.*`);
  if (next.items) yield* narrowings(previous.items ?? {}, next.items, `${path}[]`);
}

function* newRules(previous: StructuralSchema, next: StructuralSchema): Generator<string> {
  const choices = choicesOf(next);
  if (choices && !choicesOf(previous)?.every((choice) => choices.includes(choice))) {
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
