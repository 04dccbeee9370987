import type { ReconcileContext } from '../../context/context.ts';
import { ignoring } from '../../kube/api-error.ts';
import { pathOf } from '../../kube/object.ts';
import type { ActionResult } from '../../release/action.ts';
import { FINALIZER, OLD_FINALIZER, type Resource } from '../../release/resource.ts';

/** The finalizer keeps a deleted resource in the cluster until its release has been uninstalled. */
export function addFinalizer(context: ReconcileContext): Promise<ActionResult> {
  return setFinalizers(context, [...(context.resource.metadata.finalizers ?? []), FINALIZER]);
}

export function removeFinalizer(context: ReconcileContext): Promise<ActionResult> {
  const { finalizers = [] } = context.resource.metadata;
  return setFinalizers(
    context,
    finalizers.filter((name) => name !== FINALIZER && name !== OLD_FINALIZER),
  );
}

async function setFinalizers(
  { resource, watchContext, services }: ReconcileContext,
  finalizers: string[],
): Promise<ActionResult> {
  const { metadata } = resource;
  const patch = { metadata: { resourceVersion: metadata.resourceVersion, finalizers } };
  const written = await services.client.patch<Resource>(pathOf(watchContext.api, metadata), patch).catch(ignoring(404));
  // When the last finalizer is removed, the API server answers with the resource as it was before the patch.
  if (written) return { resource: { ...written, metadata: { ...written.metadata, finalizers } } };
  // The resource is already gone. Showing it as deleted, with no finalizer, ends the reconcile.
  return {
    resource: { ...resource, metadata: { ...metadata, finalizers: [], deletionTimestamp: new Date().toISOString() } },
  };
}
