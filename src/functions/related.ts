// The objects that a watch lists under `functions.related`.
import type { Logger } from 'pino';
import type { LabelledEntry, ReconcileContext } from '../context/context.ts';
import { digestOf } from '../formats/json.ts';
import { formatSelector, matchesSelector } from '../formats/label-selector.ts';
import { isRecord } from '../helm/records.ts';
import { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Entry } from '../kube/informer.ts';
import { keyOf, pathOf, type ApiResource, type KubeObject } from '../kube/object.ts';
import type { RelatedObjects } from '../watches/functions.ts';
import type { Watch } from '../watches/watch.ts';

const MAX_MATCHES = 100;
/** Any change may make an object match a selector, so all objects of a cache are one group. */
const ALL = 'all';

/** For the objects that are selected by labels. It holds only their versions and labels. */
export function labelledCaches(options: { client: KubeClient; log: Logger }): CachePool<LabelledEntry> {
  return new CachePool<LabelledEntry>({
    ...options,
    trigger: 'related',
    clusterWide: false,
    labelSelector: 'owner!=helm',
    metadataOnly: true,
    keep: ({ metadata: { resourceVersion, labels } }) => ({ resourceVersion, labels }),
    groupOf: () => ALL,
  });
}

interface Selection extends Pick<RelatedObjects, 'name' | 'matchLabels'> {
  resource: ApiResource;
  namespace?: string;
}

/** A digest that changes when a related object does. The resource is reconciled again when that happens. */
export async function relatedVersionsOf(context: ReconcileContext, watch: Watch): Promise<string> {
  const versions: unknown[] = [];
  for (const selection of await selectionsOf(context, watch)) {
    const entries =
      (await cachedEntriesOf(selection, context)) ??
      (await readSelection(selection, context)).map(({ metadata }) => metadata);
    versions.push(entries.map(({ resourceVersion }) => resourceVersion).sort());
  }
  return digestOf(versions);
}

export async function readRelated(context: ReconcileContext, watch: Watch): Promise<KubeObject[]> {
  const objects: KubeObject[] = [];
  for (const selection of await selectionsOf(context, watch)) {
    const found = await readSelection(selection, context);
    if (found.length > MAX_MATCHES)
      throw new Error(`more than ${MAX_MATCHES} ${selection.resource.plural} are related`);
    objects.push(...found);
  }
  return objects;
}

/** A kind that the cluster does not serve has no objects. */
async function selectionsOf(
  { services, release, resource: { metadata } }: ReconcileContext,
  watch: Watch,
): Promise<Selection[]> {
  const fill = (text: string): string => text.replaceAll('{release}', release.name).replaceAll('{name}', metadata.name);
  const selections: Selection[] = [];
  for (const { name, matchLabels = {}, ...type } of watch.functions?.related ?? []) {
    const resource = await services.discovery.find(type);
    if (!resource) continue;
    selections.push({
      resource,
      namespace: resource.namespaced ? release.namespace : undefined,
      name: name && fill(name),
      matchLabels: Object.fromEntries(Object.entries(matchLabels).map(([key, value]) => [key, fill(value)])),
    });
  }
  return selections;
}

/** Undefined if the cache cannot be trusted. */
async function cachedEntriesOf(
  { resource, namespace, name, matchLabels }: Selection,
  { services: { caches }, subscriber }: ReconcileContext,
): Promise<Entry[] | undefined> {
  if (name) {
    const topic = keyOf({ namespace, name });
    const { informer } = await caches.sources.follow({ resource, namespace, topic }, subscriber);
    return informer.live ? [informer.entries.get(topic) ?? []].flat() : undefined;
  }
  const cache = await caches.labelled.follow({ resource, namespace, topic: ALL }, subscriber);
  return cache.informer.live
    ? cache.group(ALL).filter(({ labels }) => matchesSelector({ matchLabels }, labels))
    : undefined;
}

async function readSelection(
  { resource, namespace, name, matchLabels }: Selection,
  { actor }: ReconcileContext,
): Promise<KubeObject[]> {
  const path = pathOf(resource, { namespace, name });
  const found = name
    ? [(await actor.client.get(path)) ?? []].flat()
    : await actor.client.list(path, { labelSelector: formatSelector({ matchLabels }) });
  // The items of a list do not state their kind.
  return found
    .map((object) => ({ ...object, apiVersion: resource.apiVersion, kind: resource.kind }))
    .filter((each) => !isRecord(each));
}
