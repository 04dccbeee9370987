// Finds the volume claims that belong to an object without being in a manifest.
import type { ObjectRef } from '../api/status.ts';
import type { KubeClient } from '../kube/client.ts';
import {
  pathOf,
  STATEFUL_SETS,
  VOLUME_CLAIMS,
  type ApiResource,
  type KubeObject,
  type OwnerReference,
} from '../kube/object.ts';
import { claimPrefixOf, claimTemplatesOf, isStatefulSet, withoutOrdinal } from './claim-templates.ts';

/** The claims that a StatefulSet's templates have made, also those of pods that were scaled away. */
export async function claimsOf(statefulSet: KubeObject, client: KubeClient): Promise<KubeObject[]> {
  const prefixes = claimTemplatesOf(statefulSet).map((template) => claimPrefixOf(template, statefulSet));
  if (prefixes.length === 0) return [];
  // A claim that was made by hand or restored from a backup may lack the StatefulSet's labels, so the name decides.
  const claims = await client.list(pathOf(VOLUME_CLAIMS, { namespace: statefulSet.metadata.namespace }));
  return claims.filter(
    ({ metadata }) => !metadata.deletionTimestamp && prefixes.includes(withoutOrdinal(metadata.name) ?? ''),
  );
}

export function claimRefOf({ namespace, name }: { namespace?: string; name: string }): ObjectRef {
  return { apiVersion: VOLUME_CLAIMS.apiVersion, kind: VOLUME_CLAIMS.kind, namespace, name };
}

/** Whether the garbage collector would delete claims with this custom object: its own, or those of its StatefulSets. */
export async function ownsClaims({ metadata }: KubeObject, client: KubeClient): Promise<boolean> {
  const list = (kind: ApiResource): Promise<KubeObject[]> =>
    client.list(pathOf(kind, { namespace: metadata.namespace }), { metadataOnly: true });
  const ownersOf = (objects: KubeObject[]): OwnerReference[] =>
    objects.flatMap((object) => object.metadata.ownerReferences ?? []);
  const owners = ownersOf(await list(VOLUME_CLAIMS));
  const uids = new Set(owners.map(({ uid }) => uid));
  const sets = owners.some(isStatefulSet) ? await list(STATEFUL_SETS) : [];
  const owningSets = sets.filter((set) => uids.has(set.metadata.uid ?? ''));
  return [...owners, ...ownersOf(owningSets)].some(({ uid }) => uid === metadata.uid);
}
