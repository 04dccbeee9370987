import { readAnnotations } from '../api/annotations.ts';
import type {
  Failure,
  FailureStatus,
  InventoryEntry,
  LastChange,
  ObjectRef,
  PendingApproval,
  ResourceStatus,
} from '../api/status.ts';
import { findCondition } from '../formats/conditions.ts';
import { canonicalJson } from '../formats/json.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { OutputValues } from '../objects/outputs.ts';
import type { SourceText } from '../values/sources.ts';
import type { FunctionFacts, FunctionFailures } from './feature-facts.ts';
import type { DeployedRevision } from './observation.ts';
import type { Resource } from './resource.ts';

/**
 * What the operator remembers about one resource between reconciles. Losing it in a restart costs only time, because
 * all that matters is also in the cluster. It is never modified: `nextState` returns a new one.
 */
export interface ResourceState {
  /** The failures that status shows, or is about to show. */
  readonly failures: FailureStatus;
  /** An install or upgrade that changed nothing and is retried without limit. Counting these in status would cost a write a try. */
  readonly renderFailure?: Failure;
  readonly uninstallFailure?: Failure;
  readonly functionFailures?: FunctionFailures;
  readonly pendingApproval?: PendingApproval;
  readonly retained: ObjectRef[];
  /** The generation at which the release failed because of its own spec, and not because of a rollout. */
  readonly failedOnOwnSpecAt?: number;
  readonly handledRetry: string;
  /** Since when every reconcile has ended with an error. */
  readonly failingSince?: number;
  readonly isCleanedUp: boolean;
  readonly isPruningDue: boolean;
  /** The informer cache may not show our last change to the release records yet, so they are listed instead. */
  readonly historyIsStale: boolean;
  /** The revision that helm has just deployed. A cache that shows it is not stale. */
  readonly expectedRevision?: number;
  /** That revision's release record, as helm sent it. It is dropped after the next observation. */
  readonly expectedRecord?: { record: ReleaseRecord; keepsAllData?: boolean };
  /** The runs that we have changed, and that are read from the API server until the informer cache shows the change. */
  readonly uncachedRuns?: string[];
  /** Kept from the last observation, so that nothing is read twice. */
  readonly cache: {
    deployed?: DeployedRevision;
    sources?: Map<string, SourceText>;
    outputs?: OutputValues;
    answers?: FunctionFacts;
  };
  /** What actions have found out for the next status write. */
  readonly pendingStatus: {
    inventory?: InventoryEntry[];
    changes?: Record<number, string[]>;
    lastChange?: LastChange;
    isUninstalled?: boolean;
  };
  /** Set if the CRD's schema prunes status: what we wrote, and as canonical JSON what the API server kept of it. */
  readonly prunedStatus?: { written: ResourceStatus; stored: string };
  readonly statusWrittenAt: number;
  /** The last message of each event reason that must not repeat. */
  readonly lastEvents?: Record<string, string>;
}

/** The state of a resource that this process has not seen before, rebuilt from its status. */
export function initialState({ metadata, status }: Resource): ResourceState {
  const { lastFailure, rollbackFailure, rolloutFailure, pendingApproval, retained = [] } = status ?? {};
  const failed = findCondition(status, 'ReleaseFailed');
  const isRolloutToBlame = rolloutFailure !== undefined && !rolloutFailure.alreadyUnhealthy;
  return {
    failures: { lastFailure, rollbackFailure, rolloutFailure },
    failedOnOwnSpecAt: failed?.status === 'True' && !isRolloutToBlame ? failed.observedGeneration : undefined,
    pendingApproval,
    retained,
    // Where status does not tell, as after a restore, the annotation may be of any age.
    handledRetry: status?.lastHandledRetry ?? readAnnotations(metadata.annotations).retry ?? '',
    isCleanedUp: false,
    isPruningDue: false,
    historyIsStale: false,
    cache: {},
    pendingStatus: {},
    statusWrittenAt: 0,
  };
}

/** The resource's status, including the fields that its CRD pruned from our last write. */
export function statusOf({ status }: Resource, { prunedStatus }: ResourceState): ResourceStatus {
  return prunedStatus && prunedStatus.stored === canonicalJson(status) ? prunedStatus.written : (status ?? {});
}
