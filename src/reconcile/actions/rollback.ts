import type { ObjectRef } from '../../api/status.ts';
import { releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult } from '../../context/diagnose.ts';
import { Renderer } from '../../context/renderer.ts';
import { runHelm } from '../../context/run-helm.ts';
import { keepClaimSizes, planEventsOf } from '../../data/apply-plan.ts';
import { timeSlices } from '../../formats/time-slice.ts';
import { GuardedAccess, type AcceptedRevision } from '../../guard/helm-access.ts';
import { nextRevisionNumber } from '../../helm/history.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import { rollbackLabels, type Revision } from '../../helm/revision.ts';
import { hasCode } from '../../kube/api-error.ts';
import { findLive } from '../../objects/live.ts';
import { identityOf, loadManifest, loadObjects, refsOf, splitManifest } from '../../objects/manifest.ts';
import { otherReleaseOf } from '../../objects/owner-references.ts';
import type { ActionResult } from '../../release/action.ts';
import { checkChange, type CheckedChange } from '../check-change.ts';
import { acceptChange } from './accept.ts';
import { replaceRemovedApis } from './removed-apis.ts';

/** Runs `helm rollback` to that revision: after a failure, or because of the `rollback-to` annotation. */
export async function rollback(input: ActionInput, { to: target }: { to: Revision }): Promise<ActionResult> {
  const { context, observation } = input;
  const { services, author } = context;
  const { history, annotations } = observation;
  const latest = history.at(-1) as Revision;
  const number = nextRevisionNumber(history);
  const [latestRecord, targetRecord] = await Promise.all([
    services.records.read(latest),
    services.records.read(target),
  ]);
  // After a record has been rewritten, the rollback is decided again.
  const replaced =
    (await replaceRemovedApis(context, latest, latestRecord)) ??
    (await replaceRemovedApis(context, target, targetRecord));
  if (replaced) return replaced;

  // The manifest is known without rendering, so it is checked before any record is changed.
  const renderer = Renderer.of(input);
  const { scope } = renderer;
  const before = await loadManifest(latestRecord.manifest, scope);
  const request = {
    verb: 'rollback',
    before,
    record: targetRecord,
    runsHooks: annotations.verbs.rollback.hooks,
  } as const;
  let change: CheckedChange;
  try {
    // What the API server would refuse is ignored. The release is failing already, and helm may restore most of its objects.
    change = await checkChange(observation, renderer, request);
    if (change.hold) return { pendingApproval: change.pendingApproval };
    if (await keepClaimSizes(input, target, targetRecord)) return {};
    await services.records.relabel(target, rollbackLabels(author, target, number));
    if (latest !== target) await addSurvivorsToManifest(input, { latest, record: latestRecord }, targetRecord);
    const accept = (): Promise<AcceptedRevision> =>
      acceptChange(input, change, { chartName: targetRecord.chart.metadata.name, verb: 'rollback' });
    await runHelm(input, new GuardedAccess({ scope, accept }), (invocation) =>
      services.helm.rollback({ ...invocation, ...annotations.verbs.rollback, revision: target.number }),
    );
  } catch (error) {
    // A record has changed since it was observed, so the rollback is decided again.
    if (hasCode(error, 409)) throw error;
    return failureResult(await diagnose(input, error, 'RollbackError', targetRecord), true);
  }
  const events = planEventsOf(change.plan);
  const message = `Rolled back to revision ${target.restores ?? target.number} as revision ${number}`;
  events.push({ type: 'Normal', reason: 'RolledBack', message });
  return { outcome: 'success', deployedRevision: number, events };
}

/**
 * Helm refuses to roll back to an object that exists in the cluster but is not in the latest manifest. That happens when a
 * failed upgrade did not get to delete it, or when it has the `keep` policy. So such objects are added to that manifest.
 */
async function addSurvivorsToManifest(
  { context }: ActionInput,
  { latest, record }: { latest: Revision; record: ReleaseRecord },
  { manifest }: ReleaseRecord,
): Promise<void> {
  const { records } = context.services;
  const scope = releaseScopeOf(context);
  const refsIn = async (text?: string): Promise<ObjectRef[]> =>
    refsOf(await loadObjects(text), latest.namespace, scope.discovery);
  const present = new Set((await refsIn(record.manifest)).map(identityOf));
  const survivors: string[] = [];
  const yieldIfDue = timeSlices();
  for (const document of splitManifest(manifest)) {
    await yieldIfDue();
    const dropped = (await refsIn(document)).filter((ref) => !present.has(identityOf(ref)));
    const live = await findLive(dropped, scope);
    if (live.some((found) => !otherReleaseOf(found.live.metadata, scope.release))) survivors.push(document);
  }
  if (survivors.length > 0)
    await records.write(latest, { ...record, manifest: [record.manifest, ...survivors].join('\n---') });
}
