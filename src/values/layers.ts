// src/values builds the values that are passed to helm for a release. From lowest to highest precedence, they come from
// the watch's `defaultValues`, the resource's values-from annotation and its spec (own-values.ts), and the watch's
// `fixedValues` and `overrideValues` (overrides.ts). This file merges those layers.

import { digestOf, isJsonObject, mapScalars, setMember, type Json, type JsonObject } from '../formats/json.ts';
import { isBelow } from '../formats/version-range.ts';
import type { FunctionProgram, Functions } from '../watches/functions.ts';
import { moveValues, type VersionMoves } from '../watches/moves.ts';
import type { PostRender } from '../watches/patches.ts';
import { substitute, type Names } from '../watches/placeholders.ts';
import { withAllNames, type Watch } from '../watches/watch.ts';
import { exposedLayers, mappingsOf, substitutedFields, withNewFields, type FieldMappings } from './exposed.ts';

/**
 * All that a watch contributes to the values and manifests of its releases, apart from the chart. With the chart it forms
 * a watch revision, which is staged, stored and pinned as one value.
 */
export interface WatchValues {
  /** `defaultValues`, which the resource's values override. */
  under: JsonObject;
  /** `fixedValues` merged with `overrideValues`, which override the resource's values. */
  over: JsonObject;
  /** The evaluated `overrideValues`, which are part of `over`. */
  overrides: JsonObject;
  settings: ReleaseSettings;
  /** Undefined as format 2 has stored it. */
  rules?: ValueRules;
  /** Its first 32 digits cover all but `rules`. */
  digest: string;
}

/** What else in a watch decides the contents of its releases. A key is absent unless the watch uses the feature. */
export interface ReleaseSettings {
  fields?: FieldMappings;
  postRender?: PostRender;
  /** A digest of the values function's command or URL. */
  valuesFunction?: string;
  substituteNames?: true;
}

/** Where a resource's values come from, and which names they have in each version of the chart. */
export interface ValueRules extends Pick<Watch, 'secretRefs' | 'generatedValues'> {
  moves: VersionMoves[];
  valuesFunction?: Omit<FunctionProgram, 'timeout'> & Pick<Functions, 'related'>;
}

/** The values that come from one resource. */
export interface ResourceValues {
  names: Names;
  /** The exposed fields that it gives, under the names that it uses, if the watch has `expose`. */
  fields?: JsonObject;
  /** From the lowest precedence. Each may use the names of another chart version. */
  layers: JsonObject[];
  /** What the values function has last answered. */
  computed?: JsonObject;
}

function releaseSettingsOf({ expose, postRender, functions, substituteNames }: Watch): ReleaseSettings {
  const program = functions?.values;
  return {
    ...(expose && { fields: mappingsOf(expose) }),
    ...(postRender && { postRender }),
    ...(substituteNames && { substituteNames }),
    ...(program && { valuesFunction: digestOf([program.command, program.url]) }),
  };
}

function rulesOf({ secretRefs, generatedValues, upgrades, functions }: Watch): ValueRules {
  const moves = upgrades.flatMap(({ to, moves }) => (moves.length > 0 ? { to, moves } : []));
  const { timeout, ...program } = functions?.values ?? {};
  const valuesFunction = functions?.values && { ...(program as FunctionProgram), related: functions.related };
  return { secretRefs, generatedValues, moves, valuesFunction };
}

/** `overrides` is the watch's `overrideValues` after evaluation. */
export function watchValuesOf(watch: Watch, overrides: JsonObject): WatchValues {
  const [settings, rules] = [releaseSettingsOf(watch), rulesOf(watch)];
  return withDigest({
    under: watch.defaultValues,
    over: merge(watch.fixedValues, overrides),
    overrides,
    settings,
    rules,
  });
}

export function withDigest(values: Omit<WatchValues, 'digest'>): WatchValues {
  const { under, over, settings, rules } = values;
  const digest = digestOf(hasSettings(settings) ? [under, over, settings] : [under, over]);
  return { ...values, digest: rules ? digest + digestOf(rules).slice(0, 16) : digest };
}

/**
 * For a release that stays on earlier values, and on the chart `version`. Its resource may already use a field, a
 * reference or a new name that only the newest watch has. The digest stays, because nothing else changes.
 */
