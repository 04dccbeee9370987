// The reconcile folder is where the release controller reads and writes the cluster. This file is its loop: observe.ts
// reads, the pure functions in rules/ decide, a row of actions/table.ts acts, and write-status.ts reports.
import type { ActionInput } from '../context/action-input.ts';
import type { HelmSlot } from '../context/context.ts';
import { Interrupted } from '../controller/reconciler.ts';
import { findCondition } from '../formats/conditions.ts';
import { messageOf } from '../formats/errors.ts';
import { canonicalJson } from '../formats/json.ts';
import { inputsInUse } from '../helm/history.ts';
import { UnreadableRecord } from '../helm/records.ts';
import { ApiError, hasCode } from '../kube/api-error.ts';
import { keyOf } from '../kube/object.ts';
import { withEarlierEvents, type ActionResult, type WaitAction } from '../release/action.ts';
import type { Facts, Observation } from '../release/observation.ts';
import { hasFinalizer, isDeleting } from '../release/resource.ts';
import { statusOf } from '../release/state.ts';
import type { RolloutPlan } from '../rollout/gate.ts';
import { rowOf, type Action } from './actions/table.ts';
import type { LoopContext } from './loop-context.ts';
import { observationOf } from './observe-charts.ts';
import { observe } from './observe.ts';
import { maskText, recordEvent } from './record-event.ts';
import { decide } from './rules/decide.ts';
import { readinessOf, type ReleaseState } from './rules/readiness.ts';
import { participationOf, type Participation, type ReadError } from './rules/rollout-facts.ts';
import { shouldKeepStatus } from './rules/status.ts';
import { eventsOf, readSpecWarnings } from './spec-warnings.ts';
import { updateStatus, writeErrorStatus } from './write-status.ts';

/** Status says that helm is running only if it runs this long. A quicker action is not worth a write. */
const SLOW_ACTION_MS = 1000;
/** The same for a retry. It will probably fail in the same way, and that error is more useful than "Upgrading". */
const SLOW_RETRY_MS = 30_000;
/** An error that may pass by itself is shown in status once it has lasted this long. */
const PASSING_ERROR_MS = 3000;
const ROUTINE_ERROR_MS = 60_000;
/** After this many actions the resource goes to the back of the queue. */
const MAX_STEPS = 12;

interface ReconcileOutcome {
  state?: ReleaseState;
  requeueAt?: number;
  /** The period from the resource's own annotation. */
  period?: number;
}

/** Observes, decides and acts until nothing is left to do, and then writes status. */
export async function reconcile(context: LoopContext): Promise<ReconcileOutcome> {
  let slot: HelmSlot | undefined;
  const releaseSlot = (): void => {
    slot?.end();
    slot = undefined;
  };
  /** Undefined if the last reading has failed. */
  let observed: Observation | undefined;
  const errors = new Map<Action['type'], unknown>();
  try {
    for (let step = 0; step < MAX_STEPS; step++) {
      if (isDeleting(context.resource) && !hasFinalizer(context.resource)) return { state: 'deleting' };
      observed = undefined;
      const reading = await observe(context);
      if (context.isOutdated()) throw new Interrupted();
      if ('error' in reading) {
        reportToRollout(context, reading.facts, { ...reading, isLasting: isLasting(reading.error) });
        throw reading.error;
      }
      // No await may come between the rollout's admission here and `markUpgrading` in `act`.
      const { charts } = context.watchContext;
      const observation = observationOf(reading.facts, context.state, {
        ...reportToRollout(context, reading.facts),
        charts,
      });
      context.apply({ type: 'observed', observation, historyIsStale: reading.historyIsStale });
      keepInputs(context, observation);
      observed = observation;
      const action = decide(observation, [...errors.keys()]);

      if (action.type === 'wait' || !rowOf(action).needsSlot) {
        releaseSlot();
      } else if (!slot) {
        // A failure is stored before anything else is tried, because the operator may be killed meanwhile.
        if (hasUnsavedFailures(context)) await updateStatus(context, observation, action);
        // The wait for a slot may be long, so the resource is observed again afterwards.
        slot = await context.acquireHelmSlot();
        if (rowOf(action).appliesSpec) await context.confirmSpec();
        continue;
      }
      if (action.type === 'wait' && errors.size > 0) throw [...errors.values()][0];
      if (action.type === 'wait') return await finish(context, observation, action);
      await act(context, observation, action, slot).catch((error: unknown) => {
        if (!rowOf(action).failsAlone || isRoutine(error)) throw error;
        errors.set(action.type, error);
      });
      releaseSlot();
    }
    return { requeueAt: Date.now() + 100 };
  } catch (error) {
    if (error instanceof Interrupted) throw error;
    const now = Date.now();
    context.apply({ type: 'error', now });
    const hasLasted =
      now - (context.state.failingSince ?? now) >= (isRoutine(error) ? ROUTINE_ERROR_MS : PASSING_ERROR_MS);
    if (isLasting(error) || hasLasted) await writeErrorStatus(context, error, observed);
    throw error;
  } finally {
    releaseSlot();
  }
}

