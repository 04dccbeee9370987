// The charts folder turns a watch's chart source (a folder, an archive, a repository or a registry) into private copies
// that helm can be given. A ChartFeed follows one source, and the ChartLibrary holds the copies of all of them.

/** A private copy of a chart. Later edits of the original do not affect it. */
export interface Chart extends ChartVersion {
  name: string;
  appVersion?: string;
  /** The archive to give to helm. */
  path: string;
  /** Whether the chart or a subchart has files under `crds/`. */
  hasCrds: boolean;
  /** Whether the chart itself has files under `templates/`. */
  hasTemplates: boolean;
}

/** Identifies the chart that a revision was made from. */
export interface ChartVersion {
  /** 32 hex digits over the files that Helm would load, subcharts included. It is stored on release records. */
  digest: string;
  version: string;
}

export type ChartChoice =
  | { state: 'ready'; chart: Chart }
  /** The source has not answered yet. */
  | { state: 'loading' }
  /** The source is down or holds no such version. */
  | { state: 'unavailable'; message: string }
  /** The pin is malformed or outside the watch's range. */
  | { state: 'refused'; message: string };

/** Finds the charts of one watch. Its methods answer at once from memory, and fetch a missing chart in the background. */
export interface ChartLookup {
  /**
   * The newest chart in the watch's range, and also in the range `pin` if one is given. `current` is what the release
   * runs, which a pin may go on selecting when the source no longer has it.
   */
  choose(pin?: string, current?: ChartVersion): ChartChoice;
  /** The newest chart in a range that the watch itself names, which may lie outside its `chartVersion`. */
  chooseAny(range: string): ChartChoice;
  /** The newest stable version that the source has, whatever the watch's range. */
  readonly newestVersion: string | undefined;
  /** The chart with exactly this digest, if it can still be had. */
  recall(wanted: ChartVersion): ChartChoice;
  /** Why the last read of the source failed. The last chart that was read stays in use meanwhile. */
  readonly problem: string | undefined;
}

/** Follows the chart source of one watch. */
export interface ChartFeed extends ChartLookup {
  /** Keeps the chart's files in the cache while `work` runs. */
  use<Result>(chart: Chart, work: () => Promise<Result>): Promise<Result>;
  stop(): void;
}
