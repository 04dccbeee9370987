// Data that somebody has deleted. The guard lets nothing create it again, because it would be empty.
import { writerOf, type ActionInput } from '../context/action-input.ts';
import { objectContextOf } from '../context/objects.ts';
import { recreatedLabels } from '../helm/revision.ts';
import { describeAll, identityOf } from '../objects/manifest.ts';
import { withHelmMetadata } from '../objects/owner-references.ts';
import type { ObjectReport, TrackedObject } from '../objects/tracked-object.ts';
import type { ActionResult, Hold } from '../release/action.ts';
import type { Facts, Observation } from '../release/observation.ts';
import { isData } from '../watches/kinds.ts';
import type { Watch } from '../watches/watch.ts';
import { approvalCommandOf, tokenOf } from './approval.ts';
import type { DataAction } from './decide-data.ts';

export function isMissingData({ object, isDeleted }: ObjectReport, watch: Watch): boolean {
  return isDeleted === true && !object.deletedUnbound && isData(object.ref, watch);
}

function missingDataOf({ live, watch }: Facts): { objects: TrackedObject[]; token: string } | undefined {
  const objects = live?.reports.filter((report) => isMissingData(report, watch)).map(({ object }) => object) ?? [];
  if (!live || objects.length === 0) return undefined;
  // The last token is part of the next one, so that an annotation which stays approves no later loss.
  const { uid, recreatedWith } = live.revision;
  return { objects, token: tokenOf([uid, recreatedWith, objects.map(({ ref }) => identityOf(ref))]) };
}

/** It stops nothing, because an edit such as a new `existingClaim` may be the way out. */
export function dataMissingHold(facts: Facts): Hold | undefined {
  const missing = missingDataOf(facts);
  if (!missing) return undefined;
  const [token, objects] = [missing.token, missing.objects.map(({ ref }) => ref)];
  return {
    reason: 'DataMissing',
    message: `${describeAll(objects)} has been deleted, and is not created again, because it would be empty. Restore it, or ask for an empty one with:`,
    approval: { pending: { token, objects }, command: approvalCommandOf(facts, token) },
    stalled: true,
    stops: [],
  };
}

export function decideRecreation(observation: Observation): DataAction | undefined {
  const { live, annotations } = observation;
  const missing = missingDataOf(observation);
  return live && missing && missing.token === annotations.approve
    ? { type: 'recreate-data', live, ...missing }
    : undefined;
}

export async function recreateData(
  input: ActionInput,
  { live, objects, token }: DataAction & { type: 'recreate-data' },
): Promise<ActionResult> {
  const { services, release } = input.context;
  // After a crash in between, the user is asked again.
  await services.records.relabel(live.revision, recreatedLabels(token));
  const { readDesired } = objectContextOf(input.context, live);
  const writer = writerOf(input, 'repair', { existingData: [] });
  for (const object of objects) await writer.create(object.ref, withHelmMetadata(await readDesired(object), release));
  const message = `Created ${describeAll(objects.map(({ ref }) => ref))} again, empty`;
  return { outcome: 'success', events: [{ type: 'Warning', reason: 'DataRecreated', message }] };
}
