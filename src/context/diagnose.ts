import type { Reason } from '../api/reasons.ts';
import type { Failure } from '../api/status.ts';
import { Interrupted } from '../controller/reconciler.ts';
import { messageOf } from '../formats/errors.ts';
import { HelmError } from '../helm/errors.ts';
import { lastGoodOf, type History } from '../helm/history.ts';
import { UnreadableRecord, type ReleaseRecord } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import type { KubeObject } from '../kube/object.ts';
import type { Mask } from '../redact/mask.ts';
import type { ActionResult } from '../release/action.ts';
import { explainError } from '../release/helm-errors.ts';
import { desiredConfigsOf, objectsOfRecords, releaseMaskOf } from '../release/mask.ts';
import { secretScopeOf, type ActionInput } from './action-input.ts';

/** What a failed helm command did. */
export interface Diagnosis extends Pick<Failure, 'reason' | 'message' | 'cause'> {
  /** The revision that it left behind, if it got as far as changing the cluster. */
  revision?: Revision;
}

/** Finds out whether a failed helm command made a revision, and masks every secret that its error could quote. */
export async function diagnose(
  input: ActionInput,
  error: unknown,
  reason: Reason,
  rendered?: ReleaseRecord,
): Promise<Diagnosis> {
  const { context, observation, slot } = input;
  if (slot?.signal.aborted || error instanceof Interrupted) throw new Interrupted();
  const before = observation.history.at(-1);
  const history = await context.services.records.history(context.release);
  const latest = history.at(-1);
  const isOurs = latest?.origin !== 'foreign' && latest?.owner === context.author.owner;
  const revision = isOurs && latest.uid !== before?.uid ? latest : undefined;
  const previous = before && history.find(({ uid }) => uid === before.uid);
  const mask = await maskFor(input, [lastGoodOf(history), previous, revision], {
    records: rendered && !revision ? [rendered] : [],
    objects: error instanceof HelmError ? error.lookedUp : [],
  });
  // Helm panics on a damaged record, and its stack trace does not say which one.
  const damage = messageOf(error).startsWith('panic: ') ? await findDamagedRecord(input, history) : undefined;
  return { ...explainError(damage ?? error, reason, mask), revision };
}

async function findDamagedRecord({ context }: ActionInput, history: History): Promise<UnreadableRecord | undefined> {
  for (const revision of history) {
    try {
      await context.services.records.read(revision);
    } catch (error) {
      if (error instanceof UnreadableRecord) return error;
    }
  }
  return undefined;
}

/** The result of a failed action. A failure that changed nothing is retried often, so its event is posted only once. */
export function failureResult({ reason, message, cause, revision }: Diagnosis, once = !revision): ActionResult {
  return {
    outcome: 'failure',
    failure: { reason, message, cause, revision: revision?.number },
    events: [{ type: 'Warning', reason, message, once }],
  };
}

/** The release's mask, for the desired values, the records of these revisions, and these further records and objects. */
export async function maskFor(
  { context, observation }: ActionInput,
  revisions: (Revision | undefined)[],
  more: { records?: ReleaseRecord[]; objects?: KubeObject[] } = {},
): Promise<Mask> {
  const records = [...(more.records ?? [])];
  for (const revision of new Set(revisions)) {
    // If we cannot read a record, helm could not have quoted from it either.
    const record = revision && (await context.services.records.read(revision).catch(() => undefined));
    if (record) records.push(record);
  }
  return releaseMaskOf({
    ...secretScopeOf({ context, observation }),
    resource: context.resource,
    configs: [...desiredConfigsOf(observation), ...records.map(({ config = {} }) => ({ values: config }))],
    objects: [...(await objectsOfRecords(records)), ...(more.objects ?? [])],
  });
}
