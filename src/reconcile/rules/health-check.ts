import { formatDuration } from '../../formats/duration.ts';
import { lastGoodOf, lastOwnOf } from '../../helm/history.ts';
import type { PendingHealthCheck, Revision } from '../../helm/revision.ts';
import type { ActionResult } from '../../release/action.ts';
import { describeHealthProblems } from '../../release/describe-objects.ts';
import { hasFailedObject, type Observation } from '../../release/observation.ts';

/** The health check that an upgrade starts: if the watch rolls back unhealthy upgrades, or a rollout or a stop depends on it. */
export function healthCheckFor({
  history,
  watch,
  next,
  rollout: { staged, keep },
}: Observation): PendingHealthCheck | undefined {
  const good = lastGoodOf(history);
  const isStop = !keep && !!next.path?.stops.length && (!next.isStopped || good?.healthCheck !== undefined);
  if (!good || !(watch.rollbackOnUnhealthy || staged || isStop)) return undefined;
  // A revision that has not passed its own health check is nothing to roll back to, so its fallback is passed on.
  const fallback = lastOwnOf(history)?.healthCheck?.fallback ?? good.number;
  return { fallback, staged: staged && { alreadyUnhealthy: staged.alreadyUnhealthy } };
}

/** The result for an upgrade whose objects have not become healthy in time. A rollback is then the next decision. */
export function failHealthCheck({ watch, live }: Observation, { number }: Revision): ActionResult {
  const problems = (live && describeHealthProblems(live)) ?? '';
  const message =
    live?.tests || hasFailedObject(live)
      ? problems
      : `Not healthy within ${formatDuration(watch.timeout)}: ${problems}`;
  return {
    failure: {
      reason: 'UpgradeError',
      message,
      revision: number,
      cause: watch.rollbackOnUnhealthy ? 'permanent' : undefined,
    },
    events: [{ type: 'Warning', reason: 'UpgradeError', message }],
  };
}
