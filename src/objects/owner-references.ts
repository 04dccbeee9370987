import { matchesSelector } from '../formats/label-selector.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import { groupOf, isCustom, keyOf, type KubeObject, type Metadata, type OwnerReference } from '../kube/object.ts';
import { isOneOf } from '../watches/kinds.ts';
import { claimTemplatesOf } from './claim-templates.ts';
import { isKept, isMarkedAsRetained } from './resource-policy.ts';
import { shardLabelsOf } from './shard.ts';

const RELEASE_NAME = 'meta.helm.sh/release-name';
const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
const CHART_LABEL = 'helm.sdk.operatorframework.io/chart';

/** The custom resource that owns a release's objects. */
export interface Owner {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  uid: string;
  chartName: string;
  /** False if no object may have an owner reference, as under the deletion policy `orphan`. */
  ownsObjects: boolean;
  /** Objects of these kinds get no owner reference in any case. */
  unownedKinds: string[];
  /** Nor does an object that may own claims, which the garbage collector would delete with it. */
  protectsClaims: boolean;
  /** Setting `blockOwnerDeletion` may need a right on the resource, which a tenant's service account seldom has. */
  blocksDeletion: boolean;
  /** The operator's ID, if the watch has a selector. */
  shardId?: string;
}

export type OwnerName = Pick<Owner, 'apiVersion' | 'kind' | 'namespace' | 'name'>;

export function belongsTo({ annotations = {} }: Metadata, release: ReleaseId): boolean {
  return annotations[RELEASE_NAME] === release.name && annotations[RELEASE_NAMESPACE] === release.namespace;
}

/** The `namespace/name` of the release that the object belongs to, if that is another one. */
export function otherReleaseOf(metadata: Metadata, release: ReleaseId): string | undefined {
  const { [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace } = metadata.annotations ?? {};
  return name === undefined || belongsTo(metadata, release) ? undefined : keyOf({ namespace, name });
}

export function kindOf({ apiVersion, kind }: OwnerName): string {
  return `${kind}.${groupOf(apiVersion)}`;
}

/** The label and annotations that Helm puts on an object when it applies it. */
export function helmMetadataOf(release: ReleaseId): Record<'labels' | 'annotations', Record<string, string>> {
  return {
    labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: { [RELEASE_NAME]: release.name, [RELEASE_NAMESPACE]: release.namespace },
  };
}

/** Adds Helm's label and annotations, which the stored manifest lacks. */
export function withHelmMetadata(object: KubeObject, release: ReleaseId): KubeObject {
  const added = helmMetadataOf(release);
  const labels = { ...object.metadata.labels, ...added.labels };
  const annotations = { ...object.metadata.annotations, ...added.annotations };
  return { ...object, metadata: { ...object.metadata, labels, annotations } };
}

/** The metadata with which an object names its owner as Operator SDK does. It has the object's other owners too. */
export function ownerMetadataOf(object: KubeObject, owner: Owner): Partial<Metadata> {
  const { metadata } = object;
  // The garbage collector deletes an object whose owner is in another namespace.
  const canRefer = (owner.namespace ?? metadata.namespace) === metadata.namespace && !isKept(metadata);
  // A controller may give a custom object claims at any time.
  const mayOwnClaims = isCustom(object) || claimTemplatesOf(object).length > 0;
  const isUnowned = isOneOf(object, owner.unownedKinds) || (owner.protectsClaims && mayOwnClaims);
  const others = withoutOwner(metadata, owner);
  return {
    ownerReferences: canRefer && owner.ownsObjects && !isUnowned ? [...others, referenceTo(owner, others)] : others,
    labels: { [CHART_LABEL]: owner.chartName, ...shardLabelsOf(object, owner.shardId) },
    // A new annotation raises a Deployment's generation, so annotations name the owner only where a reference never can.
    annotations: canRefer ? undefined : ownerAnnotations(owner),
  };
}

/** The same as a patch of a live object. Undefined if none is needed. */
export function ownershipPatch(live: KubeObject, owner: Owner): Partial<Metadata> | undefined {
  const wanted = ownerMetadataOf(live, owner);
  // The garbage collector cannot follow a reference to an API version that is no longer served.
  const ownersIn = ({ ownerReferences = [] }: Partial<Metadata>): string =>
    String(
      ownerReferences.map(({ apiVersion, uid, controller = false }) => `${apiVersion} ${uid} ${controller}`).sort(),
    );
  const hasLabels = matchesSelector({ matchLabels: wanted.labels }, live.metadata.labels);
  return hasLabels && ownersIn(wanted) === ownersIn(live.metadata) ? undefined : wanted;
}

/**
 * `missing`: the object lacks the owner's reference or label, or is still marked as retained. `unwanted`: it has a
 * reference that it must lose, because the garbage collector could otherwise delete an object that should stay.
 */
export type OwnerProblem = 'missing' | 'unwanted';

export function ownerProblemOf(object: KubeObject, owner: Owner): OwnerProblem | undefined {
  const wanted = ownershipPatch(object, owner)?.ownerReferences;
  if (!wanted) return isMarkedAsRetained(object.metadata) ? 'missing' : undefined;
  const uids = new Set(wanted.map(({ uid }) => uid));
  const losesReference = object.metadata.ownerReferences?.some(({ uid }) => !uids.has(uid));
  return losesReference ? 'unwanted' : 'missing';
}

/** The object's other owner references. The owner is matched by name, because restoring a backup changes its UID. */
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

function referenceTo({ apiVersion, kind, name, uid, blocksDeletion }: Owner, others: OwnerReference[]): OwnerReference {
  const controlled = others.some(({ controller }) => controller);
  return { apiVersion, kind, name, uid, blockOwnerDeletion: blocksDeletion, ...(!controlled && { controller: true }) };
}

function ownerAnnotations(owner: OwnerName): Record<string, string> {
  return {
    'operator-sdk/primary-resource': keyOf(owner),
    'operator-sdk/primary-resource-type': kindOf(owner),
  };
}
