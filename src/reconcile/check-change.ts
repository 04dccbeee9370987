// What is checked before a revision is applied. The operator does this with the very record that helm is about to store,
// and `chartwright diff` with that of a dry run.
import type { ObjectRef, PendingApproval } from '../api/status.ts';
import type { Renderer } from '../context/renderer.ts';
import { approvalHold, pendingApprovalOf } from '../data/approval.ts';
import { planChange } from '../data/check-data.ts';
import type { Effect } from '../data/plan/effect.ts';
import { needsDryRun, type Revisions } from '../data/plan/plan.ts';
import { conflictOf } from '../guard/guard.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import { ignoring } from '../kube/api-error.ts';
import { isCustom, NAMESPACES, pathOf, type KubeObject } from '../kube/object.ts';
import { findLive, type ReleaseScope } from '../objects/live.ts';
import {
  among,
  hookEventsOf,
  isDeletedOnSuccess,
  loadAllObjects,
  loadHooks,
  loadObjects,
  withRefs,
  type ManifestObject,
} from '../objects/manifest.ts';
import { ownsClaims } from '../objects/owned-claims.ts';
import { isSecret } from '../redact/secret-data.ts';
import type { Hold } from '../release/action.ts';
import { objectsOfRecords } from '../release/mask.ts';
import { adoptsObjects, followsRollbackTo, recreatedKindsOf, type Observation } from '../release/observation.ts';
import { awaitsAdoption } from '../release/ownership.ts';
import type { Watch } from '../watches/watch.ts';
import { doubtsAboutRecord, objectDifferencesOf, releaseDifferencesOf } from './check-adoption.ts';
import { checkExposedText } from './check-text.ts';
import { findLostValues } from './lost-values.ts';

/** A revision that has been checked. */
export interface CheckedChange extends Revisions {
  /** With the kinds that `upgrades` recreates in this change. */
  watch: Watch;
  plan: Effect[];
  pendingApproval: PendingApproval;
  /** Set if the revision must not be applied yet. */
  hold?: Hold;
}

export interface ChangeRequest {
  verb: 'install' | 'upgrade' | 'rollback';
  /** The objects that the release has. */
  before: ManifestObject[];
  record: ReleaseRecord;
  runsHooks: boolean;
  /** Whether to send the changed objects to the API server as a dry run, even if the release has no data. */
  withDryRun?: boolean;
}

/** Throws a `Refusal` for what no approval can allow. It changes nothing. */
export async function checkChange(
  observation: Observation,
  renderer: Renderer,
  { verb, before, record, runsHooks, withDryRun }: ChangeRequest,
): Promise<CheckedChange> {
  const { live, status, own, retained } = observation;
  const { version } = record.chart.metadata;
  const watch = {
    ...observation.watch,
    recreate: [...observation.watch.recreate, ...recreatedKindsOf(observation, version)],
  };
  const { scope } = renderer;
  const isRollback = verb === 'rollback';
  // A document that is too large to parse cannot be checked. It must not block the way back, though.
  const after = await withRefs(await (isRollback ? loadObjects : loadAllObjects)(record.manifest), scope);
  const allHooks = await withRefs(await loadHooks(record), scope);
  const runs = ({ object }: ManifestObject): boolean =>
    runsHooks && hookEventsOf(object.metadata).some((event) => event.endsWith(`-${verb}`));
  if (!isRollback) {
    await checkExposedText(observation, renderer, record);
    const isKnown = among([...(live?.deployed.objects.map(({ ref }) => ref) ?? []), ...(status.inventory ?? [])]);
    const added = [...after, ...allHooks].map(({ ref }) => ref).filter((ref) => !isKnown(ref));
    await renderer.namespaces.checkObjects(added, [own?.fields ?? {}, ...(own?.layers ?? [])]);
    await requireNamespaces(added, scope);
  }
  for (const { ref, object } of allHooks.filter(runs)) {
    const [found] = await findLive([ref], scope);
    const conflict = found && conflictOf(scope, { ref, live: found.live, isHook: true });
    if (conflict) throw conflict;
    // The guard asks this before it lets helm delete the hook. Without the right to, the change must wait before it begins.
    if (watch.dataProtection !== 'off' && isCustom(ref) && (found || isDeletedOnSuccess(object)))
      await ownsClaims(found?.live ?? object, scope.client);
  }

  const revisions = { before, after, hooks: allHooks.filter((hook) => runs(hook) || !isSecret(hook.ref)) };
  const renderAgain = isRollback
    ? undefined
    : async (): Promise<KubeObject[]> => objectsOfRecords([await renderer.render()]);
  const plan = await planChange(revisions, {
    watch,
    scope,
    retained,
    history: observation.history,
    isInstall: verb === 'install',
    isRollback,
    withDryRun: withDryRun || (await needsDryRun(revisions, { watch, scope })),
    renderAgain,
  });
  const lost = verb === 'upgrade' ? await findLostValues(observation, renderer) : [];
  const differences = awaitsAdoption(observation.ownership)
    ? [
        ...(await doubtsAboutRecord(observation, renderer)),
        ...(await releaseDifferencesOf(observation, renderer, record)),
      ]
    : adoptsObjects(observation) && before.length > 0
      ? await objectDifferencesOf(revisions, { policy: watch.drift, scope })
      : [];
  const pendingApproval = pendingApprovalOf(observation, plan, { version, lost, differences });
  // A rollback after a failure is never held.
  const hold =
    isRollback && !followsRollbackTo(observation) ? undefined : approvalHold({ ...observation, pendingApproval });
  // A lost value may be why the change would be refused, as when a volume would shrink to its default size.
  const shown = hold && lost.length + differences.length > 0 ? plan.filter(({ type }) => type !== 'refuse') : plan;
  return { ...revisions, hooks: allHooks, watch, plan: shown, pendingApproval, hold };
}

/** Helm would fail halfway. This leaves no revision, and is tried again until somebody has created the namespace. */
async function requireNamespaces(added: ObjectRef[], { client, release }: ReleaseScope): Promise<void> {
  const created = added.filter(({ kind }) => kind === NAMESPACES.kind).map(({ name }) => name);
  for (const name of new Set(added.flatMap(({ namespace }) => namespace ?? []))) {
    if (name !== release.namespace && !created.includes(name))
      await client.read(pathOf(NAMESPACES, { name })).catch(ignoring(403));
  }
}
