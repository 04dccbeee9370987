import { canonicalJson } from '../formats/json.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import { groupOf, type KubeObject, type Metadata, type OwnerReference } from '../kube/object.ts';

const RELEASE_NAME = 'meta.helm.sh/release-name';
const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
const CHART_LABEL = 'helm.sdk.operatorframework.io/chart';

/** The resource that a release's objects belong to. */
export interface Owner {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
  chartName: string;
  /** False when the objects are to outlive the resource. */
  collects: boolean;
}

export type OwnerName = Pick<Owner, 'apiVersion' | 'kind' | 'namespace' | 'name'>;

export function isKept({ annotations }: Metadata): boolean {
  return annotations?.['helm.sh/resource-policy']?.trim().toLowerCase() === 'keep';
}

export function belongsTo({ annotations = {} }: Metadata, release: ReleaseId): boolean {
  return annotations[RELEASE_NAME] === release.name && annotations[RELEASE_NAMESPACE] === release.namespace;
}

export function belongsElsewhere(metadata: Metadata, release: ReleaseId): boolean {
  return metadata.annotations?.[RELEASE_NAME] !== undefined && !belongsTo(metadata, release);
}

/** The object with the marks that Helm adds on its way to the cluster, which the stored manifest lacks. */
export function withHelmMarks(object: KubeObject, release: ReleaseId): KubeObject {
  const labels = { ...object.metadata.labels, 'app.kubernetes.io/managed-by': 'Helm' };
  const annotations = {
    ...object.metadata.annotations,
    [RELEASE_NAME]: release.name,
    [RELEASE_NAMESPACE]: release.namespace,
  };
  return { ...object, metadata: { ...object.metadata, labels, annotations } };
}

/** The metadata to merge into an object so that it names its owner as under Operator SDK, or undefined if it does. */
export function ownershipPatch(metadata: Metadata, owner: Owner): Partial<Metadata> | undefined {
  // The garbage collector deletes an object whose owner is in another namespace.
  const referable = owner.namespace === undefined || owner.namespace === metadata.namespace;
  const referring = referable && owner.collects && !isKept(metadata);
  const others = withoutOwner(metadata, owner);
  const ownerReferences = referring ? [...others, referenceTo(owner, others)] : others;
  const sorted = (references: OwnerReference[] = []): string => references.map(canonicalJson).sort().join();
  if (
    metadata.labels?.[CHART_LABEL] === owner.chartName &&
    sorted(ownerReferences) === sorted(metadata.ownerReferences)
  ) {
    return undefined;
  }
  // Annotations raise a Deployment's generation, so they go only where no reference ever will.
  const annotations = referable && !isKept(metadata) ? undefined : ownerAnnotations(owner);
  return { ownerReferences, labels: { [CHART_LABEL]: owner.chartName }, annotations };
}

/** An endangered object has a reference by which the garbage collector could take it, and should not. */
export type Misownership = 'unmarked' | 'endangered';

export function misownershipOf(metadata: Metadata, owner: Owner): Misownership | undefined {
  const wanted = ownershipPatch(metadata, owner)?.ownerReferences;
  if (!wanted) return undefined;
  const loses = metadata.ownerReferences?.some(({ uid }) => !wanted.some((reference) => reference.uid === uid));
  return loses ? 'endangered' : 'unmarked';
}

/** By name and not by UID, so that a reference to the resource as it was before a restore goes too. */
export function withoutOwner({ ownerReferences = [] }: Metadata, owner: OwnerName): OwnerReference[] {
  return ownerReferences.filter(
    ({ apiVersion, kind, name }) =>
      !(groupOf(apiVersion) === groupOf(owner.apiVersion) && kind === owner.kind && name === owner.name),
  );
}

export function namesAnotherOwner(metadata: Metadata, owner: OwnerName): boolean {
  const annotated = Object.entries(ownerAnnotations(owner)).some(
    ([name, ours]) => (metadata.annotations?.[name] ?? ours) !== ours,
  );
  return annotated || withoutOwner(metadata, owner).some(({ controller }) => controller);
}

function referenceTo({ apiVersion, kind, name, uid }: Owner, others: OwnerReference[]): OwnerReference {
  const controlled = others.some(({ controller }) => controller);
  return { apiVersion, kind, name, uid, blockOwnerDeletion: true, ...(!controlled && { controller: true }) };
}

function ownerAnnotations({ apiVersion, kind, namespace = '', name }: OwnerName): Record<string, string> {
  return {
    'operator-sdk/primary-resource': `${namespace}/${name}`,
    'operator-sdk/primary-resource-type': `${kind}.${groupOf(apiVersion)}`,
  };
}
