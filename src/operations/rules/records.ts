// The rules for what run-records.ts stores.
import { isFinished, type Run } from '../../api/runs.ts';
import type { Facts } from '../../release/observation.ts';
import type { RunRecords } from '../run-records.ts';
import { recordKeyOf, scaledOf } from './run-summary.ts';

/** This many fit into a Secret, beside the scaled workloads. */
const MAX_OUTCOMES = 30_000;

export function needsRecord(run: Run): boolean {
  return recordKeyOf(run) !== undefined || run.status?.onFailure === 'stayDown' || run.status?.continues !== undefined;
}

/** No entry is ever dropped to make room, because its run would then run again. */
export function isFull({ outcomes }: RunRecords, run: Run): boolean {
  const key = recordKeyOf(run);
  return key !== undefined && !(key in outcomes) && Object.keys(outcomes).length >= MAX_OUTCOMES;
}

/** The records with the present state of a run that has started. */
export function withRun({ outcomes, scaledDown }: RunRecords, run: Run): Partial<RunRecords> {
  const { name, uid = '' } = run.metadata;
  const { operation } = run.spec;
  const { phase, onFailure, scaleBackTime, continues } = run.status ?? {};
  const key = recordKeyOf(run);
  const scaled = (onFailure === 'stayDown' && !scaleBackTime && scaledOf(run.status)) || [];
  const others = scaledDown.filter((each) =>
    scaled.length > 0 ? each.operation !== operation : each.uid !== uid && each.name !== continues,
  );
  return {
    outcomes: key && outcomes[key] !== 'Succeeded' ? { ...outcomes, [key]: isFinished(phase) ? phase : uid } : outcomes,
    scaledDown: [...others, ...(scaled.length > 0 ? [{ name, uid, operation, scaled }] : [])].sort((one, other) =>
      one.operation.localeCompare(other.operation),
    ),
  };
}

/** The outcomes that the resource's runs and its status show. */
export function finishedOutcomesOf({ runs, status, resource }: Facts): RunRecords['outcomes'] {
  const outcomes = new Map(status.startedRuns?.map((digest) => [digest, 'Unknown']));
  for (const { recordKey, phase, resourceUid } of runs?.all ?? []) {
    if (!recordKey || resourceUid !== resource.metadata.uid) continue;
    // A run that has only just started would take the entry for that of an earlier run.
    if (isFinished(phase)) outcomes.set(recordKey, phase);
    else outcomes.delete(recordKey);
  }
  return Object.fromEntries(outcomes);
}
