import type { Explanation } from '../../api/reasons.ts';
import { OWN_CONDITIONS, type HistoryEntry, type ResourceStatus } from '../../api/status.ts';
import { findCondition, type Condition } from '../../formats/conditions.ts';
import { shorten } from '../../formats/errors.ts';
import type { JsonObject } from '../../formats/json.ts';
import { timestamp } from '../../formats/timestamp.ts';
import { isBelow } from '../../formats/version-range.ts';
import { functionConditionsOf, functionOutputsOf } from '../../functions/status.ts';
import { lastGoodOf, type History } from '../../helm/history.ts';
import type { ReleaseId } from '../../helm/release-name.ts';
import type { Revision } from '../../helm/revision.ts';
import { describeAll } from '../../objects/manifest.ts';
import { operationFieldsOf } from '../../operations/rules/resource-status.ts';
import { stayedDownRunsOf } from '../../operations/rules/run-summary.ts';
import { maskScalars, type Mask } from '../../redact/mask.ts';
import type { Hold, WaitAction } from '../../release/action.ts';
import { describeDrift, describeHealthProblems } from '../../release/describe-objects.ts';
import { MAX_ERROR_LENGTH } from '../../release/helm-errors.ts';
import { maskedChange } from '../../release/last-change.ts';
import { workloadProblemsOf, type LiveRelease, type Observation } from '../../release/observation.ts';
import { awaitsAdoption } from '../../release/ownership.ts';
import { isDeleting, type Resource } from '../../release/resource.ts';
import type { ResourceState } from '../../release/state.ts';
import type { Decision } from './decide.ts';
import { readinessOf, type Readiness } from './readiness.ts';

const MAX_HISTORY_ENTRIES = 5;
const MAX_MESSAGE_LENGTH = 2500;
/** With these reasons the operator is not working towards anything, so the Reconciling condition would mislead. */
const NOT_RECONCILING = ['Healthy', 'Paused', 'HeldAtRevision', 'Unhealthy'];

/** Conditions by type, without their timestamps. An undefined one is removed from status. */
type ConditionUpdates = Record<string, Omit<Condition, 'type' | 'lastTransitionTime'> | undefined>;

/** The status that a resource should show while `action` runs, or while it waits. Fields of other controllers are kept. */
export function nextStatus(
  observation: Observation,
  action: Decision,
  {
    failures,
    pendingStatus,
    retained,
    handledRetry,
  }: Pick<ResourceState, 'failures' | 'pendingStatus' | 'retained' | 'handledRetry'>,
): ResourceStatus {
  const { status: before, resource, live, history, rollout, ownership, now } = observation;
  const wait = action.type === 'wait' ? action.wait : undefined;
  const readiness = readinessOf(observation, action);
  const conflict = ownership.type === 'conflict' ? ownership.message : undefined;
  const mask = live?.deployed.mask ?? String;
  const waiting = trueCondition(wait?.stalled ? undefined : wait);
  const updates: ConditionUpdates = {
    // Initialized, Deployed, ReleaseFailed and Irreconcilable are the conditions that Operator SDK sets.
    Initialized: { status: 'True' },
    Deployed: pendingStatus.isUninstalled
      ? { status: 'False', reason: 'UninstallSuccessful' }
      : deployedCondition(observation),
    ReleaseFailed: readiness.failure && trueCondition(asSdkFailure(readiness.failure, observation)),
    Irreconcilable: trueCondition(conflict ? { reason: 'ReconcileError', message: conflict } : undefined),
    ...kstatusConditions(readiness),
    Available: availabilityOf(observation),
    Waiting: wait?.provisional ? findCondition(before, 'Waiting') : waiting,
    Drifted: trueCondition(live && history.at(-1)?.status === 'deployed' ? describeDrift(live) : undefined),
    ...functionConditionsOf(observation),
  };
  const status: ResourceStatus = {
    ...before,
    ...failures,
    observedGeneration: resource.metadata.generation,
    conditions: withConditions(before, shown(updates, mask, wait), { resource, now }),
    inventory: pendingStatus.inventory ?? before.inventory,
    lastChange: pendingStatus.lastChange ? maskedChange(pendingStatus.lastChange, mask) : before.lastChange,
    lastHandledRetry: handledRetry,
    retained: retained.length > 0 ? retained : undefined,
    pendingApproval: wait?.approval?.pending,
    rollout: wait?.provisional ? before.rollout : rollout.status,
    upgradePath: observation.next.path,
    newerChartVersion: newerChartVersionOf(observation),
    ...operationFieldsOf(observation),
  };
  if (conflict) return { ...status, deployedRelease: undefined, inventory: undefined };
  if (!isDeleting(resource)) status.history = historyEntries(history, before.history, pendingStatus.changes);
  // These fields say which objects are the resource's own.
  return live && !awaitsAdoption(ownership)
    ? { ...status, ...deployedFields(live, observation.release, functionOutputsOf(observation)) }
    : status;
}

