import type { ReconcileContext } from '../context/context.ts';
import { isSameHistory, type History } from '../helm/history.ts';
import { cachedHistory, followOwnRecords } from '../helm/record-cache.ts';
import { isDeleting } from '../release/resource.ts';

/** Reads the release's revisions from the informer cache, or lists them if the cache may not show our last change yet. */
export async function readHistory(context: ReconcileContext): Promise<{ history: History; isCacheStale: boolean }> {
  const { resource, state, services, release, subscriber } = context;
  if (state.isCleanedUp) return { history: [], isCacheStale: false };
  const listed = context.watchContext.shardId ? await listAsShard(context) : undefined;
  if (listed) return { history: listed, isCacheStale: true };
  const cached = await cachedHistory(services.caches.records, release, subscriber);
  const latest = cached?.at(-1);
  const showsOurRevision = latest?.status === 'deployed' && latest.number === state.expectedRevision;
  // An uninstall must know of every revision, so a deletion never relies on the cache.
  const isTrusted = !isDeleting(resource) && (!state.historyIsStale || showsOurRevision);
  if (cached && isTrusted) return { history: cached, isCacheStale: false };
  const history = await services.records.history(release);
  return { history, isCacheStale: !cached || !isSameHistory(cached, history) };
}

/**
 * An operator with a selector caches only the records that it wrote. They need not be a release's whole history, so
 * they only trigger reconciles, and the history is listed. Resolves with undefined while the release has to wait for
 * somebody else's record, whose changes only the cache of all records shows.
 */
async function listAsShard({ services, release, author, subscriber }: ReconcileContext): Promise<History | undefined> {
  const { operatorId, owner } = author;
  await followOwnRecords(services.caches.records, { release, operatorId }, subscriber);
  const history = await services.records.history(release);
  const latest = history.at(-1);
  const isTakenOver = latest?.owner === owner && latest.status === 'deployed';
  return !latest || latest.operatorId === operatorId || isTakenOver ? history : undefined;
}
