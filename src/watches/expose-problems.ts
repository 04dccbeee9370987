// Finds the mistakes in `expose` that involve more than one key.
import { toDottedPath, valueAt, type JsonPath } from '../formats/json.ts';
import { amountOf } from '../formats/quantity.ts';
import { specSchemaOf, type ExposedField, type FieldSchema } from './expose.ts';
import { compilePattern, findFieldErrors, type FieldError } from './field-errors.ts';
import { SAMPLE_NAMES, substitute } from './placeholders.ts';
import type { Watch } from './watch.ts';

const NUMERIC: FieldSchema['type'][] = ['integer', 'number', 'quantity'];
const TYPES_BY_KEYWORD: Partial<Record<keyof FieldSchema, FieldSchema['type'][]>> = {
  enum: ['string', 'boolean', ...NUMERIC],
  pattern: ['string'],
  format: ['string'],
  minLength: ['string'],
  maxLength: ['string'],
  minimum: NUMERIC,
  maximum: NUMERIC,
  multipleOf: ['integer', 'number'],
  minItems: ['array'],
  maxItems: ['array'],
  maxProperties: ['object'],
  properties: ['object'],
  additionalProperties: ['object'],
};

/** Each path starts at the watch. */
export function* findExposeProblems({ expose: fields, secretRefs, substituteNames }: Watch): Generator<FieldError> {
  if (!fields) return;
  const names = new Set(Object.keys(fields));
  const taken: { name: string; steps: string[] }[] = [];
  for (const [name, field] of Object.entries(fields)) {
    const path = ['expose', name];
    const schemaProblems = [...findSchemaProblems(field.schema, path)];
    yield* schemaProblems.length > 0 ? schemaProblems : findFieldProblems(field, path, substituteNames);
    for (const earlier of field.renamedFrom ?? []) {
      if (names.has(earlier))
        yield { path: [...path, 'renamedFrom'], message: `${earlier} is already a name of a field` };
      names.add(earlier);
    }
    for (const steps of field.paths) {
      const other = taken.find((each) => each.steps.every((step, at) => step === (steps[at] ?? step)));
      if (other) yield { path, message: `${toDottedPath(steps)} overlaps the path of the field ${other.name}` };
      taken.push({ name, steps });
    }
  }
  for (const [index, steps] of secretRefs.entries()) {
    const schema = steps.reduce<FieldSchema | undefined>(schemaAt, specSchemaOf(fields));
    if (schema?.type !== 'string' || schema.enum)
      yield { path: ['secretRefs', index], message: 'with expose, expected an exposed field that takes any string' };
  }
}

/** Whether a spec can have a value at this path. Below an object that takes anything, it always can. */
export function isExposedPath(schema: FieldSchema | undefined, [step, ...rest]: string[]): boolean {
  if (!schema || step === undefined) return schema !== undefined;
  const inner = (valueAt(schema.properties, [step]) as FieldSchema | undefined) ?? schemaAt(schema, '*');
  return inner ? isExposedPath(inner, rest) : schema.type === 'object' && !schema.properties;
}

function schemaAt(schema: FieldSchema | undefined, step: string): FieldSchema | undefined {
  return step === '*' ? (schema?.items ?? schema?.additionalProperties) : schema?.properties?.[step];
}

function* findFieldProblems(field: ExposedField, path: JsonPath, substituteNames: boolean): Generator<FieldError> {
  const { schema, presets, paths, required, growOnly } = field;
  if (presets && paths.length > 0) yield { path, message: 'a field has either a path or presets' };
  if (growOnly && !NUMERIC.includes(schema.type))
    yield { path, message: 'growOnly needs the type integer, number or quantity' };
  if (field.default === undefined) return;
  if (required) yield { path, message: 'a required field cannot have a default' };
  const fallback = substituteNames ? substitute(field.default, SAMPLE_NAMES) : field.default;
  yield* findFieldErrors(fallback, schema, [...path, 'default']);
}

function* findSchemaProblems(schema: FieldSchema, path: JsonPath): Generator<FieldError> {
  const { type, items, properties, additionalProperties } = schema;
  for (const [keyword, types] of Object.entries(TYPES_BY_KEYWORD)) {
    if (schema[keyword as keyof FieldSchema] !== undefined && !types.includes(type))
      yield { path: [...path, keyword], message: `does not apply to the type ${type}` };
  }
  for (const keyword of ['minimum', 'maximum'] as const) {
    const bound = schema[keyword];
    if (typeof bound === 'string' && (type !== 'quantity' || amountOf(bound) === undefined))
      yield { path: [...path, keyword], message: `expected a ${type === 'quantity' ? type : 'number'}` };
  }
  if (schema.enum?.length === 0) yield { path, message: 'expected at least one choice' };
  for (const [index, choice] of schema.enum?.entries() ?? [])
    yield* findFieldErrors(choice, { type, multiline: true, allowTemplates: true }, [...path, 'enum', index]);
  const compiled = compilePattern(schema.pattern ?? '', 'expose');
  if (typeof compiled === 'string') yield { path: [...path, 'pattern'], message: compiled };
  if (properties && additionalProperties) yield { path, message: 'has either properties or additionalProperties' };
  for (const key of schema.required ?? [])
    if (!properties?.[key]) yield { path: [...path, 'required'], message: `${key} is not among the properties` };

  if (items) yield* findSchemaProblems(items, [...path, 'items']);
  if (additionalProperties) yield* findSchemaProblems(additionalProperties, [...path, 'additionalProperties']);
  for (const [key, child] of Object.entries(properties ?? {}))
    yield* findSchemaProblems(child, [...path, 'properties', key]);
}
