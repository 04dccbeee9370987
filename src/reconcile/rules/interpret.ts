import type { Failure } from '../../api/status.ts';
import { canonicalJson, digestOf } from '../../formats/json.ts';
import { parseRange } from '../../formats/version-range.ts';
import { lastGoodOf, unrevertedFailureOf } from '../../helm/history.ts';
import type { Inputs } from '../../helm/revision.ts';
import { sourceDigestOf, waitForChart, type ChartSelection } from '../../release/chart-selection.ts';
import { earlierDesiredOf, keptValuesOf, type Desired } from '../../release/desired.ts';
import { deployAttemptOf } from '../../release/failure.ts';
import type { Facts, Observation } from '../../release/observation.ts';
import type { ResourceState } from '../../release/state.ts';
import { decideRollout, type RolloutDecision, type Staging } from '../../rollout/decision.ts';
import type { RolloutPlan } from '../../rollout/gate.ts';
import { failureOn, type Member } from '../../rollout/member.ts';
import { targetKeyOf } from '../../rollout/target.ts';
import { watchWith } from '../../values/layers.ts';
import { currentRevisionOf } from './facts.ts';
import { obstacleOf } from './holds.ts';
import type { Participation } from './rollout-facts.ts';

/**
 * Completes what was read about a resource with what follows from it: the rollout's decision, the desired release, and
 * which of the remembered failures still apply.
 */
export function interpret(
  known: Facts,
  state: ResourceState,
  {
    participation,
    decision,
    keptChart,
  }: { participation: Participation; decision: RolloutDecision; keptChart: ChartSelection },
): Observation {
  const { resource, annotations, history } = known;
  const { member } = participation;
  const { desired, ...facts } = { ...known, ...desiredUnder(decision, keptChart, known) };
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
  const { chart } = participation.target;
  if (!chart) return decideWithoutChart(facts, state, participation.member, plan);
  const forNewRelease = inputsForNewRelease(facts, plan);
  return rollout
    ? decideRollout({ ...participation, target: { ...participation.target, chart }, kind, plan, forNewRelease })
    : {};
}

/** What other releases run, if a new resource should start with that instead of its next watch revision. */
export function inputsForNewRelease({ next, target }: Facts, plan: RolloutPlan | undefined): Inputs | undefined {
  const chart = next.selection.inputs?.chart;
  const staysBehind = target.chart && chart && chart !== target.chart.digest;
  return staysBehind ? plan?.inputsByChart?.get(chart) : plan?.inputsForNewReleases;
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
  // An edit that asks for another chart may come with values that are meant only for that one.
  const isSameSource = current?.source === sourceDigestOf(watch, facts.annotations.chartVersion);
  if (current)
    return watch.rollout || !(isSameSource || facts.next.selection.isOwn) ? { keep: { inputs: current, wait } } : {};

  // A new resource gets what the other releases run.
  const others = plan?.inputsForNewReleases;
  if (watch.rollout) return others || !plan ? { keep: { inputs: others, wait } } : {};
  // Without a rollout that is right only if the source is down, and not if the watch asks for a version that is missing.
  const isSourceDown = watchChart.isSourceDown && others?.source === sourceDigestOf(watch);
  return isSourceDown && !facts.next.selection.isOwn
    ? { keep: { inputs: { ...others, watchValues: values.digest }, wait } }
    : {};
}

/** The desired release, with the watch and the readings of the watch revision that it is made from. */
function desiredUnder(
  { keep }: RolloutDecision,
  selection: ChartSelection,
  facts: Facts,
): Partial<Facts> & { desired: Desired } {
  const { watch, watchInputs, newest, next, own, kept, functions, annotations } = facts;
  // A release with an obstacle is not deployed at all, and its status should name that obstacle.
  if (!keep || !own || obstacleOf(facts)) return { desired: newest };
  if (!keep.inputs) return { desired: { wait: keep.wait } };
  // A pin takes effect at once, and a new resource may be pinned to a range that excludes what the other releases run.
  const pin = annotations.chartVersion;
  const isPinnedAway = next.selection.isOwn
    ? keep.inputs.chart !== selection.inputs?.chart
    : pin !== undefined && !parseRange(pin)?.includes(keep.inputs.chartVersion);
  if (isPinnedAway) return { desired: newest };
  // Deploying what it keeps would be a rollback, without regard to what holds or forbids one.
  const failed = unrevertedFailureOf(facts.history);
  if (failed && targetKeyOf(failed) !== targetKeyOf(keep.inputs)) return { desired: { wait: keep.wait } };

  const values = keptValuesOf(watchInputs, keep.inputs);
  const hasSameRules = !values || canonicalJson(values.rules) === canonicalJson(next.values.rules);
  const reading = hasSameRules ? { own, functions } : kept?.digest === values.digest && kept;
  // What the other releases run has changed since this one was read, so it is about to be read again.
  if (!reading) return { desired: { wait: { ...keep.wait, provisional: true } } };
  if ('reason' in reading.own) return { desired: { wait: reading.own } };
  const desired = earlierDesiredOf(values, { selection, own: reading.own, earlier: keep.inputs, wait: keep.wait });
  if (keep.optional && !desired.payload && !desired.wait?.provisional) return { desired: newest };
  return { desired, own: reading.own, functions: reading.functions, watch: values ? watchWith(watch, values) : watch };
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
  const failure = facts.target.chart
    ? failureOn(participation.target, participation.facts)
    : participation.facts.failure;
  const target = failure?.target ?? targetKeyOf(inputs);
  return { target, ...healthCheck.staged };
}

/** The failure of an earlier rollout is kept until the release is done with a later one, in which it goes first. */
function isRolloutFailureObsolete({ watch, target, next }: Facts, { state }: Member): boolean {
  const isPinnedAway = state === 'skipped' && next.selection.isOwn && target.chart !== undefined;
  return !watch.rollout || state === 'done' || isPinnedAway;
}

function ofAttempt(failure: Failure | undefined, attempt: string | undefined): Failure | undefined {
  return failure?.attempt === attempt ? failure : undefined;
}
