// A template that prints text without escaping it lets that text be read as YAML. That shows when the chart is rendered
// again with a letter in place of each character that YAML gives a meaning: the objects then differ in more than the text.
import { isJsonObject, valueAt, type Json, type JsonObject } from '../formats/json.ts';
import type { FieldSchema } from '../watches/expose.ts';

/** What can end a quoted or a plain scalar, and what cannot start a plain one. */
const YAML_SYNTAX = /["'\\,[\]{}\p{Cc}\u2028\u2029]|:(?= |$)|(?<= )#| $|^(?:[ #&*!|>%@`?:]|-(?= |--|$)|\.(?=\.\.))/gu;

/** Neither makes a number of a text, as the `x` in `0x1` would. */
export const LETTERS = ['z', 'q'] as const;
const NOT_COMPARED = new RegExp(`[^\\p{L}\\p{N}]|[${LETTERS.join('')}]`, 'gu');

/**
 * The value with `letter` in place of YAML's syntax, also in keys. The watch's author wrote the choices of an `enum`, and
 * whoever may write a template is trusted with the manifest, so those stay.
 */
export function withoutYamlSyntax(value: Json, schema: FieldSchema | undefined, letter: string): Json {
  if (schema?.enum || schema?.allowTemplates) return value;
  if (typeof value === 'string') return value.replace(YAML_SYNTAX, letter);
  if (Array.isArray(value)) return value.map((item) => withoutYamlSyntax(item, schema?.items, letter));
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).map(([key, child]): [string, Json] =>
    schema?.properties
      ? [key, withoutYamlSyntax(child, schema.properties[key], letter)]
      : [key.replace(YAML_SYNTAX, letter), withoutYamlSyntax(child, schema?.additionalProperties, letter)],
  );
  return Object.fromEntries(entries);
}

/**
 * Whether what the `given` text renders differs only in that text from what it renders with the first of `LETTERS`.
 * A hash, an encoding or a random value differs too. To be recognised, it needs `second`, the render with the other letter.
 */
export function differsOnlyInText(given: Json | undefined, first: Json | undefined, second?: Json): boolean {
  if (Array.isArray(given) && Array.isArray(first)) {
    const isSame = (item: Json, at: number): boolean => differsOnlyInText(item, first[at], valueAt(second, [at]));
    return given.length === first.length && given.every(isSame);
  }
  if (isJsonObject(given) && isJsonObject(first)) {
    const other = isJsonObject(second) ? second : {};
    return differsOnlyInText(entriesOf(given, first), entriesOf(first, given), entriesOf(other, given, first));
  }
  if (isCollection(given) || isCollection(first)) return false;
  const [text, firstText] = [textOf(given), textOf(first)];
  if (isSameButForLetter(text, firstText)) return true;
  // What does not depend on the letter does not depend on the text, and must not have changed.
  if (second === undefined || second === first) return false;
  const words = wordsOf(firstText);
  // A template may escape the text, which adds to it. But none of it may be lost, and none of what stands around it.
  return words !== wordsOf(textOf(second)) || isSubsequence(words, wordsOf(text));
}

/** The keys that all maps have come first, in one order. The others hold a letter, and are paired as they were printed. */
function entriesOf(map: JsonObject, ...others: JsonObject[]): Json[] {
  const isShared = (key: string): boolean => others.every((other) => Object.hasOwn(other, key));
  const keys = Object.keys(map);
  return [...keys.filter(isShared).sort(), ...keys.filter((key) => !isShared(key))].map((key) => [
    key,
    map[key] ?? null,
  ]);
}

function isCollection(value: Json | undefined): boolean {
  return typeof value === 'object' && value !== null;
}

function textOf(scalar: Json | undefined): string {
  return typeof scalar === 'object' || scalar === undefined ? '' : String(scalar);
}

function isSameButForLetter(text: string, first: string): boolean {
  if (text === first) return true;
  const isSame = (unit: string, at: number): boolean =>
    unit === first[at] || (first[at] === LETTERS[0] && /[^a-z\d]/i.test(unit));
  return text.length === first.length && text.split('').every(isSame);
}

function wordsOf(text: string): string {
  return text.toLowerCase().replace(NOT_COMPARED, '');
}

function isSubsequence(part: string, whole: string): boolean {
  let found = 0;
  for (let at = 0; at < whole.length; at++) if (whole[at] === part[found]) found++;
  return found === part.length;
}
