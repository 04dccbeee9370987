// Flux may keep a release's records in another namespace than its objects, where helm does not look for them.
import { readAnnotations } from '../api/annotations.ts';
import { lastGoodOf, type History } from '../helm/history.ts';
import type { RecordStore } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import { ignoring } from '../kube/api-error.ts';
import type { Metadata } from '../kube/object.ts';
import { findLive, type ReleaseScope } from '../objects/live.ts';
import { loadManifest } from '../objects/manifest.ts';
import { belongsTo } from '../objects/owner-references.ts';
import { isKept, isMarkedAsRetained } from '../objects/resource-policy.ts';
import type { Resource } from '../release/resource.ts';

interface RecordElsewhere {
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
  scope: Omit<ReleaseScope, 'owner'>,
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
      // An object that an uninstall leaves is no sign that the release runs.
      .filter((metadata) => belongsTo(metadata, release) && !isKept(metadata) && !isMarkedAsRetained(metadata));
    const isConfirmed = objects.some((metadata) => fluxNamespaceOf(metadata) === revision.namespace);
    if (objects.length > 0) found.push({ revision, isConfirmed });
  }
  return found.find(({ isConfirmed }) => isConfirmed) ?? (found.length === 1 ? found[0] : undefined);
}

/** The history of a release whose own namespace has `history`. Only the `adopt` annotation has another one looked for. */
export async function withRecordElsewhere(
  history: History,
  { metadata, status }: Resource,
  scope: ReleaseScope,
  records: RecordStore,
): Promise<History> {
  if (history.length > 0 || status?.deployedRelease || !readAnnotations(metadata.annotations).adopt) return history;
  const found = await findRecordElsewhere(scope, records);
  return found ? [found.revision] : history;
}
