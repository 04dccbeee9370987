import type { Failure } from '../api/status.ts';
import { lastGoodOf } from '../helm/history.ts';
import { notBefore, type Hold, type HoldInput, type WaitAction } from '../release/action.ts';
import { nextTryAt } from '../release/failure.ts';
import { followsRollbackTo } from '../release/observation.ts';
import type { FunctionName } from '../watches/functions.ts';
import { functionInputOf } from './input.ts';

/** An object that changes all the time calls a function no more often than this. */
const MIN_INTERVAL_MS = 1000;
const [AT_ONCE, NEVER] = [0, Infinity];

/** Call one of the watch's functions, and store its answer. Its failures are counted by `attempt`. */
export interface FunctionAction {
  type: 'call-function';
  name: FunctionName;
  attempt?: string;
}

/** Whether the values function has yet to answer for the present spec, so that the desired values are not known. */
export function lacksValuesAnswer(input: HoldInput): boolean {
  const attempt = attemptAt(input, 'values');
  if (attempt === undefined) return false;
  const { input: answered, chartVersion = lastGoodOf(input.history)?.inputs?.chartVersion } =
    input.functions?.answers.values ?? {};
  const isForOtherChart = !!chartVersion && chartVersion !== input.desired.payload?.chart.version;
  return attempt !== answered || isForOtherChart;
}

/** The call that must come before an install or an upgrade. */
export function decideValuesCall(input: HoldInput): FunctionAction | undefined {
  const isDue =
    lacksValuesAnswer(input) && !followsRollbackTo(input) && (valuesFunctionHold(input)?.until ?? 0) <= input.now;
  return isDue ? { type: 'call-function', name: 'values', attempt: attemptAt(input, 'values') } : undefined;
}

export function valuesFunctionHold(input: HoldInput): Hold | undefined {
  const failure = input.functions?.failures.values;
  if (
    !failure ||
    !lacksValuesAnswer(input) ||
    failure.attempt !== attemptAt(input, 'values') ||
    followsRollbackTo(input)
  )
    return undefined;
  const { reason, message } = failure;
  const until = nextTryAt(failure, undefined);
  return { reason, message, until: until > input.now ? until : undefined, blocksReady: true, stops: ['deploy'] };
}

/** The calls that are due because an object has changed or a resync was asked for. */
export function decideIdleCalls(input: HoldInput): FunctionAction | WaitAction {
  const calls = idleCallsOf(input).map(({ name, dueAt, failure }) => ({
    name,
    at: Math.max(dueAt, nextTryAt(failure, undefined)),
  }));
  const due = calls.find(({ at }) => at <= input.now);
  if (due) return { type: 'call-function', name: due.name, attempt: attemptAt(input, due.name) };
  return notBefore(Math.min(...calls.map(({ at }) => at)));
}

export function idleFunctionHold(input: HoldInput): Hold | undefined {
  const failure = idleCallsOf(input).find(({ failure, dueAt }) => failure && dueAt <= input.now)?.failure;
  return failure && { reason: failure.reason, message: failure.message, stops: [] };
}

function idleCallsOf(input: HoldInput): { name: FunctionName; dueAt: number; failure?: Failure }[] {
  const { functions, annotations } = input;
  if (!functions) return [];
  const awaitsValues = lacksValuesAnswer(input) || annotations.rollbackTo !== undefined;
  const names: FunctionName[] = awaitsValues ? ['status'] : ['values', 'status'];
  return names.map((name) => ({ name, dueAt: dueTimeOf(input, name), failure: functions.failures[name] }));
}

function attemptAt(input: HoldInput, name: FunctionName): string | undefined {
  return functionInputOf(input, name)?.digests.input;
}

function dueTimeOf(observation: HoldInput, name: FunctionName): number {
  const digests = functionInputOf(observation, name)?.digests;
  const stored = observation.functions?.answers[name];
  if (!digests) return NEVER;
  if (!stored) return AT_ONCE;
  const isChanged = digests.input !== stored.input || digests.objects !== stored.objects;
  return (
    Date.parse(stored.time) + (isChanged ? MIN_INTERVAL_MS : (stored.answer.resyncAfterSeconds ?? Infinity) * 1000)
  );
}
