// The parts of a plan that helm cannot carry out. After a crash at any point, a new plan finishes the work.
import { releaseScopeOf, type ActionInput } from '../context/action-input.ts';
import type { ReleaseWriter } from '../guard/writer.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KubeObject } from '../kube/object.ts';
import { NotYet, untilDone } from '../kube/until.ts';
import { isClaim, requestOf, sizeOf, withRequest, type ClaimLike } from '../objects/claim-templates.ts';
import { findLive } from '../objects/live.ts';
import { describeAll, refOf, rewriteManifest } from '../objects/manifest.ts';
import type { ResourceEvent } from '../release/action.ts';
import { dryRunCreate, quotaStateOf } from './plan/dry-run.ts';
import { refsWith, type Effect, type ObjectChange, type PlanContext } from './plan/effect.ts';
import { planObject } from './plan/plan.ts';

const PREPARED: Effect['type'][] = ['update-claim', 'replace', 'recreate'];

/** By URL path, what must be done to an object before helm updates it. */
export function preparationsOf(
  plan: Effect[],
  context: PlanContext,
  writer: ReleaseWriter,
): Map<string, () => Promise<void>> {
  const changes = plan.flatMap(({ type, of }) => (PREPARED.includes(type) && of ? of : []));
  return new Map(changes.map((change) => [decodeURIComponent(change.path), () => prepare(change, context, writer)]));
}

/** Hooks have run since the plan was made, and an autoscaler may have too, so the object is planned again. */
async function prepare(change: ObjectChange, context: PlanContext, writer: ReleaseWriter): Promise<void> {
  const { ref, path, collection, after } = change;
  const { client } = context.scope;
  const live = await client.get(path);
  for (const effect of await planObject({ ...change, live }, context)) {
    if (effect.type === 'refuse' && !context.isRollback) throw effect.error;
    if (effect.type === 'update-claim') await writer.patch(effect.ref, effect.patch);
    if (effect.type === 'recreate') {
      await writer.deleteAndWait(ref, effect.live);
      await untilQuotaAllows(client, collection, after);
    }
    // A StatefulSet that a hook has deleted is left for helm to create.
    if (effect.type !== 'replace' || (change.live && !live)) continue;
    // Claim templates cannot be changed. With orphan propagation the pods keep running, and the new object adopts them.
    if (live) await writer.deleteAndWait(ref, live, 'Orphan');
    await untilQuotaAllows(client, collection, effect.replacement);
    await writer.create(ref, effect.replacement);
  }
}

/** A quota counts a deleted object until its controller has seen the deletion. */
function untilQuotaAllows(client: KubeClient, collection: string, object: KubeObject): Promise<void> {
  return untilDone(async () => {
    const error = await dryRunCreate(client, collection, object);
    if (quotaStateOf(error)) throw new NotYet(`room in a quota: ${error?.message}`);
  });
}

/** What to report once the plan has been carried out. */
export function planEventsOf(plan: Effect[]): ResourceEvent[] {
  return EVENTS.flatMap(({ effect, describeEffect, ...event }) => {
    const refs = refsWith(plan, effect);
    return refs.length > 0 ? { ...event, message: describeEffect(describeAll(refs)) } : [];
  });
}

const EVENTS: (Pick<ResourceEvent, 'type' | 'reason'> & {
  effect: Effect['type'];
  describeEffect: (objects: string) => string;
})[] = [
  { effect: 'expand', type: 'Normal', reason: 'Expanding', describeEffect: (objects) => `Expanding ${objects}` },
  {
    effect: 'replace',
    type: 'Normal',
    reason: 'StatefulSetReplaced',
    describeEffect: (objects) => `Replaced ${objects} to change the claim templates. No pod was restarted for that`,
  },
  {
    effect: 'recreate',
    type: 'Normal',
    reason: 'Recreated',
    describeEffect: (objects) => `Deleted ${objects}, to be created again with a new value in an immutable field`,
  },
  {
    effect: 'unmount',
    type: 'Warning',
    reason: 'ClaimsUnmounted',
    describeEffect: (objects) => `The release's workloads no longer mount ${objects}`,
  },
  {
    effect: 'delete-claim',
    type: 'Warning',
    reason: 'ClaimsScaledAway',
    describeEffect: (objects) => `Kubernetes deletes ${objects}, because the StatefulSet has whenScaled: Delete`,
  },
];

/**
 * A volume cannot shrink, so helm could not roll back past its expansion. This gives each such claim in the target's
 * manifest the size that it has now. Resolves with whether it has rewritten the record.
 */
export async function keepClaimSizes(
  { context, observation }: ActionInput,
  target: Revision,
  record: ReleaseRecord,
): Promise<boolean> {
  if (observation.watch.dataProtection === 'off') return false;
  const scope = releaseScopeOf(context);
  const manifest = await rewriteManifest(record.manifest, async (object) => {
    if (!isClaim(object)) return object;
    const [found] = await findLive([await refOf(object, target.namespace, scope.discovery)], scope);
    const [claim, live] = [object as KubeObject & ClaimLike, found?.live as ClaimLike | undefined];
    return sizeOf(live) > sizeOf(claim) ? withRequest(claim, requestOf(live)) : object;
  });
  if (manifest !== undefined) await context.services.records.write(target, { ...record, manifest });
  return manifest !== undefined;
}
