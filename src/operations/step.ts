// A step goes through three states, and each is stored before the next begins. First it names the objects that it will
// create or change, then it does so, and then it waits for them. So a step that is interrupted repeats nothing.
import { RUN_LABEL, type RunStatus, type ScaledWorkload, type StepStatus } from '../api/runs.ts';
import type { ObjectRef } from '../api/status.ts';
import { formatDuration } from '../formats/duration.ts';
import { valueAt, type JsonObject } from '../formats/json.ts';
import { timestamp } from '../formats/timestamp.ts';
import { pathOf, type KubeObject } from '../kube/object.ts';
import { deletesClaims } from '../objects/claim-templates.ts';
import { describe, describeAll, identityOf, refsOf } from '../objects/manifest.ts';
import { StepFailure, type StepContext } from './context.ts';
import { expectTemplates, renderForRelease } from './deployed-release.ts';
import { explainFailure, resultOf } from './job-output.ts';
import { completionOf, createOnce, deadlineAfter } from './jobs.ts';
import { apiOf, problemOf, readAndFollow, scaleProblemOf } from './live-objects.ts';
import { isShared, jobOf, nameInRun, objectsOfRun } from './run-objects.ts';

/** On a pod template. A new value restarts the pods. */
const RESTART_ANNOTATION = 'chartwright.io/restarted-by';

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
  if (step.applied) return check(context, step);
  if (step.type === 'scale' || step.type === 'restart') await patchWorkloads(context, step, index);
  else await createObjects(context, step, templates ?? (await templatesOf(context, step)));
  // The timeout counts from here, so that the operator's own downtime never stops a Job that has only just started.
  return { step: { applied: true, startTime: timestamp(Date.now()) } };
}

export function stepDeadlineOf({ startTime, timeoutSeconds }: StepStatus): number {
  return deadlineAfter(startTime, timeoutSeconds * 1000);
}

async function plan(context: StepContext, step: StepStatus, index: number): Promise<StepUpdate> {
  const { run, release, services } = context;
  if (step.targets?.length === 0)
    throw new StepFailure('The release has no such object. If several names end like that, give the whole name');
  // A template that is missing from the image must not be found out when the database is already scaled down.
  if (index === 0) await expectTemplates(context, run.status?.steps?.slice(1).flatMap(({ file }) => file ?? []) ?? []);
  const started = { phase: 'Running', startTime: timestamp(Date.now()), message: undefined } as const;
  if (step.type === 'restart') return { step: { ...started, objects: step.targets } };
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

async function templatesOf(context: StepContext, { file, targets = [] }: StepStatus): Promise<KubeObject[]> {
  return file
    ? renderForRelease(context, file)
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
    const completion = completionOf(object);
    if (completion?.phase === 'Failed') {
      throw new StepFailure(`${describe(ref)} failed: ${completion.cause}${await explainFailure(context, object)}`);
    }
    read.push({ ref, object, problem: await (step.type === 'scale' ? scaleProblemOf : problemOf)(context, object) });
  }
  const waiting = read.filter(({ problem }) => problem);
  const [first] = waiting;
  if (first && Date.now() >= stepDeadlineOf(step)) {
    const message = `After ${formatDuration(step.timeoutSeconds * 1000)}, ${describe(first.ref)} ${first.problem}`;
    throw new StepFailure(message + (await explainFailure(context, first.object)), 'DeadlineExceeded');
  }
  if (first) {
    context.requeueAt(stepDeadlineOf(step));
    return { step: { message: `Waiting for ${describeAll(waiting.map(({ ref }) => ref))}` } };
  }

  const result: JsonObject = { ...context.run.status?.result };
  for (const { object } of read) if (completionOf(object)) Object.assign(result, await resultOf(context, object));
  return {
    step: { phase: 'Succeeded', completionTime: timestamp(Date.now()), message: undefined },
    result: Object.keys(result).length > 0 ? result : undefined,
  };
}

async function readExisting(context: StepContext, ref: ObjectRef): Promise<KubeObject> {
  const object = await readAndFollow(context, ref);
  if (!object) throw new StepFailure(`${describe(ref)} has been deleted`);
  return object;
}
