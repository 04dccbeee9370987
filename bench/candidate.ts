import { setTimeout as delay } from 'node:timers/promises';
import type { BenchCluster } from './cluster.ts';
import type { Site } from './site-tracker.ts';

/** A candidate that uses less than this share of one core counts as idle. */
const IDLE_CORES = 0.05;
/** An operator that renders every release once a minute never becomes idle if there are many releases. */
const MAX_IDLE_WAIT_SECONDS = 60;
/** After a restart, an operator has to read every release once. */
const MAX_SECONDS_PER_RELEASE = 0.06;

/** What the benchmark measures: an operator, or helm alone. A `Site` names one release of the benchmark's chart. */
export interface Candidate {
  /** How many calls of `install` or `edit` the benchmark makes at once. */
  readonly concurrency: number;
  start(): Promise<void>;
  stop(): Promise<void>;
  install(site: Site): Promise<unknown>;
  /** Sets a pod annotation to `stamp`, which makes the Deployment roll out new pods. */
  edit(site: Site, stamp: string): Promise<unknown>;
  isInstalled(site: Site): boolean;
  /** The IDs of its running processes. */
  pids(): number[];
  /** The total CPU time that it has used so far, including that of processes which have exited. */
  cpuSeconds(): number;
  /** The part of that time which was not the operator's own. */
  childCpuSeconds(): number;
}

/** Returns the Helm values that set the pod annotation `stamp`. */
export function valuesWith(stamp: string): object {
  return { podAnnotations: { stamp } };
}

export async function waitUntilIdle({ signal, options }: BenchCluster, candidate: Candidate): Promise<void> {
  const maxSeconds = Math.max(MAX_IDLE_WAIT_SECONDS, options.count * MAX_SECONDS_PER_RELEASE);
  for (let second = 0; second < maxSeconds; second++) {
    const before = candidate.cpuSeconds();
    await delay(1000, undefined, { signal });
    if (candidate.cpuSeconds() - before < IDLE_CORES) return;
  }
}
