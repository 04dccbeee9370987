import type { ObjectRef } from '../api/status.ts';
import { shorten } from '../formats/errors.ts';
import { digestOf, type JsonObject } from '../formats/json.ts';
import type { YieldIfDue } from '../formats/time-slice.ts';
import type { ReleaseRecord } from '../helm/records.ts';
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
import { loadMask } from '../redact/mask.ts';
import type { DeployedRevision } from '../release/observation.ts';
import { storedSecrets } from '../release/secrets.ts';
import type { ReconcileContext } from './context.ts';

const MAX_NOTES_LENGTH = 16_000;

/** Decodes the revision's release record, unless the last reconcile already did. */
export async function loadDeployed(
  context: ReconcileContext,
  revision: Revision,
  yieldIfDue: YieldIfDue,
  computed: JsonObject | undefined,
): Promise<{ deployed: DeployedRevision; readDesired: ObjectContext['readDesired'] }> {
  const { resource, state, watchContext, services } = context;
  const { watch, values } = watchContext;
  const known = state.cache.deployed;
  if (known && known.uid === revision.uid && (known.manifest !== undefined) === watch.statusManifest) {
    return { deployed: known, readDesired: lazyManifestReader(() => services.records.read(revision), yieldIfDue) };
  }

  const printed = revision.number === state.expectedRevision ? state.expectedRecord : undefined;
  const record = printed ?? (await services.records.read(revision));
  const earlier = new Map(known?.objects.map((object) => [identityOf(object.ref) + object.document.digest, object]));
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
      const ref = await refOf(object, revision.namespace, services.discovery);
      // An object whose YAML is the same as in the previous revision need not be compared again.
      objects.push({ ...earlier.get(identityOf(ref) + document.digest), ref, document });
      manifestObjects.set(ref, object);
    }
  }
  const hookObjects = await loadHooks(record);
  const hooks = await refsOf(hookObjects, revision.namespace, services.discovery);
  const scope = { resource, watch, values, computed };
  const secrets = await storedSecrets(record, [...manifestObjects.values(), ...hookObjects], scope);
  const hasTextToMask = watch.statusManifest || !!record.info.notes;
  const maskAllSecrets = await loadMask(hasTextToMask ? secrets.all : [], yieldIfDue);
  // Status names a revision only after its hooks got their owner, so that is not done again after a restart.
  const hooksAreDone = hookObjects.every(isTestHook) || resource.status?.deployedRelease?.revision === revision.number;
  const { name, version, appVersion } = record.chart.metadata;
  const deployed: DeployedRevision = {
    uid: revision.uid,
    revision: revision.number,
    chart: { name, version, appVersion },
    notes: shorten(maskAllSecrets(record.info.notes ?? ''), MAX_NOTES_LENGTH),
    manifest: watch.statusManifest ? maskAllSecrets(maskedManifest) : undefined,
    objects,
    hooks: hooks.map((ref) => ({ ...ref, hook: true })),
    hooksAreOwned: hooksAreDone ? true : undefined,
    mask: await loadMask(secrets.referenced, yieldIfDue),
  };
  return { deployed, readDesired: ({ ref }) => Promise.resolve(manifestObjects.get(ref) as KubeObject) };
}

/** Helm does not create these. If the watch has `test`, they get their owner when we create them. */
function isTestHook({ metadata }: KubeObject): boolean {
  return /^test(-success)?$/.test(metadata.annotations?.['helm.sh/hook'] ?? '');
}

/** Reads the record only if an object has to be compared with it, and parses each of its documents at most once. */
function lazyManifestReader(read: () => Promise<ReleaseRecord>, yieldIfDue: YieldIfDue): ObjectContext['readDesired'] {
  let documents: Promise<string[]> | undefined;
  const parsed = new Map<number, Promise<Map<string, KubeObject>>>();
  const parse = async (index: number): Promise<Map<string, KubeObject>> => {
    documents ??= read().then(({ manifest }) => splitManifest(manifest));
    const objects = new Map<string, KubeObject>();
    for (const object of await loadDocument((await documents)[index] ?? '', yieldIfDue)) {
      const { kind, metadata } = object;
      objects.set(`${kind}/${metadata.name}/${metadata.namespace || ''}`, object);
      // The manifest may give a namespace to an object whose kind has none.
      if (!objects.has(`${kind}/${metadata.name}/`)) objects.set(`${kind}/${metadata.name}/`, object);
    }
    return objects;
  };
  return async ({ ref: { kind, name, namespace = '' }, document: { index } }) => {
    const parsing = parsed.get(index) ?? parse(index);
    parsed.set(index, parsing);
    const objects = await parsing;
    const object = objects.get(`${kind}/${name}/${namespace}`) ?? objects.get(`${kind}/${name}/`);
    if (!object) throw new Error(`the release record no longer holds ${kind} ${name}`);
    return object;
  };
}
