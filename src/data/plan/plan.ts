import pMap from 'p-map';
import type { ObjectRef } from '../../api/status.ts';
import { canonicalJson, valueAt } from '../../formats/json.ts';
import { timeSlices } from '../../formats/time-slice.ts';
import { conflictOf } from '../../guard/guard.ts';
import { CRDS, groupOf, pathOf, VOLUME_CLAIMS, type KubeObject } from '../../kube/object.ts';
import { deletesClaims, isClaim, isStatefulSet } from '../../objects/claim-templates.ts';
import { findLive } from '../../objects/live.ts';
import { among, hookEventsOf, identityOf, type ManifestObject } from '../../objects/manifest.ts';
import { updatedObjectOf } from '../../objects/others-fields.ts';
import { claimsOf } from '../../objects/owned-claims.ts';
import { isKept } from '../../objects/resource-policy.ts';
import { isOneOf, isProtected, mayHoldData } from '../../watches/kinds.ts';
import { findUnused } from '../retained.ts';
import { planClaim, planStatefulSet } from './claims.ts';
import { checkWithServer } from './dry-run.ts';
import type { Effect, ObjectChange, PlanContext } from './effect.ts';

const OBJECTS_AT_ONCE = 8;

/** The objects of two revisions. */
export interface Revisions {
  before: ManifestObject[];
  after: ManifestObject[];
  hooks: ManifestObject[];
}

/** Whether a change is first sent to the API server as a dry run. A revision that failed may have made data too. */
export async function needsDryRun({ before, after }: Revisions, { watch, scope }: PlanContext): Promise<boolean> {
  const atStake = (objects: ManifestObject[]): ObjectRef[] =>
    objects.map(({ ref }) => ref).filter((ref) => isOneOf(ref, watch.recreate) || mayHoldData(ref, watch));
  return atStake(before).length > 0 || (await findLive(atStake(after), scope)).length > 0;
}

/** What the new revision would do to the objects that it adds or changes. */
export async function planUpdates({ before, after, hooks }: Revisions, context: PlanContext): Promise<Effect[]> {
  const earlier = new Map(before.map(({ ref, object }) => [identityOf(ref), object]));
  const yieldIfDue = timeSlices();
  const changed: (ManifestObject & { before?: KubeObject })[] = [];
  for (const each of after) {
    await yieldIfDue();
    const previous = earlier.get(identityOf(each.ref));
    // The size of a live claim, or of a live claim template, may differ from both manifests.
    const hasStorage = isClaim(each.ref) || isStatefulSet(each.ref);
    if (hasStorage || canonicalJson(previous) !== canonicalJson(each.object))
      changed.push({ ...each, before: previous });
  }

  const deletable = resourcesThatHooksMayDelete(hooks, after);
  const changedGroups = changed
    .filter(({ ref }) => ref.kind === CRDS.kind)
    .map(({ object }) => valueAt(object, ['spec', 'group']));
  const existing = after.filter(({ ref }) => earlier.has(identityOf(ref))).map(({ object }) => object);
  const dropped = droppedOf(before, after);
  const planOne = async ({ ref, object, before: previous }: (typeof changed)[number]): Promise<Effect[]> => {
    const resource = await context.scope.discovery.find(ref);
    // What the API server says now may not hold once helm has updated the object's CRD, or a hook has deleted the object.
    if (!resource || changedGroups.includes(groupOf(ref.apiVersion))) return [];
    const [path, collection] = [pathOf(resource, ref), pathOf(resource, { namespace: ref.namespace })];
    const live = await context.scope.client.get(path);
    const versions = live && { desired: object, live, earlier: previous ? [previous] : [] };
    // An autoscaler that the revision adds may scale down at once, so its workload is planned as the manifest has it.
    const rules = { policy: context.watch.drift, scope: context.scope, manifest: existing, dropped };
    const kept = versions ? await updatedObjectOf(versions, rules) : object;
    const of = { ref, path, collection, before: previous, after: kept, live };
    const effects = (await planObject(of, context)).map((effect) => ({ ...effect, of }));
    // A hook that deletes a StatefulSet leaves its claims, so a refusal that is about one of those still holds.
    const isLeftToHook = (effect: Effect): boolean =>
      deletable.includes(isClaim(effect.ref) ? VOLUME_CLAIMS.plural : resource.plural) || deletable.includes('*');
    if (!effects.some((effect) => effect.type === 'refuse' && isLeftToHook(effect))) return effects;
    return effects.filter(
      (effect) => effect.type === 'delete-claim' || (effect.type === 'refuse' && !isLeftToHook(effect)),
    );
  };
  return (await pMap(changed, planOne, { concurrency: OBJECTS_AT_ONCE })).flat();
}

/** The earlier objects that are not among the later ones. */
export function droppedOf(earlier: Revisions['before'], later: Revisions['after']): ObjectRef[] {
  const isLeft = among(later.map(({ ref }) => ref));
  return earlier.map(({ ref }) => ref).filter((ref) => !isLeft(ref));
}

/** What the new revision would do to the objects that it drops, and to the data that it stops using. */
export async function planRemovals(revisions: Revisions, { watch, scope }: PlanContext): Promise<Effect[]> {
  const { retained, unmounted } = await findUnused(revisions, watch, scope);
  const stays = among([...revisions.after.map(({ ref }) => ref), ...retained]);
  const dropped = revisions.before.map(({ ref }) => ref).filter((ref) => !stays(ref) && !isProtected(ref, watch));
  const removed = (await findLive(dropped, scope)).filter(({ entry: ref, live }) => !conflictOf(scope, { ref, live }));
  // The guard has to read these claims to keep them. Without the right to, the change must wait before it begins.
  for (const { live } of watch.dataProtection === 'off' ? [] : removed)
    if (deletesClaims(live, 'whenDeleted')) await claimsOf(live, scope.client);
  return [
    ...removed.map(({ entry: ref, live }): Effect => ({ type: isKept(live.metadata) ? 'keep' : 'delete', ref })),
    ...retained.map((ref): Effect => ({ type: 'retain', ref })),
    ...unmounted.map((ref): Effect => ({ type: 'unmount', ref })),
  ];
}

export async function planObject(change: ObjectChange, context: PlanContext): Promise<Effect[]> {
  if (context.watch.dataProtection === 'off')
    return (await checkWithServer(change, context)).filter(({ type }) => type === 'recreate');
  if (isStatefulSet(change.ref)) return planStatefulSet(change, context);
  return isClaim(change.ref) ? planClaim(change, context) : checkWithServer(change, context);
}

/** Some charts get around an immutable field with a hook that deletes the object. Such a hook needs a role that allows it. */
function resourcesThatHooksMayDelete(hooks: ManifestObject[], manifest: ManifestObject[]): unknown[] {
  if (!hooks.some(({ object }) => hookEventsOf(object.metadata).includes('pre-upgrade'))) return [];
  const listAt = (value: unknown, key: string): unknown[] => [valueAt(value, [key]) ?? []].flat();
  return [...hooks, ...manifest]
    .map(({ object }) => object)
    .filter((object) => isOneOf(object, ['Role', 'ClusterRole']))
    .flatMap((role) => listAt(role, 'rules'))
    .filter((rule) => listAt(rule, 'verbs').some((verb) => verb === 'delete' || verb === '*'))
    .flatMap((rule) => listAt(rule, 'resources'));
}
