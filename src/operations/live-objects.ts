// Reads the objects that a run waits for.
import type { StepStatus } from '../api/runs.ts';
import type { ObjectRef } from '../api/status.ts';
import { valueAt } from '../formats/json.ts';
import { formatSelector } from '../formats/label-selector.ts';
import { ignoring } from '../kube/api-error.ts';
import { isCustom, pathOf, PODS, type ApiResource, type KubeObject } from '../kube/object.ts';
import { healthRuleFor } from '../objects/health-rules.ts';
import { podSelectorOf } from '../objects/pods.ts';
import { classOfUnusedClaim, waitsForFirstConsumer } from '../objects/volume-claims.ts';
import { StepFailure, type StepContext } from './context.ts';
import { POLL_MS, readAndSubscribe } from './jobs.ts';
import { progressOf, stopProgressOf, type Progress } from './object-progress.ts';
import { suffixOf } from './run-objects.ts';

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

/** How far an object is that a step has created or changed. */
export async function readProgress(context: StepContext, { type }: StepStatus, object: KubeObject): Promise<Progress> {
  const { run, release, services, watchContext } = context;
  const name = object.metadata.name.replace(new RegExp(`-${suffixOf(run)}$`), '');
  // A rule that is lenient with a workload of the release must not end the wait for its pods.
  const takesRule = type === 'apply' || isCustom(object);
  const rules = takesRule ? (watchContext.watch.health ?? []) : [];
  const rule = healthRuleFor({ apiVersion: object.apiVersion, kind: object.kind, name }, rules, release.name);
  const storageClass = classOfUnusedClaim(object);
  if (!rule && storageClass && (await waitsForFirstConsumer(storageClass, services.client))) return {};
  if (type !== 'scale') return progressOf(object, rule);

  const progress =
    valueAt(object, ['spec', 'replicas']) === 0 ? stopProgressOf(object) : await progressOf(object, rule);
  if (progress.problem) return progress;
  // A pod that is still terminating may still write.
  if (!(await podsOf(context, object)).some(({ metadata }) => metadata.deletionTimestamp)) return {};
  context.requeueAt(Date.now() + POLL_MS);
  return { problem: 'still has terminating pods' };
}
