// A step goes through three states, and each is stored before the next begins. First it names the objects that it will
// create or change, then it does so, and then it waits for them. So a step that is interrupted repeats nothing.
import { RUN_LABEL, type RunStatus, type ScaledWorkload, type StepStatus } from '../api/runs.ts';
import type { ObjectRef } from '../api/status.ts';
import { formatDuration } from '../formats/duration.ts';
import { valueAt, type JsonObject } from '../formats/json.ts';
import { timestamp } from '../formats/timestamp.ts';
import { groupOf, pathOf, type KubeObject } from '../kube/object.ts';
import { deletesClaims } from '../objects/claim-templates.ts';
import { among, describe, describeAll, identityOf, refsOf } from '../objects/manifest.ts';
import { StepFailure, type StepContext } from './context.ts';
import { expectTemplates, renderForRelease, runMaskOf } from './deployed-release.ts';
import { explainFailure, resultOf } from './job-output.ts';
import { completionOf, createOnce, deadlineAfter } from './jobs.ts';
import { apiOf, readAndFollow, readProgress } from './live-objects.ts';
import { restartProblemOf } from './object-progress.ts';
import { isShared, jobOf, nameInRun, objectsOfRun, writtenClaimsOf } from './run-objects.ts';
import { findScaledUp } from './scale-back.ts';
import { recordStart } from './write-run.ts';

/** On a pod template. A new value restarts the pods. */
const RESTART_ANNOTATION = 'chartwright.io/restarted-by';
const MAX_PROBLEM_LENGTH = 1000;

/** What has changed about a step, and about its run. */
export interface StepUpdate extends Pick<RunStatus, 'scaled' | 'result'> {
  step: Partial<StepStatus>;
  /** The objects to create next, so that they need not be rendered again. */
  templates?: KubeObject[];
}

/** Takes a step to its next state, if it can. */
export async function advanceStep(
  context: StepContext,
  step: StepStatus,
  index: number,
  templates?: KubeObject[],
): Promise<StepUpdate> {
  if (step.phase === 'Pending') return plan(context, step, index);
  if (step.applied) {
    const update = await check(context, step);
    // This is read last, so that it covers all the time until the step's objects were done.
    await expectScaledDown(context);
    return update;
  }
  await expectScaledDown(context);
  await recordStart(context);
  if (step.type === 'scale' || step.type === 'restart') await patchWorkloads(context, step, index);
  else await createObjects(context, step, templates ?? (await templatesOf(context, step)));
  // The timeout counts from here, so that the operator's own downtime never stops a Job that has only just started.
  return { step: { applied: true, startTime: timestamp(Date.now()) } };
}

export function stepDeadlineOf({ startTime, timeoutSeconds }: StepStatus): number {
  return deadlineAfter(startTime, timeoutSeconds * 1000);
}

/** A step neither starts nor succeeds beside a workload that should be down, and may be using the same data. */
async function expectScaledDown(context: StepContext): Promise<void> {
  const unapplied = context.run.status?.steps?.filter(({ type, applied }) => type === 'scale' && !applied);
  const isYetToBeScaled = among(unapplied?.flatMap(({ objects = [] }) => objects) ?? []);
  const scaledUp = (await findScaledUp(context)).filter((workload) => !isYetToBeScaled(workload));
  if (scaledUp.length === 0) return;
  throw new StepFailure(
    `${describeAll(scaledUp)} was scaled up while the run needed it down. If an autoscaler did that, pause it for the run`,
  );
}

async function plan(context: StepContext, step: StepStatus, index: number): Promise<StepUpdate> {
  const { run, release, services } = context;
  if (step.targets?.length === 0)
    throw new StepFailure('The release has no such object. If several names end like that, give the whole name');
  // A template that is missing from the image must not be found out when the database is already scaled down.
  if (index === 0) await expectTemplates(context, run.status?.steps?.slice(1).flatMap(({ file }) => file ?? []) ?? []);
  const started = { phase: 'Running', startTime: timestamp(Date.now()), message: undefined } as const;
  if (step.type === 'restart') {
    for (const ref of step.targets ?? []) {
      const problem = restartProblemOf(await readExisting(context, ref));
      if (problem) throw new StepFailure(`${describe(ref)} cannot be restarted, because it ${problem}`);
    }
    return { step: { ...started, objects: step.targets } };
  }
  if (step.type === 'scale')
    return { step: { ...started, objects: step.targets }, scaled: await withEarlierReplicas(context, step) };

  const templates = await templatesOf(context, step);
  for (const template of templates) await apiOf(context, template);
  const refs = await refsOf(templates, release.namespace, services.discovery);
  const outside = refs.find(({ namespace }) => namespace !== release.namespace);
  if (outside) throw new StepFailure(`${describe(outside)} would lie outside the namespace ${release.namespace}`);
  const objects = refs.map((ref, at) => ({ ...ref, name: nameInRun(templates[at] as KubeObject, run, index) }));
  return { step: { ...started, objects }, templates };
}

