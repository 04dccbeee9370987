import type { Logger } from 'pino';
import type { ChartLibrary } from '../charts/library.ts';
import { messageOf } from '../formats/errors.ts';
import type { HelmBinary } from '../helm/binary.ts';
import { feedsOf, prepareWatch, type PreparedWatch } from '../reconcile/prepare-watch.ts';
import { loadWatches, type LoadedWatches } from '../watches/load.ts';
import { followWatches } from '../watches/reload.ts';
import { watchId, type Watch } from '../watches/watch.ts';

const RETRY_MS = 5000;

export interface ConfigurationOptions {
  file: string;
  /** Takes each watch as if it had no `rollout`. */
  skipRollouts?: boolean;
  helm: HelmBinary;
  library: ChartLibrary;
  environment: NodeJS.ProcessEnv;
  log: Logger;
  /** All watches, by id. One that has not changed is the same object as before. */
  onWatches: (watches: ReadonlyMap<string, PreparedWatch>) => void;
  onChart: (id: string) => void;
}

/** Loads watches.yaml and follows its edits. An edit is applied to all watches, or to none if any of them has an error. */
export class Configuration {
  /** Whether the last edit was refused. */
  broken = false;
  private watches = new Map<string, PreparedWatch>();
  private follower?: { stop(): void };
  private reloading = Promise.resolve();
  private retry?: NodeJS.Timeout;
  private lastError?: string;

  constructor(private readonly options: ConfigurationOptions) {}

  /** Throws if the file is invalid. An invalid edit later on is only logged. */
  async load(): Promise<void> {
    const { file } = this.options;
    const current = await loadWatches(file);
    await this.apply(current);
    this.follower = followWatches(file, {
      current,
      onLoad: (loaded) => this.reload(loaded),
      onFault: (error) => this.refuseEdit(error),
    });
  }

  stop(): void {
    this.follower?.stop();
    clearTimeout(this.retry);
    for (const feed of [...this.watches.values()].flatMap(feedsOf)) feed.stop();
  }

  private reload(loaded: LoadedWatches): void {
    this.reloading = this.reloading.then(async () => {
      clearTimeout(this.retry);
      try {
        await this.apply(loaded);
        this.options.log.info('The watches file is reloaded');
      } catch (error) {
        this.refuseEdit(error);
        // The file itself is valid, so the error is in a chart, which may be corrected without another edit of the file.
        this.retry = setTimeout(() => this.reload(loaded), RETRY_MS);
      }
    });
  }

  private refuseEdit(error: unknown): void {
    clearTimeout(this.retry);
    const message = messageOf(error);
    if (message !== this.lastError)
      this.options.log.error(
        { error: message },
        'The edit of the watches file is refused. The last good one stays in force',
      );
    this.lastError = message;
    this.broken = true;
  }

  private async apply({ watches, warnings }: LoadedWatches): Promise<void> {
    const { file, skipRollouts, log, onWatches } = this.options;
    const next = new Map<string, PreparedWatch>();
    const errors: string[] = [];
    for (const watch of watches) {
      await this.prepare(skipRollouts ? { ...watch, rollout: undefined } : watch).then(
        (prepared) => next.set(watchId(watch), prepared),
        (error: unknown) => errors.push(`${file}: ${watchId(watch)}: ${messageOf(error)}`),
      );
    }
    const [kept, dropped] = errors.length > 0 ? [this.watches, next] : [next, this.watches];
    const inUse = new Set([...kept.values()].flatMap(feedsOf));
    for (const feed of [...dropped.values()].flatMap(feedsOf)) if (!inUse.has(feed)) feed.stop();
    if (errors.length > 0) throw new Error(errors.join('\n'));
    for (const warning of warnings) log.warn(warning);
    this.watches = next;
    this.broken = false;
    this.lastError = undefined;
    onWatches(next);
  }

  private async prepare(watch: Watch): Promise<PreparedWatch> {
    const { helm, onChart } = this.options;
    if (watch.serverSideApply && helm.major < 4)
      throw new Error(`serverSideApply needs Helm 4, and this is ${helm.version}`);
    const id = watchId(watch);
    return prepareWatch(watch, { ...this.options, onChart: () => onChart(id), before: this.watches.get(id) });
  }
}
