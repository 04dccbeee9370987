// The `chartwright.io/depends-on` annotation: a resource is installed after those that it names, and deleted before them.
import type { Logger } from 'pino';
import { dependenciesOf, type Dependency } from '../api/annotations.ts';
import type { Wait } from '../api/reasons.ts';
import type { DependencyStatus, ReconcileContext } from '../context/context.ts';
import { findCondition } from '../formats/conditions.ts';
import { messageOf } from '../formats/errors.ts';
import { hasCode } from '../kube/api-error.ts';
import { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import { groupOf, keyOf, pathOf, type KubeObject } from '../kube/object.ts';
import { hasHealthRule, healthProblemOf } from '../objects/health.ts';
import { isDeleting } from '../release/resource.ts';

/** The search for a cycle stops after this many resources. */
const MAX_RESOURCES_SEARCHED = 500;
/** `kubectl delete -f` deletes one resource after another, so a dependant may be about to be deleted too. */
const DELETION_GRACE_MS = 2000;

/** A dependency's status, or why it has none, as the end of a sentence that starts "which". */
type Lookup = DependencyStatus | string;

export function dependencyCaches(options: { client: KubeClient; log: Logger }): CachePool<DependencyStatus> {
  return new CachePool({ ...options, trigger: 'dependency', clusterWide: false, keep: dependencyStatusOf });
}

/** Why an install or upgrade must wait for the resources in `depends-on`. Undefined if they are all Ready. */
export async function waitForDependencies(
  context: ReconcileContext,
  dependsOn: Dependency[],
): Promise<Wait | undefined> {
  for (const dependency of dependsOn) {
    const found = await lookUp(context, dependency);
    if (typeof found !== 'string' && found.ready) continue;
    const cycle = await findCycle(context, dependsOn);
    if (cycle) {
      const message = `${cycle.join(' -> ')} is a cycle. Take one of these out of its chartwright.io/depends-on`;
      return { reason: 'DependencyCycle', message, stalled: true };
    }
    const problem = typeof found === 'string' ? found : 'is not Ready';
    return { reason: 'DependencyNotReady', message: `Waiting for ${nameOf(dependency)}, which ${problem}` };
  }
  return undefined;
}

/**
 * Why the release of a deleted resource must not be uninstalled yet: resources that depend on it and are also being
 * deleted go first. A dependant that is not being deleted delays it only for the grace period.
 */
export async function waitForDependants(
  context: ReconcileContext,
  dependsOn: Dependency[],
  now: number,
): Promise<(Wait & { until?: number }) | undefined> {
  const dependants = context.services.dependantsOf(context.resource);
  const graceEnds = Date.parse(context.resource.metadata.deletionTimestamp ?? '') + DELETION_GRACE_MS;
  const deleting = dependants.find(isDeleting);
  const first = deleting ?? (now < graceEnds ? dependants[0] : undefined);
  // In a cycle, each resource would wait for the next for ever.
  if (!first || (await findCycle(context, dependsOn))) return undefined;
  const message = `Waiting for ${first.kind}/${first.metadata.name}, which depends on this resource, to be deleted first`;
  return { reason: 'DependantsRemain', message, ...(!deleting && { until: graceEnds, provisional: true }) };
}

export function refersTo(dependency: Dependency, object: KubeObject): boolean {
  return namesKind(dependency, object) && dependency.name === object.metadata.name;
}

function namesKind({ kind, group }: Dependency, other: { apiVersion: string; kind: string }): boolean {
  const otherGroup = groupOf(other.apiVersion);
  return kind.toLowerCase() === other.kind.toLowerCase() && (group ?? otherGroup) === otherGroup;
}

function dependencyStatusOf(object: KubeObject): DependencyStatus {
  const { resourceVersion, annotations } = object.metadata;
  // An object of an unknown kind with no conditions counts as healthy, but is not Ready until it says so.
  const reportsReady = hasHealthRule(object) || findCondition(object.status, 'Ready')?.status === 'True';
  return {
    resourceVersion,
    ready: reportsReady && healthProblemOf(object) === undefined,
    dependsOn: dependenciesOf(annotations),
  };
}

/** The chain of dependencies by which the resource depends on itself, if there is one. */
async function findCycle(context: ReconcileContext, dependsOn: Dependency[]): Promise<string[] | undefined> {
  const { resource } = context;
  const start = `${resource.kind}/${resource.metadata.name}`;
  const seen = new Set<string>();
  const queue = dependsOn.map((dependency) => ({ dependency, path: [start] }));
  for (const { dependency, path } of queue) {
    if (refersTo(dependency, resource)) return [...path, start];
    const name = nameOf(dependency);
    if (seen.has(name) || seen.size >= MAX_RESOURCES_SEARCHED) continue;
    seen.add(name);
    const found = await lookUp(context, dependency);
    if (typeof found !== 'string')
      queue.push(...found.dependsOn.map((next) => ({ dependency: next, path: [...path, name] })));
  }
  return undefined;
}

async function lookUp(
  { services, release, subscriber, actor }: ReconcileContext,
  dependency: Dependency,
): Promise<Lookup> {
  const watched = services.watchedKinds().filter((api) => namesKind(dependency, api));
  const [resource, other] = watched.length > 0 ? watched : await services.discovery.search(dependency);
  if (!resource) return 'is of a kind that the cluster does not serve';
  if (other)
    return `may be of group ${groupOf(resource.apiVersion)} or ${groupOf(other.apiVersion)}: write Kind.group/name`;
  const location = { namespace: resource.namespaced ? release.namespace : undefined, name: dependency.name };
  const topic = keyOf(location);
  const { informer } = await services.caches.dependencies.follow({ resource, ...location, topic }, subscriber);
  // The cache is filled with the operator's permissions. A tenant must learn only about objects that it may read itself.
  if (informer.live && !actor.user) return informer.entries.get(topic) ?? 'does not exist';
  try {
    const object = await actor.client.get(pathOf(resource, location));
    return object ? dependencyStatusOf(object) : 'does not exist';
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    return `cannot be read: ${messageOf(error)}`;
  }
}

function nameOf({ kind, group, name }: Dependency): string {
  return `${kind}${group ? `.${group}` : ''}/${name}`;
}
