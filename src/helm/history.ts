import type { Inputs, Revision } from './revision.ts';

/** The revisions of one Helm release, oldest first. */
export type History = readonly Revision[];

/** Whether a helm process is working on this revision, or was until it crashed. */
export function isPending({ status }: Revision): boolean {
  return status.startsWith('pending-') || status === 'uninstalling';
}

/** Whether helm applied the revision without an error. This says nothing about the health of its objects. */
export function hasSucceeded({ status }: Revision): boolean {
  return status === 'deployed' || status === 'superseded';
}

/** The newest revision that succeeded. It is `superseded` if helm was killed just before it marked the next one. */
export function lastGoodOf(history: History): Revision | undefined {
  if (history.at(-1)?.status === 'uninstalled') return undefined;
  return history.findLast(({ status }) => status === 'deployed') ?? history.findLast(hasSucceeded);
}

/** The last good revision that this operator made. Revisions that somebody made by hand are passed over. */
export function lastOwnOf(history: History): Revision | undefined {
  const good = lastGoodOf(history);
  if (good?.origin !== 'foreign') return good;
  return history.findLast((revision) => revision.origin !== 'foreign' && hasSucceeded(revision));
}

/** Whether a takeover has begun to change a release, and no revision of ours runs yet. */
export function isAdoptionUnfinished(history: History): boolean {
  return history.some(({ isAdopting }) => isAdopting) && !lastOwnOf(history)?.inputs;
}

/** Our last good revision or, while its health check is pending, the revision that it would be rolled back to. */
export function lastVerifiedOf(history: History): Revision | undefined {
  const own = lastOwnOf(history);
  return history.find(({ number }) => number === own?.healthCheck?.fallback) ?? own;
}

/** The inputs that the release runs, may be rolled back to, or was being upgraded to. */
export function inputsInUse(history: History): Inputs[] {
  const latest = history.at(-1);
  if (!latest || latest.orphaned || latest.status === 'uninstalled') return [];
  return [lastOwnOf(history), lastVerifiedOf(history), latest].flatMap((revision) => revision?.inputs ?? []);
}

export function nextRevisionNumber(history: History): number {
  return (history.at(-1)?.number ?? 0) + 1;
}

/** Whether two reads of a release's records found the same versions of the same records. */
export function isSameHistory(left: History, right: History): boolean {
  return (
    left.length === right.length &&
    left.every(({ resourceVersion }, index) => resourceVersion === right[index]?.resourceVersion)
  );
}

/** The inputs of a failed upgrade that nothing has followed, so that the cluster may still have its objects. */
export function unrevertedFailureOf(history: History): Inputs | undefined {
  const latest = history.at(-1);
  return latest?.status === 'failed' && latest.origin === 'deploy' && lastGoodOf(history) ? latest.inputs : undefined;
}
