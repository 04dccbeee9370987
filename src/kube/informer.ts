import { setTimeout as delay } from 'node:timers/promises';
import { hasCode } from './api-error.ts';
import type { KubeClient, Selection } from './client.ts';
import { isOlder, keyOf, pathOf, type ApiResource, type KubeObject } from './object.ts';

const FIRST_RETRY_MS = 200;
const LONGEST_RETRY_MS = 10_000;
/** The server sends a bookmark each minute, so a longer silence is a dead connection. */
const SILENCE_LIMIT_MS = 90_000;
const WATCH_SECONDS = 300;
/** A watch counts as working from its first event, or once it has stayed open this long. */
const PROOF_MS = 1000;

/** What a cache keeps of an object. */
export interface Entry {
  resourceVersion?: string;
}

export interface Change<Kept> {
  key: string;
  before?: Kept;
  after?: Kept;
  /** True when a list found the change, false when a watch event brought it. */
  listed: boolean;
}

export interface InformerOptions<Kept> extends Omit<Selection, 'signal'> {
  client: KubeClient;
  resource: ApiResource;
  namespace?: string;
  /** The little that is worth keeping of an object, or undefined to keep nothing. */
  keep: (object: KubeObject) => Kept | undefined;
  onChange: (change: Change<Kept>) => void;
  /** Called when the watch starts to fail, and with undefined when it works again. */
  onHealth?: (error: unknown) => void;
  silenceLimit?: number;
}

/** A list-and-watch cache that never gives up. It starts when made. */
export class Informer<Kept extends Entry> {
  readonly resource: ApiResource;
  /** Settles when the first list and watch have either worked or failed. */
  readonly started: Promise<void>;
  failure?: { error: unknown; since: number };
  private listed = false;
  private resourceVersion?: string;
  private readonly kept = new Map<string, Kept>();
  private readonly stopper = new AbortController();

  constructor(private readonly options: InformerOptions<Kept>) {
    this.resource = options.resource;
    this.started = new Promise((resolve) => void this.run(resolve));
  }

  /** Whether the entries were ever complete. */
  get synced(): boolean {
    return this.listed;
  }

  /** Whether the entries follow the cluster right now. */
  get live(): boolean {
    return this.listed && !this.failure;
  }

  get entries(): ReadonlyMap<string, Kept> {
    return this.kept;
  }

  /** Takes in the answer to our own write, so that the next read does not go back in time. */
  advance(object: KubeObject): void {
    if (this.kept.has(keyOf(object.metadata))) this.store(object, false);
  }

  stop(): void {
    this.stopper.abort();
  }

  private async run(onStarted: () => void): Promise<void> {
    const { signal } = this.stopper;
    let pause = FIRST_RETRY_MS / 2;
    while (!signal.aborted) {
      try {
        await this.follow(this.resourceVersion ?? (await this.list()), {
          onOpen: onStarted,
          onWorking: () => {
            pause = FIRST_RETRY_MS / 2;
            this.setFailure(undefined);
          },
        });
      } catch (error) {
        // 410: that version is too old to resume from. 504: too new, after etcd was restored.
        if (hasCode(error, 404, 410, 504)) this.resourceVersion = undefined;
        if (!signal.aborted && !hasCode(error, 410)) this.setFailure(error);
        onStarted();
      }
      pause = Math.min(pause * 2, LONGEST_RETRY_MS);
      await delay(pause * Math.random(), undefined, { signal }).catch(() => undefined);
    }
  }

  private async list(): Promise<string> {
    const { client, resource, namespace, labelSelector, fieldSelector, metadataOnly } = this.options;
    const selection = { labelSelector, fieldSelector, metadataOnly, signal: this.stopper.signal };
    const missing = new Set(this.kept.keys());
    let version = '';
    for await (const page of client.pages(pathOf(resource, { namespace }), selection)) {
      for (const item of page.items) {
        missing.delete(keyOf(item.metadata));
        // Items of built-in kinds come without their type.
        this.store({ ...item, apiVersion: resource.apiVersion, kind: resource.kind }, true);
      }
      version = page.metadata.resourceVersion;
    }
    for (const key of missing) this.replace(key, undefined, true);
    this.listed = true;
    return (this.resourceVersion = version);
  }

  private async follow(
    resourceVersion: string,
    { onOpen, onWorking }: Record<'onOpen' | 'onWorking', () => void>,
  ): Promise<void> {
    const { client, resource, namespace, labelSelector, fieldSelector, metadataOnly } = this.options;
    const events = await client.watch(pathOf(resource, { namespace }), {
      labelSelector,
      fieldSelector,
      metadataOnly,
      resourceVersion,
      seconds: Math.round(WATCH_SECONDS * (1 + Math.random())),
      silenceLimit: this.options.silenceLimit ?? SILENCE_LIMIT_MS,
      signal: this.stopper.signal,
    });
    onOpen();
    const proof = setTimeout(onWorking, PROOF_MS);
    try {
      for await (const { type, object } of events) {
        onWorking();
        if (type === 'DELETED') this.replace(keyOf(object.metadata), undefined, false);
        else if (type !== 'BOOKMARK') this.store(object, false);
        this.resourceVersion = object.metadata.resourceVersion;
      }
    } finally {
      clearTimeout(proof);
    }
  }

  private store(object: KubeObject, listed: boolean): void {
    const key = keyOf(object.metadata);
    const known = this.kept.get(key)?.resourceVersion;
    const version = object.metadata.resourceVersion;
    // A list is believed even when it is older, because a restored etcd counts from an earlier number.
    if (known === version || (!listed && isOlder(version, known))) return;
    this.replace(key, this.options.keep(object), listed);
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
