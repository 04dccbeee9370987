import type { Logger } from 'pino';
import { parseRange, type VersionRange } from '../formats/version-range.ts';
import type { HelmBinary } from '../helm/binary.ts';
import type { Watch } from '../watches/watch.ts';
import { ChartCache, type CacheLimits } from './cache.ts';
import type { Chart, ChartFeed } from './chart.ts';
import { LocalFeed } from './local-feed.ts';
import { LocalSource } from './local-source.ts';

export interface LibraryOptions {
  helm: HelmBinary;
  /** A private folder for snapshots, which the caller removes. */
  folder: string;
  /** For the proxy variables. */
  environment: NodeJS.ProcessEnv;
  /** The decoded data of a Secret in the operator's namespace. */
  readCredentials: (secretName: string) => Promise<Record<string, string>>;
  log: Logger;
  limits?: CacheLimits;
}

export type ChartRequest = Pick<Watch, 'source' | 'chartVersion' | 'chartCredentials'>;

/** Every chart that the process uses, in one cache that outlives the feeds. */
export class ChartLibrary {
  private readonly cache: ChartCache;

  constructor(private readonly options: LibraryOptions) {
    this.cache = new ChartCache(options.folder, options.limits);
  }

  /** A local chart is ready, or this throws. A remote one loads in the background. */
  async open(watch: ChartRequest & Pick<Watch, 'chartPollPeriod'>, onChange: () => void): Promise<ChartFeed> {
    const { source, chartCredentials } = watch;
    const shared = { ...this.options, cache: this.cache, range: rangeOf(watch), onChange };
    if ('path' in source) return LocalFeed.open({ ...shared, source });
    const { RemoteFeed } = await import('./remote/feed.ts');
    return new RemoteFeed({ ...shared, source, chartCredentials, pollPeriod: watch.chartPollPeriod });
  }

  /** The newest chart in the range, once. */
  async fetch(request: ChartRequest): Promise<Chart> {
    const { source, chartCredentials } = request;
    const shared = { ...this.options, cache: this.cache, range: rangeOf(request) };
    if ('path' in source) return (await new LocalSource({ ...shared, source }).readSteady()).ready.chart;
    const { Puller } = await import('./remote/puller.ts');
    return new Puller({ ...shared, source, chartCredentials }).pullNewest();
  }
}

function rangeOf({ chartVersion }: ChartRequest): VersionRange | undefined {
  const range = parseRange(chartVersion ?? '');
  if (chartVersion && !range) throw new Error(`"${chartVersion}" is not a version or a range`);
  return range;
}
