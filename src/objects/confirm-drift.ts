import { fromPointer, toPointer } from '../formats/json.ts';
import type { YieldIfDue } from '../formats/time-slice.ts';
import { ignoring } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { pathOf, type ApiResource, type KubeObject } from '../kube/object.ts';
import type { DriftPolicy } from '../watches/watch.ts';
import { findFieldDiffs, type FieldDiff } from './drift.ts';
import { operationsFor } from './patch.ts';

const AUTOSCALERS: ApiResource = {
  apiVersion: 'autoscaling/v2',
  kind: 'HorizontalPodAutoscaler',
  plural: 'horizontalpodautoscalers',
  namespaced: true,
};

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
  if (diffs.some(isReplicas) && (await isAutoscaled(live, client))) {
    diffs = diffs.filter((diff) => !isReplicas(diff));
  }
  if (diffs.length === 0) return [];
  await yieldIfDue();
  // A dry run goes through defaulting, pruning and webhooks. A difference that remains after it cannot be repaired.
  const outcome = await client.dryRun('json', path, operationsFor(diffs, live)).catch(ignoring(400, 403, 422));
  // Without an outcome, nothing tells a value of another revision from one that was changed on its way in.
  if (!outcome) return diffs.filter(({ writtenByHelm }) => !writtenByHelm);
  await yieldIfDue();
  const unrepairable = new Set(findFieldDiffs(desired, outcome, ignored).map((diff) => toPointer(diff.path)));
  await yieldIfDue();
  return diffs.filter((diff) => !unrepairable.has(toPointer(diff.path)));
}

export function ignoredPaths(
  { ignore }: DriftPolicy,
  { kind, metadata }: Pick<KubeObject, 'kind' | 'metadata'>,
): string[][] {
  return ignore
    .filter((rule) => rule.kind.toLowerCase() === kind.toLowerCase() && (rule.name ?? metadata.name) === metadata.name)
    .flatMap(({ paths }) => paths.map(fromPointer));
}

function isReplicas({ path }: FieldDiff): boolean {
  return path.length === 2 && path[0] === 'spec' && path[1] === 'replicas';
}

async function isAutoscaled({ kind, metadata }: KubeObject, client: KubeClient): Promise<boolean> {
  const autoscalers = await client
    .list(pathOf(AUTOSCALERS, { namespace: metadata.namespace }))
    .catch(ignoring(403, 404));
  const isTargeted = autoscalers?.some(({ spec }) => {
    const target = (spec as { scaleTargetRef: { kind: string; name: string } }).scaleTargetRef;
    return target.kind === kind && target.name === metadata.name;
  });
  // Other kinds of autoscaler, and those that we may not list, show in managedFields as users of the scale subresource.
  const scalers = metadata.managedFields?.filter(({ subresource }) => subresource === 'scale') ?? [];
  return isTargeted === true || scalers.some(({ manager }) => !manager?.startsWith('kubectl'));
}
