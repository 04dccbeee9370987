// This folder holds the pure rules for a release's runs: which to create, start and prune, and which changes
// wait for them. The release's own loop starts every run, so a run and helm never work on one release at once.
// The controller in the folder above carries out the steps of a run that has started.
import {
  acceptanceOf,
  isFinished,
  phaseOf,
  RUN_ANNOTATIONS,
  type Run,
  type RunStatus,
  type ScaledWorkload,
} from '../../api/runs.ts';
import type { ObjectRef } from '../../api/status.ts';
import { digestOf, valueAt } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { among } from '../../objects/manifest.ts';
import type { Runs, RunSummary, ScaledDownRecord } from '../../release/feature-facts.ts';
import type { Resource } from '../../release/resource.ts';
import type { DriftPolicy } from '../../watches/watch.ts';
import { limitProblemOf } from '../params.ts';

const NAME_PREFIX_LENGTH = 30;
const NAME_DIGEST_LENGTH = 8;

interface ResourceRuns {
  resource: Resource;
  runs?: Runs;
}

export function summarizeRun(run: Run): RunSummary {
  const {
    name,
    namespace,
    uid,
    resourceVersion,
    annotations,
    creationTimestamp = '',
    deletionTimestamp,
  } = run.metadata;
  const {
    message,
    startTime,
    completionTime,
    scaleBackTime,
    followsFailedUpgrade,
    release,
    steps = [],
  } = run.status ?? {};
  const acceptance = acceptanceOf(run);
  const digest = runDigestOf(run);
  return {
    name,
    namespace,
    uid,
    resourceVersion,
    resource: run.spec.resource,
    operation: run.spec.operation,
    phase: phaseOf(run),
    trigger: annotations?.[RUN_ANNOTATIONS.trigger],
    createdAt: Date.parse(creationTimestamp),
    acceptedVersion: acceptance?.uid === uid ? Number(acceptance?.resourceVersion) : undefined,
    isDeleting: deletionTimestamp !== undefined,
    message,
    startTime,
    completionTime,
    scaled: scaledOf(run.status),
    isScalingBack: scaleBackTime !== undefined,
    followsFailedUpgrade,
    resourceUid: release?.resourceUid,
    scaleTargets: steps.flatMap(({ type, targets = [] }) => (type === 'scale' ? targets : [])),
    isDisruptive: steps.some(({ type }) => type === 'scale' || type === 'restart'),
    digest,
    recordKey: recordKeyOf(run, digest),
    writtenClaims: steps.flatMap(({ writtenClaims = [] }) => writtenClaims),
  };
}

/** What `status.startedRuns` holds for a run. A generated name is never applied again, and needs no entry. */
function runDigestOf({ metadata, spec }: Run): string | undefined {
  const isNamedByUser = !metadata.generateName && !metadata.annotations?.[RUN_ANNOTATIONS.trigger];
  // Parameters beyond the limits never run, and may be too deep to be hashed.
  const hashed = isNamedByUser && limitProblemOf(spec.params) ? { ...spec, params: undefined, isTooLarge: true } : spec;
  return isNamedByUser ? digestOf([metadata.name, hashed]).slice(0, 16) : undefined;
}

/** Under which key a run is recorded, if it may be created again for the same data. */
export function recordKeyOf(run: Run, digest = runDigestOf(run)): string | undefined {
  const followsInstall = run.metadata.annotations?.[RUN_ANNOTATIONS.trigger] === 'after install';
  return followsInstall ? `install.${run.spec.operation}` : digest;
}

/** The workloads that a run has yet to scale back, each with the replicas that it should have meanwhile. */
export function scaledOf({ scaled, steps = [] }: RunStatus = {}): ScaledWorkload[] | undefined {
  return scaled?.map((workload) => {
    const last = steps.findLast(({ type, objects = [] }) => type === 'scale' && among(objects)(workload));
    return { ...workload, scaledTo: last?.replicas ?? workload.scaledTo };
  });
}

