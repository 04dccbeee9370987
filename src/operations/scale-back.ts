// The workloads in a run's `status.scaled`: giving them their replicas back, and passing them from one run to another.
import { Refusal } from '../api/reasons.ts';
import type { Run, ScaledWorkload } from '../api/runs.ts';
import { valueAt } from '../formats/json.ts';
import { hasCode, ignoring } from '../kube/api-error.ts';
import { pathOf } from '../kube/object.ts';
import { describe } from '../objects/manifest.ts';
import type { StepContext } from './context.ts';
import { apiOf } from './live-objects.ts';
import { setScaledOfEarlierRun } from './write-run.ts';

/** The workloads that lack their earlier replicas. One that has been created anew since the run scaled it has them. */
export async function stillScaled(context: StepContext): Promise<ScaledWorkload[]> {
  const scaled: ScaledWorkload[] = [];
  for (const each of context.run.status?.scaled ?? []) {
    const workload = await context.services.client.get(pathOf(await apiOf(context, each), each));
    if (workload?.metadata.uid === each.uid && valueAt(workload, ['spec', 'replicas']) !== each.replicas)
      scaled.push(each);
  }
  return scaled;
}

/** Returns why the API server refused, if it did. Drift repair then takes over, so that the run can end. */
export async function scaleBack(context: StepContext): Promise<string | undefined> {
  let refusal: string | undefined;
  for (const workload of await stillScaled(context)) {
    const { replicas, deletesClaimsWhenScaled } = workload;
    const spec = {
      replicas,
      persistentVolumeClaimRetentionPolicy: deletesClaimsWhenScaled && { whenScaled: 'Delete' },
    };
    await context.writer.patch(workload, { spec }).catch((error: Error) => {
      if (error instanceof Refusal || hasCode(error, 400, 403, 422))
        refusal ??= `${describe(workload)} could not be scaled back: ${error.message}`;
      else ignoring(404)(error);
    });
  }
  return refusal;
}

/** Takes the scaled workloads off the failed run that this one continues, so that deleting that run changes nothing. */
export async function takeOverScaled(context: StepContext): Promise<void> {
  await setScaledOfEarlierRun(context, null);
}

/** Gives them back to that run. Returns false if it is gone. */
export async function handBackScaled(context: StepContext): Promise<boolean> {
  const { continues, scaled = null } = context.run.status ?? {};
  return continues !== undefined && (await setScaledOfEarlierRun(context, scaled)) !== undefined;
}

/** Whether a later run has taken over this one's scaled workloads, and has yet to take them off this one. */
export async function isContinued({ run, api, services }: StepContext): Promise<boolean> {
  const { namespace, name } = run.metadata;
  const runs = await services.client.list<Run>(pathOf(api, { namespace }));
  return runs.some(({ status }) => status?.continues === name && status.phase === 'Running');
}
