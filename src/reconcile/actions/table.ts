// An action changes the cluster and returns an ActionResult. It writes no status, posts no event and changes nothing that
// the operator remembers: the loop does that. All that the loop knows about a type of action is its row below.
import type { Explanation } from '../../api/reasons.ts';
import type { ObjectRef } from '../../api/status.ts';
import type { ActionInput } from '../../context/action-input.ts';
import type { DataAction } from '../../data/decide-data.ts';
import { expandClaims } from '../../data/expand-claims.ts';
import { generateValues } from '../../data/generate-values.ts';
import { handleLeftovers } from '../../data/leftovers.ts';
import { recreateData } from '../../data/missing.ts';
import { callFunction } from '../../functions/call-function.ts';
import type { FunctionAction } from '../../functions/decide-calls.ts';
import { healthCheckLabels, inputLabels, type Inputs, type Revision } from '../../helm/revision.ts';
import type { UnreadyPod } from '../../objects/pods.ts';
import type { ObjectReport } from '../../objects/tracked-object.ts';
import { markTested, startTest } from '../../operations/chart-tests.ts';
import { keepDown } from '../../operations/keep-down.ts';
import { takeBackRecords } from '../../operations/record-actions.ts';
import type { OperationAction } from '../../operations/rules/action.ts';
import { createRuns, pruneRuns, startRun } from '../../operations/run-actions.ts';
import type { ActionResult, Work } from '../../release/action.ts';
import type { LiveRelease } from '../../release/observation.ts';
import { failHealthCheck } from '../rules/health-check.ts';
import { adopt } from './adopt.ts';
import { addFinalizer, removeFinalizer } from './finalizer.ts';
import { install } from './install.ts';
import { orphan } from './orphan.ts';
import { renderAgain } from './render-again.ts';
import { repair, repairAll, setHookOwners } from './repair.ts';
import { replacePod } from './replace-pod.ts';
import { rollback } from './rollback.ts';
import { uninstall } from './uninstall.ts';
import { unlock } from './unlock.ts';
import { upgrade } from './upgrade.ts';

/** One step towards the desired release. */
export type Action =
  | { type: 'add-finalizer' }
  | { type: 'remove-finalizer' }
  /** Label a release that somebody else made as ours. */
  | { type: 'adopt'; revision: Revision }
  /** Mark a revision as failed that a crashed helm process left pending. */
  | { type: 'unlock'; revision: Revision }
  /** Delete release records to keep within `maxHistory`. */
  | { type: 'prune-history'; revisions: Revision[] }
  | { type: 'install' }
  | { type: 'upgrade' }
  /** Find out whether an upgrade with the same inputs would change anything. */
  | { type: 'render-again'; live: LiveRelease }
  | { type: 'rollback'; to: Revision }
  /** Record that an upgrade did not become healthy within the timeout. */
  | { type: 'fail-health-check'; revision: Revision }
  /** Record that an upgrade has been seen healthy. */
  | { type: 'mark-verified'; revision: Revision }
  /** Update a record's labels when the same values now come from another layer or source. */
  | { type: 'relabel'; revision: Revision; inputs: Inputs }
  /** Restore drifted objects, and correct their owner references. */
  | { type: 'repair'; live: LiveRelease; reports: ObjectReport[] }
  /** Take the resource's owner reference off objects that must outlive it. */
  | { type: 'remove-owner-references'; live: LiveRelease; reports: ObjectReport[] }
  /** Add or remove the resource's owner reference on the objects that hooks made. */
  | { type: 'set-hook-owners'; live: LiveRelease }
  /** Delete a pod that blocks its StatefulSet. */
  | { type: 'replace-pod'; live: LiveRelease; pod: UnreadyPod; of: ObjectRef }
  /** Leave the release of a deleted resource running. */
  | { type: 'orphan' }
  | { type: 'uninstall' }
  | DataAction
  | OperationAction
  | FunctionAction;

interface Row<Type> {
  run: (input: ActionInput, action: Type) => Promise<ActionResult | void> | ActionResult;
  /** A hold that stops one of these stops the action. */
  work?: Work[];
  /** It starts a process, and so needs a helm slot. */
  needsSlot?: true;
  /** What it does to the release records, whose informer cache then lags. With `adds`, they may be over their limit. */
  records?: 'changes' | 'adds' | 'prunes';
  /** The names of the runs that it changes, whose informer cache then lags. */
  changedRuns?: (action: Type) => string[];
  /** Which failures it counts towards. */
  failsAs?: 'deploy' | 'health check' | 'rollback' | 'uninstall' | 'function';
  /** What Ready says if it takes long. Without this, status stays as it is meanwhile. */
  progress?: Explanation;
  /** One such action follows every edit of a spec, so it comes with the warnings about that spec. */
  appliesSpec?: true;
  /** It renders the chart, which is what the `retry` annotation asks for. */
  renders?: true;
  /** If it throws, the reconcile goes on with the other actions, and reports the error at its end. */
  failsAlone?: true;
  /** The operations that come `before` this change run first. */
  followsRuns?: true;
}

