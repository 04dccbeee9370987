// The operations folder is the controller of runs. It checks a new run, and carries out the steps of one that the
// release's own loop has started (see rules/). All that it knows about a run is in the run's status.
import {
  acceptanceOf,
  isFinished,
  isRestored,
  RUN_ANNOTATIONS,
  RUN_FINALIZER,
  type Run,
  type RunStatus,
} from '../api/runs.ts';
import { isCrdTerminating, isNamespaceTerminating } from '../context/terminating.ts';
import { findCondition } from '../formats/conditions.ts';
import type { GuardedRelease } from '../guard/guard.ts';
import { ReleaseWriter } from '../guard/writer.ts';
import { isReleaseName, type ReleaseId } from '../helm/release-name.ts';
import { hasCode } from '../kube/api-error.ts';
import { actorOf, releaseOf } from '../release/identity.ts';
import { isDeleting, type Resource } from '../release/resource.ts';
import { isData } from '../watches/kinds.ts';
import { advanceSteps } from './advance-steps.ts';
import type { RunContext, StepContext } from './context.ts';
import { endRun } from './end-run.ts';
import { recordKeyOf } from './rules/run-summary.ts';
import { RunRecordStore, type RunRecords } from './run-records.ts';
import { pendingStatus, refusalOf } from './run-status.ts';
import { isContinued, scaleBack, scaleDownAgain, takeOverScaled } from './scale-back.ts';
import { finish, recordStatus, writeMetadata, writeStatus } from './write-run.ts';

/** A run may be applied together with its resource, and reach the API server first. */
const RESOURCE_GRACE_MS = 10_000;
const RESOURCE_POLL_MS = 1000;

/** Whether there is nothing to do for a run until somebody changes it. */
export function isSettled({ metadata, status }: Run): boolean {
  const hasFinalizer = metadata.finalizers?.includes(RUN_FINALIZER) === true;
  if (metadata.deletionTimestamp) return !hasFinalizer;
  const isMarked = metadata.annotations?.[RUN_ANNOTATIONS.outcome] === status?.phase;
  return isFinished(status?.phase) && isMarked && !hasFinalizer && !status?.scaled?.length;
}

/** Takes a run as far as it can go now. */
export async function reconcileRun(context: RunContext): Promise<void> {
  const { run, services, watchContext } = context;
  const { phase, release } = run.status ?? {};
  if (!release || (isRestored(run) && !isFinished(phase))) {
    if (!isFinished(phase) && !run.metadata.deletionTimestamp) await checkPending(context);
    return markIfOver(context);
  }
  try {
    const actor = actorOf(watchContext.watch, release, services.client);
    const writer = new ReleaseWriter(
      { ...services, client: actor.client },
      guardedReleaseOfRun(context, release),
      'step',
    );
    await reconcileStarted(Object.assign(context, { release, actor, writer }));
  } catch (error) {
    // A service account loses its roles when its namespace is deleted, and our finalizer must not block that.
    const mayBeTerminating = hasCode(error, 403) && run.metadata.deletionTimestamp !== undefined;
    if (!mayBeTerminating || !(await isNamespaceTerminating({ services, release }))) throw error;
    await markIfOver(context);
  }
}

/** A run may write in its release's namespace, and to the workloads of the release that its steps name. */
function guardedReleaseOfRun(
  { run, resource, watchContext: { watch } }: RunContext,
  release: ReleaseId,
): GuardedRelease {
  const { steps = [], scaled = [] } = run.status ?? {};
  const targets = [...steps.flatMap(({ targets = [] }) => targets), ...scaled];
  return {
    release,
    owner: { apiVersion: run.apiVersion, kind: watch.kind, namespace: run.metadata.namespace, name: run.spec.resource },
    namespaces: [release.namespace, ...targets.flatMap(({ namespace }) => namespace ?? [])],
    keepsData: watch.dataProtection !== 'off',
    protectedKinds: watch.protectedKinds,
    existingData: resource?.status?.inventory?.filter((entry) => !entry.hook && isData(entry, watch)),
  };
}

