import type { Condition } from '../formats/conditions.ts';
import type { JsonObject } from '../formats/json.ts';
import type { Observation } from '../release/observation.ts';

/** The conditions of the status function by type. One that it no longer gives is undefined. */
export function functionConditionsOf({
  watch,
  functions,
  live,
}: Observation): Record<string, Omit<Condition, 'type'> | undefined> {
  const stored = functions?.answers.status;
  if (!stored || !live) return {};
  const given = (stored.answer.conditions ?? []).map(
    ({ type, status, reason = type, message = '' }) =>
      [type, watch.functions?.status && { status, reason, message }] as const,
  );
  return Object.fromEntries([...(stored.removedConditions ?? []).map((type) => [type, undefined] as const), ...given]);
}

export function functionOutputsOf({ watch, functions }: Observation): JsonObject {
  return (watch.functions?.status && functions?.answers.status?.answer.outputs) ?? {};
}
