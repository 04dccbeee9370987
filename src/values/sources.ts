import type { Logger } from 'pino';
import { isRecord } from '../helm/records.ts';
import { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Entry } from '../kube/informer.ts';
import { CONFIG_MAPS, keyOf, pathOf, SECRETS, type KubeObject } from '../kube/object.ts';
import type { Subscriber } from '../kube/subscriber.ts';
import { InvalidValues } from './limits.ts';
import type { Reference } from './references.ts';

const RESOURCES = { Secret: SECRETS, ConfigMap: CONFIG_MAPS };

/** One key as it was read. Without `uid` the object is missing; without `text`, the key. */
export interface SourceText {
  uid?: string;
  resourceVersion?: string;
  text?: string;
}

/** Watches the versions of Secrets and ConfigMaps in namespaces that have references. Their contents never travel. */
export function sourceCaches(options: { client: KubeClient; log: Logger }): CachePool<Entry> {
  return new CachePool<Entry>({
    ...options,
    trigger: 'source',
    clusterWide: false,
    // Release records are the busiest Secrets, and may not be referred to.
    labelSelector: 'owner!=helm',
    metadataOnly: true,
    keep: ({ metadata }) => ({ resourceVersion: metadata.resourceVersion }),
  });
}

export interface SourceAccess {
  client: KubeClient;
  namespace: string;
  /** With it, a source is read again only when its version has changed. */
  watching?: { pool: CachePool<Entry>; subscriber: Subscriber };
}

export async function readSource(
  { kind, name, key }: Reference,
  { client, namespace, watching }: SourceAccess,
  known?: SourceText,
): Promise<SourceText> {
  const resource = RESOURCES[kind];
  const topic = keyOf({ namespace, name });
  const cache = await watching?.pool.follow({ resource, namespace, topic }, watching.subscriber);
  const version = cache?.informer.live ? cache.informer.entries.get(topic)?.resourceVersion : undefined;
  if (version !== undefined && version === known?.resourceVersion) return known;
  const object = await client.get(pathOf(resource, { namespace, name }));
  if (!object) return {};
  if (isRecord(object))
    throw new InvalidValues(`${kind} ${name} is a Helm release record, which may not be referred to`);
  return { uid: object.metadata.uid, resourceVersion: object.metadata.resourceVersion, text: textOf(object, key) };
}

function textOf(object: KubeObject, key: string): string | undefined {
  const { data = {}, binaryData = {} } = object as {
    data?: Record<string, string>;
    binaryData?: Record<string, string>;
  };
  const encoded = object.kind === 'Secret' ? data : binaryData;
  if (!Object.hasOwn(encoded, key)) return Object.hasOwn(data, key) ? data[key] : undefined;
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(Buffer.from(encoded[key] ?? '', 'base64'));
  } catch {
    throw new InvalidValues(`key ${key} of ${object.kind} ${object.metadata.name} is not UTF-8 text`);
  }
}
