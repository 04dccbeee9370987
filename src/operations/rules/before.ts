// The operations that come `before` an upgrade or a deletion.
import { isBelow } from '../../formats/version-range.ts';
import { lastGoodOf, type History } from '../../helm/history.ts';
import type { Inputs } from '../../helm/revision.ts';
import type { HoldInput } from '../../release/action.ts';
import { isMadeFrom } from '../../release/desired.ts';
import { attemptOf } from '../../release/failure.ts';
import type { RunSummary } from '../../release/feature-facts.ts';
import { followsRollbackTo, type Facts } from '../../release/observation.ts';
import { isDeleting } from '../../release/resource.ts';
import type { BeforeTrigger, Operation } from '../../watches/operations.ts';
import { upgradesBetween } from '../../watches/upgrades.ts';
import type { NewRun, OperationAction } from './action.ts';
import { runNameOf } from './run-summary.ts';

/** A change may wait for a maintenance window after its run, and must not go ahead on an old backup. */
const MAX_AGE_MS = 6 * 3_600_000;

/** A run that must succeed before a change. */
interface RequiredRun extends NewRun {
  /** The run of that name, if it exists. */
  found?: RunSummary;
}

/** The next run that an upgrade or a deletion has to wait for, if it does not exist yet. */
export function decideRunBefore(input: HoldInput): OperationAction | undefined {
  const [next] = openRunsOf(input);
  return next && { type: 'create-runs', runs: [next] };
}

/** The runs that the change which is due still has to wait for. */
export function openRunsOf(input: HoldInput): RequiredRun[] {
  const { resource, deletionPolicy, ownership, desired } = input;
  const isDue = isDeleting(resource) ? deletionPolicy !== 'orphan' : !followsRollbackTo(input);
  const required = isDue && ownership.type === 'ours' ? requiredRunsOf(input, desired.inputs) : [];
  return required.filter(({ found }) => found?.phase !== 'Succeeded');
}

/** The runs that the deletion of the resource, or else an upgrade to these inputs, has to wait for. */
export function requiredRunsOf(facts: Facts, inputs: Inputs | undefined): RequiredRun[] {
  const { annotations, runs, watch, now } = facts;
  const change = runs && (isDeleting(facts.resource) ? deletionOf(facts) : upgradeOf(facts, inputs));
  if (!change) return [];
  const requiredRunOf = ({ name: operation, before }: Operation): RequiredRun[] => {
    const trigger = change.runBefore?.includes(operation)
      ? 'chartUpgrade'
      : change.triggers.find((each) => before.includes(each));
    const { name, found } = runFor(runs.all, runNameOf(facts, operation, [change.cause, annotations.retry]), now);
    const isSkipped = [operation.toLowerCase(), name].some((each) => annotations.skipBefore.includes(each));
    return trigger && !isSkipped ? [{ name, operation, trigger: `before ${trigger}`, found }] : [];
  };
  return watch.operations.flatMap(requiredRunOf);
}

/** Whether the release is at a failed upgrade, at the rollback of one, or at one that has never been healthy. */
export function hasFailedUpgrade(history: History): boolean {
  const latest = history.at(-1);
  return latest?.status !== 'deployed' || latest.origin === 'rollback' || latest.healthCheck !== undefined;
}

/**
 * Each try of a failing upgrade gets a run, but only the one before the first try saw data that no try had touched. That
 * one stays for as long as the upgrade fails, or a run from a later try is kept.
 */
export function runBeforeFirstTryOf({ runs, history }: Facts, operation: string): RunSummary | undefined {
  const own = runs?.all.filter((run) => run.operation === operation && /^before .*upgrade$/i.test(run.trigger ?? ''));
  const first = own?.findLast(({ phase, followsFailedUpgrade }) => phase === 'Succeeded' && !followsFailedUpgrade);
  return hasFailedUpgrade(history) || own?.at(-1)?.followsFailedUpgrade ? first : undefined;
}

/** The last run for a change counts, unless it succeeded too long ago. A failure holds until `retry`, however old it is. */
function runFor(runs: RunSummary[], prefix: string, now: number): { name: string; found?: RunSummary } {
  const last = runs.findLast(({ name }) => name.startsWith(prefix));
  const completedAt = Date.parse(last?.completionTime ?? '');
  const isTooOld = last?.phase === 'Succeeded' && now - completedAt > MAX_AGE_MS;
  return isTooOld
    ? { name: `${prefix}-${(completedAt / 1000).toString(36)}` }
    : { name: last?.name ?? prefix, found: last };
}

interface Change {
  triggers: BeforeTrigger[];
  /** The operations that the entries of `upgrades` ask for. */
  runBefore?: string[];
  /** When this changes, an earlier run no longer counts. */
  cause: unknown;
}

function deletionOf({ history, runs }: Facts): Change | undefined {
  const hasUninstallBegun = history.at(-1)?.status.startsWith('uninstall');
  if (!lastGoodOf(history) || hasUninstallBegun || runs?.isTerminating) return undefined;
  return { triggers: ['delete'], cause: 'delete' };
}

function upgradeOf(
  { watch, history, resource, annotations, own }: Facts,
  inputs: Inputs | undefined,
): Change | undefined {
  const good = lastGoodOf(history);
  if (!good || !inputs || isMadeFrom(good, inputs)) return undefined;
  return {
    triggers: good.inputs?.chart === inputs.chart ? ['upgrade'] : ['chartUpgrade', 'upgrade'],
    runBefore: isBelow(good.inputs?.chartVersion ?? '', inputs.chartVersion)
      ? upgradesBetween(watch, good.inputs?.chartVersion, inputs.chartVersion).flatMap(({ runBefore }) => runBefore)
      : [],
    // An approval may come days after the run that preceded the request for it.
    cause: [good.number, attemptOf(inputs, undefined, own), resource.metadata.generation, annotations.approve],
  };
}
