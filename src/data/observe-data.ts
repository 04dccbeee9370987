// Observes the data that a release's manifest does not name: the claims of its StatefulSets, and retained objects.
import type { Logger } from 'pino';
import type { ObjectRef } from '../api/status.ts';
import type { ReconcileContext } from '../context/context.ts';
import { follow } from '../context/objects.ts';
import { findCondition } from '../formats/conditions.ts';
import { valueAt } from '../formats/json.ts';
import { ignoring } from '../kube/api-error.ts';
import { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Entry } from '../kube/informer.ts';
import { pathOf, VOLUME_CLAIMS, type KubeObject } from '../kube/object.ts';
import {
  capacityOf,
  claimNamesOf,
  isClaim,
  isStatefulSet,
  lacksCapacity,
  requestOf,
} from '../objects/claim-templates.ts';
import { isTrue } from '../objects/health.ts';
import { claimRefOf } from '../objects/owned-claims.ts';
import type { ObjectContext, ObjectReport } from '../objects/tracked-object.ts';

/** These caches run only in namespaces with a retained object or a claim that is growing. They hold only versions. */
export function dataCaches(options: { client: KubeClient; log: Logger }): CachePool<Entry> {
  return new CachePool<Entry>({
    ...options,
    trigger: 'object',
    clusterWide: false,
    metadataOnly: true,
    keep: ({ metadata }) => ({ resourceVersion: metadata.resourceVersion }),
  });
}

/** The retained objects that still exist. One that the operator may not read is assumed to. */
export async function observeRetained(context: ReconcileContext): Promise<ObjectRef[]> {
  const { state, services, actor } = context;
  const existing: ObjectRef[] = [];
  for (const ref of state.retained) {
    const resource = await services.discovery.find(ref);
    const isCached = resource && (await follow(context, resource, ref));
    // The cache may not show an object yet that a failed install has only just made.
    if (!resource || isCached || (await actor.client.get(pathOf(resource, ref)).catch(() => true))) existing.push(ref);
  }
  return existing;
}

/** Gives a health problem to each StatefulSet or claim among the reports whose volumes are still being expanded. */
export async function withCapacityProblems(
  reports: ObjectReport[],
  context: ReconcileContext,
  { readDesired }: ObjectContext,
): Promise<{ reports: ObjectReport[]; hasCapacity: boolean }> {
  const problems = new Map<ObjectReport, string>();
  for (const report of reports) {
    const { ref } = report.object;
    if (isClaim(ref)) {
      const claim = await readGrowingClaim(context, ref);
      // The file system grows only when a pod mounts the volume, which for a claim of a CronJob may be days away.
      if (claim && (!isTrue(claim, 'FileSystemResizePending') || isTrue(claim, 'NodeResizeError')))
        problems.set(report, describeGrowth(claim));
    }
    for (const name of isStatefulSet(ref) ? claimNamesOf(await readDesired(report.object)) : []) {
      const claim = await readGrowingClaim(context, claimRefOf({ namespace: ref.namespace, name }));
      if (claim) problems.set(report, `waits for PersistentVolumeClaim ${name}, which ${describeGrowth(claim)}`);
      if (claim) break;
    }
  }
  return {
    reports: reports.map((report) =>
      report.healthProblem || !problems.has(report)
        ? report
        : { ...report, healthProblem: problems.get(report), isExpanding: true },
    ),
    hasCapacity: problems.size === 0,
  };
}

/** The claim is read from the API server, because a cache may not show its new request yet. */
async function readGrowingClaim(context: ReconcileContext, ref: ObjectRef): Promise<KubeObject | undefined> {
  await follow(context, VOLUME_CLAIMS, ref);
  const claim = await context.actor.client.get(pathOf(VOLUME_CLAIMS, ref)).catch(ignoring(403));
  return claim && lacksCapacity(claim) ? claim : undefined;
}

function describeGrowth(claim: KubeObject): string {
  const sizes = `from ${capacityOf(claim)} to ${requestOf(claim)}`;
  const messageOf = (type: string): string | undefined =>
    isTrue(claim, type) ? (findCondition(claim.status, type)?.message ?? type) : undefined;
  const state = valueAt(claim, ['status', 'allocatedResourceStatuses', 'storage']) as string | undefined;
  const error =
    messageOf('ControllerResizeError') ?? messageOf('NodeResizeError') ?? (state?.endsWith('Infeasible') && state);
  if (error)
    return `could not be expanded ${sizes}. Any size above ${capacityOf(claim)} may be asked for instead: ${error}`;
  const pending = messageOf('FileSystemResizePending');
  const advice = '. Its node has yet to resize the file system, for which some storage drivers need the pod to restart';
  return `is being expanded ${sizes}${pending ? `${advice}: ${pending}` : ''}`;
}
