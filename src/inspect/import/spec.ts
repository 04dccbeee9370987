// Works out the spec that gives a release the values which it already has.
import {
  canonicalJson,
  isJsonObject,
  valueAt,
  valuesWith,
  without,
  type Json,
  type JsonObject,
} from '../../formats/json.ts';
import { withoutNulls } from '../../formats/merge-patch.ts';
import { movedFields } from '../../release/field-changes.ts';
import { finalValues, merge, mergeAll, type WatchValues } from '../../values/layers.ts';
import type { ExposedFields } from '../../watches/expose.ts';
import { moveValues } from '../../watches/moves.ts';
import type { Names } from '../../watches/placeholders.ts';

export interface ReleaseValues {
  version: string;
  config: JsonObject;
  names: Names;
  /** The chart's own. */
  defaults: JsonObject;
}

/** It has no null, because kubectl would drop that. */
export function specOf(release: ReleaseValues, values: WatchValues, expose: ExposedFields | undefined): JsonObject {
  return withoutNulls(expose ? fieldsOf(release, values, expose) : chartValuesOf(release, values)) as JsonObject;
}

export function valuesOfSpec(
  spec: JsonObject,
  values: WatchValues,
  { version, names }: Pick<ReleaseValues, 'version' | 'names'>,
): JsonObject {
  const own = values.settings.fields ? { fields: spec, layers: [] } : { layers: [spec] };
  return finalValues(values, { ...own, names }, version);
}

/** Without what the watch fixes, and with the chart's default where the watch has another one. */
function chartValuesOf({ version, config, defaults }: ReleaseValues, { under, over, rules }: WatchValues): JsonObject {
  const pathsIn = (layer: JsonObject): string[][] => keyPathsOf(moveValues(layer, rules?.moves ?? [], version));
  const watchDefaults = moveValues(under, rules?.moves ?? [], version);
  const restored = pathsIn(under).flatMap((path): JsonObject[] => {
    const value = valueAt(defaults, path);
    return value === undefined || isSame(value, valueAt(watchDefaults, path)) ? [] : [valuesWith(path, value)];
  });
  return pathsIn(over).reduce(withoutValue, mergeAll([...restored, config]));
}

/** Each field with presets gets the one that fits best. Another field is given if the release would differ without it. */
function fieldsOf(release: ReleaseValues, values: WatchValues, expose: ExposedFields): JsonObject {
  const { version, config, defaults } = release;
  const running = merge(defaults, config);
  const fields = Object.entries(movedFields(values, version)).map(([name, moved]) => ({
    ...expose[name],
    ...moved,
    name,
  }));
  const spec: JsonObject = {};
  const resulting = (given: JsonObject): JsonObject => merge(defaults, valuesOfSpec(given, values, release));
  const settable = fields.flatMap(({ paths }) => paths).map(canonicalJson);

  for (const { name, presets = {}, required, default: fallback } of fields) {
    const paths = Object.values(presets).flatMap(keyPathsOf);
    const misfitsOf = (choice: string | undefined): number => {
      const result = resulting(choice === undefined ? spec : { ...spec, [name]: choice });
      const misfits = paths.filter((path) => !isSame(valueAt(result, path), valueAt(running, path)));
      // A value that has a field of its own can be corrected there.
      return misfits.reduce((sum, path) => sum + (settable.includes(canonicalJson(path)) ? 1 : paths.length + 1), 0);
    };
    const choices = [...(required ? [] : [fallback as string | undefined]), ...Object.keys(presets)];
    const [best] = paths.length > 0 ? choices.toSorted((one, other) => misfitsOf(one) - misfitsOf(other)) : [];
    if (best !== undefined) spec[name] = best;
  }
  for (const { name, paths, required } of fields) {
    const [path] = paths;
    const value = path && (valueAt(config, path) ?? valueAt(running, path));
    if (!path || value === undefined) continue;
    if (required || !isSame(valueAt(resulting(spec), path), valueAt(running, path))) spec[name] = value;
  }
  return spec;
}

/** Also leaves out the maps that held nothing else. */
export function withoutValue(map: JsonObject, path: string[]): JsonObject {
  const [rest, parent] = [without(map, path), path.slice(0, -1)];
  const isEmptied = valueAt(map, path) !== undefined && parent.length > 0 && isSame(valueAt(rest, parent), {});
  return isEmptied ? withoutValue(rest, parent) : rest;
}

/** Helm replaces a list as a whole, so it counts as one value. */
function keyPathsOf(map: JsonObject): string[][] {
  return Object.entries(map).flatMap(([key, value]) =>
    isJsonObject(value) ? keyPathsOf(value).map((path) => [key, ...path]) : [[key]],
  );
}

function isSame(one: Json | undefined, other: Json | undefined): boolean {
  return canonicalJson(one) === canonicalJson(other);
}
