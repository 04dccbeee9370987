// The workloads in a run's `status.scaled`: keeping them down, giving them their replicas back, and passing them from one
// run to another.
import { Refusal } from '../api/reasons.ts';
import type { ScaledWorkload } from '../api/runs.ts';
import { valueAt } from '../formats/json.ts';
import { hasCode, ignoring } from '../kube/api-error.ts';
import type { KubeObject } from '../kube/object.ts';
import { among, describe } from '../objects/manifest.ts';
import { belongsTo } from '../objects/owner-references.ts';
import type { RunSummary } from '../release/feature-facts.ts';
import type { StepContext } from './context.ts';
import { readAndFollow } from './live-objects.ts';
import { listRuns } from './observe-runs.ts';
import { isScaledUp, scaledOf } from './rules/run-summary.ts';
import { setScaledOfEarlierRun } from './write-run.ts';

/** The workloads that lack their earlier replicas. One that is missing counts, because it is created again scaled down. */
export async function stillScaled(context: StepContext): Promise<ScaledWorkload[]> {
  const scaled: ScaledWorkload[] = [];
  for (const each of scaledOf(context.run.status) ?? []) {
    if (valueAt(await readWorkload(context, each), ['spec', 'replicas']) !== each.replicas) scaled.push(each);
  }
  return scaled;
}

/** The workloads that have more replicas than the run has left them with. The run is reconciled when one changes. */
export async function findScaledUp(context: StepContext): Promise<ScaledWorkload[]> {
  const found: ScaledWorkload[] = [];
  for (const each of scaledOf(context.run.status) ?? []) {
    const workload = await readWorkload(context, each);
    if (workload && isScaledUp(each, workload)) found.push(each);
  }
  return found;
}

/** Undoes what an autoscaler or a user has done. Another run that is under way may scale the workloads as it needs. */
export async function scaleDownAgain(context: StepContext): Promise<void> {
  const scaledUp = await findScaledUp(context);
  if (scaledUp.length === 0) return;
  const isTaken = among((await otherRunningRunsOf(context)).flatMap(({ scaleTargets }) => scaleTargets));
  for (const workload of scaledUp.filter((each) => !isTaken(each)))
    await patchSpec(context, workload, { replicas: workload.scaledTo });
}

/** Returns why the API server refused, if it did. Drift repair then takes over, so that the run can end. */
export async function scaleBack(context: StepContext): Promise<string | undefined> {
  let refusal: string | undefined;
  for (const workload of await stillScaled(context)) {
    const { replicas, deletesClaimsWhenScaled } = workload;
    const cause = await patchSpec(context, workload, {
      replicas,
      persistentVolumeClaimRetentionPolicy: deletesClaimsWhenScaled && { whenScaled: 'Delete' },
    });
    if (cause) refusal ??= `${describe(workload)} could not be scaled back: ${cause}`;
  }
  return refusal;
}

/** Returns why the write was refused, if it was. */
async function patchSpec(context: StepContext, ref: ScaledWorkload, spec: object): Promise<string | undefined> {
  const live = await readWorkload(context, ref);
  try {
    if (live) await context.writer.patch(ref, { spec }, { live });
    return undefined;
  } catch (error) {
    if (error instanceof Refusal || hasCode(error, 400, 403, 422)) return (error as Error).message;
    return ignoring(404)(error);
  }
}

/** Undefined if the workload is gone, or if the object that has its name now is not the release's. */
async function readWorkload(context: StepContext, ref: ScaledWorkload): Promise<KubeObject | undefined> {
  // The service account of the watch may have lost its rights, and the run must still be able to end.
  const live = await readAndFollow({ ...context, actor: { client: context.services.client } }, ref);
  return live && belongsTo(live.metadata, context.release) ? live : undefined;
}

/** Takes the scaled workloads off the failed run that this one continues, so that deleting that run changes nothing. */
export async function takeOverScaled(context: StepContext): Promise<void> {
  await setScaledOfEarlierRun(context, null);
}

/** Gives them back to that run, if it still exists. */
export async function handBackScaled(context: StepContext, scaled: ScaledWorkload[]): Promise<void> {
  if (context.run.status?.continues) await setScaledOfEarlierRun(context, scaled);
}

/** Whether a later run has taken over this one's scaled workloads, and has yet to take them off this one. */
export async function isContinued(context: StepContext): Promise<boolean> {
  return (await otherRunningRunsOf(context)).some(({ operation }) => operation === context.run.spec.operation);
}

async function otherRunningRunsOf({ run, api, services }: StepContext): Promise<RunSummary[]> {
  const runs = await listRuns(services.client, api, { ...run.metadata, name: run.spec.resource });
  return runs.filter(({ phase, uid }) => phase === 'Running' && uid !== run.metadata.uid);
}
