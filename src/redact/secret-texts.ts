// Picks the texts to mask out of chart values.

import { forEachValue, valueAt, type Json, type JsonPath } from '../formats/json.ts';

/** A string that only might be a secret is masked from this length up, so that common words stay in messages. */
const MIN_POSSIBLE_SECRET_LENGTH = 6;
/** A secret that is shorter than this is masked only where it appears as a whole word. */
export const MIN_SUBSTRING_LENGTH = 4;
/** Value keys that usually hold a credential. A key such as `existingSecret` holds only a Secret's name. */
const SENSITIVE_KEY =
  /^(?!existing).*(pass(words?|wd|phrases?)?|pwd?|secret|tokens?|(api|private|access|secret)[-_]?keys?|credentials?)$/i;
/** Keys that are named like a chart's values or like Kubernetes' own fields and labels, such as `imagePullPolicy`. */
const ORDINARY_KEY = /^[a-z][a-zA-Z]*$|kubernetes\.io\//;
const SUBCHART_NAME = /^[a-z-]+$/;

/** A URL with a password, a private key, an HTTP header's credential, a setting or flag with a password, or a Redis ACL with one. */
const CREDENTIAL_IN_TEXT = new RegExp(
  [
    String.raw`://[^\s/:@]{0,200}:[^\s/@$]{1,200}@`,
    'PRIVATE KEY-----',
    String.raw`\b(bearer|authorization["']?: ?["']?basic) [\w=+/.-]{6}`,
    String.raw`(pass(word|wd)?|pwd?|secret|token|api[-_]?key)["']?[ \t]{0,40}[:=][ \t]{0,40}["']?(?!true\b|false\b)[^\s"'$\{]`,
    String.raw`(--[\w-]{0,40}pass(word)?|requirepass|masterauth) ["']?[^\s"'$\{-]`,
    String.raw`\buser \S{1,100} [^\n>]{0,200}(?<= )>[^\s$]`,
  ].join('|'),
  'i',
);

export function hasCredential(text: string): boolean {
  return CREDENTIAL_IN_TEXT.test(text);
}

/** Whether the text stands in the line as a credential, and not only beside one. */
export function isCredentialIn(line: string, text: string): boolean {
  const countIn = (each: string): number => each.match(new RegExp(CREDENTIAL_IN_TEXT, 'gi'))?.length ?? 0;
  // A reference to a variable is no credential.
  return line.includes(text) && countIn(line.replaceAll(text, () => '$')) < countIn(line);
}

/** The strings in chart values whose key suggests a credential, such as `password` or `apiKey`. */
export function sensitiveTexts(values: Json): string[] {
  const texts: string[] = [];
  forEachValue(values, (value, key) => {
    if (typeof value === 'string' && SENSITIVE_KEY.test(key ?? '')) texts.push(value);
  });
  return longEnoughToMask(texts);
}

/** Whether a key on the way to a value or within it suggests a credential, or names a variable that does. */
export function hasSensitiveKey(path: JsonPath, value: Json): boolean {
  const names = [...path];
  forEachValue(value, (each, key = '') => names.push(key === 'name' && typeof each === 'string' ? each : key));
  return names.some((name) => SENSITIVE_KEY.test(String(name)));
}

/** Keeps the strings that are long enough to be masked without also hiding common words. */
export function longEnoughToMask(candidates: unknown[]): string[] {
  return candidates.filter(
    (text): text is string => typeof text === 'string' && text.length >= MIN_POSSIBLE_SECRET_LENGTH,
  );
}

/**
 * Every string in the values, and every number that is long enough to be a PIN. A number is returned both in plain
 * digits and in the exponent form in which a Go template prints a float (`7.3914268e+07`).
 */
export function textsIn(values: Json): string[] {
  const texts: string[] = [];
  forEachValue(values, (value) => {
    if (typeof value === 'string') texts.push(value);
    if ((typeof value !== 'number' && typeof value !== 'bigint') || String(value).length < MIN_SUBSTRING_LENGTH) return;
    const exponential = Number(value).toExponential();
    texts.push(String(value), exponential.replace(/(?<=e[+-])\d$/, '0$&'));
  });
  return texts;
}

/**
 * The keys in the values that look like data, such as a token or a user's address. Masking the others would hide the
 * path in every template error and the field names in every diff.
 */
export function dataKeysIn(values: Json): string[] {
  const isSubchart = (key: string): boolean => SUBCHART_NAME.test(key) && valueAt(values, [key]) !== undefined;
  const keys: string[] = [];
  forEachValue(values, (_, key) => {
    if (key !== undefined && !ORDINARY_KEY.test(key) && !isSubchart(key)) keys.push(key);
  });
  return longEnoughToMask(keys);
}
