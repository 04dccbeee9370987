import type { Logger } from 'pino';
import { messageOf } from '../formats/errors.ts';
import { hasCode } from './api-error.ts';
import type { KubeClient } from './client.ts';
import { pathOf, type ApiResource, type KubeObject } from './object.ts';

const EVENTS: ApiResource = { apiVersion: 'v1', kind: 'Event', plural: 'events', namespaced: true };
const LONGEST_MESSAGE = 1024;

export interface EventText {
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
}

/** Posts Kubernetes events. It only creates them, which is all that Operator SDK's role allows. */
export class EventRecorder {
  private readonly sending = new Set<Promise<unknown>>();
  private warned = false;

  constructor(
    private readonly client: KubeClient,
    private readonly log: Logger,
  ) {}

  /** Returns at once: a lost event must never hold up a release. */
  post({ apiVersion, kind, metadata }: KubeObject, { type, reason, message }: EventText): void {
    const { name, namespace, uid } = metadata;
    const time = new Date().toISOString();
    const request = this.client
      .create(pathOf(EVENTS, { namespace: namespace ?? 'default' }), {
        // kubectl lists events by name, so the time is part of it.
        metadata: { generateName: `${name.slice(0, 45).replace(/[.-]+$/, '')}.${Date.now().toString(16)}` },
        involvedObject: { apiVersion, kind, name, namespace, uid },
        source: { component: 'chartwright' },
        type,
        reason,
        message: message.slice(0, LONGEST_MESSAGE),
        count: 1,
        firstTimestamp: time,
        lastTimestamp: time,
      })
      .catch((error: unknown) => this.complain(error))
      .finally(() => this.sending.delete(request));
    this.sending.add(request);
  }

  async flush(): Promise<void> {
    await Promise.all(this.sending);
  }

  private complain(error: unknown): void {
    const firstRefusal = !this.warned && hasCode(error, 403) && messageOf(error).includes('cannot create');
    this.warned ||= firstRefusal;
    this.log[firstRefusal ? 'warn' : 'debug']({ error: messageOf(error) }, 'Cannot post events');
  }
}
