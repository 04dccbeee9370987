import type { InventoryEntry } from '../../api/status.ts';
import { recordedReleaseOf, releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult } from '../../context/diagnose.ts';
import { fullInventory, inventoryInStatus } from '../../context/inventory.ts';
import { runHelm } from '../../context/run-helm.ts';
import { hasLostPermissions, isNamespaceTerminating } from '../../context/terminating.ts';
import { findGenerated, findKeptData, keptDataEvents, type KeptData } from '../../data/deletion.ts';
import { markRetained } from '../../data/retained.ts';
import { messageOf } from '../../formats/errors.ts';
import { GuardedAccess } from '../../guard/helm-access.ts';
import { ReleaseWriter } from '../../guard/writer.ts';
import { NotYet, untilDone } from '../../kube/until.ts';
import { findLive, type LiveEntry } from '../../objects/live.ts';
import { among, describe, describeAll } from '../../objects/manifest.ts';
import { leaveRecordsWith } from '../../operations/record-actions.ts';
import type { ActionResult } from '../../release/action.ts';
import { deleteCustomObjects } from './custom-objects.ts';
import { replaceRemovedApis } from './removed-apis.ts';

/** Uninstalls the release of a deleted resource, and deletes all that any revision made, apart from the data that stays. */
export async function uninstall(input: ActionInput): Promise<ActionResult> {
  const { context, observation } = input;
  // If another finalizer keeps the resource in the cluster, its status should say that the release is gone.
  const cleanedUp: ActionResult = {
    outcome: 'success',
    isCleanedUp: true,
    writeStatusNow: (context.resource.metadata.finalizers ?? []).length > 1,
  };
  try {
    const inventory = await fullInventory(context, observation.history);
    // Helm deletes the release records, so objects that only they name go into status first. This action then runs again.
    const kept = await findKeptData(input, inventory);
    const { retained } = kept;
    const isKnown = inventory.every(among(inventoryInStatus(context))) && retained.every(among(observation.retained));
    if (!isKnown) return { inventory, retained, writeStatusNow: true };
    const latest = observation.history.at(-1);
    const record = latest && (await context.services.records.readIfPossible(latest));
    const replaced = record && (await replaceRemovedApis(context, latest, record));
    if (replaced) return replaced;

    // Helm is needed only for its hooks. They are unknown without a record, and cannot start in a terminating namespace.
    const isTerminating = await isNamespaceTerminating(context);
    const runsHelm = record !== undefined && !isTerminating;
    const terminating = await removeRelease(input, { inventory, kept, runsHelm, isTerminating });
    const [remaining] = terminating;
    if (remaining && observation.annotations.uninstallWait) {
      return {
        isUninstalled: true,
        failure: { reason: 'Uninstalling', message: `Waiting until ${describe(remaining.entry)} is gone` },
      };
    }
    const message = `The release is uninstalled${retained.length > 0 ? `. Kept in the cluster: ${describeAll(retained)}` : ''}`;
    const events = [{ type: 'Normal', reason: 'Uninstalled', message } as const, ...keptDataEvents(observation, kept)];
    return { ...cleanedUp, isUninstalled: true, events };
  } catch (error) {
    if (error instanceof NotYet)
      return { failure: { reason: 'Uninstalling', message: `The uninstall is ${error.message}` } };
    const { reason, message } = await diagnose(input, error, 'UninstallError');
    if (!(await hasLostPermissions(context, error))) return failureResult({ reason, message });
    return {
      ...cleanedUp,
      events: [
        { type: 'Warning', reason: 'CleanUpSkipped', message: `Objects outside the namespace may remain: ${message}` },
      ],
    };
  }
}

interface Removal {
  inventory: InventoryEntry[];
  kept: KeptData;
  runsHelm: boolean;
  /** Kubernetes deletes the namespace's objects in its own order. */
  isTerminating: boolean;
}

/** Resolves with the objects that may still be terminating. */
async function removeRelease(
  input: ActionInput,
  { inventory, kept, runsHelm, isTerminating }: Removal,
): Promise<LiveEntry[]> {
  const { context, observation, slot } = input;
  const { records, helm } = context.services;
  const scope = releaseScopeOf(context);
  const guarded = { ...recordedReleaseOf(context), ...kept, hooks: inventory.filter(({ hook }) => hook) };
  const writer = new ReleaseWriter(scope, guarded, 'clean-up');
  const deleteAll = (entries: InventoryEntry[]): Promise<LiveEntry[]> =>
    untilDone(async () => writer.deleteAll(await findLive(entries, scope)));
  await markRetained(input, kept.retained);
  await leaveRecordsWith(input, kept.data);
  // Helm crashes on some damaged records, and leaves others behind.
  for (const revision of runsHelm ? observation.history.slice(0, -1) : []) {
    const isDamaged =
      revision.mislabelledSecret !== undefined || !(await context.services.records.readIfPossible(revision));
    if (isDamaged) await records.delete(revision);
  }
  const deleteCustom = (): Promise<void> => deleteCustomObjects(inventory, { scope, guarded });
  // Helm gives a record this status after the hooks that come first, which may need the custom objects.
  const hasBegun = observation.history.at(-1)?.status === 'uninstalling';
  if (runsHelm ? hasBegun : !isTerminating) await deleteCustom();
  if (runsHelm) {
    const beforeDeleting = (): Promise<void> => untilDone(deleteCustom, observation.watch.timeout);
    await runHelm(input, new GuardedAccess({ scope, accepted: { guarded, beforeDeleting } }), (invocation) =>
      helm.uninstall({ ...invocation, ...observation.annotations.verbs.uninstall }),
    ).catch(async (error: unknown) => {
      // Helm does not say which object it could not delete, or why. The same request from us gets the API server's answer.
      if (!messageOf(error).startsWith('failed to delete release')) throw error;
      await deleteCustom();
      await deleteAll(inventory.filter(({ hook }) => !hook));
      throw error;
    });
  }
  slot?.end();
  const terminating = await deleteAll(inventory);
  for (const { entry, live } of await findGenerated(input, inventory)) await writer.delete(entry, live);
  for (const revision of runsHelm ? [] : observation.history) await records.delete(revision);
  return terminating;
}
