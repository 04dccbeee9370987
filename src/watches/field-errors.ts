// The one validator of values: exposed fields, a run's parameters, and samples. Tenants write these values and share one
// event loop, so every check takes linear time.
import { format } from '@cfworker/json-schema';
import { closest } from 'fastest-levenshtein';
import { RE2JS } from 're2js';
import { messageOf } from '../formats/errors.ts';
import { canonicalJson, isJsonObject, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';
import { amountOf } from '../formats/quantity.ts';
import { namesGiven, specSchemaOf, type ExposedFields, type FieldSchema } from './expose.ts';

/** The keywords of an exposed field, and the others that a CRD can hold. */
export interface Schema extends Omit<FieldSchema, 'type' | 'format' | 'items' | 'properties' | 'additionalProperties'> {
  type?: string | string[];
  format?: string;
  const?: Json;
  nullable?: boolean;
  /** A bound in JSON Schema. In a CRD, it says whether `minimum` itself is excluded. */
  exclusiveMinimum?: number | boolean;
  exclusiveMaximum?: number | boolean;
  minProperties?: number;
  uniqueItems?: boolean;
  items?: Schema | boolean;
  properties?: Record<string, Schema | boolean>;
  additionalProperties?: Schema | boolean;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  not?: Schema;
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
}

/** Where a schema is written. It decides which keys are unknown, how a pattern is read, and if `TEXT_RULES` apply. */
type Dialect = 'expose' | 'params' | 'crd';

/** The message is the end of a sentence that starts with the path. It never quotes a value, which may be a secret. */
export interface FieldError {
  path: JsonPath;
  message: string;
  isWrongType?: boolean;
}

/** A chart that prints text without quotes would let a line break start another key, or another object. */
const CONTROL_CHARACTER = '[\\x00-\\x1f\\x7f\\x{85}\\x{2028}\\x{2029}]';
/** A chart may join two texts before it calls `tpl`, so a text may not end with half of the delimiter either. */
const TEMPLATE_SYNTAX = '\\{(\\{|$)';
export const TEXT_RULES = [
  {
    unless: 'multiline',
    pattern: CONTROL_CHARACTER,
    message: 'must be one line, with no line break or other control character',
  },
  { unless: 'allowTemplates', pattern: TEMPLATE_SYNTAX, message: 'must not contain "{{" or end with "{"' },
] as const;

const TEXT_MATCHERS = TEXT_RULES.map((rule) => ({
  ...rule,
  matcher: new RegExp(rule.pattern.replaceAll('\\x{', '\\u{'), 'u'),
}));
/** Compiling takes far longer than matching, and a list may have thousands of items. */
const compiledPatterns = new WeakMap<Schema, RE2JS | string>();

const DOMAIN = String.raw`([a-z0-9\x{a1}-\x{ffff}]+(-[a-z0-9\x{a1}-\x{ffff}]+)*\.)+[a-z\x{a1}-\x{ffff}]{2,}`;
const IPV4 = String.raw`([1-9]\d?|1\d\d|2[01]\d|22[0-3])(\.(1?\d\d?|2[0-4]\d|25[0-5])){2}\.([1-9]\d?|1\d\d|2[0-4]\d|25[0-4])`;
const WEB_URL = String.raw`(?i)^(https?|ftp)://(\S+@)?(${IPV4}|${DOMAIN})(:\d{2,5})?(/\S*)?$`;
/** Compiled when it is first needed, since that would take a sixth of every command's start. */
let webUrl: RE2JS | undefined;
const PRIVATE_URL = /^\w+:\/\/([^/]*@)?(10|127|169\.254|192\.168|172\.(1[6-9]|2\d|3[01]))(\.\d+){2,3}(:\d+)?(\/|$)/;
const MAX_REGEX_LENGTH = 2048;

const FORMAT_CHECKS: Record<string, (text: string) => boolean> = {
  ...format,
  // Of the library's checks, only this one backtracks without bound.
  url: (text) => (webUrl ??= RE2JS.compile(WEB_URL)).test(text) && !PRIVATE_URL.test(text) && !/\s/.test(text),
  // This check compiles the text, which is slow for a long one and for each Unicode property.
  regex: (text) => text.length <= MAX_REGEX_LENGTH && !!format.regex?.(text.replace(/\\p\{[\w=]+\}/gi, '\\w')),
};

const TYPES: Record<string, [name: string, check: (value: Json) => boolean]> = {
  string: ['a string', (value) => typeof value === 'string'],
  integer: ['an integer', isInteger],
  number: ['a number', isNumber],
  boolean: ['true or false', (value) => typeof value === 'boolean'],
  quantity: [
    'a quantity, such as 8Gi or 500m',
    (value) => (typeof value === 'string' || isInteger(value)) && (amountOf(value) ?? -1n) >= 0n,
  ],
  array: ['a list', Array.isArray],
  object: ['a map', isJsonObject],
  null: ['null', (value) => value === null],
};

/** Checks the spec of a watch with `expose`. It must have no null field. */
export function* findSpecErrors(spec: JsonObject, fields: ExposedFields, path: JsonPath = []): Generator<FieldError> {
  yield* findFieldErrors(spec, specSchemaOf(fields), path);
  for (const [name, field] of Object.entries(fields).filter(([, { renamedFrom }]) => renamedFrom)) {
    const [first = '', ...others] = namesGiven(spec, name, field);
    if (!first && field.required) yield { path: [...path, name], message: 'is required' };
    for (const other of others.filter((each) => canonicalJson(spec[each]) !== canonicalJson(spec[first])))
      yield { path: [...path, other], message: `is an earlier name of ${first}, and has another value` };
  }
}

export function* findFieldErrors(
  value: Json,
  schema: Schema | boolean | undefined,
  path: JsonPath = [],
  dialect: Dialect = 'expose',
): Generator<FieldError> {
  if (schema === false) yield { path, message: 'is not allowed' };
  if (!schema || schema === true || (value === null && schema.nullable)) return;
  const types = schema['x-kubernetes-int-or-string'] ? ['integer', 'string'] : [schema.type ?? []].flat();
  if (types.length > 0 && !types.some((type) => TYPES[type]?.[1](value))) {
    yield { path, message: `must be ${types.map((type) => TYPES[type]?.[0] ?? type).join(' or ')}`, isWrongType: true };
    return;
  }
  const message = problemOf(value, schema, dialect) ?? combinationProblemOf(value, schema, dialect);
  if (message) yield { path, message };
  for (const part of schema.allOf ?? []) yield* findFieldErrors(value, part, path, dialect);

  // An exposed object without a schema for its keys may hold anything, but its texts must still stay text.
  const { multiline, allowTemplates } = schema;
  const anything = dialect === 'expose' ? { multiline, allowTemplates } : undefined;
  if (Array.isArray(value)) {
    for (const [index, item] of value.entries())
      yield* findFieldErrors(item, schema.items ?? anything, [...path, index], dialect);
  } else if (isJsonObject(value)) {
    const { properties = {}, additionalProperties = isClosed(schema, dialect) ? false : anything, required } = schema;
    for (const [key, child] of Object.entries(value)) {
      const childSchema = Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
      const keyProblem = dialect === 'expose' && textProblemOf(key, { allowTemplates });
      if (childSchema === false) yield { path: [...path, key], message: `is not a field${nearestOf(key, properties)}` };
      else if (keyProblem) yield { path, message: `has a key that ${keyProblem}` };
      else yield* findFieldErrors(child, childSchema, [...path, key], dialect);
    }
    // Inside a parameter, `required: true` has no effect.
    for (const key of Array.isArray(required) ? required : [])
      if (!Object.hasOwn(value, key)) yield { path: [...path, key], message: 'is required' };
  }
}

/** Returns the reason if RE2 cannot run the pattern. A parameter's is in JavaScript's syntax, as JSON Schema has it. */
export function compilePattern(pattern: string, dialect: Dialect): RE2JS | string {
  try {
    if (dialect !== 'params') return RE2JS.compile(pattern);
    return RE2JS.compile(RE2JS.translateRegExp(new RegExp(pattern, 'u')), RE2JS.LOOKBEHINDS);
  } catch (error) {
    return `expected RE2 syntax: ${messageOf(error)}`;
  }
}

function isClosed(schema: Schema, dialect: Dialect): boolean {
  if (dialect === 'crd') return schema.type === 'object' && !schema['x-kubernetes-preserve-unknown-fields'];
  return dialect === 'expose' && schema.properties !== undefined;
}

function nearestOf(key: string, properties: object): string {
  const known = Object.keys(properties);
  return known.length > 0 ? `; the nearest one is ${closest(key, known)}` : '';
}

function problemOf(value: Json, schema: Schema, dialect: Dialect): string | undefined {
  const choices = (schema.const === undefined ? schema.enum : [schema.const])?.map(canonicalJson);
  if (choices && !choices.includes(canonicalJson(value))) return `must be one of ${choices.join(', ')}`;
  // The watch's author wrote the choices, so they may hold what a tenant's text may not.
  if (choices && dialect === 'expose') return undefined;
  if (Array.isArray(value)) {
    if (schema.uniqueItems && new Set(value.map(canonicalJson)).size < value.length) return 'must not repeat an item';
    return countProblemOf(value.length, [schema.minItems, schema.maxItems], 'items');
  }
  if (isJsonObject(value))
    return countProblemOf(Object.keys(value).length, [schema.minProperties, schema.maxProperties], 'keys');
  if (schema.type === 'quantity' || isNumber(value)) return amountProblemOf(value, schema);
  return typeof value === 'string' ? stringProblemOf(value, schema, dialect) : undefined;
}

function combinationProblemOf(value: Json, { anyOf, oneOf, not }: Schema, dialect: Dialect): string | undefined {
  const meets = (part: Schema): boolean => findFieldErrors(value, part, [], dialect).next().done === true;
  if (anyOf && !anyOf.some(meets)) return 'must meet a schema of anyOf';
  if (oneOf && oneOf.filter(meets).length !== 1) return 'must meet exactly one schema of oneOf';
  return not && meets(not) ? 'must not meet the schema of not' : undefined;
}

function stringProblemOf(text: string, schema: Schema, dialect: Dialect): string | undefined {
  const { minLength, maxLength, pattern } = schema;
  const problem =
    (dialect === 'expose' ? textProblemOf(text, schema) : undefined) ??
    countProblemOf([...text].length, [minLength, maxLength], 'characters');
  if (problem) return problem;
  if (schema.format && FORMAT_CHECKS[schema.format]?.(text) === false) return `must have the format ${schema.format}`;
  if (pattern === undefined) return undefined;
  const compiled = compiledPatterns.get(schema) ?? compilePattern(pattern, dialect);
  compiledPatterns.set(schema, compiled);
  if (typeof compiled === 'string') return `has an invalid pattern: ${compiled}`;
  return compiled.test(text) ? undefined : `must match ${pattern}`;
}

function textProblemOf(text: string, schema: Schema): string | undefined {
  return TEXT_MATCHERS.find(({ unless, matcher }) => !schema[unless] && matcher.test(text))?.message;
}

function countProblemOf(count: number, [min, max]: (number | undefined)[], noun: string): string | undefined {
  if (count < (min ?? 0)) return `must have at least ${min} ${noun}`;
  return count > (max ?? Infinity) ? `must have at most ${max} ${noun}` : undefined;
}

function amountProblemOf(value: Json, schema: Schema): string | undefined {
  const { type, minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = schema;
  const measure = (each: Json): number | bigint => (type === 'quantity' ? (amountOf(each) ?? 0n) : Number(each));
  const above = exclusiveMinimum === true ? minimum : exclusiveMinimum;
  const below = exclusiveMaximum === true ? maximum : exclusiveMaximum;
  if (minimum !== undefined && measure(value) < measure(minimum)) return `must be at least ${minimum}`;
  if (maximum !== undefined && measure(value) > measure(maximum)) return `must be at most ${maximum}`;
  if (isNumber(above) && measure(value) <= above) return `must be more than ${above}`;
  if (isNumber(below) && measure(value) >= below) return `must be less than ${below}`;
  // In binary, 0.3 / 0.1 is not quite 3.
  const isMultiple = !multipleOf || Number.isInteger(Number((Number(value) / Number(multipleOf)).toPrecision(15)));
  return isMultiple ? undefined : `must be a multiple of ${multipleOf}`;
}

function isInteger(value: Json): boolean {
  return typeof value === 'bigint' || Number.isInteger(value);
}

function isNumber(value: unknown): value is number | bigint {
  return typeof value === 'bigint' || Number.isFinite(value);
}
