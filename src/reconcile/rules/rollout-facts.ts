import { lastOwnOf } from '../../helm/history.ts';
import { keyOf } from '../../kube/object.ts';
import { deployAttemptOf, rolloutFailureOf } from '../../release/failure.ts';
import { isHealthy, type Facts } from '../../release/observation.ts';
import { isDeleting } from '../../release/resource.ts';
import type { ResourceState } from '../../release/state.ts';
import { memberOf, runsTarget, type Member, type ReleaseFacts } from '../../rollout/member.ts';
import type { RolloutTarget } from '../../rollout/target.ts';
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
  const { resource, annotations, ownership, target, newest, newestChart, live, watch } = known;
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
    ownChart: newestChart.isOwn ? newestChart.inputs?.chart : undefined,
    desired: newest.inputs,
    isHealthy: live !== undefined && isHealthy(live) && !failedOnOwnSpec,
    retry: annotations.retry,
    failure: state.failures.rolloutFailure,
  };
  const facts = withWindow(basics, known);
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

/** The maintenance window delays only a change of the chart or the watch, and only to a release that is installed. */
function withWindow(facts: ReleaseFacts, { windowStart = 0, target, now }: Facts): ReleaseFacts {
  const isInstalled = lastOwnOf(facts.history ?? [])?.inputs !== undefined;
  const waits = windowStart > now && isInstalled && !runsTarget(target, facts);
  return waits ? { ...facts, nextWindow: windowStart } : facts;
}
