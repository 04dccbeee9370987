import type { Failure, ResourceStatus } from '../../api/status.ts';
import { canonicalJson } from '../../formats/json.ts';
import type { FunctionAction } from '../../functions/decide-calls.ts';
import type { ActionResult } from '../../release/action.ts';
import { countFailure, rolloutFailureOf } from '../../release/failure.ts';
import { isInSync, type Observation } from '../../release/observation.ts';
import type { ResourceState } from '../../release/state.ts';
import { rowOf, type Action } from '../actions/table.ts';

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
  /** A reconcile has ended with an error. */
  | { type: 'error'; now: number }
  | { type: 'event-recorded'; reason: string; message: string };

export function nextState(state: ResourceState, update: StateUpdate): ResourceState {
  switch (update.type) {
    case 'observed':
      return afterObservation(state, update.observation, update.historyIsStale);
    case 'action-started':
      return beforeAction(state, update.action);
    case 'action-finished': {
      const handledRetry = rowOf(update.action).renders
        ? (update.observation.annotations.retry ?? '')
        : state.handledRetry;
      return withFailures(withResult({ ...state, handledRetry }, update.result), update);
    }
    case 'idle':
      return { ...(hasConverged(update.observation) ? withoutFailures(state) : state), failingSince: undefined };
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
      return { ...state, pendingStatus: { ...state.pendingStatus, changes: undefined, lastChange: undefined } };
    case 'error':
      return { ...state, failingSince: state.failingSince ?? update.now };
    case 'event-recorded':
      return { ...state, lastEvents: { ...state.lastEvents, [update.reason]: update.message } };
  }
}

function afterObservation(state: ResourceState, observation: Observation, historyIsStale: boolean): ResourceState {
  const { live, own, kept, rolloutFailure, retained, runs } = observation;
  const readings = [own, kept?.own].flatMap((each) => (each && 'sources' in each ? [each.sources] : []));
  const sources = own ? new Map(readings.flatMap((each) => [...each])) : state.cache.sources;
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

/** Writes are noted before they are made, because one whose answer is lost may still have happened. */
function beforeAction(state: ResourceState, action: Action): ResourceState {
  const { records, changedRuns } = rowOf(action);
  const uncachedRuns = changedRuns ? [...(state.uncachedRuns ?? []), ...changedRuns(action)] : state.uncachedRuns;
  // No decision depends on a pruned record, so it does not matter if the cache shows it a moment longer.
  if (records === 'prunes') return { ...state, isPruningDue: false };
  if (!records) return { ...state, uncachedRuns };
  const isPruningDue = state.isPruningDue || records === 'adds';
  return { ...state, uncachedRuns, isPruningDue, historyIsStale: true, expectedRevision: undefined };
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
    expectedRecord: result.deployedRecord && { record: result.deployedRecord, keepsAllData: result.keepsAllData },
    cache: { ...cache, deployed: cache.deployed && { ...cache.deployed, ...result.deployed } },
    pendingStatus: {
      inventory: result.inventory ?? pendingStatus.inventory,
      changes: changes ? { ...pendingStatus.changes, [changes.revision]: changes.paths } : pendingStatus.changes,
      lastChange: result.lastChange ?? pendingStatus.lastChange,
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

  switch (rowOf(action).failsAs) {
    case 'uninstall':
      return { ...state, uninstallFailure: counted(state.uninstallFailure, attempts.uninstall) };
    case 'rollback': {
      const rollbackFailure = counted(state.failures.rollbackFailure, attempts.rollback);
      return { ...state, failures: { ...state.failures, rollbackFailure } };
    }
    case 'function': {
      const { name, attempt } = action as FunctionAction;
      const failure = counted(state.functionFailures?.[name], attempt);
      // The informer cache may not show the new answer yet, so it is read from the API server.
      const cache = { ...state.cache, answers: undefined };
      return { ...state, cache, functionFailures: { ...state.functionFailures, [name]: failure } };
    }
    case 'health check':
      return withDeployFailure(state, observation, counted(state.failures.lastFailure, attempts.healthCheck));
    case 'deploy': {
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
