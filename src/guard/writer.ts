import { Refusal } from '../api/reasons.ts';
import type { ObjectRef } from '../api/status.ts';
import { valueAt } from '../formats/json.ts';
import { ApiError, ignoring } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { isCustom, pathOf, STATEFUL_SETS, VOLUME_CLAIMS, type KubeObject } from '../kube/object.ts';
import { NotYet, untilDone } from '../kube/until.ts';
import { deletesClaims } from '../objects/claim-templates.ts';
import { servedResourceOf, type LiveEntry, type ReleaseScope } from '../objects/live.ts';
import { among, describe } from '../objects/manifest.ts';
import { claimsOf, ownsClaims } from '../objects/owned-claims.ts';
import { belongsTo } from '../objects/owner-references.ts';
import { conflictOf, guard, isHook, type GuardedRelease, type Write } from './guard.ts';

/** Deleting one of these also deletes objects that others own, so one that a hook made is never deleted. */
const CONTAINER_KINDS = ['Namespace', 'CustomResourceDefinition'];

type Propagation = Parameters<KubeClient['delete']>[2];
type PatchOptions = Parameters<KubeClient['patch']>[2] & { live?: KubeObject };

/** Writes a release's objects as far as the guard allows. A write that it refuses throws a `Refusal`. */
export class ReleaseWriter {
  constructor(
    private readonly scope: Pick<ReleaseScope, 'client' | 'discovery'>,
    private readonly release: GuardedRelease,
    private readonly by: Write['by'],
  ) {}

  /** Resolves with undefined if the guard has skipped the write, as does `patch`. */
  async create(ref: ObjectRef, object: KubeObject): Promise<KubeObject | undefined> {
    const { body } = await this.check({ verb: 'create', ref, body: object });
    return body && this.scope.client.create(await this.pathOf({ ...ref, name: '' }), body);
  }

  async patch(ref: ObjectRef, patch: object, { live, ...options }: PatchOptions = {}): Promise<KubeObject | undefined> {
    const { body } = await this.check({ verb: options.type === 'apply' ? 'apply' : 'patch', ref, body: patch, live });
    return body && this.scope.client.patch(await this.pathOf(ref), body, options);
  }

  async delete(ref: ObjectRef, live: KubeObject, propagation?: Propagation): Promise<boolean> {
    const { isAllowed } = await this.check({ verb: 'delete', ref, live });
    if (isAllowed && !live.metadata.deletionTimestamp)
      await this.scope.client.delete(await this.pathOf(ref), { uid: live.metadata.uid }, propagation);
    return isAllowed;
  }

  /** Resolves once the object is gone, so that it can be created again. Use it only with a helm slot. */
  async deleteAndWait(ref: ObjectRef, { metadata }: KubeObject, propagation?: Propagation): Promise<void> {
    const path = await this.pathOf(ref);
    await untilDone(async () => {
      const live = await this.scope.client.get(path);
      if (!live || live.metadata.uid !== metadata.uid) return;
      if (!(await this.delete(ref, live, propagation))) throw new Refusal(`${describe(ref)} may not be deleted`);
      throw new NotYet(`${describe(ref)} to go`);
    });
  }

  /** Deletes those of the objects that the release made, last first, and resolves with the ones that go. */
  async deleteAll(objects: LiveEntry[]): Promise<LiveEntry[]> {
    const deleted: LiveEntry[] = [];
    for (const found of objects.toReversed()) {
      if (!isMadeBy(this.release, found)) await this.keep('disown', [found]);
      else if (await this.delete(found.entry, found.live)) deleted.unshift(found);
    }
    return deleted;
  }

  /** Makes sure that the garbage collector leaves the objects when the resource is deleted. */
  async keep(verb: 'disown' | 'retain', objects: Pick<LiveEntry, 'entry' | 'live'>[]): Promise<void> {
    for (const { entry: ref, live } of objects) await this.check({ verb, ref, live });
  }

  /**
   * Reads what the guard needs, and does all that its verdict asks for except the write itself. Resolves with the body to
   * send, if there is one to send.
   */
  async check(given: Omit<Write, 'by'>): Promise<{ isAllowed: boolean; body?: object; live?: KubeObject }> {
    const { release, by } = this;
    const { client } = this.scope;
    const write = { ...given, by };
    // The API server itself refuses to create an object that exists. Only a hook or data may have to take its place.
    const mayBeSkipped = isHook(release, write) || among(release.existingData ?? [])(write.ref);
    if (write.verb !== 'create' || mayBeSkipped) write.live ??= await client.get(await this.pathOf(write.ref));
    const { live } = write;
    let verdict = guard(release, write);
    const isMade = verdict.type === 'allow' || verdict.type === 'amend';
    if (isMade && ['delete', 'create'].includes(write.verb) && release.keepsData && live && isCustom(live))
      verdict = guard(release, { ...write, ownsClaims: await ownsClaims(live, client) });

    if (verdict.type === 'refuse') throw verdict.refusal;
    if (verdict.type === 'skip') {
      const { metadata } = verdict;
      if (metadata) await client.patch(await this.pathOf(write.ref), { metadata }).catch(ignoring(404));
      return { isAllowed: false, live };
    }
    if (verdict.type === 'allow' && verdict.detachClaims) await this.detachClaims(live as KubeObject);
    return { isAllowed: true, body: verdict.type === 'amend' ? verdict.body : write.body, live };
  }

  /** Makes sure that deleting a StatefulSet leaves its claims. Throws `NotYet` while its controller may add references. */
  private async detachClaims(statefulSet: KubeObject): Promise<void> {
    const { client } = this.scope;
    const { name, uid, generation = 0, deletionTimestamp } = statefulSet.metadata;
    const isOwner = deletesClaims(statefulSet, 'whenDeleted');
    if (!isOwner && generation === 1) return;
    // The policy is changed only after this has worked, so without the right there is no earlier try to finish.
    const needsClaims = isOwner && !this.release.keepsDataInDoubt;
    const claims = (await claimsOf(statefulSet, client).catch(needsClaims ? ignoring() : ignoring(403))) ?? [];
    const patch = { spec: { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain' } } };
    if (isOwner) await client.patch(pathOf(STATEFUL_SETS, statefulSet.metadata), patch);
    const isObserved = Number(valueAt(statefulSet, ['status', 'observedGeneration'])) >= generation;
    if (isOwner || !(isObserved || deletionTimestamp))
      throw new NotYet(`StatefulSet ${name} to stop owning its claims`);
    // Kubernetes takes its owner reference only off the claims of pods that exist.
    for (const { metadata } of claims) {
      const { ownerReferences = [] } = metadata;
      const others = ownerReferences.filter((owner) => owner.uid !== uid);
      if (others.length < ownerReferences.length)
        await client.patch(pathOf(VOLUME_CLAIMS, metadata), { metadata: { ownerReferences: others } });
    }
  }

  private async pathOf(ref: ObjectRef): Promise<string> {
    const resource = await servedResourceOf(ref, this.scope.discovery);
    if (!resource) throw new ApiError(404, `the cluster has no kind ${ref.kind} in ${ref.apiVersion}`);
    return pathOf(resource, ref);
  }
}

/** Whether the live object is the one that the release made for its inventory entry. */
export function isMadeBy(release: Pick<GuardedRelease, 'release' | 'owner'>, { entry, live }: LiveEntry): boolean {
  if (!entry.hook) return belongsTo(live.metadata, release.release);
  return !conflictOf(release, { ref: entry, live, isHook: true }) && !CONTAINER_KINDS.includes(entry.kind);
}
