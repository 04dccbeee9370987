import type { Logger } from 'pino';
import { messageOf } from '../formats/errors.ts';
import { hasCode } from './api-error.ts';
import { Informer, type Change, type Entry, type InformerOptions } from './informer.ts';
import type { ApiResource } from './object.ts';
import type { Subscriber } from './subscriber.ts';

export interface PoolOptions<Kept> extends Pick<
  InformerOptions<Kept>,
  'client' | 'keep' | 'labelSelector' | 'metadataOnly'
> {
  log: Logger;
  /** What a change is called in the log of the work that it triggers. */
  trigger: string;
  /** One watch for each kind, in place of one for each kind and namespace. */
  clusterWide: boolean;
  /** Entries of one group are read and subscribed to together. Without it, each key stands alone. */
  groupOf?: (entry: Kept) => string;
}

/** A watch that was started for the subscribers that read from it. */
export class Cache<Kept extends Entry> {
  readonly informer: Informer<Kept>;
  private readonly readers = new Set<Subscriber>();
  private readonly followers = new Map<string, Set<Subscriber>>();
  private readonly groups = new Map<string, Kept[]>();
  private readSinceSweep = true;

  constructor(
    private readonly options: PoolOptions<Kept>,
    scope: { resource: ApiResource; namespace?: string; onFailure: (error: unknown) => void },
  ) {
    this.informer = new Informer({
      ...options,
      ...scope,
      onChange: (change) => this.announce(change),
      onHealth: (error) => {
        if (error) scope.onFailure(error);
        else for (const reader of this.readers) reader.wake('reconnect');
      },
    });
  }

  /** Wakes the subscriber when that key or group changes. */
  follow(topic: string, subscriber: Subscriber): void {
    const followers = this.followers.get(topic) ?? new Set();
    this.followers.set(topic, followers);
    subscriber.join(followers);
    subscriber.join(this.readers);
    this.readSinceSweep = true;
  }

  group(name: string): readonly Kept[] {
    return this.groups.get(name) ?? [];
  }

  /** Drops topics that nobody follows, and tells whether the cache is still of use. */
  sweep(): boolean {
    for (const [topic, followers] of this.followers) if (followers.size === 0) this.followers.delete(topic);
    const wanted = this.readSinceSweep || this.readers.size > 0;
    this.readSinceSweep = false;
    return wanted;
  }

  private announce({ key, before, after }: Change<Kept>): void {
    const { groupOf, trigger } = this.options;
    if (groupOf && before) {
      const rest = this.group(groupOf(before)).filter((entry) => entry !== before);
      if (rest.length > 0) this.groups.set(groupOf(before), rest);
      else this.groups.delete(groupOf(before));
    }
    if (groupOf && after) this.groups.set(groupOf(after), this.group(groupOf(after)).concat(after));
    // Whoever follows during the first list reads its result anyway.
    if (!this.informer.synced) return;
    const entry = after ?? before;
    for (const follower of this.followers.get(groupOf && entry ? groupOf(entry) : key) ?? []) follower.wake(trigger);
  }
}

/** Caches of one purpose, each started when first read and stopped when nobody reads it any more. */
export class CachePool<Kept extends Entry> {
  private readonly caches = new Map<string, Cache<Kept>>();
  private readonly refusedKinds = new Set<string>();

  constructor(private readonly options: PoolOptions<Kept>) {}

  /** Check `informer.live` before believing the cache: a kind may be closed to us, or the server away. */
  async follow(
    { resource, namespace, topic }: { resource: ApiResource; namespace?: string; topic: string },
    subscriber: Subscriber,
  ): Promise<Cache<Kept>> {
    const cache = this.open(resource, namespace);
    cache.follow(topic, subscriber);
    const { informer } = cache;
    if (subscriber.hurried && !informer.synced && !informer.failure)
      void informer.started.then(() => subscriber.wake('listed'));
    else await informer.started;
    return cache;
  }

  get informers(): Informer<Kept>[] {
    return [...this.caches.values()].map(({ informer }) => informer);
  }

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

  private open(resource: ApiResource, wanted: string | undefined): Cache<Kept> {
    const namespace = resource.namespaced && !this.options.clusterWide ? wanted : undefined;
    const id = `${resource.apiVersion}/${resource.plural}/${namespace ?? ''}`;
    const cache =
      this.caches.get(id) ??
      new Cache(this.options, { resource, namespace, onFailure: (error) => this.warn(resource, error) });
    this.caches.set(id, cache);
    return cache;
  }

  private warn({ plural }: ApiResource, error: unknown): void {
    const { log } = this.options;
    const details = { resource: plural, error: messageOf(error) };
    if (!hasCode(error, 403, 405)) return log.warn(details, `The watch on ${plural} failed; reconnecting`);
    if (this.refusedKinds.has(plural)) return;
    this.refusedKinds.add(plural);
    log.warn(details, `Cannot watch ${plural}; they are checked each period until list and watch are granted`);
  }
}
