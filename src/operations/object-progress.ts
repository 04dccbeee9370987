// Whether an object that a step has made is done. An empty status is healthy in a release, but proves nothing here: the
// controller of a backup may not even have seen it.
import { findCondition, type Condition } from '../formats/conditions.ts';
import { valueAt } from '../formats/json.ts';
import { isCustom, type KubeObject } from '../kube/object.ts';
import { judge } from '../objects/health-rules.ts';
import { healthProblemOf, isTrue, pendingChangeOf } from '../objects/health.ts';
import type { HealthRule } from '../watches/health-rules.ts';
import { completionOf } from './jobs.ts';

const SNAPSHOT_KINDS = ['VolumeSnapshot', 'VolumeGroupSnapshot'];
const COMPLETION_TYPES = ['Complete', 'Completed', 'Succeeded'];

/** `problem` is the end of a sentence that starts with the object's name. Without one, the object is done. */
export interface Progress {
  problem?: string;
  /** Waiting will not help. */
  hasFailed?: boolean;
}

export async function progressOf(object: KubeObject, rule?: HealthRule): Promise<Progress> {
  const completion = completionOf(object);
  if (completion?.phase === 'Failed') return { problem: `failed: ${completion.cause}`, hasFailed: true };
  if (completion) return completion.phase === 'Succeeded' ? {} : { problem: 'has not finished' };
  if (rule?.ignore) return {};
  const { healthProblem, hasFailed } = rule ? await judge(object, rule) : {};
  if (healthProblem || rule?.healthy !== undefined) return { problem: healthProblem, hasFailed };
  if (SNAPSHOT_KINDS.includes(object.kind)) return snapshotProgressOf(object);
  return isCustom(object) ? customProgressOf(object) : { problem: healthProblemOf(object) };
}

/** The same for a workload that is scaled to zero. Controllers leave a count of zero out of status. */
export function stopProgressOf(workload: KubeObject): Progress {
  const { replicas, observedGeneration } = (workload.status ?? {}) as {
    replicas?: number;
    observedGeneration?: number;
  };
  if (replicas) return { problem: 'still has pods' };
  const isObserved =
    observedGeneration === undefined ? replicas === 0 : observedGeneration >= (workload.metadata.generation ?? 0);
  return isObserved ? {} : { problem: 'has not reported that its pods are gone' };
}

/** Why a new pod template would not restart the workload's pods, although it would go on looking healthy. */
export function restartProblemOf(workload: KubeObject): string | undefined {
  if (!valueAt(workload, ['spec', 'template'])) return 'has no pod template';
  const isManual = valueAt(workload, ['spec', 'updateStrategy', 'type']) === 'OnDelete';
  return isManual ? 'has the update strategy OnDelete' : undefined;
}

/** Whether the operator can only guess how the object's kind reports that it is done. */
export function needsHealthRule(object: KubeObject, rule?: HealthRule): boolean {
  return isCustom(object) && !SNAPSHOT_KINDS.includes(object.kind) && !rule?.ignore && rule?.healthy === undefined;
}

/** The snapshot controller tries again after an error, and clears it if that works. */
function snapshotProgressOf(snapshot: KubeObject): Progress {
  if (valueAt(snapshot, ['status', 'readyToUse']) === true) return {};
  const error = valueAt(snapshot, ['status', 'error', 'message']);
  return { problem: typeof error === 'string' ? `is not ready to use: ${error}` : 'is not ready to use' };
}

function customProgressOf(object: KubeObject): Progress {
  const pending = pendingChangeOf(object);
  if (pending) return { problem: pending };
  const given = valueAt(object, ['status', 'phase']);
  const phase = typeof given === 'string' ? given : '';
  const completion = COMPLETION_TYPES.map((type) => findCondition(object.status, type)).find(Boolean);
  const failure = isTrue(object, 'Failed') ? findCondition(object.status, 'Failed') : undefined;
  if (failure) return { problem: `failed${causeIn(failure)}`, hasFailed: true };
  if (/failed/i.test(phase)) return { problem: `has the phase ${phase}`, hasFailed: true };
  if (completion?.status === 'True') {
    // Some controllers complete an object whatever the outcome, and give that as the reason.
    return /failed/i.test(completion.reason ?? '') ? { problem: `failed${causeIn(completion)}`, hasFailed: true } : {};
  }
  if (completion) return { problem: `has not finished${causeIn(completion)}` };
  if (/^(completed?|succeeded)$/i.test(phase)) return {};
  // Ready may only mean that the work has been accepted.
  if (isTrue(object, 'Progressing') || isTrue(object, 'Running')) return { problem: 'has not finished' };
  const problem = healthProblemOf(object);
  if (problem || isTrue(object, 'Ready')) return { problem };
  const state = phase ? `has the phase ${phase}` : 'has not reported that it is done';
  return { problem: `${state}. If its kind shows that in another way, add a rule to health in watches.yaml` };
}

function causeIn({ reason, message }: Condition): string {
  return message || reason ? `: ${message || reason}` : '';
}
