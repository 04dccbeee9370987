import { canonicalJson, leavesOf, valueAt, type Json, type JsonObject } from '../formats/json.ts';
import { amountOf } from '../formats/quantity.ts';
import type { ExposedField, ExposedFields } from '../watches/expose.ts';
import { mergeAll } from './layers.ts';

/** The values of the deployed revision and of an upgrade. */
export interface ValuesChange {
  before: JsonObject;
  after: JsonObject;
  /** What the deployed chart uses where it is given no value. */
  chartDefaults: JsonObject;
  /** The paths of each field in the deployed revision, if they may be others. */
  earlierPaths?: Record<string, string[][]>;
  /** Whether the resource has changed, and not only the watch. */
  isNewSpec: boolean;
}

/**
 * Says which field an upgrade would change against its `immutable` or `growOnly`. It compares chart values, because those
 * are what a release has stored, wherever they came from.
 */
export function forbiddenChangeOf(fields: ExposedFields, change: ValuesChange): string | undefined {
  for (const [name, field] of Object.entries(fields)) {
    const earlier = change.earlierPaths?.[name] ?? field.paths;
    const pairs = field.paths.map((path, index) => {
      const oldPath = earlier.find((each) => String(each) === String(path)) ?? earlier[index] ?? earlier[0] ?? path;
      const byDefault = valueAt(change.chartDefaults, oldPath);
      return [valueAt(change.before, oldPath) ?? byDefault, valueAt(change.after, path) ?? byDefault];
    });
    const isChanged = (): boolean =>
      pairs.some(([old, next]) => !isSame(field, old, next)) || isNewPreset(field, change);
    if (field.immutable && isChanged())
      return `${name} is immutable, and would change. Give it the value that the release has`;
    if (field.growOnly && pairs.some(([old, next]) => isLower(next, old)))
      return `${name} can only grow, and would be lowered. Give it at least the value that the release has`;
  }
  return undefined;
}

function isSame({ schema }: ExposedField, old: Json | undefined, next: Json | undefined): boolean {
  return schema.type === 'quantity' ? amountOf(old) === amountOf(next) : canonicalJson(old) === canonicalJson(next);
}

function isLower(next: Json | undefined, old: Json | undefined): boolean {
  const [left, right] = [amountOf(next), amountOf(old)];
  return left !== undefined && right !== undefined && left < right;
}

/** The watch may edit a preset. A resource may not choose another, which shows in the presets that the values contain. */
function isNewPreset({ presets = {} }: ExposedField, { before, after, isNewSpec }: ValuesChange): boolean {
  const containedIn = (values: JsonObject): string | undefined =>
    Object.entries(presets)
      .filter(([, preset]) => canonicalJson(mergeAll([values, preset])) === canonicalJson(values))
      .sort(([, one], [, other]) => leavesOf(other).length - leavesOf(one).length)[0]?.[0];
  const [old, next] = [containedIn(before), containedIn(after)];
  return isNewSpec && old !== undefined && next !== undefined && old !== next;
}
