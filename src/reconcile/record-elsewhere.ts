// Flux may keep a release's records in another namespace than its objects, where helm does not look for them.
import { lastGoodOf } from '../helm/history.ts';
import type { RecordStore } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Metadata } from '../kube/object.ts';
import { findLive, type ReleaseScope } from '../objects/live.ts';
import { loadManifest } from '../objects/manifest.ts';
import { belongsTo } from '../objects/owner-references.ts';
import { isMarkedAsRetained } from '../objects/resource-policy.ts';

export interface RecordElsewhere {
  revision: Revision;
  /** The objects themselves name that namespace. Otherwise anybody who may write a Secret there could have made it up. */
  isConfirmed: boolean;
}

/** The namespace of the HelmRelease that an object comes from. */
export function fluxNamespaceOf({ labels }: Metadata): string | undefined {
  return labels?.['helm.toolkit.fluxcd.io/namespace'];
}

/** The last good revision of the release, if it is stored in another namespace and its objects are still there. */
export async function findRecordElsewhere(
  scope: ReleaseScope,
  records: RecordStore,
): Promise<RecordElsewhere | undefined> {
  const { release } = scope;
  const found: RecordElsewhere[] = [];
  for (const history of (await records.histories({ name: release.name }).catch(ignoring(403))) ?? []) {
    const revision = lastGoodOf(history);
    if (!revision || revision.namespace === release.namespace || revision.owner) continue;
    const record = await records.readIfPossible(revision);
    if (record?.namespace !== release.namespace) continue;
    const refs = (await loadManifest(record.manifest, scope).catch(() => [])).map(({ ref }) => ref);
    const own = refs.filter(({ namespace }) => namespace === release.namespace);
    const objects = ((await findLive(own, scope).catch(ignoring(403))) ?? [])
      .map(({ live }) => live.metadata)
      .filter((metadata) => belongsTo(metadata, release) && !isMarkedAsRetained(metadata));
    const isConfirmed = objects.some((metadata) => fluxNamespaceOf(metadata) === revision.namespace);
    if (objects.length > 0) found.push({ revision, isConfirmed });
  }
  return found.find(({ isConfirmed }) => isConfirmed) ?? found[0];
}
