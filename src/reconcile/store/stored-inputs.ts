import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { STORE_LABEL } from '../../api/labels.ts';
import type { ChartChoice, ChartFeed, ChartLookup, ChartVersion } from '../../charts/chart.ts';
import type { ChartLibrary } from '../../charts/library.ts';
import { pickVersion } from '../../charts/pins.ts';
import { backoffDelay } from '../../formats/backoff.ts';
import { messageOf } from '../../formats/errors.ts';
import { digestOf } from '../../formats/json.ts';
import { parseRange } from '../../formats/version-range.ts';
import { isSameValues } from '../../helm/revision.ts';
import { hasCode, ignoring } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { WatchInputs } from '../../release/desired.ts';
import { withDigest, type WatchValues } from '../../values/layers.ts';
import type { Watch } from '../../watches/watch.ts';
import type { PreparedWatch } from '../prepare-watch.ts';
import { SecretFiles, type SecretFile } from './secret-files.ts';
import { decodeWatchValues } from './values-file.ts';

export const FILE_ANNOTATIONS = {
  version: 'chartwright.io/chart-version',
  source: 'chartwright.io/chart-source',
  signers: 'chartwright.io/signed-by',
};
const FILE_NAME = /^chartwright-(chart|values)-([0-9a-f]{32,48})-([0-9a-f]+)$/;
/** These need not be stored. */
const NO_VALUES = [undefined, { secretRefs: [], generatedValues: [], moves: [] }].map((rules) =>
  withDigest({ under: {}, over: {}, overrides: {}, settings: {}, rules }),
);
const READ_TRIES = 5;
const READ_BACKOFF = { initial: 200, max: 2000 };
/** A chart that could not be read is tried again when it is next asked for, but no sooner than this. */
const RETRY_READ_AFTER_MS = 60_000;

export interface StoredFile extends SecretFile {
  type: 'chart' | 'values';
  digest: string;
  /** Tells the files of operators that watch different namespaces apart. */
  scope: string;
}

export interface StoredInputsOptions {
  /** The watch's `Kind.group`. */
  id: string;
  client: KubeClient;
  operatorNamespace: string;
  library: ChartLibrary;
  log: Logger;
  /** Called when a chart that was reported as loading has been read, or has failed to be. */
  onChartLoaded: () => void;
}

/**
 * Reads the charts and watch values that an operator has stored in Secrets for one watch. It never writes, so `chartwright
 * diff` uses it too. Whatever it reads is checked against the digest under which it was stored.
 */
export class StoredInputs {
  readonly secrets: SecretFiles;
  /** As last listed. */
  files: StoredFile[] = [];
  /** Watch values by digest: those that were read, and those that the watch has had since the process started. */
  readonly values = new Map<string, WatchValues>();
  private loading?: Promise<void>;
  /** By chart digest: `reading`, or the time at which reading failed. */
  private readonly reads = new Map<string, 'reading' | number>();

  constructor(private readonly options: StoredInputsOptions) {
    this.secrets = new SecretFiles(options.client, options.operatorNamespace, {
      key: STORE_LABEL,
      value: digestOf(options.id),
    });
  }

  /** Lists the files and reads the watch values, once. Without permission to do so, nothing counts as stored. */
  load(): Promise<void> {
    this.loading ??= this.readValues().catch((error: unknown) => {
      if (hasCode(error, 403)) return;
      this.loading = undefined;
      throw error;
    });
    return this.loading;
  }

  async refresh(): Promise<void> {
    this.files = (await this.secrets.list()).flatMap((file) => storedFileOf(file) ?? []);
    for (const file of this.files) this.options.library.signers.add(file.digest, signersOf(file));
  }

  /** The watch's charts and values, with the stored ones as a fallback. */
  watchInputsOf(prepared: PreparedWatch): WatchInputs {
    const { watch, charts: feed, values } = prepared;
    const charts: ChartLookup = {
      choose: (pin, current) => this.orStored(prepared, feed.choose(pin), { pin, current, range: watch.chartVersion }),
      chooseAny: (range) => this.orStored(prepared, feed.chooseAny(range), { pin: range }),
      get newestVersion() {
        return feed.newestVersion;
      },
      recall: (wanted) => this.recall(feed, wanted),
      get problem() {
        return feed.problem;
      },
    };
    return {
      watch,
      charts,
      values,
      stops: prepared.stops,
      earlierValues: (digest) => this.valuesOf(digest, values),
    };
  }

