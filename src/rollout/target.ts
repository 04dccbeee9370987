import type { ChartChoice, ChartVersion } from '../charts/chart.ts';
import { digestOf } from '../formats/json.ts';
import { DIGEST_LENGTH } from '../helm/revision.ts';

/** The change that a staged rollout gives to the releases of one kind: the watch's newest chart with the watch's values. */
export interface RolloutTarget {
  /** Identifies the change. A different key starts a new rollout. */
  key: string;
  /** The same as a failure of format 2 names it. */
  keyInFormat2: string;
  /** Undefined while the chart cannot be loaded. No release is upgraded to the target until it can. */
  chart?: ChartVersion;
  /** The digest of the watch's values. */
  watchValues: string;
}

export function rolloutTargetOf(newest: ChartChoice, watchValues: string): RolloutTarget {
  return targetOf(newest.state === 'ready' ? newest.chart : undefined, watchValues);
}

export function targetOf(chart: ChartVersion | undefined, watchValues: string): RolloutTarget {
  const keyOf = (digest: string): string => targetKeyOf({ chart: chart?.digest, watchValues: digest });
  return { key: keyOf(watchValues), keyInFormat2: keyOf(watchValues.slice(0, DIGEST_LENGTH)), chart, watchValues };
}

/** This digest is stored in `status.rolloutFailure`, so its definition must never change. */
export function targetKeyOf({ chart, watchValues }: { chart?: string; watchValues: string }): string {
  return digestOf([chart, watchValues]);
}
