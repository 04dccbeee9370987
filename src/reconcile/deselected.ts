import { matchesSelector } from '../formats/label-selector.ts';
import { pathOf } from '../kube/object.ts';
import { ownershipOf } from '../release/ownership.ts';
import { hasFinalizer, isDeleting, type Resource } from '../release/resource.ts';
import { removeFinalizer } from './actions/finalizer.ts';
import { detachRelease } from './actions/orphan.ts';
import type { LoopContext } from './loop-context.ts';
import { recordEvent } from './record-event.ts';

/**
 * When a resource's labels stop matching the watch's selector, the informer reports it as deleted. If it still exists,
 * this removes our finalizer and owner references and leaves its release running, so that another operator can take over.
 */
export async function handleDeselected(context: LoopContext): Promise<void> {
  const { resource, watchContext, services, release } = context;
  const { watch, api } = watchContext;
  if (isDeleting(resource)) return;
  const current = await services.client.get<Resource>(pathOf(api, resource.metadata));
  if (!current || current.metadata.uid !== resource.metadata.uid || !hasFinalizer(current)) return;
  if (matchesSelector(watch.selector, current.metadata.labels)) return;
  context.setResource(current);
  const history = await services.records.history(release);
  const isOurs = ownershipOf(history, watch, current).type !== 'conflict';
  await detachRelease(context, isOurs ? history : [], { markOrphaned: false });
  await removeFinalizer(context);
  recordEvent(context, {
    type: 'Normal',
    reason: 'Deselected',
    message: 'The resource has left the selector. Its release is left running',
  });
}
