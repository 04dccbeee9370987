import type { DeletionPolicy } from '../api/annotations.ts';
import type { KubeObject } from '../kube/object.ts';
import type { Owner, OwnerName } from '../objects/owner-references.ts';
import { ALWAYS_PROTECTED } from '../watches/kinds.ts';
import type { Watch } from '../watches/watch.ts';

/** What decides how a release's objects name their owner. */
export interface OwnerFacts {
  resource: KubeObject;
  watch: Watch;
  deletionPolicy?: DeletionPolicy;
  chartName: string;
  hasData: boolean;
  shardId?: string;
}

/**
 * The garbage collector does not pass the guard. It acts in a foreground deletion, when somebody removes the finalizer, and
 * when a backup restores a stale reference. So whatever may have to stay gets no owner reference.
 */
export function ownerOf({ resource, watch, deletionPolicy, chartName, hasData, shardId }: OwnerFacts): Owner {
  const keepsData = deletionPolicy === 'keep-data';
  const protectsClaims = keepsData || watch.dataProtection !== 'off';
  // An operation that comes before the deletion needs the whole release.
  const outlivesResource = watch.operations.some(({ before }) => before.includes('delete'));
  return {
    ...ownerNameOf(resource),
    uid: resource.metadata.uid ?? '',
    chartName,
    shardId,
    ownsObjects: (keepsData || deletionPolicy === 'delete') && !outlivesResource,
    // Data is of no use without its passwords.
    unownedKinds: protectsClaims
      ? [...ALWAYS_PROTECTED, ...watch.protectedKinds, ...(keepsData || hasData ? ['Secret'] : [])]
      : [],
    protectsClaims,
    blocksDeletion: !watch.serviceAccountName,
  };
}

export function ownerNameOf({ apiVersion, kind, metadata }: KubeObject): OwnerName {
  return { apiVersion, kind, namespace: metadata.namespace, name: metadata.name };
}
