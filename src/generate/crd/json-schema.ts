import { unescape } from 'node:querystring';
import { fromPointer, isJsonObject, valueAt, type Json, type JsonObject } from '../../formats/json.ts';
import { compilePattern } from '../../watches/field-errors.ts';
import { UNCONSTRAINED, ConstraintCombiner, type Scalar, type Constraints, type ValueType } from './constraints.ts';

const TYPES: ValueType[] = ['object', 'array', 'string', 'integer', 'number', 'boolean'];
/** Deeper levels get no constraints in the CRD. Helm still checks them against the chart's schema. */
const MAX_NESTING = 200;

/**
 * Converts a chart's values.schema.json into constraints for the CRD. What a CRD cannot express (`if`, `not`, recursive
 * references and remote references) is left unconstrained.
 */
export function constraintsOfJsonSchema(document: Json): Constraints {
  const { either, both } = new ConstraintCombiner();
  const known = new Map<Json, Constraints>();

  function convert(schema: Json | undefined, outerBase: Json, depth: number): Constraints {
    if (!isJsonObject(schema) || depth > MAX_NESTING) return UNCONSTRAINED;
    const seen = known.get(schema);
    if (seen) return seen;
    // Set before descending, so that a recursive reference to this schema finds it and ends the recursion.
    known.set(schema, UNCONSTRAINED);
    const base = typeof schema.$id === 'string' && !schema.$id.startsWith('#') ? schema : outerBase;
    const child = (part: Json | undefined): Constraints => convert(part, base, depth + 1);
    // JSON Schema draft 7 ignores keywords beside `$ref`, so Helm may not enforce them, and the CRD must not either.
    const rules = typeof schema.$ref === 'string' ? child(resolve(schema.$ref, base)) : combine(schema, child);
    const description = textOf(schema.description) ?? rules.description;
    const constraints = { ...rules, description };
    known.set(schema, constraints);
    return constraints;
  }

  function combine(schema: JsonObject, child: Convert): Constraints {
    const unions = [schema.anyOf, schema.oneOf].map((branches) => listOf(branches).map(child));
    const parts = [
      ...listOf(schema.allOf).map(child),
      ...unions.filter((branches) => branches.length > 0).map((branches) => branches.reduce(either)),
    ];
    return parts.reduce(both, ownRules(schema, child));
  }

  return convert(document, document, 0);
}

type Convert = (schema: Json | undefined) => Constraints;

/** Converts the keywords of one schema, except `$ref`, `allOf`, `anyOf` and `oneOf`. */
function ownRules(schema: JsonObject, child: Convert): Constraints {
  const { type, properties, additionalProperties, items } = schema;
  const enumValues = Array.isArray(schema.enum) ? schema.enum : undefined;
  const choices = 'const' in schema ? [schema.const] : enumValues;
  const scalars = choices?.filter((choice) => choice !== null);
  return {
    types: type === undefined ? undefined : TYPES.filter((name) => [type].flat().includes(name)),
    properties: new Map(
      Object.entries(isJsonObject(properties) ? properties : {}).map(([key, part]) => [key, child(part)]),
    ),
    additionalProperties:
      isJsonObject(additionalProperties) && !schema.patternProperties ? child(additionalProperties) : undefined,
    required: listOf(schema.required).filter((key) => typeof key === 'string'),
    items: isJsonObject(items) && !schema.prefixItems ? child(items) : undefined,
    enum: scalars?.every(isScalar) ? scalars : undefined,
    pattern: portablePattern(schema.pattern),
    minimum: wholeNumber(schema.minimum),
    maximum: wholeNumber(schema.maximum),
    minLength: wholeNumber(schema.minLength),
    maxLength: wholeNumber(schema.maxLength),
  };
}

function resolve(reference: string, base: Json): Json | undefined {
  // `unescape` is used because `decodeURIComponent` throws on a stray percent sign.
  return /^#(\/|$)/.test(reference) ? valueAt(base, fromPointer(unescape(reference.slice(1)))) : undefined;
}

/** Drops a pattern that is not RE2, such as one with a look-around. It would make the API server reject the whole CRD. */
function portablePattern(pattern: Json | undefined): string | undefined {
  return typeof pattern === 'string' && typeof compilePattern(pattern, 'crd') !== 'string' ? pattern : undefined;
}

/**
 * Drops a bound that is a fraction or too large. With such a bound, the API server rejects every value of an integer
 * field.
 */
function wholeNumber(value: Json | undefined): number | undefined {
  return Number.isSafeInteger(value) ? (value as number) : undefined;
}

function isScalar(value: unknown): value is Scalar {
  return ['string', 'number', 'boolean'].includes(typeof value);
}

function listOf(value: Json | undefined): Json[] {
  return Array.isArray(value) ? value : [];
}

function textOf(value: Json | undefined): string | undefined {
  return (typeof value === 'string' && value.trim()) || undefined;
}
