import type { Failure } from '../../api/status.ts';
import { digestOf } from '../../formats/json.ts';
import { parseRange } from '../../formats/version-range.ts';
import { lastGoodOf } from '../../helm/history.ts';
import { sourceDigestOf, waitForChart, type ChartSelection } from '../../release/chart-selection.ts';
import { earlierDesiredOf, type Desired } from '../../release/desired.ts';
import { deployAttemptOf } from '../../release/failure.ts';
import type { Facts, Observation } from '../../release/observation.ts';
import type { ResourceState } from '../../release/state.ts';
import { decideRollout, type RolloutDecision, type Staging } from '../../rollout/decision.ts';
import type { RolloutPlan } from '../../rollout/gate.ts';
import { failureOn, type Member } from '../../rollout/member.ts';
import { targetKeyOf } from '../../rollout/target.ts';
import { currentRevisionOf } from './facts.ts';
import { obstacleOf } from './holds.ts';
import type { Participation } from './rollout-facts.ts';

/**
 * Completes what was read about a resource with what follows from it: the rollout's decision, the desired release, and
 * which of the remembered failures still apply.
 */
export function interpret(
  facts: Facts,
  state: ResourceState,
  {
    participation,
    decision,
    keptChart,
  }: { participation: Participation; decision: RolloutDecision; keptChart: ChartSelection },
): Observation {
  const { resource, annotations, history } = facts;
  const { member } = participation;
  const desired = desiredUnder(decision, keptChart, facts);
  const rolloutFailure = isRolloutFailureObsolete(facts, member) ? undefined : participation.facts.failure;

  const good = lastGoodOf(history);
  const attempts = {
    deploy: desired.inputs && deployAttemptOf(facts, desired.inputs),
    healthCheck: good?.healthCheck && good.inputs && deployAttemptOf(facts, good.inputs),
    rollback: digestOf([annotations.rollbackTo ?? good?.number, annotations.retry, resource.metadata.generation]),
    uninstall: digestOf([annotations.retry, annotations.verbs.uninstall, facts.deletionPolicy]),
  };
  const { lastFailure, rollbackFailure } = state.failures;
  const releaseFailures = {
    deploy: ofAttempt(state.renderFailure, attempts.deploy) ?? ofAttempt(lastFailure, attempts.deploy),
    healthCheck: good?.healthCheck && lastFailure?.revision === good.number ? lastFailure : undefined,
    rollback: ofAttempt(rollbackFailure, attempts.rollback),
    rollout: decision.status?.state === 'Failed' ? rolloutFailure : undefined,
  };
  const uninstallFailures = { uninstall: ofAttempt(state.uninstallFailure, attempts.uninstall) };
  return {
    ...facts,
    desired,
    rollout: { ...decision, staged: decision.staged ?? continuedStaging(facts, state, participation, desired) },
    rolloutFailure,
    attempts,
    failures: participation.facts.isUnmanaged ? uninstallFailures : releaseFailures,
    isCleanedUp: state.isCleanedUp,
    isPruningDue: state.isPruningDue,
    handledRetry: state.handledRetry,
  };
}

/** `plan` is undefined until every resource of the kind has been read. */
export function rolloutDecisionOf(
  facts: Facts,
  state: ResourceState,
  participation: Participation,
  plan: RolloutPlan | undefined,
): RolloutDecision {
  const { kind, rollout } = facts.watch;
  const { chart } = facts.target;
  if (!chart) return decideWithoutChart(facts, state, participation.member, plan);
  return rollout ? decideRollout({ ...participation, target: { ...facts.target, chart }, kind, plan }) : {};
}

/** While the watch's chart cannot be loaded, a staged rollout cannot start, so a change of the watch's values waits too. */
function decideWithoutChart(
  facts: Facts,
  state: ResourceState,
  member: Member,
  plan: RolloutPlan | undefined,
): RolloutDecision {
  const {
    watch,
    watchChart,
    watchInputs: { values },
  } = facts;
  const wait = waitForChart(watchChart.choice);
  if (!wait || member.state === 'skipped') return {};
  const current = currentRevisionOf(facts, state)?.inputs;
  if (current) return watch.rollout ? { keep: { inputs: current, wait } } : {};

  // A new resource gets what the other releases run.
  const others = plan?.inputsForNewReleases;
  if (watch.rollout) return others || !plan ? { keep: { inputs: others, wait } } : {};
  // Without a rollout that is right only if the source is down, and not if the watch asks for a version that is missing.
  const isSourceDown = watchChart.isSourceDown && others?.source === sourceDigestOf(watch);
  return isSourceDown && !facts.newestChart.isOwn
    ? { keep: { inputs: { ...others, watchValues: values.digest }, wait } }
    : {};
}

function desiredUnder({ keep }: RolloutDecision, selection: ChartSelection, facts: Facts): Desired {
  const { watchInputs, newest, newestChart, own, annotations } = facts;
  // A release with an obstacle is not deployed at all, and its status should name that obstacle.
  if (!keep || !own || obstacleOf(facts)) return newest;
  if (!keep.inputs) return { wait: keep.wait };
  // A new resource may be pinned to a range that excludes what the other releases run.
  const pin = newestChart.isOwn ? undefined : annotations.chartVersion;
  if (pin !== undefined && !parseRange(pin)?.includes(keep.inputs.chartVersion)) return newest;
  const earlier = earlierDesiredOf(watchInputs, { selection, own, earlier: keep.inputs, wait: keep.wait });
  const isUnavailable = !earlier.payload && !earlier.wait?.provisional;
  return keep.optional && isUnavailable ? newest : earlier;
}

/** An edit of the spec must not end the health check of a change that a rollout made, even an earlier rollout. */
function continuedStaging(
  facts: Facts,
  state: ResourceState,
  participation: Participation,
  desired: Desired,
): Staging | undefined {
  const { inputs, healthCheck } = currentRevisionOf(facts, state) ?? {};
  if (!facts.watch.rollout || !inputs || !healthCheck?.staged) return undefined;
  if (desired.inputs && targetKeyOf(desired.inputs) !== targetKeyOf(inputs)) return undefined;
  // A failure on the current target must not be replaced by one on an earlier target, which would end a halt. While
  // the chart cannot be loaded, any failure may be on the current target.
  const failure = facts.target.chart ? failureOn(facts.target, participation.facts) : participation.facts.failure;
  const target = failure?.target ?? targetKeyOf(inputs);
  return { target, ...healthCheck.staged };
}

/** The failure of an earlier rollout is kept until the release is done with a later one, in which it goes first. */
function isRolloutFailureObsolete({ watch, target, newestChart }: Facts, { state }: Member): boolean {
  const isPinnedAway = state === 'skipped' && newestChart.isOwn && target.chart !== undefined;
  return !watch.rollout || state === 'done' || isPinnedAway;
}

function ofAttempt(failure: Failure | undefined, attempt: string | undefined): Failure | undefined {
  return failure?.attempt === attempt ? failure : undefined;
}
