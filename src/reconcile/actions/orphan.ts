import { recordedReleaseOf, releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import type { ReconcileContext } from '../../context/context.ts';
import { fullInventory } from '../../context/inventory.ts';
import { hasLostPermissions } from '../../context/terminating.ts';
import { ReleaseWriter } from '../../guard/writer.ts';
import type { History } from '../../helm/history.ts';
import { orphanLabels } from '../../helm/revision.ts';
import { findLive } from '../../objects/live.ts';
import { recordFinishedRuns } from '../../operations/record-actions.ts';
import type { ActionResult } from '../../release/action.ts';

/** Under the deletion policy `orphan`: leaves the release of a deleted resource running. Another resource can adopt it. */
export async function orphan(input: ActionInput): Promise<ActionResult> {
  const { context, observation } = input;
  await recordFinishedRuns(input);
  await detachRelease(context, observation.history, { markOrphaned: true });
  return {
    outcome: 'success',
    isCleanedUp: true,
    events: [{ type: 'Normal', reason: 'Orphaned', message: 'The release is left running' }],
  };
}

/** Removes every owner reference through which deleting the resource would delete a part of its release. */
export async function detachRelease(
  context: ReconcileContext,
  history: History,
  { markOrphaned }: { markOrphaned: boolean },
): Promise<void> {
  const scope = releaseScopeOf(context);
  try {
    const writer = new ReleaseWriter(scope, recordedReleaseOf(context), 'clean-up');
    await writer.keep('disown', await findLive(await fullInventory(context, history), scope));
  } catch (error) {
    if (!(await hasLostPermissions(context, error))) throw error;
  }
  for (const revision of history) {
    const getsLabel = markOrphaned && revision === history.at(-1);
    // Operator SDK makes the resource the owner of the release records too.
    if (getsLabel || revision.controller)
      await context.services.records.relabel(revision, getsLabel ? orphanLabels(revision) : {}, []);
  }
}
