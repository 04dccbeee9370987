// The operations that come `after` an install or an upgrade, as far as Ready and a rollout wait for them.
import { LOG_INTRODUCTION } from '../../api/runs.ts';
import { hasSucceeded, lastGoodOf } from '../../helm/history.ts';
import type { Hold, HoldInput } from '../../release/action.ts';
import type { RunSummary } from '../../release/feature-facts.ts';
import { isHealthy, isInSync, type Facts, type Observation } from '../../release/observation.ts';
import type { OperationAction } from './action.ts';
import { runNameOf } from './run-summary.ts';

/** A run that follows the running revision. Without a phase, it has yet to be created. */
type AfterRun = Pick<RunSummary, 'operation' | 'name' | 'trigger' | 'message'> & Partial<Pick<RunSummary, 'phase'>>;

/**
 * The first such run that has not succeeded. A later run of the same operation that has, makes up for a failed one. An edit
 * of the spec does not, but another chart does.
 */
export function afterRunOf({ history, runs, watch }: Facts): AfterRun | undefined {
  const revision = lastGoodOf(history);
  if (!revision || !runs) return undefined;
  const succeeded = history.filter(hasSucceeded);
  const { createdAt } =
    succeeded[succeeded.findLastIndex(({ inputs }) => inputs?.chart !== revision.inputs?.chart) + 1] ?? revision;
  for (const { name: operation, after, affectsReady } of watch.operations) {
    if (!affectsReady || after.length === 0) continue;
    if (after.some((each) => revision.followUps?.includes(each))) return { operation, name: '' };
    const own = runs.all.filter((run) => run.operation === operation && run.createdAt >= createdAt);
    const run = own.findLast(({ trigger, phase }) => phase === 'Succeeded' || trigger?.startsWith('after'));
    if (run && run.phase !== 'Succeeded' && !run.isDeleting) return run;
  }
  return undefined;
}

export function afterRunHold(input: HoldInput): Hold | undefined {
  const run =
    input.live && isHealthy(input.live) && isInSync(input) && input.runs?.isServed ? afterRunOf(input) : undefined;
  if (!run) return undefined;
  const { operation, name, phase, message = '' } = run;
  if (phase !== 'Failed')
    return {
      reason: 'OperationRunning',
      message: `The operation ${operation} follows the change, and has not ended`,
      blocksReady: true,
      stops: [],
    };
  // The log of a Job is only for those who may read the run.
  const [cause] = message.split(LOG_INTRODUCTION);
  return {
    reason: 'OperationFailed',
    message:
      `The change is deployed, but ${operation} failed in the run ${name}. Set the annotation chartwright.io/retry to any new text to run it again, or delete the run to go on without it. ${cause}`.trim(),
    stalled: true,
    stops: [],
  };
}

export function decideAfterRetry(observation: Observation): OperationAction | undefined {
  const {
    annotations: { retry },
    handledRetry,
    history,
    runs,
  } = observation;
  const run = retry !== undefined && retry !== handledRetry ? afterRunOf(observation) : undefined;
  if (run?.phase !== 'Failed') return undefined;
  const name = runNameOf(observation, run.operation, [lastGoodOf(history)?.uid, retry]);
  if (runs?.all.some((other) => other.name === name)) return undefined;
  return { type: 'create-runs', runs: [{ name, operation: run.operation, trigger: run.trigger ?? '' }] };
}
