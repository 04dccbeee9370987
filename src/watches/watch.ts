import type { DeletionPolicy, MaintenanceWindow } from '../api/annotations.ts';
import type { JsonObject } from '../formats/json.ts';
import type { LabelSelector } from '../formats/label-selector.ts';
import { synonymsOf, type ExposedFields, type FieldMapping } from './expose.ts';
import type { Functions } from './functions.ts';
import type { HealthRule } from './health-rules.ts';
import { namesOf, type VersionMoves } from './moves.ts';
import type { Operation } from './operations.ts';
import type { Output } from './outputs.ts';
import type { PostRender } from './patches.ts';

/**
 * One entry of watches.yaml, which ties a kind of custom resource to a chart, after validation and with defaults filled
 * in. Durations are in milliseconds. schema.ts and docs/watches.md describe each key.
 */
export interface Watch {
  group: string;
  version: string;
  kind: string;
  source: ChartSource;
  chartVersion?: string;
  chartPollPeriod: number;
  chartCredentials?: string;
  verify?: VerifyPolicy;
  /** Exactly as written in the file. `values/overrides.ts` evaluates the variables, templates and dotted keys. */
  overrideValues: Record<string, string>;
  /** Integers here and in `fixedValues` are bigints, so that the chart receives them as int64. */
  defaultValues: JsonObject;
  fixedValues: JsonObject;
  substituteNames: boolean;
  expose?: ExposedFields;
  /** Undefined unless the watch has `patches` or `restartOnChange`. */
  postRender?: PostRender;
  functions?: Functions;
  selector: LabelSelector;
  reconcilePeriod?: number;
  watchDependentResources: boolean;
  /** A pattern in which `{name}` stands for the resource's name. */
  releaseName: string;
  releaseNamespace?: string;
  timeout: number;
  /** Undefined leaves the number to the cause of the failure. */
  retries?: number;
  rollbackOnFailure: boolean;
  rollbackOnUnhealthy: boolean;
  maxHistory: number;
  dataProtection: 'keep' | 'hold' | 'off';
  /** These and `recreate` are names for kinds.ts. */
  protectedKinds: string[];
  recreate: string[];
  deletionPolicy: DeletionPolicy;
  generatedValues: GeneratedValue[];
  /** Each is `KEY` or `SECRET/KEY`, in which `{release}` stands for the release's name. */
  rotatingSecrets: string[];
  /** Names of namespaces, or `*` for all. */
  allowNamespaces: string[];
  serverSideApply: boolean;
  crds: 'create' | 'update' | 'skip';
  health?: HealthRule[];
  drift: DriftPolicy;
  statusManifest: boolean;
  rollout?: RolloutPolicy;
  /** Sorted by version. */
  upgrades: Upgrade[];
  /** The value paths at which `valueFrom` is resolved, each split into keys. `*` matches any one key or index. */
  secretRefs: string[][];
  allowValuesFrom: boolean;
  serviceAccountName?: string;
  test: boolean;
  operations: Operation[];
  outputs: Record<string, Output>;
  /** Each is split into keys, of which the first is `spec` or `outputs`. */
  columns: string[][];
}

/** A value that the operator draws once for each release. */
export interface GeneratedValue {
  /** Split into keys. */
  path: string[];
  /** Its paths in all versions of the chart, the oldest first, if `moves` rename it. */
  names?: string[][];
  /** How many characters are drawn. With `base64`, they are letters and digits, which are then encoded. */
  length: number;
  encoding: 'alphanumeric' | 'hex' | 'base64';
}

/** What an entry of `generatedValues` gets if it names only a path. */
export const PLAIN_PASSWORD = { length: 24, encoding: 'alphanumeric' } as const;
export const GENERATED_LENGTHS = { min: 8, max: 256 };

/** Where a watch's chart comes from. Local paths are absolute. */
export type ChartSource =
  | { type: 'folder'; path: string }
  | { type: 'archive'; path: string }
  | { type: 'repository'; url: string; name: string }
  | { type: 'oci'; reference: string };

/** Which signature a chart from a repository or registry must have. */
export interface VerifyPolicy {
  provider: 'helm' | 'cosign';
  /** The name of the Secret in the operator's namespace that holds the trusted public keys. */
  secret: string;
}

/** What to do when someone else changes or deletes an object of a release. */
export interface DriftPolicy {
  mode: 'repair' | 'report' | 'off';
  /** Fields that others may change. `paths` are JSON pointers. */
  ignore: { kind: string; name?: string; paths: string[] }[];
}

/** How a change that affects many releases is applied in stages. */
export interface RolloutPolicy {
  maxConcurrent: { count: number } | { percent: number };
  maxFailures: number;
  waves: (LabelSelector & { upTo?: string })[];
  soak: number;
  window?: MaintenanceWindow;
}

/** The unique ID of a watch: `Kind.group`. */
export function watchId({ group, kind }: { group: string; kind: string }): string {
  return group === '' ? kind : `${kind}.${group}`;
}

/** A reference may stand at any name of a path in `secretRefs`, and a generated value may be given or stored under any. */
export function withAllNames(
  { secretRefs, generatedValues }: Pick<Watch, 'secretRefs' | 'generatedValues'>,
  moves: VersionMoves[],
  fields: Record<string, FieldMapping> | undefined,
): Pick<Watch, 'secretRefs' | 'generatedValues'> {
  // With `expose`, these paths name fields, which `moves` do not rename.
  const patterns = fields
    ? secretRefs.flatMap(([key = '', ...rest]) => synonymsOf(key, fields).map((name) => [name, ...rest]))
    : secretRefs.flatMap((path) => namesOf(path, moves));
  return {
    secretRefs: [...new Map(patterns.map((path) => [JSON.stringify(path), path])).values()],
    generatedValues: generatedValues.map((entry) => {
      const names = namesOf(entry.path, moves);
      return names.length > 1 ? { ...entry, names } : entry;
    }),
  };
}

/** One entry of `upgrades`. It applies to a release that goes from below `to` to that version or above. */
export interface Upgrade extends VersionMoves {
  /** What a release runs first: a range in the watch's source, or a chart on disk. */
  through?: { range: string } | { source: ChartSource };
  runBefore: string[];
  recreate: string[];
  rollback: boolean;
}
