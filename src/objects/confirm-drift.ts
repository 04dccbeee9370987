import { toPointer } from '../formats/json.ts';
import type { YieldIfDue } from '../formats/time-slice.ts';
import { ignoringRefusals } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KubeObject } from '../kube/object.ts';
import type { DriftPolicy } from '../watches/watch.ts';
import { findFieldDiffs, type FieldDiff } from './drift.ts';
import { ignoredPaths, scalerOf } from './others-fields.ts';
import { operationsFor } from './patch.ts';

interface DriftCheck {
  desired: KubeObject;
  live: KubeObject;
  /** The object's URL path. */
  path: string;
  policy: DriftPolicy;
  client: KubeClient;
  yieldIfDue: YieldIfDue;
}

/**
 * The differences between the manifest and the live object that count as drift. Left out are ignored fields, replicas
 * that an autoscaler manages, and fields that the API server or a webhook rewrites on every write.
 */
export async function confirmDrift({
  desired,
  live,
  path,
  policy,
  client,
  yieldIfDue,
}: DriftCheck): Promise<FieldDiff[]> {
  const ignored = ignoredPaths(policy, live);
  await yieldIfDue();
  let diffs = findFieldDiffs(desired, live, ignored);
  if (diffs.some(isReplicas) && (await scalerOf(live, client))) {
    diffs = diffs.filter((diff) => !isReplicas(diff));
  }
  if (diffs.length === 0) return [];
  await yieldIfDue();
  // A dry run goes through defaulting, pruning and webhooks. A difference that remains after it cannot be repaired.
  const outcome = await client.dryRun('json', path, operationsFor(diffs, live)).catch(ignoringRefusals);
  // Without an outcome, nothing tells a value of another revision from one that was changed on its way in.
  if (!outcome) return diffs.filter(({ writtenByHelm }) => !writtenByHelm);
  await yieldIfDue();
  const unrepairable = new Set(findFieldDiffs(desired, outcome, ignored).map((diff) => toPointer(diff.path)));
  await yieldIfDue();
  return diffs.filter((diff) => !unrepairable.has(toPointer(diff.path)));
}

function isReplicas({ path }: FieldDiff): boolean {
  return path.length === 2 && path[0] === 'spec' && path[1] === 'replicas';
}
