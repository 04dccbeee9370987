import type { Wait } from '../api/reasons.ts';
import type { Failure, InventoryEntry, ObjectRef, PendingApproval } from '../api/status.ts';
import type { History } from '../helm/history.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { Inputs, Revision } from '../helm/revision.ts';
import type { EventText } from '../kube/events.ts';
import type { UnreadyPod } from '../objects/pods.ts';
import type { ObjectReport } from '../objects/tracked-object.ts';
import type { FunctionName } from '../watches/functions.ts';
import type { Operation } from '../watches/operations.ts';
import type { DeployedRevision, Tests } from './observation.ts';
import type { RunSummary } from './runs/run-summary.ts';
import type { Resource } from './resource.ts';

/** One step towards the desired release. Each type has its code in src/reconcile/actions. */
export type Action =
  | WaitAction
  | { type: 'add-finalizer' }
  | { type: 'remove-finalizer' }
  /** Label a release that somebody else made as ours. */
  | { type: 'adopt'; revision: Revision }
  /** Mark a revision as failed that a crashed helm process left pending. */
  | { type: 'unlock'; revision: Revision }
  /** Mark one of two deployed revisions as superseded. */
  | { type: 'supersede'; revision: Revision; by: Revision }
  /** Deal with the objects that only these earlier revisions had: delete those of failed ones, and retain data. */
  | { type: 'handle-leftovers'; earlier: Revision[] }
  /** Expand the claims that are smaller than the claim templates of this new revision. */
  | { type: 'expand-claims'; revision: Revision }
  /** Delete release records to keep within `maxHistory`. */
  | { type: 'prune-history'; revisions: Revision[] }
  /** Store the watch's `generatedValues` that the release does not have yet. */
  | { type: 'generate-values' }
  /** Call one of the watch's functions, and store its answer. */
  | { type: 'call-function'; name: FunctionName }
  | { type: 'install' }
  | { type: 'upgrade' }
  | { type: 'rollback'; to: Revision }
  /** Record that an upgrade did not become healthy within the timeout. */
  | { type: 'fail-health-check'; revision: Revision }
  /** Record that an upgrade has been seen healthy. */
  | { type: 'mark-verified'; revision: Revision }
  /** Update a record's labels when the same values now come from another layer or source. */
  | { type: 'relabel'; revision: Revision; inputs: Inputs }
  /** Restore drifted objects, and correct their owner references. */
  | { type: 'repair'; reports: ObjectReport[] }
  /** Take the resource's owner reference off objects that must outlive it. */
  | { type: 'remove-owner-references'; reports: ObjectReport[] }
  /** Take off the `keep` resource policy that protected these objects during an upgrade. */
  | { type: 'remove-added-policy'; reports: ObjectReport[] }
  /** Add or remove the resource's owner reference on the objects that hooks made. */
  | { type: 'set-hook-owners' }
  /** Delete a pod that blocks its StatefulSet. */
  | { type: 'replace-pod'; pod: UnreadyPod; of: ObjectRef }
  /** Create the next object of the chart's tests. */
  | { type: 'start-test'; test: Tests & { state: 'due' } }
  /** Record that the chart's tests have passed. */
  | { type: 'mark-tested'; revision: Revision; disposable: ObjectRef[] }
  /** If the runs `follow` a revision, its record then says that no more are due. */
  | { type: 'create-runs'; runs: NewRun[]; follow?: Revision }
  /** Give a pending run its turn. It takes over the workloads that the failed run `continues` left scaled down. */
  | { type: 'start-run'; run: RunSummary; operation: Operation; revision: Revision; continues?: RunSummary }
  /** Delete finished runs to keep within `keep`. */
  | { type: 'prune-runs'; runs: RunSummary[] }
  /** Leave the release of a deleted resource running. */
  | { type: 'orphan' }
  | { type: 'uninstall' };

/** A run that a trigger asks for. */
export interface NewRun {
  name: string;
  operation: string;
  trigger: string;
}

/** There is nothing to do now. */
export interface WaitAction {
  type: 'wait';
  /** What the release is waiting for, if anything. */
  wait?: Wait;
  /** The time at which the decision changes even if nothing else does. */
  until?: number;
}

/** What an action did. Actions change the cluster but not the operator's memory: `nextState` applies their results. */
export interface ActionResult {
  /** Counted in the metrics. Bookkeeping actions have no outcome. */
  outcome?: 'success' | 'failure';
  events?: ResourceEvent[];
  /** Why the action failed, or why an uninstall has to be tried again. */
  failure?: Pick<Failure, 'reason' | 'message' | 'revision' | 'cause'>;
  /** The number of the revision that helm deployed. */
  deployedRevision?: number;
  /** That revision's release record, as helm printed it. */
  deployedRecord?: ReleaseRecord;
  /** For an upgrade, the number of its revision and the paths of the values that it changes. */
  changes?: { revision: number; paths: string[] };
  /** Objects to name in status, because the records that name them are being deleted. */
  inventory?: InventoryEntry[];
  /** The whole new `status.retained`. */
  retained?: ObjectRef[];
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
      | 'hooksAreOwned'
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

/** A function's command counts towards the same limit of processes. */
export function needsHelm({ type }: Action, history: History): boolean {
  if (type === 'uninstall') return history.length > 0;
  return ['install', 'upgrade', 'rollback', 'adopt', 'generate-values', 'call-function'].includes(type);
}
