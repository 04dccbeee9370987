import type { ChartFeed } from '../charts/chart.ts';
import { withWatchUses, type KnownKeysCache } from '../charts/known-keys.ts';
import { joinSentences } from '../formats/errors.ts';
import type { ResourceEvent } from '../release/action.ts';
import type { WatchInputs } from '../release/desired.ts';
import type { Observation } from '../release/observation.ts';
import { specWarningsOf, type SpecWarning } from '../release/spec-warnings.ts';

interface ChartAccess extends WatchInputs {
  useChart: ChartFeed['use'];
  knownKeys: KnownKeysCache;
}

/** The warnings about a resource's spec under the chart that it is to get. */
export async function readSpecWarnings(
  { resource: { spec }, desired }: Observation,
  { watch, useChart, knownKeys }: ChartAccess,
): Promise<SpecWarning[]> {
  if (!desired.payload) return [];
  const { chart, watchValues } = desired.payload;
  const needsKeys = !watch.expose && Object.keys(spec ?? {}).length > 0;
  // Helm may accept a chart that we cannot parse, and a warning is no reason to fail.
  const keys = needsKeys ? await useChart(chart, () => knownKeys.of(chart)).catch(() => undefined) : undefined;
  return specWarningsOf(spec, {
    watch,
    over: watchValues.over,
    version: chart.version,
    keys: keys && (await withWatchUses(keys, watch)),
  });
}

/** One event for each reason. */
export function eventsOf(warnings: SpecWarning[]): ResourceEvent[] {
  return [...new Set(warnings.map(({ reason }) => reason))].map((reason) => {
    const messages = warnings.filter((warning) => warning.reason === reason).map(({ message }) => message);
    return { type: 'Warning', reason, message: joinSentences(messages), once: true };
  });
}
