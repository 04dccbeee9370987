import type { ActionInput } from '../../context/action-input.ts';
import type { Revision } from '../../helm/revision.ts';
import type { ActionResult } from '../../release/action.ts';

/** Marks a revision as failed that a crashed helm process left pending. Until then, Helm refuses to touch the release. */
export async function unlock({ context }: ActionInput, { revision }: { revision: Revision }): Promise<ActionResult> {
  const message = `Revision ${revision.number} was left ${revision.status}, and is marked as failed`;
  await context.services.records.markFailed(revision, message);
  return { outcome: 'success', events: [{ type: 'Warning', reason: 'Unlocked', message }] };
}
