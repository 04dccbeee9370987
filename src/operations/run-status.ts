// The pure rules for a run: whether it may start, which steps are due, and what its status says.
import { joinSentences } from '../formats/errors.ts';
import {
  isRestored,
  phaseOf,
  RUN_ANNOTATIONS,
  STAND_IN_TRIGGER,
  type Run,
  type RunReason,
  type RunStatus,
  type StepStatus,
} from '../api/runs.ts';
import { timestamp } from '../formats/timestamp.ts';
import type { Resource } from '../release/resource.ts';
import type { Watch } from '../watches/watch.ts';
import { paramsProblemOf } from './params.ts';
import { recordKeyOf } from './rules/run-summary.ts';
import type { RunRecords } from './run-records.ts';

export interface Outcome {
  phase: 'Succeeded' | 'Failed';
  reason: RunReason;
  message: string;
}

/** Why a run that has not started never will. */
export function refusalOf(
  run: Run,
  watch: Watch,
  { resource, outcomes }: { resource?: Resource; outcomes: RunRecords['outcomes'] },
): Outcome | undefined {
  const { spec, metadata } = run;
  const failure = (reason: RunReason, message: string): Outcome => ({ phase: 'Failed', reason, message });
  if (isRestored(run)) {
    const message =
      metadata.annotations?.[RUN_ANNOTATIONS.trigger] === STAND_IN_TRIGGER
        ? `This stands in for a run of ${spec.operation} that has left workloads scaled down, and has been deleted`
        : 'This run was restored from a backup, and does not run again';
    return { phase: phaseOf(run) === 'Succeeded' ? 'Succeeded' : 'Failed', reason: 'AlreadyRun', message };
  }
  const inStatus = Object.fromEntries(resource?.status?.startedRuns?.map((digest) => [digest, 'Unknown']) ?? []);
  const earlier = earlierOutcomeOf(run, watch, { ...inStatus, ...outcomes });
  if (earlier) return earlier;
  if (!resource) return failure('ResourceNotFound', `There is no ${watch.kind} ${spec.resource} in this namespace`);
  const operation = watch.operations.find(({ name }) => name === spec.operation);
  if (!operation) {
    const known = watch.operations.map(({ name }) => name).join(', ') || 'none';
    return failure('UnknownOperation', `${watch.kind} has no operation ${spec.operation}. It has: ${known}`);
  }
  const problem = paramsProblemOf(operation, spec.params);
  return problem ? failure('InvalidParams', problem) : undefined;
}

/** How a run ends that has run on the release's data before. */
export function earlierOutcomeOf(run: Run, watch: Watch, outcomes: RunRecords['outcomes']): Outcome | undefined {
  const { metadata, spec } = run;
  const key = recordKeyOf(run);
  const recorded = key && outcomes[key];
  if (!recorded || recorded === metadata.uid) return undefined;
  const phase = recorded === 'Succeeded' ? recorded : 'Failed';
  if (!metadata.annotations?.[RUN_ANNOTATIONS.trigger]) {
    const message = 'A run with this name and spec has run before. To run it again, give it another name';
    return { phase, reason: 'AlreadyRun', message };
  }
  // An operation that also follows upgrades is meant for data that exists, and the install may have brought a newer chart.
  const { after = [] } = watch.operations.find(({ name }) => name === spec.operation) ?? {};
  if (phase === 'Failed' || after.some((trigger) => trigger !== 'install')) return undefined;
  return {
    phase,
    reason: 'AlreadyRun',
    message: `${spec.operation} has run after an earlier install on the same data`,
  };
}

/** The indexes of the steps to work on. A step that names no object of the release goes first, to fail before any change. */
export function dueStepsOf(steps: StepStatus[]): number[] {
  if (steps.some(({ phase }) => phase === 'Failed')) return [];
  const withoutTarget = steps.findIndex(({ targets }) => targets?.length === 0);
  if (withoutTarget >= 0) return [withoutTarget];
  const stage = steps.find(({ phase }) => phase !== 'Succeeded')?.stage;
  return steps.flatMap((step, index) => (step.stage === stage && step.phase !== 'Succeeded' ? index : []));
}

/** How a run ends once no step is due. */
export function outcomeOf(steps: StepStatus[]): Outcome {
  const failed = steps.find(({ phase }) => phase === 'Failed');
  if (failed)
    return { phase: 'Failed', reason: failed.reason ?? 'StepFailed', message: `${failed.name}: ${failed.message}` };
  const notes = steps.flatMap(({ message }) => message ?? []);
  return { phase: 'Succeeded', reason: 'Succeeded', message: joinSentences(['Every step has succeeded', ...notes]) };
}

/** The status of a run that has ended, with the conditions that a Job would have. */
export function finishedStatus(before: RunStatus, { phase, reason, message }: Outcome, now: number): RunStatus {
  const completionTime = timestamp(now);
  const stopped = { phase: 'Failed', completionTime, message: 'Stopped, because the run has ended' } as const;
  const common = { reason, message, lastTransitionTime: completionTime };
  // Argo CD and Flux read Stalled as a failure, and Reconciling as work under way.
  const types = phase === 'Succeeded' ? ['Complete'] : ['Failed', 'Stalled'];
  return {
    ...before,
    phase,
    message,
    completionTime,
    steps: before.steps?.map((step) => (step.phase === 'Running' ? { ...step, ...stopped } : step)),
    conditions: types.map((type) => ({ type, status: 'True', ...common })),
  };
}

export function pendingStatus({ spec }: Run, now: number): RunStatus {
  return {
    phase: 'Pending',
    message: `Waiting until ${spec.resource} is installed, and neither changing nor busy with an earlier run`,
    conditions: [{ type: 'Reconciling', status: 'True', reason: 'Unfinished', lastTransitionTime: timestamp(now) }],
  };
}
