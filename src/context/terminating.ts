import { messageOf } from '../formats/errors.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import { ignoring } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { CRDS, groupOf, NAMESPACES, pathOf, type ApiResource } from '../kube/object.ts';
import type { ReconcileContext, Services } from './context.ts';

/** Whether the release's namespace is being deleted. Without permission to read it, the answer is no. */
export async function isNamespaceTerminating({
  services,
  release,
}: {
  services: { client: KubeClient };
  release: ReleaseId;
}): Promise<boolean> {
  const namespace = await services.client.get(pathOf(NAMESPACES, { name: release.namespace })).catch(ignoring(403));
  return namespace?.metadata.deletionTimestamp !== undefined;
}

/** Whether the CRD of a kind is being deleted, which deletes all its resources. Undefined if that cannot be told. */
export async function isCrdTerminating(
  services: Pick<Services, 'client' | 'discovery'>,
  api: ApiResource,
): Promise<boolean | undefined> {
  try {
    const crd = await services.client.get(pathOf(CRDS, { name: `${api.plural}.${groupOf(api.apiVersion)}` }));
    return crd?.metadata.deletionTimestamp !== undefined;
  } catch (error) {
    ignoring(403)(error);
    // Discovery stops offering `create` for such a kind, but only a moment later, so it cannot prove the opposite.
    return (await services.discovery.find(api, 0))?.verbs.includes('create') ? undefined : true;
  }
}

/**
 * Whether an error means that the service account which we impersonate lost its roles when its namespace began to be
 * deleted. The caller then skips its clean-up: our finalizer must not block the namespace, and the operator never uses its
 * own permissions in a tenant's place.
 */
export async function hasLostPermissions(context: ReconcileContext, error: unknown): Promise<boolean> {
  const isForbidden = context.actor.user !== undefined && messageOf(error).includes('is forbidden: User "');
  return isForbidden && isNamespaceTerminating(context);
}
