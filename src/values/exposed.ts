// With `expose`, a spec holds fields instead of chart values. This file turns the one into the other.
import { valueAt, valuesWith, type Json, type JsonObject } from '../formats/json.ts';
import { namesGiven, namesOfField, type FieldMapping } from '../watches/expose.ts';
import { substitute, type Names } from '../watches/placeholders.ts';

export type FieldMappings = Record<string, FieldMapping>;

/** Only what decides the values, so that an edit of a description or of a limit starts no rollout. */
export function mappingsOf(fields: FieldMappings): FieldMappings {
  return mapFields(fields, ({ paths, default: fallback, presets, renamedFrom }) => ({
    paths,
    default: fallback,
    presets,
    renamedFrom,
  }));
}

/** The fields with the names filled into their defaults and presets. */
export function substitutedFields(fields: FieldMappings, names: Names): FieldMappings {
  return mapFields(fields, (field) => ({
    ...field,
    default: field.default && substitute(field.default, names),
    presets: field.presets && substitute(field.presets, names),
  }));
}

/**
 * The layers of chart values that the fields stand for, from the lowest precedence: defaults, presets, and what the
 * resource gives. So a preset may change another field's default, and a resource may change one value of a preset.
 */
export function exposedLayers(mappings: FieldMappings, given: JsonObject): JsonObject[] {
  const fields = Object.entries(mappings).map(([name, mapping]) => {
    const [used = name] = namesGiven(given, name, mapping);
    return { ...mapping, value: valueAt(given, [used]) };
  });
  const atPaths = (paths: string[][], value: Json | undefined): JsonObject[] =>
    value === undefined ? [] : paths.map((path) => valuesWith(path, value));
  return [
    ...fields.flatMap((field) => (field.value === undefined ? atPaths(field.paths, field.default) : [])),
    ...fields.map((field) => presetOf(field, field.value) ?? {}),
    ...fields.flatMap(({ paths, value }) => atPaths(paths, value)),
  ];
}

/** The values of the preset that a resource has chosen, or gets by default. */
function presetOf(mapping: FieldMapping, choice: Json | undefined): JsonObject | undefined {
  const name = choice ?? mapping.default;
  return typeof name === 'string' ? (valueAt(mapping.presets, [name]) as JsonObject | undefined) : undefined;
}

/**
 * For a release that a rollout has not reached. Its resource may already use a field or a preset that the earlier watch
 * did not have, and gets it. It gets no new default yet.
 */
export function withNewFields(earlier: FieldMappings = {}, newest: FieldMappings = {}): FieldMappings {
  const added = mapFields(newest, ({ paths, presets, renamedFrom }) => ({ paths, presets, renamedFrom }));
  const kept = mapFields(withNewestNames(earlier, newest), (mapping, name) => {
    const presets = mapping.presets && { ...newest[name]?.presets, ...mapping.presets };
    return { ...mapping, presets };
  });
  const fields = { ...added, ...kept };
  if (Object.keys(kept).every((name) => Object.hasOwn(newest, name))) return fields;
  // A preset that is chosen in a new field has to win over the default of a field that it replaces.
  const isNew = ([name]: [string, FieldMapping]): number => Number(!Object.hasOwn(kept, name));
  return Object.fromEntries(Object.entries(fields).sort((one, other) => isNew(one) - isNew(other)));
}

/** The fields of an earlier watch under the names that they have now, also if a renaming has been taken back. */
export function withNewestNames(earlier: FieldMappings = {}, newest: FieldMappings = {}): FieldMappings {
  const entries = Object.entries(earlier).map(([name, mapping]): [string, FieldMapping] => {
    const isRenamed = ([other, { renamedFrom }]: [string, FieldMapping]): boolean =>
      !Object.hasOwn(earlier, other) &&
      namesOfField(other, { renamedFrom }).some((each) => namesOfField(name, mapping).includes(each));
    const [present] = Object.hasOwn(newest, name) ? [name] : (Object.entries(newest).find(isRenamed) ?? [name]);
    return [present, { ...mapping, renamedFrom: newest[present]?.renamedFrom }];
  });
  return Object.fromEntries(entries);
}

function mapFields(fields: FieldMappings, map: (field: FieldMapping, name: string) => FieldMapping): FieldMappings {
  return Object.fromEntries(Object.entries(fields).map(([name, field]) => [name, map(field, name)]));
}
