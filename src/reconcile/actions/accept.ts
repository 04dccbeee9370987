import { guardedReleaseOf, releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import { allowedNamespacesOf } from '../../context/renderer.ts';
import { preparationsOf } from '../../data/apply-plan.ts';
import { refsWith } from '../../data/plan/effect.ts';
import { droppedOf, type Revisions } from '../../data/plan/plan.ts';
import { hasData } from '../../data/retained.ts';
import type { GuardedRelease } from '../../guard/guard.ts';
import type { AcceptedRevision } from '../../guard/helm-access.ts';
import { ownerOf } from '../../guard/owner.ts';
import { ReleaseWriter } from '../../guard/writer.ts';
import { hasSucceeded, lastGoodOf, lastOwnOf } from '../../helm/history.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import { expandedLabels } from '../../helm/revision.ts';
import { ignoringRefusals } from '../../kube/api-error.ts';
import { lastAppliedOf } from '../../kube/last-applied.ts';
import type { KubeObject } from '../../kube/object.ts';
import { untilDone } from '../../kube/until.ts';
import { among, identityOf, isDeletedOnSuccess, withRefs } from '../../objects/manifest.ts';
import { objectsOfRecords } from '../../release/mask.ts';
import type { ChangeRequest, CheckedChange } from '../check-change.ts';
import { deleteCustomObjects } from './custom-objects.ts';
import { moveFieldsToHelm } from './field-managers.ts';

export interface AcceptOptions extends Pick<ChangeRequest, 'verb'> {
  chartName: string;
  /** An install over objects that already run. */
  isAdoption?: boolean;
  /** That of the last good revision, if it has been read. */
  goodRecord?: ReleaseRecord;
}

/** The rules under which helm may apply a change that has been checked. */
export async function acceptChange(
  input: ActionInput,
  { before, after, hooks, watch, plan, pendingApproval }: CheckedChange,
  { chartName, verb, isAdoption, goodRecord }: AcceptOptions,
): Promise<AcceptedRevision> {
  const { context, observation } = input;
  const { annotations, retained } = observation;
  const refs = [...after, ...hooks].map(({ ref }) => ref);
  const deployed = observation.live?.deployed.objects.map(({ ref }) => ref) ?? [];
  const holdsData = hasData(after, watch, [...refs, ...retained]);
  const scope = releaseScopeOf(context);
  const deletionPolicy = isAdoption ? 'orphan' : observation.deletionPolicy;
  const guarded: GuardedRelease = {
    ...guardedReleaseOf(input),
    ownership: ownerOf({
      ...observation,
      deletionPolicy,
      chartName,
      hasData: holdsData,
      shardId: context.watchContext.shardId,
    }),
    namespaces: allowedNamespacesOf(watch, observation.resource, [
      ...refs,
      ...before.map(({ ref }) => ref),
      ...deployed,
    ]),
    retained: [...retained, ...refsWith(plan, 'retain')],
    hooks: hooks.map(({ ref }) => ref),
    mayScaleAwayClaims: pendingApproval.deletesClaims && pendingApproval.token === annotations.approve,
  };
  await moveFieldsToHelm(input);
  const writer = new ReleaseWriter(scope, guarded, 'repair');
  const preparations = preparationsOf(plan, { watch, scope, isRollback: verb === 'rollback' }, writer);
  for (const [path, prepare] of preparations)
    preparations.set(path, () => prepare().then(() => moveFieldsToHelm(input)));
  const wasInManifest = among(before.map(({ ref }) => ref));
  const dropped = droppedOf(before, [...after, ...hooks]);
  const earlier = isAdoption
    ? before.map(({ ref, object }) => ({ ref, object: lastAppliedOf(object) }))
    : await earlierObjectsOf(input, before, goodRecord);
  const versions = new Map<string, KubeObject[]>();
  for (const { ref, object } of earlier)
    versions.set(identityOf(ref), [...(versions.get(identityOf(ref)) ?? []), object]);
  return {
    guarded,
    preparations,
    labels: refsWith(plan, 'expand').length > 0 ? expandedLabels() : undefined,
    update: {
      scope,
      policy: watch.drift,
      manifest: after.map(({ object }) => object),
      dropped: droppedOf(earlier, after),
      earlier: (ref) => versions.get(identityOf(ref)) ?? [],
      replaces: verb !== 'install' && annotations.verbs[verb].force,
    },
    newHooks: hooks
      .filter(({ ref, object }) => wasInManifest(ref) && !isDeletedOnSuccess(object))
      .map(({ ref }) => ref),
    beforeDeleting: () =>
      untilDone(() => deleteCustomObjects(dropped, { scope, guarded }), watch.timeout).catch(ignoringRefusals),
  };
}

/**
 * The revisions since the last good one may each have set fields, and an object may have been a hook in any of them. A
 * rollback has undone the manifests of the failed revisions before it, but not their hooks.
 */
async function earlierObjectsOf(
  { context, observation: { history, live } }: ActionInput,
  before: Revisions['before'],
  goodRecord: ReleaseRecord | undefined,
): Promise<Revisions['before']> {
  const good = (lastOwnOf(history) ?? lastGoodOf(history))?.number ?? 0;
  const lastDeployed = history.findLast(
    (each) => each.number <= good && each.origin !== 'rollback' && hasSucceeded(each),
  );
  const revisions = history.filter(({ number }) => number >= (lastDeployed?.number ?? 0));
  if (revisions.length === 1 && live?.deployed.hooks.length === 0) return before;
  const objects: KubeObject[] = [];
  for (const revision of revisions) {
    const known = revision === lastGoodOf(history) ? goodRecord : undefined;
    const record = known ?? (await context.services.records.readIfPossible(revision));
    if (record)
      objects.push(...(await objectsOfRecords([revision.number < good ? { ...record, manifest: '' } : record])));
  }
  return withRefs(objects, releaseScopeOf(context));
}
