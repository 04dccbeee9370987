import type { Wait } from '../api/reasons.ts';
import type { RolloutStatus } from '../api/status.ts';
import { timestamp } from '../formats/timestamp.ts';
import { lastOwnOf, unrevertedFailureOf } from '../helm/history.ts';
import type { Inputs } from '../helm/revision.ts';
import type { RolloutPlan } from './gate.ts';
import { failureOn, runsTarget, unverifiedAttempt, type Member, type ReleaseFacts } from './member.ts';
import type { RolloutTarget } from './target.ts';

const MAX_NAMED_RELEASES = 5;

/** What a staged rollout means for one release right now. An empty decision leaves the release alone. */
export interface RolloutDecision {
  /** Set if the release may not have the target yet. Edits of its spec are then applied on these earlier inputs. */
  keep?: {
    /** Undefined for a new resource while it is not known what the other releases run. */
    inputs?: Inputs;
    wait: Wait;
    /** If the earlier chart or values cannot be had, the release gets the target instead of waiting. */
    optional?: boolean;
  };
  /** Set if the release's next upgrade, and any failure of it, belongs to a rollout. */
  staged?: Staging;
  status?: RolloutStatus;
  /** The release has the change, and has yet to prove it. An edit of its spec does not end that. */
  isOnTrial?: boolean;
  /** When the release's part in the rollout changes even if nothing else does. */
  until?: number;
}

export interface Staging {
  /** The key of the rollout's target. */
  target: string;
  alreadyUnhealthy: boolean;
}

interface Situation {
  kind: string;
  target: RolloutTarget & Required<Pick<RolloutTarget, 'chart'>>;
  facts: ReleaseFacts;
  member: Member;
  /** Undefined until every resource of the kind has reported its state. */
  plan?: RolloutPlan;
  /** What it starts with, if it is new and is not to get the target yet. */
  forNewRelease?: Inputs;
}

/** Decides whether one release gets the rollout's target now, or keeps what it has. */
export function decideRollout(situation: Situation): RolloutDecision {
  const { target, facts, member, plan } = situation;
  if (member.state === 'skipped') return {};
  if (member.state === 'done') {
    // Nothing is rolled back for a late failure, and it is no concern of the rollout once no release waits.
    const counts = member.trial === 'failing' && (plan?.isUnderWay ?? facts.hasFailedLate);
    return {
      status: counts ? { chartVersion: target.chart.version, state: 'Failed' } : undefined,
      isOnTrial: member.trial !== undefined && !['soaked', 'stopped'].includes(member.trial),
      until: facts.trial?.until,
    };
  }
  const status = statusOf(situation);
  const running = lastOwnOf(facts.history ?? [])?.inputs;
  const wait = waitOf(situation);
  if (facts.isUnmanaged) return { status };

  if (!running) {
    const inputs = situation.forNewRelease;
    if (inputs) return { keep: { inputs, wait, optional: !plan?.haltedBy.length }, status };
    return !plan || plan.mayHaveEarlierInputs ? { keep: { wait }, status } : {};
  }
  if (!mayTakeTarget(situation, running)) return { keep: { inputs: running, wait }, status };
  const isFirstTry = member.state === 'waiting';
  const alreadyUnhealthy = isFirstTry ? member.health === 'unhealthy' : member.state === 'inconclusive';
  return {
    staged: { target: target.key, alreadyUnhealthy },
    status: isFirstTry ? { chartVersion: target.chart.version, state: 'Progressing' } : status,
  };
}

function mayTakeTarget({ target, facts, member, plan }: Situation, running: Inputs): boolean {
  if (runsTarget(target, facts)) return true;
  const failure = failureOn(target, facts);
  // An upgrade that a crash interrupted still has its slot.
  if (!failure && unverifiedAttempt(target, facts)) return true;
  if (!plan || facts.nextWindow) return false;
  if (!failure) return plan.admitted.includes(member.key);
  if (plan.haltedBy.length === 0) return true;
  // During a halt, a failed release tries again if a user asks for it, or if its failure changed nothing in the
  // cluster. In the second case an edit of its spec goes first, on the old chart. If it has not been rolled back, there
  // is no old chart to apply an edit on.
  const unreverted = unrevertedFailureOf(facts.history ?? []);
  const isCorrected = unreverted && facts.desired && unreverted.spec !== facts.desired.spec;
  const isHarmless = !failure.changedCluster && running.spec === facts.desired?.spec;
  return member.state === 'failed' && (failure.retry !== facts.retry || isHarmless || isCorrected === true);
}

function statusOf({ target, facts, member, plan }: Situation): RolloutStatus | undefined {
  const nextWindow = facts.nextWindow ? timestamp(facts.nextWindow) : undefined;
  const status = (state: RolloutStatus['state']): RolloutStatus => ({
    chartVersion: target.chart.version,
    state,
    nextWindow,
  });
  if (member.state === 'failed') return status('Failed');
  if (member.state === 'progressing') return status('Progressing');
  if (member.state === 'inconclusive') return plan?.isProven ? undefined : status('Progressing');
  return status(plan?.haltedBy.length ? 'Halted' : 'Waiting');
}

function waitOf({ kind, target, facts, member, plan }: Situation): Wait {
  const rollout = `The rollout of chart version ${target.chart.version}`;
  // Whoever reads this resource may not read those of other namespaces, and can do nothing about them.
  const isInSameNamespace = (key: string): boolean => key.split('/')[0] === member.key.split('/')[0];
  if (plan?.haltedBy.length) {
    const names = plan.haltedBy.filter(isInSameNamespace).slice(0, MAX_NAMED_RELEASES).map(displayName).join(', ');
    if (!names) return { reason: 'RolloutHalted', message: `${rollout} is on hold. This release needs no action` };
    return {
      reason: 'RolloutHalted',
      message: `${rollout} halted at ${kind} ${names}. Publish a newer version, go back to the old one, or set chartwright.io/retry there`,
      stalled: plan.haltedBy.includes(member.key),
    };
  }
  if (facts.nextWindow) {
    const message = `${rollout} waits for the maintenance window, which opens at ${timestamp(facts.nextWindow)}`;
    return { reason: 'OutsideWindow', message };
  }
  const blockers = (plan?.blockedBy ?? [])
    .filter(({ key }) => isInSameNamespace(key))
    .slice(0, MAX_NAMED_RELEASES)
    .map(describeBlocker);
  const elsewhere = plan?.blockedBy.length ? '. It is waiting for a release in another namespace' : '';
  const cause = blockers.length > 0 ? `. It is waiting for ${kind} ${blockers.join('; ')}` : elsewhere;
  return {
    reason: 'RolloutWaiting',
    message: `${rollout} has not reached this release yet${cause}`,
    provisional: !plan,
  };
}

function describeBlocker({ key, state, blockedBy }: Member): string {
  const name = displayName(key);
  if (state === 'unknown') return `${name}, which the operator cannot read`;
  if (state === 'inconclusive')
    return `${name}, which was unhealthy before and still is: fix it, or pause it to skip it`;
  if (blockedBy === 'OutsideWindow') return `${name}, whose maintenance window is closed`;
  if (state === 'blocked') return `${name}, which cannot be upgraded (${blockedBy}): fix it, or pause it to skip it`;
  return `${name}, which got the change but has not been healthy on it (${blockedBy})`;
}

/** The key of a cluster-scoped resource starts with a slash. */
function displayName(key: string): string {
  return key.replace(/^\//, '');
}
