// A retained object holds data, is no longer part of its release, and stays in the cluster. It is a protected object
// or an owner of claims that the manifest has dropped, a claim that no StatefulSet in the manifest would use, or a Secret
// that a release with data has dropped.
import pMap from 'p-map';
import type { ObjectRef } from '../api/status.ts';
import { releaseScopeOf, writerOf, type ActionInput } from '../context/action-input.ts';
import { inventoryInStatus } from '../context/inventory.ts';
import { conflictOf } from '../guard/guard.ts';
import { ignoring } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { isCustom, keyOf, pathOf, VOLUME_CLAIMS, type KubeObject } from '../kube/object.ts';
import { claimNamesOf, claimPrefixOf, claimTemplatesOf, isClaim, withoutOrdinal } from '../objects/claim-templates.ts';
import { findLive, type LiveEntry, type ReleaseScope } from '../objects/live.ts';
import { among, describeAll, identityOf, uniqueRefs, type ManifestObject } from '../objects/manifest.ts';
import { claimRefOf, claimsOf, ownsClaims } from '../objects/owned-claims.ts';
import { isSecret } from '../redact/secret-data.ts';
import type { ResourceEvent } from '../release/action.ts';
import { isData, isProtected } from '../watches/kinds.ts';
import type { Watch } from '../watches/watch.ts';
import { unmountedClaimsOf, usesClaims } from './mounts.ts';

const CLAIMS_READ_AT_ONCE = 8;

/** Returns a test of whether an object is in the manifest, or is a claim of one of its StatefulSets. */
export function partOf(manifest: ManifestObject[]): (ref: ObjectRef) => boolean {
  const identities = new Set(manifest.map(({ ref }) => identityOf(ref)));
  const prefixes = new Set(manifest.flatMap(({ object }) => claimPrefixKeysOf(object)));
  return (ref) =>
    identities.has(identityOf(ref)) ||
    (isClaim(ref) && prefixes.has(keyOf({ ...ref, name: withoutOrdinal(ref.name) ?? '' })));
}

/** Whether a release with these objects, and with further ones of which only the names are known, has data. */
export function hasData(objects: Pick<ManifestObject, 'object'>[], watch: Watch, more: ObjectRef[] = []): boolean {
  if (watch.dataProtection === 'off') return false;
  return (
    objects.some(({ object }) => usesClaims(object) || isData(object, watch)) || more.some((ref) => isData(ref, watch))
  );
}

/** The live data that going from one manifest to the other retains, and the other claims that it stops using. */
export async function findUnused(
  { before, after, hooks }: Record<'before' | 'after' | 'hooks', ManifestObject[]>,
  watch: Watch,
  scope: ReleaseScope,
): Promise<Record<'retained' | 'unmounted', ObjectRef[]>> {
  if (watch.dataProtection === 'off') return { retained: [], unmounted: [] };
  const isStillPart = partOf([...after, ...hooks]);
  const dropped = before.map(({ ref }) => ref).filter((ref) => !isStillPart(ref));
  const retained: ObjectRef[] = [];
  const candidates = dropped.filter((ref) => isProtected(ref, watch) || isCustom(ref));
  for (const { entry, live } of await stillOurs(candidates, scope))
    if (isProtected(entry, watch) || (await ownsClaims(live, scope.client))) retained.push(entry);

  const prefixes = new Set(after.flatMap(({ object }) => claimPrefixKeysOf(object)));
  for (const { object } of before) {
    if (claimPrefixKeysOf(object).every((prefix) => prefixes.has(prefix))) continue;
    retained.push(...(await claimRefsOf(object, scope.client)).filter((ref) => !isStillPart(ref)));
  }
  const isRetained = among(retained);
  const candidateClaims = unmountedClaimsOf({ before, after }).filter((ref) => !isRetained(ref));
  const unmounted = await existingClaims(candidateClaims, scope.client);
  // A Secret may hold a password that the chart has drawn for the data, and that undoing the change could not bring back.
  const secrets = hasData([...before, ...hooks], watch, retained)
    ? await stillOurs(dropped.filter(isSecret), scope)
    : [];
  return { retained: uniqueRefs([...retained, ...secrets.map(({ entry }) => entry)]), unmounted };
}

async function stillOurs(refs: ObjectRef[], scope: ReleaseScope): Promise<LiveEntry[]> {
  return (await findLive(refs, scope)).filter(
    ({ entry: ref, live }) => !live.metadata.deletionTimestamp && !conflictOf(scope, { ref, live }),
  );
}

/** A claim that the operator may not read is assumed to exist, which errs on the side of keeping and holding. */
export async function existingClaims(refs: ObjectRef[], client: KubeClient): Promise<ObjectRef[]> {
  const exists = (ref: ObjectRef): Promise<unknown> =>
    client.get(pathOf(VOLUME_CLAIMS, ref)).catch((error: unknown) => ignoring(403)(error) ?? true);
  const found = await pMap(refs, exists, { concurrency: CLAIMS_READ_AT_ONCE });
  return refs.filter((_, index) => found[index]);
}

/** The same holds for the claims of a StatefulSet's replicas. */
export async function claimRefsOf(statefulSet: KubeObject, client: KubeClient): Promise<ObjectRef[]> {
  const claims = await claimsOf(statefulSet, client).catch(ignoring(403));
  const names = claims?.map(({ metadata }) => metadata.name) ?? claimNamesOf(statefulSet);
  return names.map((name) => claimRefOf({ ...statefulSet.metadata, name }));
}

/** Marks objects as kept for this kind. A StatefulSet's claims never have the resource as their owner, so may do without. */
export async function markRetained(input: ActionInput, refs: ObjectRef[]): Promise<void> {
  const writer = writerOf(input, 'clean-up');
  const isInventory = among(inventoryInStatus(input.context));
  for (const ref of refs) {
    await findLive([ref], releaseScopeOf(input.context))
      .then((found) => writer.keep('retain', found))
      .catch(isInventory(ref) || !isClaim(ref) ? ignoring() : ignoring(403));
  }
}

/** The event for objects that have just been retained, if there are any. */
export function retainedEvents(objects: ObjectRef[]): ResourceEvent[] {
  const message = `Kept in the cluster, but no longer part of the release: ${describeAll(objects)}`;
  return objects.length > 0 ? [{ type: 'Warning', reason: 'Retained', message, once: true }] : [];
}

function claimPrefixKeysOf(object: KubeObject): string[] {
  return claimTemplatesOf(object).map((template) =>
    keyOf({ ...object.metadata, name: claimPrefixOf(template, object) }),
  );
}
