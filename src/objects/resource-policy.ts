// The annotations of an object that stays in the cluster when it leaves its release.
import { ADDED_POLICY_ANNOTATION, KEPT_FOR_ANNOTATION, KEPT_FROM_ANNOTATION } from '../api/labels.ts';
import type { Metadata } from '../kube/object.ts';

const RESOURCE_POLICY = 'helm.sh/resource-policy';

/** Whether the chart or a user has given the object the `keep` policy, so that an uninstall leaves it in the cluster. */
export function isKept(metadata: Metadata): boolean {
  return metadata.annotations?.[RESOURCE_POLICY]?.trim().toLowerCase() === 'keep' && !hasAddedPolicy(metadata);
}

export function hasAddedPolicy({ annotations }: Metadata): boolean {
  return annotations?.[ADDED_POLICY_ANNOTATION] !== undefined;
}

/** The `Kind.group` of the resource with whose data the object was kept. */
export function keptFor({ annotations }: Metadata): string | undefined {
  return annotations?.[KEPT_FOR_ANNOTATION];
}

export function isMarkedAsRetained(metadata: Metadata): boolean {
  return hasAddedPolicy(metadata) || keptFor(metadata) !== undefined;
}

/** With the `keep` policy, a helm that somebody runs by hand leaves the object too. */
export function retainedAnnotationsOf(live: Metadata, kind: string, release: string): Record<string, string> {
  const policy = isKept(live) ? undefined : { [RESOURCE_POLICY]: 'keep', [ADDED_POLICY_ANNOTATION]: 'true' };
  return { ...policy, [KEPT_FOR_ANNOTATION]: kind, [KEPT_FROM_ANNOTATION]: release };
}

/** The patch of the annotations of a retained object that a release takes back. `desired` is from its manifest. */
export function takenBackAnnotationsOf(live: Metadata, desired: Metadata): Record<string, string | null> {
  const policy = hasAddedPolicy(live) && { [RESOURCE_POLICY]: desired.annotations?.[RESOURCE_POLICY] ?? null };
  return { ...policy, [ADDED_POLICY_ANNOTATION]: null, [KEPT_FOR_ANNOTATION]: null, [KEPT_FROM_ANNOTATION]: null };
}
