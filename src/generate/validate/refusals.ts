import { isJsonObject, type Json, type JsonPath } from '../../formats/json.ts';
import { admits, type ValueType } from '../crd/shape.ts';
import { typesOf, type StructuralSchema } from '../crd/structural.ts';
import { COUNT_PATTERN } from '../crd/values-shape.ts';

/** Where a value has a type that a CRD refuses. The other rules are the chart's own, which helm checks. */
export function* refusals(
  value: Json | undefined,
  schema: StructuralSchema,
  path: JsonPath,
): Generator<[JsonPath, string]> {
  if (value === undefined || value === null) return;
  const types = typesOf(schema);
  if (types && !admits({ types }, typeOf(value))) {
    yield [path, `expected ${types.join(' or ')}, got ${typeOf(value)}`];
  } else if (typeof value === 'string' && schema.pattern === COUNT_PATTERN && !new RegExp(COUNT_PATTERN).test(value)) {
    yield [path, 'expected a whole number'];
  } else if (Array.isArray(value)) {
    for (const [index, item] of value.entries()) yield* refusals(item, schema.items ?? {}, [...path, index]);
  } else if (isJsonObject(value)) {
    for (const [key, child] of Object.entries(value)) {
      yield* refusals(child, schema.properties?.[key] ?? schema.additionalProperties ?? {}, [...path, key]);
    }
  }
}

function typeOf(value: Json): ValueType {
  if (typeof value === 'bigint' || Number.isInteger(value)) return 'integer';
  return Array.isArray(value) ? 'array' : (typeof value as ValueType);
}
