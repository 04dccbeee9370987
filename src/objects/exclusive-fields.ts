import type { JsonObject, JsonPath } from '../formats/json.ts';

const HANDLERS = ['exec', 'httpGet', 'tcpSocket', 'grpc', 'sleep'];
const BACKENDS = ['service', 'resource'];

/** By the key of a map, or of the list that it is in: the fields of which Kubernetes allows only one. */
const ONE_OF = new Map([
  ['env', ['value', 'valueFrom']],
  ['valueFrom', ['fieldRef', 'resourceFieldRef', 'configMapKeyRef', 'secretKeyRef', 'fileKeyRef']],
  ['envFrom', ['configMapRef', 'secretRef']],
  ['volumeMounts', ['subPath', 'subPathExpr']],
  ['spec', ['minAvailable', 'maxUnavailable']],
  ['clientConfig', ['url', 'service']],
  ['port', ['name', 'number']],
  ['backend', BACKENDS],
  ['defaultBackend', BACKENDS],
  ...['livenessProbe', 'readinessProbe', 'startupProbe', 'postStart', 'preStop'].map((key): [string, string[]] => [
    key,
    HANDLERS,
  ]),
]);

/** The maps in which `type` says which other fields are allowed. */
const BY_TYPE = ['strategy', 'updateStrategy', 'seccompProfile', 'appArmorProfile', 'metrics', 'target'];

/** The fields of a live map that have to go, because the manifest has something else in their place. */
export function displacedFields(desired: JsonObject, live: JsonObject, path: JsonPath): string[] {
  const key = path.findLast((step) => typeof step === 'string') ?? '';
  const lacks = (map: JsonObject, field: string): boolean => (map[field] ?? undefined) === undefined;
  const onlyLive = (fields: string[]): string[] => fields.filter((each) => !lacks(live, each) && lacks(desired, each));
  if (BY_TYPE.includes(key))
    return lacks(desired, 'type') || desired.type === live.type ? [] : onlyLive(Object.keys(live));
  // Each field of a volume except its name is a source.
  const fields = key === 'volumes' ? Object.keys({ ...desired, ...live }) : (ONE_OF.get(key) ?? []);
  return fields.some((each) => !lacks(desired, each) && lacks(live, each)) ? onlyLive(fields) : [];
}
