import type { Condition } from '../formats/conditions.ts';
import type { JsonObject } from '../formats/json.ts';
import type { Reason } from './reasons.ts';

/** The types of the conditions that the operator sets. */
export const OWN_CONDITIONS = [
  'Initialized',
  'Deployed',
  'ReleaseFailed',
  'Irreconcilable',
  'Ready',
  'Available',
  'Reconciling',
  'Stalled',
  'Waiting',
  'Drifted',
];

/** The status of a custom resource. It is a stored format: later versions must read all of it. */
export interface ResourceStatus extends FailureStatus {
  observedGeneration?: number;
  conditions?: Condition[];
  deployedRelease?: DeployedRelease;
  history?: HistoryEntry[];
  lastChange?: LastChange;
  /** The `retry` annotation with which the chart was last rendered. */
  lastHandledRetry?: string;
  /** The fields that are left out, because the resource would be too large with them. */
  omitted?: string[];
  /** The release's objects, so that they can be deleted even if the release records are lost. */
  inventory?: InventoryEntry[];
  /** Objects that hold data and stay in the cluster, although they are no longer part of the release. */
  retained?: ObjectRef[];
  pendingApproval?: PendingApproval;
  outputs?: JsonObject;
  rollout?: RolloutStatus;
  upgradePath?: UpgradePath;
  /** The newest version in the chart's source, if the resource may not take it. */
  newerChartVersion?: string;
  /** By the name of the operation. */
  operations?: Record<string, OperationStatus>;
  /** Digests of the newest runs that a user named and that have started, so that none starts again if it is created again. */
  startedRuns?: string[];
}

/** One operation that the resource offers. */
export interface OperationStatus {
  description?: string;
  params?: { name: string; type: string; required?: boolean }[];
  /** The newest run that has started. */
  lastRun?: { name: string; phase: string; startTime: string };
  lastSuccessTime?: string;
  /** The cron expression and time zone from which `nextScheduleTime` was computed. */
  schedule?: string;
  nextScheduleTime?: string;
  /** The earliest scheduled time that no successful run has followed. */
  dueSince?: string;
}

/** What a change puts at stake. While that holds it, status shows this. */
export interface PendingApproval {
  /** The value of the `approve` annotation that lets this one change through. */
  token: string;
  /** What the release would stop using, or has lost. */
  objects: ObjectRef[];
  /** Kubernetes would delete some of them, because a StatefulSet with `whenScaled: Delete` is scaled down. */
  deletesClaims?: true;
  /** The passwords that the chart would draw anew, each as `SECRET/KEY`. */
  secretKeys?: string[];
  /** The paths of the values that would no longer have an effect. */
  lostValues?: string[];
  /** For each of those, the most similar path that is new in the chart, or an empty text. */
  nearestValues?: string[];
  /** The change would go back below this version, whose entry in `upgrades` has `rollback: false`. */
  goesBackPast?: string;
  /** What taking the release over would change. */
  differences?: string[];
  /** The `retry` annotation when the change was checked. Another one has it checked again. */
  retry?: string;
}

/** The failures that are kept in status, so that retries are still counted after the operator restarts. */
export interface FailureStatus {
  /** An install or upgrade that failed after it had changed the cluster, or that cannot succeed. */
  lastFailure?: Failure;
  rollbackFailure?: Failure;
  rolloutFailure?: RolloutFailure;
}

/** The failed tries at one change. */
export interface Failure {
  /** A digest of the inputs and the `retry` annotation. When it changes, `count` starts again at 1. */
  attempt: string;
  generation?: number;
  count: number;
  /** When the last try failed. */
  time: string;
  reason: Reason;
  message: string;
  /** The revision that failed. Without one, helm failed before it changed the cluster. */
  revision?: number;
  /** Without one, the cause is not known, and the change is tried as often as the watch's `retries` says. */
  cause?: FailureCause;
}

export type FailureCause =
  /** Something other than the chart and its values, such as a webhook that is down. It can pass by itself. */
  | 'outside'
  /** The chart cannot be rendered with these values. That changes only if the chart looks something up in the cluster. */
  | 'template'
  /** The same inputs would fail again: the API server calls them invalid, they pass a limit, or they were unhealthy. */
  | 'permanent';

/** This release failed on the change that a staged rollout gave it. */
export interface RolloutFailure {
  /** A digest of the chart and the watch's values that failed. */
  target: string;
  /** The `retry` annotation at the time of the failure. */
  retry?: string;
  changedCluster: boolean;
  message: string;
  /** The release was unhealthy before the rollout reached it, so this failure does not halt the rollout. */
  alreadyUnhealthy?: true;
}

/** Present while a staged rollout has not finished with this resource. */
export interface RolloutStatus {
  chartVersion: string;
  state: 'Waiting' | 'Progressing' | 'Halted' | 'Failed';
  /** When the maintenance window next opens, while it is closed. */
  nextWindow?: string;
}

/** Present while a release is on its way to a version that `upgrades` lets it reach only through others. */
export interface UpgradePath {
  at: string;
  /** The `through` of each entry that it has yet to run. */
  stops: string[];
  to: string;
}

interface DeployedRelease {
  name: string;
  namespace?: string;
  revision?: number;
  chart?: string;
  chartVersion?: string;
  appVersion?: string;
  manifest?: string;
}

export interface HistoryEntry {
  revision: number;
  /** `manual` means that somebody else ran helm. */
  action: 'install' | 'upgrade' | 'rollback' | 'manual';
  status: string;
  time: string;
  chartVersion?: string;
  /** The paths of the values that changed, and `(chart)` if the chart's files did. */
  changed?: string[];
}

/** The last upgrade that made a revision. */
export interface LastChange {
  revision: number;
  time: string;
  /** The field manager that has edited the spec since the revision before. */
  manager?: string;
  /** The chart's version and the values that differ. A side is absent where the value is not set. */
  changes: { path: string; before?: string; after?: string }[];
}

/** Names a Kubernetes object. A cluster-scoped one has no namespace. */
export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

export interface InventoryEntry extends ObjectRef {
  /** The object is a Helm hook. */
  hook?: true;
  /** Why a Job has failed. Kubernetes may delete the Job itself. */
  failure?: string;
}
