// Which texts of a release are secret. The redact folder then hides them in status, events, logs and diffs.

import { readAnnotations } from '../api/annotations.ts';
import { leavesOf, toDottedPath, valueAt, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';
import { timeSlices } from '../formats/time-slice.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { KubeObject } from '../kube/object.ts';
import { MASK } from '../redact/mask.ts';
import { secretTextsIn } from '../redact/secret-data.ts';
import { dataKeysIn, longEnoughToMask, sensitiveTexts, textsIn } from '../redact/secret-texts.ts';
import { exposedLayers } from '../values/exposed.ts';
import type { WatchValues } from '../values/layers.ts';
import { valuesAt } from '../values/references.ts';
import type { Watch } from '../watches/watch.ts';
import type { Observation } from './observation.ts';
import type { Resource } from './resource.ts';

/** What is needed to tell a value that came from a Secret from one that a user wrote down. */
export interface SecretScope {
  resource: Resource;
  watch: Watch;
  values: WatchValues;
  /** What a values function has answered without seeing any secret. */
  computed?: JsonObject;
}

/** The secrets among the values that helm is about to get. */
export function desiredSecrets({ own, desired }: Observation): string[] {
  return [...(own?.resolved ?? []), ...sensitiveTexts(desired.payload?.values ?? {})];
}

/** The watch's `overrideValues`. They often come from environment variables, which helm's errors must not reveal. */
export function overrideSecrets({ overrides }: WatchValues): string[] {
  return longEnoughToMask(textsIn(overrides));
}

/**
 * The secrets in a release record. `referenced` are the values that came from a Secret or ConfigMap. `all` adds the
 * values under keys like `password`, and the data of the Secrets among the objects.
 */
export async function storedSecrets(
  { config = {} }: ReleaseRecord,
  objects: KubeObject[],
  scope: SecretScope,
): Promise<Record<'referenced' | 'all', string[]>> {
  const referenced = await referencedTexts(config, scope);
  return { referenced, all: [...referenced, ...sensitiveTexts(config), ...secretDataOf(objects)] };
}

/** The data of the Secrets among the objects, which a chart may repeat elsewhere. */
export function secretDataOf(objects: KubeObject[]): string[] {
  return longEnoughToMask(secretTextsIn(objects));
}

/**
 * The texts in a revision's stored values that may have come from a Secret or ConfigMap. Those objects may have changed
 * since, so they cannot be asked. Instead, a text counts unless the spec or the watch spells it out.
 */
export async function referencedTexts(config: JsonObject, scope: SecretScope): Promise<string[]> {
  const { resource, watch } = scope;
  const paths = watch.generatedValues.map(({ path }) => path);
  const generated = textsIn(valuesAt(config, paths)).filter((text) => text !== '');
  if (!mayHaveReferences(scope)) return generated;
  const yieldIfDue = timeSlices();
  await yieldIfDue();
  // If the watch has stopped allowing references, its `secretRefs` no longer say where they were, but the spec may.
  const atReferences = referencePathsOf(resource).flatMap((path) => valueAt(config, path) ?? []);
  // With `expose`, they name fields, which an earlier watch may have put at any path.
  const isLimitedToPaths = watch.secretRefs.length > 0 && !mayHaveDocuments(scope) && !watch.expose;
  const layers = writtenLayers(scope);
  await yieldIfDue();
  const written = new Set([...textsIn(layers), ...layers.flatMap(dataKeysIn)]);
  await yieldIfDue();
  const texts = isLimitedToPaths ? textsIn([valuesAt(config, watch.secretRefs), atReferences]) : textsIn(config);
  const keys = mayHaveDocuments(scope) ? dataKeysIn(config) : [];
  await yieldIfDue();
  return [...generated, ...[...texts, ...keys].filter((text) => !written.has(text))];
}

/**
 * The paths of changed values, as status and events may show them. The keys of a values-from document can be secret too,
 * such as the names in a map of users. So a path ends at the first key that neither the spec nor the watch spells out,
 * unless that is an ordinary key at the top level.
 */
export function maskedPaths(paths: JsonPath[], scope: SecretScope): string[] {
  if (!mayHaveDocuments(scope)) return paths.map(toDottedPath);
  const layers = writtenLayers(scope);
  const mayShow = (path: JsonPath): boolean =>
    layers.some((layer) => valueAt(layer, path) !== undefined) ||
    (path.length === 1 && dataKeysIn({ [String(path[0])]: null }).length === 0);
  const masked = paths.map((path) => {
    const hidden = path.findIndex((_, index) => !mayShow(path.slice(0, index + 1)));
    if (hidden < 0) return toDottedPath(path);
    return hidden === 0 ? MASK : `${toDottedPath(path.slice(0, hidden))}.${MASK}`;
  });
  return [...new Set(masked)];
}

/** The values that somebody wrote into the spec or into watches.yaml, and what a function made of those. */
function writtenLayers({ resource, values, computed = {} }: SecretScope): Json[] {
  const spec = (resource.spec ?? {}) as JsonObject;
  return [spec, values.under, values.over, computed, ...exposedLayers(values.settings.fields ?? {}, spec)];
}

function mayHaveDocuments({ resource, watch }: SecretScope): boolean {
  return watch.allowValuesFrom || readAnnotations(resource.metadata.annotations).valuesFrom.length > 0;
}

export function mayHaveReferences({ resource, watch }: SecretScope): boolean {
  return watch.secretRefs.length > 0 || watch.allowValuesFrom || hasReferences(resource);
}

/** Whether the resource refers to a Secret or ConfigMap, whether or not its watch allows that. */
export function hasReferences(resource: Resource): boolean {
  return readAnnotations(resource.metadata.annotations).valuesFrom.length > 0 || referencePathsOf(resource).length > 0;
}

/** The paths in the spec at which a `valueFrom` stands. */
function referencePathsOf({ spec }: Resource): JsonPath[] {
  return [...leavesOf((spec ?? {}) as Json)]
    .filter(([path]) => path.includes('valueFrom'))
    .map(([path]) => path.slice(0, path.indexOf('valueFrom')));
}
