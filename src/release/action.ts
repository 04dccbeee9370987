// The release folder holds what the loop and its features know about one resource and its Helm release, as plain data
// and pure functions. Nothing here reads or writes the cluster.

import type { Wait } from '../api/reasons.ts';
import type { Failure, InventoryEntry, LastChange, ObjectRef, PendingApproval } from '../api/status.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { EventText } from '../kube/events.ts';
import type { Desired } from './desired.ts';
import type { DeployedRevision, Facts, Observation } from './observation.ts';
import type { Resource } from './resource.ts';

/** There is nothing to do now. */
export interface WaitAction {
  type: 'wait';
  /** What the release is waiting for, if anything. */
  wait?: Hold;
  /** The time at which the decision changes even if nothing else does. */
  until?: number;
}

/** The answer of a rule that has something to do, but not before this time. */
export function notBefore(until: number): WaitAction {
  return { type: 'wait', until };
}

/** What a hold can stop. `upkeep` is all that is done for a release without helm, and `health` all that judges its health. */
export type Work = 'deploy' | 'rollback' | 'deletion' | 'upkeep' | 'health';

/** A reason for which a release waits. */
export interface Hold extends Wait {
  stops: Work[];
  /** When it ends or changes by itself. */
  until?: number;
  /** A staged rollout cannot upgrade the release, and so does not go past its wave. It must stop `deploy` too. */
  blocksRollout?: boolean;
  /** The resource is not Ready meanwhile, even if its objects are healthy. */
  blocksReady?: boolean;
  /** How to end it. The command follows the message, and holds no secret. */
  approval?: { pending: PendingApproval; command: string };
}

/** A staged rollout asks for the holds of the newest change, and the loop for those of the change that is due. */
export type HoldInput = Facts & { desired: Desired; failures?: Observation['failures'] };

/** What an action did. Actions change the cluster but not the operator's memory: `nextState` applies their results. */
export interface ActionResult {
  /** Counted in the metrics. Bookkeeping actions have no outcome. */
  outcome?: 'success' | 'failure';
  events?: ResourceEvent[];
  /** Why the action failed, or why an uninstall has to be tried again. */
  failure?: Pick<Failure, 'reason' | 'message' | 'revision' | 'cause'>;
  /** The number of the revision that helm deployed. */
  deployedRevision?: number;
  /** That revision's release record, as helm sent it. */
  deployedRecord?: ReleaseRecord;
  /** For an upgrade, the number of its revision and the paths of the values that it changes. */
  changes?: { revision: number; paths: string[] };
  lastChange?: LastChange;
  /** Objects to name in status, because the records that name them are being deleted. */
  inventory?: InventoryEntry[];
  /** The whole new `status.retained`. */
  retained?: ObjectRef[];
  /** The check of the deployed revision has found that it stops using no data of the one before. */
  keepsAllData?: boolean;
  /** The change was not applied, because it needs a user's approval. */
  pendingApproval?: PendingApproval;
  /** Helm has uninstalled the release, although objects may still be terminating. */
  isUninstalled?: boolean;
  /** Nothing is left to do for a deleted resource except to remove the finalizer. */
  isCleanedUp?: boolean;
  /** The informer cache of release records turned out to lag. */
  historyIsStale?: boolean;
  /** Changes to what is remembered about the deployed revision. */
  deployed?: Partial<
    Pick<
      DeployedRevision,
      | 'objects'
      | 'hookOwner'
      | 'leftoversAreHandled'
      | 'claimsAreExpanded'
      | 'hasCapacity'
      | 'replacedPods'
      | 'refusedTest'
    >
  >;
  /** The resource as the API server returned it after the action wrote to it. */
  resource?: Resource;
  /** Status must be written before the next action. */
  writeStatusNow?: boolean;
  /** An error in the follow-up work of the action. It is thrown after the rest of the result has been applied. */
  error?: Error;
}

export interface ResourceEvent extends EventText {
  /** Skip the event if the last one with this reason had the same message, so that retries do not repeat it. */
  once?: boolean;
}

export function withEarlierEvents(events: ResourceEvent[] = [], result: ActionResult): ActionResult {
  return { ...result, events: [...events, ...(result.events ?? [])] };
}

/** Adds what follow-up work returns to an action's result. If that work fails, the result is not lost with it. */
export function withFollowUp(result: ActionResult, followUp: Promise<ActionResult | void>): Promise<ActionResult> {
  return followUp.then(
    (more) => ({ ...result, ...more, events: [...(result.events ?? []), ...(more?.events ?? [])] }),
    (error: Error) => ({ ...result, error }),
  );
}
