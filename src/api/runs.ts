// A run is one execution of an operation: an object of the kind `<Kind>Operation`. All of this is a stored format.
import type { Condition } from '../formats/conditions.ts';
import type { JsonObject } from '../formats/json.ts';
import type { ObjectRef } from './status.ts';

/** Keeps a deleted run until its Jobs have stopped and its workloads are scaled back. */
export const RUN_FINALIZER = 'chartwright.io/operation';

export const RUN_ANNOTATIONS = {
  /** `name/uid/resourceVersion` of the run when the operator first saw it. A backup keeps this, but not the UID. */
  accepted: 'chartwright.io/accepted',
  /** The final phase. A backup usually drops status, and keeps this. */
  outcome: 'chartwright.io/outcome',
  /** Why the operator created the run, such as `schedule` or `before delete`. */
  trigger: 'chartwright.io/trigger',
} as const;

/** The trigger of a run that never starts, and only takes the place of a lost one that has left workloads scaled down. */
export const STAND_IN_TRIGGER = 'scaled down';
/** On the Secret with the records of a release's runs, while it names workloads that are scaled down. */
export const SCALED_DOWN_LABEL = 'chartwright.io/scaled-down';

/** On the objects that a run creates. It holds the run's UID. */
export const RUN_LABEL = 'chartwright.io/run';
/** On an object in a step's template that all runs use, such as the claim for backups. It keeps its name. */
export const SHARED_ANNOTATION = 'chartwright.io/shared';

/** In the message of a failed run, this comes before the end of a Job's log. */
export const LOG_INTRODUCTION = '. Its log ends with:\n';

export type Phase = 'Pending' | 'Running' | 'Succeeded' | 'Failed';

export type Run = {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    generateName?: string;
    namespace?: string;
    uid?: string;
    resourceVersion?: string;
    creationTimestamp?: string;
    deletionTimestamp?: string;
    annotations?: Record<string, string>;
    finalizers?: string[];
  };
  spec: RunSpec;
  status?: RunStatus;
};

export interface RunSpec {
  /** The name of a resource in the run's own namespace. */
  resource: string;
  operation: string;
  params?: JsonObject;
}

export interface RunStatus {
  phase?: Phase;
  conditions?: Condition[];
  /** What the run waits for, or how it ended. */
  message?: string;
  startTime?: string;
  completionTime?: string;
  /** What the run acts on. The UID tells the resource from a later one of the same name. */
  release?: { name: string; namespace: string; revision: number; resourceUid: string };
  /** Copied from watches.yaml when the run starts, so that an edit of that file does not change a run under way. */
  steps?: StepStatus[];
  onFailure?: 'scaleBack' | 'stayDown';
  /** The release's last upgrade had failed, or was not healthy yet, and so may have damaged the data. */
  followsFailedUpgrade?: true;
  /** The workloads that have yet to be scaled back, each with its earlier replicas. */
  scaled?: ScaledWorkload[];
  /** The failed run from which this one took over `scaled`. */
  continues?: string;
  /** When the workloads were given their earlier replicas. */
  scaleBackTime?: string;
  result?: JsonObject;
}

export interface StepStatus {
  name: string;
  phase: Phase;
  type: 'apply' | 'cronJob' | 'scale' | 'restart';
  /** Steps with the same number run at once. */
  stage: number;
  timeoutSeconds: number;
  /** The template of an `apply` step. */
  file?: string;
  replicas?: number;
  /** The objects of the release that a `cronJob`, `scale` or `restart` step names. */
  targets?: ObjectRef[];
  /** What the step waits for. Objects are listed here before they are created, so that none is created twice. */
  objects?: ObjectRef[];
  /** The claims that its Jobs and Pods may write to. */
  writtenClaims?: string[];
  /** The step has made all of its changes, and only waits. */
  applied?: boolean;
  startTime?: string;
  completionTime?: string;
  /** Why the step failed. */
  reason?: RunReason;
  message?: string;
}

export interface ScaledWorkload extends ObjectRef {
  uid: string;
  replicas: number;
  /** The replicas that it was left with, unless a `scale` step of this run says so. */
  scaledTo?: number;
  /** The StatefulSet had `whenScaled: Delete`, which is `Retain` while it is scaled down. */
  deletesClaimsWhenScaled?: true;
}

/** Every reason of a run's conditions. A test checks that docs/operations.md explains each. */
export const RUN_REASONS = [
  'Succeeded',
  'ResourceNotFound',
  'UnknownOperation',
  'InvalidParams',
  'AlreadyRun',
  'StepFailed',
  'DeadlineExceeded',
  'Unhealthy',
  'Cancelled',
] as const;

export type RunReason = (typeof RUN_REASONS)[number];

/** The kind of the runs of a watched kind. */
export function runKindOf(watch: { group: string; version: string; kind: string }): {
  apiVersion: string;
  kind: string;
} {
  return { apiVersion: [watch.group, watch.version].filter(Boolean).join('/'), kind: `${watch.kind}Operation` };
}

export function isFinished(phase: Phase | undefined): phase is 'Succeeded' | 'Failed' {
  return phase === 'Succeeded' || phase === 'Failed';
}

/** What the `accepted` annotation says. One that was copied to a run of another name says nothing. */
export function acceptanceOf({ metadata }: Run): { uid?: string; resourceVersion?: string } | undefined {
  const [name, uid, resourceVersion] = metadata.annotations?.[RUN_ANNOTATIONS.accepted]?.split('/') ?? [];
  return name === metadata.name ? { uid, resourceVersion } : undefined;
}

/** Whether the run was accepted under another UID, and so has been restored from a backup of the cluster. */
export function isRestored(run: Run): boolean {
  const acceptance = acceptanceOf(run);
  return acceptance !== undefined && acceptance.uid !== run.metadata.uid;
}

/** A restored run is never pending or running: it may have done its work after the backup was taken. */
export function phaseOf(run: Run): Phase {
  const { phase = 'Pending' } = run.status ?? {};
  if (isFinished(phase) || !isRestored(run)) return phase;
  return run.metadata.annotations?.[RUN_ANNOTATIONS.outcome] === 'Succeeded' ? 'Succeeded' : 'Failed';
}
