import { misspeltAnnotations } from '../api/annotations.ts';
import type { ResourceStatus } from '../api/status.ts';
import { decideExpansion, decideLeftovers } from '../data/decide-data.ts';
import { findCondition, type Condition } from '../formats/conditions.ts';
import { messageOf, shorten } from '../formats/errors.ts';
import { canonicalJson } from '../formats/json.ts';
import { hasCode, ignoring } from '../kube/api-error.ts';
import { pathOf } from '../kube/object.ts';
import { MAX_ERROR_LENGTH } from '../release/helm-errors.ts';
import type { Observation } from '../release/observation.ts';
import type { Resource } from '../release/resource.ts';
import { statusOf, type ResourceState } from '../release/state.ts';
import type { LoopContext } from './loop-context.ts';
import { maskText, postEvent, recordEvent } from './record-event.ts';
import type { Decision } from './rules/decide.ts';
import { holdsOf } from './rules/holds.ts';
import { fittedStatus } from './rules/status-size.ts';
import { nextStatus, statusWithError } from './rules/status.ts';

/** While pods start, the replica counts in the Progressing message change several times a second. This limits the writes. */
const PROGRESS_INTERVAL_MS = 500;
/** A change in one of these conditions is also posted as an event. */
const CONDITIONS_WITH_EVENTS = ['Stalled', 'Drifted', 'Waiting'];

/** Writes the resource's status if it has changed. A write that would only update progress may be postponed. */
export async function updateStatus(
  context: LoopContext,
  observation: Observation,
  action: Decision,
): Promise<{ postponedUntil?: number }> {
  const { resource, state } = context;
  const before = statusOf(resource, state);
  const statusFor = action.type === 'wait' ? nextStatus : statusDuring;
  const status = fittedStatus(statusFor({ ...observation, status: before }, action, state), resource);
  const [message] = misspeltAnnotations(observation.resource.metadata.annotations);
  if (message) recordEvent(context, { type: 'Warning', reason: 'UnknownAnnotation', message, once: true });
  if (canonicalJson(status) === canonicalJson(before)) return {};
  const earliest = state.statusWrittenAt + PROGRESS_INTERVAL_MS;
  if (earliest > Date.now() && withoutProgress(status) === withoutProgress(before)) return { postponedUntil: earliest };

  try {
    await writeStatus(context, status);
  } catch (error) {
    if (!hasCode(error, 409) || !(await refreshResource(context))) throw error;
    return updateStatus(context, observation, action);
  }
  if (status.omitted && String(status.omitted) !== String(before.omitted)) {
    const message = `Left out of status, because the resource would be too large to store: ${status.omitted.join(', ')}`;
    recordEvent(context, { type: 'Warning', reason: 'StatusTooLarge', message });
  }
  for (const type of CONDITIONS_WITH_EVENTS)
    recordTransition(context, findCondition(before, type), findCondition(status, type));
  return {};
}

/**
 * Shows the error with which a reconcile has ended, beside all that its last observation tells. If this write fails too,
 * the error is still logged.
 */
export async function writeErrorStatus(context: LoopContext, error: unknown, observation?: Observation): Promise<void> {
  const { resource, state } = context;
  const before = statusOf(resource, state);
  const message = shorten(maskText(context, messageOf(error)), MAX_ERROR_LENGTH);
  const observed = observation
    ? statusDuring({ ...observation, status: before }, { type: 'wait', wait: holdsOf(observation)[0] }, state)
    : undefined;
  const status = statusWithError(
    { ...before, ...state.failures },
    { message, observed },
    { resource, now: Date.now() },
  );
  const fitted = fittedStatus(status, resource);
  if (canonicalJson(fitted) !== canonicalJson(before)) await writeStatus(context, fitted).catch(() => undefined);
}

/** Status names a new revision only once all that must follow it is done, so that nothing of that is forgotten. */
function statusDuring(observation: Observation, action: Decision, state: ResourceState): ResourceStatus {
  const status = nextStatus(observation, action, state);
  const { deployedRelease, inventory } = observation.status;
  return (decideExpansion(observation) ?? decideLeftovers(observation))
    ? { ...status, deployedRelease, inventory }
    : status;
}

async function writeStatus(context: LoopContext, status: ResourceStatus): Promise<void> {
  const { resource, watchContext, services } = context;
  const patch = [
    // The write fails with a conflict if another controller has added a condition, or the resource has been replaced.
    { op: 'replace', path: '/metadata/resourceVersion', value: resource.metadata.resourceVersion },
    { op: 'add', path: '/status', value: status },
  ];
  const path = `${pathOf(watchContext.api, resource.metadata)}/status`;
  const written = await services.client.patch<Resource>(path, patch, { type: 'json' }).catch(ignoring(404));
  if (!written) return;
  context.apply({ type: 'status-written', written: status, stored: written.status, now: Date.now() });
  context.setResource(written);
}

/** Reads the resource after a conflict, and returns whether there is a newer version of it to write to. */
async function refreshResource(context: LoopContext): Promise<boolean> {
  const { metadata } = context.resource;
  const current = await context.services.client.get<Resource>(pathOf(context.watchContext.api, metadata));
  if (current) context.setResource(current);
  return (
    current?.metadata.uid === metadata.uid &&
    current?.metadata.resourceVersion === context.resource.metadata.resourceVersion
  );
}

function recordTransition(context: LoopContext, before: Condition | undefined, after: Condition | undefined): void {
  const { type, reason, message = '' } = after ?? {};
  const isUnchanged = reason === before?.reason && message === before?.message;
  // Every release waits in every rollout, so an event for that would be noise.
  if (!reason || isUnchanged || reason === 'RolloutWaiting') return;
  postEvent(context, { type: type === 'Waiting' ? 'Normal' : 'Warning', reason, message });
  if (type !== 'Drifted') return;
  const result = reason === 'DriftContested' ? 'contested' : 'reported';
  context.services.telemetry.drifted({ kind: context.resource.kind, result });
}

function withoutProgress(status: ResourceStatus): string {
  const conditions = status.conditions?.map((condition) =>
    condition.reason === 'Progressing' || condition.type === 'Available' ? { ...condition, message: '' } : condition,
  );
  return canonicalJson({ ...status, conditions });
}
