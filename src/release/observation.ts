import type { Annotations, DeletionPolicy } from '../api/annotations.ts';
import type { Wait } from '../api/reasons.ts';
import type {
  Failure,
  InventoryEntry,
  ObjectRef,
  PendingApproval,
  ResourceStatus,
  RolloutFailure,
} from '../api/status.ts';
import type { ChartChoice } from '../charts/chart.ts';
import { isAdoptionUnfinished, lastGoodOf, type History } from '../helm/history.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import type { Revision } from '../helm/revision.ts';
import { isCustom } from '../kube/object.ts';
import { isWorkloadKind } from '../objects/health.ts';
import type { OutputValues } from '../objects/outputs.ts';
import type { Owner } from '../objects/owner-references.ts';
import type { ObjectReport, TrackedObject } from '../objects/tracked-object.ts';
import type { Mask } from '../redact/mask.ts';
import type { RolloutDecision } from '../rollout/decision.ts';
import type { RolloutTarget } from '../rollout/target.ts';
import type { OwnValues } from '../values/own-values.ts';
import { upgradesBetween } from '../watches/upgrades.ts';
import type { DriftPolicy, Watch } from '../watches/watch.ts';
import { isMadeFrom, type Desired, type WatchInputs } from './desired.ts';
import type { FunctionFacts, Runs, Tests } from './feature-facts.ts';
import type { NextRevision } from './next-revision.ts';
import type { ReleaseOwnership } from './ownership.ts';
import type { Resource } from './resource.ts';

/** What was read from the cluster and the chart cache for one resource. `interpret` turns it into an Observation. */
export interface Facts {
  now: number;
  /** With the keys of the watch revision that the release is to have. */
  watch: Watch;
  watchInputs: Pick<WatchInputs, 'values' | 'earlierValues'>;
  /** The status as it was last written. */
  status: ResourceStatus;
  release: ReleaseId;
  operatorId: string;
  resource: Resource;
  annotations: Annotations;
  /** Undefined if the annotation is invalid. */
  deletionPolicy?: DeletionPolicy;
  /** The resource is being deleted, and the operator may not read whether that is because its CRD is. */
  mayBeCrdDeletion?: boolean;
  /** What the last change that was checked puts at stake. */
  pendingApproval?: PendingApproval;
  /** The retained objects that still exist. */
  retained: ObjectRef[];
  history: History;
  ownership: ReleaseOwnership;
  /** The watch's newest chart, and whether its source is down. */
  watchChart: { choice: ChartChoice; isSourceDown: boolean; newestVersion?: string };
  /** The watch's newest chart with the watch's values. */
  target: RolloutTarget;
  /** The watch revision that the release would get if there were no staged rollout. */
  next: NextRevision;
  /** The release as it would be if there were no staged rollout. */
  newest: Desired;
  /** The resource's own values. Undefined if they cannot be read; `newest.wait` then says why. */
  own?: OwnValues;
  /** The same under the rules of the watch revision that a rollout may have it keep, if those differ. */
  kept?: RevisionReading & { digest: string };
  /** Undefined unless the watch has functions. */
  functions?: FunctionFacts;
  /** Set if `depends-on` delays an install, an upgrade or a deletion. */
  dependencyWait?: Wait & { until?: number };
  /** Undefined if the release has no good revision, or is not being managed. */
  live?: LiveRelease;
  /** Undefined if the watch has no operations, and no run is left from when it had. */
  runs?: Runs;
  /** The start of the maintenance window that is open, or else of the next one. Undefined if the watch has none. */
  windowStart?: number;
}

/** What is read for a resource according to the keys of one watch revision. */
export interface RevisionReading {
  own: OwnValues | Wait;
  functions?: FunctionFacts;
}

/** All that is known about one resource at one moment. The next action and the status are pure functions of it. */
export interface Observation extends Facts {
  /** What the release should be now, taking a staged rollout into account. */
  desired: Desired;
  rollout: RolloutDecision;
  /** The value that `status.rolloutFailure` should have. */
  rolloutFailure?: RolloutFailure;
  /** Digests that identify each kind of attempt. A failure counts only while its attempt stays the same. */
  attempts: { deploy?: string; healthCheck?: string; rollback: string; uninstall: string };
  /** The failures of the current attempts. */
  failures: {
    deploy?: Failure;
    healthCheck?: Failure;
    rollback?: Failure;
    uninstall?: Failure;
    rollout?: RolloutFailure;
  };
  /** The release of a deleted resource has been uninstalled or orphaned, so only the finalizer is left. */
  isCleanedUp: boolean;
  /** We have changed the history, and not pruned it since. A history that we only found is left as it is. */
  isPruningDue: boolean;
  /** The `retry` annotation with which the chart was last rendered. */
  handledRetry: string;
}

