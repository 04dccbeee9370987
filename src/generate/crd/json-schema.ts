import { unescape } from 'node:querystring';
import { fromPointer, isJsonObject, valueAt, type Json, type JsonObject } from '../../formats/json.ts';
import { ANYTHING, ShapeAlgebra, type Scalar, type Shape, type ValueType } from './shape.ts';

const TYPES: ValueType[] = ['object', 'array', 'string', 'integer', 'number', 'boolean'];
/** Anything nested deeper is left to the chart's own check. */
const MAX_NESTING = 200;

/** The shape of a `values.schema.json`. What a CRD cannot express (`if`, `not`, cycles, remote references) is left open. */
export function shapeOfJsonSchema(document: Json): Shape {
  const { either, both } = new ShapeAlgebra();
  const known = new Map<Json, Shape>();

  function convert(schema: Json | undefined, outerBase: Json, depth: number): Shape {
    if (!isJsonObject(schema) || depth > MAX_NESTING) return ANYTHING;
    const seen = known.get(schema);
    if (seen) return seen;
    // A reference back into this schema finds this entry.
    known.set(schema, ANYTHING);
    const base = typeof schema.$id === 'string' && !schema.$id.startsWith('#') ? schema : outerBase;
    const child = (part: Json | undefined): Shape => convert(part, base, depth + 1);
    // Draft 7 ignores the rules beside a reference, so they cannot be relied on.
    const rules = typeof schema.$ref === 'string' ? child(resolve(schema.$ref, base)) : combine(schema, child);
    const description = textOf(schema.description) ?? rules.description;
    const shape = { ...rules, description };
    known.set(schema, shape);
    return shape;
  }

  function combine(schema: JsonObject, child: Convert): Shape {
    const unions = [schema.anyOf, schema.oneOf].map((branches) => listOf(branches).map(child));
    const parts = [
      ...listOf(schema.allOf).map(child),
      ...unions.filter((branches) => branches.length > 0).map((branches) => branches.reduce(either)),
    ];
    return parts.reduce(both, ownRules(schema, child));
  }

  return convert(document, document, 0);
}

type Convert = (schema: Json | undefined) => Shape;

function ownRules(schema: JsonObject, child: Convert): Shape {
  const { type, properties, additionalProperties, items } = schema;
  const choices = 'const' in schema ? [schema.const] : Array.isArray(schema.enum) ? schema.enum : undefined;
  const scalars = choices?.filter((choice) => choice !== null);
  return {
    types: type === undefined ? undefined : TYPES.filter((name) => [type].flat().includes(name)),
    properties: new Map(
      Object.entries(isJsonObject(properties) ? properties : {}).map(([key, part]) => [key, child(part)]),
    ),
    others: isJsonObject(additionalProperties) && !schema.patternProperties ? child(additionalProperties) : undefined,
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
  // Not decodeURIComponent, which throws on a stray percent sign.
  return /^#(\/|$)/.test(reference) ? valueAt(base, fromPointer(unescape(reference.slice(1)))) : undefined;
}

/** The API server refuses a whole CRD over one pattern with a look-around, a back-reference or a \u escape. */
function portablePattern(pattern: Json | undefined): string | undefined {
  return typeof pattern === 'string' && !/\(\?<?[=!]|\\[1-9uk]/.test(pattern) ? pattern : undefined;
}

/** The API server fails every value of an integer field whose bound is a fraction or out of range. */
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
