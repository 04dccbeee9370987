// The parts of an observation that the folders `operations` and `functions` read and interpret.
import type { Phase, RunStatus, ScaledWorkload } from '../api/runs.ts';
import type { Failure, ObjectRef } from '../api/status.ts';
import type { Condition } from '../formats/conditions.ts';
import type { JsonObject } from '../formats/json.ts';
import type { KubeObject } from '../kube/object.ts';
import type { FunctionName } from '../watches/functions.ts';

/** What is kept in the cache of a run. */
export interface RunSummary extends Pick<
  RunStatus,
  'message' | 'startTime' | 'completionTime' | 'scaled' | 'followsFailedUpgrade'
> {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  resource: string;
  operation: string;
  phase: Phase;
  /** Set if the operator created the run. */
  trigger?: string;
  createdAt: number;
  /** The run's first resource version, which orders the runs of one second. Undefined until the run has been checked. */
  acceptedVersion?: number;
  isDeleting: boolean;
  /** The UID of the resource that it was started for. */
  resourceUid?: string;
  /** The workloads that its steps scale. */
  scaleTargets: ObjectRef[];
  /** Whether a step scales or restarts a workload. */
  isDisruptive: boolean;
  /** Set if a user chose its name, so that it may be applied again. */
  digest?: string;
  /** Set if it must not run again on the same data. */
  recordKey?: string;
  /** The claims that its Jobs and Pods may write to. */
  writtenClaims?: string[];
  /** Its workloads have their earlier replicas again, and it waits for them to be healthy. */
  isScalingBack?: boolean;
}

/** The workloads that a run has scaled under `onFailure: stayDown`. It is a stored format. */
export interface ScaledDownRecord {
  name: string;
  uid: string;
  operation: string;
  scaled: ScaledWorkload[];
}

/** What was read about a resource's runs. */
export interface Runs {
  /** Oldest first. */
  all: RunSummary[];
  /** What the release's records say. They outlive the runs. */
  scaledDown?: ScaledDownRecord[];
  /** The most replicas with which helm or drift repair may write each workload that is scaled down. */
  replicaLimits?: (ObjectRef & { replicas: number })[];
  /** Whether the CRD of the runs is installed. */
  isServed: boolean;
  /** The runs that we have changed, and that the informer cache does not show in that state yet. */
  uncached: string[];
  /** The resource is being deleted with its namespace or its CRD, so no run can be created for it. */
  isTerminating?: boolean;
  operatorStartTime: number;
}

/** How far the chart's tests are. They run one at a time, as under `helm test`. */
export type Tests =
  /** `outdated` is the object of that name from an earlier test. */
  | { state: 'due'; ref: ObjectRef; object: KubeObject; outdated?: KubeObject }
  | { state: 'running'; ref: ObjectRef; checkAt: number }
  | { state: 'failed'; ref: ObjectRef; problem: string }
  /** `disposable` are the objects whose hook asks to be deleted when it has succeeded. */
  | { state: 'passed'; disposable: ObjectRef[] };

/** What a function has answered. Only the values function gives `values`, and only the status function the next two. */
export interface Answer {
  values?: JsonObject;
  outputs?: JsonObject | null;
  conditions?: Pick<Condition, 'type' | 'status' | 'reason' | 'message'>[] | null;
  resyncAfterSeconds?: number | null;
  state?: unknown;
}

/** Digests of what a function is given. */
export interface CallDigests {
  /** Of the resource, its values and the function itself. */
  input: string;
  /** Of the versions of the related objects, and for `status` of the release's too. */
  objects: string;
}

/** It is a stored format. */
export interface StoredAnswer extends CallDigests {
  answer: Answer;
  time: string;
  /** The version of the chart that it was told. Without it, that of the release. */
  chartVersion?: string;
  /** The function had `passSecrets`, so its answer may hold secrets. */
  mayHoldSecrets?: true;
  /** The types of the conditions that earlier answers had and this one has not. */
  removedConditions?: string[];
}

export type StoredAnswers = Partial<Record<FunctionName, StoredAnswer>>;

export type FunctionFailures = Partial<Record<FunctionName, Failure>>;

/** What was read for the functions of one resource. */
export interface FunctionFacts {
  answers: StoredAnswers;
  /** Of the Secret, if it exists. */
  resourceVersion?: string;
  /** A digest of the versions of the related objects. Undefined if no function may be called. */
  related?: string;
  failures: FunctionFailures;
}
