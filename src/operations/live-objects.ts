// Reads the objects that a run waits for.
import type { ObjectRef } from '../api/status.ts';
import { valueAt } from '../formats/json.ts';
import { formatSelector } from '../formats/label-selector.ts';
import { ignoring } from '../kube/api-error.ts';
import { pathOf, PODS, type ApiResource, type KubeObject } from '../kube/object.ts';
import { healthProblemOf } from '../objects/health.ts';
import { podSelectorOf } from '../objects/pods.ts';
import { classOfUnusedClaim, waitsForFirstConsumer } from '../objects/volume-claims.ts';
import { StepFailure, type StepContext } from './context.ts';
import { completionOf, POLL_MS, readAndSubscribe } from './jobs.ts';

export async function apiOf(
  { services }: StepContext,
  ref: Pick<ObjectRef, 'apiVersion' | 'kind'>,
): Promise<ApiResource> {
  const api = await services.discovery.find(ref);
  if (!api) throw new StepFailure(`The cluster has no kind ${ref.kind} in ${ref.apiVersion}`);
  return api;
}

/** Reads an object from the API server, and has the run reconciled when it changes. */
export async function readAndFollow(context: StepContext, ref: ObjectRef): Promise<KubeObject | undefined> {
  const { live, pollAt } = await readAndSubscribe(context, await apiOf(context, ref), ref);
  context.requeueAt(pollAt);
  return live;
}

/** The pods of a workload, newest first, or the object itself if it is a pod. */
export async function podsOf({ services }: StepContext, object: KubeObject): Promise<KubeObject[]> {
  if (object.kind === 'Pod') return [object];
  const selector = podSelectorOf(object);
  if (!selector) return [];
  const listing = services.client.list(pathOf(PODS, { namespace: object.metadata.namespace }), {
    labelSelector: formatSelector(selector),
  });
  const createdAt = ({ metadata }: KubeObject): number => Date.parse(metadata.creationTimestamp ?? '');
  return ((await listing.catch(ignoring(403))) ?? []).sort((one, other) => createdAt(other) - createdAt(one));
}

/** Why a step still waits for an object that it has created or changed, as the end of a sentence that starts with its name. */
export async function problemOf(context: StepContext, object: KubeObject): Promise<string | undefined> {
  const completion = completionOf(object);
  if (completion) return completion.phase === 'Succeeded' ? undefined : 'has not finished';
  if (object.kind === 'VolumeSnapshot')
    return valueAt(object, ['status', 'readyToUse']) ? undefined : 'is not ready to use';
  const storageClass = classOfUnusedClaim(object);
  if (storageClass && (await waitsForFirstConsumer(storageClass, context.services.client))) return undefined;
  return healthProblemOf(object);
}

/** The same for a workload that was scaled. A pod that is still terminating may still write, so it is waited for. */
export async function scaleProblemOf(context: StepContext, workload: KubeObject): Promise<string | undefined> {
  const isScaledToZero = valueAt(workload, ['spec', 'replicas']) === 0;
  const isObserved =
    Number(valueAt(workload, ['status', 'observedGeneration']) ?? Infinity) >= (workload.metadata.generation ?? 0);
  if (isScaledToZero && (!isObserved || valueAt(workload, ['status', 'replicas']))) return 'still has pods';
  const problem = isScaledToZero ? undefined : healthProblemOf(workload);
  if (problem || !(await podsOf(context, workload)).some(({ metadata }) => metadata.deletionTimestamp)) return problem;
  context.requeueAt(Date.now() + POLL_MS);
  return 'still has terminating pods';
}
