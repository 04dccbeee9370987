import type {
  Failure,
  FailureStatus,
  InventoryEntry,
  ObjectRef,
  PendingApproval,
  ResourceStatus,
} from '../api/status.ts';
import { findCondition } from '../formats/conditions.ts';
import { canonicalJson } from '../formats/json.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { OutputValues } from '../objects/outputs.ts';
import type { SourceText } from '../values/sources.ts';
import type { Action, ActionResult } from './action.ts';
import { countFailure, rolloutFailureOf } from './failure.ts';
import type { FunctionFacts, FunctionFailures } from './functions/answers.ts';
import { functionInputOf } from './functions/input.ts';
import { isInSync, type DeployedRevision, type Observation } from './observation.ts';
import type { Resource } from './resource.ts';

/** Actions after which the release records are as they were, unless their result says otherwise. */
const LEAVES_RECORDS_ALONE: Action['type'][] = [
  'add-finalizer',
  'repair',
  'remove-owner-references',
  'set-hook-owners',
  'replace-pod',
  'remove-added-policy',
  'handle-leftovers',
  'expand-claims',
  'generate-values',
  'call-function',
  'start-test',
  'start-run',
  'prune-runs',
];
/** Actions after which the history may be over its limit. */
const ADDS_TO_HISTORY: Action['type'][] = ['install', 'upgrade', 'rollback', 'mark-verified'];

/**
 * What the operator remembers about one resource between reconciles. Losing it in a restart costs only time, because
 * all that matters is also in the cluster. It is never modified: `nextState` returns a new one.
 */
export interface ResourceState {
  /** The failures that status shows, or is about to show. */
  readonly failures: FailureStatus;
  /** An install or upgrade that changed nothing and is retried without limit. Counting these in status would cost a write a try. */
  readonly renderFailure?: Failure;
  readonly uninstallFailure?: Failure;
  readonly functionFailures?: FunctionFailures;
  readonly pendingApproval?: PendingApproval;
  readonly retained: ObjectRef[];
  /** The generation at which the release failed because of its own spec, and not because of a rollout. */
  readonly failedOnOwnSpecAt?: number;
  readonly isCleanedUp: boolean;
  readonly isPruningDue: boolean;
  /** The informer cache may not show our last change to the release records yet, so they are listed instead. */
  readonly historyIsStale: boolean;
  /** The revision that helm has just deployed. A cache that shows it is not stale. */
  readonly expectedRevision?: number;
  /** That revision's release record, as helm printed it. It is dropped after the next observation. */
  readonly expectedRecord?: ReleaseRecord;
  /** The runs that we have changed, and that are read from the API server until the informer cache shows the change. */
  readonly uncachedRuns?: string[];
  /** Kept from the last observation, so that nothing is read twice. */
  readonly cache: {
    deployed?: DeployedRevision;
    sources?: Map<string, SourceText>;
    outputs?: OutputValues;
    answers?: FunctionFacts;
  };
  /** What actions have found out for the next status write. */
  readonly pendingStatus: { inventory?: InventoryEntry[]; changes?: Record<number, string[]>; isUninstalled?: boolean };
  /** Set if the CRD's schema prunes status: what we wrote, and as canonical JSON what the API server kept of it. */
  readonly prunedStatus?: { written: ResourceStatus; stored: string };
  readonly statusWrittenAt: number;
  /** The last message of each event reason that must not repeat. */
  readonly lastEvents?: Record<string, string>;
}

/** Everything that can change a ResourceState. */
export type StateUpdate =
  | { type: 'observed'; observation: Observation; historyIsStale: boolean }
  | { type: 'action-started'; action: Action }
  | { type: 'action-finished'; action: Action; observation: Observation; result: ActionResult; now: number }
  /** The decision was to wait. */
  | { type: 'idle'; observation: Observation }
  | { type: 'status-written'; written: ResourceStatus; stored: ResourceStatus | undefined; now: number }
  /** Status says all that there is to say about the idle release. */
  | { type: 'status-current' }
  | { type: 'event-recorded'; reason: string; message: string };

