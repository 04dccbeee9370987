// The schema of a spec that holds the fields of a watch's `expose`.
import { canonicalJson, parseJson, stringifyJson, valueAt, type Json, type JsonObject } from '../../formats/json.ts';
import {
  deprecationOf,
  namesOfField,
  specSchemaOf,
  type ExposedField,
  type ExposedFields,
  type FieldSchema,
} from '../../watches/expose.ts';
import { findFieldErrors, TEXT_RULES } from '../../watches/field-errors.ts';
import { hasNames } from '../../watches/placeholders.ts';
import { REFERENCE_HINT } from './chart-constraints.ts';
import type { Scalar } from './constraints.ts';
import { printable, typesOf, type StructuralSchema, type ValidationRule } from './structural.ts';

const QUANTITY_PATTERN = '^\\+?([0-9]+(\\.[0-9]*)?|\\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$';
const MAX_QUANTITY_LENGTH = 64;
/** The API server takes a text without `maxLength` to be this long, and would cost a rule higher under a greater limit. */
const MAX_COUNT = 786_000;
/** A rule may have 100,000 characters, and may hold a default twice. */
const MAX_LITERAL_LENGTH = 1000;
/**
 * The API server refuses a CRD whose CEL rules have an estimated cost of more than 100 million. These are its estimates
 * in thousands, rounded up: for the rules of one text, for one bound of a quantity, and for `immutable`, `growOnly` or
 * an earlier name. The last two allow for an API server that ignores the `maxLength` of an int-or-string.
 */
