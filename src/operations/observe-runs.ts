import { runKindOf, SCALED_DOWN_LABEL, type Run } from '../api/runs.ts';
import type { ReconcileContext } from '../context/context.ts';
import { isCrdTerminating, isNamespaceTerminating } from '../context/terminating.ts';
import { ignoring } from '../kube/api-error.ts';
import { CachePool, type PoolOptions } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import { keyOf, pathOf, SECRETS, type ApiResource } from '../kube/object.ts';
import type { Runs, RunSummary } from '../release/feature-facts.ts';
import { isDeleting } from '../release/resource.ts';
import { recordStoreOf } from './record-actions.ts';
import { inCreationOrder, replicaLimitsOf, summarizeRun } from './rules/run-summary.ts';

/** Caches of runs, grouped by the resource that they are for. */
export function runCaches(
  options: Pick<PoolOptions<RunSummary>, 'client' | 'log' | 'clusterWide'>,
): CachePool<RunSummary> {
  return new CachePool<RunSummary>({
    ...options,
    trigger: 'run',
    keep: (run) => summarizeRun(run as Run),
    groupOf: ({ namespace, resource }) => keyOf({ namespace, name: resource }),
  });
}

/** Reads the runs of a resource, and has it reconciled when one changes. */
export async function observeRuns(context: ReconcileContext): Promise<Runs | undefined> {
  if (context.watchContext.watch.operations.length > 0) return readAll(context);
  // The operations have been removed from the watch. A run under way still counts, unless its permissions went too.
  return context.resource.status?.operations && readAll(context).catch(ignoring(403));
}

async function readAll(context: ReconcileContext): Promise<Runs> {
  const { watch } = context.watchContext;
  const api = await context.services.discovery.find(runKindOf(watch));
  const runs: Runs = {
    ...(api ? await readRuns(context, api) : { all: [], uncached: [] }),
    // A run is recorded before it scales, and ends after its record does, so the records are read second.
    scaledDown: await readScaledDown(context),
    isServed: api !== undefined,
    isTerminating:
      isDeleting(context.resource) &&
      ((await isNamespaceTerminating(context)) ||
        (await isCrdTerminating(context.services, context.watchContext.api)) === true),
    operatorStartTime: performance.timeOrigin,
  };
  return { ...runs, replicaLimits: replicaLimitsOf({ resource: context.resource, runs }) };
}

/** Only the Secrets that name scaled workloads are watched, and so no other is read. */
async function readScaledDown(context: ReconcileContext): Promise<Runs['scaledDown']> {
  const { services, subscriber, watchContext } = context;
  if (!watchContext.watch.operations.some(({ onFailure }) => onFailure === 'stayDown')) return undefined;
  const store = recordStoreOf(context);
  const topic = keyOf(store.secret);
  const scope = { resource: SECRETS, namespace: store.secret.namespace, labelSelector: SCALED_DOWN_LABEL, topic };
  const { informer } = await services.caches.objects.follow(scope, subscriber);
  return informer.live && !informer.entries.has(topic) ? undefined : (await store.read()).scaledDown;
}

async function readRuns(context: ReconcileContext, api: ApiResource): Promise<Pick<Runs, 'all' | 'uncached'>> {
  const { services, state, subscriber } = context;
  const { namespace, name: resource } = context.resource.metadata;
  const topic = keyOf({ namespace, name: resource });
  const cache = await services.caches.runs.follow({ resource: api, namespace, topic }, subscriber);
  const changed = new Set(state.uncachedRuns);
  if (!cache.informer.live) {
    return { all: await listRuns(services.client, api, context.resource.metadata), uncached: [...changed] };
  }
  const runs = new Map(cache.group(topic).map((run) => [run.name, run]));
  const uncached: string[] = [];
  for (const name of changed) {
    const run = await services.client.get<Run>(pathOf(api, { namespace, name }));
    if (run?.metadata.resourceVersion !== runs.get(name)?.resourceVersion) uncached.push(name);
    if (run) runs.set(name, summarizeRun(run));
    else runs.delete(name);
  }
  return { all: inCreationOrder([...runs.values()]), uncached };
}

/** The runs of a resource, from the API server. Only one page of whole runs is in memory at a time. */
export async function listRuns(
  client: KubeClient,
  api: ApiResource,
  { namespace, name }: { namespace?: string; name: string },
): Promise<RunSummary[]> {
  const runs: RunSummary[] = [];
  for await (const { items } of client.pages<Run>(pathOf(api, { namespace })))
    runs.push(...items.filter(({ spec }) => spec.resource === name).map(summarizeRun));
  return inCreationOrder(runs);
}