/** A workload that a run has given more replicas, or has not touched yet, may have any number. */
function isScaledDown(workload: ScaledWorkload): workload is ScaledWorkload & { scaledTo: number } {
  return workload.scaledTo === 0 || (workload.scaledTo ?? Infinity) < workload.replicas;
}

export function isScaledUp(workload: ScaledWorkload, live: KubeObject): boolean {
  return isScaledDown(workload) && Number(valueAt(live, ['spec', 'replicas'])) > workload.scaledTo;
}

export function inCreationOrder(runs: readonly RunSummary[]): RunSummary[] {
  const versionOf = (run: RunSummary): number => run.acceptedVersion ?? Number(run.resourceVersion);
  return runs.toSorted((one, other) => one.createdAt - other.createdAt || versionOf(one) - versionOf(other));
}

export function runningRunOf({ runs }: ResourceRuns): RunSummary | undefined {
  return runs?.all.find(({ phase }) => phase === 'Running');
}

/** The failed runs that have left workloads scaled down, under `onFailure: stayDown`. */
export function stayedDownRunsOf({ runs, resource }: ResourceRuns): RunSummary[] {
  return (runs?.all ?? []).filter(
    ({ phase, scaled, resourceUid }) => isFinished(phase) && scaled?.length && resourceUid === resource.metadata.uid,
  );
}

/** The records of scaled workloads that no run of this resource has in its status. */
export function recordsWithoutRunOf(facts: ResourceRuns): ScaledDownRecord[] {
  const runs = [runningRunOf(facts), ...stayedDownRunsOf(facts)];
  return facts.runs?.scaledDown?.filter(({ operation }) => !runs.some((run) => run?.operation === operation)) ?? [];
}

/** The last run that has left workloads scaled down, or else the record of one. */
export function stayedDownOf(facts: ResourceRuns): Pick<RunSummary, 'name' | 'operation' | 'scaled'> | undefined {
  return stayedDownRunsOf(facts).at(-1) ?? recordsWithoutRunOf(facts).at(-1);
}

/** What any run has scaled and not scaled back. The run under way comes first, because it decides. */
function scaledByRunsOf(facts: ResourceRuns): ScaledWorkload[] {
  const runs = [runningRunOf(facts), ...stayedDownRunsOf(facts), ...recordsWithoutRunOf(facts)];
  return runs.flatMap((run) => run?.scaled ?? []);
}

/** The most replicas with which helm or drift repair may create or change each workload. */
export function replicaLimitsOf(facts: ResourceRuns): (ObjectRef & { replicas: number })[] {
  const running = runningRunOf(facts);
  const isScaledBack = among((running?.isScalingBack && running.scaled) || []);
  return scaledByRunsOf(facts)
    .filter(isScaledDown)
    .filter((workload) => !isScaledBack(workload))
    .map((workload) => ({ ...workload, replicas: workload.scaledTo }));
}

/** The fields of workloads that a run decides, and not the manifest, as rules for `drift.ignore`. */
export function fieldsOfRuns(facts: ResourceRuns): DriftPolicy['ignore'] {
  const scaled = [...(runningRunOf(facts)?.scaleTargets ?? []), ...scaledByRunsOf(facts)];
  const paths = ['/spec/replicas', '/spec/persistentVolumeClaimRetentionPolicy/whenScaled'];
  return scaled.map(({ kind, name }) => ({ kind, name, paths }));
}

/** The name of a run that the operator creates. One cause gives one name, so the API server refuses a second run for it. */
export function runNameOf({ resource: { metadata } }: ResourceRuns, operation: string, cause: unknown): string {
  const prefix = metadata.name.slice(0, NAME_PREFIX_LENGTH).replace(/[.-]+$/, '');
  const digest = digestOf([metadata.uid, operation, cause]).slice(0, NAME_DIGEST_LENGTH);
  return `${prefix}-${operation.toLowerCase()}-${digest}`;
}
