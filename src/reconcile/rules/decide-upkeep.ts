// What is left to do for a deployed release when helm need not run.
import { isMissingData } from '../../data/missing.ts';
import { canonicalJson } from '../../formats/json.ts';
import { lacksValuesAnswer } from '../../functions/decide-calls.ts';
import type { Revision } from '../../helm/revision.ts';
import { decideTests } from '../../operations/rules/follow-ups.ts';
import { notBefore, type WaitAction } from '../../release/action.ts';
import {
  deadlineOf,
  hasFailedObject,
  isHealthy,
  isInSync,
  type LiveRelease,
  type Observation,
} from '../../release/observation.ts';
import type { Action } from '../actions/table.ts';

const REREAD_MS = 10_000;

/** The live release, if its revision is the latest, is deployed, and is ours. */
function settledOf({ history, live, ownership }: Observation): LiveRelease | undefined {
  return history.at(-1)?.status === 'deployed' && ownership.type === 'ours' ? live : undefined;
}

export function decideOwnerRemoval({ live }: Observation): Action | undefined {
  if (!live) return undefined;
  const reports = live.reports.filter(
    ({ ownerProblem, repairDelay }) => ownerProblem === 'unwanted' && !repairDelay?.error,
  );
  if (reports.length > 0) return { type: 'remove-owner-references', live, reports };
  const { hooks, hookOwner } = live.deployed;
  const hasOtherOwner = hooks.length > 0 && canonicalJson(hookOwner) !== canonicalJson(live.owner);
  return hasOtherOwner ? { type: 'set-hook-owners', live } : undefined;
}

export function decideUpkeep(observation: Observation): Action | WaitAction | undefined {
  const { watch } = observation;
  const live = settledOf(observation);
  if (!live) return undefined;
  const repairable = live.reports.filter(
    (report) =>
      report.ownerProblem ||
      (report.drift.length > 0 && watch.drift.mode === 'repair' && !isMissingData(report, watch)),
  );
  const reports = repairable.filter(({ repairDelay }) => !repairDelay);
  if (reports.length > 0) return { type: 'repair', live, reports };
  return notBefore(Math.min(...repairable.map(({ repairDelay }) => repairDelay?.until ?? Infinity)));
}

/** A health check passes for good the first time that the objects are healthy, so a later outage never rolls back. */
export function decideVerified(observation: Observation): Action | undefined {
  const live = settledOf(observation);
  return live?.revision.healthCheck && isHealthy(live) ? { type: 'mark-verified', revision: live.revision } : undefined;
}

export function decideHealth(observation: Observation): Action | WaitAction | undefined {
  const live = settledOf(observation);
  if (!live) return undefined;
  const action =
    decidePodReplacement(live) ?? decideTests(live) ?? decideHealthCheckFailure(observation, live.revision);
  // At the deadline, status changes from Progressing to Unhealthy.
  const deadline = deadlineOf(live.revision, observation);
  const healthDeadline = !isHealthy(live) && deadline > observation.now ? deadline : Infinity;
  return action ?? notBefore(Math.min(healthDeadline, live.tests?.state === 'running' ? live.tests.checkAt : Infinity));
}

function decidePodReplacement(live: LiveRelease): Action | undefined {
  const { reports, deployed, revision } = live;
  for (const { object, outdatedPods = [] } of reports) {
    // After an upgrade, a pod that is only slow may be migrating data, so it is deleted only if it reports a problem.
    const stuck = outdatedPods.filter(({ problem }) => problem || revision.origin === 'rollback');
    const pod = stuck.find(({ uid }) => !deployed.replacedPods?.includes(uid));
    if (pod) return { type: 'replace-pod', live, pod, of: object.ref };
  }
  return undefined;
}

function decideHealthCheckFailure(observation: Observation, latest: Revision): Action | undefined {
  const { annotations, failures, watch, live, now } = observation;
  if (!latest.healthCheck || annotations.rollbackTo !== undefined || failures.healthCheck) return undefined;
  // If no rollback follows, recording this would only overwrite the failure of a later edit, and reset its retries.
  if (failures.deploy && !watch.rollbackOnUnhealthy) return undefined;
  // Each test has a timeout of its own, so that an operator that was down does not fail a test that it never started.
  const hasFailed = live?.tests ? live.tests.state === 'failed' : now >= deadlineOf(latest, observation);
  return hasFailed || hasFailedObject(live) ? { type: 'fail-health-check', revision: latest } : undefined;
}

export function decideRelabel(observation: Observation): Action | undefined {
  const latest = settledOf(observation)?.revision;
  const { inputs } = observation.desired;
  if (!latest || !inputs || !isInSync(observation) || lacksValuesAnswer(observation)) return undefined;
  const isOutdated = (['spec', 'watchValues', 'source'] as const).some(
    (part) => latest.inputs?.[part] !== inputs[part],
  );
  return isOutdated ? { type: 'relabel', revision: latest, inputs } : undefined;
}

export function decideRenderAgain(observation: Observation): Action | undefined {
  const { annotations, handledRetry, desired } = observation;
  const live = settledOf(observation);
  const isAsked = annotations.retry !== undefined && annotations.retry !== handledRetry;
  return live && isAsked && desired.payload && isInSync(observation) ? { type: 'render-again', live } : undefined;
}

/** No watch tells when an object can be read again. */
export function decideRereading({ live, now }: Observation): WaitAction | undefined {
  return live?.reports.some(({ isUnread }) => isUnread) ? notBefore(now + REREAD_MS) : undefined;
}
