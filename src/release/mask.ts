// The one mask of a release: which of its texts are secret. It hides them in status, events, logs, runs and diffs.

import { readAnnotations } from '../api/annotations.ts';
import {
  EACH_ITEM,
  canonicalJson,
  leavesOf,
  toDottedPath,
  toPointer,
  valueAt,
  type Json,
  type JsonObject,
  type JsonPath,
} from '../formats/json.ts';
import { timeSlices } from '../formats/time-slice.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { KubeObject } from '../kube/object.ts';
import { loadHooks, loadObjects } from '../objects/manifest.ts';
import { loadMask, MASK, type Mask } from '../redact/mask.ts';
import { secretTextsIn } from '../redact/secret-data.ts';
import { dataKeysIn, longEnoughToMask, sensitiveTexts, textsIn } from '../redact/secret-texts.ts';
import { exposedLayers } from '../values/exposed.ts';
import { generatedPathsOf } from '../values/generated.ts';
import { withNames, type WatchValues } from '../values/layers.ts';
import { valuesAt } from '../values/references.ts';
import { moveValues, versionsOf } from '../watches/moves.ts';
import type { Watch } from '../watches/watch.ts';
import { resourceNamesOf } from './identity.ts';
import type { Observation } from './observation.ts';
import type { Resource } from './resource.ts';

const MAX_NAME_LENGTH = 253;

/** What is needed to tell a value that came from a Secret from one that a user wrote down. */
export interface SecretScope {
  resource: Resource;
  watch: Watch;
  values: WatchValues;
  /** What a values function has answered without seeing any secret. */
  computed?: JsonObject;
}

/** What a text that is to be masked may quote from. */
export interface MaskSources extends SecretScope {
  /** Sets of values. `resolved` are their texts that came from a Secret, a ConfigMap or a function, if that is known. */
  configs: { values: JsonObject; resolved?: string[] }[];
  objects: KubeObject[];
}

export async function releaseMaskOf(sources: MaskSources): Promise<Mask> {
  return loadMask(await secretsOf(sources), timeSlices());
}

export async function secretsOf(sources: MaskSources): Promise<string[]> {
  const { resource, watch, configs, objects } = sources;
  const secrets: string[][] = [];
  for (const { values, resolved } of configs)
    secrets.push(resolved ?? (await referencedTexts(values, sources)), sensitiveTexts(values));
  // An override is secret only as far as it comes from the environment, which may have been another one earlier.
  const paths = leavesOf(underAllNames([sources.values.overrides], sources.values)).map(([[, ...path]]) => path);
  const overrides = [sources.values.overrides, ...configs.map(({ values }) => values)]
    .flatMap((values) => paths.map((path) => valueAt(values, path)))
    .filter(
      (text) => typeof text === 'string' && !Object.values(watch.overrideValues).some((each) => each.includes(text)),
    );
  return [...secrets.flat(), ...possibleSecrets([...overrides, ...secretTextsIn(objects)], [resource, ...objects])];
}

/** Hiding a word that is also in a name would hide the name, and that is shown in `status.inventory` anyway. */
export function possibleSecrets(texts: unknown[], objects: KubeObject[]): string[] {
  const names = objects.flatMap(({ metadata }) => [metadata.name, metadata.namespace]).join(' ');
  return longEnoughToMask(texts).filter((text) => text.length > MAX_NAME_LENGTH || !names.includes(text));
}

/** The values that helm is about to get. */
export function desiredConfigsOf({ own, desired }: Observation): MaskSources['configs'] {
  return [{ values: desired.payload?.values ?? {}, resolved: own?.resolved ?? [] }];
}

/** The objects and hooks of release records. A manifest that cannot be parsed must not hide the error that is being reported. */
export async function objectsOfRecords(records: ReleaseRecord[]): Promise<KubeObject[]> {
  const parts = records.flatMap((record) => [loadObjects(record.manifest), loadHooks(record)]);
  return (await Promise.all(parts.map((part) => part.catch(() => [])))).flat();
}

/**
 * The texts in a revision's stored values that may have come from a Secret or ConfigMap. Those objects may have changed
 * since, so they cannot be asked. Instead, a text counts unless the spec or the watch spells it out.
 */
