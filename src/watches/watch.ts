import type { JsonObject } from '../formats/json.ts';
import type { LabelSelector } from '../formats/label-selector.ts';

/** One entry of watches.yaml, checked and with its defaults filled in. Durations are in milliseconds. */
export interface Watch {
  group: string;
  version: string;
  kind: string;
  source: ChartSource;
  chartVersion?: string;
  chartPollPeriod: number;
  chartCredentials?: string;
  /** As written: variables, templates and keys are evaluated by `values/overrides.ts`. */
  overrideValues: Record<string, string>;
  /** Whole numbers in both are bigints, which reach the chart as int64. */
  defaultValues: JsonObject;
  fixedValues: JsonObject;
  selector: LabelSelector;
  reconcilePeriod?: number;
  watchDependentResources: boolean;
  /** Holds `{name}`. */
  releaseName: string;
  releaseNamespace?: string;
  timeout: number;
  retries: number;
  rollbackOnFailure: boolean;
  rollbackOnUnhealthy: boolean;
  maxHistory: number;
  serverSideApply: boolean;
  crds: 'create' | 'update' | 'skip';
  drift: DriftPolicy;
  statusManifest: boolean;
  rollout?: RolloutPolicy;
  /** Value paths split into steps, where `*` stands for any one key or index. */
  secretRefs: string[][];
  allowValuesFrom: boolean;
  serviceAccountName?: string;
  outputs: Record<string, Output>;
}

/** Paths are absolute. */
export type ChartSource =
  | { type: 'folder'; path: string }
  | { type: 'archive'; path: string }
  | { type: 'repository'; url: string; name: string }
  | { type: 'oci'; reference: string };

export interface DriftPolicy {
  mode: 'repair' | 'report' | 'off';
  /** `paths` are JSON pointers. */
  ignore: { kind: string; name?: string; paths: string[] }[];
}

export interface RolloutPolicy {
  maxConcurrent: { count: number } | { percent: number };
  maxFailures: number;
  waves: LabelSelector[];
}

export interface Output {
  kind: string;
  /** `{release}` stands for the release's name. Without a name, the release's only object of that kind. */
  name?: string;
  /** Split into steps. */
  path: string[];
}

/** `Kind.group`, which names a watch. */
export function watchId({ group, kind }: { group: string; kind: string }): string {
  return group === '' ? kind : `${kind}.${group}`;
}
