import type { Explanation } from '../../api/reasons.ts';
import type { Failure } from '../../api/status.ts';
import { findCondition } from '../../formats/conditions.ts';
import { lastGoodOf } from '../../helm/history.ts';
import { describeHealthProblems, describeHealthy } from '../../release/describe-objects.ts';
import { nextTryAt } from '../../release/failure.ts';
import { deadlineOf, hasFailedObject, isInSync, type Observation } from '../../release/observation.ts';
import { isDeleting } from '../../release/resource.ts';
import { rowOf } from '../actions/table.ts';
import type { Decision } from './decide.ts';

/** The `state` label of the `chartwright_releases` metric. */
export type ReleaseState = 'ready' | 'progressing' | 'unhealthy' | 'failed' | 'stalled' | 'paused' | 'deleting';

/** How a resource is doing. The reason and message are those of its Ready condition. */
export interface Readiness extends Explanation {
  state: ReleaseState;
  /** For the ReleaseFailed condition: a failure that has not been overcome. */
  failure?: Explanation;
  /** For the Stalled condition: what a user must do. */
  stalled?: Explanation;
}

type CurrentFailure = Explanation & Partial<Failure>;

/** The only place that decides whether a resource is Ready. `action` is the one that is running, or the wait. */
export function readinessOf(observation: Observation, action: Decision): Readiness {
  const wait = action.type === 'wait' ? action.wait : undefined;
  const failed = currentFailureOf(observation);
  // Waiting for deleted objects to go is retried like a failure, but is not one.
  const failure =
    failed && failed.reason !== 'Uninstalling' ? { reason: failed.reason, message: failed.message } : undefined;
  // Stalled tells a client that nothing more will happen, so it waits for the rollback to end.
  const stalledByFailure = action.type === 'rollback' ? undefined : stalledBy(observation, failed);
  const stalled = wait?.stalled ? wait : stalledByFailure;
  const [state, { reason, message }] = explain(observation, action, { failed, isStalled: stalled !== undefined });
  return { state: overridingState(observation, stalled) ?? state, reason, message, failure, stalled };
}

function explain(
  observation: Observation,
  action: Decision,
  { failed, isStalled }: { failed?: CurrentFailure; isStalled: boolean },
): [ReleaseState, Explanation] {
  const { live } = observation;
  if (action.type !== 'wait') {
    return ['progressing', rowOf(action).progress ?? { reason: 'Progressing', message: 'Work is under way' }];
  }
  const { wait } = action;
  // A release that halted a rollout is stalled by the halt, but its own error says more.
  if (failed && (!wait?.stalled || wait.reason === 'RolloutHalted')) return ['failed', failed];
  if (wait && (isStalled || wait.blocksReady)) return ['progressing', wait];
  if (!live || !isInSync(observation)) {
    return ['progressing', wait ?? { reason: 'Progressing', message: 'The release is about to change' }];
  }
  const message = describeHealthProblems(live);
  if (!message) return ['ready', { reason: 'Healthy', message: describeHealthy(live) }];
  return isStillStarting(observation)
    ? ['progressing', { reason: 'Progressing', message }]
    : ['unhealthy', { reason: 'Unhealthy', message }];
}

function overridingState(
  { resource, annotations }: Observation,
  stalled: Explanation | undefined,
): ReleaseState | undefined {
  if (isDeleting(resource)) return 'deleting';
  if (annotations.paused) return 'paused';
  return stalled && 'stalled';
}

function currentFailureOf(observation: Observation): CurrentFailure | undefined {
  const { failures, history, annotations } = observation;
  const isDeployWanted = !isInSync(observation) && !annotations.rollbackTo;
  const main = failures.uninstall ?? failures.healthCheck ?? (isDeployWanted ? failures.deploy : undefined);
  const isRollbackWanted = history.at(-1)?.status !== 'deployed' || annotations.rollbackTo || failures.healthCheck;
  const rollback = isRollbackWanted ? failures.rollback : undefined;
  if (main && rollback) return { ...main, message: `${main.message}. The rollback failed too: ${rollback.message}` };
  // While a release that failed in a rollout is trying again, the health of its new revision is what counts.
  const rollout = lastGoodOf(history)?.healthCheck?.staged ? undefined : failures.rollout;
  const failure = main ?? rollback ?? (rollout && { reason: 'UpgradeError', message: rollout.message });
  return failure && !rollback ? withRollback(failure, observation) : failure;
}

/** After a rollback, the error is about objects that are gone. The message first says what runs now. */
function withRollback(failure: CurrentFailure, { history, live, failures }: Observation): CurrentFailure {
  const latest = history.at(-1);
  const isRolledBack = latest?.origin === 'rollback' && latest.status === 'deployed' && !failures.uninstall;
  const changedCluster = failure.revision !== undefined || (!failure.attempt && failures.rollout?.changedCluster);
  // A release that failed in a rollout may since have had an edit of its spec deployed, on the earlier chart.
  const isEditedSince = !failure.attempt && latest?.status === 'deployed';
  if (!(isRolledBack || isEditedSince) || !changedCluster || !live) return failure;
  const problems = describeHealthProblems(live);
  const health = problems ? `is not healthy: ${problems}` : 'is healthy';
  const outcome = isRolledBack
    ? ` and was rolled back to revision ${latest.restores}, which ${health}`
    : `. Revision ${latest?.number} runs now, and ${health}`;
  const message = `The upgrade failed${outcome}. It failed with: ${failure.message}`;
  return { ...failure, message };
}

/** What a user must do about a failure that will not pass by itself. */
function stalledBy({ watch }: Observation, failure: CurrentFailure | undefined): Explanation | undefined {
  if (failure?.cause === 'template') {
    const message = `The chart cannot be rendered with these values. Correct the spec or the chart. ${failure.message}`;
    return { reason: failure.reason, message };
  }
  if (failure?.reason === 'ReleaseConflict') return failure;
  if (failure?.count === undefined || nextTryAt(failure as Failure, watch.retries) < Infinity) return undefined;
  const tries = failure.count === 1 ? 'one try' : `${failure.count} tries`;
  return {
    reason: 'RetriesExhausted',
    message: `Gave up after ${tries}. Change the spec or the chart, or set the annotation chartwright.io/retry to any new text. ${failure.message}`,
  };
}

/** Whether the deployed revision has never been healthy, and still has time to become so. */
function isStillStarting(observation: Observation): boolean {
  const { history, status, live, now } = observation;
  if (hasFailedObject(live)) return false;
  if (live?.tests) return live.tests.state !== 'failed';
  const latest = history.at(-1);
  const lastReason = findCondition(status, 'Ready')?.reason;
  const isSameRevision = status.deployedRelease?.revision === live?.deployed.revision;
  const hasStarted = isSameRevision && (lastReason === 'Healthy' || lastReason === 'Unhealthy');
  return latest !== undefined && !hasStarted && now < deadlineOf(latest, observation);
}
