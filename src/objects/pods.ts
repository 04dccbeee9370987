import type { Logger } from 'pino';
import { matchesSelector, type LabelSelector } from '../formats/label-selector.ts';
import { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import { groupOf, PODS, type KubeObject } from '../kube/object.ts';
import type { Subscriber } from '../kube/subscriber.ts';
import { podTroubleOf } from './health.ts';

export interface TroubledPod {
  resourceVersion?: string;
  name: string;
  labels?: Record<string, string>;
  trouble: string;
}

const ALL = 'pods';

/** Watches pods in a namespace only while a workload there is unhealthy, and keeps only those in trouble. */
export function podCaches(options: { client: KubeClient; log: Logger }): CachePool<TroubledPod> {
  return new CachePool<TroubledPod>({
    ...options,
    trigger: 'pod',
    clusterWide: false,
    groupOf: () => ALL,
    keep: (pod) => {
      const { name, labels, resourceVersion, deletionTimestamp } = pod.metadata;
      const trouble = deletionTimestamp ? undefined : podTroubleOf(pod);
      return trouble === undefined ? undefined : { name, labels, resourceVersion, trouble };
    },
  });
}

export function podSelectorOf(object: KubeObject): LabelSelector | undefined {
  if (!['apps', 'batch'].includes(groupOf(object.apiVersion))) return undefined;
  return (object.spec as { selector?: LabelSelector } | undefined)?.selector;
}

/** What is wrong with a workload's pods, where one of them says. */
export async function podCause(
  pool: CachePool<TroubledPod>,
  { namespace, selector }: { namespace?: string; selector: LabelSelector },
  subscriber: Subscriber,
): Promise<string | undefined> {
  const cache = await pool.follow({ resource: PODS, namespace, topic: ALL }, subscriber);
  const pods = cache.group(ALL).filter(({ labels }) => matchesSelector(selector, labels));
  const [first] = pods.sort((left, right) => left.name.localeCompare(right.name));
  return first && `pod ${first.name}: ${first.trouble}`;
}
