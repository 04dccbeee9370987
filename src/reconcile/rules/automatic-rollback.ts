import { approvalCommandOf, irreversibleVersionOf, tokenOf } from '../../data/approval.ts';
import { hasData } from '../../data/retained.ts';
import { lastGoodOf } from '../../helm/history.ts';
import type { Revision } from '../../helm/revision.ts';
import { describe } from '../../objects/manifest.ts';
import type { Hold, HoldInput } from '../../release/action.ts';
import { isMadeFrom } from '../../release/desired.ts';
import { deadlineOf, followsRollbackTo, workloadProblemsOf } from '../../release/observation.ts';

/** The revision to go back to after a failure, if the watch asks for rollbacks. */
export function automaticRollbackTarget({
  history,
  live,
  watch,
  desired,
  failures,
  status,
}: HoldInput): Revision | undefined {
  const latest = history.at(-1);
  const good = lastGoodOf(history);
  if (!latest || !good || !failures) return undefined;
  if (failures.healthCheck && watch.rollbackOnUnhealthy) {
    // It may have recovered while its rollback was held.
    if (live?.reports.every(({ healthProblem }) => !healthProblem) && live.tests?.state !== 'failed') return undefined;
    return history.find(({ number }) => number === good.healthCheck?.fallback);
  }
  if (latest.status !== 'failed' || !watch.rollbackOnFailure) return undefined;
  // An upgrade that a crash interrupted is run again instead. A rollback would delete what it created.
  const wasInterrupted = latest.origin === 'deploy' && failures.deploy === undefined;
  const mayStillBeDesired = !desired.payload && status.lastFailure?.revision !== latest.number;
  return wasInterrupted && (isMadeFrom(latest, desired.inputs) || mayStillBeDesired) ? undefined : good;
}

/** A rollback after a failure waits if the earlier version would meet data that the new one has changed, or is changing. */
export function automaticRollbackHold(input: HoldInput): Hold | undefined {
  const { history, watch, live, resource, annotations, retained, ownership, now } = input;
  const [latest, target] = [history.at(-1), ownership.type === 'ours' && automaticRollbackTarget(input)];
  if (!latest || !target || followsRollbackTo(input)) return undefined;
  const token = tokenOf([resource.metadata.uid, latest.uid, target.number]);
  const past = irreversibleVersionOf(watch, history, target.inputs?.chartVersion);
  const holdsData =
    live && (live.deployed.usesClaims || hasData([], watch, retained)) && watch.dataProtection !== 'off';
  const starting = holdsData
    ? workloadProblemsOf(live).find(({ pods }) => pods === 'running' || pods === 'unknown')
    : undefined;
  if ((!past && !starting) || annotations.approve === token) return undefined;

  const cause =
    starting && !past
      ? `${describe(starting.object.ref)} has a pod that runs and has not failed, and may be migrating data. The release goes on by itself if that pod becomes ready or fails`
      : `version ${past} may have changed the data, as its entry in upgrades says`;
  const deadline = deadlineOf(latest, input);
  // Right after helm has failed, the new pods are still starting.
  const isLasting = past !== undefined || now >= deadline;
  return {
    reason: 'ApprovalRequired',
    message: `Revision ${latest.number} has failed, and is not rolled back, because ${cause}. Correct the spec, set the annotation chartwright.io/retry to try again, or approve the rollback to revision ${target.number} with:`,
    approval: { pending: { token, objects: [], goesBackPast: past }, command: approvalCommandOf(input, token) },
    stalled: isLasting,
    until: isLasting ? undefined : deadline,
    stops: ['rollback'],
  };
}
