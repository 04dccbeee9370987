import type { KubeClient } from '../kube/client.ts';
import { pathOf, PODS, type ApiResource, type KubeObject } from '../kube/object.ts';
import { doChores, type Chore } from './chores.ts';
import { outcomeOf, podStatus, shownOutcome, type Pod } from './pod-status.ts';

const NODE_NAME = 'sandbox';
/** Reserved for documentation, so it leads nowhere. */
const LOAD_BALANCER_ADDRESS = '203.0.113.1';
const CLAIMS: ApiResource = {
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  plural: 'persistentvolumeclaims',
  namespaced: true,
};
const SERVICES: ApiResource = { apiVersion: 'v1', kind: 'Service', plural: 'services', namespaced: true };

interface Claim extends KubeObject {
  spec: { volumeName?: string; accessModes: string[]; resources: { requests: unknown } };
  status: { phase: string };
}

interface Service extends KubeObject {
  spec: { type: string };
  status: { loadBalancer: { ingress?: unknown[] } };
}

/** Writes what a kubelet, a storage driver and a load balancer would, and runs nothing. Returns how to stop. */
export async function startNode(client: KubeClient): Promise<() => void> {
  // A DaemonSet gets a pod for each Node that it selects.
  await client.create('/api/v1/nodes', {
    metadata: { name: NODE_NAME, labels: { 'kubernetes.io/hostname': NODE_NAME, 'kubernetes.io/os': 'linux' } },
    status: { conditions: [{ type: 'Ready', status: 'True' }] },
  });
  const stops = [
    doChores(client, PODS, (pod) => podChore(pod as Pod)),
    doChores(client, CLAIMS, (claim) => claimChore(claim as Claim)),
    doChores(client, SERVICES, (service) => serviceChore(service as Service)),
  ];
  return () => {
    stops.forEach((stop) => stop());
    client.close();
  };
}

function podChore(pod: Pod): Chore | undefined {
  const { name, uid, deletionTimestamp } = pod.metadata;
  const path = pathOf(PODS, pod.metadata);
  if (deletionTimestamp) {
    if (!pod.spec.nodeName) return undefined;
    const body = { gracePeriodSeconds: 0, preconditions: { uid } };
    return { goal: `${uid} gone`, run: (client) => client.call({ method: 'DELETE', path, body }) };
  }
  // Only a scheduled pod protects its claim. Leaving the others unscheduled saves two writes for each.
  if (!pod.spec.nodeName && pod.spec.volumes?.some((volume) => volume.persistentVolumeClaim)) {
    const binding = { metadata: { name, uid }, target: { kind: 'Node', name: NODE_NAME } };
    return { goal: `${uid} scheduled`, run: (client) => client.create(`${path}/binding`, binding) };
  }
  const { outcome, delay } = outcomeOf(pod);
  const shown = shownOutcome(pod);
  if (shown === outcome || shown === 'Succeeded' || shown === 'Failed') return undefined;
  return {
    goal: `${uid} ${outcome} after ${delay}`,
    delay,
    run: (client) => client.patch(`${path}/status`, { metadata: { uid }, status: podStatus(pod, outcome) }),
  };
}

function claimChore({ metadata, spec, status }: Claim): Chore | undefined {
  if (status.phase === 'Bound') return undefined;
  const path = pathOf(CLAIMS, metadata);
  return {
    goal: `${metadata.uid} bound`,
    async run(client) {
      await client.patch(path, { spec: { volumeName: spec.volumeName ?? `pvc-${metadata.uid}` } });
      const bound = { phase: 'Bound', accessModes: spec.accessModes, capacity: spec.resources.requests };
      await client.patch(`${path}/status`, { status: bound });
    },
  };
}

function serviceChore({ metadata, spec, status }: Service): Chore | undefined {
  if (spec.type !== 'LoadBalancer' || status.loadBalancer.ingress) return undefined;
  const loadBalancer = { ingress: [{ ip: LOAD_BALANCER_ADDRESS }] };
  return {
    goal: `${metadata.uid} addressed`,
    run: (client) => client.patch(`${pathOf(SERVICES, metadata)}/status`, { status: { loadBalancer } }),
  };
}
