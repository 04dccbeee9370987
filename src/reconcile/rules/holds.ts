// Every reason for which a release waits. `decide` runs no action that a hold stops, status shows the first hold, and a
// staged rollout counts a release as blocked by the first that says so.
import type { Reason } from '../../api/reasons.ts';
import { approvalHold } from '../../data/approval.ts';
import { dataMissingHold } from '../../data/missing.ts';
import { idleFunctionHold, valuesFunctionHold } from '../../functions/decide-calls.ts';
import { hasSucceeded, isPending } from '../../helm/history.ts';
import type { Revision } from '../../helm/revision.ts';
import { afterRunHold } from '../../operations/rules/after.ts';
import { runBeforeHold, runCrdHold, runHold } from '../../operations/rules/holds.ts';
import type { Hold, HoldInput, Work } from '../../release/action.ts';
import { deadlineOf, followsRollbackTo, type Facts } from '../../release/observation.ts';
import { isDeleting } from '../../release/resource.ts';
import { automaticRollbackHold } from './automatic-rollback.ts';

const ALL_WORK: Work[] = ['deploy', 'rollback', 'upkeep'];

/** Those come first that a user has to know about before the later ones matter. */
const HOLDS: ((input: HoldInput) => Hold | undefined)[] = [
  conflictHold,
  // A run goes on even while the resource is paused, and its workloads may be down.
  runHold,
  annotationHold,
  pauseHold,
  lockHold,
  mislabelledHold,
  // The change that waits may be the way out of missing data, and status has room for one token.
  approvalHold,
  dataMissingHold,
  rollbackToHold,
  automaticRollbackHold,
  // From here on, in the order in which a change needs them: its values, its chart, its dependencies and its backup.
  valuesFunctionHold,
  inputsHold,
  dependencyHold,
  runBeforeHold,
  // These stop nothing that is due, and only say why something else does not happen.
  afterRunHold,
  newerInputsHold,
  runCrdHold,
  idleFunctionHold,
];

/** For a resource that is being deleted, only what stops the deletion counts. */
export function holdsOf(input: HoldInput): Hold[] {
  const holds = HOLDS.flatMap((hold) => hold(input) ?? []);
  return isDeleting(input.resource) ? holds.filter(({ stops }) => stops.includes('deletion')) : holds;
}

/** What keeps the release from being installed or upgraded, other than a rollout. */
export function obstacleOf(facts: Facts): Reason | undefined {
  const reason = holdsOf({ ...facts, desired: facts.newest }).find(({ blocksRollout }) => blocksRollout)?.reason;
  // The annotation blocks a rollout from the moment that it is set, and not only once the rollback is done.
  return reason ?? (facts.annotations.rollbackTo === undefined ? undefined : 'HeldAtRevision');
}

function conflictHold({ ownership }: Facts): Hold | undefined {
  if (ownership.type !== 'conflict') return undefined;
  return { reason: 'ReleaseConflict', message: ownership.message, stalled: true, stops: ALL_WORK };
}

function annotationHold({ annotations: { errors }, deletionPolicy }: Facts): Hold | undefined {
  if (errors.length === 0) return undefined;
  const message = `${errors.join('; ')}. Nothing is changed until that is corrected`;
  const stops: Work[] = deletionPolicy ? ALL_WORK : [...ALL_WORK, 'deletion'];
  return { reason: 'InvalidAnnotation', message, stalled: true, blocksRollout: true, stops };
}

function pauseHold({ annotations }: Facts): Hold | undefined {
  if (!annotations.paused) return undefined;
  return {
    reason: 'Paused',
    message: 'Paused by the annotation chartwright.io/paused',
    blocksRollout: true,
    stops: ALL_WORK,
  };
}

/**
 * Our helm never runs on a release while a decision is made. So a pending revision with our operator ID means that our
 * helm process crashed. Anybody else's helm may still be working, and is given until the timeout.
 */
