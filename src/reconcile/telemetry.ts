import type { OperationAlert } from '../operations/rules/resource-status.ts';
import type { ReleaseState } from './rules/readiness.ts';

/** The operator's state at one moment, for the probes and for gauge metrics. */
export interface OperatorSnapshot {
  /** Whether the resources of every installed kind have been listed. */
  synced: boolean;
  /** The informers that cannot reach the API server, and for how long. */
  failingWatches: { resource: string; seconds: number }[];
  /** How many objects the informers hold, by the plural name of their API resource. */
  cachedObjects: Record<string, number>;
  /** Whether the last edit of watches.yaml was refused, so that an earlier version is in use. */
  configurationBroken: boolean;
  helmProcesses: { working: number; waiting: number };
  kinds: KindSnapshot[];
}

export interface KindSnapshot {
  kind: string;
  /** How many resources are in each state. */
  releases: Partial<Record<ReleaseState, number>>;
  operations: OperationAlert[];
  /** The resources whose workloads are not healthy, and those that wait for a person. */
  unavailable: ResourceName[];
  stalled: ResourceName[];
  /** How many resources may not take the newest version of their chart, by that version. */
  behind: Map<string, number>;
  queueDepth: number;
  /** How long each running reconcile has taken so far. */
  runningSeconds: number[];
  chartSourceFailing: boolean;
  /** The resources whose failure has halted a rollout. */
  rolloutHaltedBy: ResourceName[];
}

export interface ResourceName {
  namespace: string;
  name: string;
}
