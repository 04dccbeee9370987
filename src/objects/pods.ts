import type { Logger } from 'pino';
import { valueAt } from '../formats/json.ts';
import { matchesSelector, type LabelSelector } from '../formats/label-selector.ts';
import { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import { groupOf, PODS, type KubeObject } from '../kube/object.ts';
import type { Subscriber } from '../kube/subscriber.ts';
import { isTrue, podProblemOf, unreadyStateOf } from './health.ts';

/** What the informer cache keeps of a pod that is not Ready. */
export interface UnreadyPod {
  resourceVersion?: string;
  name: string;
  uid: string;
  labels?: Record<string, string>;
  problem?: string;
  statefulSet?: string;
  state?: ReturnType<typeof unreadyStateOf>;
}

const ALL_PODS = 'pods';

/**
 * Watches the pods of a namespace, but only while a workload there is unhealthy. It keeps only those that are not ready.
 */
export function podCaches(options: { client: KubeClient; log: Logger }): CachePool<UnreadyPod> {
  return new CachePool<UnreadyPod>({
    ...options,
    trigger: 'pod',
    clusterWide: false,
    groupOf: () => ALL_PODS,
    keep: (pod) => {
      const { name, uid = '', labels, resourceVersion, deletionTimestamp, ownerReferences } = pod.metadata;
      if (deletionTimestamp || isTrue(pod, 'Ready')) return undefined;
      const problem = podProblemOf(pod);
      const statefulSet = ownerReferences?.find(
        ({ kind, apiVersion }) => kind === 'StatefulSet' && apiVersion === 'apps/v1',
      )?.name;
      return { name, uid, labels, resourceVersion, problem, statefulSet, state: unreadyStateOf(pod) };
    },
  });
}

export function podSelectorOf(object: KubeObject): LabelSelector | undefined {
  if (!['apps', 'batch'].includes(groupOf(object.apiVersion))) return undefined;
  return (object.spec as { selector?: LabelSelector } | undefined)?.selector;
}

/** The pods that have each `key=value` label, sorted by name. All pods are listed under the empty string. */
type PodIndex = Map<string, UnreadyPod[]>;

export interface PodAccess {
  pods: CachePool<UnreadyPod>;
  subscriber: Subscriber;
  /** For each list of pods that the cache has returned. Without them, every workload would be matched with every pod. */
  podIndexes: WeakMap<readonly UnreadyPod[], PodIndex>;
}

/** Undefined if the pods cannot be watched. */
export async function unreadyPods(
  { pods: pool, subscriber, podIndexes }: PodAccess,
  { namespace, selector }: { namespace?: string; selector: LabelSelector },
): Promise<UnreadyPod[] | undefined> {
  const cache = await pool.follow({ resource: PODS, namespace, topic: ALL_PODS }, subscriber);
  if (!cache.informer.live) return undefined;
  const pods = cache.group(ALL_PODS);
  const index = podIndexes.get(pods) ?? indexByLabel(pods);
  podIndexes.set(pods, index);
  const [fewest = []] = labelKeysOf(selector.matchLabels)
    .map((key) => index.get(key) ?? [])
    .sort((left, right) => left.length - right.length);
  return fewest.filter(({ labels }) => matchesSelector(selector, labels));
}

/** What a workload's unready pods do as a whole. `updated` is how many of all its pods have its newest template. */
export function stateOfPods(pods: UnreadyPod[], updated = 0): UnreadyPod['state'] {
  const states = pods.map(({ state }) => state);
  if (states.length > 0 && states.every((state) => state === 'withoutNode')) return 'withoutNode';
  if (states.includes('restarting')) return 'restarting';
  // A slow rolling update has moments in which no pod is both running and unready.
  const isOnlySlow = updated > pods.length && pods.every(({ problem }) => !problem);
  return isOnlySlow || states.includes('running') ? 'running' : undefined;
}

function indexByLabel(pods: readonly UnreadyPod[]): PodIndex {
  const index: PodIndex = new Map();
  for (const pod of pods.toSorted((left, right) => (left.name < right.name ? -1 : 1))) {
    for (const key of labelKeysOf(pod.labels)) {
      if (index.has(key)) index.get(key)?.push(pod);
      else index.set(key, [pod]);
    }
  }
  return index;
}

function labelKeysOf(labels: Record<string, string> = {}): string[] {
  return ['', ...Object.entries(labels).map(([key, value]) => `${key}=${value}`)];
}

/**
 * The revisions that a StatefulSet's pods should run: its update revision, and its current one while that has a pod that
 * is ready or a partition. Undefined until its controller has observed the latest spec.
 */
export function revisionsOf(object: KubeObject): string[] | undefined {
  const rolls =
    object.kind === 'StatefulSet' && valueAt(object, ['spec', 'updateStrategy', 'type']) === 'RollingUpdate';
  if (!rolls || valueAt(object, ['status', 'observedGeneration']) !== object.metadata.generation) return undefined;
  const partition = valueAt(object, ['spec', 'updateStrategy', 'rollingUpdate', 'partition']);
  const keepsCurrent = valueAt(object, ['status', 'readyReplicas']) || partition;
  return [...(keepsCurrent ? ['currentRevision'] : []), 'updateRevision'].map(
    (field) => valueAt(object, ['status', field]) as string,
  );
}

/**
 * Whether the pod runs a revision that its StatefulSet no longer uses. A StatefulSet does not replace a pod until that
 * pod is Ready, so a pod that a bad revision left behind blocks the rollback for ever.
 */
export function isOutdatedPod(pod: UnreadyPod, { name, revisions }: { name: string; revisions?: string[] }): boolean {
  const revision = pod.labels?.['controller-revision-hash'];
  if (revision === undefined || revisions === undefined) return false;
  return pod.statefulSet === name && !revisions.includes(revision);
}
