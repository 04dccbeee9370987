// The `expose` key of a watch: its schema in watches.yaml, and the fields that it describes after loading.
import * as z from 'zod/mini';
import { isJsonObject, valueAt, type Json, type JsonObject } from '../formats/json.ts';
import * as field from './fields.ts';
import { optional, withDefault } from './fields.ts';

/** Each earlier name counts too, because it has rules of its own in the CRD. */
const MAX_FIELDS = 100;
const TYPES = ['string', 'integer', 'number', 'boolean', 'quantity', 'array', 'object'] as const;
/** The formats that the API server and the operator both know. */
const FORMATS = ['date', 'date-time', 'email', 'hostname', 'ipv4', 'ipv6', 'uri', 'uuid'] as const;

/** What an exposed field may hold, or a value inside one. */
export interface FieldSchema {
  type: (typeof TYPES)[number];
  description?: string;
  enum?: Json[];
  pattern?: string;
  format?: (typeof FORMATS)[number];
  minLength?: number;
  maxLength?: number;
  /** These two are text only for a quantity. */
  minimum?: number | string;
  maximum?: number | string;
  multipleOf?: number;
  minItems?: number;
  maxItems?: number;
  maxProperties?: number;
  items?: FieldSchema;
  properties?: Record<string, FieldSchema>;
  additionalProperties?: FieldSchema;
  /** The keys that an object must have. */
  required?: string[];
  multiline?: boolean;
  allowTemplates?: boolean;
}

/** How a field becomes chart values. It is stored for staged rollouts, so later versions must read it. */
export interface FieldMapping {
  /** The value paths that get the field's value, each split into keys. None for a field with presets. */
  paths: string[][];
  default?: Json;
  presets?: Record<string, JsonObject>;
  /** The earlier names of the field, which a resource may still use. */
  renamedFrom?: string[];
}

export interface ExposedField extends FieldMapping {
  schema: FieldSchema;
  required: boolean;
  immutable: boolean;
  growOnly: boolean;
  /** What to do instead, or empty. */
  deprecated?: string;
}

/** By the name of the field. */
export type ExposedFields = Record<string, ExposedField>;

type WrittenSchema = Omit<Partial<FieldSchema>, 'items' | 'properties' | 'additionalProperties' | 'required'> & {
  items?: WrittenSchema;
  properties?: Record<string, WrittenSchema>;
  additionalProperties?: WrittenSchema;
  required?: boolean | string[];
};

const BOUND = 'a number, or for a quantity one such as 10Gi';
const bound = z.union([z.number(BOUND), z.string(BOUND)], BOUND);
const REQUIRED = "true or false, or a list of an object's keys";
const A_SCHEMA = 'a JSON Schema, such as { type: string }';
const nested: z.ZodMiniType = z.lazy(() => nestedSchema);

const ITEMS = 'A schema for the items of a list.';

const keywords = {
  type: optional(field.oneOf(...TYPES), 'Its type. Without it, the type of its default or enum, or else string.'),
  description: optional(z.string('text'), 'What it means, for kubectl explain.'),
  required: optional(z.union([field.flag, z.array(z.string())], REQUIRED), 'A resource must give it.'),
  enum: optional(z.array(z.unknown(), 'a list of values'), 'The allowed values.'),
  pattern: optional(z.string('a regular expression'), 'A regular expression in RE2 syntax that text must match.'),
  format: optional(field.oneOf(...FORMATS), 'A format that text must have.'),
  minLength: optional(field.wholeNumber(0), 'The fewest characters of text.'),
  maxLength: optional(field.wholeNumber(0), 'The most characters of text.'),
  minimum: optional(bound, 'The least number or quantity.'),
  maximum: optional(bound, 'The greatest number or quantity.'),
  multipleOf: optional(field.wholeNumber(1), 'A whole number that a number must be a multiple of.'),
  minItems: optional(field.wholeNumber(0), 'The fewest items of a list.'),
  maxItems: optional(field.wholeNumber(0), 'The most items of a list.'),
  maxProperties: optional(field.wholeNumber(0), 'The most keys of an object.'),
  items: optional(nested, ITEMS),
  properties: optional(z.record(z.string(), nested, 'a map of keys to schemas'), 'The only keys of an object.'),
  additionalProperties: optional(nested, 'A schema for the values of an object that may have any keys.'),
  multiline: optional(field.flag, 'Allow line breaks in text.'),
  allowTemplates: optional(field.flag, 'Allow "{{" in text. A chart that passes the text to tpl then runs it.'),
};
const nestedSchema = z.strictObject(keywords, A_SCHEMA);

const PATH = 'a path of keys, such as primary.persistence.size, or a list of such paths';
/** Helm replaces a list as a whole, so a path cannot lead into one. */
const valuePath = field.fieldPath.check(z.refine((steps) => !steps.some((step) => /^(\d+|\*)$/.test(step)), PATH));

const fieldName = field.matching(
  /^[A-Za-z][\w-]{0,62}$/,
  'a name of up to 63 letters, digits, "-" and "_" that starts with a letter',
);

/** The CRD's rules for a field grow with the square of its names. */
const MAX_EARLIER_NAMES = 9;
const EARLIER_NAMES = `a list of up to ${MAX_EARLIER_NAMES} names`;