const DEPLOYS = { work: ['deploy'], needsSlot: true, failsAs: 'deploy', renders: true } satisfies Partial<Row<Action>>;

const ACTIONS: { [Type in Action['type']]: Row<Action & { type: Type }> } = {
  'add-finalizer': { run: (input) => takeBackRecords(input).then(() => addFinalizer(input.context)) },
  'remove-finalizer': { run: ({ context }) => removeFinalizer(context), records: 'changes' },
  adopt: {
    ...DEPLOYS,
    run: adopt,
    work: ['upkeep'],
    records: 'changes',
    progress: { reason: 'Progressing', message: 'Taking the release over' },
  },
  unlock: { run: unlock, work: ['upkeep'], records: 'changes' },
  'prune-history': {
    async run({ context }, { revisions }) {
      for (const revision of revisions) await context.services.records.delete(revision);
    },
    work: ['upkeep'],
    records: 'prunes',
    failsAlone: true,
  },
  install: {
    ...DEPLOYS,
    run: install,
    records: 'adds',
    appliesSpec: true,
    progress: { reason: 'Installing', message: 'Helm is installing the release' },
  },
  upgrade: {
    ...DEPLOYS,
    run: upgrade,
    records: 'adds',
    appliesSpec: true,
    followsRuns: true,
    progress: { reason: 'Upgrading', message: 'Helm is upgrading the release' },
  },
  'render-again': {
    run: renderAgain,
    work: ['deploy'],
    needsSlot: true,
    records: 'changes',
    renders: true,
    failsAlone: true,
  },
  rollback: {
    run: rollback,
    work: ['rollback'],
    needsSlot: true,
    records: 'adds',
    failsAs: 'rollback',
    progress: { reason: 'RollingBack', message: 'Helm is rolling the release back' },
  },
  'fail-health-check': {
    run: ({ observation }, { revision }) => failHealthCheck(observation, revision),
    work: ['upkeep', 'health'],
    records: 'changes',
    failsAs: 'health check',
  },
  'mark-verified': {
    run: ({ context }, { revision }) => context.services.records.relabel(revision, healthCheckLabels(undefined)),
    work: ['health'],
    records: 'adds',
  },
  relabel: {
    run: ({ context }, { revision, inputs }) => context.services.records.relabel(revision, inputLabels(inputs)),
    work: ['upkeep'],
    records: 'changes',
    appliesSpec: true,
  },
  repair: { run: repair, work: ['upkeep'], failsAlone: true },
  // No hold stops these two, because a foreground deletion removes dependents before our finalizer runs.
  'remove-owner-references': { run: repairAll, failsAlone: true },
  'set-hook-owners': { run: setHookOwners, failsAlone: true },
  'replace-pod': { run: replacePod, work: ['upkeep', 'health'], failsAlone: true },
  orphan: { run: orphan, work: ['deletion'], records: 'changes' },
  uninstall: {
    run: uninstall,
    work: ['deletion'],
    needsSlot: true,
    records: 'changes',
    failsAs: 'uninstall',
    followsRuns: true,
    progress: { reason: 'Uninstalling', message: 'The release is being uninstalled' },
  },

  'handle-leftovers': { run: handleLeftovers, work: ['upkeep'], failsAlone: true },
  'expand-claims': { run: expandClaims, work: ['upkeep'], failsAlone: true },
  'recreate-data': { run: recreateData, work: ['upkeep'], records: 'changes', failsAlone: true },
  'generate-values': { ...DEPLOYS, run: generateValues },

  'start-test': { run: startTest, work: ['upkeep', 'health'], failsAlone: true },
  'mark-tested': { run: markTested, work: ['upkeep', 'health'], records: 'changes', failsAlone: true },
  'create-runs': { run: createRuns, records: 'changes', changedRuns: ({ runs }) => runs.map(({ name }) => name) },
  'start-run': { run: startRun, changedRuns: ({ run }) => [run.name] },
  'keep-down': { run: keepDown, changedRuns: ({ name }) => [name] },
  'prune-runs': { run: pruneRuns, changedRuns: ({ runs }) => runs.map(({ name }) => name) },

  'call-function': { run: callFunction, work: ['upkeep'], needsSlot: true, failsAs: 'function' },
};

export function rowOf(action: Action): Row<Action> {
  return ACTIONS[action.type] as Row<Action>;
}