async function referencedTexts(config: JsonObject, scope: SecretScope): Promise<string[]> {
  const { resource, watch } = scope;
  const paths = generatedPathsOf(watch.generatedValues);
  const generated = textsIn(valuesAt(config, paths)).filter((text) => text !== '');
  if (!mayHaveReferences(scope)) return generated;
  const yieldIfDue = timeSlices();
  await yieldIfDue();
  // If the watch has stopped allowing references, its `secretRefs` no longer say where they were, but the spec may.
  const atReferences = referencePathsOf(resource).flatMap((path) => valueAt(config, path) ?? []);
  // With `expose`, they name fields, which an earlier watch may have put at any path.
  const isLimitedToPaths =
    watch.secretRefs.length > 0 && !mayHaveDocuments(scope) && !watch.expose && !hasSecretFunction(scope);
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
    layers.some((layer) => hasValueAt(layer, path)) ||
    (path.length === 1 && dataKeysIn({ [String(path[0])]: null }).length === 0);
  const masked = paths.map((path) => {
    const hidden = path.findIndex((_, index) => !mayShow(path.slice(0, index + 1)));
    if (hidden < 0) return toDottedPath(path);
    return hidden === 0 ? MASK : `${toDottedPath(path.slice(0, hidden))}.${MASK}`;
  });
  return [...new Set(masked)];
}

function hasValueAt(root: Json | undefined, path: JsonPath): boolean {
  const at = path.indexOf(EACH_ITEM);
  const items = at < 0 ? undefined : valueAt(root, path.slice(0, at));
  return Array.isArray(items)
    ? items.some((item) => hasValueAt(item, path.slice(at + 1)))
    : valueAt(root, path) !== undefined;
}

/** The JSON pointers of the values that are not written down as they are: those from a Secret, the environment or a function. */
export function secretPathsOf(values: JsonObject, scope: SecretScope): string[] {
  const { watch } = scope;
  if (!mayHaveReferences(scope) && watch.generatedValues.length + Object.keys(watch.overrideValues).length === 0)
    return [];
  const layers = writtenLayers(scope);
  const overrides = underAllNames([scope.values.overrides], scope.values);
  const isWritten = ([path, value]: [JsonPath, Json]): boolean =>
    layers.some(
      (layer) => valueAt(layer, path) !== undefined && canonicalJson(valueAt(layer, path)) === canonicalJson(value),
    ) && overrides.every((layer) => valueAt(layer, path) === undefined);
  return leavesOf(values)
    .flatMap((leaf) => (isWritten(leaf) ? [] : toPointer(leaf[0])))
    .sort();
}

/** The values that somebody wrote into the spec or into watches.yaml, and what a function made of those. */
function writtenLayers({ resource, watch, values: shared, computed = {} }: SecretScope): Json[] {
  const values = withNames(shared, resourceNamesOf(watch, resource));
  const spec = (resource.spec ?? {}) as JsonObject;
  return underAllNames(
    [spec, values.under, values.over, computed, ...exposedLayers(values.settings.fields ?? {}, spec)],
    values,
  );
}

/** The layers as they are, and as each version of the chart gets them. */
function underAllNames(layers: JsonObject[], { rules }: WatchValues): JsonObject[] {
  const moves = rules?.moves ?? [];
  const moved = (layer: JsonObject, version: string): JsonObject[] => {
    try {
      return [moveValues(layer, moves, version)];
    } catch {
      // No release gets a layer that has a value under two names.
      return [];
    }
  };
  return layers.flatMap((layer) => [
    layer,
    ...(moves.length > 0 ? versionsOf(moves) : []).flatMap((version) => moved(layer, version)),
  ]);
}

function mayHaveDocuments({ resource, watch }: SecretScope): boolean {
  return watch.allowValuesFrom || readAnnotations(resource.metadata.annotations).valuesFrom.length > 0;
}

function hasSecretFunction({ watch }: SecretScope): boolean {
  return watch.functions?.values?.passSecrets === true;
}

export function mayHaveReferences(scope: SecretScope): boolean {
  const { resource, watch } = scope;
  return watch.secretRefs.length > 0 || watch.allowValuesFrom || hasSecretFunction(scope) || hasReferences(resource);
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
