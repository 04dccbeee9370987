import type { Reference } from '../api/references.ts';
import { messageOf } from '../formats/errors.ts';
import { digestOf, isJsonObject, mapScalars, valuesWith, type Json, type JsonObject } from '../formats/json.ts';
import { loadHelmYaml } from '../formats/load-yaml.ts';
import { timeSlices } from '../formats/time-slice.ts';
import { dataKeysIn, textsIn } from '../redact/secret-texts.ts';
import type { Names } from '../watches/placeholders.ts';
import type { GeneratedValue, Watch } from '../watches/watch.ts';
import { checkedFields } from './exposed-check.ts';
import { exposedLayers } from './exposed.ts';
import { generatedReferenceOf, givenTextAt, placeholderFor } from './generated.ts';
import { mergeAll, withIntegers, type ResourceValues } from './layers.ts';
import { checkLimits, checkSize, InvalidValues } from './limits.ts';
import { replaceReferences } from './references.ts';
import { readSource, type SourceAccess, type SourceText } from './sources.ts';

const MAX_REFERENCES = 200;

/**
 * The chart values that come from one resource: the YAML documents that its values-from annotation names, overridden by
 * its spec, in which each `valueFrom` is replaced by the text that it refers to. The watch's `generatedValues` fill the gaps.
 */
export interface OwnValues extends ResourceValues {
  digest: string;
  /** Every string that was read from a Secret or ConfigMap, so that it can be masked in messages. */
  resolved: string[];
  /** The Secret and ConfigMap keys that were read, by `Kind/name/key`. */
  sources: Map<string, SourceText>;
  /** The `generatedValues` for which the resource gives no value. */
  generated: GeneratedValue[];
  /** Those of them that do not exist yet. `values` has placeholders there, and must not be deployed. */
  notGenerated: GeneratedValue[];
}

/** A Secret or ConfigMap that the resource refers to does not exist, or does not have the key. */
export class MissingSource extends Error {}

export interface OwnValuesRequest {
  spec: unknown;
  /** The references in the resource's values-from annotation. */
  documents: Reference[];
  watch: Pick<Watch, 'secretRefs' | 'allowValuesFrom' | 'generatedValues' | 'expose'>;
  names: Names;
  access: SourceAccess;
  /** The `sources` of the previous result. Those that have not changed since are not read again. */
  known?: Map<string, SourceText>;
}

/**
 * Builds a resource's values, reading the Secrets and ConfigMaps that it refers to. Throws `InvalidValues` or
 * `MissingSource`.
 */
export async function resolveOwnValues({
  spec,
  documents,
  watch,
  names,
  access,
  known,
}: OwnValuesRequest): Promise<OwnValues> {
  const written = spec ?? {};
  if (!isJsonObject(written)) throw new InvalidValues('spec must be a map of values');
  const yieldIfDue = timeSlices();
  await yieldIfDue();
  checkLimits(written, 'spec');
  await yieldIfDue();
  if (documents.length > 0 && !watch.allowValuesFrom) {
    throw new InvalidValues('the values-from annotation needs allowValuesFrom in watches.yaml');
  }

  const references = new Map(documents.map((reference) => [idOf(reference), reference]));
  // This first pass only collects the references. They are replaced below, once all of them have been read.
  replaceReferences(written, watch.secretRefs, (reference) => void references.set(idOf(reference), reference));
  if (references.size > MAX_REFERENCES) throw new InvalidValues(`spec refers to more than ${MAX_REFERENCES} keys`);
  const sources = new Map<string, SourceText>();
  for (const [id, reference] of references) sources.set(id, await readSource(reference, access, known?.get(id)));

  const layers: JsonObject[] = [];
  for (const reference of documents) {
    const source = sources.get(idOf(reference)) as SourceText;
    const values = source.values ?? (await parseDocument(textOf(reference, sources) ?? '', reference));
    sources.set(idOf(reference), { ...source, values });
    layers.push(values);
    await yieldIfDue();
    checkSize(layers, 'what the values-from annotation names');
  }
  await yieldIfDue();
  const resolved = [...textsIn(layers), ...layers.flatMap(dataKeysIn)];
  await yieldIfDue();
  const typed = withIntegers(written);
  await yieldIfDue();
  const withTexts = replaceReferences(typed, watch.secretRefs, (reference) => {
    const text = textOf(reference, sources);
    if (text !== undefined) resolved.push(text);
    return text;
  });
  const given = mergeAll([...layers, withTexts]);
  const fields = watch.expose && (await checkedFields(given, watch.expose, written));
  const generated: JsonObject[] = [];
  const notGenerated: GeneratedValue[] = [];
  const entries = valuesToGenerate(watch, given);
  for (const entry of entries) {
    let stored: string | undefined;
    for (const path of entry.names ?? [entry.path]) {
      const reference = generatedReferenceOf(names.release, path);
      const source = await readSource(reference, access, known?.get(idOf(reference)));
      sources.set(idOf(reference), source);
      stored ??= source.text;
    }
    if (stored === undefined) notGenerated.push(entry);
    const text = stored ?? placeholderFor(entry);
    resolved.push(text);
    generated.push(valuesWith(entry.path, text));
  }
  const values = mergeAll([fields ? {} : given, ...generated]);
  await yieldIfDue();
  if (references.size > 0) checkLimits(fields ?? values, 'spec, with its references resolved,');
  await yieldIfDue();
  const digest = digestOf(fields ? [fields, values] : values);
  await yieldIfDue();
  return {
    names,
    fields,
    layers: [...(fields ? [] : [...layers, withTexts]), ...generated],
    digest,
    resolved,
    sources,
    generated: entries,
    notGenerated,
  };
}

/** The `generatedValues` for which a resource gives no value. */
export function valuesToGenerate(
  { expose, generatedValues }: OwnValuesRequest['watch'],
  given: JsonObject,
): GeneratedValue[] {
  const values = expose ? mergeAll(exposedLayers(expose, given)) : given;
  return generatedValues.filter(({ path, names = [path] }) =>
    names.every((name) => givenTextAt(values, name) === undefined),
  );
}

function idOf({ kind, name, key }: Reference): string {
  return `${kind}/${name}/${key}`;
}

function textOf(reference: Reference, sources: Map<string, SourceText>): string | undefined {
  const { kind, name, key, optional } = reference;
  const { uid, text } = sources.get(idOf(reference)) ?? {};
  if (text !== undefined || optional) return text;
  throw new MissingSource(uid ? `${kind} ${name} has no key ${key}` : `${kind} ${name} does not exist`);
}

/**
 * Parses a values-from document. All numbers become floats, as when Helm reads a values file. That also keeps a secret
 * number out of helm's command line, where integers are passed.
 */
async function parseDocument(text: string, { kind, name, key }: Reference): Promise<JsonObject> {
  const what = `key ${key} of ${kind} ${name}`;
  let documents: Json[];
  try {
    documents = await loadHelmYaml(text);
  } catch (error) {
    throw new InvalidValues(`${what}: ${messageOf(error)}`);
  }
  if (!documents.every(isJsonObject)) throw new InvalidValues(`${what} must hold a map of values`);
  const yieldIfDue = timeSlices();
  await yieldIfDue();
  checkSize(documents, what);
  for (const document of documents) {
    await yieldIfDue();
    checkLimits(document, what);
  }
  await yieldIfDue();
  return mapScalars(mergeAll(documents), (scalar) =>
    typeof scalar === 'bigint' ? Number(scalar) : scalar,
  ) as JsonObject;
}
