// What follows a run's last step, a failed step, or the deletion of the run.
import type { ObjectRef } from '../api/status.ts';
import { formatDuration } from '../formats/duration.ts';
import { timestamp } from '../formats/timestamp.ts';
import { ignoring } from '../kube/api-error.ts';
import { pathOf, PODS } from '../kube/object.ts';
import { healthProblemOf } from '../objects/health.ts';
import { describe, describeAll } from '../objects/manifest.ts';
import type { StepContext } from './context.ts';
import { runMaskOf } from './deployed-release.ts';
import { completionOf, deadlineAfter, POLL_MS } from './jobs.ts';
import { readAndFollow } from './live-objects.ts';
import { outcomeOf, type Outcome } from './run-status.ts';
import { handBackScaled, scaleBack, scaleDownAgain, stillScaled } from './scale-back.ts';
import { finish, writeStatus } from './write-run.ts';

const CANCELLED: Outcome = { phase: 'Failed', reason: 'Cancelled', message: 'The run was deleted' };

/** Stops the run's Jobs, scales the workloads back, and gives the run its final phase. It returns early while it has to wait. */
export async function endRun(context: StepContext): Promise<void> {
  const { steps = [], scaled = [], onFailure } = context.run.status ?? {};
  const isDeleted = context.run.metadata.deletionTimestamp !== undefined;
  const isCancelled = isDeleted && !steps.every(({ phase }) => phase === 'Succeeded');
  const outcome = isCancelled ? CANCELLED : outcomeOf(steps);
  const staysDown = outcome.phase === 'Failed' && onFailure === 'stayDown';
  // A workload must not run while a Job may still write to its volume.
  const stopping = await stopJobs(context);
  if (staysDown || stopping.length > 0) await scaleDownAgain(context);
  if (stopping.length > 0)
    return void (await writeStatus(context, { message: `Waiting for ${describeAll(stopping)} to stop` }));
  if (scaled.length === 0) return finish(context, outcome);
  if (!staysDown) return scaleBackAndFinish(context, outcome, scaled);
  const down = await stillScaled(context);
  if (down.length === 0) return finish(context, outcome, { scaled: undefined });
  // The failed run of a second try is still there to be deleted. After a first try, the records keep the workloads down.
  if (isCancelled) await handBackScaled(context, down);
  await finish(context, outcome, { scaled: down });
}

async function scaleBackAndFinish(context: StepContext, outcome: Outcome, scaled: ObjectRef[]): Promise<void> {
  const finishWith = async (problem?: string): Promise<void> => {
    const before =
      outcome.phase === 'Failed' ? outcome : { reason: 'Unhealthy' as const, message: 'Every step has succeeded' };
    const message = problem && `${before.message}. But ${(await runMaskOf(context))(problem)}`;
    await finish(context, message ? { phase: 'Failed', reason: before.reason, message } : outcome, {
      scaled: undefined,
    });
  };
  if (!context.run.status?.scaleBackTime) {
    const refusal = await scaleBack(context);
    if (refusal) return finishWith(refusal);
    await writeStatus(context, {
      scaleBackTime: timestamp(Date.now()),
      message: `Scaling back ${describeAll(scaled)}`,
    });
  }
  const problem = context.run.metadata.deletionTimestamp ? undefined : await firstProblemOf(context, scaled);
  if (!problem) return finishWith();
  const { timeout } = context.watchContext.watch;
  const deadline = deadlineAfter(context.run.status?.scaleBackTime, timeout);
  if (Date.now() < deadline) return context.requeueAt(deadline);
  await finishWith(`${formatDuration(timeout)} after scaling back, ${problem}`);
}

/** Deletes the Jobs and Pods that have not finished, and returns those that are not gone yet. */
async function stopJobs(context: StepContext): Promise<ObjectRef[]> {
  const unfinished = context.run.status?.steps?.filter(({ phase }) => phase !== 'Succeeded') ?? [];
  const refs = unfinished.flatMap(({ objects = [] }) => objects.filter(({ kind }) => kind === 'Job' || kind === 'Pod'));
  const stopping: ObjectRef[] = [];
  for (const ref of refs) {
    // What the account may not read, it could not create either.
    const object = await readAndFollow(context, ref).catch(ignoring(403));
    if (!object && ref.kind === 'Job' && (await hasRunningPods(context, ref))) stopping.push(ref);
    if (!object || completionOf(object)?.phase !== 'Running') continue;
    await context.writer.delete(ref, object, 'Foreground');
    stopping.push(ref);
  }
  return stopping;
}

/** The pods of a Job that somebody has deleted may still be terminating. */
async function hasRunningPods(context: StepContext, { namespace, name }: ObjectRef): Promise<boolean> {
  const pods = await context.services.client.list(pathOf(PODS, { namespace }), { labelSelector: `job-name=${name}` });
  // The items of a list have no kind.
  const isRunning = pods.some((pod) => completionOf({ ...pod, apiVersion: 'v1', kind: 'Pod' })?.phase === 'Running');
  if (isRunning) context.requeueAt(Date.now() + POLL_MS);
  return isRunning;
}

async function firstProblemOf(context: StepContext, workloads: ObjectRef[]): Promise<string | undefined> {
  for (const ref of workloads) {
    const workload = await readAndFollow(context, ref);
    const problem = workload && healthProblemOf(workload);
    if (problem) return `${describe(ref)} ${problem}`;
  }
  return undefined;
}
