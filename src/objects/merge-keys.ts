import { valueAt, type Json, type JsonPath } from '../formats/json.ts';
import { groupOf, type KubeObject } from '../kube/object.ts';

const BY_NAME =
  'containers initContainers ephemeralContainers env volumes imagePullSecrets resourceClaims schedulingGates secrets webhooks matchConditions variables';

/**
 * The fields that identify an item in Kubernetes' own lists, by the list's key, or by `parent.key` where lists differ. A strategic merge
 * patch goes by the first alone.
 */
const MERGE_KEYS = new Map<string, string[] | undefined>([
  ...BY_NAME.split(' ').map((list): [string, string[]] => [list, ['name']]),
  ['Service.ports', ['port', 'protocol']],
  ['containers.ports', ['containerPort', 'protocol']],
  ['initContainers.ports', ['containerPort', 'protocol']],
  ['ephemeralContainers.ports', ['containerPort', 'protocol']],
  ['CSINode.drivers', ['name']],
  ['ServiceAccount.imagePullSecrets', undefined],
  ['volumeMounts', ['mountPath']],
  ['volumeDevices', ['devicePath']],
  ['hostAliases', ['ip']],
  ['topologySpreadConstraints', ['topologyKey', 'whenUnsatisfiable']],
  ['ownerReferences', ['uid']],
  ['finalizers', []],
]);

/** The groups with a dot that the API server serves itself. Others below `k8s.io` are those of custom resources. */
const BUILT_IN_GROUP =
  /^([^.]*|(admissionregistration|apiextensions|apiregistration|authentication|authorization|certificates|coordination|discovery|events|(flowcontrol|internal)\.apiserver|networking|node|rbac\.authorization|resource|scheduling|storage|storagemigration)\.k8s\.io)$/;

export function hasMergeKeys(apiVersion: string): boolean {
  return BUILT_IN_GROUP.test(groupOf(apiVersion));
}

/** `within` is the key of the nearest list around this one, or else the object's kind. */
export function keysOfList(within: string, key: string): string[] | undefined {
  return MERGE_KEYS.get(MERGE_KEYS.has(`${within}.${key}`) ? `${within}.${key}` : key);
}

/** Undefined if the list at this path is replaced as a whole, and empty if its items are a set of texts. */
export function mergeKeysOf(type: Pick<KubeObject, 'apiVersion' | 'kind'>, path: JsonPath): string[] | undefined {
  if (!hasMergeKeys(type.apiVersion) && path[0] !== 'metadata') return undefined;
  return keysOfList(String(typeof path.at(-2) === 'number' ? path.at(-3) : type.kind), String(path.at(-1)));
}

export function mergeKeyValuesOf(item: Json, keys: string[]): (Json | undefined)[] {
  return keys.map((key) => valueAt(item, [key]) ?? (key === 'protocol' ? 'TCP' : undefined));
}