/** The state of a resource that this process has not seen before, rebuilt from its status. */
export function initialState({ status }: Resource): ResourceState {
  const { lastFailure, rollbackFailure, rolloutFailure, pendingApproval, retained = [] } = status ?? {};
  const failed = findCondition(status, 'ReleaseFailed');
  const isRolloutToBlame = rolloutFailure !== undefined && !rolloutFailure.alreadyUnhealthy;
  return {
    failures: { lastFailure, rollbackFailure, rolloutFailure },
    failedOnOwnSpecAt: failed?.status === 'True' && !isRolloutToBlame ? failed.observedGeneration : undefined,
    pendingApproval,
    retained,
    isCleanedUp: false,
    isPruningDue: false,
    historyIsStale: false,
    cache: {},
    pendingStatus: {},
    statusWrittenAt: 0,
  };
}

export function nextState(state: ResourceState, update: StateUpdate): ResourceState {
  switch (update.type) {
    case 'observed':
      return afterObservation(state, update.observation, update.historyIsStale);
    case 'action-started':
      return beforeAction(withUncachedRuns(state, update.action), update.action);
    case 'action-finished':
      return withFailures(withResult(state, update.result), update);
    case 'idle':
      return hasConverged(update.observation) ? withoutFailures(state) : state;
    case 'status-written': {
      const { written, now } = update;
      const stored = canonicalJson(update.stored);
      const prunedStatus = stored === canonicalJson(written) ? undefined : { written, stored };
      return {
        ...state,
        prunedStatus,
        statusWrittenAt: now,
        pendingStatus: { ...state.pendingStatus, inventory: undefined },
      };
    }
    case 'status-current':
      return { ...state, pendingStatus: { ...state.pendingStatus, changes: undefined } };
    case 'event-recorded':
      return { ...state, lastEvents: { ...state.lastEvents, [update.reason]: update.message } };
  }
}

/** The resource's status, including the fields that its CRD pruned from our last write. */
export function statusOf({ status }: Resource, { prunedStatus }: ResourceState): ResourceStatus {
  return prunedStatus && prunedStatus.stored === canonicalJson(status) ? prunedStatus.written : (status ?? {});
}

function afterObservation(state: ResourceState, observation: Observation, historyIsStale: boolean): ResourceState {
  const { live, own, rolloutFailure, retained, runs } = observation;
  const sources = own?.sources ?? state.cache.sources;
  return {
    ...state,
    failures: { ...state.failures, rolloutFailure },
    retained,
    historyIsStale,
    expectedRevision: undefined,
    expectedRecord: undefined,
    uncachedRuns: runs?.uncached.length ? runs.uncached : undefined,
    cache: {
      deployed: live?.deployed ?? state.cache.deployed,
      // Most resources have neither, and an empty map for each of them adds up.
      sources: sources?.size ? sources : undefined,
      outputs: live?.outputs.size ? live.outputs : undefined,
      answers: observation.functions,
    },
  };
}

/** They are noted before the write, because a write whose answer is lost may still have happened. */
function withUncachedRuns(state: ResourceState, action: Action): ResourceState {
  const changed = 'run' in action ? [action.run] : 'runs' in action && action.runs;
  return changed
    ? { ...state, uncachedRuns: [...(state.uncachedRuns ?? []), ...changed.map(({ name }) => name)] }
    : state;
}

function beforeAction(state: ResourceState, action: Action): ResourceState {
  const { type } = action;
  if (LEAVES_RECORDS_ALONE.includes(type) || (type === 'create-runs' && !action.follow)) return state;
  // No decision depends on a pruned record, so it does not matter if the cache shows it a moment longer.
  if (type === 'prune-history') return { ...state, isPruningDue: false };
  const isPruningDue = state.isPruningDue || ADDS_TO_HISTORY.includes(type);
  return { ...state, isPruningDue, historyIsStale: true, expectedRevision: undefined };
}

