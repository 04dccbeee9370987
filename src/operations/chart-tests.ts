// `helm test` would hold a helm slot until the last test ends. So the operator creates the test hooks itself, in Helm's
// order, and follows them as it does any object.
import { TEST_ANNOTATION } from '../api/labels.ts';
import type { ObjectRef } from '../api/status.ts';
import { releaseScopeOf, writerOf, type ActionInput } from '../context/action-input.ts';
import type { ReconcileContext } from '../context/context.ts';
import { formatDuration } from '../formats/duration.ts';
import { messageOf } from '../formats/errors.ts';
import { digestOf } from '../formats/json.ts';
import { conflictOf } from '../guard/guard.ts';
import { followUpLabels, type Revision } from '../helm/revision.ts';
import { hasCode } from '../kube/api-error.ts';
import type { KubeObject } from '../kube/object.ts';
import { findLive } from '../objects/live.ts';
import { hookEventsOf, isDeletedOnSuccess, loadHooks, refOf } from '../objects/manifest.ts';
import type { ActionResult } from '../release/action.ts';
import type { Tests } from '../release/feature-facts.ts';
import { completionOf, createOnce, deadlineAfter, readAndSubscribe } from './jobs.ts';
import type { OperationAction } from './rules/action.ts';

/** How far the tests of a revision are. A new `retry` annotation runs them again. */
export async function observeTests(
  context: ReconcileContext,
  revision: Revision,
  retry: string | undefined,
): Promise<Tests> {
  const { services, watchContext } = context;
  const hooks = watchContext.watch.test ? await loadHooks(await services.records.read(revision)) : [];
  const attempt = digestOf([revision.uid, retry]);
  const disposable: ObjectRef[] = [];
  for (const hook of hooks.filter(isTest).sort(byWeightAndName)) {
    const ref = await refOf(hook, revision.namespace, services.discovery);
    const annotations = { ...hook.metadata.annotations, [TEST_ANNOTATION]: attempt };
    const unfinished = await observeTest(context, ref, { ...hook, metadata: { ...hook.metadata, annotations } });
    if (unfinished) return unfinished;
    if (isDeletedOnSuccess(hook)) disposable.push(ref);
  }
  return { state: 'passed', disposable };
}

async function observeTest(context: ReconcileContext, ref: ObjectRef, object: KubeObject): Promise<Tests | undefined> {
  const { timeout } = context.watchContext.watch;
  const resource = await context.services.discovery.find(ref);
  if (!resource) return { state: 'failed', ref, problem: 'is of a kind that the cluster does not have' };
  const { live, pollAt } = await readAndSubscribe(context, resource, ref);
  const deadline = deadlineAfter(live?.metadata.creationTimestamp, timeout);
  const running = { state: 'running', ref, checkAt: Math.min(pollAt, deadline) } as const;
  const attemptOf = (each: KubeObject): string | undefined => each.metadata.annotations?.[TEST_ANNOTATION];
  if (live?.metadata.deletionTimestamp) return { state: 'running', ref, checkAt: pollAt };
  const conflict = live && conflictOf(releaseScopeOf(context), { ref, live, isHook: true });
  if (conflict) {
    // Another release's test of that name is waited for, if it is deleted when it succeeds.
    const goes = isDeletedOnSuccess(live) && completionOf(live)?.phase !== 'Failed' && Date.now() < deadline;
    return goes ? running : { state: 'failed', ref, problem: `cannot run because of a conflict: ${conflict.message}` };
  }
  const { refusedTest } = context.state.cache.deployed ?? {};
  if (!live && refusedTest && refusedTest.attempt === attemptOf(object)) {
    return { state: 'failed', ref, problem: `could not be created: ${refusedTest.message}` };
  }
  if (!live || attemptOf(live) !== attemptOf(object)) return { state: 'due', ref, object, outdated: live };

  const completion = completionOf(live);
  if (!completion || completion.phase === 'Succeeded') return undefined;
  if (completion.phase === 'Failed') return { state: 'failed', ref, problem: `failed: ${completion.cause}` };
  if (Date.now() >= deadline)
    return { state: 'failed', ref, problem: `did not finish within ${formatDuration(timeout)}` };
  return running;
}

function isTest(hook: KubeObject): boolean {
  return hookEventsOf(hook.metadata).some((event) => event === 'test' || event === 'test-success');
}

function byWeightAndName({ metadata: one }: KubeObject, { metadata: other }: KubeObject): number {
  const weightOf = ({ annotations }: typeof one): number => Number(annotations?.['helm.sh/hook-weight']) || 0;
  return weightOf(one) - weightOf(other) || Number(one.name > other.name) - Number(one.name < other.name);
}

/** Deletes the object of an earlier test, or else creates the new one. The guard has a protected object used again. */
export async function startTest(
  input: ActionInput,
  { test: { ref, object, outdated } }: OperationAction & { type: 'start-test' },
): Promise<ActionResult | void> {
  const writer = writerOf(input, 'test');
  if (outdated && (await writer.delete(ref, outdated))) return;
  try {
    await createOnce(writer, ref, object);
  } catch (error) {
    if (!hasCode(error, 400, 403, 422)) throw error;
    const attempt = object.metadata.annotations?.[TEST_ANNOTATION];
    return { deployed: { refusedTest: { attempt, message: messageOf(error) } } };
  }
}

/** The label goes first: a test whose object is gone while the label is still there would run again. */
export async function markTested(
  input: ActionInput,
  { revision, disposable }: OperationAction & { type: 'mark-tested' },
): Promise<void> {
  const { context } = input;
  await context.services.records.relabel(
    revision,
    followUpLabels(revision.followUps?.filter((each) => each !== 'test')),
  );
  for (const { entry, live } of await findLive(disposable, releaseScopeOf(context)))
    await writerOf(input, 'test').delete(entry, live);
}
