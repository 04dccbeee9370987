import { RUN_ANNOTATIONS, runKindOf, type RunStatus } from '../api/runs.ts';
import type { ActionInput } from '../context/action-input.ts';
import { timestamp } from '../formats/timestamp.ts';
import { followUpLabels } from '../helm/revision.ts';
import { ApiError, ignoring } from '../kube/api-error.ts';
import { ownerReferenceTo, pathOf } from '../kube/object.ts';
import { loadManifest } from '../objects/manifest.ts';
import type { RunSummary } from '../release/feature-facts.ts';
import { isDeleting } from '../release/resource.ts';
import { recordFinishedRuns } from './record-actions.ts';
import type { NewRun, OperationAction } from './rules/action.ts';
import { hasFailedUpgrade } from './rules/before.ts';
import { stepsOf } from './rules/initial-steps.ts';

export async function createRuns(
  input: ActionInput,
  { runs, follow }: OperationAction & { type: 'create-runs' },
): Promise<void> {
  for (const run of runs) await createRun(input, run);
  if (follow) await input.context.services.records.relabel(follow, followUpLabels([]));
}

export async function createRun(
  input: ActionInput,
  { name, operation, trigger }: NewRun,
  annotations: Record<string, string> = {},
): Promise<void> {
  const { services, resource } = input.context;
  // The record of a last backup should outlive the resource.
  const ownerReferences = isDeleting(resource) ? undefined : [ownerReferenceTo(resource)];
  const run = {
    ...runKindOf(input.observation.watch),
    metadata: { name, annotations: { ...annotations, [RUN_ANNOTATIONS.trigger]: trigger }, ownerReferences },
    spec: { resource: resource.metadata.name, operation },
  };
  await services.client.create(await runPathOf(input), run).catch(ignoring(409));
}

/** Sets a run's phase to Running, at which the operation controller begins with its steps. */
export async function startRun(
  input: ActionInput,
  { run, operation, revision, continues }: OperationAction & { type: 'start-run' },
): Promise<void> {
  const { services, release, resource } = input.context;
  const { manifest } = await services.records.read(revision);
  const objects = await loadManifest(manifest, { release, discovery: services.discovery });
  const status: RunStatus = {
    phase: 'Running',
    message: 'Starting',
    startTime: timestamp(Date.now()),
    release: { ...release, revision: revision.number, resourceUid: resource.metadata.uid ?? '' },
    steps: stepsOf(
      operation,
      release.name,
      objects.map(({ ref }) => ref),
    ),
    onFailure: operation.onFailure,
    followsFailedUpgrade: hasFailedUpgrade(input.observation.history) || undefined,
    scaled: continues?.scaled,
    continues: continues?.name,
  };
  await recordFinishedRuns(input);
  await patchRunStatus(input, run, status);
}

export async function patchRunStatus(input: ActionInput, run: RunSummary, status: RunStatus): Promise<void> {
  // After a conflict, the next observation reads the run afresh.
  await input.context.services.client
    .patch(`${await runPathOf(input, run.name)}/status`, { metadata: { resourceVersion: run.resourceVersion }, status })
    .catch(ignoring(404, 409));
}

/** The garbage collector then deletes the Jobs that the runs own. */
export async function pruneRuns(input: ActionInput, { runs }: { runs: RunSummary[] }): Promise<void> {
  await recordFinishedRuns(input);
  for (const { name, uid } of runs) await input.context.services.client.delete(await runPathOf(input, name), { uid });
}

async function runPathOf({ context, observation }: ActionInput, name?: string): Promise<string> {
  const kind = runKindOf(observation.watch);
  const api = await context.services.discovery.find(kind);
  if (!api) throw new ApiError(404, `the kind ${kind.kind} is not installed`);
  return pathOf(api, { namespace: context.resource.metadata.namespace, name });
}
