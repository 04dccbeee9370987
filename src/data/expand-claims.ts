import { writerOf, type ActionInput } from '../context/action-input.ts';
import { objectContextOf } from '../context/objects.ts';
import { expandedLabels } from '../helm/revision.ts';
import { hasCode, ignoring } from '../kube/api-error.ts';
import { isStatefulSet } from '../objects/claim-templates.ts';
import { describe, describeAll } from '../objects/manifest.ts';
import { claimsOf } from '../objects/owned-claims.ts';
import type { ActionResult, ResourceEvent } from '../release/action.ts';
import type { LiveRelease } from '../release/observation.ts';
import { planClaimUpdates } from './plan/claims.ts';
import type { Effect } from './plan/effect.ts';

/**
 * Expands the claims that are smaller than their templates in a new revision. An upgrade's plan covers only templates
 * that change. But an install may take back claims that were kept, and a StatefulSet may make one during the upgrade.
 */
export async function expandClaims(input: ActionInput, { live }: { live: LiveRelease }): Promise<ActionResult> {
  const { context } = input;
  const { client } = context.actor;
  const { deployed, revision } = live;
  const objectContext = objectContextOf(context, live);
  const plan: Effect[] = [];
  const events: ResourceEvent[] = [];
  for (const object of deployed.objects.filter(({ ref }) => isStatefulSet(ref))) {
    const desired = await objectContext.readDesired(object);
    const after = { ...desired, metadata: { ...desired.metadata, namespace: object.ref.namespace } };
    const claims = await claimsOf(after, client).catch((error: Error) => {
      const message = `The sizes of the claims of ${describe(object.ref)} cannot be checked: ${error.message}`;
      events.push(ignoring(403)(error) ?? { type: 'Warning', reason: 'ClaimsNotChecked', message, once: true });
      return [];
    });
    plan.push(...(await planClaimUpdates(claims, { after }, client)));
  }

  for (const { error } of plan.filter((effect) => effect.type === 'refuse')) {
    // These errors pass by themselves, so the action is run again.
    if (hasCode(error, 409, 429, 500, 503, 504)) throw error;
    events.push({ type: 'Warning', reason: 'ClaimTooSmall', message: error.message });
  }
  const updates = plan.filter((effect) => effect.type === 'update-claim');
  if (updates.length > 0) {
    await context.services.records.relabel(revision, expandedLabels());
    for (const { ref, patch } of updates) await writerOf(input, 'repair').patch(ref, patch);
    const message = `Expanding ${describeAll(updates.map(({ ref }) => ref))}`;
    events.push({ type: 'Normal', reason: 'Expanding', message });
  }
  return {
    events,
    historyIsStale: updates.length > 0 || undefined,
    deployed: { claimsAreExpanded: true, hasCapacity: deployed.hasCapacity && updates.length === 0 },
  };
}
