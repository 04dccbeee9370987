// How runs make a release wait.
import type { Wait } from '../../api/reasons.ts';
import { LOG_INTRODUCTION } from '../../api/runs.ts';
import { lastGoodOf } from '../../helm/history.ts';
import { describeAll } from '../../objects/manifest.ts';
import type { Hold, HoldInput, Work } from '../../release/action.ts';
import type { RunSummary } from '../../release/feature-facts.ts';
import type { Facts } from '../../release/observation.ts';
import type { NewRun } from './action.ts';
import { afterRunOf } from './after.ts';
import { openRunsOf } from './before.ts';
import { dueRunsOf } from './decide-runs.ts';
import { runningRunOf, stayedDownOf } from './run-summary.ts';

const HELM_WORK: Work[] = ['deploy', 'rollback', 'deletion'];

/** A run under way, or one that has failed and left workloads scaled down. */
export function runHold(input: HoldInput): Hold | undefined {
  const [running, stayedDown] = [runningRunOf(input), stayedDownOf(input)];
  // A rollout may go on with other releases meanwhile, unless the run is a part of this one's upgrade.
  const blocksRollout = !!stayedDown || !running?.trigger?.startsWith('before');
  // While a run has scaled or restarted workloads, their health says nothing about the revision.
  if (running && !running.isDisruptive && !stayedDown)
    return { ...runningWait(running), blocksReady: afterRunOf(input) !== undefined, blocksRollout, stops: HELM_WORK };
  if (running) return { ...runningWait(running), blocksReady: true, blocksRollout, stops: [...HELM_WORK, 'health'] };
  if (!stayedDown) return undefined;
  // An upgrade could not become healthy. Only a deletion that needs no run can do without them.
  const deletion: Work[] = openRunsOf(input).length > 0 ? ['deletion'] : [];
  // The operation cannot be run again without a release. The guard has the workloads installed as the run left them.
  if (!lastGoodOf(input.history)) return { ...stayedDownWait(stayedDown), stops: deletion };
  return { ...stayedDownWait(stayedDown), blocksRollout: true, stops: ['deploy', 'rollback', 'health', ...deletion] };
}

export function runBeforeHold(input: HoldInput): Hold | undefined {
  const open = openRunsOf(input);
  const [next] = open;
  const stops: Work[] = ['deploy', 'deletion'];
  const failed = open.find(({ found }) => found?.phase === 'Failed')?.found;
  if (failed) return { ...failedWait(failed), blocksRollout: true, stops };
  if (next?.found) return { ...runningWait(next.found), stops };
  return next && !input.runs?.isServed ? { ...missingCrdWait(input, next), stops } : undefined;
}

export function runCrdHold(input: HoldInput): Hold | undefined {
  const [due] = input.runs?.isServed === false ? (dueRunsOf(input)?.runs ?? []) : [];
  return due && { ...missingCrdWait(input, due), stops: [] };
}

function runningWait({ name, operation, phase }: RunSummary): Wait {
  const state = phase === 'Running' ? 'is running' : 'is about to start';
  return {
    reason: 'OperationRunning',
    message: `The operation ${operation} ${state} as ${name}. Changes to the release wait for it`,
  };
}

function stayedDownWait({ name, operation, scaled = [] }: Pick<RunSummary, 'name' | 'operation' | 'scaled'>): Wait {
  return {
    reason: 'OperationFailed',
    message: `The operation ${operation} failed in the run ${name}, and left ${describeAll(scaled)} scaled down. Run ${operation} again, or delete that run to scale back`,
    stalled: true,
  };
}

function missingCrdWait({ watch }: Facts, { operation }: NewRun): Wait {
  return {
    reason: 'OperationUnavailable',
    message: `The operation ${operation} is due, but the kind ${watch.kind}Operation is not installed. Run \`chartwright generate\`, and apply the CRDs and roles`,
  };
}

function failedWait({ name, operation, trigger = '', message = '' }: RunSummary): Wait {
  // The log of a Job is only for those who may read the run.
  const [cause] = message.split(LOG_INTRODUCTION);
  const change = trigger.endsWith('delete') ? 'deletion' : 'upgrade';
  const advice = `Set the annotation chartwright.io/retry to any new text to run it again, or chartwright.io/skip-before to ${name} to go on without it`;
  return {
    reason: 'OperationFailed',
    message: `The ${change} waits, because ${operation} failed in the run ${name}. ${advice}. ${cause}`.trim(),
    stalled: true,
  };
}