async function templatesOf(
  context: StepContext,
  { file, timeoutSeconds, targets = [] }: StepStatus,
): Promise<KubeObject[]> {
  return file
    ? renderForRelease(context, file, timeoutSeconds * 1000)
    : (await Promise.all(targets.map((ref) => readExisting(context, ref)))).map(jobOf);
}

/** A workload that is already on the list keeps the replicas that it had before the first step scaled it. */
async function withEarlierReplicas(context: StepContext, { targets = [] }: StepStatus): Promise<ScaledWorkload[]> {
  const scaled = [...(context.run.status?.scaled ?? [])];
  for (const ref of targets.filter((target) => !scaled.some((each) => identityOf(each) === identityOf(target)))) {
    const workload = await readExisting(context, ref);
    const replicas = valueAt(workload, ['spec', 'replicas']);
    if (typeof replicas !== 'number') throw new StepFailure(`${describe(ref)} has no spec.replicas`);
    const deletesClaimsWhenScaled = deletesClaims(workload, 'whenScaled') || undefined;
    scaled.push({ ...ref, uid: workload.metadata.uid ?? '', replicas, deletesClaimsWhenScaled });
  }
  return scaled;
}

async function patchWorkloads(
  context: StepContext,
  { type, replicas, objects = [] }: StepStatus,
  index: number,
): Promise<void> {
  const annotations = { [RESTART_ANNOTATION]: `${context.run.metadata.uid}/${index}` };
  const spec = type === 'scale' ? { replicas } : { template: { metadata: { annotations } } };
  for (const ref of objects) await context.writer.patch(ref, { spec });
}

async function createObjects(
  context: StepContext,
  { objects: refs = [] }: StepStatus,
  templates: KubeObject[],
): Promise<void> {
  const { run, actor, watchContext } = context;
  if (templates.map(({ kind }) => kind).join() !== refs.map(({ kind }) => kind).join()) {
    throw new StepFailure('The template has changed since the step began');
  }
  const objects = objectsOfRun(
    templates,
    refs.map(({ name }) => name),
    { run, watch: watchContext.watch },
  );
  // What a Job uses must exist before it starts.
  const isLast = (object: KubeObject): number => Number(completionOf(object) !== undefined);
  for (const object of objects.toSorted((one, other) => isLast(one) - isLast(other))) {
    const api = await apiOf(context, object);
    const { apiVersion, kind, metadata } = object;
    const ref = { apiVersion, kind, namespace: context.release.namespace, name: metadata.name };
    // A quota refuses even an object that exists, so it is looked for first.
    const existing = await actor.client.get(pathOf(api, ref));
    if (!existing) await createOnce(context.writer, ref, object);
    else if (!isShared(object) && existing.metadata.labels?.[RUN_LABEL] !== run.metadata.uid) {
      throw new StepFailure(`${object.kind} ${object.metadata.name} exists, and is not this run's`);
    }
  }
}

async function check(context: StepContext, step: StepStatus): Promise<StepUpdate> {
  const read: { ref: ObjectRef; object: KubeObject; problem?: string }[] = [];
  for (const ref of step.objects ?? []) {
    const object = await readExisting(context, ref);
    const { problem, hasFailed } = await readProgress(context, step, object);
    if (hasFailed) throw new StepFailure(`${describe(ref)} ${problem}${await explainFailure(context, object)}`);
    read.push({ ref, object, problem });
  }
  const waiting = read.filter(({ problem }) => problem);
  const [first] = waiting;
  if (first && Date.now() >= stepDeadlineOf(step)) {
    const message = `After ${formatDuration(step.timeoutSeconds * 1000)}, ${describe(first.ref)} ${first.problem}`;
    throw new StepFailure(message + (await explainFailure(context, first.object)), 'DeadlineExceeded');
  }
  if (first) {
    context.requeueAt(stepDeadlineOf(step));
    const message = `Waiting for ${describeAll(waiting.map(({ ref }) => ref))}`;
    // Only the status of a custom object or a snapshot says more than that it takes time.
    const telling = waiting.find(({ ref }) => groupOf(ref.apiVersion).includes('.'));
    if (!telling) return { step: { message } };
    const problem = (await runMaskOf(context, [telling.object]))(`${describe(telling.ref)} ${telling.problem}`);
    return { step: { message: `${message}. ${problem.slice(0, MAX_PROBLEM_LENGTH)}` } };
  }

  const result: JsonObject = { ...context.run.status?.result };
  let message: string | undefined;
  for (const { ref, object } of read.filter((each) => completionOf(each.object))) {
    const { members, problem } = await resultOf(context, object);
    Object.assign(result, members);
    if (problem) message ??= `The result of ${describe(ref)} is lost, because ${problem}`;
  }
  const claims = read.flatMap(({ object }) => writtenClaimsOf(object));
  const writtenClaims = claims.length > 0 ? [...new Set(claims)] : undefined;
  return {
    step: { phase: 'Succeeded', completionTime: timestamp(Date.now()), message, writtenClaims },
    result: Object.keys(result).length > 0 ? result : undefined,
  };
}

async function readExisting(context: StepContext, ref: ObjectRef): Promise<KubeObject> {
  const object = await readAndFollow(context, ref);
  if (!object) throw new StepFailure(`${describe(ref)} has been deleted`);
  return object;
}
