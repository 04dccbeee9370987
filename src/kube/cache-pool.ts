import type { Logger } from 'pino';
import { messageOf } from '../formats/errors.ts';
import { hasCode } from './api-error.ts';
import { Informer, type Change, type Entry, type InformerOptions } from './informer.ts';
import type { ApiResource } from './object.ts';
import type { Subscriber } from './subscriber.ts';

const MAX_DELETED = 1000;

export interface PoolOptions<Kept> extends Pick<
  InformerOptions<Kept>,
  'client' | 'keep' | 'labelSelector' | 'metadataOnly'
> {
  log: Logger;
  /** The name under which a change in these caches appears in the log, as the cause of a reconcile. */
  trigger: string;
  /** Use one informer for each kind across all namespaces, instead of one for each kind and namespace. */
  clusterWide: boolean;
  /**
   * Puts entries into named groups, such as all revisions of one release, which are then read and subscribed to
   * together. Without it, subscriptions are to single objects.
   */
  groupOf?: (entry: Kept) => string;
  /** Whether the last entry of a deleted object is still of interest. */
  outlivesObject?: (entry: Kept) => boolean;
}

/** Which objects a reader is interested in. */
interface CacheScope {
  resource: ApiResource;
  namespace?: string;
  /** Replaces the pool's label selector. */
  labelSelector?: string;
}

/** One informer, and the subscribers to wake when its entries change. */
export class Cache<Kept extends Entry> {
  readonly informer: Informer<Kept>;
  /** By key, the newest entries that outlive their objects. */
  readonly deleted = new Map<string, Kept>();
  /** Every subscriber of this cache, whatever its topic. */
  private readonly readers = new Set<Subscriber>();
  private readonly subscribersByTopic = new Map<string, Set<Subscriber>>();
  private readonly groups = new Map<string, Kept[]>();
  private readSinceSweep = true;

  constructor(
    private readonly options: PoolOptions<Kept>,
    scope: CacheScope & { onFailure: (error: unknown) => void },
  ) {
    this.informer = new Informer({
      ...options,
      ...scope,
      onChange: (change) => this.applyChange(change),
      onHealth: (error) => {
        if (error) scope.onFailure(error);
        else for (const reader of this.readers) reader.wake('reconnect');
      },
    });
  }

  /** Wakes the subscriber whenever the topic changes. A topic is an object's `namespace/name`, or a group's name. */
  follow(topic: string, subscriber: Subscriber): void {
    const subscribers = this.subscribersByTopic.get(topic) ?? new Set();
    this.subscribersByTopic.set(topic, subscribers);
    subscriber.subscribe(subscribers);
    subscriber.subscribe(this.readers);
    this.readSinceSweep = true;
  }

  group(name: string): readonly Kept[] {
    return this.groups.get(name) ?? [];
  }

  /** Forgets the topics that have no subscribers. Returns whether the cache is still in use. */
  sweep(): boolean {
    for (const [topic, subscribers] of this.subscribersByTopic)
      if (subscribers.size === 0) this.subscribersByTopic.delete(topic);
    const wanted = this.readSinceSweep || this.readers.size > 0;
    this.readSinceSweep = false;
    return wanted;
  }

  private applyChange({ key, before, after }: Change<Kept>): void {
    const { groupOf, trigger, outlivesObject } = this.options;
    this.deleted.delete(key);
    if (before && !after && outlivesObject?.(before)) this.deleted.set(key, before);
    if (this.deleted.size > MAX_DELETED) this.deleted.delete(this.deleted.keys().next().value as string);
    if (groupOf && before) {
      const rest = this.group(groupOf(before)).filter((entry) => entry !== before);
      if (rest.length > 0) this.groups.set(groupOf(before), rest);
      else this.groups.delete(groupOf(before));
    }
    if (groupOf && after) this.groups.set(groupOf(after), this.group(groupOf(after)).concat(after));
    // Nobody is woken during the first LIST, because subscribers read the cache after it anyway.
    if (!this.informer.synced) return;
    const entry = after ?? before;
    for (const subscriber of this.subscribersByTopic.get(groupOf && entry ? groupOf(entry) : key) ?? [])
      subscriber.wake(trigger);
  }
}

/**
 * A set of informer caches that share one purpose, such as watching release records. There is one for each kind and
 * namespace. Each starts when it is first read, and `sweep` stops it once nobody reads it.
 */
export class CachePool<Kept extends Entry> {
  private readonly caches = new Map<string, Cache<Kept>>();
  private readonly forbiddenKinds = new Set<string>();

  constructor(private readonly options: PoolOptions<Kept>) {}

  /**
   * Subscribes to a topic and returns its cache, which is started if necessary. Check `informer.live` before trusting
   * the entries: the operator may lack the RBAC permission to watch the kind, or the API server may be unreachable.
   */
  async follow({ topic, ...scope }: CacheScope & { topic: string }, subscriber: Subscriber): Promise<Cache<Kept>> {
    const cache = this.getOrStart(scope);
    cache.follow(topic, subscriber);
    const { informer } = cache;
    if (subscriber.hurried && !informer.synced && !informer.failure)
      void informer.started.then(() => subscriber.wake('listed'));
    else await informer.started;
    if (!informer.live) subscriber.mayMissChanges = true;
    return cache;
  }

  get informers(): Informer<Kept>[] {
    return [...this.caches.values()].map(({ informer }) => informer);
  }

  /** Stops the caches that have no subscribers and have not been read since the previous sweep. */
  sweep(): void {
    for (const [id, cache] of this.caches) {
      if (cache.sweep()) continue;
      cache.informer.stop();
      this.caches.delete(id);
    }
  }

  stop(): void {
    for (const informer of this.informers) informer.stop();
  }

  private getOrStart({
    resource,
    namespace: wanted,
    labelSelector = this.options.labelSelector,
  }: CacheScope): Cache<Kept> {
    const namespace = resource.namespaced && !this.options.clusterWide ? wanted : undefined;
    const id = `${resource.apiVersion}/${resource.plural}/${namespace ?? ''}/${labelSelector ?? ''}`;
    const cache =
      this.caches.get(id) ??
      new Cache(this.options, { resource, namespace, labelSelector, onFailure: (error) => this.warn(resource, error) });
    this.caches.set(id, cache);
    return cache;
  }

  private warn({ plural }: ApiResource, error: unknown): void {
    const { log } = this.options;
    const details = { resource: plural, error: messageOf(error) };
    if (!hasCode(error, 403, 405)) return log.warn(details, `The API watch on ${plural} failed; reconnecting`);
    if (this.forbiddenKinds.has(plural)) return;
    this.forbiddenKinds.add(plural);
    log.warn(
      details,
      `Cannot watch ${plural}; they are only checked once each reconcile period until the operator has the RBAC permissions to list and watch them`,
    );
  }
}
