export const PHASE_NAMES = [
  'install',
  'upgrade',
  'idle',
  'edit',
  'drift',
  'restart',
  'edit-in-restart',
  'edit-in-rollout',
  'soak',
] as const;

export type PhaseName = (typeof PHASE_NAMES)[number];

/** What a contender used over some stretch of time. CPU and memory include its child processes. */
export interface Cost {
  seconds: number;
  cpuSeconds: number;
  controlPlaneCpuSeconds: number;
  /** Resident memory, summed over the processes. */
  peakMiB: number;
  finalMiB: number;
  requests: number;
  writes: number;
  helmRuns: number;
}

export interface Latency {
  medianMs: number;
  p95Ms: number;
  samplesMs: number[];
}

export interface SoakSample {
  seconds: number;
  cycles: number;
  heapMiB: number;
  residentMiB: number;
  sockets: number;
  tempFiles: number;
}

export interface PhaseResult extends Cost {
  /** From the phase's end until the operator went quiet, so that work which is only put off still shows. */
  afterwards?: Cost;
  latency?: Latency;
  soak?: SoakSample[];
}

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
  /** Install and upgrade of at most 100 resources at each setting. */
  peerTrials: { concurrency: number; seconds: number }[];
  runs: Run[];
}

export function latencyOf(samplesMs: number[]): Latency | undefined {
  if (samplesMs.length === 0) return undefined;
  return { medianMs: percentile(samplesMs, 50), p95Ms: percentile(samplesMs, 95), samplesMs };
}

/** By nearest rank, so it is always a value that was measured. */
export function percentile(values: number[], percent: number): number {
  return values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1] ?? NaN;
}