const COST = { limit: 100_000, text: 3800, bound: 330, change: 660 };
const CEL_KEYWORDS =
  /^(true|false|null|in|as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$/;

/** Which checks are CEL rules. Otherwise text is checked by a pattern, whose message is poor, and a bound by the operator. */
interface CelUse {
  texts: boolean;
  bounds: boolean;
}

const NO_CEL: CelUse = { texts: false, bounds: false };

/** A closed schema. It has no `default`, because the API server would store that in each resource. */
export function exposedSpecSchema(fields: ExposedFields, secretRefs: string[][]): StructuralSchema {
  const schema = specSchemaOf(fields);
  const described = Object.entries(fields).flatMap(([name, field]) =>
    namesOfField(name, field).map((each): [string, FieldSchema] => [
      each,
      { ...field.schema, description: describeField({ ...field, deprecated: deprecationOf(each, name, field) }) },
    ]),
  );
  // Unlike a rule in CEL, this also sees a field that has no type.
  const oneName = Object.entries(fields)
    .filter(([, { required, renamedFrom }]) => required && renamedFrom)
    .map(([name, field]) => ({ anyOf: namesOfField(name, field).map((each) => ({ required: [each] })) }));
  return {
    ...toStructural({ ...schema, properties: Object.fromEntries(described) }, secretRefs, affordableCelOf(fields)),
    ...(oneName.length > 0 && { allOf: oneName }),
  };
}

/** The rules for changes and earlier names always fit, because their number is limited by that of the fields. */
function affordableCelOf(fields: ExposedFields): CelUse {
  const leavesOf = (schema: FieldSchema): FieldSchema[] =>
    schema.properties ? Object.values(schema.properties).flatMap(leavesOf) : [schema];
  const leaves = leavesOf(specSchemaOf(fields));
  const changes = Object.values(fields).filter(({ immutable, growOnly }) => immutable || growOnly);
  const earlierNames = Object.values(fields).flatMap(({ renamedFrom = [] }) => renamedFrom);
  const bounds = leaves
    .filter(({ type }) => type === 'quantity')
    .flatMap(({ minimum, maximum }) => [minimum ?? [], maximum ?? []].flat());
  const texts = leaves.filter((leaf) => leaf.type === 'string' && !leaf.enum);
  const left = COST.limit - (changes.length + earlierNames.length) * COST.change - bounds.length * COST.bound;
  return { bounds: left >= 0, texts: left >= texts.length * COST.text };
}

function describeField({ schema, default: fallback, deprecated, immutable, growOnly }: ExposedField): string {
  const lines = [
    deprecated !== undefined && `Deprecated. ${deprecated}`.trim(),
    schema.description?.trim(),
    schema.minimum !== undefined && `At least ${schema.minimum}.`,
    schema.maximum !== undefined && `At most ${schema.maximum}.`,
    fallback !== undefined && `Default: ${typeof fallback === 'string' ? fallback : stringifyJson(fallback)}.`,
    immutable && 'It cannot be changed.',
    growOnly && 'It can grow, but not shrink.',
  ];
  return lines.filter(Boolean).join(' ');
}

/** The API server estimates the cost of a CEL rule for a list of any length, so below one only patterns are used. */
function toStructural(schema: FieldSchema, secretRefs: string[][], cel: CelUse): StructuralSchema {
  const { type, items, properties, additionalProperties, required, multiline, allowTemplates, ...keywords } = schema;
  const description = printable(schema.description) || undefined;
  if (secretRefs.some((steps) => steps.length === 0)) {
    // A structural schema cannot say "a string or an object", so only the operator checks this field.
    return {
      description: `${description ?? ''} ${REFERENCE_HINT}`.trim(),
      'x-kubernetes-preserve-unknown-fields': true,
    };
  }
  const child = (inner: FieldSchema, key: string): StructuralSchema =>
    toStructural(
      inner,
      secretRefs.flatMap(([first, ...rest]) => (first === key ? [rest] : [])),
      properties ? cel : NO_CEL,
    );
  const choices = schema.enum && (parseJson(stringifyJson(schema.enum)) as Scalar[]);
  if (type === 'quantity') return { description, enum: choices, ...quantitySchema(schema, cel) };
  const isFreeForm = type === 'object' && !properties && !additionalProperties;
  return {
    ...(keywords as StructuralSchema),
    ...limitsOf(schema),
    description,
    type,
    enum: choices,
    required: required?.length ? required : undefined,
    items: items && child(items, '*'),
    properties:
      properties && Object.fromEntries(Object.entries(properties).map(([key, inner]) => [key, child(inner, key)])),
    additionalProperties: additionalProperties && child(additionalProperties, '*'),
    'x-kubernetes-preserve-unknown-fields': isFreeForm || undefined,
    ...(type === 'string' && !choices && textSchema(schema, cel)),
  };
}

/** With a bound that is no int64, the API server would refuse every value of an integer field. */
function limitsOf({ type, minimum, maximum, maxLength, maxItems, maxProperties }: FieldSchema): object {
  const bound = (limit: FieldSchema['minimum'], round: (limit: number) => number): FieldSchema['minimum'] => {
    if (type !== 'integer') return limit;
    return Number.isSafeInteger(round(Number(limit))) ? round(Number(limit)) : undefined;
  };
  const count = (limit?: number): number | undefined => (Number(limit) <= MAX_COUNT ? limit : undefined);
  return {
    minimum: bound(minimum, Math.ceil),
    maximum: bound(maximum, Math.floor),
    maxLength: count(maxLength),
    maxItems: count(maxItems),
    maxProperties: count(maxProperties),
  };
}

/** CEL sees such text as a timestamp. */
function isTimestamp({ format }: FieldSchema): boolean {
  return format === 'date' || format === 'date-time';
}

function textSchema(schema: FieldSchema, cel: CelUse): StructuralSchema {
  const rules = TEXT_RULES.filter(({ unless }) => !schema[unless]);
  if (rules.length === 0) return {};
  if (!cel.texts || isTimestamp(schema)) return { not: { pattern: rules.map(({ pattern }) => pattern).join('|') } };
  return withRules(rules.map(({ pattern, message }) => ({ rule: `!self.matches(r'${pattern}')`, message })));
}

function quantitySchema({ minimum, maximum }: FieldSchema, cel: CelUse): StructuralSchema {
  const bound = (limit: FieldSchema['minimum'], operator: string, words: string): ValidationRule[] => {
    const rule = `${asQuantity('self')}.compareTo(quantity('${limit}')) ${operator} 0`;
    return limit === undefined || !cel.bounds ? [] : [{ rule, message: `must be ${words} ${limit}` }];
  };
  return {
    'x-kubernetes-int-or-string': true,
    pattern: QUANTITY_PATTERN,
    maxLength: MAX_QUANTITY_LENGTH,
    minimum: 0,
    ...withRules([...bound(minimum, '>=', 'at least'), ...bound(maximum, '<=', 'at most')]),
  };
}

/** `quantity(string(…))` would be shorter, but the API server cannot estimate its cost, and refuses the CRD. */
function asQuantity(expression: string): string {
  return `(type(${expression}) == string ? quantity(${expression}) : quantity('0').add(int(${expression})))`;
}

export function withRules(rules: ValidationRule[]): StructuralSchema {
  return rules.length > 0 ? { 'x-kubernetes-validations': rules } : {};
}

/** A size that could not be applied must be taken back. The operator still compares it with the deployed one. */
const HAS_FAILED = 'has(oldSelf.status) && has(oldSelf.status.lastFailure)';
/** CEL sees only what the schema lists. */
export const STATUS_READ_BY_RULES: StructuralSchema['properties'] = {
  lastFailure: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true },
};

interface ChangeRuleOptions {
  spec: StructuralSchema;
  /** The values that a release has where no field sets any. */
  defaults: JsonObject;
  substituteNames: boolean;
}

/**
 * The rules for `immutable` and `growOnly`. They belong on the whole resource, because a rule on a field does not run
 * when the field, or the spec, is added or removed.
 */
