import { joinSentences, shorten } from '../formats/errors.ts';
import { toDottedPath, valueAt, type JsonObject, type JsonPath } from '../formats/json.ts';
import { specSchemaOf, type ExposedFields } from '../watches/expose.ts';
import { InvalidValues } from './limits.ts';

const MAX_ERRORS_NAMED = 5;
const MAX_PATH_LENGTH = 120;

/**
 * Returns the fields that a resource gives, or throws `InvalidValues`. The CRD has the same rules, but it may be another
 * one, and it sees neither values-from documents nor the text behind a reference. `spec` is as it was written.
 */
export async function checkedFields(given: JsonObject, fields: ExposedFields, spec: JsonObject): Promise<JsonObject> {
  const { findSpecErrors } = await import('../watches/field-errors.ts');
  const present = withoutNullFields(given);
  const errors: string[] = [];
  for (const { path, message } of findSpecErrors(present, fields)) {
    const isFromDocument = valueAt(spec, path) === undefined && valueAt(present, path) !== undefined;
    const subject = isFromDocument ? subjectInDocument(path, fields) : toDottedPath(['spec', ...path]);
    if (errors.push(`${shorten(subject, MAX_PATH_LENGTH)} ${message}`) === MAX_ERRORS_NAMED) break;
  }
  if (errors.length > 0) throw new InvalidValues(joinSentences([...new Set(errors)]));
  return present;
}

/** The API server drops a field that is null, so it counts as absent under any CRD. */
export function withoutNullFields(spec: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(spec).filter(([, value]) => value !== null));
}

/** The keys of a document may be secret, so only the name of a field is shown. */
function subjectInDocument([name = '', ...rest]: JsonPath, fields: ExposedFields): string {
  if (!Object.hasOwn(specSchemaOf(fields).properties ?? {}, name)) return 'a key of a values-from document';
  return `${rest.length > 0 ? 'a part of ' : ''}${name} in a values-from document`;
}
