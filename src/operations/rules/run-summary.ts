// This folder holds the pure rules for a release's runs: which to create, start and prune, and which changes
// wait for them. The release's own loop starts every run, so a run and helm never work on one release at once.
// The controller in the folder above carries out the steps of a run that has started.
import { acceptanceOf, isFinished, phaseOf, RUN_ANNOTATIONS, type Run } from '../../api/runs.ts';
import { digestOf } from '../../formats/json.ts';
import type { Runs, RunSummary } from '../../release/feature-facts.ts';
import type { Resource } from '../../release/resource.ts';
import type { DriftPolicy } from '../../watches/watch.ts';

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
  const { message, startTime, completionTime, scaled, release, steps = [] } = run.status ?? {};
  const acceptance = acceptanceOf(run);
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
    scaled,
    resourceUid: release?.resourceUid,
    scaleTargets: steps.flatMap(({ type, targets = [] }) => (type === 'scale' ? targets : [])),
    isDisruptive: steps.some(({ type }) => type === 'scale' || type === 'restart'),
    digest: runDigestOf(run),
  };
}

/** What `status.startedRuns` holds for a run. A generated name is never applied again, and needs no entry. */
export function runDigestOf({ metadata, spec }: Run): string | undefined {
  const isNamedByUser = !metadata.generateName && !metadata.annotations?.[RUN_ANNOTATIONS.trigger];
  return isNamedByUser ? digestOf([metadata.name, spec]).slice(0, 16) : undefined;
}

export function inCreationOrder(runs: readonly RunSummary[]): RunSummary[] {
  const versionOf = (run: RunSummary): number => run.acceptedVersion ?? Number(run.resourceVersion);
  return runs.toSorted((one, other) => one.createdAt - other.createdAt || versionOf(one) - versionOf(other));
}

export function runningRunOf({ runs }: ResourceRuns): RunSummary | undefined {
  return runs?.all.find(({ phase }) => phase === 'Running');
}

/** The failed run that has left workloads scaled down, under `onFailure: stayDown`. */
export function stayedDownRunOf({ runs, resource }: ResourceRuns): RunSummary | undefined {
  return runs?.all.findLast(
    ({ phase, scaled, resourceUid }) => isFinished(phase) && scaled?.length && resourceUid === resource.metadata.uid,
  );
}

/** The fields of workloads that a run decides, and not the manifest, as rules for `drift.ignore`. */
export function fieldsOfRuns(facts: ResourceRuns): DriftPolicy['ignore'] {
  const running = runningRunOf(facts);
  const scaled = [
    ...(running?.scaleTargets ?? []),
    ...(running?.scaled ?? []),
    ...(stayedDownRunOf(facts)?.scaled ?? []),
  ];
  const paths = ['/spec/replicas', '/spec/persistentVolumeClaimRetentionPolicy/whenScaled'];
  return scaled.map(({ kind, name }) => ({ kind, name, paths }));
}

/** The name of a run that the operator creates. One cause gives one name, so the API server refuses a second run for it. */
export function runNameOf({ resource: { metadata } }: ResourceRuns, operation: string, cause: unknown): string {
  const prefix = metadata.name.slice(0, NAME_PREFIX_LENGTH).replace(/[.-]+$/, '');
  const digest = digestOf([metadata.uid, operation, cause]).slice(0, NAME_DIGEST_LENGTH);
  return `${prefix}-${operation.toLowerCase()}-${digest}`;
}
