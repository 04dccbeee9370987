// The rollout folder stages a change of a watch's chart or values over the releases of a kind. Three pure functions
// hold the rules: member.ts gives one release's state, gate.ts plans who may go next, and decision.ts says what that
// means for one release. coordinator.ts collects the states. In src/reconcile/rules, rollout-facts.ts supplies the facts and
// interpret.ts applies the decision. docs/rollouts.md describes the result for users.

import type { Reason } from '../api/reasons.ts';
import type { RolloutFailure } from '../api/status.ts';
import { matchesSelector, type LabelSelector } from '../formats/label-selector.ts';
import { hasSucceeded, lastOwnOf, lastVerifiedOf, type History } from '../helm/history.ts';
import { isSameValues, type Inputs, type Revision } from '../helm/revision.ts';
import type { RolloutTarget } from './target.ts';

export type MemberState =
  /** It could not be read, so it may be in any state. */
  | 'unknown'
  /** It takes no part: it is paused, held by `rollback-to`, pinned to another chart, or being deleted. */
  | 'skipped'
  /** The operator has not installed it yet. */
  | 'new'
  /** It needs the change but cannot be upgraded, for example because a Secret that it refers to is missing. */
  | 'blocked'
  /** It needs the change, and is ready for it. */
  | 'waiting'
  /** It was given the change, and has been neither healthy on it nor declared failed. */
  | 'progressing'
  /** It was healthy before, and failed on the change. */
  | 'failed'
  /** It was unhealthy before and has not become healthy on the change, which says nothing about the change. */
  | 'inconclusive'
  /** It runs the change, and no health check is pending. */
  | 'done';

/** How a release that is `done` has fared since. It matters only while others wait for the change. */
export type Trial =
  /** It has been healthy for `soak`. */
  | 'soaked'
  /** Not for that long yet, or its pods have no node, which is not the change's fault. */
  | 'soaking'
  /** A run that follows the change has not ended. */
  | 'pending'
  /** It is unhealthy, and may yet recover. */
  | 'unhealthy'
  /** It keeps restarting, has been unhealthy for `timeout`, or a run that follows the change has failed. */
  | 'failing'
  /** It runs a stop on the way to the change, and cannot go on. */
  | 'stopped';

/** What the rollout needs to know about one resource and its release. */
export interface ReleaseFacts {
  /** `namespace/name` of the resource. */
  key: string;
  labels?: Record<string, string>;
  /** Undefined if the release records could not be read. */
  history?: History;
  /** The resource is being deleted, or the release belongs to somebody else. */
  isUnmanaged: boolean;
  /** A user has stopped upgrades with the `paused` or `rollback-to` annotation. */
  isSuspended: boolean;
  /** A passing API error kept the operator from reading the resource's values or objects. */
  isUnreadable: boolean;
  /** What else keeps it from being upgraded. */
  blockedBy?: Reason;
  /** When its maintenance window next opens, if that is closed and the release needs the change. */
  nextWindow?: number;
  /** The digest of the chart that it gets instead of the watch's newest: its pin, or a version that was withdrawn. */
  ownChart?: string;
  /** What it would be given if there were no rollout, if that can be known without calling a function. */
  desired?: Inputs;
  /** Its objects are healthy, and its own spec has not failed. */
  isHealthy: boolean;
  /** The `retry` annotation. */
  retry?: string;
  /** Its last failure in a rollout, which may be that of an earlier target. */
  failure?: RolloutFailure;
  /** Undefined unless a rollout made the revision that it runs. `until` is when that changes by itself. */
  trial?: { state: Trial; until?: number };
  /** Status says that it counts as failed. */
  hasFailedLate?: boolean;
}

/** One release as the gate sees it. */
export interface Member {
  key: string;
  /** The index of the first wave whose selector matches. Resources that match none form a last wave. */
  wave: number;
  state: MemberState;
  /** `failedInRollout`: it is unhealthy or rolled back because of this rollout or an earlier one. */
  health: 'failedInRollout' | 'healthy' | 'unhealthy';
  /** Why it cannot go on. Shown to the releases that wait for it. */
  blockedBy?: Reason;
  /** The key of its own target, which in a wave with `upTo`, or at a stop, is not the watch's. */
  target: string;
  trial?: Trial;
  /** The inputs that it ran before the change. A new resource may be installed from these. */
  previous?: Inputs;
  /** Its release records could not be read, so `previous` is missing. */
  isHistoryUnknown?: boolean;
}

