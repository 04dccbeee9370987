import type { ResourceEvent } from '../release/action.ts';
import type { ResourceState } from '../release/state.ts';
import type { LoopContext } from './loop-context.ts';

/** Hides the secrets of the deployed revision. */
export function maskText({ state }: { state: ResourceState }, text: string): string {
  return state.cache.deployed?.mask(text) ?? text;
}

/** Masks the event, logs it, and posts it on the resource as a Kubernetes event. */
export function recordEvent(context: LoopContext, event: ResourceEvent): void {
  postEvent(context, { ...event, message: maskText(context, event.message) });
}

/** The same for a message that is masked already. */
export function postEvent({ resource, state, services, log, apply }: LoopContext, event: ResourceEvent): void {
  const { type, reason, message, once } = event;
  if (once && state.lastEvents?.[reason] === message) return;
  if (once) apply({ type: 'event-recorded', reason, message });
  log[type === 'Warning' ? 'warn' : 'info']({ reason }, message);
  services.events.post(resource, { type, reason, message });
}
