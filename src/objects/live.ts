import type { InventoryEntry, ObjectRef } from '../api/status.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Discovery } from '../kube/discovery.ts';
import { groupOf, pathOf, type ApiResource, type KubeObject } from '../kube/object.ts';
import { loadHooks, loadObjects, refsOf, uniqueRefs } from './manifest.ts';
import type { OwnerName } from './owner-references.ts';

/** One release, and the client with which its objects are read. */
export interface ReleaseScope {
  client: KubeClient;
  discovery: Discovery;
  release: ReleaseId;
  owner: OwnerName;
}

/** An inventory entry whose object exists, with the live object. */
export interface LiveEntry {
  entry: InventoryEntry;
  live: KubeObject;
}

/** A revision's objects, and then its hooks. */
export async function inventoryOf(
  record: ReleaseRecord,
  { discovery, release }: ReleaseScope,
): Promise<InventoryEntry[]> {
  const objects = await refsOf(await loadObjects(record.manifest), release.namespace, discovery);
  const hooks = await refsOf(await loadHooks(record), release.namespace, discovery);
  return [...objects, ...hooks.map((ref) => ({ ...ref, hook: true as const }))];
}

/** The kind of an object, under another version of its API if the object's version is no longer served. */
export async function servedResourceOf(
  type: Pick<ObjectRef, 'apiVersion' | 'kind'>,
  discovery: Discovery,
  maxAge?: number,
): Promise<ApiResource | undefined> {
  const found = await discovery.find(type, maxAge);
  return found ?? (await discovery.search({ group: groupOf(type.apiVersion), kind: type.kind }))[0];
}

/** Reads each entry's object once. */
export async function findLive(
  inventory: InventoryEntry[],
  { client, discovery }: Pick<ReleaseScope, 'client' | 'discovery'>,
): Promise<LiveEntry[]> {
  const found: LiveEntry[] = [];
  for (const entry of uniqueRefs(inventory)) {
    const resource = await servedResourceOf(entry, discovery);
    const live = resource && (await client.get(pathOf(resource, entry)));
    if (live) found.push({ entry, live });
  }
  return found;
}
