import type { ReconcileContext } from '../../context/context.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import type { Revision } from '../../helm/revision.ts';
import { servedResourceOf } from '../../objects/live.ts';
import { describe, rewriteManifest } from '../../objects/manifest.ts';
import type { ActionResult } from '../../release/action.ts';

const MAX_DISCOVERY_AGE_MS = 1000;

/**
 * Helm cannot upgrade from, roll back to or uninstall a manifest that names an API version which the cluster no longer serves. This
 * gives each such object in the record a version that is served, or leaves it out if its kind is gone from its group. It
 * changes no object in the cluster. Resolves with undefined if the record needs no change.
 */
export async function replaceRemovedApis(
  { services }: ReconcileContext,
  revision: Revision,
  record: ReleaseRecord,
): Promise<ActionResult | undefined> {
  const changes: string[] = [];
  const manifest = await rewriteManifest(record.manifest, async (object) => {
    const apiVersion = (await servedResourceOf(object, services.discovery, MAX_DISCOVERY_AGE_MS))?.apiVersion;
    if (apiVersion === object.apiVersion) return object;
    const name = describe({ ...object, name: object.metadata.name });
    changes.push(`${name} of ${object.apiVersion} is ${apiVersion ? `now named as ${apiVersion}` : 'left out'}`);
    return apiVersion ? { ...object, apiVersion } : undefined;
  });
  if (manifest === undefined) return undefined;
  await services.records.write(revision, { ...record, manifest });
  services.helm.forgetApis();
  const message = `The record of revision ${revision.number} named APIs that are no longer served: ${changes.join('; ')}`;
  return { events: [{ type: 'Normal', reason: 'RemovedApiReplaced', message }] };
}
