import type { InventoryEntry } from '../api/status.ts';
import { hasSucceeded } from '../helm/history.ts';
import type { Revision } from '../helm/revision.ts';
import { isStatefulSet } from '../objects/claim-templates.ts';
import { among } from '../objects/manifest.ts';
import type { TrackedObject } from '../objects/tracked-object.ts';
import type { LiveRelease, Observation } from '../release/observation.ts';
import { mayHoldData } from '../watches/kinds.ts';

export type DataAction =
  /** Deal with the objects that only these earlier revisions had: retain data, and delete the rest. */
  | { type: 'handle-leftovers'; earlier: Revision[] }
  /** Expand the claims that are smaller than the claim templates of a new revision. */
  | { type: 'expand-claims'; live: LiveRelease }
  /** Create missing data again, empty, because a user has given this token. */
  | { type: 'recreate-data'; live: LiveRelease; objects: TrackedObject[]; token: string }
  /** Store the watch's `generatedValues` that the release does not have yet. */
  | { type: 'generate-values' };

/**
 * The deployed revision, if the operator has made it and status does not name it yet. Status does so only after the two
 * actions below, so a crash cannot skip them and a restart does not repeat them.
 */
function newRevisionOf(observation: Observation): Revision | undefined {
  const { history, status, ownership } = observation;
  const latest = history.at(-1);
  const isOurs = ownership.type === 'ours' && latest?.status === 'deployed' && latest.origin !== 'foreign';
  // A record that was lost is rebuilt as revision 1, which may be the number that status names.
  const isRebuilt = latest?.number === 1 && droppedEntriesOf(observation).some(({ hook }) => !hook);
  return isOurs && (latest.number !== status.deployedRelease?.revision || isRebuilt) ? latest : undefined;
}

/** The objects and hooks that status lists, and the deployed revision lacks. */
function droppedEntriesOf({ live, status: { inventory = [] } }: Observation): InventoryEntry[] {
  if (!live) return [];
  const isDeployed = among([...live.deployed.objects.map(({ ref }) => ref), ...live.deployed.hooks]);
  return inventory.filter((entry) => !isDeployed(entry));
}

export function decideExpansion(observation: Observation): DataAction | undefined {
  const { live, watch } = observation;
  const revision = newRevisionOf(observation);
  if (!revision || !live || live.deployed.claimsAreExpanded || watch.dataProtection === 'off') return undefined;
  return live.deployed.objects.some(({ ref }) => isStatefulSet(ref)) ? { type: 'expand-claims', live } : undefined;
}

export function decideLeftovers(observation: Observation): DataAction | undefined {
  const { history, live, status, retained, watch } = observation;
  if (!newRevisionOf(observation) || !live || live.deployed.leftoversAreHandled) return undefined;
  const shown = status.deployedRelease?.revision;
  const before = history.slice(0, -1);
  // A rollback leaves the hooks of the revisions before it.
  const base = before.findLast((each) => hasSucceeded(each) && each.origin !== 'rollback');
  const first = Math.min(shown ?? Infinity, base?.number ?? 0);
  const earlier = before.filter(({ number }) => number >= first);
  // Status lists the objects of the revision that it names. Of any other, only the record tells.
  const hasUnknownObjects = earlier.some(({ number }) => number !== shown);
  const hadData = status.inventory?.some((entry) => mayHoldData(entry, watch));
  const mayLeaveData = retained.length > 0 || (hadData && !live.deployed.keepsAllData);
  return hasUnknownObjects || mayLeaveData || droppedEntriesOf(observation).length > 0
    ? { type: 'handle-leftovers', earlier }
    : undefined;
}
