// What the release's loop does with the records of its runs.
import type { ObjectRef } from '../api/status.ts';
import { releaseScopeOf, type ActionInput } from '../context/action-input.ts';
import type { ReconcileContext } from '../context/context.ts';
import { lastGoodOf } from '../helm/history.ts';
import { ignoring } from '../kube/api-error.ts';
import { ownerReferenceTo, type OwnerReference } from '../kube/object.ts';
import { findLive } from '../objects/live.ts';
import { finishedOutcomesOf } from './rules/records.ts';
import { RunRecordStore } from './run-records.ts';

export function recordStoreOf({ services, release, watchContext }: ReconcileContext): RunRecordStore {
  return new RunRecordStore(services.client, release, watchContext.watch);
}

/**
 * A run records itself. This adds those that an earlier operator ran, or whose records were lost, before the runs or their
 * entries in status go. A quota or a terminating namespace must not stop what follows.
 */
export async function recordFinishedRuns({ context, observation }: ActionInput): Promise<void> {
  const known = finishedOutcomesOf(observation);
  if (Object.keys(known).length === 0) return;
  await recordStoreOf(context)
    .update(({ outcomes }) => ({ outcomes: { ...known, ...outcomes } }))
    .catch(ignoring(403));
}

/** Before an uninstall. The records go with the release, or else with the last of the data that stays. */
export async function leaveRecordsWith(input: ActionInput, data: ObjectRef[]): Promise<void> {
  const { context, observation } = input;
  // Without a revision, the records may be those of data from before.
  if (!observation.runs || !lastGoodOf(observation.history)) return;
  const store = recordStoreOf(context);
  // Under `keep-data`, a release with no data of its own may have had it outside the cluster.
  if (data.length === 0 && observation.deletionPolicy !== 'keep-data') return store.delete();
  await recordFinishedRuns(input);
  // The garbage collector takes an owner in another namespace for one that is gone.
  const canOwn = data.every(({ namespace = store.secret.namespace }) => namespace === store.secret.namespace);
  const owners = canOwn ? await referencesTo(context, data) : undefined;
  await store.update(({ outcomes, scaledDown }) =>
    owners && Object.keys(outcomes).length + scaledDown.length > 0 ? { owners } : {},
  );
}

/** For a new resource. From now on its data may move to other claims, so the records no longer go with the present ones. */
export async function takeBackRecords({ context, observation }: ActionInput): Promise<void> {
  if (!observation.runs) return;
  const store = recordStoreOf(context);
  const { owners } = await store.read();
  if (owners.length === 0) return;
  const data = owners.map(({ apiVersion, kind, name }) => ({
    apiVersion,
    kind,
    name,
    namespace: store.secret.namespace,
  }));
  const existing = await referencesTo(context, data);
  // The garbage collector may not have got to the Secret yet.
  await (existing?.length === 0 ? store.delete() : store.update(() => ({ owners: [] })));
}

/** Leaves out the objects that are gone or going. Undefined if they may not be read. */
async function referencesTo(context: ReconcileContext, refs: ObjectRef[]): Promise<OwnerReference[] | undefined> {
  const found = await findLive(refs, releaseScopeOf(context)).catch(ignoring(403));
  return found?.filter(({ live }) => !live.metadata.deletionTimestamp).map(({ live }) => ownerReferenceTo(live));
}
