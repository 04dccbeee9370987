import type { InventoryEntry } from '../api/status.ts';
import type { History } from '../helm/history.ts';
import { inventoryOf } from '../objects/live.ts';
import { uniqueRefs } from '../objects/manifest.ts';
import { statusOf } from '../release/state.ts';
import { releaseScopeOf } from './action-input.ts';
import type { ReconcileContext } from './context.ts';

/** The release's objects as status names them, including what the next status write will add. */
export function inventoryInStatus({ resource, state }: ReconcileContext): InventoryEntry[] {
  return state.pendingStatus.inventory ?? statusOf(resource, state).inventory ?? [];
}

/** Every object that any revision made. Status is asked too, because release records may have been pruned or lost. */
export async function fullInventory(context: ReconcileContext, history: History): Promise<InventoryEntry[]> {
  const records = await Promise.all(history.map((revision) => context.services.records.readIfPossible(revision)));
  const inventories = await Promise.all(
    records.filter((record) => record !== undefined).map((record) => inventoryOf(record, releaseScopeOf(context))),
  );
  return uniqueRefs([...inventoryInStatus(context), ...inventories.flat()]);
}
