import { findCondition, type Condition } from '../formats/conditions.ts';
import { valueAt } from '../formats/json.ts';
import { groupOf, type KubeObject } from '../kube/object.ts';

/** The problem of a running Job. inspect.ts uses it to tell whether a deleted Job had finished. */
export const UNFINISHED = 'has not finished';

const MANY_RESTARTS = 3;

/** Returns why the object is not healthy, as the end of a sentence that starts with its name, or undefined. */
type Rule = (object: KubeObject) => string | undefined;

/** By `group/Kind`. Other kinds are judged by their conditions. */
const RULES: Record<string, Rule> = {
  'apps/Deployment': deployment,
  'apps/StatefulSet': statefulSet,
  'apps/DaemonSet': daemonSet,
  'apps/ReplicaSet': (object) => tooFewReplicas(object, 'availableReplicas', replicasOf(object), 'available'),
  'batch/Job': job,
  '/Pod': pod,
  '/PersistentVolumeClaim': (object) => {
    const phase = textAt(object, 'status', 'phase') ?? 'Pending';
    return phase === 'Bound' ? undefined : `is ${phase}, not Bound`;
  },
  'apiextensions.k8s.io/CustomResourceDefinition': (object) =>
    isTrue(object, 'Established')
      ? undefined
      : explain('is not established', findCondition(object.status, 'NamesAccepted')),
};

/** Why the object is not healthy, or undefined when it is. A status of unknown shape is healthy. */
export function healthProblemOf(object: KubeObject): string | undefined {
  return jobFailureOf(object) ?? pendingChangeOf(object) ?? (ruleOf(object) ?? byConditions)(object);
}

/** Why the object's status does not describe it yet, or any more. */
export function pendingChangeOf(object: KubeObject): string | undefined {
  if (object.metadata.deletionTimestamp) return 'is being deleted';
  const observed = valueAt(object, ['status', 'observedGeneration']);
  const isBehind = typeof observed === 'number' && observed < (object.metadata.generation ?? 0);
  return isBehind ? 'has a change that is not yet observed' : undefined;
}

/** Whether the kind's health is known without a Ready condition. */
export function hasHealthRule(object: KubeObject): boolean {
  return ruleOf(object) !== undefined;
}

function ruleOf({ apiVersion, kind }: KubeObject): Rule | undefined {
  return RULES[`${groupOf(apiVersion)}/${kind}`];
}

/** Why a pod's containers do not run, where the pod gives a reason. */
export function podProblemOf(object: KubeObject): string | undefined {
  const { phase, reason, initContainerStatuses = [], containerStatuses = [] } = (object.status ?? {}) as PodStatus;
  for (const { name, state } of [...initContainerStatuses, ...containerStatuses]) {
    const failure = state?.waiting ?? (state?.terminated?.exitCode ? state.terminated : undefined);
    if (failure?.reason && !['ContainerCreating', 'PodInitializing'].includes(failure.reason)) {
      return `${failure.reason} in container ${name}${failure.message ? `: ${failure.message}` : ''}`;
    }
  }
  const scheduled = findCondition(object.status, 'PodScheduled');
  if (scheduled?.status === 'False') return [scheduled.reason, scheduled.message].filter(Boolean).join(': ');
  return phase === 'Failed' ? (reason ?? 'Failed') : undefined;
}

/** Whether a pod that is not ready keeps restarting, lacks a working node, or runs without ever having failed. */
export function unreadyStateOf(pod: KubeObject): 'restarting' | 'withoutNode' | 'running' | undefined {
  const { initContainerStatuses = [], containerStatuses = [] } = (pod.status ?? {}) as PodStatus;
  const containers = [...initContainerStatuses, ...containerStatuses];
  // When a node stops answering, Kubernetes changes only the pod's own Ready condition.
  if (findCondition(pod.status, 'PodScheduled')?.status === 'False' || isTrue(pod, 'ContainersReady'))
    return 'withoutNode';
  const restarts = Math.max(0, ...containers.map(({ restartCount = 0 }) => restartCount));
  if (restarts >= MANY_RESTARTS || containers.some(({ state }) => state?.waiting?.reason === 'CrashLoopBackOff'))
    return 'restarting';
  return restarts === 0 && !podProblemOf(pod) && containers.some(({ state }) => state?.running) ? 'running' : undefined;
}

interface ContainerState {
  reason?: string;
  message?: string;
  exitCode?: number;
}

interface ContainerStatus {
  name: string;
  restartCount?: number;
  state?: { running?: object; waiting?: ContainerState; terminated?: ContainerState };
}

interface PodStatus {
  phase?: string;
  reason?: string;
  initContainerStatuses?: ContainerStatus[];
  containerStatuses?: ContainerStatus[];
}

