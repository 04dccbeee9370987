// Text in watches.yaml may have placeholders, such as `{release}`.
import { leavesOf, mapScalars, type Json } from '../formats/json.ts';

/** The names of a resource and of its release. `namespace` is the release's. */
export type Names = Record<'name' | 'namespace' | 'release', string>;

/** For checks and renders that are about no resource in particular. */
export const SAMPLE_NAMES: Names = { name: 'sample', namespace: 'sample', release: 'sample' };

/** `{{name}}` belongs to a template, and `${name}` to a shell. */
const PLACEHOLDER = /(?<![{$])\{([\w-]+)\}/g;

export function placeholdersIn(text: string): string[] {
  return [...text.matchAll(PLACEHOLDER)].map(([, key = '']) => key);
}

/** Whether any string of the value has `{name}`, `{namespace}` or `{release}`. */
export function hasNames(value: Json = null): boolean {
  return leavesOf([value]).some(([, leaf]) => typeof leaf === 'string' && substitute(leaf, SAMPLE_NAMES) !== leaf);
}

/** Fills the placeholders that `texts` has, in each string of the value. What is put in is not searched again. */
export function substitute<Value extends Json>(value: Value, texts: Record<string, string>): Value {
  const fill = (written: string, key: string): string => (Object.hasOwn(texts, key) ? String(texts[key]) : written);
  return mapScalars(value, (each) => (typeof each === 'string' ? each.replace(PLACEHOLDER, fill) : each)) as Value;
}