export function asEarlier(earlier: WatchValues, newest: WatchValues, version: string): WatchValues {
  if (earlier.digest === newest.digest || !earlier.rules || !newest.rules) return earlier;
  const { rules } = earlier;
  const ahead = newest.rules.moves.filter(({ to }) => isBelow(version, to));
  const passed = rules.moves.filter(({ to }) => !ahead.some((other) => other.to === to));
  const moves = [...passed, ...ahead].sort((one, other) => (isBelow(one.to, other.to) ? -1 : 1));
  const secretRefs = [...rules.secretRefs, ...newest.rules.secretRefs];
  const names = withAllNames({ ...rules, secretRefs }, moves, newest.settings.fields);
  const settings = { ...earlier.settings, fields: withNewFields(earlier.settings.fields, newest.settings.fields) };
  return { ...earlier, settings, rules: { ...rules, ...names, moves } };
}

/** The watch as it is for a release that has these values. */
export function watchWith(watch: Watch, { rules }: WatchValues): Watch {
  if (!rules) return watch;
  const { secretRefs, generatedValues, valuesFunction } = rules;
  const { related = watch.functions?.related ?? [], ...program } = valuesFunction ?? {};
  // A function that the watch no longer has is not called again, and its last answer stays.
  const values = valuesFunction &&
    watch.functions?.values && { ...(program as FunctionProgram), timeout: watch.functions.values.timeout };
  return {
    ...watch,
    secretRefs,
    generatedValues,
    functions: watch.functions && { ...watch.functions, values, related },
  };
}

export function hasSettings(settings: ReleaseSettings): boolean {
  return Object.keys(settings).length > 0;
}

/** The watch's values as one resource gets them. `overrideValues` stay as they are, because they may be secret. */
export function withNames(values: WatchValues, names: Names): WatchValues {
  const { under, over, overrides, settings } = values;
  if (!settings.substituteNames) return values;
  return {
    ...values,
    under: substitute(under, names),
    over: merge(substitute(over, names), overrides),
    settings: { ...settings, fields: settings.fields && substitutedFields(settings.fields, names) },
  };
}

/**
 * The values to pass to helm: those of the watch merged with those of the resource, under the names that the chart
 * `version` reads. Throws a `MoveConflict` if one layer has a value under two names.
 */
export function finalValues(watchValues: WatchValues, own: ResourceValues, version: string): JsonObject {
  const { under, over, settings, rules } = withNames(watchValues, own.names);
  const computed = settings.valuesFunction ? (own.computed ?? {}) : {};
  const layers = [under, ...exposedLayers(settings.fields ?? {}, own.fields ?? {}), ...own.layers, computed, over];
  return mergeAll(layers.map((layer) => moveValues(layer, rules?.moves ?? [], version)));
}

/**
 * Merges values as Helm does, with `upper` taking precedence. Maps are merged key by key, and anything else is
 * replaced. A null is kept, because it tells Helm to remove one of the chart's defaults.
 */
export function merge(lower: JsonObject, upper: JsonObject): JsonObject {
  return mergeAll([lower, upper]);
}

/** Merges any number of layers, from the lowest to the highest precedence, in one pass over each. */
export function mergeAll(layers: JsonObject[]): JsonObject {
  const filled = layers.filter((layer) => Object.keys(layer).length > 0);
  if (filled.length <= 1) return filled[0] ?? {};
  const merged: JsonObject = {};
  // For each key, the maps that it has had since its last value of another type.
  const maps = new Map<string, JsonObject[]>();
  for (const layer of filled) {
    for (const key of Object.keys(layer)) {
      const value = layer[key] as Json;
      setMember(merged, key, value);
      if (!isJsonObject(value)) maps.delete(key);
      else if (maps.has(key)) maps.get(key)?.push(value);
      else maps.set(key, [value]);
    }
  }
  for (const [key, values] of maps) if (values.length > 1) setMember(merged, key, mergeAll(values));
  return merged;
}

/** Converts integers to bigints, so that the chart receives them as int64, as it does under Operator SDK. */
export function withIntegers(values: JsonObject): JsonObject {
  return mapScalars(values, (scalar) =>
    Number.isSafeInteger(scalar) ? BigInt(scalar as number) : scalar,
  ) as JsonObject;
}
