// src/formats parses and prints the data formats that the other folders share: JSON (this file), YAML as Helm reads it,
// durations, label selectors, chart versions and OCI references. It does no I/O and imports no other folder.

import { hash } from 'node:crypto';

export { parseJson, stringifyJson } from './long-integers.ts';

/** A JSON value. A bigint holds an integer that must keep every digit, or that must reach Helm as an integer. */
export type Json = null | boolean | number | bigint | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

/** The location of a value inside a document: map keys and list indexes, starting from the root. */
export type JsonPath = readonly (string | number)[];

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Sets a key of a map. A plain assignment to the key `__proto__` would change the prototype instead. */
export function setMember(map: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

/**
 * JSON with sorted keys and without undefined members, so that equal values give equal text. The digests stored in the
 * cluster are computed from this text, so its format must never change.
 */
export function canonicalJson(value: unknown): string {
  if (typeof value === 'bigint') return value.toString();
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(',')}]`;
  if (!isJsonObject(value)) return JSON.stringify(value ?? null);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys
    .sort()
    .map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`)
    .join(',')}}`;
}

/** A digest of any JSON value: the first 128 bits of its SHA-256 in hex, which is short enough for a label value. */
export function digestOf(value: unknown): string {
  return hash('sha256', canonicalJson(value), 'buffer').toString('hex', 0, 16);
}

/** The value at `path`, or undefined if any step of the path is missing. */
export function valueAt(root: unknown, path: JsonPath): Json | undefined {
  let value = root as Json | undefined;
  for (const step of path) {
    if (typeof value !== 'object' || value === null || !Object.hasOwn(value, step)) return undefined;
    value = (value as JsonObject)[step];
  }
  return value;
}

/** Every scalar in a value, with its path. */
export function leavesOf(root: Json): [JsonPath, Json][] {
  const leaves: [JsonPath, Json][] = [];
  const visit = (value: Json, path: JsonPath): void => {
    if (Array.isArray(value)) value.forEach((item, index) => visit(item, [...path, index]));
    else if (isJsonObject(value)) for (const key of Object.keys(value)) visit(value[key] as Json, [...path, key]);
    else leaves.push([path, value]);
  };
  visit(root, []);
  return leaves;
}

/** Visits a value and all that it holds, each with its key if it is in a map. It builds no paths, so it is much faster. */
export function forEachValue(value: Json, visit: (value: Json, key?: string) => void, key?: string): void {
  visit(value, key);
  if (Array.isArray(value)) for (const item of value) forEachValue(item, visit);
  else if (isJsonObject(value)) for (const each of Object.keys(value)) forEachValue(value[each] as Json, visit, each);
}

/** A copy with each scalar replaced. */
export function mapScalars(value: Json, replace: (scalar: Json) => Json): Json {
  if (Array.isArray(value)) return value.map((item) => mapScalars(item, replace));
  if (!isJsonObject(value)) return replace(value);
  const copy: JsonObject = {};
  for (const key of Object.keys(value)) setMember(copy, key, mapScalars(value[key] as Json, replace));
  return copy;
}

/** Formats a path as a JSON pointer (RFC 6901), such as `/spec/replicas`. */
export function toPointer(path: JsonPath): string {
  return path.map((step) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

/** Splits a JSON pointer into its keys. */
export function fromPointer(pointer: string): string[] {
  return pointer
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

/** A path as people write it: `image.tag`, `hosts[0].name`. */
export function toDottedPath(path: JsonPath): string {
  const parts = path.map((step, index) => {
    if (typeof step === 'number') return `[${step}]`;
    return index === 0 ? step : `.${step}`;
  });
  return parts.join('');
}

/** The step of a path that stands for every item of a list. */
export const EACH_ITEM = '*';

/** A copy of a map without the value at a path of keys. */
export function without(map: JsonObject, [key = '', ...rest]: string[]): JsonObject {
  const { [key]: value, ...others } = map;
  if (rest.length === 0) return others;
  if (Array.isArray(value) && rest[0] === EACH_ITEM)
    return { ...map, [key]: value.map((item) => (isJsonObject(item) ? without(item, rest.slice(1)) : item)) };
  return isJsonObject(value) ? { ...map, [key]: without(value, rest) } : map;
}

/** The maps in a list. Anything that is not a list has none. */
export function mapsIn(list: Json | undefined): JsonObject[] {
  return Array.isArray(list) ? list.filter(isJsonObject) : [];
}

/** Values that hold only this one, at this path. */
export function valuesWith([key = '', ...rest]: string[], value: Json): JsonObject {
  return { [key]: rest.length > 0 ? valuesWith(rest, value) : value };
}
