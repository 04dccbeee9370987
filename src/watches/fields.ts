import * as z from 'zod/mini';
import { isCronExpression, isTimeZone } from '../formats/cron.ts';
import { parseDuration } from '../formats/duration.ts';
import { isFullVersion, parseRange } from '../formats/version-range.ts';
import { parseFieldPath } from './field-path.ts';

// Validators for the types of value in watches.yaml, from which schema.ts builds the schema of a watch.
// Each error message is written to follow the word "expected", as in "expected true or false".

type Parsed<Value> = z.ZodMiniPipe<z.ZodMiniString<string>, z.ZodMiniTransform<Value, string>>;

/** An optional key with a default. `fallback` has the form that a user would write, such as '5m'. */
export function withDefault<Schema extends z.ZodMiniType>(
  schema: Schema,
  fallback: z.input<Schema>,
  description: string,
): z.ZodMiniPrefault<Schema> {
  return z.prefault(schema, fallback).check(z.describe(description));
}

export function optional<Schema extends z.ZodMiniType>(schema: Schema, description: string): z.ZodMiniOptional<Schema> {
  return z.optional(schema).check(z.describe(description));
}

/** A validator for a string that `parse` converts to a value. `parse` returns undefined for an invalid string. */
function parsed<Value>(expected: string, parse: (text: string) => Value | undefined): Parsed<Value> {
  return z.pipe(
    z.string(expected).check(z.refine((text) => parse(text) !== undefined, expected)),
    z.transform((text: string) => parse(text) as Value),
  );
}

export function matching(pattern: RegExp, expected: string): z.ZodMiniString<string> {
  return z.string(expected).check(z.regex(pattern, expected));
}

export function wholeNumber(min: number): z.ZodMiniInt {
  const expected = `a whole number, ${min} or more`;
  return z.int(expected).check(z.gte(min, expected));
}

export function oneOf<const Word extends string>(...words: Word[]): z.ZodMiniEnum<{ [Key in Word]: Key }> {
  return z.enum(words, `one of ${words.join(', ')}`);
}

/** Longer durations are capped at 24 days, because Node's timers overflow shortly after that. */
const MAX_DURATION_MS = 24 * 24 * 3_600_000;

/** A validator for a Go duration of at least `min` milliseconds. Its output is in milliseconds. */
export function duration(min: number, expected: string): Parsed<number> {
  return parsed(`${expected}, such as 30s, 5m or 1h30m`, (text) => {
    const ms = parseDuration(text);
    return ms !== undefined && ms >= min ? Math.min(ms, MAX_DURATION_MS) : undefined;
  });
}

export const flag = z.boolean('true or false');
export const kind = matching(/^[A-Za-z][A-Za-z0-9-]*$/, 'a kind, such as Wordpress');
export const qualifiedKind = matching(
  /^[A-Za-z][A-Za-z0-9-]*(\.[A-Za-z0-9-]+)*$/,
  'a kind with or without its group, such as Job or Cluster.postgresql.cnpg.io',
);
export const dnsLabel = matching(
  /^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/,
  'a name of lower-case letters, digits and "-"',
);
export const namespaceOrAll = matching(/^(\*|[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)$/, "the name of a namespace, or '*'");
export const secretKey = matching(
  /^(([a-z0-9.-]|\{release\})+\/)?([\w.-]|\{release\})+$/,
  "KEY or SECRET/KEY, such as '{release}-web/session-key'",
);
export const objectName = matching(
  /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/,
  'a name of lower-case letters, digits, "-" and "."',
);
export const releaseName = matching(
  /^([a-z0-9][a-z0-9-]*)?\{name\}([a-z0-9-]*[a-z0-9])?$/,
  '{name} with lower-case letters, digits or "-" around it, such as \'{name}-db\'',
);
export const fieldPath = parsed('a path, such as database.password or hosts[0].name', parseFieldPath);
/** It must also be valid as the key of a Secret. */
export const keyPath = parsed('a path of keys with letters, digits, "-" and "_", such as auth.password', (text) =>
  /^[\w-]+(\.[\w-]+)*$/.test(text) && text.length <= 253 ? text.split('.') : undefined,
);
export const versionRange = parsed(
  'a version or range, such as 1.2.3, ^1.2 or ">=1.2, <2"',
  (text) => parseRange(text)?.text,
);

export const cronExpression = parsed("a cron expression of five fields, such as '0 3 * * *'", (text) =>
  isCronExpression(text.trim()) ? text.trim() : undefined,
);
export const timeZone = parsed('a time zone, such as Europe/Berlin or UTC', (text) =>
  isTimeZone(text) ? text : undefined,
);
export const repositoryUrl = parsed('an http, https or oci URL', (text) =>
  /^(https?|oci):\/\/[^/]/.test(text) && URL.canParse(text) ? text : undefined,
);

/**
 * A string in a key that Operator SDK also reads. normalise.ts recognises this validator, and converts a number or
 * boolean to the same string as Operator SDK does.
 */
export const sdkText = z.string('text, a number or a boolean');
export const labelValue = matching(
  /^([A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?)?$/,
  'a label value: up to 63 letters, digits, "-", "_" and "."',
);
export const labelKey = matching(
  /^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/,
  'a label key, such as tier or example.com/tier',
);

const requirement = z
  .strictObject(
    {
      key: labelKey,
      operator: oneOf('In', 'NotIn', 'Exists', 'DoesNotExist'),
      values: z.optional(z.array(labelValue, 'a list of label values')),
    },
    'a map with key, operator and values',
  )
  .check(
    z.refine(
      ({ operator, values = [] }) => (['In', 'NotIn'].includes(operator) ? values.length > 0 : values.length === 0),
      'values with In and NotIn, and none with Exists and DoesNotExist',
    ),
  );

export const labelSelector = z.strictObject(
  {
    matchLabels: z.optional(z.record(labelKey, labelValue, 'a map of labels')),
    matchExpressions: z.optional(z.array(requirement, 'a list of requirements')),
  },
  'a label selector: a map with matchLabels or matchExpressions',
);

export const chartValues = z.record(z.string(), z.unknown(), 'a map of chart values');

export const exactVersion = parsed('a version, such as 11.0.0', (text) => (isFullVersion(text) ? text : undefined));
