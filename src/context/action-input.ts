import type { GuardedRelease, Write } from '../guard/guard.ts';
import { ownerNameOf } from '../guard/owner.ts';
import { ReleaseWriter } from '../guard/writer.ts';
import type { ReleaseScope } from '../objects/live.ts';
import type { SecretScope } from '../release/mask.ts';
import type { Observation } from '../release/observation.ts';
import { isData } from '../watches/kinds.ts';
import type { HelmSlot, ReconcileContext } from './context.ts';

/** What an action is given. */
export interface ActionInput {
  context: ReconcileContext;
  /** The observation from which the action was decided. */
  observation: Observation;
  /** Only for the actions that run helm. */
  slot?: HelmSlot;
}

export function releaseScopeOf({ actor, services, release, resource }: ReconcileContext): ReleaseScope {
  return { client: actor.client, discovery: services.discovery, release, owner: ownerNameOf(resource) };
}

/** What the guard needs to know about the release as it was observed. */
export function guardedReleaseOf({ context, observation }: ActionInput): GuardedRelease {
  const { watch, live, retained, status } = observation;
  // A claim that has never had a volume holds nothing. Without a record, only status tells what the release had.
  const made = live
    ? live.deployed.objects.filter((each) => !each.deletedUnbound && !each.summary?.isUnbound).map(({ ref }) => ref)
    : status.deployedRelease && status.inventory?.filter(({ hook }) => !hook);
  return {
    ...recordedReleaseOf(context),
    ownership: live?.owner,
    retained,
    replicaLimits: observation.runs?.replicaLimits,
    existingData: made?.filter((ref) => isData(ref, watch)),
  };
}

/** For work on the objects that a release's records name. Their namespaces were checked when each record was made. */
export function recordedReleaseOf({ release, resource, watchContext: { watch } }: ReconcileContext): GuardedRelease {
  const { dataProtection, protectedKinds } = watch;
  return {
    release,
    owner: ownerNameOf(resource),
    namespaces: ['*'],
    keepsData: dataProtection !== 'off',
    protectedKinds,
  };
}

export function writerOf(input: ActionInput, by: Write['by'], more: Partial<GuardedRelease> = {}): ReleaseWriter {
  return new ReleaseWriter(releaseScopeOf(input.context), { ...guardedReleaseOf(input), ...more }, by);
}

/** The resource and the watch's values that the desired release is made from. */
export function secretScopeOf({
  observation: { resource, watch, watchInputs, desired, functions },
}: ActionInput): SecretScope {
  const { answer, mayHoldSecrets } = functions?.answers.values ?? {};
  const values = desired.payload?.watchValues ?? watchInputs.values;
  return { resource, watch, values, computed: mayHoldSecrets ? undefined : answer?.values };
}
