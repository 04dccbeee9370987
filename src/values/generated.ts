// A watch's `generatedValues` are passwords that the operator draws once, and keeps in a Secret beside the release.
import { randomInt } from 'node:crypto';
import type { Reference } from '../api/references.ts';
import { digestOf, valueAt } from '../formats/json.ts';
import { PLAIN_PASSWORD, type GeneratedValue } from '../watches/watch.ts';

/** Letters and digits need no escaping in a URL, a shell or SQL. */
const LETTERS = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz';

export function generatedSecretNameOf(releaseName: string): string {
  return `${releaseName}-generated-values`;
}

/** The Secret's key is the value's dotted path. */
export function generatedReferenceOf(releaseName: string, path: string[]): Reference {
  return { kind: 'Secret', name: generatedSecretNameOf(releaseName), key: path.join('.'), optional: true };
}

/** Every path at which one of these values may be, under each name that `moves` give it. */
export function generatedPathsOf(entries: GeneratedValue[]): string[][] {
  return entries.flatMap(({ path, names = [path] }) => names);
}

/** The text at a path. Charts treat an empty string or a null as no value, and sample resources often have those. */
export function givenTextAt(values: unknown, path: string[]): string | undefined {
  const value = valueAt(values, path) ?? '';
  return value === '' ? undefined : `${value as string}`;
}

/** Takes the place of a value that has not been generated yet. A chart is rendered with it, but never installed. */
export function placeholderFor({ path, length, encoding }: GeneratedValue): string {
  // A short one has no room for the word, because it must still differ from those of other paths.
  const start = encoding === 'hex' || length < PLAIN_PASSWORD.length ? 'f' : 'Placeholder';
  return encode(start.padEnd(length, digestOf(path)), encoding);
}

/** A new random value. It starts with a letter, so that YAML reads it as a string. */
export function drawValue({ length, encoding }: GeneratedValue): string {
  const letters = encoding === 'hex' ? 'abcdef' : LETTERS;
  const draw = (characters: string): string => characters.charAt(randomInt(characters.length));
  const drawn = Array.from({ length }, (_, index) => draw(index === 0 ? letters : `${letters}0123456789`));
  return encode(drawn.join(''), encoding);
}

function encode(text: string, encoding: GeneratedValue['encoding']): string {
  return encoding === 'base64' ? Buffer.from(text).toString('base64') : text;
}
