import type { Logger } from 'pino';
import { messageOf } from '../formats/errors.ts';
import type { VersionRange } from '../formats/version-range.ts';
import { followFiles } from '../watches/follow-files.ts';
import type { CacheUser, Ready } from './cache.ts';
import type { Chart, ChartChoice, ChartFeed } from './chart.ts';
import { LocalSource, type LocalOptions } from './local-source.ts';
import { MAX_PINS, pickVersion } from './pins.ts';

type LocalFeedOptions = LocalOptions & { log: Logger; onChange: () => void };

/**
 * Provides the chart of a watch whose chart is a folder or archive on disk, and reloads it after each edit. Releases
 * use snapshots, which are copies in the chart cache. After an invalid edit, the last valid snapshot stays in use.
 */
export class LocalFeed implements ChartFeed, CacheUser {
  /** Why the files on disk cannot be used, if the latest edit is invalid. */
  problem: string | undefined;
  private current: Ready;
  /** The chart chosen for each pin, which is the version or range in a resource's chart-version annotation. */
  private readonly pinned = new Map<string, ChartChoice>();
  /** The digests of the earlier snapshots that releases have asked for. */
  private readonly recalled = new Set<string>();
  private readonly follower: { stop(): void };
  private stopped = false;

  static async open(options: LocalFeedOptions): Promise<LocalFeed> {
    const source = new LocalSource(options);
    return new LocalFeed(options, source, await source.readSteady());
  }

  private constructor(
    private readonly options: LocalFeedOptions,
    private readonly source: LocalSource,
    first: { ready: Ready; fingerprint: string },
  ) {
    this.current = first.ready;
    options.cache.users.add(this);
    this.follower = followFiles({
      root: options.source.path,
      since: first.fingerprint,
      scan: () => source.scan(),
      onChange: (fingerprint) => this.reload(fingerprint),
    });
  }

  /** The current chart, or for a resource that pins a version, the newest snapshot that matches the pin. */
  choose(pin?: string): ChartChoice {
    return pin === undefined
      ? this.current
      : this.remembered(`pin ${pin}`, () => this.chooseAmongSnapshots(pin, this.options.range));
  }

  chooseAny(range: string): ChartChoice {
    return this.remembered(`any ${range}`, () => this.chooseAmongSnapshots(range, undefined));
  }

  get newestVersion(): string {
    return this.current.chart.version;
  }

  /** The exact snapshot that a release was made from, if it is still in the cache. */
  recall({ digest, version }: { digest: string; version: string }): ChartChoice {
    const ready = this.options.cache.recall(digest);
    if (ready) this.recalled.add(digest);
    const message = `${this.options.source.path} has been edited, and no copy of its files at version ${version} is cached`;
    return ready ?? { state: 'unavailable', message };
  }

  use<Result>(chart: Chart, work: () => Promise<Result>): Promise<Result> {
    return this.options.cache.use(chart, work);
  }

  stop(): void {
    this.stopped = true;
    this.follower.stop();
    this.options.cache.release(this);
  }

  /** The charts that the cache must not evict. */
  held(): Chart[] {
    return [this.current, ...this.pinned.values()].flatMap((choice) => ('chart' in choice ? choice.chart : []));
  }

  onEvicted({ digest }: Chart): void {
    if (this.recalled.delete(digest)) this.options.onChange();
  }

  private remembered(key: string, choose: () => ChartChoice): ChartChoice {
    if (this.pinned.size > MAX_PINS) this.pinned.clear();
    const choice = this.pinned.get(key) ?? choose();
    this.pinned.set(key, choice);
    return choice;
  }

  /** A resource that is pinned to the version from before an edit keeps using that version's snapshot. */
  private chooseAmongSnapshots(pin: string, range: VersionRange | undefined): ChartChoice {
    const { cache, source } = this.options;
    const pickFrom = (snapshots: Ready[]): ChartChoice => {
      const versions = snapshots.map(({ chart }) => chart.version);
      const picked = pickVersion(versions, { pin, range, source: source.path });
      return typeof picked === 'string' ? (snapshots[versions.indexOf(picked)] as Ready) : picked;
    };
    const current = pickFrom([this.current]);
    return current.state === 'ready' ? current : pickFrom(cache.from(source.path));
  }

  /**
   * Reads the edited chart, and resolves to whether it is usable. False causes a retry, because some errors, such as a
   * full disk, go away without another edit.
   */
  private async reload(fingerprint: string): Promise<boolean> {
    const { cache, log, onChange } = this.options;
    let [ready, problem]: [Ready | undefined, string | undefined] = [this.current, undefined];
    try {
      ready = await this.source.read(fingerprint);
    } catch (error) {
      problem = messageOf(error);
    }
    if (!ready) return false;
    if (this.stopped || (ready === this.current && problem === this.problem)) return problem === undefined;
    const { name, version, digest } = ready.chart;
    if (problem) log.warn(`${problem}. The last good chart stays in use`);
    else log.info({ chart: name, version, digest }, 'Loaded the edited chart');
    // Releases still use the chart that is being replaced, so this marks it to be evicted last.
    cache.recall(this.current.chart.digest);
    this.current = ready;
    this.problem = problem;
    this.pinned.clear();
    onChange();
    return problem === undefined;
  }
}
