import type { Reason } from '../../api/reasons.ts';
import type { RolloutStatus } from '../../api/status.ts';
import { findCondition, type Condition } from '../../formats/conditions.ts';
import { isJsonObject, valueAt } from '../../formats/json.ts';
import { operationAlertsOf } from '../../operations/rules/resource-status.ts';
import type { Resource } from '../../release/resource.ts';

/** As in the alert ChartwrightOperationOverdue. Until then the run may still be under way. */
const OVERDUE_SECONDS = 7200;
/** With these reasons, a resource is not Ready because it does what it was asked to. */
const EXPECTED_REASONS: string[] = [
  'Installing',
  'Upgrading',
  'Uninstalling',
  'Progressing',
  'Paused',
  'HeldAtRevision',
  'OperationRunning',
  'RolloutWaiting',
  'OutsideWindow',
] satisfies Reason[];

/** The summary of one resource: a row of the `status` table, and an item of its `-o json` output. */
export interface Row {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  chart?: string;
  chartVersion?: string;
  revision?: number;
  ready: Condition['status'];
  available?: Condition['status'];
  reason?: string;
  message: string;
  /** The operations whose last run has failed, or whose scheduled run is overdue. */
  failingOperations?: { operation: string; problem: string }[];
  /**
   * Set while a staged rollout has not finished with this resource. `failure` says why its own upgrade failed, and
   * `halt` is the operator's message about why the rollout has halted.
   */
  rollout?: RolloutStatus & { failure?: string; halt?: string };
}

type ReadyColumns = Pick<Row, 'ready' | 'reason' | 'message'>;

/**
 * Summarises a resource from its status. No field is assumed to exist or to have the right type, because a CRD can
 * prune the status and other programs can write to it.
 */
export function rowOf(resource: Resource): Row {
  const { apiVersion, kind, metadata, status } = resource;
  const revision = valueAt(status, ['deployedRelease', 'revision']);
  return {
    apiVersion,
    kind,
    namespace: metadata.namespace,
    name: metadata.name,
    chart: textAt(status, 'deployedRelease', 'chart'),
    chartVersion: textAt(status, 'deployedRelease', 'chartVersion'),
    revision: typeof revision === 'number' ? revision : undefined,
    ...readyColumnsOf(resource),
    available: textAt(findCondition(status, 'Available'), 'status') as Row['available'],
    failingOperations: failingOperationsOf(resource),
    rollout: rolloutOf(resource),
  };
}

/** Whether somebody should look at the resource. One that is being upgraded or waits is failing only while it is unavailable. */
export function isFailing({ ready, available, reason = '', revision = 1, failingOperations }: Row): boolean {
  const isExpected = EXPECTED_REASONS.includes(reason);
  const mayBeDown = ['Installing', 'OperationRunning'].includes(reason) || (reason === 'Progressing' && revision === 1);
  const isDown = available === 'False' && !mayBeDown;
  return (ready === 'False' && !isExpected) || isDown || failingOperations !== undefined;
}

function failingOperationsOf(resource: Resource): Row['failingOperations'] {
  const operations = valueAt(resource.status, ['operations']);
  if (!isJsonObject(operations) || !Object.values(operations).every(isJsonObject)) return undefined;
  const failing = operationAlertsOf(resource, Date.now()).flatMap(({ operation, hasFailed, overdueSeconds }) => {
    const text = (...path: string[]): string | undefined => textAt(operations, operation, ...path);
    const problems = [
      hasFailed && `its run ${text('lastRun', 'name')} has failed`,
      overdueSeconds > OVERDUE_SECONDS &&
        `no run has succeeded since ${text('dueSince') ?? text('nextScheduleTime')}, when one was due`,
    ].filter(Boolean);
    return problems.length > 0 ? { operation, problem: problems.join(', and ') } : [];
  });
  return failing.length > 0 ? failing : undefined;
}

/** The value at that path if it is a string, and otherwise undefined. */
export function textAt(root: unknown, ...path: string[]): string | undefined {
  const value = valueAt(root, path);
  return typeof value === 'string' ? value : undefined;
}

/** The true conditions that explain more than Ready does, the most important first. */
export function notableConditions({ status }: Resource): Condition[] {
  return ['Stalled', 'ReleaseFailed', 'Irreconcilable', 'Waiting', 'Drifted']
    .flatMap((type) => findCondition(status, type) ?? [])
    .filter((condition) => condition.status === 'True');
}

/** Chooses the READY and MESSAGE columns from the resource's conditions. */
function readyColumnsOf(resource: Resource): ReadyColumns {
  const { metadata, status } = resource;
  const ready = findCondition(status, 'Ready');
  const [notable] = notableConditions(resource);
  const fromCondition = (state: Row['ready'], condition: Condition): ReadyColumns => ({
    ready: state,
    reason: textAt(condition, 'reason'),
    message: textAt(condition, 'message') ?? textAt(condition, 'reason') ?? '',
  });

  if (!ready && notable) return fromCondition('False', notable);
  if (!ready && findCondition(status, 'Deployed')?.status === 'True')
    return { ready: 'Unknown', message: 'Deployed by an operator that does not report health' };
  const observedGeneration = status?.observedGeneration ?? ready?.observedGeneration ?? Infinity;
  if (!ready || observedGeneration < (metadata.generation ?? 0)) {
    const change = ready ? 'the latest change' : 'this resource';
    const what = metadata.deletionTimestamp ? 'the deletion' : change;
    return { ready: 'Unknown', message: `The operator has not seen ${what} yet` };
  }
  if (ready.status === 'True') return fromCondition('True', notable ?? ready);
  // A release whose failure halted a rollout is Stalled with RolloutHalted, but its own error in Ready says more.
  return fromCondition('False', notable?.type === 'Stalled' && notable.reason !== 'RolloutHalted' ? notable : ready);
}

function rolloutOf(resource: Resource): Row['rollout'] {
  const { status } = resource;
  const chartVersion = textAt(status, 'rollout', 'chartVersion');
  const state = textAt(status, 'rollout', 'state') as RolloutStatus['state'] | undefined;
  if (chartVersion === undefined || state === undefined) return undefined;
  const halt = notableConditions(resource).find(({ reason }) => reason === 'RolloutHalted');
  const failure = state === 'Failed' ? textAt(status, 'rolloutFailure', 'message') : undefined;
  return { chartVersion, state, failure, halt: textAt(halt, 'message') };
}
