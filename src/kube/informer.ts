import { setTimeout as delay } from 'node:timers/promises';
import { backoffDelay, type Backoff } from '../formats/backoff.ts';
import { timeSlices } from '../formats/time-slice.ts';
import { hasCode } from './api-error.ts';
import type { KubeClient, ListOptions } from './client.ts';
import { isOlder, keyOf, pathOf, type ApiResource, type KubeObject } from './object.ts';
import { IdleTimeout } from './transport.ts';

const RECONNECT_BACKOFF: Backoff = { initial: 200, max: 10_000 };
/** The API server usually sends a bookmark event each minute, so a watch without data for longer is replaced. */
const IDLE_TIMEOUT_MS = 90_000;
const WATCH_SECONDS = 300;
/** How long a quiet API watch lasts, as a share of the idle timeout. The rest allows for a slow API server. */
const QUIET_WATCH_SHARE = 2 / 3;
/** An API watch counts as working after its first event, or once it has stayed open this long. */
const WORKING_AFTER_MS = 1000;
/** An install takes some fifty turns of the event loop, and each waits for a slice of every list that is under way. */
const LIST_SLICE_MS = 1;

/** The least that an informer stores for an object. Each user of an informer adds the fields that it needs. */
export interface Entry {
  resourceVersion?: string;
}

/** A cache entry that was added (no `before`), updated, or deleted (no `after`). */
export interface Change<Kept> {
  key: string;
  before?: Kept;
  after?: Kept;
  /** True if a LIST found the change, and false if it came from a watch event. */
  listed: boolean;
}

export interface InformerOptions<Kept> extends Omit<ListOptions, 'signal'> {
  client: KubeClient;
  resource: ApiResource;
  namespace?: string;
  /** Reduces an object to the fields worth caching, to save memory. Returning undefined leaves the object out. */
  keep: (object: KubeObject) => Kept | undefined;
  onChange: (change: Change<Kept>) => void;
  /** Called with the error when the API watch starts to fail, and with undefined when it works again. */
  onHealth?: (error: unknown) => void;
  /** Reconnect after this many milliseconds without data. */
  silenceLimit?: number;
}

/**
 * Keeps a local cache of one kind's objects, like client-go's informer: it lists them and then watches for changes. It
 * starts as soon as it is constructed, and reconnects with a backoff until it is stopped.
 */
export class Informer<Kept extends Entry> {
  readonly resource: ApiResource;
  /** Resolves when the first LIST and WATCH requests have either succeeded or failed. */
  readonly started: Promise<void>;
  /** Set while the LIST or WATCH is failing: the latest error, and the time of the first. */
  failure?: { error: unknown; since: number };
  private listed = false;
  /**
   * Set from an idle timeout until the next event. A kind in which nothing changes may get no bookmarks, which looks like
   * a dead connection. To tell them apart, the API server is asked to end each watch before the next idle timeout.
   */
  private quiet = false;
  private resourceVersion?: string;
  private readonly kept = new Map<string, Kept>();
  private readonly stopController = new AbortController();

  constructor(private readonly options: InformerOptions<Kept>) {
    this.resource = options.resource;
    this.started = new Promise((resolve) => void this.run(resolve));
  }

  /** Whether a LIST has ever completed. The entries may be out of date since then. */
  get synced(): boolean {
    return this.listed;
  }

  /** Whether the entries are up to date: a LIST has completed and the API watch is not failing. */
  get live(): boolean {
    return this.listed && !this.failure;
  }

  /** The cached entries, by `namespace/name`. */
  get entries(): ReadonlyMap<string, Kept> {
    return this.kept;
  }

  stop(): void {
    this.stopController.abort();
  }

