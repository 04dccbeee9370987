import pMap from 'p-map';
import { writerOf, type ActionInput } from '../../context/action-input.ts';
import { objectContextOf } from '../../context/objects.ts';
import type { ReleaseWriter } from '../../guard/writer.ts';
import { hasCode, ignoring } from '../../kube/api-error.ts';
import { pathOf } from '../../kube/object.ts';
import { withFieldsMovedToHelm } from '../../objects/managed-fields.ts';
import { belongsTo } from '../../objects/owner-references.ts';
import type { ObjectContext, TrackedObject } from '../../objects/tracked-object.ts';

const OBJECTS_AT_ONCE = 8;
/** The status of a workload may change between the read and the patch. */
const MAX_TRIES = 5;

/**
 * Makes Helm the field manager of all that came from the release's manifest, so that its next server-side apply removes
 * the fields which the new manifest lacks. Only `managedFields` changes.
 */
export async function moveFieldsToHelm(input: ActionInput): Promise<void> {
  const { watch, live } = input.observation;
  if (!watch.serverSideApply || !live) return;
  const context = { ...objectContextOf(input.context, live), writer: writerOf(input, 'repair') };
  await pMap(live.deployed.objects, (object) => moveFields(object, context), { concurrency: OBJECTS_AT_ONCE });
}

async function moveFields(
  object: TrackedObject,
  context: ObjectContext & { writer: ReleaseWriter },
  tries = 1,
): Promise<void> {
  const { client, discovery, release, readDesired, yieldIfDue, writer } = context;
  const resource = await discovery.find(object.ref);
  if (!resource) return;
  const live = await client.get(pathOf(resource, object.ref));
  if (!live || !belongsTo(live.metadata, release)) return;
  const desired = await readDesired(object);
  await yieldIfDue();
  const managedFields = withFieldsMovedToHelm(live.metadata, desired.metadata);
  if (!managedFields) return;
  try {
    const metadata = { resourceVersion: live.metadata.resourceVersion, managedFields };
    await writer.patch(object.ref, { metadata }, { live }).catch(ignoring(404));
  } catch (error) {
    if (!hasCode(error, 409) || tries === MAX_TRIES) throw error;
    await moveFields(object, context, tries + 1);
  }
}
