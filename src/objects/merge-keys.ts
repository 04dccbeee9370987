import { valueAt, type Json, type JsonPath } from '../formats/json.ts';
import { isCustom, type KubeObject } from '../kube/object.ts';

const BY_NAME =
  'containers initContainers ephemeralContainers env volumes imagePullSecrets resourceClaims schedulingGates secrets webhooks matchConditions variables';

/** The fields that identify an item in Kubernetes' own lists, by the list's key, or by `parent.key` where lists differ. */
const MERGE_KEYS = new Map<string, string[]>([
  ...BY_NAME.split(' ').map((list): [string, string[]] => [list, ['name']]),
  ['Service.ports', ['port', 'protocol']],
  ['containers.ports', ['containerPort', 'protocol']],
  ['initContainers.ports', ['containerPort', 'protocol']],
  ['volumeMounts', ['mountPath']],
  ['volumeDevices', ['devicePath']],
  ['hostAliases', ['ip']],
  ['topologySpreadConstraints', ['topologyKey', 'whenUnsatisfiable']],
  ['ownerReferences', ['uid']],
  ['finalizers', []],
]);

/** Undefined if the list at this path is replaced as a whole, and empty if its items are a set of texts. */
export function mergeKeysOf(type: Pick<KubeObject, 'apiVersion' | 'kind'>, path: JsonPath): string[] | undefined {
  if (isCustom(type) && path[0] !== 'metadata') return undefined;
  const key = String(path.at(-1));
  const parent = typeof path.at(-2) === 'number' ? path.at(-3) : type.kind;
  return MERGE_KEYS.get(`${parent}.${key}`) ?? MERGE_KEYS.get(key);
}

export function mergeKeyValuesOf(item: Json, keys: string[]): (Json | undefined)[] {
  return keys.map((key) => valueAt(item, [key]) ?? (key === 'protocol' ? 'TCP' : undefined));
}