  private async run(onStarted: () => void): Promise<void> {
    const { signal } = this.stopController;
    let reconnects = 0;
    while (!signal.aborted) {
      try {
        await this.watchFrom(this.resourceVersion ?? (await this.list()), {
          onOpen: onStarted,
          onWorking: () => {
            reconnects = 0;
            this.setFailure(undefined);
          },
        });
      } catch (error) {
        // These errors need a new LIST. 404: the kind is not served. 410: the resourceVersion is too old to resume
        // from. 504: the resourceVersion is too new, which happens after etcd is restored from a backup.
        if (hasCode(error, 404, 410, 504)) this.resourceVersion = undefined;
        if (!signal.aborted && !hasCode(error, 410)) this.setFailure(error);
        onStarted();
      }
      reconnects += 1;
      const jitteredDelay = backoffDelay(RECONNECT_BACKOFF, reconnects) * Math.random();
      await delay(jitteredDelay, undefined, { signal }).catch(() => undefined);
    }
  }

  private async list(): Promise<string> {
    const { client, resource, namespace, labelSelector, fieldSelector, metadataOnly, keep } = this.options;
    const listOptions = { labelSelector, fieldSelector, metadataOnly, signal: this.stopController.signal };
    const yieldIfDue = timeSlices(LIST_SLICE_MS);
    const listed = new Map<string, Kept | undefined>();
    let version = '';
    for await (const page of client.pages(pathOf(resource, { namespace }), listOptions)) {
      for (const item of page.items) {
        await yieldIfDue();
        const key = keyOf(item.metadata);
        const known = this.kept.get(key);
        // An older version is taken too, because a restored etcd restarts from a lower one. In a list of a built-in
        // kind, the items have no apiVersion and kind.
        const isKnown = known && known.resourceVersion === item.metadata.resourceVersion;
        listed.set(key, isKnown ? known : keep({ ...item, apiVersion: resource.apiVersion, kind: resource.kind }));
      }
      version = page.metadata.resourceVersion;
    }
    listOptions.signal.throwIfAborted();
    // Nobody hears of an object before the list is complete, since the work that this causes would delay the list.
    for (const [key, entry] of listed) if (entry !== this.kept.get(key)) this.replace(key, entry, true);
    for (const key of this.kept.keys()) if (!listed.has(key)) this.replace(key, undefined, true);
    this.listed = true;
    return (this.resourceVersion = version);
  }

  private async watchFrom(
    resourceVersion: string,
    { onOpen, onWorking }: Record<'onOpen' | 'onWorking', () => void>,
  ): Promise<void> {
    const { client, resource, namespace, labelSelector, fieldSelector, metadataOnly } = this.options;
    const { silenceLimit = IDLE_TIMEOUT_MS } = this.options;
    const seconds = this.quiet ? (silenceLimit / 1000) * QUIET_WATCH_SHARE : WATCH_SECONDS * (1 + Math.random());
    const events = await client.watch(pathOf(resource, { namespace }), {
      labelSelector,
      fieldSelector,
      metadataOnly,
      resourceVersion,
      seconds: Math.max(1, Math.floor(seconds)),
      silenceLimit,
      signal: this.stopController.signal,
    });
    onOpen();
    const workingTimer = setTimeout(onWorking, WORKING_AFTER_MS);
    try {
      for await (const { type, object } of events) {
        onWorking();
        this.quiet = false;
        if (type === 'DELETED') this.replace(keyOf(object.metadata), undefined, false);
        else if (type !== 'BOOKMARK') this.store(object);
        this.resourceVersion = object.metadata.resourceVersion;
      }
    } catch (error) {
      if (this.quiet || !(error instanceof IdleTimeout)) throw error;
      this.quiet = true;
    } finally {
      clearTimeout(workingTimer);
    }
  }

  private store(object: KubeObject): void {
    const key = keyOf(object.metadata);
    const known = this.kept.get(key)?.resourceVersion;
    const version = object.metadata.resourceVersion;
    if (known !== version && !isOlder(version, known)) this.replace(key, this.options.keep(object), false);
  }

  private replace(key: string, after: Kept | undefined, listed: boolean): void {
    const before = this.kept.get(key);
    if (after) this.kept.set(key, after);
    else this.kept.delete(key);
    if (before || after) this.options.onChange({ key, before, after, listed });
  }

  private setFailure(error: unknown): void {
    const changed = (error === undefined) !== (this.failure === undefined);
    this.failure = error === undefined ? undefined : { error, since: this.failure?.since ?? Date.now() };
    if (changed) this.options.onHealth?.(error);
  }
}
