import type { Inputs } from '../helm/revision.ts';
import type { RolloutPolicy } from '../watches/watch.ts';
import type { Member, MemberState } from './member.ts';

/** Releases that a rollout has harmed get the next change first, since it may be the fix. Unhealthy ones go last. */
const HEALTH_ORDER: Member['health'][] = ['failedInRollout', 'healthy', 'unhealthy'];
/** A release in one of these states has, or may have, an unproven change. It takes one of the `maxConcurrent` slots. */
const HOLDS_SLOT: MemberState[] = ['progressing', 'failed', 'inconclusive', 'unknown'];

/** What a staged rollout does next. */
export interface RolloutPlan {
  /** The keys of the waiting releases that may be upgraded now. */
  admitted: string[];
  /** The keys of the failed releases, if they have halted the rollout. */
  haltedBy: string[];
  /** The releases that keep all waiting ones from starting, although the rollout has not halted. */
  blockedBy: Member[];
  /** Some release is healthy on the change. */
  isProven: boolean;
  /** While the rollout is unfinished, new resources are installed from these earlier inputs, and then wait their turn. */
  inputsForNewReleases?: Inputs;
  /** By the digest of a chart, what a release runs with it. A new resource that stays behind starts with the same. */
  inputsByChart?: Map<string, Inputs>;
  /** Some release waits for the change. */
  isUnderWay?: boolean;
  /** A release that cannot be read may run earlier inputs, so new resources must not get the unproven change yet. */
  mayHaveEarlierInputs?: boolean;
}

/** Decides which releases of a kind may get the change next. Only success frees a slot or finishes a wave. */
export function planRollout(reported: readonly Member[], policy: RolloutPolicy): RolloutPlan {
  const isUnderWay = reported.some(({ state }) => state === 'waiting');
  const members = isUnderWay ? withTrials(reported, policy) : reported;
  const proven = new Set(
    members.flatMap(({ state, health, target }) => (state === 'done' && health === 'healthy' ? target : [])),
  );
  // A release that was unhealthy anyway stops mattering once another release has shown that the change works.
  const isFinished = ({ state, target }: Member): boolean =>
    state === 'done' || state === 'skipped' || (state === 'inconclusive' && proven.has(target));
  const unfinished = members.filter((member) => !isFinished(member));
  const isProven = proven.size > 0 && unfinished.every(({ state }) => state !== 'inconclusive');
  const inState = (...states: MemberState[]): Member[] => unfinished.filter(({ state }) => states.includes(state));
  const currentWave = unfinished.reduce((lowest, { wave }) => Math.min(lowest, wave), Infinity);
  const slots = slotCount(policy, members.length);
  const [failed, waiting] = [inState('failed'), inState('waiting')];

  const onlyFailuresLeftInWave = unfinished.every(({ wave, state }) => wave > currentWave || state === 'failed');
  const isHalted =
    failed.length >= Math.min(policy.maxFailures, slots) || (onlyFailuresLeftInWave && waiting.length > 0);
  const freeSlots = isHalted ? 0 : Math.max(0, slots - inState(...HOLDS_SLOT).length);
  const candidates = freeSlots > 0 ? waiting.filter(({ wave }) => wave === currentWave) : [];
  const admitted = candidates.sort(byUpgradeOrder).slice(0, freeSlots);

  const isMoving = admitted.length > 0 || inState('progressing').some(({ blockedBy }) => !blockedBy);
  const isBlocked = !isHalted && !isMoving && waiting.length > 0;
  const blockers = isBlocked ? inState('blocked', 'unknown', 'inconclusive', 'progressing') : [];

  const isInLastWave = currentWave >= policy.waves.length;
  const hasReleasesToGo = inState('waiting', 'progressing').length > 0;
  const isOver = isProven && isInLastWave && !(isHalted || hasReleasesToGo);
  return {
    admitted: admitted.map(({ key }) => key),
    haltedBy: isHalted ? failed.map(({ key }) => key).sort() : [],
    blockedBy: blockers.filter(({ wave, state }) => wave === currentWave || HOLDS_SLOT.includes(state)).sort(byKey),
    isProven,
    inputsForNewReleases: isOver ? undefined : previousInputsOf(unfinished),
    inputsByChart: new Map(members.flatMap(({ previous }) => (previous ? [[previous.chart, previous]] : []))),
    isUnderWay,
    mayHaveEarlierInputs: !isProven && members.some(({ isHistoryUnknown }) => isHistoryUnknown),
  };
}

/** Gives each release that is done the state that it counts as, considering how it has fared since. */
function withTrials(members: readonly Member[], { waves }: RolloutPolicy): Member[] {
  const soaked = new Set(members.flatMap(({ trial, wave }) => (trial === 'soaked' ? wave : [])));
  const hasBegun = ({ trial, state }: Member): boolean => state === 'progressing' || (!!trial && trial !== 'stopped');
  const lastBegun = members.reduce((last, member) => (hasBegun(member) ? Math.max(last, member.wave) : last), 0);
  return members.map((member): Member => {
    const { trial, wave } = member;
    if (!trial || trial === 'soaked') return member;
    if (trial === 'failing') return { ...member, state: 'failed', previous: undefined };
    if (trial === 'stopped') return { ...member, state: 'blocked', blockedBy: 'UpgradeStopped' };
    if (trial === 'pending' || (!soaked.has(wave) && wave >= lastBegun))
      return { ...member, state: 'progressing', previous: undefined };
    // In a large fleet some release is always restarting. It takes a slot meanwhile, but holds no later wave.
    return trial === 'unhealthy'
      ? { ...member, state: 'progressing', wave: waves.length, previous: undefined }
      : member;
  });
}

/** The inputs from before the change. A healthy release of the last wave has those that were tested most. */
export function previousInputsOf(members: readonly Member[]): Inputs | undefined {
  const isUnhealthy = ({ health }: Member): number => Number(health === 'unhealthy');
  let best: Member | undefined;
  for (const member of members.filter(({ previous }) => previous)) {
    const order = best && (isUnhealthy(member) - isUnhealthy(best) || best.wave - member.wave || byKey(member, best));
    if (order === undefined || order < 0) best = member;
  }
  return best?.previous;
}

function slotCount({ maxConcurrent }: RolloutPolicy, releases: number): number {
  if ('count' in maxConcurrent) return maxConcurrent.count;
  return Math.max(1, Math.floor((releases * maxConcurrent.percent) / 100));
}

function byUpgradeOrder(left: Member, right: Member): number {
  return HEALTH_ORDER.indexOf(left.health) - HEALTH_ORDER.indexOf(right.health) || byKey(left, right);
}

function byKey(left: Member, right: Member): number {
  return left.key < right.key ? -1 : 1;
}