function deployment(object: KubeObject): string | undefined {
  const wanted = replicasOf(object);
  // Kubernetes starts no new pod template then, so only the pods that it has can be judged.
  if (isPaused(object)) {
    const problem = tooFewReplicas(
      object,
      'availableReplicas',
      Math.min(wanted, count(object, 'replicas')),
      'available',
    );
    return problem && `is paused, and ${problem}`;
  }
  const progressing = findCondition(object.status, 'Progressing');
  if (progressing?.reason === 'ProgressDeadlineExceeded') return 'has passed its progress deadline';
  if (isTrue(object, 'ReplicaFailure'))
    return explain('cannot create pods', findCondition(object.status, 'ReplicaFailure'));
  return (
    tooFewReplicas(object, 'updatedReplicas', wanted, 'updated') ??
    (count(object, 'replicas') > wanted ? 'still has old replicas' : undefined) ??
    tooFewReplicas(object, 'availableReplicas', wanted, 'available')
  );
}

function statefulSet(object: KubeObject): string | undefined {
  const wanted = replicasOf(object);
  const partition = Number(valueAt(object, ['spec', 'updateStrategy', 'rollingUpdate', 'partition']) ?? 0);
  const rolls = textAt(object, 'spec', 'updateStrategy', 'type') !== 'OnDelete';
  return (
    tooFewReplicas(object, 'readyReplicas', wanted, 'ready') ??
    (rolls ? tooFewReplicas(object, 'updatedReplicas', wanted - partition, 'updated') : undefined) ??
    (count(object, 'replicas') > wanted ? 'still has old replicas' : undefined)
  );
}

function daemonSet(object: KubeObject): string | undefined {
  if (count(object, 'observedGeneration') === 0) return 'is not yet observed';
  const wanted = count(object, 'desiredNumberScheduled');
  const rolls = textAt(object, 'spec', 'updateStrategy', 'type') !== 'OnDelete';
  return (
    (rolls ? tooFewReplicas(object, 'updatedNumberScheduled', wanted, 'updated') : undefined) ??
    tooFewReplicas(object, 'numberAvailable', wanted, 'available')
  );
}

/** It holds for good, also while the Job is being deleted. */
export function jobFailureOf(object: KubeObject): string | undefined {
  const hasFailed = ruleOf(object) === job && isTrue(object, 'Failed');
  return hasFailed ? explain('has failed', findCondition(object.status, 'Failed')) : undefined;
}

export function isPaused(object: KubeObject): boolean {
  return ruleOf(object) === deployment && valueAt(object, ['spec', 'paused']) === true;
}

function job(object: KubeObject): string | undefined {
  return isTrue(object, 'Complete') || isTrue(object, 'Suspended') ? undefined : UNFINISHED;
}

function pod(object: KubeObject): string | undefined {
  if (textAt(object, 'status', 'phase') === 'Succeeded' || isTrue(object, 'Ready')) return undefined;
  const cause = podProblemOf(object);
  return cause ? `is not ready: ${cause}` : 'is not ready';
}

function byConditions(object: KubeObject): string | undefined {
  if (isTrue(object, 'Stalled')) return explain('is stalled', findCondition(object.status, 'Stalled'));
  const ready = findCondition(object.status, 'Ready');
  if (ready?.status === 'False' || ready?.status === 'Unknown') return explain('is not ready', ready);
  if ((ready?.observedGeneration ?? Infinity) < (object.metadata.generation ?? 0))
    return 'has a change that is not yet observed';
  return isTrue(object, 'Reconciling')
    ? explain('is reconciling', findCondition(object.status, 'Reconciling'))
    : undefined;
}

function tooFewReplicas(object: KubeObject, field: string, wanted: number, state: string): string | undefined {
  return count(object, field) < wanted ? `has ${count(object, field)} of ${wanted} replicas ${state}` : undefined;
}

function explain(problem: string, condition: Condition | undefined): string {
  return [problem, condition?.message || condition?.reason].filter(Boolean).join(': ');
}

export function isTrue(object: KubeObject, type: string): boolean {
  return findCondition(object.status, type)?.status === 'True';
}

function replicasOf(object: KubeObject): number {
  return Number(valueAt(object, ['spec', 'replicas']) ?? 1);
}

function count(object: KubeObject, field: string): number {
  return Number(valueAt(object, ['status', field]) ?? 0);
}

function textAt(object: KubeObject, ...path: string[]): string | undefined {
  return valueAt(object, path) as string | undefined;
}

/** Whether objects of this kind keep pods running. */
export function isWorkloadKind({ apiVersion, kind }: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return groupOf(apiVersion) === 'apps' || (apiVersion === 'v1' && kind === 'Pod');
}
