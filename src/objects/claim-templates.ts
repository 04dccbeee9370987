// Pure rules for a StatefulSet's volumeClaimTemplates. For each template and each pod, Kubernetes makes a claim named
// <template>-<StatefulSet>-<ordinal>. Those claims are not in Helm's manifest, so Helm never changes or deletes them.
import { canonicalJson, valueAt } from '../formats/json.ts';
import { parseQuantity } from '../formats/quantity.ts';
import type { KubeObject, Metadata } from '../kube/object.ts';

/** A tenant may write any number of replicas. Only the claims of this many are considered. */
const MAX_REPLICAS = 1000;

/** A PersistentVolumeClaim, or the template of one. A manifest is not validated yet, so anything may be missing. */
export interface ClaimLike {
  metadata?: Partial<Metadata>;
  spec?: { resources?: { requests?: { storage?: string | number } } };
}

type TypeMeta = Pick<KubeObject, 'apiVersion' | 'kind'>;

export function isStatefulSet({ apiVersion, kind }: TypeMeta): boolean {
  return kind === 'StatefulSet' && apiVersion.startsWith('apps/');
}

export function isClaim({ apiVersion, kind }: TypeMeta): boolean {
  return kind === 'PersistentVolumeClaim' && apiVersion === 'v1';
}

export function claimTemplatesOf(object: KubeObject | undefined): ClaimLike[] {
  const templates = object && isStatefulSet(object) ? valueAt(object, ['spec', 'volumeClaimTemplates']) : undefined;
  return Array.isArray(templates) ? (templates.filter(Boolean) as ClaimLike[]) : [];
}

export function findTemplate(statefulSet: KubeObject | undefined, like: ClaimLike): ClaimLike | undefined {
  return claimTemplatesOf(statefulSet).find(({ metadata }) => metadata?.name === like.metadata?.name);
}

/** What the names of a template's claims start with. The pod's ordinal follows. */
export function claimPrefixOf(template: ClaimLike, statefulSet: KubeObject): string {
  return `${template.metadata?.name}-${statefulSet.metadata.name}-`;
}

/** A name without the ordinal at its end, or undefined if it has none. */
export function withoutOrdinal(name: string): string | undefined {
  return /^(.*-)\d{1,10}$/.exec(name)?.[1];
}

/** The ordinals of a StatefulSet's pods run from `start` to just before `end`. */
export function ordinalsOf(statefulSet: KubeObject): { start: number; end: number } {
  const start = Number(valueAt(statefulSet, ['spec', 'ordinals', 'start']) ?? 0);
  return { start, end: start + Number(valueAt(statefulSet, ['spec', 'replicas']) ?? 1) };
}

/** The names of the claims that the StatefulSet's pods use. */
export function claimNamesOf(statefulSet: KubeObject): string[] {
  const { start, end } = ordinalsOf(statefulSet);
  const ordinals = Array.from({ length: Math.min(end - start, MAX_REPLICAS) }, (_, index) => start + index);
  return claimTemplatesOf(statefulSet).flatMap((template) =>
    ordinals.map((ordinal) => `${claimPrefixOf(template, statefulSet)}${ordinal}`),
  );
}

/** Whether Kubernetes deletes the StatefulSet's claims when it is deleted, or when it is scaled down. */
export function deletesClaims(statefulSet: KubeObject, when: 'whenDeleted' | 'whenScaled'): boolean {
  return valueAt(statefulSet, ['spec', 'persistentVolumeClaimRetentionPolicy', when]) === 'Delete';
}

export function requestOf(claim: ClaimLike | undefined): string | number | undefined {
  return claim?.spec?.resources?.requests?.storage;
}

/** The requested size as a number that can be compared. It is 0 if there is no valid one. */
export function sizeOf(claim: ClaimLike | undefined): bigint {
  return parseQuantity(String(requestOf(claim))) ?? 0n;
}

/** Undefined until the claim is bound. */
export function capacityOf(claim: KubeObject): string | undefined {
  return valueAt(claim, ['status', 'capacity', 'storage']) as string | undefined;
}

/** Whether a claim has less capacity than it requests. */
export function lacksCapacity(claim: KubeObject): boolean {
  return exceedsCapacity(claim, claim);
}

/** Whether a claim or a template requests more than the live claim has. */
export function exceedsCapacity(request: ClaimLike, live: KubeObject): boolean {
  const capacity = parseQuantity(capacityOf(live) ?? '');
  return capacity !== undefined && capacity < sizeOf(request);
}

/**
 * A copy of the StatefulSet whose claim templates have the size, labels and annotations of those in `source`. These are
 * the parts of a template that can also be changed on the claims that exist.
 */
export function withTemplateChanges(statefulSet: KubeObject, source: KubeObject): KubeObject {
  if (claimTemplatesOf(statefulSet).length === 0) return statefulSet;
  const volumeClaimTemplates = claimTemplatesOf(statefulSet).map((template) => {
    const other = findTemplate(source, template);
    if (!other) return template;
    const { labels, annotations } = other.metadata ?? {};
    return withRequest({ ...template, metadata: { ...template.metadata, labels, annotations } }, requestOf(other));
  });
  return { ...statefulSet, spec: { ...(statefulSet.spec as object), volumeClaimTemplates } };
}

/** Whether `withTemplateChanges` would change anything. */
export function hasTemplateChanges(statefulSet: KubeObject, source: KubeObject): boolean {
  const changeable = (template: ClaimLike): string =>
    canonicalJson([sizeOf(template), template.metadata?.labels ?? {}, template.metadata?.annotations ?? {}]);
  return claimTemplatesOf(statefulSet).some(
    (template) => changeable(template) !== changeable(findTemplate(source, template) ?? template),
  );
}

export function withRequest<Claim extends ClaimLike>(claim: Claim, storage: string | number | undefined): Claim {
  const resources = claim.spec?.resources;
  return {
    ...claim,
    spec: { ...claim.spec, resources: { ...resources, requests: { ...resources?.requests, storage } } },
  };
}

/** Whether a claim is, or will be, bound to a volume that may hold data already. */
export function hasVolumeOrSource(claim: KubeObject): boolean {
  return ['volumeName', 'dataSource', 'dataSourceRef'].some((key) => valueAt(claim, ['spec', key]));
}