/** While the source has not answered, as after a restart, status keeps what it said. */
function newerChartVersionOf({ watchChart: { newestVersion }, next, status }: Observation): string | undefined {
  const allowed = next.path?.to ?? next.selection.inputs?.chartVersion;
  if (!newestVersion || !allowed) return status.newerChartVersion;
  return isBelow(allowed, newestVersion) ? newestVersion : undefined;
}

/** The conditions as a user may see them. A message is masked before it is cut, or half of a secret could remain. */
function shown(updates: ConditionUpdates, mask: Mask, wait: Hold | undefined): ConditionUpdates {
  const entries = Object.entries(updates).map(([type, update]) => {
    // The notes were masked when they were read, and a healthy release's message has only the operator's own words.
    if (!update || type === 'Deployed' || update.reason === 'Healthy') return [type, update];
    const command = wait && update.message === wait.message ? wait.approval?.command : undefined;
    const message = [shorten(mask(update.message ?? ''), MAX_MESSAGE_LENGTH), command].filter(Boolean).join(' ');
    const reason = OWN_CONDITIONS.includes(type) ? update.reason : mask(update.reason ?? '');
    return [type, { ...update, reason, message }];
  });
  return Object.fromEntries(entries) as ConditionUpdates;
}

/** The status after a reconcile that has ended with an error. `observed` is what it would be without that error. */
export function statusWithError(
  before: ResourceStatus,
  { message, observed }: { message: string; observed?: ResourceStatus },
  at: { resource: Resource; now: number },
): ResourceStatus {
  const error: Explanation = { reason: 'ReconcileError', message };
  const found = (type: string): ConditionUpdates[string] => findCondition(observed, type);
  const updates: ConditionUpdates = {
    ...(observed && Object.fromEntries(OWN_CONDITIONS.map((type) => [type, found(type)]))),
    Irreconcilable: trueCondition(error),
    ...kstatusConditions({ ...error, stalled: found('Stalled') as Explanation | undefined }),
    Available: observed ? found('Available') : { status: 'Unknown', ...error },
  };
  return {
    ...(observed ?? before),
    observedGeneration: at.resource.metadata.generation,
    conditions: withConditions(before, updates, at),
  };
}

/** Whether the running revision's workloads are healthy. Nothing else counts: no wait, no failed change, no Job or test. */
function availabilityOf(observation: Observation): ConditionUpdates[string] {
  const { live, resource, ownership, history } = observation;
  if (isDeleting(resource) || ownership.type === 'conflict') return undefined;
  if (!live && lastGoodOf(history))
    return { status: 'Unknown', reason: 'ReleaseTooLarge', message: 'The release record cannot be read' };
  if (!live) return { status: 'False', reason: 'NotDeployed', message: 'No revision has been deployed' };
  const down = stayedDownRunsOf(observation).flatMap(({ scaled = [] }) => scaled);
  if (down.length > 0)
    return {
      status: 'False',
      reason: 'Unhealthy',
      message: `A failed operation has left ${describeAll(down)} scaled down`,
    };
  const reports = workloadProblemsOf(live);
  const message = describeHealthProblems({ reports });
  if (!message) return { status: 'True', reason: 'Healthy' };
  return reports.every(({ isUnread }) => isUnread)
    ? { status: 'Unknown', reason: 'ReconcileError', message }
    : { status: 'False', reason: 'Unhealthy', message };
}

/**
 * Right after a restart the chart or the rollout is not known yet, so a failure that status shows cannot be confirmed.
 * Writing status then would clear that failure, only to bring it back a moment later.
 */
export function shouldKeepStatus(observation: Observation, action: WaitAction): boolean {
  const { status, resource } = observation;
  if (!action.wait?.provisional || status.observedGeneration !== resource.metadata.generation) return false;
  const { failure, stalled } = readinessOf(observation, action);
  const wouldClear = (type: string, next: Explanation | undefined): boolean => !next && !!findCondition(status, type);
  return wouldClear('ReleaseFailed', failure) || wouldClear('Stalled', stalled);
}

