// Starts a Job or a Pod, and follows it to its end. The steps of a run and the tests of a chart both do so here.
import type { ObjectRef } from '../api/status.ts';
import type { ReconcileContext } from '../context/context.ts';
import { findCondition, type Condition } from '../formats/conditions.ts';
import type { ReleaseWriter } from '../guard/writer.ts';
import { ignoring } from '../kube/api-error.ts';
import type { CachePool } from '../kube/cache-pool.ts';
import type { Entry } from '../kube/informer.ts';
import { groupOf, keyOf, pathOf, type ApiResource, type KubeObject } from '../kube/object.ts';

/** How often something is read whose change no informer reports. */
export const POLL_MS = 1000;

/** Creates an object that must not be created twice. A Job that Kubernetes deleted when it finished would look uncreated. */
export async function createOnce(writer: ReleaseWriter, ref: ObjectRef, object: KubeObject): Promise<void> {
  const made = completionOf(object) ? withoutBackup(object) : object;
  const { template } = (object.spec ?? {}) as { template?: Partial<KubeObject> };
  const spec = isJob(object)
    ? { ...(object.spec as object), ttlSecondsAfterFinished: undefined, template: template && withoutBackup(template) }
    : object.spec;
  const metadata = { ...made.metadata, namespace: ref.namespace };
  await writer.create(ref, { ...object, metadata, spec }).catch(ignoring(409));
}

/** Velero restores a Job that has not succeeded, and a pod that has not ended, without status. Either would run again. */
function withoutBackup<Source extends Partial<KubeObject>>(source: Source): Source {
  const labels = { ...source.metadata?.labels, 'velero.io/exclude-from-backup': 'true' };
  return { ...source, metadata: { ...source.metadata, labels } };
}

/** Reads an object from the API server, and has the subscriber woken when it changes. Otherwise `pollAt` is set. */
export async function readAndSubscribe(
  {
    services,
    subscriber,
    actor,
  }: Pick<ReconcileContext, 'subscriber' | 'actor'> & { services: { caches: { data: CachePool<Entry> } } },
  resource: ApiResource,
  ref: ObjectRef,
): Promise<{ live?: KubeObject; pollAt: number }> {
  const scope = { resource, namespace: ref.namespace, topic: keyOf(ref) };
  const { informer } = await services.caches.data.follow(scope, subscriber);
  return {
    live: await actor.client.get(pathOf(resource, ref)),
    pollAt: informer.live ? Infinity : Date.now() + POLL_MS,
  };
}

/** Kubernetes' timestamps have whole seconds, and a deadline must never come early. */
export function deadlineAfter(startTime: string | undefined, timeout: number): number {
  return startTime ? Date.parse(startTime) + 1000 + timeout : Infinity;
}

export type Completion = { phase: 'Running' | 'Succeeded' } | { phase: 'Failed'; cause: string };

interface PodStatus {
  phase?: string;
  reason?: string;
  initContainerStatuses?: ContainerStatus[];
  containerStatuses?: ContainerStatus[];
}

interface ContainerStatus {
  name: string;
  state?: { waiting?: object; terminated?: Termination };
  lastState?: { terminated?: Termination };
}

interface Termination {
  exitCode: number;
  reason?: string;
  message?: string;
}

/** How far a Job or a Pod is. Undefined for an object of any other kind, which never ends. */
export function completionOf(object: KubeObject): Completion | undefined {
  if (isJob(object)) {
    const status = object.status as { conditions?: Condition[] } | undefined;
    const failed = findCondition(status, 'Failed');
    if (failed?.status === 'True')
      return { phase: 'Failed', cause: [failed.reason, failed.message].filter(Boolean).join(': ') };
    return { phase: findCondition(status, 'Complete')?.status === 'True' ? 'Succeeded' : 'Running' };
  }
  if (object.apiVersion !== 'v1' || object.kind !== 'Pod') return undefined;
  const { phase, reason = 'its pod failed' } = (object.status ?? {}) as PodStatus;
  if (phase !== 'Failed') return { phase: phase === 'Succeeded' ? phase : 'Running' };
  const failed = failedContainerOf(object);
  return { phase, cause: failed ? `container ${failed.container} exited with code ${failed.exitCode}` : reason };
}

export function failedContainerOf(pod: KubeObject): (Termination & { container: string }) | undefined {
  return terminationsOf(withoutStoppedSidecars(pod)).find(({ exitCode }) => exitCode !== 0);
}

/**
 * The kubelet stops a native sidecar when the other containers have ended, so its exit code explains nothing. One that
 * waits to start again may be why they have not begun.
 */
export function withoutStoppedSidecars(pod: KubeObject): KubeObject {
  const { initContainers = [] } = (pod.spec ?? {}) as { initContainers?: { name: string; restartPolicy?: string }[] };
  const sidecars = initContainers.filter(({ restartPolicy }) => restartPolicy === 'Always').map(({ name }) => name);
  const status = (pod.status ?? {}) as PodStatus;
  const initContainerStatuses = status.initContainerStatuses?.filter(
    ({ name, state }) => !sidecars.includes(name) || state?.waiting,
  );
  return { ...pod, status: { ...status, initContainerStatuses } };
}

/** How each container of a pod last ended. */
export function terminationsOf(pod: KubeObject): (Termination & { container: string })[] {
  const { initContainerStatuses = [], containerStatuses = [] } = (pod.status ?? {}) as PodStatus;
  return [...initContainerStatuses, ...containerStatuses].flatMap(({ name, state, lastState }) => {
    const terminated = state?.terminated ?? lastState?.terminated;
    return terminated ? [{ ...terminated, container: name }] : [];
  });
}

function isJob({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return kind === 'Job' && groupOf(apiVersion) === 'batch';
}
