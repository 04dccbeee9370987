import type { ReleaseRecord } from '../helm/records.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Discovery } from '../kube/discovery.ts';
import { groupOf, pathOf, type KubeObject } from '../kube/object.ts';
import { hooksIn, identityOf, objectsIn, refsOf, type ObjectRef } from './manifest.ts';
import { belongsElsewhere, belongsTo, isKept, namesAnotherOwner, withoutOwner, type OwnerName } from './ownership.ts';

/** Deleting one of these takes others' objects with it, so a hook that made one leaves it. */
const CONTAINER_KINDS = ['Namespace', 'CustomResourceDefinition'];

export interface InventoryEntry extends ObjectRef {
  hook?: true;
}

export interface Reach {
  client: KubeClient;
  discovery: Discovery;
  release: ReleaseId;
  owner: OwnerName;
}

export interface LiveEntry {
  entry: InventoryEntry;
  path: string;
  live: KubeObject;
}

/** A revision's objects, and then its hooks. */
export async function inventoryOf(record: ReleaseRecord, { discovery, release }: Reach): Promise<InventoryEntry[]> {
  const objects = await refsOf(objectsIn(record.manifest), release.namespace, discovery);
  const hooks = await refsOf(hooksIn(record), release.namespace, discovery);
  return [...objects, ...hooks.map((ref) => ({ ...ref, hook: true as const }))];
}

/** The entries that exist, each once, found under another version of their API if theirs is gone. */
export async function findLive(inventory: InventoryEntry[], { client, discovery }: Reach): Promise<LiveEntry[]> {
  const found: LiveEntry[] = [];
  for (const entry of new Map(inventory.map((each) => [identityOf(each), each])).values()) {
    const resource =
      (await discovery.find(entry)) ??
      (await discovery.search({ group: groupOf(entry.apiVersion), kind: entry.kind }))[0];
    const path = resource && pathOf(resource, entry);
    const live = path === undefined ? undefined : await client.get(path);
    if (path && live) found.push({ entry, path, live });
  }
  return found;
}

/** Whether the object is still this release's, and not marked to be kept. */
export function isRemovable({ entry, live: { metadata } }: LiveEntry, { release, owner }: Reach): boolean {
  if (isKept(metadata)) return false;
  if (!entry.hook) return belongsTo(metadata, release);
  const isHook = metadata.annotations?.['helm.sh/hook'] !== undefined;
  // Helm puts no release's name on a hook, and releases may share one.
  const others = belongsElsewhere(metadata, release) || namesAnotherOwner(metadata, owner);
  return isHook && !others && !CONTAINER_KINDS.includes(entry.kind);
}

/** Deletes what may be deleted, and resolves with that. */
export async function remove(inventory: InventoryEntry[], reach: Reach): Promise<LiveEntry[]> {
  const doomed = (await findLive(inventory, reach)).filter((found) => isRemovable(found, reach));
  for (const { path, live } of doomed.toReversed()) {
    if (!live.metadata.deletionTimestamp) await reach.client.delete(path, { uid: live.metadata.uid });
  }
  return doomed;
}

/** Takes the owner's reference off the objects, so that the garbage collector leaves them. */
export async function disown(objects: LiveEntry[], { client, owner }: Reach): Promise<void> {
  for (const { path, live } of objects) {
    const { resourceVersion, ownerReferences: before = [] } = live.metadata;
    const ownerReferences = withoutOwner(live.metadata, owner);
    if (ownerReferences.length < before.length)
      await client.patch(path, { metadata: { resourceVersion, ownerReferences } });
  }
}
