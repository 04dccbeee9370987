import type { Wait } from '../api/reasons.ts';
import type { Chart, ChartChoice, ChartLookup, ChartVersion } from '../charts/chart.ts';
import { digestOf } from '../formats/json.ts';
import { isBelow, parseRange } from '../formats/version-range.ts';
import type { Inputs } from '../helm/revision.ts';
import type { Watch } from '../watches/watch.ts';

/** The chart that a release should run. */
export interface ChartSelection {
  /** Undefined if there is no chart to name yet. */
  inputs?: Pick<Inputs, 'chart' | 'chartVersion' | 'source'>;
  /** Its files. Undefined if they cannot be had. */
  chart?: Chart;
  /** Why the chart that the watch or the pin asks for is not the one selected. */
  wait?: Wait;
  /** Why the files of the selected chart cannot be had. This matters only if the release has to change. */
  missingFiles?: Wait;
  /** The selection does not follow the watch's newest chart: the resource is pinned, or its version was withdrawn. */
  isOwn: boolean;
}

/**
 * Selects the newest chart that the watch's range and the resource's pin allow. If that cannot be had, the release stays
 * on the chart of `current`, which are the inputs that it runs.
 */
export function selectChart(
  { watch, charts }: { watch: Watch; charts: ChartLookup },
  { pin, current }: { pin?: string; current?: Inputs },
): ChartSelection {
  const isOwn = pin !== undefined && !followsWatch(pin, charts.choose(), current);
  const choice = charts.choose(isOwn ? pin : undefined, current && chartVersionOf(current));
  const source = sourceDigestOf(watch, pin);
  if (choice.state === 'ready') {
    const { chart } = choice;
    // If the source and the range are the same, an older version means that a newer one was withdrawn. That must not
    // downgrade a release. Only an edit of the range or the pin may.
    const isWithdrawn = source !== '' && current?.source === source && isBelow(chart.version, current.chartVersion);
    if (isWithdrawn) return { ...recallChart(charts, current), isOwn: true };
    return { inputs: { chart: chart.digest, chartVersion: chart.version, source }, chart, isOwn };
  }
  const wait = waitForChart(choice);
  if (!current || choice.state === 'refused') return { wait, isOwn };
  if (choice.state === 'loading') return { inputs: chartInputsOf(current), wait, isOwn };
  return { ...recallChart(charts, current), wait, isOwn };
}

/**
 * A range that allows both the running version and the watch's newest gives the same chart as no pin would. Such a release
 * takes part in a staged rollout, or a bad version would reach all releases with a range at once.
 */
function followsWatch(pin: string, newest: ChartChoice, current: Inputs | undefined): boolean {
  const range = parseRange(pin);
  if (!range || range.exact || newest.state !== 'ready') return false;
  return range.includes(newest.chart.version) && (!current || range.includes(current.chartVersion));
}

/** Selects the very chart that a revision was made from. */
export function recallChart(charts: ChartLookup, inputs: Inputs): ChartSelection {
  const choice = charts.recall(chartVersionOf(inputs));
  const chart = choice.state === 'ready' ? choice.chart : undefined;
  return { inputs: chartInputsOf(inputs), chart, missingFiles: waitForChart(choice), isOwn: false };
}

/** This digest is stored on release records, so its definition must never change. */
export function sourceDigestOf(watch: Watch, pin?: string): string {
  return 'path' in watch.source ? '' : digestOf([watch.source, watch.chartVersion, pin]);
}

export function waitForChart(choice: ChartChoice): Wait | undefined {
  switch (choice.state) {
    case 'ready':
      return undefined;
    case 'loading':
      return { reason: 'ChartUnavailable', message: 'Waiting for the chart to be fetched', provisional: true };
    case 'unavailable':
      return { reason: 'ChartUnavailable', message: `Waiting for the chart: ${choice.message}` };
    case 'refused':
      return {
        reason: 'InvalidAnnotation',
        message: `chartwright.io/chart-version: ${choice.message}. Correct or remove it`,
        stalled: true,
      };
  }
}

function chartVersionOf({ chart, chartVersion }: Inputs): ChartVersion {
  return { digest: chart, version: chartVersion };
}

function chartInputsOf({ chart, chartVersion, source }: Inputs): ChartSelection['inputs'] {
  return { chart, chartVersion, source };
}
