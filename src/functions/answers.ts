// A watch's functions are programs that compute values or status. Their last answers are kept in a Secret beside the
// release, so that a function is called only when there is a reason, also after a restart.
import * as z from 'zod/mini';
import { OWN_CONDITIONS } from '../api/status.ts';
import { isJsonObject, parseJson, toDottedPath, type JsonObject, type JsonPath } from '../formats/json.ts';
import type { Answer, StoredAnswer, StoredAnswers } from '../release/feature-facts.ts';
import { checkLimits } from '../values/limits.ts';
import type { FunctionName } from '../watches/functions.ts';

export const ANSWERS_KEY = 'answers.json';
const MAX_CONDITIONS = 20;
const MAX_RESYNC_SECONDS = 365 * 24 * 3600;

const map = z.custom<JsonObject>(isJsonObject, 'a map');
const word = z.string('a word').check(z.regex(/^[A-Za-z][\w./-]{0,62}$/, 'a word, such as Replicating'));
const condition = z.strictObject(
  {
    type: word.check(
      z.refine((type) => !OWN_CONDITIONS.includes(type), 'a type that the operator does not set itself'),
    ),
    status: z.enum(['True', 'False', 'Unknown'], 'one of the strings True, False and Unknown'),
    reason: z.optional(word),
    message: z.optional(z.string('text').check(z.maxLength(1000, 'up to 1,000 characters'))),
  },
  'a map with type, status, reason and message',
);

const SECONDS = 'a number of seconds from 1 to a year';
const common = {
  resyncAfterSeconds: z.nullish(z.number(SECONDS).check(z.gte(1, SECONDS), z.lte(MAX_RESYNC_SECONDS, SECONDS))),
  state: z.optional(z.unknown()),
};
const conditions = z
  .array(condition, 'a list')
  .check(z.maxLength(MAX_CONDITIONS, `up to ${MAX_CONDITIONS} conditions`));
const ANSWERS = {
  values: z.strictObject({ values: map, ...common }, 'a JSON object with only values, state and resyncAfterSeconds'),
  status: z.strictObject(
    { outputs: z.nullish(map), conditions: z.nullish(conditions), ...common },
    'a JSON object with only outputs, conditions, state and resyncAfterSeconds',
  ),
};

/** The stored answer, unless it may hold secrets and the reader may not see those. */
export function answerFor(
  stored: StoredAnswer | undefined,
  { passSecrets }: { passSecrets: boolean },
): Answer | undefined {
  return passSecrets || !stored?.mayHoldSecrets ? stored?.answer : undefined;
}

export function answersSecretNameOf(releaseName: string): string {
  return `${releaseName}-function-answers`;
}

/** Throws if the text is no valid answer. The message does not quote it, because it may hold secrets. */
export function parseAnswer(name: FunctionName, text: string): Answer {
  const { data, error } = ANSWERS[name].safeParse(parseIfJson(text));
  const [issue] = error?.issues ?? [];
  if (issue) throw new Error(`${toDottedPath(['its answer', ...(issue.path as JsonPath)])}: expected ${issue.message}`);
  checkLimits(data as JsonObject, 'its answer');
  return data as Answer;
}

/** A damaged answer counts as none, so that the function is called again. */
export function parseStoredAnswers(text: string | undefined): StoredAnswers {
  const stored = parseIfJson(text ?? '') as StoredAnswers | null | undefined;
  const valid = (name: FunctionName): StoredAnswer | undefined => {
    const schema = z.object({
      time: z.iso.datetime(),
      answer: ANSWERS[name],
      removedConditions: z.optional(z.array(word)),
    });
    return schema.safeParse(stored?.[name]).success ? stored?.[name] : undefined;
  };
  return { values: valid('values'), status: valid('status') };
}

function parseIfJson(text: string): unknown {
  try {
    return parseJson(text.replace(/^\uFEFF/, ''));
  } catch {
    return undefined;
  }
}

export function nextStoredAnswer(before: StoredAnswer | undefined, next: StoredAnswer): StoredAnswer {
  const typesOf = (stored?: StoredAnswer): string[] => stored?.answer.conditions?.map(({ type }) => type) ?? [];
  const earlier = new Set([...(before?.removedConditions ?? []), ...typesOf(before)]);
  const removed = [...earlier].filter((type) => !typesOf(next).includes(type)).slice(-2 * MAX_CONDITIONS);
  return { ...next, removedConditions: removed.length > 0 ? removed : undefined };
}