export function lockHold(facts: Facts): Hold | undefined {
  const { history, operatorId, resource, status, deletionPolicy, now } = facts;
  const latest = history.at(-1);
  if (!latest || !isPending(latest)) return undefined;
  const hasOurLabels = latest.origin !== 'foreign' && latest.operatorId === operatorId;
  // An uninstall makes no new revision, so our labels do not tell who started it.
  const isUninstall = latest.status === 'uninstalling';
  const isUninstallByHand = isUninstall && !isDeleting(resource) && !!status.deployedRelease;
  const until = deadlineOf(latest, facts);
  if ((hasOurLabels && !isUninstallByHand) || now >= until) return undefined;
  const message = `Revision ${latest.number} is ${latest.status} under another helm process. It is left alone until ${new Date(until).toISOString()}`;
  const stops: Work[] = isUninstall || deletionPolicy === 'orphan' ? ALL_WORK : [...ALL_WORK, 'deletion'];
  return { reason: 'ReleaseLocked', message, until, stops };
}

function mislabelledHold({ history, ownership }: Facts): Hold | undefined {
  const secret = history.find(({ mislabelledSecret }) => mislabelledSecret)?.mislabelledSecret;
  if (!secret || ownership.type !== 'ours') return undefined;
  const message = `The label "version" of the release record ${secret} is not a number. Set it to the number of that revision, or delete the Secret if it is only a copy`;
  return { reason: 'ReconcileError', message, stalled: true, stops: ALL_WORK };
}

/** The revision that the `rollback-to` annotation names, or the rollback to it that is deployed. */
export function requestedRevisionOf({ history, annotations: { rollbackTo } }: Facts): Revision | undefined {
  // The wanted revision may itself be a rollback. A rollback to it is then labelled with the revision that both restore.
  const original = history.find(({ number }) => number === rollbackTo)?.restores ?? rollbackTo;
  const isWanted = ({ number, restores }: Revision): boolean => number === original || restores === original;
  const latest = history.at(-1);
  return latest?.status === 'deployed' && isWanted(latest) ? latest : history.filter(hasSucceeded).find(isWanted);
}

function rollbackToHold(facts: Facts): Hold | undefined {
  if (!followsRollbackTo(facts)) return undefined;
  const { history, annotations } = facts;
  const advice = 'Remove the annotation chartwright.io/rollback-to to go on';
  const revision = requestedRevisionOf(facts);
  const stops: Work[] = ['deploy', 'rollback'];
  if (revision?.status === 'deployed' && revision === history.at(-1))
    return { reason: 'HeldAtRevision', message: `Held at revision ${annotations.rollbackTo}. ${advice}`, stops };
  if (revision) return undefined;
  const known = history.filter(hasSucceeded).map(({ number }) => number);
  const message = `Revision ${annotations.rollbackTo} is not among those that worked (${known.join(', ') || 'none'}). ${advice}`;
  return { reason: 'RevisionNotFound', message, stalled: true, stops };
}

/** The chart or the values cannot be had. */
function inputsHold(input: HoldInput): Hold | undefined {
  const { desired, own, target, next } = input;
  if (desired.payload || !desired.wait || followsRollbackTo(input)) return undefined;
  // While the watch's own chart is missing, the rollout itself says what each release keeps.
  const lacksWatchChart = own !== undefined && !target.chart && !next.selection.isOwn;
  return { ...desired.wait, blocksRollout: !lacksWatchChart, stops: ['deploy'] };
}

function dependencyHold(facts: Facts): Hold | undefined {
  const { dependencyWait, deletionPolicy } = facts;
  if (!dependencyWait) return undefined;
  if (isDeleting(facts.resource)) return { ...dependencyWait, stops: deletionPolicy === 'orphan' ? [] : ['deletion'] };
  return followsRollbackTo(facts) ? undefined : { ...dependencyWait, blocksRollout: true, stops: ['deploy'] };
}

/** The release gets an earlier chart or earlier values than the watch has, as while it waits for its turn in a rollout. */
function newerInputsHold(input: HoldInput): Hold | undefined {
  const { payload, wait } = input.desired;
  return payload && wait && !followsRollbackTo(input) ? { ...wait, stops: [] } : undefined;
}
