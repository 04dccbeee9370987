import { PHASE_NAMES, percentile, type PhaseResult, type Results, type SoakSample } from './results.ts';

const SOAK_FIGURES = ['heapMiB', 'residentMiB', 'sockets', 'tempFiles'] as const;

const COLUMNS: Record<string, (result: PhaseResult) => number | undefined> = {
  seconds: ({ seconds }) => seconds,
  'CPU s': ({ cpuSeconds }) => cpuSeconds,
  'without helm': ({ cpuSeconds, childCpuSeconds }) => cpuSeconds - childCpuSeconds,
  'CPU s after': ({ afterwards }) => afterwards?.cpuSeconds,
  'cluster CPU s': ({ controlPlaneCpuSeconds }) => controlPlaneCpuSeconds,
  'peak MiB': ({ peakMiB }) => peakMiB,
  'as container': ({ peakContainerMiB }) => peakContainerMiB,
  'final MiB': ({ finalMiB }) => finalMiB,
  requests: ({ requests }) => requests,
  writes: ({ writes }) => writes,
  'helm runs': ({ helmRuns }) => helmRuns,
  'median ms': ({ latency }) => latency?.medianMs,
  'p95 ms': ({ latency }) => latency?.p95Ms,
  'p99 ms': ({ latency }) => latency?.p99Ms,
  samples: ({ latency }) => latency?.samplesMs.length,
};

/** Prints the benchmark's results as a table, with a row for each phase of each candidate. */
export function printReport({ runs, peerTrials }: Results): void {
  const rows = PHASE_NAMES.flatMap((phase) =>
    runs.flatMap(({ name, phases: { [phase]: result } }) =>
      result ? [[phase, name, ...Object.values(COLUMNS).map((figureOf) => formatFigure(figureOf(result)))]] : [],
    ),
  );
  console.log(`\n${table([['phase', 'candidate', ...Object.keys(COLUMNS)], ...rows])}\n`);
  for (const { concurrency, seconds } of peerTrials) {
    console.log(`The peer's install and upgrade at concurrency ${concurrency}: ${formatFigure(seconds)} s`);
  }
  for (const { name, phases, error } of runs) {
    if (phases.soak?.soak) console.log(`${name}, soak, median of each third: ${trendOf(phases.soak.soak)}`);
    for (const { by, residentMiB } of phases.split?.split ?? [])
      console.log(`${name}, split by ${by}: ${residentMiB.map(formatFigure).join(' and ')} MiB`);
    if (error) console.log(`${name} did not finish: ${error}`);
  }
}

/** Rounds a number to three significant digits. A number of 100 or more is rounded to a whole number instead. */
export function formatFigure(value: number | undefined): string {
  if (value === undefined) return '';
  return String(value >= 100 ? Math.round(value) : Number(Number(value.toFixed(3)).toPrecision(3)));
}

/** Gives the median of each measurement in each third of the soak phase, so that a leak shows as a rising series. */
function trendOf(samples: SoakSample[]): string {
  const edge = (third: number): number => Math.round((third * samples.length) / 3);
  const thirds = [0, 1, 2]
    .map((third) => samples.slice(edge(third), edge(third + 1)))
    .filter(({ length }) => length > 0);
  const trends = SOAK_FIGURES.map((figure) => {
    const values = thirds.map((third) => third.map((sample) => sample[figure]));
    return `${figure} ${values.map((third) => formatFigure(percentile(third, 50))).join(' → ')}`;
  });
  return trends.join(', ');
}

function table(rows: string[][]): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const align = (cell: string, column: number): string => cell[column < 2 ? 'padEnd' : 'padStart'](widthOf(column));
  return rows.map((row) => row.map(align).join('  ').trimEnd()).join('\n');
}