const exposedField = z
  .strictObject(
    {
      path: optional(
        z.union([z.array(valuePath, PATH).check(z.minLength(1, PATH)), valuePath], PATH),
        "The chart value that the field sets, or a list of several. Without it, the field's own name.",
      ),
      default: optional(z.unknown(), 'Its value if a resource does not give it.'),
      presets: optional(
        z.record(z.string(), z.prefault(field.chartValues, {}), 'a map of names to chart values'),
        "The field's choices, each with the chart values that it stands for.",
      ),
      immutable: withDefault(field.flag, false, 'It cannot be changed once the resource exists.'),
      growOnly: withDefault(field.flag, false, 'A number or quantity that cannot be lowered.'),
      deprecated: optional(
        z.union([field.flag, z.string()], 'true, or text that says what to use instead'),
        'True, or what to use instead. A resource that gives the field gets a warning.',
      ),
      renamedFrom: optional(
        z.array(fieldName, EARLIER_NAMES).check(z.maxLength(MAX_EARLIER_NAMES, EARLIER_NAMES)),
        'Its earlier names. A resource may still use one, and gets a warning.',
      ),
      ...keywords,
      // The shared one becomes a bare reference in watches.schema.json, where editors would show no description.
      items: optional(nestedSchema, ITEMS),
    },
    'a map that describes the field, such as { type: string }',
  )
  .check(
    z.refine(
      ({ renamedFrom, path, presets }) => !renamedFrom?.length || (path ?? presets),
      "a path beside renamedFrom, so that the chart's value is not renamed with the field",
    ),
  );

export const exposeSchema = z
  .record(fieldName, z.prefault(exposedField, {}), 'a map of names to fields')
  .check(
    z.refine(
      (all) => Object.entries(all).flatMap(([name, each]) => namesOfField(name, each)).length <= MAX_FIELDS,
      `at most ${MAX_FIELDS} fields, with their earlier names`,
    ),
  );

export function toExposedFields(entries: z.output<typeof exposeSchema>): ExposedFields {
  return Object.fromEntries(Object.entries(entries).map(([name, entry]) => [name, toExposedField(name, entry)]));
}

function toExposedField(name: string, entry: z.output<typeof exposedField>): ExposedField {
  const { path, default: fallback, presets, immutable, growOnly, deprecated = false, renamedFrom, ...written } = entry;
  const steps = path ?? (presets ? [] : [name]);
  const choices = presets && { enum: Object.keys(presets) };
  return {
    paths: (typeof steps[0] === 'string' ? [steps] : steps) as string[][],
    default: fallback as Json | undefined,
    presets: presets as FieldMapping['presets'],
    renamedFrom: renamedFrom?.length ? renamedFrom : undefined,
    schema: toFieldSchema({ ...written, ...choices } as WrittenSchema, fallback as Json | undefined),
    required: written.required === true,
    immutable,
    growOnly,
    deprecated: deprecated === false ? undefined : String(deprecated === true ? '' : deprecated),
  };
}

/** `multiline` and `allowTemplates` also apply to all that is inside a list or an object. */
function toFieldSchema(written: WrittenSchema, example?: Json): FieldSchema {
  const { items, properties, additionalProperties, required, ...rest } = written;
  const { multiline, allowTemplates } = written;
  const inner = (child: WrittenSchema): FieldSchema => toFieldSchema({ multiline, allowTemplates, ...child });
  const type = written.type ?? impliedType(written, example ?? written.enum?.[0]);
  const children = Object.entries(properties ?? {});
  const requiredKeys = children.filter(([, child]) => child.required === true).map(([key]) => key);
  return {
    ...rest,
    type,
    items: type === 'array' ? inner(items ?? {}) : undefined,
    properties: properties && Object.fromEntries(children.map(([key, child]) => [key, inner(child)])),
    additionalProperties: additionalProperties && inner(additionalProperties),
    required: [...new Set([...(Array.isArray(required) ? required : []), ...requiredKeys])],
  };
}

function impliedType({ items, properties, additionalProperties }: WrittenSchema, example?: Json): FieldSchema['type'] {
  if (items || Array.isArray(example)) return 'array';
  if (properties || additionalProperties || isJsonObject(example)) return 'object';
  if (typeof example === 'bigint') return 'integer';
  return typeof example === 'number' || typeof example === 'boolean' ? (typeof example as 'number') : 'string';
}

/** The present name comes first. */
export function namesOfField(name: string, { renamedFrom = [] }: Pick<FieldMapping, 'renamedFrom'>): string[] {
  return [name, ...renamedFrom];
}

/** All names of the field that has this one, or else only this one. */
export function synonymsOf(name: string, fields: Record<string, FieldMapping> = {}): string[] {
  const all = Object.entries(fields).map(([present, mapping]) => namesOfField(present, mapping));
  return all.find((names) => names.includes(name)) ?? [name];
}

/** Those names of a field that a spec uses. */
export function namesGiven(spec: JsonObject, name: string, mapping: FieldMapping): string[] {
  return namesOfField(name, mapping).filter((each) => (valueAt(spec, [each]) ?? null) !== null);
}

/** What to do instead of using one name of the field `name`. Undefined unless that name is deprecated. */
export function deprecationOf(used: string, name: string, { deprecated }: ExposedField): string | undefined {
  return used === name ? deprecated : `It has been renamed to ${name}. ${deprecated ?? ''}`.trim();
}

/** The schema of a whole spec. It cannot say that one of a field's names is required, or that they must agree. */
export function specSchemaOf(fields: ExposedFields): FieldSchema {
  const entries = Object.entries(fields);
  const properties = entries.flatMap(([name, each]) =>
    namesOfField(name, each).map((key) => [key, each.schema] as const),
  );
  return {
    type: 'object',
    properties: Object.fromEntries(properties),
    required: entries.filter(([, { required, renamedFrom }]) => required && !renamedFrom).map(([name]) => name),
  };
}
