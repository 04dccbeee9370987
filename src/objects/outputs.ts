import type { ObjectRef } from '../api/status.ts';
import { valueAt, type Json } from '../formats/json.ts';
import { ignoringRefusals } from '../kube/api-error.ts';
import { pathOf } from '../kube/object.ts';
import type { Mask } from '../redact/mask.ts';
import { isSecret } from '../redact/secret-data.ts';
import type { ObjectField, Output } from '../watches/outputs.ts';
import { substitute, type Names } from '../watches/placeholders.ts';
import type { ObjectContext, TrackedObject } from './tracked-object.ts';

interface OutputValue {
  value: Json | undefined;
  /** The object version and field path that it was read from. */
  readFrom?: string;
  /** The fields of a formatted output. */
  parts?: OutputValues;
}

export type OutputValues = Map<string, OutputValue>;

interface OutputSources {
  objects: TrackedObject[];
  context: ObjectContext;
  mask: Mask;
  known?: OutputValues;
}

/**
 * Reads the fields that a watch's `outputs` names, such as a Service's cluster IP, for `status.outputs`. An object is
 * read again only if it has changed since `known`. An output that matches no object, or several, is left out.
 */
export async function readOutputs(outputs: Record<string, Output>, sources: OutputSources): Promise<OutputValues> {
  const values: OutputValues = new Map();
  for (const [key, output] of Object.entries(outputs)) {
    const before = sources.known?.get(key);
    const found = await ('format' in output
      ? readFormatted(output, { ...sources, known: before?.parts })
      : readField(output, sources, before));
    if (found) values.set(key, found);
  }
  return values;
}

/** Whether the field is one of this object. */
export function isFieldOf(
  { kind, name }: ObjectField,
  object: Pick<ObjectRef, 'kind' | 'name'>,
  names: Names,
): boolean {
  const wanted = name === undefined ? object.name : substitute(name, names);
  return object.kind.toLowerCase() === kind.toLowerCase() && object.name === wanted;
}

/** Half an address is worse than none, so it has no value until each of its fields has one. */
async function readFormatted(
  { format, from = {} }: Exclude<Output, ObjectField>,
  sources: OutputSources,
): Promise<OutputValue> {
  const parts = await readOutputs(from, sources);
  // Beside other text, the mask might not recognise a short secret.
  const texts = [...parts].flatMap(([key, { value = '' }]): [string, string][] =>
    typeof value === 'object' || value === '' ? [] : [[key, sources.mask(String(value))]],
  );
  const names = namesOf(sources.context);
  const isComplete = texts.length === Object.keys(from).length;
  return { parts, value: isComplete ? substitute(format, { ...names, ...Object.fromEntries(texts) }) : undefined };
}

function namesOf({ owner, release }: ObjectContext): Names {
  return { name: owner.name, namespace: release.namespace, release: release.name };
}

async function readField(
  field: ObjectField,
  { objects, context }: OutputSources,
  before: OutputValue | undefined,
): Promise<OutputValue | undefined> {
  const { client, discovery } = context;
  const [object, ...others] = objects.filter(({ ref }) => isFieldOf(field, ref, namesOf(context)));
  if (!object?.summary || others.length > 0) return undefined;
  // Everyone who can read the resource sees its outputs.
  if (isSecret(object.ref) && field.path.join('.') !== 'metadata.name') return undefined;
  const readFrom = JSON.stringify([object.summary.resourceVersion, field.path]);
  if (before?.readFrom === readFrom) return before;
  const read = async (): Promise<OutputValue> => {
    const resource = await discovery.find(object.ref);
    return { readFrom, value: resource && valueAt(await client.get(pathOf(resource, object.ref)), field.path) };
  };
  // The health of an object that cannot be read says so, and its output stays as it was.
  return (await read().catch(ignoringRefusals)) ?? before;
}
