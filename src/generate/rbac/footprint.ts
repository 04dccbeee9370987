import type { GroupKind } from './kinds.ts';
import type { Rule } from './rules.ts';

/** What a chart can do to a cluster. Entries may repeat. */
export interface Footprint {
  makes: GroupKind[];
  looksUp: GroupKind[];
  /** The rules of the chart's own roles. */
  grants: Rule[];
  /** Roles that are bound without being there to compare with: the cluster's own, or a hook's that comes later. */
  binds: { kind: string; name?: string }[];
  /** Whether a ClusterRole gathers the rules of others. */
  aggregates: boolean;
  /** The resource names that the chart's CRDs declare, by `Kind.group`. */
  plurals: [string, string][];
  /** Kinds whose API group could not be told. */
  unplaced: string[];
}

export function joinFootprints(parts: Partial<Footprint>[]): Footprint {
  return {
    makes: parts.flatMap(({ makes = [] }) => makes),
    looksUp: parts.flatMap(({ looksUp = [] }) => looksUp),
    grants: parts.flatMap(({ grants = [] }) => grants),
    binds: parts.flatMap(({ binds = [] }) => binds),
    aggregates: parts.some(({ aggregates }) => aggregates),
    plurals: parts.flatMap(({ plurals = [] }) => plurals),
    unplaced: parts.flatMap(({ unplaced = [] }) => unplaced),
  };
}
