import { Refusal } from '../../api/reasons.ts';
import type { ReleaseWriter } from '../../guard/writer.ts';
import { ApiError, hasCode } from '../../kube/api-error.ts';
import type { KubeObject } from '../../kube/object.ts';
import { countRepair } from '../../objects/drift-backoff.ts';
import { readAndCompare } from '../../objects/inspect.ts';
import { ownershipPatch, withHelmMetadata } from '../../objects/owner-references.ts';
import { guardedOperationsFor } from '../../objects/patch.ts';
import { isMarkedAsRetained, takenBackAnnotationsOf } from '../../objects/resource-policy.ts';
import { summarize } from '../../objects/summary.ts';
import type { LiveRead, ObjectContext, ObjectReport, TrackedObject } from '../../objects/tracked-object.ts';

type RepairContext = ObjectContext & { writer: ReleaseWriter };

interface Repair {
  /** What to remember about the object for its next inspection. */
  object: TrackedObject;
  /** JSON pointers to the fields that were restored. */
  restored: string[];
}

/**
 * Corrects the owner references of one object of a release. With `restoreDrift`, it first patches the drifted fields
 * back, or creates the object again if it was deleted. If the API server or the guard refuses, the error is not thrown: it is kept
 * in the object's backoff, which delays the next repair.
 */
export async function repairObject(
  report: ObjectReport,
  context: RepairContext,
  { restoreDrift }: { restoreDrift: boolean },
): Promise<Repair> {
  const resource = await context.discovery.find(report.object.ref);
  if (!resource) return { object: report.object, restored: [] };
  const { object, read } = report.read
    ? { object: report.object, read: report.read }
    : await readAndCompare(report.object, resource, context);
  const { drift = [], noticedAt = 0 } = object.comparison ?? {};
  const restored = restoreDrift ? drift : [];
  try {
    const live = restored.length > 0 ? await restore(object, read, context) : read.live;
    // Corrections of owner references count too, since another controller may keep undoing those as well.
    const backoff = countRepair(object.backoff, { paths: restored, noticedAt, now: Date.now() });
    const repaired = { ...object, backoff, comparison: restored.length > 0 ? undefined : object.comparison };
    return { object: live ? await setOwner(repaired, live, context) : repaired, restored };
  } catch (error) {
    if (!(error instanceof ApiError || error instanceof Refusal)) throw error;
    const changedMeanwhile = hasCode(error, 409) || (read.live !== undefined && hasCode(error, 404));
    if (changedMeanwhile) return { object: { ...object, comparison: undefined }, restored: [] };
    const backoff = countRepair(object.backoff, { paths: drift, noticedAt, now: Date.now(), error: error.message });
    return { object: { ...object, backoff }, restored: [] };
  }
}

async function restore(
  object: TrackedObject,
  { live, diffs }: LiveRead,
  { writer, release, readDesired }: RepairContext,
): Promise<KubeObject | undefined> {
  const { ref } = object;
  if (live) return writer.patch(ref, guardedOperationsFor(diffs, live), { type: 'json', live });
  const desired = withHelmMetadata(await readDesired(object), release);
  return writer.create(ref, { ...desired, metadata: { ...desired.metadata, namespace: ref.namespace } });
}

async function setOwner(object: TrackedObject, live: KubeObject, context: RepairContext): Promise<TrackedObject> {
  const { writer, owner, readDesired } = context;
  const patch = ownershipPatch(live, owner);
  // Left in place, the marks would tell users that deleting the resource keeps the object, which may not be true.
  const takenBack =
    isMarkedAsRetained(live.metadata) && takenBackAnnotationsOf(live.metadata, (await readDesired(object)).metadata);
  const { uid, resourceVersion, ownerReferences, labels, annotations } = live.metadata;
  // The status of a new workload changes all the time, so a resourceVersion precondition would often fail. It is used
  // only where the patch could overwrite somebody else's owner references.
  const metadata = {
    ...patch,
    ...(takenBack && { annotations: { ...patch?.annotations, ...takenBack } }),
    ...(ownerReferences ? { resourceVersion } : { uid }),
  };
  const patched = patch || takenBack ? await writer.patch(object.ref, { metadata }, { live }) : undefined;
  const summary = summarize(patched ?? live);

  // If nothing but our patch has changed the object, it need not be compared with the manifest again.
  const expected = { ...live.metadata, ...patch, labels: { ...labels, ...patch?.labels }, annotations };
  const { fingerprint } = summary;
  if (!object.comparison || summarize({ ...live, metadata: expected }).fingerprint !== fingerprint) {
    return { ...object, summary };
  }
  return { ...object, summary, comparison: { ...object.comparison, fingerprint, ownerProblem: undefined } };
}
