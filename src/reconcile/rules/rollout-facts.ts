import { findCondition } from '../../formats/conditions.ts';
import { lastOwnOf } from '../../helm/history.ts';
import { keyOf } from '../../kube/object.ts';
import { afterRunOf } from '../../operations/rules/after.ts';
import { deployAttemptOf, rolloutFailureOf } from '../../release/failure.ts';
import { isHealthy, workloadProblemsOf, type Facts } from '../../release/observation.ts';
import { isDeleting } from '../../release/resource.ts';
import type { ResourceState } from '../../release/state.ts';
import { memberOf, runsTarget, type Member, type ReleaseFacts, type Trial } from '../../rollout/member.ts';
import { targetOf, type RolloutTarget } from '../../rollout/target.ts';
import { obstacleOf } from './holds.ts';

/** A resource's part in the staged rollout of its kind. */
export interface Participation {
  target: RolloutTarget;
  facts: ReleaseFacts;
  member: Member;
}

/** What kept a reconcile from reading everything. */
export interface ReadError {
  /** The error will not pass by itself, like a missing permission. */
  isLasting: boolean;
  /** Not even the release records were read, so `Facts.history` means nothing. */
  isHistoryUnknown: boolean;
}

/** Translates what is known about a resource into its state in the rollout. */
export function participationOf(known: Facts, state: ResourceState, error?: ReadError): Participation {
  const { resource, annotations, ownership, newest, next, live, watch, status } = known;
  const target = ownTargetOf(known);
  const failedOnOwnSpec = state.failedOnOwnSpecAt === resource.metadata.generation;
  // What Operator SDK or a person deployed is not known to be any earlier target.
  const history = ownership.type === 'ours' ? known.history : [];
  const installError = failedOnOwnSpec && !lastOwnOf(history)?.inputs ? 'InstallError' : undefined;
  const basics: ReleaseFacts = {
    key: keyOf(resource.metadata),
    labels: resource.metadata.labels,
    history: error?.isHistoryUnknown ? undefined : history,
    isUnmanaged: isDeleting(resource) || ownership.type === 'conflict',
    isSuspended: annotations.paused || annotations.rollbackTo !== undefined,
    isUnreadable: error !== undefined && !error.isLasting,
    blockedBy: error ? 'ReconcileError' : (obstacleOf(known) ?? installError),
    ownChart: next.selection.isOwn ? next.selection.inputs?.chart : undefined,
    desired: watch.functions?.values ? undefined : newest.inputs,
    isHealthy: live !== undefined && isHealthy(live) && !failedOnOwnSpec,
    retry: annotations.retry,
    failure: state.failures.rolloutFailure,
    trial: watch.rollout && trialOf(known, watch.rollout.soak),
    hasFailedLate: hasFailedLate(status),
  };
  const facts = withWindow(basics, { ...known, target });
  const waves = watch.rollout?.waves ?? [];
  const member = memberOf(facts, target, waves);

  // These very inputs may have failed outside a rollout, for example under a pin. Helm would not be run on them again,
  // so the release would wait in its slot for ever.
  const { lastFailure } = state.failures;
  const needsChange = member.state === 'waiting' || (member.state === 'progressing' && !runsTarget(target, facts));
  if (!target.chart || !needsChange || !lastFailure || !newest.inputs) return { target, facts, member };
  if (lastFailure.attempt !== deployAttemptOf(known, newest.inputs)) return { target, facts, member };
  const staging = { target: target.key, alreadyUnhealthy: failedOnOwnSpec };
  const failed = { ...facts, failure: rolloutFailureOf(staging, lastFailure, annotations.retry) };
  return { target, facts: failed, member: memberOf(failed, target, waves) };
}

/** A pinned release keeps the watch's target, so that a pin alone does not undo its failure on that. */
function ownTargetOf({ target, next: { selection, values } }: Facts): RolloutTarget {
  const { inputs, isOwn } = selection;
  if (isOwn || !inputs || !target.chart) return { ...target, watchValues: values.digest };
  const isWatchTarget = inputs.chart === target.chart.digest && values.digest === target.watchValues;
  return isWatchTarget ? target : targetOf({ digest: inputs.chart, version: inputs.chartVersion }, values.digest);
}

/** The times come from the condition Available, so a restart does not begin them again. */
function trialOf(facts: Facts, soak: number): ReleaseFacts['trial'] {
  const { history, live, status, annotations, next, watch, now } = facts;
  if (annotations.paused || annotations.rollbackTo !== undefined) return undefined;
  const revision = lastOwnOf(history);
  const run = revision?.isFromRollout ? afterRunOf(facts) : undefined;
  if (run) return { state: run.phase === 'Failed' ? 'failing' : 'pending' };
  const stopped = next.isStopped ? ({ state: 'stopped' } as const) : undefined;
  if (!revision?.isFromRollout) return stopped;

  // A release that has counted as failed must first stay healthy again, since one that keeps restarting is so at times.
  const unlessFailed = (state: Trial): Trial => (hasFailedLate(status) ? 'failing' : state);
  if (!live) return { state: unlessFailed('unhealthy') };
  const problems = workloadProblemsOf(live);
  const available = findCondition(status, 'Available');
  const isAsShown = (available?.status === 'True') === (problems.length === 0);
  // Both times have whole seconds.
  const since =
    Math.max(revision.modifiedAt, (isAsShown && Date.parse(available?.lastTransitionTime ?? '')) || now) + 1000;
  if (problems.length === 0)
    return (
      stopped ??
      (soak === 0 || now >= since + soak
        ? { state: 'soaked' }
        : { state: unlessFailed('soaking'), until: since + soak })
    );
  if (problems.every(({ pods }) => pods === 'withoutNode')) return stopped ?? { state: 'soaking' };
  const isFailing =
    problems.some(({ pods, hasFailed }) => hasFailed || pods === 'restarting') || now >= since + watch.timeout;
  return isFailing ? { state: 'failing' } : { state: unlessFailed('unhealthy'), until: since + watch.timeout };
}

/** `rolloutFailure` is that of an upgrade or its health check, which is over once another try has passed. */
function hasFailedLate({ rollout, rolloutFailure }: Facts['status']): boolean {
  return rollout?.state === 'Failed' && !rolloutFailure;
}

/** The maintenance window delays only a change of the chart or the watch, and only to a release that is installed. */
function withWindow(facts: ReleaseFacts, { windowStart = 0, target, now }: Facts): ReleaseFacts {
  const isInstalled = lastOwnOf(facts.history ?? [])?.inputs !== undefined;
  const waits = windowStart > now && isInstalled && !runsTarget(target, facts);
  return waits ? { ...facts, nextWindow: windowStart } : facts;
}
