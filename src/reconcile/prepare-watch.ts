import { isDeepStrictEqual } from 'node:util';
import type { ChartFeed } from '../charts/chart.ts';
import type { ChartLibrary, ChartRequest } from '../charts/library.ts';
import { isBelow } from '../formats/version-range.ts';
import type { HelmBinary } from '../helm/binary.ts';
import { watchValuesOf, type WatchValues } from '../values/layers.ts';
import { evaluateOverrides } from '../values/overrides.ts';
import type { Watch } from '../watches/watch.ts';

/** An entry of watches.yaml with its chart opened and its values evaluated. */
export interface PreparedWatch {
  watch: Watch;
  charts: ChartFeed;
  values: WatchValues;
  /** The charts on disk that `through` names, by the `to` of their entry. */
  stops: Map<string, ChartFeed>;
}

interface PrepareOptions {
  helm: HelmBinary;
  library: ChartLibrary;
  environment: NodeJS.ProcessEnv;
  /** Called whenever the chart feed has a new answer. */
  onChart: () => void;
  /** The same watch before an edit of watches.yaml. The parts that the edit left alone are reused. */
  before?: PreparedWatch;
}

export async function prepareWatch(
  watch: Watch,
  { helm, library, environment, onChart, before }: PrepareOptions,
): Promise<PreparedWatch> {
  if (before && isDeepStrictEqual(before.watch, watch)) return before;
  const isUnchanged = (...keys: (keyof Watch)[]): boolean =>
    keys.every((key) => isDeepStrictEqual(before?.watch[key], watch[key]));
  // A template in overrideValues may give a random result, and an edit of another key must not upgrade the releases.
  const overrides =
    before && isUnchanged('overrideValues')
      ? before.values.overrides
      : await evaluateOverrides(watch.overrideValues, { helm, environment });
  const isSameSource = before && isUnchanged('source', 'chartVersion', 'chartCredentials', 'chartPollPeriod', 'verify');
  const opened: ChartFeed[] = [];
  const open = async (request: ChartRequest): Promise<ChartFeed> => {
    opened.push(await library.open({ ...request, chartPollPeriod: watch.chartPollPeriod }, onChart));
    return opened.at(-1) as ChartFeed;
  };
  try {
    const stops = new Map<string, ChartFeed>();
    for (const { to, through } of watch.upgrades) {
      if (!through || !('source' in through)) continue;
      const feed = await open(through);
      if (!isBelow(feed.newestVersion ?? '', to))
        throw new Error(
          `the chart that upgrades to ${to} go through has the version ${feed.newestVersion}, which is not below that`,
        );
      stops.set(to, feed);
    }
    return {
      watch,
      charts: isSameSource ? before.charts : await open(watch),
      values: watchValuesOf(watch, overrides),
      stops,
    };
  } catch (error) {
    for (const feed of opened) feed.stop();
    throw error;
  }
}

export function feedsOf(prepared: PreparedWatch | undefined): ChartFeed[] {
  return prepared ? [prepared.charts, ...prepared.stops.values()] : [];
}