export function memberOf(facts: ReleaseFacts, target: RolloutTarget, waves: LabelSelector[]): Member {
  const { key, labels, history = [], blockedBy, ownChart } = facts;
  const state = stateOf(facts, target);
  // A pin is one resource's choice, and must not spread to new resources.
  const offersInputs = !facts.isUnmanaged && ownChart === undefined;
  return {
    key,
    wave: waveOf(waves, labels),
    state,
    target: target.key,
    trial: state === 'done' ? facts.trial?.state : undefined,
    health: healthOf(facts, state),
    blockedBy: blockedBy ?? (facts.nextWindow ? 'OutsideWindow' : undefined),
    previous: offersInputs ? lastVerifiedOf(history)?.inputs : undefined,
    isHistoryUnknown: !facts.history,
  };
}

/** The index of the first wave whose selector matches, or else that of one more wave. */
export function waveOf(waves: LabelSelector[], labels: Record<string, string> | undefined): number {
  const wave = waves.findIndex((selector) => matchesSelector(selector, labels));
  return wave < 0 ? waves.length : wave;
}

/** The release's failure on this very target. */
export function failureOn(target: RolloutTarget, { failure }: ReleaseFacts): RolloutFailure | undefined {
  return failure && [target.key, target.keyInFormat2].includes(failure.target) ? failure : undefined;
}

/** Whether the release runs the target. A change of the watch's values that leaves its values the same needs no upgrade. */
export function runsTarget(target: RolloutTarget, facts: ReleaseFacts): boolean {
  const running = lastOwnOf(facts.history ?? [])?.inputs;
  return running !== undefined && running.chart === chartFor(target, facts) && hasTargetValues(running, target, facts);
}

/**
 * The revision with which a rollout gave the release this target, unless it has since passed its health check. It is
 * found even if it failed or was rolled back, so that a release keeps its slot through a crash or a manual rollback.
 */
export function unverifiedAttempt(target: RolloutTarget, facts: ReleaseFacts): Revision | undefined {
  const { history = [] } = facts;
  const chart = chartFor(target, facts);
  // For a release with its own chart, the target is only the watch's values.
  const changesNothing =
    chart !== target.chart?.digest &&
    isSameValues(lastVerifiedOf(history)?.inputs?.watchValues ?? '', target.watchValues);
  if (changesNothing) return undefined;
  const lastUpgrade = history.findLastIndex((revision) => revision.origin === 'deploy' && hasSucceeded(revision));
  const candidates = runsTarget(target, facts) ? [lastOwnOf(history)] : history.slice(Math.max(0, lastUpgrade));
  return candidates.findLast(
    (revision) =>
      revision?.healthCheck?.staged &&
      revision.inputs?.chart === chart &&
      hasTargetValues(revision.inputs, target, facts),
  );
}

function stateOf(facts: ReleaseFacts, target: RolloutTarget): MemberState {
  const failure = failureOn(target, facts);
  const hasFailed = failure !== undefined && !failure.alreadyUnhealthy;
  if (!facts.history) return hasFailed ? 'failed' : 'unknown';
  if (facts.isUnmanaged) return hasFailed ? 'failed' : 'skipped';

  const running = lastOwnOf(facts.history)?.inputs;
  const attempt = unverifiedAttempt(target, facts);
  if (!attempt && hasTargetValues(running, target, facts)) {
    const keepsOwnChart = facts.ownChart !== undefined && facts.ownChart !== target.chart?.digest;
    // A pin alone does not undo a failure. Together with a new `retry`, it tells the rollout to go on without it.
    if (keepsOwnChart) return hasFailed && failure.retry === facts.retry ? 'failed' : 'skipped';
    if (running?.chart === target.chart?.digest) return 'done';
    if (facts.ownChart !== undefined && !failure) return 'skipped';
  }

  if (hasFailed) return 'failed';
  if (failure || attempt?.healthCheck?.staged?.alreadyUnhealthy) return facts.isSuspended ? 'skipped' : 'inconclusive';
  if (attempt) return 'progressing';
  if (facts.isSuspended) return 'skipped';
  if (facts.isUnreadable) return 'unknown';
  if (facts.blockedBy || facts.nextWindow) return 'blocked';
  return running ? 'waiting' : 'new';
}

function healthOf({ history = [], failure, isHealthy }: ReleaseFacts, state: MemberState): Member['health'] {
  const marks = [failure, lastOwnOf(history)?.healthCheck?.staged];
  if (state !== 'done' && marks.some((mark) => mark && !mark.alreadyUnhealthy)) return 'failedInRollout';
  return isHealthy ? 'healthy' : 'unhealthy';
}

function chartFor(target: RolloutTarget, { ownChart }: ReleaseFacts): string | undefined {
  return ownChart ?? target.chart?.digest;
}

function hasTargetValues(inputs: Inputs | undefined, target: RolloutTarget, { desired }: ReleaseFacts): boolean {
  return (
    inputs !== undefined && (isSameValues(inputs.watchValues, target.watchValues) || inputs.values === desired?.values)
  );
}
