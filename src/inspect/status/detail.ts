import pMap from 'p-map';
import type { ObjectRef, OperationStatus } from '../../api/status.ts';
import { isJsonObject, mapsIn, valueAt, type JsonObject } from '../../formats/json.ts';
import { formatSelector } from '../../formats/label-selector.ts';
import { ignoring } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { pathOf, PODS, type KubeObject } from '../../kube/object.ts';
import { healthProblemOf, podProblemOf } from '../../objects/health.ts';
import { podSelectorOf } from '../../objects/pods.ts';
import { isSecret } from '../../redact/secret-data.ts';
import { hasReferences } from '../../release/mask.ts';
import type { Resource } from '../../release/resource.ts';
import { notableConditions, rowOf, textAt, type Row } from './row.ts';

const CONCURRENT_READS = 8;
const MAX_PODS_SHOWN = 5;

/** An object of the release that is missing or unhealthy. `trouble` says what is wrong with it, or with a pod. */
interface UnhealthyObject extends ObjectRef {
  trouble: string;
  pods: { name: string; trouble: string }[];
}

/** Everything that `chartwright status KIND/NAME` shows about one resource. `-o json` prints it as it is. */
export interface Detail extends Row {
  release?: string;
  /** The conditions with the status True that explain more than Ready does, such as Stalled or Drifted. */
  remarks: { type: string; reason?: string; message?: string }[];
  outputs?: JsonObject;
  /** `status.lastChange`. */
  lastChange?: JsonObject & { changes: JsonObject[] };
  /** Entries of `status.history`, newest first. */
  history: JsonObject[];
  /** How many objects the release has, without its hooks. */
  objects: number;
  unhealthy: UnhealthyObject[];
  /** The objects that the user has no RBAC permission to read. */
  unread: ObjectRef[];
  /** From `status.retained`. */
  retained: ObjectRef[];
  operations?: Record<string, OperationStatus>;
}

interface ClusterAccess {
  client: KubeClient;
  discovery: Discovery;
}

/** Collects the details of one resource from its status, and reads each object of its release to check its health. */
export async function detailOf(resource: Resource, access: ClusterAccess): Promise<Detail> {
  const { status } = resource;
  const inventory = mapsAt(status, 'inventory').filter(
    (entry) => !entry.hook && isRef(entry),
  ) as unknown as ObjectRef[];
  const outputs = valueAt(status, ['outputs']);
  const lastChange = valueAt(status, ['lastChange']);
  const detail: Detail = {
    ...rowOf(resource),
    release: textAt(status, 'deployedRelease', 'name'),
    remarks: notableConditions(resource).map((condition) => ({
      type: condition.type,
      reason: textAt(condition, 'reason'),
      message: textAt(condition, 'message'),
    })),
    outputs: isJsonObject(outputs) ? outputs : undefined,
    lastChange: isJsonObject(lastChange) ? { ...lastChange, changes: mapsAt(lastChange, 'changes') } : undefined,
    history: mapsAt(status, 'history'),
    objects: inventory.length,
    unhealthy: [],
    unread: [],
    retained: mapsAt(status, 'retained').filter(isRef) as unknown as ObjectRef[],
    operations: isJsonObject(valueAt(status, ['operations'])) ? status?.operations : undefined,
  };
  // The part of a problem after the colon is Kubernetes' own message, which may quote a value from a Secret or
  // ConfigMap. Only the operator knows those values and can mask them, so that part is dropped if the resource refers
  // to any Secret or ConfigMap.
  const isMasked = hasReferences(resource);
  const redact = (problem: string): string => (isMasked ? (problem.split(': ', 1)[0] ?? '') : problem);
  const check = async (ref: ObjectRef): Promise<[ObjectRef, UnhealthyObject | 'unread' | undefined]> => [
    ref,
    await checkHealth(ref, access, redact).catch((error: unknown) => ignoring(403)(error) ?? ('unread' as const)),
  ];
  for (const [ref, result] of await pMap(inventory, check, { concurrency: CONCURRENT_READS })) {
    if (result === 'unread') detail.unread.push(ref);
    else if (result) detail.unhealthy.push(result);
  }
  return detail;
}

/** Reads one object, and returns its problem and those of its pods, or undefined if it is healthy. */
async function checkHealth(
  ref: ObjectRef,
  { client, discovery }: ClusterAccess,
  redact: (problem: string) => string,
): Promise<UnhealthyObject | undefined> {
  const api = await discovery.find(ref);
  if (!api) return { ...ref, trouble: 'is of a kind that the cluster does not serve', pods: [] };
  const live = await client.read(pathOf(api, ref), { metadataOnly: isSecret(ref) }).catch(ignoring(404));
  const problem = live ? healthProblemOf(live) : 'is missing';
  if (problem === undefined) return undefined;
  const pods = (live ? await podsOf(live, client) : []).flatMap((pod) => {
    const cause = pod.metadata.deletionTimestamp ? undefined : podProblemOf(pod);
    return cause === undefined ? [] : { name: pod.metadata.name, trouble: redact(cause) };
  });
  return { ...ref, trouble: redact(problem), pods: pods.slice(0, MAX_PODS_SHOWN) };
}

async function podsOf(workload: KubeObject, client: KubeClient): Promise<KubeObject[]> {
  const selector = podSelectorOf(workload);
  if (!selector) return [];
  const path = pathOf(PODS, { namespace: workload.metadata.namespace });
  return (await client.list(path, { labelSelector: formatSelector(selector) }).catch(ignoring(403))) ?? [];
}

function mapsAt(status: unknown, field: string): JsonObject[] {
  return mapsIn(valueAt(status, [field]));
}

function isRef({ apiVersion, kind, name, namespace = '' }: JsonObject): boolean {
  return [apiVersion, kind, name, namespace].every((field) => typeof field === 'string');
}
