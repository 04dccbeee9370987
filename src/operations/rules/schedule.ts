import type { OperationStatus } from '../../api/status.ts';
import { nextTimeOf, type Schedule } from '../../formats/cron.ts';
import { digestOf } from '../../formats/json.ts';
import { timestamp } from '../../formats/timestamp.ts';
import { lastGoodOf } from '../../helm/history.ts';
import type { Facts } from '../../release/observation.ts';
import { isDeleting } from '../../release/resource.ts';
import type { Operation } from '../../watches/operations.ts';
import type { NewRun } from './action.ts';
import { runNameOf } from './run-summary.ts';

/** The runs of a fleet start within this time after the scheduled one. */
const MAX_SPREAD_MS = 15 * 60_000;
/** The same for the runs that were missed while the operator was down. */
const CATCH_UP_SPREAD_MS = 60_000;

type ScheduleStatus = Pick<OperationStatus, 'schedule' | 'nextScheduleTime' | 'dueSince'>;

/** The next time at which a resource starts the operation. `share` is the resource's place in the spread, from 0 to 1. */
export function nextStartOf(schedule: Schedule, share: number, after: number): number {
  const time = nextTimeOf(schedule, after);
  const spread = Math.min(MAX_SPREAD_MS, (nextTimeOf(schedule, time) - time) / 2);
  return time + Math.floor((share * spread) / 1000) * 1000;
}

/**
 * Status holds the next scheduled time, which moves on only once its run exists. So a time that passes while the operator
 * is down gives a run, and any number of them give only one.
 */
export function scheduleStatusOf(observation: Facts, operation: Operation): ScheduleStatus {
  const { status, runs, history, now } = observation;
  if (!operation.schedule || !lastGoodOf(history)) return {};
  const schedule = `${operation.schedule.schedule} (${operation.schedule.timeZone})`;
  const before = status.operations?.[operation.name];
  const stored = before?.schedule === schedule ? before.nextScheduleTime : undefined;
  const hasRun =
    stored !== undefined && runs?.all.some(({ name }) => name === runNameOf(observation, operation.name, stored));
  if (stored && !hasRun) return { schedule, nextScheduleTime: stored, dueSince: before?.dueSince };
  const next = nextStartOf(operation.schedule, shareOf(observation, operation), now);
  return { schedule, nextScheduleTime: timestamp(next), dueSince: before?.dueSince ?? stored };
}

/** The next scheduled run of the operation, and when to create it. There is none while an earlier one is unfinished. */
export function nextScheduledRunOf(observation: Facts, operation: Operation): (NewRun & { at: number }) | undefined {
  const { runs, resource } = observation;
  const { nextScheduleTime } = scheduleStatusOf(observation, operation);
  if (!runs || !nextScheduleTime || isDeleting(resource)) return undefined;
  const own = runs.all.filter((run) => run.operation === operation.name);
  if (own.some(({ phase }) => phase === 'Pending' || phase === 'Running')) return undefined;
  const time = Date.parse(nextScheduleTime);
  const catchUpTime = runs.operatorStartTime + shareOf(observation, operation) * CATCH_UP_SPREAD_MS;
  return {
    name: runNameOf(observation, operation.name, nextScheduleTime),
    operation: operation.name,
    trigger: 'schedule',
    at: time < runs.operatorStartTime ? catchUpTime : time,
  };
}

function shareOf({ resource }: Facts, { name }: Operation): number {
  return Number.parseInt(digestOf([resource.metadata.uid, name]).slice(0, 8), 16) / 2 ** 32;
}
