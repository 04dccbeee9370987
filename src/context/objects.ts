import type { ObjectRef } from '../api/status.ts';
import { digestOf } from '../formats/json.ts';
import { timeSlices, type YieldIfDue } from '../formats/time-slice.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import { keyOf, type ApiResource, type KubeObject } from '../kube/object.ts';
import { loadDocument, splitManifest } from '../objects/manifest.ts';
import type { ObjectContext } from '../objects/tracked-object.ts';
import type { LiveRelease } from '../release/observation.ts';
import type { ReconcileContext } from './context.ts';

/** What inspecting or repairing the objects of a revision needs. Without `readDesired`, its record is read when necessary. */
export function objectContextOf(
  { watchContext: { watch }, services, actor, release, subscriber }: ReconcileContext,
  { revision, owner, policy }: { revision: Revision } & Pick<LiveRelease, 'owner' | 'policy'>,
  readDesired?: ObjectContext['readDesired'],
): ObjectContext {
  const yieldIfDue = timeSlices();
  return {
    client: actor.client,
    operatorClient: services.client,
    discovery: services.discovery,
    release,
    owner,
    policy,
    settingsDigest: digestOf([owner, policy, actor.user]),
    watching: watch.watchDependentResources ? { ...services.caches, subscriber, podIndexes: new WeakMap() } : undefined,
    // After an upgrade, the informer's copy may still be of the revision before. A tenant must read with its own rights.
    mayUseCachedCopies: revision.number === 1 && !actor.user,
    readDesired: readDesired ?? lazyManifestReader(() => services.records.read(revision), yieldIfDue),
    yieldIfDue,
  };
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

/** Has a change of the object wake the resource, and returns whether the cache has it. */
export async function follow(
  { services, subscriber, watchContext }: ReconcileContext,
  resource: ApiResource,
  ref: ObjectRef,
): Promise<boolean> {
  if (!watchContext.watch.watchDependentResources) return false;
  const topic = keyOf(ref);
  const { informer } = await services.caches.data.follow({ resource, namespace: ref.namespace, topic }, subscriber);
  return informer.live && informer.entries.has(topic);
}
