import { randomUUID } from 'node:crypto';
import { mkdir, rm, stat } from 'node:fs/promises';
import path from 'node:path';
import type { Chart } from './chart.ts';
import { takeSnapshot, type ChartReader, type Snapshot } from './snapshot.ts';

export interface CacheLimits {
  bytes: number;
  charts: number;
}

/** A feed, as the cache sees it. */
export interface CacheUser {
  /** The charts that must stay. */
  held(): Chart[];
  onEvicted(chart: Chart): void;
}

export type Ready = { state: 'ready'; chart: Chart };

interface Entry {
  ready: Ready;
  bytes: number;
  /** Where the chart came from: the digests of downloads, and local paths. */
  origins: Set<string>;
  running: number;
  usedAt: number;
  recalled: boolean;
}

/** Snapshots by digest. Past its limits it drops the least recently used, and those that were recalled last of all. */
export class ChartCache {
  readonly users = new Set<CacheUser>();
  private readonly entries = new Map<string, Entry>();
  private readonly pulls = new Map<string, Promise<Ready>>();
  private clock = 0;

  constructor(
    private readonly folder: string,
    private readonly limits: CacheLimits = { bytes: 256 * 1024 * 1024, charts: 200 },
  ) {}

  /** Takes a snapshot and keeps it, unless `check` throws. The same files always give the same object. */
  async add(
    origin: string,
    read: ChartReader,
    check: (snapshot: Snapshot, known: boolean) => Promise<void> | void,
  ): Promise<Ready> {
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    const file = path.join(this.folder, `${randomUUID()}.tgz`);
    let entry: Entry | undefined;
    try {
      const snapshot = await takeSnapshot(read, file);
      const { chart } = snapshot;
      await check(snapshot, this.entries.get(chart.digest)?.origins.has(origin) ?? false);
      const { size: bytes } = await stat(file);
      const fresh: Entry = {
        ready: { state: 'ready', chart },
        bytes,
        origins: new Set(),
        running: 0,
        usedAt: 0,
        recalled: false,
      };
      entry = this.entries.get(chart.digest) ?? fresh;
      entry.origins.add(origin);
      entry.usedAt = ++this.clock;
      this.entries.set(chart.digest, entry);
      await this.use(chart, () => this.trim());
      return entry.ready;
    } finally {
      if (entry?.ready.chart.path !== file) await rm(file, { force: true });
    }
  }

  /** The chart that came from `origin`, which `pull` adds unless it is here or on its way. */
  async once(origin: string, pull: () => Promise<Ready>): Promise<Ready> {
    const [known] = this.from(origin);
    if (known) return known;
    const underWay = this.pulls.get(origin);
    // Another feed's pull may fail for reasons of its own, such as being stopped.
    if (underWay) return underWay.catch(() => this.once(origin, pull));
    const running = pull().finally(() => this.pulls.delete(origin));
    this.pulls.set(origin, running);
    return running;
  }

  /** Most recently used first. */
  from(origin: string): Ready[] {
    const entries = [...this.entries.values()].filter(({ origins }) => origins.has(origin));
    return entries.sort((one, other) => other.usedAt - one.usedAt).map(({ ready }) => ready);
  }

  /** Also marks the chart as one that releases rest on, which is why feeds call it for a chart they replace. */
  recall(digest: string): Ready | undefined {
    const entry = this.entries.get(digest);
    if (!entry) return undefined;
    entry.usedAt = ++this.clock;
    entry.recalled = true;
    return entry.ready;
  }

  /** What a stopped feed held may be asked for by the one that replaces it. */
  release(user: CacheUser): void {
    for (const { digest } of user.held()) this.recall(digest);
    this.users.delete(user);
  }

  async use<Result>(chart: Chart, work: () => Promise<Result>): Promise<Result> {
    const entry = this.entries.get(chart.digest);
    if (!entry) throw new Error(`chart ${chart.name} ${chart.version} has left the cache`);
    entry.usedAt = ++this.clock;
    entry.running += 1;
    try {
      return await work();
    } finally {
      entry.running -= 1;
    }
  }

  private async trim(): Promise<void> {
    const held = new Set([...this.users].flatMap((user) => user.held()));
    const entries = [...this.entries.values()];
    const spare = entries
      .filter(({ ready, running }) => running === 0 && !held.has(ready.chart))
      .sort((one, other) => Number(one.recalled) - Number(other.recalled) || one.usedAt - other.usedAt);
    let total = entries.reduce((sum, { bytes }) => sum + bytes, 0);
    const evicted: Chart[] = [];
    for (const { ready, bytes } of spare) {
      if (total <= this.limits.bytes && this.entries.size <= this.limits.charts) break;
      total -= bytes;
      this.entries.delete(ready.chart.digest);
      evicted.push(ready.chart);
    }
    for (const chart of evicted) for (const user of this.users) user.onEvicted(chart);
    await Promise.all(evicted.map((chart) => rm(chart.path, { force: true })));
  }
}
