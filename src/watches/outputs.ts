// The `outputs` and `columns` keys of a watch, which say what a resource shows of its release.
import * as z from 'zod/mini';
import type { FieldError } from './field-errors.ts';
import * as field from './fields.ts';
import { optional } from './fields.ts';
import { placeholdersIn, SAMPLE_NAMES } from './placeholders.ts';

/** A field of one of the release's objects. */
export interface ObjectField {
  kind: string;
  /** The object's name, which may have the placeholders of `Names`. Without it, the only object of the kind. */
  name?: string;
  /** The path of the field, split into keys. */
  path: string[];
}

/** An entry of `status.outputs`: a field as it is, or text with a placeholder for each field of `from`. */
export type Output = ObjectField | { format: string; from?: Record<string, ObjectField> };

const KIND = 'The kind of the object.';
const PATH = 'The field to copy, such as spec.clusterIP.';
const name = optional(z.string('a name'), 'Its name, in which {name}, {namespace} and {release} are filled in.');

const showsNoSecret = z.refine<Partial<ObjectField>>(
  ({ kind, path }) => kind?.toLowerCase() !== 'secret' || String(path) === 'metadata,name',
  'no field of a Secret but metadata.name, since anyone who reads the resource sees its outputs',
);

const objectField = z
  .strictObject(
    { kind: field.kind.check(z.describe(KIND)), name, path: field.fieldPath.check(z.describe(PATH)) },
    'a map with kind and path',
  )
  .check(showsNoSecret);

const FORMS = 'a map with either kind and path, or format and from';

const output = z
  .strictObject(
    {
      kind: optional(field.kind, KIND),
      name,
      path: optional(field.fieldPath, PATH),
      format: optional(
        z.string("text in quotes, such as 'https://{host}'"),
        'Text in which {name}, {namespace}, {release} and each {KEY} of from are filled in.',
      ),
      from: optional(z.record(z.string(), objectField, 'a map of names to fields'), 'The fields that format uses.'),
    },
    FORMS,
  )
  .check(
    z.refine(
      ({ kind, name, path, format, from }) =>
        format === undefined ? kind && path && !from : (kind ?? name ?? path) === undefined,
      FORMS,
    ),
    showsNoSecret,
  );

export const outputsSchema = z.record(z.string(), output, 'a map of names to outputs');

const COLUMN = 'spec.FIELD or outputs.NAME, with keys of letters, digits, "-" and "_"';

export const columnsSchema = z.array(
  field.fieldPath.check(z.refine((steps) => /^(spec|outputs)(\0[\w-]+)+$/.test(steps.join('\0')), COLUMN)),
  'a list of paths',
);

/** Each path starts at the watch. */
export function* findOutputProblems(outputs: Record<string, Output>): Generator<FieldError> {
  for (const [key, entry] of Object.entries(outputs)) {
    if (!('format' in entry)) continue;
    const [used, given] = [placeholdersIn(entry.format), Object.keys(entry.from ?? {})];
    for (const unknown of used.filter((each) => ![...given, ...Object.keys(SAMPLE_NAMES)].includes(each)))
      yield {
        path: ['outputs', key, 'format'],
        message: `{${unknown}} is not {name}, {namespace}, {release} or a key of from`,
      };
    for (const unused of given.filter((each) => !used.includes(each)))
      yield { path: ['outputs', key, 'from', unused], message: `format has no {${unused}}` };
  }
}
