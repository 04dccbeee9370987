import { isFinished } from '../../api/runs.ts';
import type { OperationStatus, ResourceStatus } from '../../api/status.ts';
import type { RunSummary } from '../../release/feature-facts.ts';
import type { Observation } from '../../release/observation.ts';
import type { Resource } from '../../release/resource.ts';
import type { Operation } from '../../watches/operations.ts';
import { runningRunOf, stayedDownRunsOf } from './run-summary.ts';
import { scheduleStatusOf } from './schedule.ts';

const MAX_STARTED_RUNS = 200;

/** The fields of a resource's status that are about its operations. They outlast the runs themselves. */
export function operationFieldsOf(observation: Observation): Pick<ResourceStatus, 'operations' | 'startedRuns'> {
  const { watch, status } = observation;
  const digests = startedRunsOf(observation).flatMap(({ digest }) => digest ?? []);
  const startedRuns = [...new Set([...(status.startedRuns ?? []), ...digests])].slice(-MAX_STARTED_RUNS);
  // An operation that has been removed from the watch stays in status while one of its runs holds the release.
  const holder = runningRunOf(observation) ?? stayedDownRunsOf(observation).at(-1);
  const operations: (readonly [string, OperationStatus])[] = [
    ...(holder ? [[holder.operation, { lastRun: lastRunOf(undefined, [holder]) }] as const] : []),
    ...watch.operations.map((each) => [each.name, operationStatusOf(observation, each)] as const),
  ];
  return {
    operations: operations.length > 0 ? Object.fromEntries(operations) : undefined,
    startedRuns: startedRuns.length > 0 ? startedRuns : undefined,
  };
}

function operationStatusOf(observation: Observation, operation: Operation): OperationStatus {
  const before = observation.status.operations?.[operation.name];
  const started = startedRunsOf(observation).filter((run) => run.operation === operation.name);
  const success = started.findLast(({ phase }) => phase === 'Succeeded');
  const lastSuccessTime = [before?.lastSuccessTime, success?.completionTime].filter(Boolean).sort().at(-1);
  const { dueSince, ...schedule } = scheduleStatusOf(observation, operation);
  const { properties, required } = operation.params;
  const params = Object.entries(properties).map(([name, { type }]) => ({
    name,
    type: type as string,
    required: required.includes(name) || undefined,
  }));
  return {
    description: operation.description,
    params: params.length > 0 ? params : undefined,
    lastRun: lastRunOf(before?.lastRun, started),
    lastSuccessTime,
    ...schedule,
    dueSince: dueSince && dueSince > (lastSuccessTime ?? '') ? dueSince : undefined,
  };
}

function lastRunOf(before: OperationStatus['lastRun'], started: RunSummary[]): OperationStatus['lastRun'] {
  const { name, phase, startTime = '' } = started.at(-1) ?? {};
  if (name && phase && startTime >= (before?.startTime ?? '')) return { name, phase, startTime };
  // The run is gone. If it had not finished, it was deleted to cancel it.
  return before && { ...before, phase: isFinished(before.phase as RunSummary['phase']) ? before.phase : 'Cancelled' };
}

function startedRunsOf({ runs, resource }: Observation): RunSummary[] {
  return runs?.all.filter(({ resourceUid }) => resourceUid === resource.metadata.uid) ?? [];
}

/** An operation of one resource whose last run failed, or that has had no successful run since a scheduled time. */
export interface OperationAlert {
  namespace: string;
  name: string;
  operation: string;
  hasFailed: boolean;
  overdueSeconds: number;
}

export function operationAlertsOf(
  { metadata: { namespace = '', name }, status }: Resource,
  now: number,
): OperationAlert[] {
  return Object.entries(status?.operations ?? {}).flatMap(([operation, { lastRun, dueSince, nextScheduleTime }]) => {
    const due = dueSince ?? nextScheduleTime;
    const overdueSeconds = due ? Math.max(0, (now - Date.parse(due)) / 1000) : 0;
    const hasFailed = lastRun?.phase === 'Failed';
    return hasFailed || overdueSeconds > 0 ? { namespace, name, operation, hasFailed, overdueSeconds } : [];
  });
}
