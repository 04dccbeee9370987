import type { ObjectRef } from '../api/status.ts';
import type { ReconcileContext } from '../context/context.ts';
import { usesClaims } from '../data/mounts.ts';
import { shorten } from '../formats/errors.ts';
import { digestOf, type JsonObject } from '../formats/json.ts';
import { timeSlices } from '../formats/time-slice.ts';
import type { Revision } from '../helm/revision.ts';
import type { KubeObject } from '../kube/object.ts';
import {
  identityOf,
  loadDocument,
  loadHooks,
  maskDocument,
  refOf,
  refsOf,
  splitManifest,
} from '../objects/manifest.ts';
import type { ObjectContext, TrackedObject } from '../objects/tracked-object.ts';
import { keptValuesOf } from '../release/desired.ts';
import { releaseMaskOf } from '../release/mask.ts';
import type { DeployedRevision } from '../release/observation.ts';
import { statusOf } from '../release/state.ts';
import { watchWith } from '../values/layers.ts';

const MAX_NOTES_LENGTH = 16_000;
const HIDDEN_NOTES = 'The notes quote a Secret that the chart has looked up. `helm get notes` shows them';

/** Decodes the revision's release record, unless the last reconcile already did. */
export async function loadDeployed(
  context: ReconcileContext,
  revision: Revision,
  computed: JsonObject | undefined,
): Promise<{ deployed: DeployedRevision; readDesired?: ObjectContext['readDesired'] }> {
  const { resource, state, watchContext, services } = context;
  const { watch } = watchContext;
  const known = state.cache.deployed;
  const hasManifestAsWanted = (known?.manifest !== undefined) === watch.statusManifest;
  if (known && known.uid === revision.uid && hasManifestAsWanted) return { deployed: known };

  const yieldIfDue = timeSlices();
  const sent = revision.number === state.expectedRevision ? state.expectedRecord : undefined;
  const record = sent?.record ?? (await services.records.read(revision));
  const earlier = new Map(known?.objects.map((object) => [identityOf(object.ref) + object.document.digest, object]));
  // A new revision creates each missing Job again.
  const { deployedRelease, inventory = [] } = statusOf(resource, state);
  const failed = deployedRelease?.revision === revision.number ? inventory.filter(({ failure }) => failure) : [];
  const failures = new Map(failed.map((entry) => [identityOf(entry), entry.failure]));
  const objects: TrackedObject[] = [];
  const manifestObjects = new Map<ObjectRef, KubeObject>();
  let maskedManifest = '';
  await yieldIfDue();
  for (const [index, text] of splitManifest(record.manifest).entries()) {
    const document = { index, digest: digestOf(text) };
    const parsed = await loadDocument(text, yieldIfDue);
    if (watch.statusManifest) maskedManifest += maskDocument(text, parsed);
    for (const object of parsed) {
      await yieldIfDue();
      const ref = await refOf(object, context.release.namespace, services.discovery);
      // An object whose YAML is the same as in the previous revision need not be compared again.
      const jobFailure = failures.get(identityOf(ref));
      objects.push({ ...earlier.get(identityOf(ref) + document.digest), ref, document, jobFailure });
      manifestObjects.set(ref, object);
    }
  }
  const hookObjects = await loadHooks(record);
  const hooks = await refsOf(hookObjects, context.release.namespace, services.discovery);
  const all = [...manifestObjects.values(), ...hookObjects];
  const configs = [{ values: record.config ?? {} }];
  const values = (revision.inputs && keptValuesOf(watchContext, revision.inputs)) ?? watchContext.values;
  const mask = await releaseMaskOf({
    resource,
    watch: watchWith(watch, values),
    values,
    computed,
    configs,
    objects: all,
  });
  const { name, version, appVersion } = record.chart.metadata;
  const deployed: DeployedRevision = {
    uid: revision.uid,
    revision: revision.number,
    chart: { name, version, appVersion },
    notes: revision.hasSecretNotes ? HIDDEN_NOTES : shorten(mask(record.info.notes ?? ''), MAX_NOTES_LENGTH),
    manifest: watch.statusManifest ? mask(maskedManifest) : undefined,
    objects,
    hooks: hooks.map((ref) => ({ ...ref, hook: true })),
    keepsAllData: sent?.keepsAllData,
    usesClaims: all.some(usesClaims),
    mask,
  };
  return { deployed, readDesired: ({ ref }) => Promise.resolve(manifestObjects.get(ref) as KubeObject) };
}
