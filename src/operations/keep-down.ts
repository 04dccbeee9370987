// Gives workloads that are recorded as scaled down a failed run again, after theirs was cancelled, was deleted with its
// CRD, lost its status in a backup, or belongs to an earlier resource. All that goes for a failed run then applies.
import { RUN_ANNOTATIONS, STAND_IN_TRIGGER, type RunStatus, type ScaledWorkload } from '../api/runs.ts';
import { releaseScopeOf, type ActionInput } from '../context/action-input.ts';
import { lastGoodOf } from '../helm/history.ts';
import { findLive } from '../objects/live.ts';
import { recordStoreOf } from './record-actions.ts';
import type { OperationAction } from './rules/action.ts';
import { isScaledUp } from './rules/run-summary.ts';
import { createRun, patchRunStatus } from './run-actions.ts';

export async function keepDown(
  input: ActionInput,
  { record, name, run }: OperationAction & { type: 'keep-down' },
): Promise<void> {
  const { context, observation } = input;
  // What somebody has started while the release had no resource may be serving by now.
  const scaled: ScaledWorkload[] = [];
  for (const workload of record.scaled) {
    const [found] = await findLive([workload], releaseScopeOf(context));
    if (!found || !isScaledUp(workload, found.live)) scaled.push(workload);
  }
  if (scaled.length === 0) {
    return recordStoreOf(context).update(({ scaledDown }) => ({
      scaledDown: scaledDown.filter(({ uid }) => uid !== record.uid),
    }));
  }
  if (!run) {
    // A run that was accepted under another UID never starts.
    const annotations = { [RUN_ANNOTATIONS.accepted]: `${name}/${record.uid}/0` };
    return createRun(input, { name, operation: record.operation, trigger: STAND_IN_TRIGGER }, annotations);
  }
  const revision = lastGoodOf(observation.history)?.number ?? 0;
  const release = { ...context.release, revision, resourceUid: context.resource.metadata.uid ?? '' };
  const status: RunStatus = { phase: 'Failed', release, scaled, onFailure: 'stayDown' };
  await patchRunStatus(input, run, status);
}