function deployedFields({ deployed, outputs }: LiveRelease, release: ReleaseId, computed: JsonObject): ResourceStatus {
  const { name: chart, version: chartVersion, appVersion } = deployed.chart;
  const found = [...outputs].flatMap(([key, { value }]) => (value === undefined ? [] : [[key, value] as const]));
  found.push(...Object.entries(computed));
  const { revision, manifest } = deployed;
  return {
    deployedRelease: { ...release, revision, chart, chartVersion, appVersion, manifest },
    inventory: [
      ...deployed.objects.map(({ ref, jobFailure }) =>
        jobFailure ? { ...ref, failure: shorten(deployed.mask(jobFailure), MAX_ERROR_LENGTH) } : ref,
      ),
      ...deployed.hooks,
    ],
    outputs: found.length > 0 ? maskScalars(Object.fromEntries(found), deployed.mask) : undefined,
  };
}

/** The conditions that kstatus, and so Flux and Argo CD, read to tell whether a resource is done. */
function kstatusConditions({ reason, message, stalled }: Omit<Readiness, 'state'>): ConditionUpdates {
  const isReconciling = !stalled && !NOT_RECONCILING.includes(reason);
  return {
    Ready: { status: reason === 'Healthy' ? 'True' : 'False', reason, message },
    Reconciling: trueCondition(isReconciling ? { reason, message } : undefined),
    Stalled: trueCondition(stalled),
  };
}

function deployedCondition({ live, status, history, ownership }: Observation): ConditionUpdates[string] {
  if (!live) return ownership.type === 'conflict' ? undefined : findCondition(status, 'Deployed');
  const hasPredecessor = history.some(({ number, status }) => number < live.deployed.revision && status !== 'failed');
  const isInstall = !hasPredecessor && history[0]?.number === 1;
  return trueCondition({ reason: isInstall ? 'InstallSuccessful' : 'UpgradeSuccessful', message: live.deployed.notes });
}

/** ReleaseFailed uses only the three reasons that it has under Operator SDK. Ready carries the more exact one. */
function asSdkFailure({ reason, message }: Explanation, { live }: Observation): Explanation {
  if (reason === 'UninstallError') return { reason, message };
  return { reason: live ? 'UpgradeError' : 'InstallError', message };
}

function trueCondition(explanation: Explanation | undefined): ConditionUpdates[string] {
  return explanation && { status: 'True', reason: explanation.reason, message: explanation.message };
}

/** Sets or removes the conditions in `updates`, and keeps those of other types. */
function withConditions(
  before: ResourceStatus,
  updates: ConditionUpdates,
  at: { resource: Resource; now: number },
): Condition[] {
  const observedGeneration = at.resource.metadata.generation;
  const ours = Object.entries(updates).flatMap(([type, update]): Condition[] => {
    if (!update) return [];
    const { status, reason, message } = update;
    const earlier = findCondition(before, type);
    const lastTransitionTime = (earlier?.status === status && earlier.lastTransitionTime) || timestamp(at.now);
    return [{ type, status, reason, message: message || undefined, observedGeneration, lastTransitionTime }];
  });
  return [...ours, ...(before.conditions ?? []).filter(({ type }) => !(type in updates))];
}

/** Newest first. What a revision changed is known only when we make it, so it is carried over from the last status. */
function historyEntries(
  history: History,
  before: HistoryEntry[] = [],
  changes: Record<number, string[]> = {},
): HistoryEntry[] | undefined {
  const entries = history.slice(-MAX_HISTORY_ENTRIES).map((revision): HistoryEntry => {
    const { number, status, createdAt, inputs } = revision;
    const time = timestamp(createdAt);
    const known = before.find((entry) => entry.revision === number && entry.time === time);
    return {
      revision: number,
      action: historyActionOf(revision),
      status,
      time,
      chartVersion: inputs?.chartVersion || undefined,
      changed: changes[number] ?? known?.changed,
    };
  });
  return entries.length > 0 ? entries.reverse() : undefined;
}

function historyActionOf({ origin, number }: Revision): HistoryEntry['action'] {
  if (origin === 'foreign') return 'manual';
  if (origin === 'rollback') return 'rollback';
  return number === 1 ? 'install' : 'upgrade';
}
