import type { MemoryLimits } from '../helm/memory-limit.ts';

/** The operator's settings from flags and environment variables, already validated. Durations are in milliseconds. */
export interface OperatorSettings {
  watchesFile: string;
  /** The namespaces to watch. An empty list means all namespaces. */
  namespaces: string[];
  reconcilePeriod?: number;
  helmBinary: string;
  /** How many helm processes may use the CPU at once. */
  maxConcurrentReconciles: number;
  /** How many helm processes may exist at once, including those that are only waiting for a hook. */
  maxHelmProcesses: number;
  memoryLimits: MemoryLimits;
  gracefulShutdownTimeout: number;
  skipRollouts?: boolean;
  /** The environment variables for `overrideValues`, for proxy settings, and for helm itself. */
  environment: NodeJS.ProcessEnv;
}
