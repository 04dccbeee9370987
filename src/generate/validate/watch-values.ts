import { describeUnknownKey, findUnknownKeys, type KnownKeys } from '../../charts/known-keys.ts';
import { isJsonObject, leavesOf, toDottedPath, valuesWith, type JsonObject } from '../../formats/json.ts';
import { moveValues } from '../../watches/moves.ts';
import { hasNames } from '../../watches/placeholders.ts';
import type { Watch } from '../../watches/watch.ts';
import { repeatedColumnWarnings } from '../crd/columns.ts';

/** Checks the chart values that a watch names. Each message starts with the key of the watch that it is about. */
export function checkWatchValues(
  watch: Watch,
  keys: KnownKeys,
  version: string,
): { errors: string[]; warnings: string[] } {
  const unknownIn = (key: string, values: JsonObject, undeclared = false): string[] =>
    findUnknownKeys(moveValues(values, watch.upgrades, version), keys, { undeclared }).map(
      (each) => `${key}: ${describeUnknownKey(each)}`,
    );
  const fields = Object.entries(watch.expose ?? {});
  const unknownPaths = (undeclared: boolean): string[] =>
    fields.flatMap(([name, { paths }]) =>
      paths.flatMap((path) => unknownIn(`expose.${name}`, valuesWith(path, ''), undeclared)),
    );
  const unknownInPresets = fields.flatMap(([name, { presets = {} }]) =>
    Object.entries(presets).flatMap(([preset, values]) => unknownIn(`expose.${name}.presets.${preset}`, values)),
  );
  const errors = [...unknownPaths(false), ...unknownInPresets];
  const warnings = [
    ...unknownPaths(true)
      .filter((message) => !errors.includes(message))
      .map((message) => `${message}. It works only if a template passes it on`),
    ...unknownIn('defaultValues', watch.defaultValues),
    ...unknownIn('fixedValues', watch.fixedValues),
    ...unfilledNameWarnings(watch),
    ...repeatedColumnWarnings(watch),
    ...emptyMapsIn(watch.fixedValues).map(
      (path) => `fixedValues: ${toDottedPath(path)}: {} fixes nothing, because maps are merged. Give its keys, or null`,
    ),
  ];
  return { errors, warnings };
}

function unfilledNameWarnings({ substituteNames, defaultValues, fixedValues, expose = {} }: Watch): string[] {
  const fields = Object.entries(expose).map(
    ([name, { default: fallback = null, presets = {} }]) => [name, { default: fallback, presets }] as const,
  );
  return leavesOf(substituteNames ? {} : { defaultValues, fixedValues, expose: Object.fromEntries(fields) })
    .filter(([, value]) => hasNames(value))
    .map(([path]) => `${toDottedPath(path)}: names in braces are filled in only with substituteNames: true`);
}

function emptyMapsIn(values: JsonObject): string[][] {
  return Object.entries(values).flatMap(([key, value]) => {
    if (!isJsonObject(value)) return [];
    return Object.keys(value).length === 0 ? [[key]] : emptyMapsIn(value).map((path) => [key, ...path]);
  });
}
