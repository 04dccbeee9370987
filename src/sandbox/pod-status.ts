import { parseDuration } from '../formats/duration.ts';
import type { KubeObject } from '../kube/object.ts';

const OUTCOME = 'sandbox.chartwright.io/outcome';
const DELAY = 'sandbox.chartwright.io/delay';
const REQUESTS = ['ImagePullBackOff', 'CrashLoopBackOff', 'Failed', 'Hang'] as const;
const LONGEST_DELAY_MS = 24 * 3_600_000;

/** A request that cannot be understood shows as `CreateContainerConfigError`, where kubectl reports it. */
export type Outcome = (typeof REQUESTS)[number] | 'Ready' | 'Succeeded' | 'CreateContainerConfigError';

interface Container {
  name: string;
  image: string;
}

export interface Pod extends KubeObject {
  spec: {
    nodeName?: string;
    restartPolicy: string;
    containers: Container[];
    initContainers?: Container[];
    volumes?: { persistentVolumeClaim?: unknown }[];
  };
  status: {
    phase: string;
    startTime?: string;
    containerStatuses?: { ready: boolean; state: { waiting?: { reason: string } } }[];
  };
}

/** What the pod's annotations and images ask for, and after how many milliseconds. */
export function outcomeOf({ metadata, spec }: Pod): { outcome: Outcome; delay: number } {
  const { [OUTCOME]: text = '', [DELAY]: delayText } = metadata.annotations ?? {};
  const asked = REQUESTS.find((request) => request.toLowerCase() === text.toLowerCase());
  const delay = parseDuration(delayText || '0') ?? Infinity;
  if ((text && !asked) || delay > LONGEST_DELAY_MS) return { outcome: 'CreateContainerConfigError', delay: 0 };

  const restarts = spec.restartPolicy === 'Always';
  // A kubelet restarts such a pod's containers for ever. Failing it would have its owner replace it without pause.
  if (asked === 'Failed' && restarts) return { outcome: 'CrashLoopBackOff', delay };
  if (asked) return { outcome: asked, delay };
  if ([...spec.containers, ...(spec.initContainers ?? [])].some(({ image }) => /:[^/]*missing[^/]*$/.test(image))) {
    return { outcome: 'ImagePullBackOff', delay };
  }
  return { outcome: restarts ? 'Ready' : 'Succeeded', delay };
}

/** The outcome that the pod's status shows now. */
export function shownOutcome({ status }: Pod): string | undefined {
  if (status.phase === 'Succeeded' || status.phase === 'Failed') return status.phase;
  const [container] = status.containerStatuses ?? [];
  return container && (container.state.waiting?.reason ?? (container.ready ? 'Ready' : 'Hang'));
}

export function podStatus(pod: Pod, outcome: Outcome): object {
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const ready = outcome === 'Ready';
  const condition = (type: string, holds: boolean): object => ({
    type,
    status: holds ? 'True' : 'False',
    lastTransitionTime: now,
  });
  return {
    phase: phaseOf(pod, outcome),
    startTime: pod.status.startTime ?? now,
    conditions: [
      condition('PodScheduled', true),
      condition('Initialized', true),
      condition('ContainersReady', ready),
      condition('Ready', ready),
    ],
    containerStatuses: pod.spec.containers.map((container) => ({
      name: container.name,
      image: container.image,
      imageID: '',
      ready,
      restartCount: outcome === 'CrashLoopBackOff' ? 1 : 0,
      state: stateOf(container, outcome, now),
    })),
  };
}

function phaseOf(pod: Pod, outcome: Outcome): string {
  if (outcome === 'Succeeded' || outcome === 'Failed') return outcome;
  // A pod that has run never goes back to Pending.
  return outcome === 'ImagePullBackOff' || outcome === 'CreateContainerConfigError' ? pod.status.phase : 'Running';
}

function stateOf({ name, image }: Container, outcome: Outcome, now: string): object {
  const waiting = (message: string): object => ({ waiting: { reason: outcome, message } });
  switch (outcome) {
    case 'Ready':
    case 'Hang':
      return { running: { startedAt: now } };
    case 'Succeeded':
      return { terminated: { exitCode: 0, reason: 'Completed', startedAt: now, finishedAt: now } };
    case 'Failed':
      return { terminated: { exitCode: 1, reason: 'Error', startedAt: now, finishedAt: now } };
    case 'ImagePullBackOff':
      return waiting(`Back-off pulling image "${image}"`);
    case 'CrashLoopBackOff':
      return waiting(`back-off restarting failed container ${name}`);
    case 'CreateContainerConfigError':
      return waiting(`${OUTCOME} takes ${REQUESTS.join(', ')}; ${DELAY} takes a duration such as 30s, up to 24h`);
  }
}
