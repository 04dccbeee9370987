// The rules folder is the pure part of the loop: what the release should be, what holds it, what to do next, and what
// status says. The operator and `chartwright diff` share it.
import { decideExpansion, decideLeftovers } from '../../data/decide-data.ts';
import { decideRecreation } from '../../data/missing.ts';
import { decideIdleCalls, decideValuesCall, lacksValuesAnswer } from '../../functions/decide-calls.ts';
import { isPending, lastGoodOf } from '../../helm/history.ts';
import { decideAfterRetry } from '../../operations/rules/after.ts';
import { decideRunBefore } from '../../operations/rules/before.ts';
import { decideRuns } from '../../operations/rules/decide-runs.ts';
import { notBefore, type WaitAction } from '../../release/action.ts';
import { nextTryAt } from '../../release/failure.ts';
import { followsRollbackTo, isInSync, type Observation } from '../../release/observation.ts';
import { awaitsAdoption } from '../../release/ownership.ts';
import { hasFinalizer, isDeleting } from '../../release/resource.ts';
import { rowOf, type Action } from '../actions/table.ts';
import { automaticRollbackTarget } from './automatic-rollback.ts';
import {
  decideHealth,
  decideOwnerRemoval,
  decideRelabel,
  decideRenderAgain,
  decideRereading,
  decideUpkeep,
  decideVerified,
} from './decide-upkeep.ts';
import { revisionsToPrune } from './history-limit.ts';
import { holdsOf, lockHold, requestedRevisionOf } from './holds.ts';

/** A rule answers with its action if that is due, or with the time at which it will be. */
type Rule = (observation: Observation) => Decision | undefined;

export type Decision = Action | WaitAction;

/** The first action that is due, and that no hold stops, is the one to run. */
const RULES: Rule[] = [
  decideFinalizer,
  decideOwnerRemoval,
  decideUnlock,
  // What earlier revisions have left comes before helm runs again, which would hide the need for it.
  decideExpansion,
  decideLeftovers,
  decideHistoryPruning,
  decideRecreation,
  decideRollback,
  decideValuesCall,
  decideDeploy,
  decideUpkeep,
  decideVerified,
  decideHealth,
  decideRelabel,
  // This comes first, because rendering again marks the annotation as handled.
  decideAfterRetry,
  decideRenderAgain,
  decideRuns,
  // An object that changes all the time must not keep a function's answer from being deployed.
  decideIdleCalls,
  decideRereading,
  ({ rollout }) => (rollout.until ? notBefore(rollout.until) : undefined),
];

/** Nothing else is done to a release that is not ours yet. */
const ADOPTION_RULES: Rule[] = [decideFinalizer, decideUnlock, decideValuesCall, decideDeploy];

const DELETION_RULES: Rule[] = [decideDeletion, decideRuns];

/**
 * Chooses the one next action for a resource. If there is none, the first of its holds is what it waits for. `failed` are
 * the actions that have thrown an error in this reconcile.
 */
export function decide(observation: Observation, failed: Action['type'][] = []): Decision {
  const holds = holdsOf(observation);
  const times = holds.map(({ until }) => until);
  for (const rule of rulesFor(observation)) {
    const decision = rule(observation);
    if (decision?.type === 'wait') times.push(decision.until);
    if (!decision || decision.type === 'wait' || failed.includes(decision.type)) continue;
    // Only the earlier records name what is left of them.
    if (decision.type === 'prune-history' && failed.includes('handle-leftovers')) continue;
    const { work = [], followsRuns } = rowOf(decision);
    if (holds.some(({ stops }) => work.some((each) => stops.includes(each)))) continue;
    return (followsRuns && decideRunBefore(observation)) || decision;
  }
  const until = Math.min(...times.map((time) => time ?? Infinity));
  return { type: 'wait', wait: holds[0], until: until === Infinity ? undefined : until };
}

function rulesFor({ resource, ownership }: Observation): Rule[] {
  if (isDeleting(resource)) return DELETION_RULES;
  if (ownership.type === 'conflict') return [];
  return awaitsAdoption(ownership) ? ADOPTION_RULES : RULES;
}

function decideFinalizer({ resource }: Observation): Action | undefined {
  return hasFinalizer(resource) ? undefined : { type: 'add-finalizer' };
}

function decideUnlock(observation: Observation): Action | undefined {
  const latest = observation.history.at(-1);
  return latest && isPending(latest) && !lockHold(observation) ? { type: 'unlock', revision: latest } : undefined;
}

function decideHistoryPruning({
  history,
  watch,
  annotations,
  isPruningDue,
  ownership,
}: Observation): Action | undefined {
  const overLimit = isPruningDue && ownership.type === 'ours' ? revisionsToPrune(history, watch.maxHistory) : [];
  const revisions = overLimit.filter(({ number }) => number !== annotations.rollbackTo);
  return revisions.length > 0 ? { type: 'prune-history', revisions } : undefined;
}

function decideRollback(observation: Observation): Decision | undefined {
  const { ownership, failures, watch, now } = observation;
  if (ownership.type !== 'ours') return undefined;
  const to = followsRollbackTo(observation) ? requestedRevisionOf(observation) : automaticRollbackTarget(observation);
  const at = nextTryAt(failures.rollback, watch.retries);
  return to && (at <= now ? { type: 'rollback', to } : notBefore(at));
}

/** Whether to adopt, install or upgrade. */
function decideDeploy(observation: Observation): Decision | undefined {
  const { history, ownership, desired, failures, own, watch, rollout, now } = observation;
  const adopted = ownership.type === 'adoptable' ? history.at(-1) : undefined;
  if (followsRollbackTo(observation) || lacksValuesAnswer(observation)) return undefined;
  if (!desired.payload || (!adopted && isInSync(observation))) {
    const { nextWindow } = rollout.status ?? {};
    return nextWindow ? notBefore(Date.parse(nextWindow)) : undefined;
  }
  const at = nextTryAt(failures.deploy, watch.retries);
  if (at > now) return notBefore(at);
  if (own?.notGenerated.length) return { type: 'generate-values' };
  return adopted ? { type: 'adopt', revision: adopted } : { type: lastGoodOf(history) ? 'upgrade' : 'install' };
}

function decideDeletion(observation: Observation): Decision | undefined {
  const { resource, ownership, deletionPolicy, history, watch, failures, now } = observation;
  if (!hasFinalizer(resource)) return undefined;
  const isOthers = ownership.type === 'conflict' || awaitsAdoption(ownership);
  if (observation.isCleanedUp || isOthers) return { type: 'remove-finalizer' };
  const at = nextTryAt(failures.uninstall, Infinity);
  if (at > now) return notBefore(at);
  if (deletionPolicy === 'orphan') return { type: 'orphan' };
  // Helm can uninstall a pending release, but cannot render the steps of an operation for it.
  const mustBeUnlocked = watch.operations.length > 0 && history.at(-1)?.status.startsWith('pending-');
  return (mustBeUnlocked && decideUnlock(observation)) || { type: 'uninstall' };
}
