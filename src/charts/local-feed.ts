import type { Logger } from 'pino';
import { messageOf } from '../formats/errors.ts';
import { followFiles } from '../watches/follow-files.ts';
import type { CacheUser, Ready } from './cache.ts';
import type { Chart, ChartChoice, ChartFeed } from './chart.ts';
import { LocalSource, type LocalOptions } from './local-source.ts';
import { MOST_PINS, pickVersion } from './pins.ts';

type Options = LocalOptions & { log: Logger; onChange: () => void };

/** Follows a chart on disk, and keeps the last good snapshot through a broken edit. */
export class LocalFeed implements ChartFeed, CacheUser {
  problem: string | undefined;
  private current: Ready;
  private readonly pinned = new Map<string, ChartChoice>();
  private readonly recalled = new Set<string>();
  private readonly follower: { stop(): void };
  private stopped = false;

  static async open(options: Options): Promise<LocalFeed> {
    const source = new LocalSource(options);
    return new LocalFeed(options, source, await source.readSteady());
  }

  private constructor(
    private readonly options: Options,
    private readonly source: LocalSource,
    first: { ready: Ready; stamp: string },
  ) {
    this.current = first.ready;
    options.cache.users.add(this);
    this.follower = followFiles({
      root: options.source.path,
      since: first.stamp,
      survey: () => source.survey(),
      onSettled: (stamp) => this.reload(stamp),
    });
  }

  choose(pin?: string): ChartChoice {
    if (pin === undefined) return this.current;
    if (this.pinned.size > MOST_PINS) this.pinned.clear();
    const choice = this.pinned.get(pin) ?? this.chooseAmongSnapshots(pin);
    this.pinned.set(pin, choice);
    return choice;
  }

  recall({ digest, version }: { digest: string; version: string }): ChartChoice {
    const ready = this.options.cache.recall(digest);
    if (ready) this.recalled.add(digest);
    const message = `${this.options.source.path} no longer holds the files that version ${version} had`;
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

  held(): Chart[] {
    return [this.current, ...this.pinned.values()].flatMap((choice) => ('chart' in choice ? choice.chart : []));
  }

  onEvicted({ digest }: Chart): void {
    if (this.recalled.delete(digest)) this.options.onChange();
  }

  /** A resource pinned to the version before an edit stays on that snapshot. */
  private chooseAmongSnapshots(pin: string): ChartChoice {
    const { cache, source, range } = this.options;
    const pickFrom = (snapshots: Ready[]): ChartChoice => {
      const versions = snapshots.map(({ chart }) => chart.version);
      const picked = pickVersion(versions, { pin, range, source: source.path });
      return typeof picked === 'string' ? (snapshots[versions.indexOf(picked)] as Ready) : picked;
    };
    const current = pickFrom([this.current]);
    return current.state === 'ready' ? current : pickFrom(cache.from(source.path));
  }

  /** Resolves to whether the files were usable. A fault may pass without an edit, as when the disk was full. */
  private async reload(stamp: string): Promise<boolean> {
    const { cache, log, onChange } = this.options;
    let [ready, problem]: [Ready | undefined, string | undefined] = [this.current, undefined];
    try {
      ready = await this.source.read(stamp);
    } catch (error) {
      problem = messageOf(error);
    }
    if (!ready) return false;
    if (this.stopped || (ready === this.current && problem === this.problem)) return problem === undefined;
    const { name, version, digest } = ready.chart;
    if (problem) log.warn(`${problem}. The last good chart stays in use`);
    else log.info({ chart: name, version, digest }, 'Loaded the edited chart');
    cache.recall(this.current.chart.digest);
    this.current = ready;
    this.problem = problem;
    this.pinned.clear();
    onChange();
    return problem === undefined;
  }
}
