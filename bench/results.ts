// The results of the benchmark, in the form in which they are saved as JSON. A "candidate" is an operator, or helm
// alone, that is being measured.

/** The phases, in the order in which they run. */
export const PHASE_NAMES = [
  'install',
  'upgrade',
  'idle',
  'edit',
  'drift',
  'restart',
  'steady-edits',
  'edit-in-restart',
  'edit-in-rollout',
  'new-chart',
  'split',
  'soak',
] as const;

export type PhaseName = (typeof PHASE_NAMES)[number];

/** What a candidate used during one interval. CPU and memory include its child processes. */
export interface Cost {
  seconds: number;
  cpuSeconds: number;
  /** The part of `cpuSeconds` that child processes used, which are helm and its post-renderer. */
  childCpuSeconds: number;
  controlPlaneCpuSeconds: number;
  /** Resident memory, summed over the processes. */
  peakMiB: number;
  /** The same with the pages of each executable counted once, as a container's memory limit counts them. */
  peakContainerMiB: number;
  finalMiB: number;
  requests: number;
  writes: number;
  helmRuns: number;
}

export interface Latency {
  medianMs: number;
  p95Ms: number;
  p99Ms: number;
  samplesMs: number[];
}

/** The operator's resource use at one moment of the soak phase, which looks for leaks. */
export interface SoakSample {
  seconds: number;
  cycles: number;
  heapMiB: number;
  residentMiB: number;
  sockets: number;
  tempFiles: number;
}

/** The memory of each operator, once it is idle. */
export interface SplitResult {
  by: string;
  residentMiB: number[];
}

export interface PhaseResult extends Cost {
  /** The cost from the end of the phase until the candidate was idle. It reveals work that was only postponed. */
  afterwards?: Cost;
  latency?: Latency;
  soak?: SoakSample[];
  split?: SplitResult[];
}

/** The results of one candidate. */
export interface Run {
  name: string;
  flags: string[];
  phases: Partial<Record<PhaseName, PhaseResult>>;
  /** Why the remaining phases did not run. */
  error?: string;
}

export interface Results {
  command: string;
  date: string;
  machine: { cpu: string; cores: number; memoryGiB: number };
  versions: Record<string, string>;
  count: number;
  large: boolean;
  /**
   * For each concurrency that was tried for the `--peer` operator, its time to install and upgrade up to 100 resources.
   */
  peerTrials: { concurrency: number; seconds: number }[];
  /** For each candidate, the median of its runs. */
  runs: Run[];
  allRuns: Run[];
}

/** Takes the median of each number in several results of one shape. Any other value is that of the first which has it. */
export function medianOf<Value>(results: Value[]): Value {
  const present = results.filter((result) => result !== undefined);
  const [first] = present;
  if (typeof first === 'number') return percentile(present as number[], 50) as Value;
  if (typeof first !== 'object' || Array.isArray(first)) return first as Value;
  const records = present as Record<string, unknown>[];
  const keys = [...new Set(records.flatMap(Object.keys))];
  return Object.fromEntries(keys.map((key) => [key, medianOf(records.map((record) => record[key]))])) as Value;
}

export function latencyOf(samplesMs: number[]): Latency | undefined {
  if (samplesMs.length === 0) return undefined;
  return {
    medianMs: percentile(samplesMs, 50),
    p95Ms: percentile(samplesMs, 95),
    p99Ms: percentile(samplesMs, 99),
    samplesMs,
  };
}

/** Uses the nearest-rank method, so the result is always one of the measured values. */
export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? NaN;
}