export function changeRulesOf(fields: ExposedFields, options: ChangeRuleOptions): ValidationRule[] {
  return Object.entries(fields).flatMap(([name, field]) => {
    if (!isComparable(name, field, options.spec) || !(field.immutable || field.growOnly)) return [];
    const [next, old] = ['self', 'oldSelf'].map((root) => accessOf(root, namesOfField(name, field), field)) as [
      Access,
      Access,
    ];
    const compare = (left: string, right: string): string => {
      const operator = field.immutable ? '==' : '>=';
      return field.schema.type === 'quantity'
        ? `${left}.compareTo(${right}) ${operator} 0`
        : `${left} ${operator} ${right}`;
    };
    const byDefault = field.default ?? (field.paths[0] && valueAt(options.defaults, field.paths[0]));
    // Such a default differs for each resource, so only the operator can compare a value with it.
    const usesNames = options.substituteNames && hasNames(byDefault);
    const fallback = usesNames ? undefined : literalOf(field.schema, byDefault);
    const orFallback = ({ has, value }: Access): string => `(${has} ? ${value} : ${fallback})`;
    const ifAbsent = field.immutable && !usesNames ? `(${next.has}) == (${old.has})` : 'true';
    const rule = fallback
      ? compare(orFallback(next), orFallback(old))
      : `${next.has} && ${old.has} ? ${compare(next.value, old.value)} : ${ifAbsent}`;
    return {
      rule: field.immutable ? rule : `${HAS_FAILED} || (${rule})`,
      message: field.immutable ? 'cannot be changed' : 'can grow, but not shrink',
      fieldPath: `.spec.${name}`,
    };
  });
}

/** The rules by which a resource that gives several names of a field must give them one value. */
export function renameRulesOf(fields: ExposedFields, spec: StructuralSchema): ValidationRule[] {
  return Object.entries(fields).flatMap(([name, field]) => {
    const names = isComparable(name, field, spec) ? namesOfField(name, field) : [];
    return names.slice(1).map((earlier, index) => {
      // The operator compares quantities as they are written.
      const [old, newer] = [accessOf('self', [earlier]), accessOf('self', names.slice(0, index + 1))];
      return {
        rule: `!(${old.has} && ${newer.has}) || ${old.value} == ${newer.value}`,
        message: `is an earlier name of ${name}, and has another value`,
        fieldPath: `.spec.${earlier}`,
      };
    });
  });
}

/** CEL gives the objects under each name a type of their own, so only the operator compares a renamed list or map. */
function isComparable(name: string, field: ExposedField, spec: StructuralSchema): boolean {
  if (field.renamedFrom && ['array', 'object'].includes(field.schema.type)) return false;
  return namesOfField(name, field).every((each) => isVisibleToCel(spec.properties?.[each] ?? {}));
}

/** CEL cannot see a field that has no type, or a list or map of such values. */
function isVisibleToCel(schema: StructuralSchema): boolean {
  const inner = schema.items ?? schema.additionalProperties;
  return typesOf(schema) !== undefined && (!inner || isVisibleToCel(inner));
}

interface Access {
  has: string;
  value: string;
}

/** The first of the names that a spec has. With `field`, a quantity is read as one. */
function accessOf(root: string, names: string[], field?: ExposedField): Access {
  const paths = names.map((name) => {
    const escaped = CEL_KEYWORDS.test(name) ? `__${name}__` : name.replaceAll('__', '__underscores__');
    return `${root}.spec.${escaped.replaceAll('-', '__dash__')}`;
  });
  const values = paths.map((path) => (field?.schema.type === 'quantity' ? asQuantity(path) : path));
  const hasAny = paths.map((path) => `has(${path})`).join(' || ');
  return {
    has: `has(${root}.spec) && ${paths.length > 1 ? `(${hasAny})` : hasAny}`,
    value: values.reduceRight((otherwise, value, index) => `(has(${paths[index]}) ? ${value} : ${otherwise})`),
  };
}

/** What an absent field stands for, in CEL. Undefined if that is unknown, or cannot be written in a rule. */
function literalOf(schema: FieldSchema, value: Json | undefined): string | undefined {
  if (value === undefined || typeof value === 'object') return undefined;
  const { type, format } = schema;
  if (!findFieldErrors(value, { type, format, multiline: true, allowTemplates: true }).next().done) return undefined;
  if (type === 'quantity') return `quantity('${value}')`;
  // As text, because CEL would read a whole number as an int64, which it may not fit.
  if (type === 'number') return `double('${value}')`;
  if (type === 'integer') return BigInt(value) === BigInt.asIntN(64, BigInt(value)) ? String(BigInt(value)) : undefined;
  if (isTimestamp(schema)) {
    const time = new Date(String(value));
    return time.getUTCFullYear() >= 1 && time.getUTCFullYear() <= 9999
      ? `timestamp('${time.toISOString()}')`
      : undefined;
  }
  const literal = canonicalJson(value);
  return literal.length <= MAX_LITERAL_LENGTH ? literal : undefined;
}