async function reconcileStarted(context: StepContext): Promise<void> {
  const { metadata, status } = context.run;
  if (isFinished(status?.phase)) {
    if (status.scaled?.length) await reconcileStayedDown(context, status);
  } else {
    if (status?.continues && status.steps?.every(({ phase }) => phase === 'Pending')) await takeOverScaled(context);
    if (metadata.deletionTimestamp || (await advanceSteps(context)) === 'done') await endRun(context);
  }
  if (isFinished(context.run.status?.phase)) await markIfOver(context);
}

/** A failed run keeps its workloads down until a user deletes it. */
async function reconcileStayedDown(context: StepContext, status: RunStatus): Promise<void> {
  const { run, resource, release } = context;
  // Without its resource, only the records of the release remember the workloads. A later resource takes them from there.
  if (resource?.metadata.uid !== release.resourceUid || isGoing(resource)) return;
  if (findCondition(status, 'Failed')?.reason === 'Cancelled') return;
  if (!run.metadata.deletionTimestamp) {
    await recordStatus(context, status);
    return scaleDownAgain(context);
  }
  if ((await isContinued(context)) || (await isCrdTerminating(context.services, context.api))) return;
  await scaleBack(context);
  await recordStatus(context, { ...status, scaled: undefined });
}

/** Whether the resource is being deleted, and has not said since that it waits for a user. */
function isGoing(resource: Resource): boolean {
  const isHeld = findCondition(resource.status, 'Stalled')?.observedGeneration === resource.metadata.generation;
  return isDeleting(resource) && !isHeld;
}

/** Refuses a run that cannot start, and otherwise marks it as one that the release's loop may start. */
async function checkPending(context: RunContext): Promise<void> {
  const { run, resource, watchContext } = context;
  const { name, uid, resourceVersion, creationTimestamp = '', finalizers = [] } = run.metadata;
  const refusal = refusalOf(run, watchContext.watch, { resource, outcomes: await readOutcomes(context) });
  if (refusal?.reason === 'ResourceNotFound' && Date.now() < Date.parse(creationTimestamp) + RESOURCE_GRACE_MS) {
    return context.requeueAt(Date.now() + RESOURCE_POLL_MS);
  }
  if (refusal) return finish(context, refusal, { scaled: undefined });
  if (!run.status?.phase) await writeStatus(context, pendingStatus(run, Date.now()));
  if (acceptanceOf(run) && finalizers.includes(RUN_FINALIZER)) return;
  await writeMetadata(context, {
    annotations: {
      [RUN_ANNOTATIONS.accepted]: `${name}/${uid}/${acceptanceOf(run)?.resourceVersion ?? resourceVersion}`,
    },
    finalizers: [...new Set([...finalizers, RUN_FINALIZER])],
  });
}

/** A run that is applied again long before its resource keeps its outcome too. */
async function readOutcomes({
  run,
  resource,
  services,
  watchContext: { watch },
}: RunContext): Promise<RunRecords['outcomes']> {
  const metadata = { namespace: run.metadata.namespace, name: run.spec.resource };
  const release = releaseOf(watch, resource ?? { apiVersion: run.apiVersion, kind: watch.kind, metadata });
  if (recordKeyOf(run) === undefined || !isReleaseName(release.name)) return {};
  return (await new RunRecordStore(services.client, release, watch).read()).outcomes;
}

/** Notes the outcome where a backup keeps it. The finalizer stays only while deleting the run has to scale something back. */
async function markIfOver(context: RunContext): Promise<void> {
  const { metadata, status } = context.run;
  const { name, uid, resourceVersion, deletionTimestamp } = metadata;
  const phase = status?.phase;
  const others = metadata.finalizers?.filter((finalizer) => finalizer !== RUN_FINALIZER) ?? [];
  if (deletionTimestamp) return writeMetadata(context, { finalizers: others });
  if (!isFinished(phase)) return;
  const accepted: Record<string, string> = acceptanceOf(context.run)
    ? {}
    : { [RUN_ANNOTATIONS.accepted]: `${name}/${uid}/${resourceVersion}` };
  const finalizers = status?.scaled?.length ? [...others, RUN_FINALIZER] : others;
  const isMarked = metadata.annotations?.[RUN_ANNOTATIONS.outcome] === phase;
  if (isMarked && finalizers.length === (metadata.finalizers ?? []).length) return;
  await writeMetadata(context, { annotations: { ...accepted, [RUN_ANNOTATIONS.outcome]: phase }, finalizers });
}
