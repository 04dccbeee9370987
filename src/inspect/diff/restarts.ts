import { canonicalJson, valueAt } from '../../formats/json.ts';
import { groupOf, type KubeObject } from '../../kube/object.ts';
import { describe, objectsIn } from '../../objects/manifest.ts';
import type { ReleaseChange } from './predict.ts';

const ROLLING_KINDS = ['Deployment', 'StatefulSet', 'DaemonSet'];

/** The workloads whose pods Kubernetes replaces because their pod template changes, each as `Kind name`. */
export function restartsOf({ release, before, after }: Pick<ReleaseChange, 'release' | 'before' | 'after'>): string[] {
  const idOf = ({ kind, metadata }: KubeObject): string =>
    `${kind}/${metadata.namespace || release.namespace}/${metadata.name}`;
  const templateOf = (workload: KubeObject): string => canonicalJson(valueAt(workload, ['spec', 'template']));
  const earlier = new Map(rollingWorkloadsIn(before?.manifest).map((each) => [idOf(each), templateOf(each)]));
  return rollingWorkloadsIn(after.manifest)
    .filter((each) => valueAt(each, ['spec', 'updateStrategy', 'type']) !== 'OnDelete')
    .filter((each) => earlier.has(idOf(each)) && earlier.get(idOf(each)) !== templateOf(each))
    .map((each) => describe({ ...each, name: each.metadata.name }));
}

function rollingWorkloadsIn(manifest: string | undefined): KubeObject[] {
  return objectsIn(manifest).filter(
    ({ apiVersion, kind }) => groupOf(apiVersion) === 'apps' && ROLLING_KINDS.includes(kind),
  );
}
