/** An unchanging copy of a chart, ready for helm. */
export interface Chart {
  name: string;
  version: string;
  appVersion?: string;
  /** 32 hex digits over the files that Helm would load, subcharts included. It is stored on release records. */
  digest: string;
  /** A folder or archive to hand to helm. */
  path: string;
  /** Whether the chart or a subchart has files under `crds/`. */
  hasCrds: boolean;
}

export type ChartChoice =
  | { state: 'ready'; chart: Chart }
  /** The source has not answered yet. */
  | { state: 'loading' }
  /** The source is down or holds no such version. */
  | { state: 'unavailable'; message: string }
  /** The pin is malformed or outside the watch's range. */
  | { state: 'refused'; message: string };

/** The charts of one watch. Both look-ups answer at once from memory, and fetch in the background what they lack. */
export interface ChartFeed {
  /** The newest chart in the watch's range, and in `pin` too when one is given. */
  choose(pin?: string): ChartChoice;
  /** The very chart that a release was made from, where it can still be had. */
  recall(wanted: { digest: string; version: string }): ChartChoice;
  /** Keeps the chart's files in the cache while `work` runs. */
  use<Result>(chart: Chart, work: () => Promise<Result>): Promise<Result>;
  /** Why the last read of the source failed, while the last good answer stays in use. */
  readonly problem: string | undefined;
  stop(): void;
}