  /** What format 2 has recorded lacks the rules, which were then the same for all releases. So it gets the present ones. */
  private valuesOf(digest: string, newest: WatchValues): WatchValues | undefined {
    if (isSameValues(digest, newest.digest)) return newest;
    const found = NO_VALUES.find((each) => each.digest === digest) ?? this.values.get(digest);
    if (!found || found.rules) return found;
    const completed = withDigest({ ...found, rules: newest.rules });
    this.values.set(completed.digest, completed);
    return completed;
  }

  private async readValues(): Promise<void> {
    await this.refresh();
    for (const file of this.files.filter(({ type, isComplete }) => type === 'values' && isComplete)) {
      const content = await this.secrets.read(file).catch(ignoring(404));
      const values = content && decodeWatchValues(content, file.digest);
      if (values) this.values.set(file.digest, values);
    }
  }

  /** A pin may select a stored version if the chart is local, or while its source is down. */
  private orStored(
    { watch, charts: feed }: PreparedWatch,
    choice: ChartChoice,
    { pin, current, range: allowed = '' }: { pin?: string; current?: ChartVersion; range?: string },
  ): ChartChoice {
    const mayUseStore = 'path' in watch.source || feed.problem !== undefined;
    if (pin === undefined || choice.state !== 'unavailable' || !mayUseStore) return choice;
    const source = chartSourceOf(watch);
    const stored = this.files
      .filter(({ type, annotations }) => type === 'chart' && annotations[FILE_ANNOTATIONS.source] === source)
      .map(({ digest, annotations }) => ({ digest, version: annotations[FILE_ANNOTATIONS.version] ?? '' }));
    // Two charts may have the same version. The one that the release already runs comes first.
    const candidates = current ? [current, ...stored] : stored;
    const range = parseRange(allowed);
    const version = pickVersion(
      candidates.map((each) => each.version),
      { pin, range, source },
    );
    const picked = candidates.find((each) => each.version === version);
    const recalled = picked && this.recall(feed, picked);
    return recalled && recalled.state !== 'unavailable' ? recalled : choice;
  }

  private recall(feed: ChartFeed, wanted: ChartVersion): ChartChoice {
    const { digest } = wanted;
    const file = this.files.find((each) => each.type === 'chart' && each.digest === digest && each.isComplete);
    const read = this.reads.get(digest);
    const hasJustFailed = typeof read === 'number' && Date.now() - read < RETRY_READ_AFTER_MS;
    if (!file || hasJustFailed || this.options.library.find(digest)) return feed.recall(wanted);
    if (read !== 'reading') void this.readChart(file);
    return { state: 'loading' };
  }

  private async readChart(file: StoredFile): Promise<void> {
    const { library, log, onChartLoaded } = this.options;
    this.reads.set(file.digest, 'reading');
    try {
      await library.importArchive(await this.readWithRetries(file), file.digest);
      this.reads.delete(file.digest);
    } catch (error) {
      log.warn({ error: messageOf(error) }, `Cannot read the stored chart ${file.name}`);
      this.reads.set(file.digest, Date.now());
    }
    onChartLoaded();
  }

  private async readWithRetries(file: StoredFile): Promise<Buffer> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.secrets.read(file);
      } catch (error) {
        if (tries === READ_TRIES || hasCode(error, 403, 404)) throw error;
        await delay(backoffDelay(READ_BACKOFF, tries));
      }
    }
  }
}

export function fileNameOf({ type, digest, scope }: Pick<StoredFile, 'type' | 'digest' | 'scope'>): string {
  return `chartwright-${type}-${digest}-${scope}`;
}

/** Where a stored chart came from. A local path is left out, because it differs between the image and a laptop. */
export function chartSourceOf({ source }: Watch): string {
  return 'path' in source ? 'local' : digestOf(source);
}

/** The IDs of the keys whose signature an operator has checked for a stored chart. */
export function signersOf({ annotations }: SecretFile): string[] {
  return annotations[FILE_ANNOTATIONS.signers]?.split(',') ?? [];
}

export function isEmptyValues(digest: string): boolean {
  return NO_VALUES.some((each) => each.digest === digest);
}

function storedFileOf(file: SecretFile): StoredFile | undefined {
  const [, type, digest, scope] = FILE_NAME.exec(file.name) ?? [];
  return digest && scope ? { ...file, type: type as StoredFile['type'], digest, scope } : undefined;
}
