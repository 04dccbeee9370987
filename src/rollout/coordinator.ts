import { isDeepStrictEqual } from 'node:util';
import type { RolloutPolicy } from '../watches/watch.ts';
import { planRollout, previousInputsOf, type RolloutPlan } from './gate.ts';
import type { Member, MemberState } from './member.ts';
import type { RolloutTarget } from './target.ts';

interface CoordinatorOptions {
  /** Asks for a reconcile of the resource with that key. */
  enqueue: (key: string) => void;
  onHalt: (failedReleases: string[]) => void;
}

/**
 * Collects the rollout state that each resource of one kind reports, and keeps the gate's plan up to date. It stores
 * nothing: after a restart the resources report again, and there is no plan until all of them have.
 */
export class RolloutCoordinator {
  private target?: RolloutTarget;
  private policy?: RolloutPolicy;
  private plan?: RolloutPlan;
  private unreported = new Set<string>();
  private readonly members = new Map<string, Member>();

  constructor(private readonly options: CoordinatorOptions) {}

  /** Whether every resource has reported its state for the current target. */
  get isComplete(): boolean {
    return this.target !== undefined && this.unreported.size === 0;
  }

  get haltedBy(): string[] {
    return this.plan?.haltedBy ?? [];
  }

  /** Undefined until every resource has reported, and for a caller that has seen another target. */
  planFor(target: RolloutTarget): RolloutPlan | undefined {
    return target.key === this.target?.key ? this.plan : undefined;
  }

  /** A new target discards all reports, so the caller must then reconcile every resource in `keys`. */
  setTarget(target: RolloutTarget, policy: RolloutPolicy | undefined, keys: Iterable<string>): void {
    // The wave of each release, and whether it has one, depends on the policy.
    if (target.key !== this.target?.key || !isDeepStrictEqual(policy?.waves, this.policy?.waves)) {
      this.reset();
      this.unreported = new Set(keys);
    }
    this.target = target;
    this.policy = policy;
    this.replan();
  }

  /** For when the resources of the kind are no longer known. */
  reset(): void {
    this.target = undefined;
    this.plan = undefined;
    this.members.clear();
  }

  /** A report for an earlier target is ignored, because its resource is about to be reconciled again. */
  report(target: RolloutTarget, member: Member): void {
    if (target.key !== this.target?.key || isDeepStrictEqual(this.members.get(member.key), member)) return;
    this.members.set(member.key, member);
    this.unreported.delete(member.key);
    this.replan();
  }

  /**
   * Gives an admitted release its slot before helm starts. Otherwise a release that comes earlier in the order could be
   * admitted in its place while helm runs.
   */
  markUpgrading(target: RolloutTarget, key: string): void {
    const member = this.members.get(key);
    if (member?.state === 'waiting') this.report(target, { ...member, state: 'progressing' });
  }

  remove(key: string): void {
    this.members.delete(key);
    this.unreported.delete(key);
    this.replan();
  }

  private replan(): void {
    // Without a staged rollout, a plan is needed only while the chart cannot be loaded, for new resources.
    if (!this.isComplete || (!this.policy && this.target?.chart)) return;
    const members = [...this.members.values()];
    const before = this.plan;
    const plan = this.policy && this.target?.chart ? planRollout(members, this.policy) : planWithoutChart(members);
    this.plan = plan;
    if (plan.haltedBy.length > 0 && !before?.haltedBy.length) this.options.onHalt(plan.haltedBy);
    for (const key of affectedBy(plan, before, members)) this.options.enqueue(key);
  }
}

/** Nobody is upgraded, and new resources get what the other releases run. */
function planWithoutChart(members: Member[]): RolloutPlan {
  return {
    admitted: [],
    haltedBy: [],
    blockedBy: [],
    isProven: false,
    inputsForNewReleases: previousInputsOf(members),
  };
}

/** The keys of the resources whose rollout decision or status may differ under the new plan. */
function affectedBy(plan: RolloutPlan, before: RolloutPlan | undefined, members: Member[]): string[] {
  const changed = (field: keyof RolloutPlan): boolean => !before || !isDeepStrictEqual(plan[field], before[field]);
  const affectsAll = changed('haltedBy') || changed('blockedBy');
  const affectedStates: MemberState[] = [];
  if (changed('inputsForNewReleases') || changed('mayHaveEarlierInputs')) affectedStates.push('new', 'blocked');
  if (changed('isProven')) affectedStates.push('inconclusive');
  const affected = members.filter(({ state, trial }) => {
    if (trial === 'failing') return changed('isUnderWay');
    return affectsAll ? state !== 'done' && state !== 'skipped' : affectedStates.includes(state);
  });
  const admittedBefore = new Set(before?.admitted);
  return [...affected.map(({ key }) => key), ...plan.admitted.filter((key) => !admittedBefore.has(key))];
}