function withResult(state: ResourceState, result: ActionResult): ResourceState {
  const { cache, pendingStatus } = state;
  const { changes } = result;
  return {
    ...state,
    pendingApproval: result.pendingApproval ?? state.pendingApproval,
    retained: result.retained ?? state.retained,
    isCleanedUp: result.isCleanedUp ?? state.isCleanedUp,
    historyIsStale: result.historyIsStale ?? state.historyIsStale,
    expectedRevision: result.deployedRevision,
    expectedRecord: result.deployedRecord,
    cache: { ...cache, deployed: cache.deployed && { ...cache.deployed, ...result.deployed } },
    pendingStatus: {
      inventory: result.inventory ?? pendingStatus.inventory,
      changes: changes ? { ...pendingStatus.changes, [changes.revision]: changes.paths } : pendingStatus.changes,
      isUninstalled: result.isUninstalled ?? pendingStatus.isUninstalled,
    },
  };
}

/** Counts the action's failure, or forgets the earlier one if it has succeeded. */
function withFailures(state: ResourceState, update: StateUpdate & { type: 'action-finished' }): ResourceState {
  const { action, observation, result, now } = update;
  const { attempts, resource } = observation;
  const counted = (before: Failure | undefined, attempt = ''): Failure | undefined =>
    result.failure &&
    countFailure(before, { ...result.failure, attempt, generation: resource.metadata.generation }, now);

  switch (action.type) {
    case 'uninstall':
      return { ...state, uninstallFailure: counted(state.uninstallFailure, attempts.uninstall) };
    case 'rollback': {
      const rollbackFailure = counted(state.failures.rollbackFailure, attempts.rollback);
      return { ...state, failures: { ...state.failures, rollbackFailure } };
    }
    case 'call-function': {
      const before = state.functionFailures?.[action.name];
      const failure = counted(before, functionInputOf(observation, action.name)?.digests.input);
      // The informer cache may not show the new answer yet, so it is read from the API server.
      const cache = { ...state.cache, answers: undefined };
      return { ...state, cache, functionFailures: { ...state.functionFailures, [action.name]: failure } };
    }
    case 'fail-health-check':
      return withDeployFailure(state, observation, counted(state.failures.lastFailure, attempts.healthCheck));
    case 'generate-values':
    case 'install':
    case 'upgrade':
    case 'adopt': {
      const before =
        result.failure && belongsInStatus(result.failure) ? state.failures.lastFailure : state.renderFailure;
      return withDeployFailure(state, observation, counted(before, attempts.deploy));
    }
    default:
      return state;
  }
}

function withDeployFailure(
  state: ResourceState,
  observation: Observation,
  failure: Failure | undefined,
): ResourceState {
  if (!failure) return { ...state, renderFailure: undefined };
  const { staged } = observation.rollout;
  const isStored = belongsInStatus(failure);
  const isRolloutToBlame = staged !== undefined && !staged.alreadyUnhealthy;
  return {
    ...state,
    renderFailure: isStored ? undefined : failure,
    failedOnOwnSpecAt: isRolloutToBlame ? state.failedOnOwnSpecAt : failure.generation,
    failures: {
      ...state.failures,
      lastFailure: isStored ? failure : state.failures.lastFailure,
      rolloutFailure: staged
        ? rolloutFailureOf(staged, failure, observation.annotations.retry)
        : state.failures.rolloutFailure,
    },
  };
}

/** These failures have a limited number of tries, which a restart must not reset. */
function belongsInStatus({ revision, cause }: Pick<Failure, 'revision' | 'cause'>): boolean {
  return revision !== undefined || cause === 'permanent';
}

/** The release is what it should be, has passed its health check, and nothing newer is waiting. */
function hasConverged(observation: Observation): boolean {
  return isInSync(observation) && !observation.history.at(-1)?.healthCheck && !observation.desired.wait;
}

function withoutFailures(state: ResourceState): ResourceState {
  const failures = { ...state.failures, lastFailure: undefined, rollbackFailure: undefined };
  return { ...state, failures, renderFailure: undefined, failedOnOwnSpecAt: undefined };
}
