import { hasSucceeded, lastGoodOf, lastOwnOf, lastVerifiedOf, type History } from '../../helm/history.ts';
import type { Revision } from '../../helm/revision.ts';

const MAX_FAILED_CHANGES = 20;

/**
 * The release records to delete so that the history fits the watch's `maxHistory`, where 0 means no limit.
 *
 * Helm's own `--history-max` deletes the oldest records, so a few failed tries would push out every revision that a user
 * could go back to. Here, failed tries and their rollbacks go first, and a revision that worked goes only when
 * `maxHistory` newer ones have worked.
 */
export function revisionsToPrune(history: History, maxHistory: number): Revision[] {
  if (maxHistory === 0 || history.length <= maxHistory) return [];
  const inUse = revisionsInUse(history);
  const numbers = new Set(history.map(({ number }) => number));
  const isCopy = ({ number, restores = number }: Revision): boolean => restores !== number && numbers.has(restores);
  const hasWorked = (revision: Revision): boolean =>
    hasSucceeded(revision) && !revision.healthCheck && !isCopy(revision);
  const isUnused = (revision: Revision): boolean => !inUse.has(revision);

  const oldest = history.filter(hasWorked).slice(0, -maxHistory).filter(isUnused);
  const tries = history.filter((revision) => !hasWorked(revision) && isUnused(revision));
  return [...oldest, ...tries.slice(0, history.length - oldest.length - maxHistory)];
}

/**
 * What runs, what a rollback would go to, the last tries, from which a rollout knows whom it has reached, and the failed
 * changes whose fields and objects the next revision has to remove.
 */
function revisionsInUse(history: History): Set<Revision | undefined> {
  const deploys = history.filter(({ origin }) => origin === 'deploy');
  const sinceLastSuccess = deploys.slice(Math.max(0, deploys.findLastIndex(hasSucceeded)));
  const failed = history.slice(history.findLastIndex(hasSucceeded) + 1);
  const failedChanges = new Map(failed.map((each) => [`${each.inputs?.chart} ${each.inputs?.values}`, each]));
  return new Set([
    ...[...failedChanges.values()].slice(-MAX_FAILED_CHANGES),
    history.at(-1),
    lastGoodOf(history),
    lastOwnOf(history),
    lastVerifiedOf(history),
    sinceLastSuccess[0],
    sinceLastSuccess.at(-1),
    sinceLastSuccess.findLast(({ healthCheck }) => healthCheck?.staged),
  ]);
}