/** Tells the coordinator this release's state, and returns the plan that takes it into account. */
function reportToRollout(
  { watchContext: { rollout }, state }: LoopContext,
  facts: Facts,
  error?: ReadError,
): { participation: Participation; plan?: RolloutPlan } {
  const participation = participationOf(facts, state, error);
  rollout.report(facts.target, participation.member);
  return { participation, plan: rollout.planFor(facts.target) };
}

/** Has the charts and watch values that this release needs stored in the cluster. */
function keepInputs(
  { watchContext }: LoopContext,
  { resource, history, ownership, desired, annotations }: Observation,
): void {
  const inputs = [...inputsInUse(history), ...(desired.inputs ? [desired.inputs] : [])];
  watchContext.store.setInUse(
    keyOf(resource.metadata),
    ownership.type === 'conflict' ? [] : inputs,
    annotations.chartVersion !== undefined,
  );
}

async function act(
  context: LoopContext,
  observation: Observation,
  action: Action,
  slot: HelmSlot | undefined,
): Promise<void> {
  const { resource, target, rollout } = observation;
  if (action.type === 'upgrade' && !rollout.keep)
    context.watchContext.rollout.markUpgrading(target, keyOf(resource.metadata));
  context.apply({ type: 'action-started', action });

  let statusWrite: Promise<unknown> | undefined;
  const showProgress = (): void => {
    statusWrite = updateStatus(context, observation, action).catch((error: unknown) =>
      context.log.debug({ error: messageOf(error) }, 'Status not written'),
    );
  };
  const timer = rowOf(action).progress
    ? setTimeout(showProgress, isRetryOfShownFailure(observation, action) ? SLOW_RETRY_MS : SLOW_ACTION_MS)
    : undefined;
  const result = await perform(context, { observation, slot }, action).finally(async () => {
    clearTimeout(timer);
    await statusWrite;
  });

  context.apply({ type: 'action-finished', action, observation, result, now: Date.now() });
  if (result.resource) context.setResource(result.resource);
  for (const event of result.events ?? []) recordEvent(context, event);
  if (result.error) throw result.error;
  if (result.writeStatusNow) await updateStatus(context, observation, action);
}

/** Runs one action, and counts it in the metrics if it has an outcome. */
async function perform(
  context: LoopContext,
  input: Omit<ActionInput, 'context'>,
  action: Action,
): Promise<ActionResult> {
  const { log, services, resource, watchContext } = context;
  const { run, appliesSpec } = rowOf(action);
  const started = performance.now();
  log.debug({ action: action.type }, 'Acting');
  // The chart is stored before any release runs it, so that it is there after a crash at any later moment.
  if (appliesSpec) await watchContext.store.whenSaved();
  const { failure, ...result } = (await run({ ...input, context }, action)) ?? {};
  const seconds = (performance.now() - started) / 1000;
  if (result.outcome)
    services.telemetry.acted({ kind: resource.kind, action: action.type, result: result.outcome, seconds });
  const warnings = appliesSpec ? eventsOf(await readSpecWarnings(input.observation, watchContext)) : [];
  // A failure stays in status after its revision has been rolled back, and so is masked now.
  const masked = failure && { ...failure, message: maskText(context, failure.message) };
  return withEarlierEvents(warnings, { ...result, failure: masked });
}

async function finish(context: LoopContext, observation: Observation, action: WaitAction): Promise<ReconcileOutcome> {
  context.apply({ type: 'idle', observation });
  const { state } = readinessOf(observation, action);
  const outcome = { state, requeueAt: action.until, period: observation.annotations.reconcilePeriod };
  if (shouldKeepStatus(observation, action)) return outcome;
  const { postponedUntil } = await updateStatus(context, observation, action);
  if (postponedUntil) return { ...outcome, requeueAt: postponedUntil };
  context.apply({ type: 'status-current' });
  return outcome;
}

function isRetryOfShownFailure(observation: Observation, action: Action): boolean {
  const { status, resource } = observation;
  const { failure } = readinessOf(observation, action);
  const isCurrent = status.observedGeneration === resource.metadata.generation;
  return isCurrent && failure !== undefined && findCondition(status, 'Ready')?.message === failure.message;
}

function hasUnsavedFailures({ resource, state }: LoopContext): boolean {
  const { lastFailure, rollbackFailure, rolloutFailure } = statusOf(resource, state);
  return canonicalJson({ lastFailure, rollbackFailure, rolloutFailure }) !== canonicalJson(state.failures);
}

/** A conflict, an unavailable API server and a shutdown all pass by themselves, and say nothing about the release. */
function isLasting(error: unknown): boolean {
  return error instanceof ApiError ? !hasCode(error, 404, 409, 429, 500, 503, 504) : error instanceof UnreadableRecord;
}

/** The action was decided on something that has changed since, or has to wait a moment. What follows it must wait too. */
function isRoutine(error: unknown): boolean {
  return error instanceof Interrupted || hasCode(error, 404, 409, 429);
}
