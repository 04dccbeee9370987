// Turns the objects of a step's template into those of one run.
import { RUN_LABEL, SHARED_ANNOTATION, type Run } from '../api/runs.ts';
import { digestOf, valueAt, type Json } from '../formats/json.ts';
import { ownerReferenceTo, type KubeObject } from '../kube/object.ts';
import { mapReferences } from '../objects/references.ts';
import { isOneOf, isProtected } from '../watches/kinds.ts';
import type { Watch } from '../watches/watch.ts';
import { completionOf } from './jobs.ts';

const SUFFIX_LENGTH = 6;
/** A Job's name becomes a label of its pods. */
const MAX_NAME_LENGTH = 63;
/** These are deleted with their run. Any other kind may be the backup itself, such as a volume or a snapshot. */
const DISPOSABLE_KINDS = [
  'Job.batch',
  'Pod',
  'ConfigMap',
  'Secret',
  'Service',
  'ServiceAccount',
  'Role',
  'RoleBinding',
  'NetworkPolicy',
];

export function suffixOf({ metadata }: Run): string {
  return digestOf(metadata.uid).slice(0, SUFFIX_LENGTH);
}

export function isShared({ metadata }: KubeObject): boolean {
  return metadata.annotations?.[SHARED_ANNOTATION] === 'true';
}

/** The name that an object gets. It is the same at every try, so the API server refuses to create the object twice. */
export function nameInRun(object: KubeObject, run: Run, stepIndex: number): string {
  const { name } = object.metadata;
  if (isShared(object)) return name;
  // Two steps may use one template, and each must get its Job.
  const suffix = completionOf(object) ? `${suffixOf(run)}-${stepIndex + 1}` : suffixOf(run);
  const room = MAX_NAME_LENGTH - suffix.length - 1;
  const shortened = `${name.slice(0, room - SUFFIX_LENGTH)}${digestOf(name).slice(0, SUFFIX_LENGTH)}`;
  return `${name.length > room ? shortened : name}-${suffix}`;
}

/** The objects under these names, in the same order. Where one refers to another, it does so by the new name. */
export function objectsOfRun(
  objects: KubeObject[],
  names: string[],
  { run, watch }: { run: Run; watch: Watch },
): KubeObject[] {
  const renamed = new Map(objects.map(({ kind, metadata }, index) => [`${kind}/${metadata.name}`, names[index]]));
  return objects.map((template, index) => {
    const object = mapReferences(
      template as Json,
      (kind, name) => renamed.get(`${kind}/${name}`) ?? name,
    ) as KubeObject;
    if (isShared(object)) return object;
    const isDisposable = isOneOf(object, DISPOSABLE_KINDS) && !isProtected(object, watch);
    const metadata = {
      ...object.metadata,
      name: names[index] ?? '',
      labels: { ...object.metadata.labels, [RUN_LABEL]: run.metadata.uid ?? '' },
      ownerReferences: isDisposable ? [ownerReferenceTo(run)] : undefined,
    };
    return { ...object, metadata };
  });
}

interface PodSpec {
  volumes?: { name: string; persistentVolumeClaim?: { claimName: string; readOnly?: boolean } }[];
  initContainers?: PodSpec['containers'];
  containers?: { volumeMounts?: { name: string; readOnly?: boolean }[]; volumeDevices?: { name: string }[] }[];
}

/** The claims that a live Job or Pod may write to. */
export function writtenClaimsOf(object: KubeObject): string[] {
  const spec = completionOf(object) && (valueAt(object, ['spec', 'template', 'spec']) ?? object.spec);
  const { volumes = [], initContainers = [], containers = [] } = (spec ?? {}) as PodSpec;
  const written = [...initContainers, ...containers]
    .flatMap(({ volumeMounts = [], volumeDevices = [] }) => [
      ...volumeMounts.filter((each) => !each.readOnly),
      ...volumeDevices,
    ])
    .map(({ name }) => name);
  return volumes.flatMap(({ name, persistentVolumeClaim: claim }) =>
    claim && !claim.readOnly && written.includes(name) ? claim.claimName : [],
  );
}

/** The Job that `kubectl create job --from=cronjob/NAME` would make. */
export function jobOf(cronJob: KubeObject): KubeObject {
  const template = valueAt(cronJob, ['spec', 'jobTemplate']) as Partial<KubeObject>;
  const annotations = { ...template.metadata?.annotations, 'cronjob.kubernetes.io/instantiate': 'manual' };
  const metadata = { name: cronJob.metadata.name, labels: template.metadata?.labels, annotations };
  return { apiVersion: 'batch/v1', kind: 'Job', metadata, spec: template.spec };
}
