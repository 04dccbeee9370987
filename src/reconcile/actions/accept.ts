import { guardedReleaseOf, releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import { allowedNamespacesOf } from '../../context/renderer.ts';
import { preparationsOf } from '../../data/apply-plan.ts';
import { refsWith } from '../../data/plan/effect.ts';
import { hasData } from '../../data/retained.ts';
import type { GuardedRelease } from '../../guard/guard.ts';
import type { AcceptedRevision } from '../../guard/helm-access.ts';
import { ownerOf } from '../../guard/owner.ts';
import { ReleaseWriter } from '../../guard/writer.ts';
import { expandedLabels } from '../../helm/revision.ts';
import type { CheckedChange } from '../check-change.ts';
import { moveFieldsToHelm } from './field-managers.ts';

/** The rules under which helm may apply a change that has been checked. */
export async function acceptChange(
  input: ActionInput,
  { before, after, hooks, plan, pendingApproval }: CheckedChange,
  { chartName, isRollback }: { chartName: string; isRollback?: boolean },
): Promise<AcceptedRevision> {
  const { context, observation } = input;
  const { watch, annotations, retained } = observation;
  const refs = [...after, ...hooks].map(({ ref }) => ref);
  const deployed = observation.live?.deployed.objects.map(({ ref }) => ref) ?? [];
  const holdsData = hasData(after, watch, [...refs, ...retained]);
  const scope = releaseScopeOf(context);
  const guarded: GuardedRelease = {
    ...guardedReleaseOf(input),
    ownership: ownerOf({ ...observation, chartName, hasData: holdsData, shardId: context.watchContext.shardId }),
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
  const preparations = preparationsOf(plan, { watch, scope, isRollback }, new ReleaseWriter(scope, guarded, 'repair'));
  for (const [path, prepare] of preparations)
    preparations.set(path, () => prepare().then(() => moveFieldsToHelm(input)));
  return { guarded, preparations, labels: refsWith(plan, 'expand').length > 0 ? expandedLabels() : undefined };
}