/** The last good revision, and the state of its objects in the cluster. */
export interface LiveRelease {
  revision: Revision;
  deployed: DeployedRevision;
  reports: ObjectReport[];
  outputs: OutputValues;
  /** How its objects should name their owner. */
  owner: Owner;
  policy: DriftPolicy;
  /** Set from when the objects are healthy until the chart's tests are recorded as passed. */
  tests?: Tests;
}

/** What is kept in memory of the last good revision's record. Secrets in its texts are masked. */
export interface DeployedRevision {
  /** Of the release record. */
  uid?: string;
  revision: number;
  chart: { name: string; version: string; appVersion?: string };
  notes: string;
  /** Only if the watch has `statusManifest`. */
  manifest?: string;
  objects: TrackedObject[];
  hooks: InventoryEntry[];
  /** Whether one of its workloads has claim templates, or names a claim. */
  usesClaims: boolean;
  /** How the objects that hooks made were last made to name their owner. */
  hookOwner?: Owner;
  /** See `ActionResult`. */
  keepsAllData?: boolean;
  /** Whether the objects that only earlier revisions had have been deleted or retained. */
  leftoversAreHandled?: boolean;
  /** Whether its StatefulSets' claims have been asked for the size of their templates. */
  claimsAreExpanded?: boolean;
  /** Whether its volume claims have been seen with the capacity that they request. */
  hasCapacity?: boolean;
  /** The UIDs of the pods that we have already tried to delete. */
  replacedPods?: string[];
  /** Why the API server refused to create a test's object, and the `test` annotation of that object. */
  refusedTest?: { attempt?: string; message: string };
  /** Hides the secrets of this revision. The loop applies it to all that it writes to status, events and the log. */
  mask: Mask;
}

export function isHealthy({ reports, tests }: LiveRelease): boolean {
  return tests === undefined && reports.every(({ healthProblem }) => healthProblem === undefined);
}

export function hasFailedObject(live: LiveRelease | undefined): boolean {
  return live?.reports.some(({ hasFailed }) => hasFailed) ?? false;
}

/** Whether the latest revision is deployed, and we made it from the desired chart and values. */
export function isInSync({ history, desired }: Pick<Observation, 'history' | 'desired'>): boolean {
  const latest = history.at(-1);
  return latest?.status === 'deployed' && isMadeFrom(latest, desired.inputs);
}

/** Whether the release follows the `rollback-to` annotation instead of its spec. One that is not ours yet is adopted first. */
export function followsRollbackTo({ annotations, ownership }: Facts): boolean {
  return annotations.rollbackTo !== undefined && ownership.type !== 'adoptable';
}

/** Whether the `adopt` annotation asks for objects that have no good revision, such as those that Argo CD has made. */
export function adoptsObjects({
  annotations,
  history,
  status,
}: Pick<Facts, 'annotations' | 'history' | 'status'>): boolean {
  return (
    (annotations.adopt !== false || isAdoptionUnfinished(history)) && !lastGoodOf(history) && !status.deployedRelease
  );
}

/** When the watch's `timeout` runs out for a revision. */
export function deadlineOf(revision: Revision, { watch }: Facts): number {
  // Timestamps on release records have whole seconds, and a deadline must never come early.
  return revision.modifiedAt + 1000 + watch.timeout;
}

/** The kinds that the entries of `upgrades` recreate on the way to a chart version. A failed upgrade may have passed them. */
export function recreatedKindsOf({ watch, history }: Facts, version: string | undefined): string[] {
  const entries = [lastGoodOf(history), history.at(-1)].flatMap((each) =>
    upgradesBetween(watch, each?.inputs?.chartVersion, version),
  );
  return entries.flatMap(({ recreate }) => recreate);
}

/** The reports on the workloads that are not healthy. A custom object may stand for workloads that its controller runs. */
export function workloadProblemsOf({ reports }: LiveRelease): ObjectReport[] {
  return reports.filter(
    ({ object: { ref }, healthProblem, isExpanding }) =>
      healthProblem && !isExpanding && (isWorkloadKind(ref) || isCustom(ref)),
  );
}
