import { runKindOf, type Run } from '../api/runs.ts';
import type { ReconcileContext } from '../context/context.ts';
import { isCrdTerminating, isNamespaceTerminating } from '../context/terminating.ts';
import { ignoring } from '../kube/api-error.ts';
import { CachePool, type PoolOptions } from '../kube/cache-pool.ts';
import { keyOf, pathOf, type ApiResource } from '../kube/object.ts';
import type { Runs, RunSummary } from '../release/feature-facts.ts';
import { isDeleting } from '../release/resource.ts';
import { inCreationOrder, summarizeRun } from './rules/run-summary.ts';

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
  return {
    ...(api ? await readRuns(context, api) : { all: [], uncached: [] }),
    isServed: api !== undefined,
    isTerminating:
      isDeleting(context.resource) &&
      ((await isNamespaceTerminating(context)) || (await isCrdTerminating(context)) === true),
    operatorStartTime: performance.timeOrigin,
  };
}

async function readRuns(context: ReconcileContext, api: ApiResource): Promise<Pick<Runs, 'all' | 'uncached'>> {
  const { services, state, subscriber } = context;
  const { namespace, name: resource } = context.resource.metadata;
  const topic = keyOf({ namespace, name: resource });
  const cache = await services.caches.runs.follow({ resource: api, namespace, topic }, subscriber);
  const changed = new Set(state.uncachedRuns);
  if (!cache.informer.live) {
    const listed = await services.client.list<Run>(pathOf(api, { namespace }));
    const own = listed.filter(({ spec }) => spec.resource === resource);
    return { all: inCreationOrder(own.map(summarizeRun)), uncached: [...changed] };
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
