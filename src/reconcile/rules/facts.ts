import { readAnnotations } from '../../api/annotations.ts';
import type { Wait } from '../../api/reasons.ts';
import type { ChartChoice } from '../../charts/chart.ts';
import { deletionPolicyOf } from '../../data/deletion.ts';
import { hasSucceeded, isAdoptionUnfinished, lastOwnOf, type History } from '../../helm/history.ts';
import type { Revision } from '../../helm/revision.ts';
import { desiredOf, type WatchInputs } from '../../release/desired.ts';
import { releaseOf } from '../../release/identity.ts';
import type { Facts } from '../../release/observation.ts';
import { ownershipOf } from '../../release/ownership.ts';
import type { Resource } from '../../release/resource.ts';
import { statusOf, type ResourceState } from '../../release/state.ts';
import { rolloutTargetOf } from '../../rollout/target.ts';
import { watchWith } from '../../values/layers.ts';
import type { OwnValues } from '../../values/own-values.ts';

/** What has to be read before anything can be said about a release. */
export interface BasicReadings {
  watchInputs: WatchInputs;
  operatorId: string;
  resource: Resource;
  history: History;
  now: number;
  /** The resource's own values, or why they cannot be read. Undefined if nobody tried. */
  own?: OwnValues | Wait;
  /** See `Position`. Undefined counts as true. */
  isSettled?: boolean;
  /** The name of the chart in the latest release record. It is read only if the `adopt` annotation applies. */
  storedChart?: string;
  /** For a resource that is being deleted: whether its CRD is too. */
  crdDeletion?: boolean | 'unknown';
}

/** Who owns the release, and which inputs it runs. The charts to look up follow from that. */
export function standingOf(
  { watchInputs: { watch, values }, resource, history, storedChart }: BasicReadings,
  choice: ChartChoice,
  state: ResourceState,
): Pick<Facts, 'annotations' | 'ownership' | 'target'> & { current?: Revision } {
  const annotations = readAnnotations(resource.metadata.annotations);
  const watchChart = choice.state === 'ready' ? choice.chart.name : undefined;
  const ownership = ownershipOf(history, watch, resource, { adopt: annotations.adopt, storedChart, watchChart });
  const target = rolloutTargetOf(choice, values.digest);
  return { annotations, ownership, target, current: currentRevisionOf({ history, ownership, target }, state) };
}

/** Works out what a release should be if no rollout or dependency held it back. */
export function factsOf(
  {
    own,
    crdDeletion,
    watchInputs: { watch, values, earlierValues },
    operatorId,
    resource,
    history,
    now,
  }: BasicReadings,
  { current, ...found }: ReturnType<typeof standingOf> & Pick<Facts, 'watchChart' | 'next'>,
  state: ResourceState,
): Facts {
  // Until a takeover has succeeded, deleting the resource must not delete what was there before it.
  const deletionPolicy = isAdoptionUnfinished(history)
    ? 'orphan'
    : deletionPolicyOf(found.annotations, watch, { isCrdDeleted: crdDeletion === true });
  const facts = {
    ...found,
    operatorId,
    resource,
    history,
    now,
    watch: watchWith(watch, found.next.values),
    watchInputs: { values, earlierValues },
    status: statusOf(resource, state),
    release: releaseOf(watch, resource),
    deletionPolicy,
    mayBeCrdDeletion: crdDeletion === 'unknown',
    pendingApproval: state.pendingApproval,
    retained: state.retained,
  };
  if (!own || 'reason' in own) return { ...facts, newest: { wait: own } };
  return { ...facts, own, newest: desiredOf(found.next.selection, found.next.values, own, current?.inputs) };
}

/**
 * The revision whose chart and watch values the release keeps while it gets nothing newer. Normally that is the last good
 * one. But if the watch's chart cannot be loaded after a crash interrupted an upgrade, it is that upgrade's revision, so
 * that the upgrade is finished and not rolled back.
 */
export function currentRevisionOf(
  { history, ownership, target }: Pick<Facts, 'history' | 'ownership' | 'target'>,
  { failures }: ResourceState,
): Revision | undefined {
  const own = ownership.type === 'ours' ? lastOwnOf(history) : undefined;
  const latest = history.at(-1);
  if (!own || target.chart || latest?.origin !== 'deploy') return own;
  const wasInterrupted = !hasSucceeded(latest) && failures.lastFailure?.revision !== latest.number;
  return wasInterrupted ? latest : own;
}
