import type { InventoryEntry } from '../../api/status.ts';
import type { GuardedRelease } from '../../guard/guard.ts';
import { ReleaseWriter } from '../../guard/writer.ts';
import { isCustom } from '../../kube/object.ts';
import { NotYet } from '../../kube/until.ts';
import { isWorkloadKind } from '../../objects/health.ts';
import { findLive, type ReleaseScope } from '../../objects/live.ts';
import { describe } from '../../objects/manifest.ts';

/**
 * Deletes the custom objects among some that are about to be deleted, and throws `NotYet` until they are gone. Helm
 * deletes them last, when the controller that has to remove their finalizers may be gone.
 */
export async function deleteCustomObjects(
  objects: InventoryEntry[],
  { scope, guarded }: { scope: ReleaseScope; guarded: GuardedRelease },
): Promise<void> {
  if (!objects.some(isWorkloadKind)) return;
  const custom = objects.filter((entry) => isCustom(entry) && !entry.hook);
  const deleted = await new ReleaseWriter(scope, guarded, 'clean-up').deleteAll(await findLive(custom, scope));
  const { entry, live } = deleted.find((each) => each.live.metadata.finalizers?.length) ?? {};
  if (entry)
    throw new NotYet(`${describe(entry)}, which has the finalizer ${live?.metadata.finalizers?.join(', ')}, to go`);
}
