// Which watch revision one release should run next. That is the newest one, unless a pin, a wave's `upTo` or a stop in
// `upgrades` keeps it on an earlier chart.
import type { Wait } from '../api/reasons.ts';
import type { UpgradePath } from '../api/status.ts';
import type { Chart, ChartChoice } from '../charts/chart.ts';
import { isBelow, parseRange } from '../formats/version-range.ts';
import { hasSucceeded, type History } from '../helm/history.ts';
import type { Revision } from '../helm/revision.ts';
import { waveOf } from '../rollout/member.ts';
import { asEarlier, type WatchValues } from '../values/layers.ts';
import { upgradesBetween } from '../watches/upgrades.ts';
import { recallChart, selectChart, waitForChart, type ChartSelection } from './chart-selection.ts';
import type { WatchInputs } from './desired.ts';

/** The chart and the watch's values that a release gets when its turn has come. */
export interface NextRevision {
  selection: ChartSelection;
  values: WatchValues;
  /** Set while the release has stops to pass. */
  path?: UpgradePath;
  /** It may not leave the stop that it runs. */
  isStopped?: boolean;
}

/** What is known about the release. */
export interface Position {
  labels?: Record<string, string>;
  pin?: string;
  history: History;
  /** The revision that it runs. */
  current?: Revision;
  /** Its objects are healthy, and its tests and the runs that follow its last change have passed. */
  isSettled: boolean;
}

export function nextRevisionOf(inputs: WatchInputs, position: Position): NextRevision {
  const allowed = selectChart(inputs, { pin: position.pin, current: position.current?.inputs });
  const goal = allowed.isOwn ? allowed : withinWave(allowed, inputs, position);
  const next = towards(goal, inputs, position);
  const newest = inputs.charts.choose();
  const isNewest = newest.state === 'ready' && newest.chart.digest === next.selection.inputs?.chart;
  const staysBehind = !isNewest && (next.selection !== allowed || (allowed.isOwn && position.pin !== undefined));
  return { ...next, values: (staysBehind && earlierValuesOf(next.selection, inputs, position)) || inputs.values };
}

/**
 * The newest values were written for the newest chart, so a release that stays on another keeps those that it has had
 * with that one. If it never had any, it gets the newest, under the names that its chart reads.
 */
function earlierValuesOf(
  { inputs, isOwn }: ChartSelection,
  { watch, values, earlierValues }: WatchInputs,
  { history, current }: Position,
): WatchValues | undefined {
  const hadChart = (revision: Revision): boolean => hasSucceeded(revision) && revision.inputs?.chart === inputs?.chart;
  const revision = current && (isOwn && !hadChart(current) ? history.findLast(hadChart) : current);
  if (!inputs || revision?.inputs?.chart !== inputs.chart) return undefined;
  // A release that has not become healthy on a stop may need corrected values.
  if (!isOwn && revision.healthCheck && (revision.healthCheck.staged || !watch.rollout)) return undefined;
  const earlier = earlierValues(revision.inputs.watchValues);
  return earlier && asEarlier(earlier, values, inputs.chartVersion);
}

/** A wave's `upTo` also limits the later waves. It never lowers a version that a release runs. */
function withinWave(
  allowed: ChartSelection,
  { watch, charts }: WatchInputs,
  { labels, current }: Position,
): ChartSelection {
  const waves = watch.rollout?.waves ?? [];
  const limits = waves.slice(0, waveOf(waves, labels) + 1).flatMap(({ upTo }) => upTo ?? []);
  const [limit] = limits.sort((one, other) => (isBelow(one, other) ? -1 : 1));
  const [running, version = ''] = [current?.inputs, allowed.inputs?.chartVersion];
  if (!limit || !isBelow(limit, version) || (running && !isBelow(running.chartVersion, version))) return allowed;
  if (running && !isBelow(running.chartVersion, limit)) return recallChart(charts, running);
  const choice = charts.chooseAny(`<=${limit}`);
  const isNewer = choice.state === 'ready' && (!running || isBelow(running.chartVersion, choice.chart.version));
  if (isNewer) return withChart(allowed, choice.chart);
  return { ...(running && recallChart(charts, running)), wait: waitForChart(choice), isOwn: false };
}

/** The first stop on the way to the goal, or the goal itself. */
function towards(
  goal: ChartSelection,
  inputs: WatchInputs,
  { history, current, isSettled }: Position,
): Omit<NextRevision, 'values'> {
  const { watch, charts, stops } = inputs;
  const [running, to] = [current?.inputs, goal.inputs?.chartVersion];
  if (!current || !running || !to || !isBelow(running.chartVersion, to)) return { selection: goal };
  const at = running.chartVersion;
  const entries = upgradesBetween(watch, at, to).filter(({ through }) => through);
  if (entries.length === 0) return { selection: goal };

  const ahead = entries.flatMap(({ to: version, through }) => {
    const range = through && 'range' in through ? through.range : (stops.get(version)?.newestVersion ?? '');
    const choose = (): ChartChoice => stops.get(version)?.choose() ?? charts.chooseAny(range);
    return parseRange(range)?.startsAbove(at) ? { range, version, choose } : [];
  });
  const path = { at, stops: ahead.map(({ range }) => range), to };
  const stay = (wait: Wait | undefined): Omit<NextRevision, 'values'> => ({
    selection: { ...recallChart(charts, running), isOwn: goal.isOwn, wait },
    path,
    isStopped: true,
  });

  // Once the next upgrade has been tried, the release's health may be its doing, and is no reason to go back.
  const hasLeft = isBelow(at, history.findLast(({ origin }) => origin === 'deploy')?.inputs?.chartVersion ?? '');
  const [next] = ahead;
  const isAtStop = next?.version !== entries[0]?.to || current.healthCheck !== undefined;
  if (isAtStop && !hasLeft && !(isSettled && !current.healthCheck)) {
    const message = `The upgrade to chart version ${to} goes on once the release is healthy on ${at}`;
    return stay({ reason: 'UpgradeStopped', message });
  }
  if (!next) return { selection: goal, path };
  const choice = next.choose();
  if (choice.state !== 'ready') return stay(waitForChart(choice));
  if (isBelow(choice.chart.version, next.version)) return { selection: withChart(goal, choice.chart), path };
  const message = `The upgrade to ${next.version} has to go through ${next.range}, whose newest version ${choice.chart.version} is not below it`;
  return stay({ reason: 'ChartUnavailable', message });
}

function withChart({ inputs, isOwn }: ChartSelection, chart: Chart): ChartSelection {
  return { inputs: { chart: chart.digest, chartVersion: chart.version, source: inputs?.source ?? '' }, chart, isOwn };
}
