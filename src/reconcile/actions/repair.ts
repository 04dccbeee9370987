import { releaseScopeOf, writerOf, type ActionInput } from '../../context/action-input.ts';
import { objectContextOf } from '../../context/objects.ts';
import { isMadeBy } from '../../guard/writer.ts';
import { isSameHistory } from '../../helm/history.ts';
import { ignoring } from '../../kube/api-error.ts';
import { findLive } from '../../objects/live.ts';
import { belongsTo, ownershipPatch, withHelmMetadata } from '../../objects/owner-references.ts';
import type { ObjectReport, TrackedObject } from '../../objects/tracked-object.ts';
import type { ActionResult, ResourceEvent } from '../../release/action.ts';
import { describeChange } from '../../release/describe-objects.ts';
import type { LiveRelease } from '../../release/observation.ts';
import { repairObject } from './repair-object.ts';

interface RepairAction {
  live: LiveRelease;
  reports: ObjectReport[];
}

/** Restores drifted objects and corrects their owner references, with patches and without running helm. */
export async function repair(input: ActionInput, action: RepairAction): Promise<ActionResult> {
  const { services, release } = input.context;
  const { history, watch } = input.observation;
  // What looks like drift may be somebody's `helm upgrade`, whose release record has not reached our cache yet.
  const hasDrift = action.reports.some(({ drift }) => drift.length > 0);
  if (hasDrift && !isSameHistory(history, await services.records.history(release))) return { historyIsStale: true };
  return repairAll(input, action, watch.drift.mode === 'repair');
}

/** Without `restoreDrift`, it corrects only the objects' owner references. */
export async function repairAll(
  input: ActionInput,
  { live, reports }: RepairAction,
  restoreDrift = false,
): Promise<ActionResult> {
  const { context, observation } = input;
  const repairContext = { ...objectContextOf(context, live), writer: writerOf(input, 'repair') };
  const repaired = new Map<TrackedObject, TrackedObject>();
  const events: ResourceEvent[] = [];
  for (const report of reports) {
    const { object, restored } = await repairObject(report, repairContext, { restoreDrift });
    repaired.set(report.object, object);
    if (restored.length === 0) continue;
    const message = `Repaired ${describeChange(report.object, restored)}`;
    events.push({ type: 'Warning', reason: 'DriftRepaired', message });
    context.services.telemetry.drifted({ kind: observation.watch.kind, result: 'repaired' });
  }
  const objects = live.deployed.objects.map((object) => repaired.get(object) ?? object);
  return { outcome: events.length > 0 ? 'success' : undefined, events, deployed: { objects } };
}

/** The guard gives a hook its owner. This corrects that for a release that was adopted, or whose policy has changed. */
export async function setHookOwners(
  input: ActionInput,
  { live: { deployed, owner } }: { live: LiveRelease },
): Promise<ActionResult> {
  const scope = releaseScopeOf(input.context);
  const hooks = (await findLive(deployed.hooks, scope).catch(ignoring(403))) ?? [];
  for (const { entry, live } of hooks.filter((hook) => isMadeBy(scope, hook))) {
    const patch = ownershipPatch(live, owner);
    if (!patch && belongsTo(live.metadata, scope.release)) continue;
    // Without Helm's annotations, any release could take the hook for its own, and this one could not make it an ordinary object.
    const { metadata } = withHelmMetadata({ ...live, metadata: { ...patch, name: entry.name } }, scope.release);
    await writerOf(input, 'repair').patch(entry, { metadata }, { live }).catch(ignoring(403, 404));
  }
  return { deployed: { hookOwner: owner } };
}
