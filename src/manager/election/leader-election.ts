// src/manager/election makes sure that only one replica of the operator works at a time, by leader election on a Lease.
// This file runs the election loop, and lease.ts reads and writes the Lease.

import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../../formats/errors.ts';
import { hasCode } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { Informer } from '../../kube/informer.ts';
import { Lease, LEASES, type LeaseName, type LeaseObject } from './lease.ts';

/**
 * In milliseconds. The first three are controller-runtime's defaults: a leader that cannot renew the Lease stops after
 * `renewDeadline`, five seconds before another replica may take over. `releaseLimit` bounds the time spent releasing
 * the Lease at shutdown.
 */
const TIMING = { leaseDuration: 15_000, renewDeadline: 10_000, retryPeriod: 2000, releaseLimit: 2500 };

export interface ElectionOptions {
  client: KubeClient;
  lease: LeaseName;
  log: Logger;
  /** Called when leadership is lost. It must stop all work before it returns. The election does not resume. */
  onLost: (reason: string) => void;
  timing?: typeof TIMING;
}

interface LeaseEntry {
  resourceVersion?: string;
  holder?: string;
}

/**
 * Tries to acquire the Lease as soon as it is constructed, and then keeps renewing it. After it has lost or released
 * the Lease, it never tries again.
 */
export class LeaderElection {
  /** Resolves when this process becomes the leader. */
  readonly elected: Promise<void>;
  leading = false;
  private readonly lease: Lease;
  private readonly timing: typeof TIMING;
  private readonly informer: Informer<LeaseEntry>;
  private readonly loop: Promise<void>;
  private ended = false;
  private interruptWait = new AbortController();
  private deadline?: NodeJS.Timeout;
  private renewBy = 0;
  private lastMessage?: string;

  constructor(private readonly options: ElectionOptions) {
    const { client, lease, timing = TIMING } = options;
    this.timing = timing;
    this.lease = new Lease(client, lease, Math.ceil(timing.leaseDuration / 1000));
    // The informer only makes the loop react sooner. Without the RBAC permission to watch Leases, polling still works.
    this.informer = new Informer<LeaseEntry>({
      client,
      resource: LEASES,
      namespace: lease.namespace,
      fieldSelector: `metadata.name=${lease.name}`,
      keep: ({ metadata, spec }: LeaseObject) => ({
        resourceVersion: metadata.resourceVersion,
        holder: spec?.holderIdentity,
      }),
      onChange: ({ after }) => {
        // The leader reacts when the Lease stops naming it, and a standby reacts when the Lease becomes free.
        const needsAttention = this.leading ? after?.holder !== this.lease.identity : !after?.holder;
        if (needsAttention) this.interruptWait.abort();
      },
    });
    let onElected = (): void => undefined;
    this.elected = new Promise((resolve) => (onElected = resolve));
    this.loop = this.run(onElected);
  }

  /** Unlike `leading`, this does not depend on a timer having fired. */
  get holdsLease(): boolean {
    return this.leading && performance.now() < this.renewBy;
  }

  /** Leaves the election, and releases the Lease if this process holds it. Call it only after all work has stopped. */
  async resign(): Promise<void> {
    this.end();
    const { releaseLimit } = this.timing;
    const signal = AbortSignal.timeout(releaseLimit);
    // Wait for a renewal that is in flight, because it would undo the release.
    await Promise.race([this.loop, delay(releaseLimit / 2, undefined, { ref: false })]);
    await this.lease.release(signal).catch((error: unknown) => {
      this.options.log.warn({ error: messageOf(error) }, 'could not release the Lease, so it will have to expire');
    });
  }

  private async run(onElected: () => void): Promise<void> {
    while (!this.ended) {
      this.interruptWait = new AbortController();
      const sent = performance.now();
      const holder = await this.tryAcquireOrRenew();
      if (this.ended) return;
      // The deadline counts from when the renewal was sent. Other replicas count the Lease's duration from when they
      // see the renewal, which is always later.
      const untilDeadline = sent + this.timing.renewDeadline - performance.now();
      if (holder === this.lease.identity) {
        clearTimeout(this.deadline);
        this.deadline = setTimeout(() => this.lose('it could not be renewed in time'), untilDeadline);
        this.leading = true;
        this.renewBy = sent + this.timing.renewDeadline;
        this.logOnce('info', 'leading');
        onElected();
      } else if (holder && this.leading) {
        return this.lose(`${holder} holds it now`);
      } else if (holder) {
        this.logOnce('info', `standing by while ${holder} leads`);
      }
      await delay(this.timing.retryPeriod, undefined, { signal: this.interruptWait.signal }).catch(() => undefined);
    }
  }

  /** Tries to acquire or renew the Lease. Resolves with its holder, or with undefined if the request failed. */
  private async tryAcquireOrRenew(): Promise<string | undefined> {
    try {
      // Half of the deadline, so that a hung connection leaves time for a second attempt on a new one.
      return await this.lease.acquireOrRenew(AbortSignal.timeout(this.timing.renewDeadline / 2));
    } catch (error) {
      if (hasCode(error, 409)) this.interruptWait.abort();
      else this.logOnce('warn', `cannot claim the Lease: ${messageOf(error)}`);
      return undefined;
    }
  }

  private lose(reason: string): void {
    this.end();
    this.options.onLost(reason);
  }

  private end(): void {
    this.ended = true;
    this.leading = false;
    clearTimeout(this.deadline);
    this.informer.stop();
    this.interruptWait.abort();
  }

  /** Logs the message unless it repeats the previous one. */
  private logOnce(level: 'info' | 'warn', message: string): void {
    const { log, lease } = this.options;
    if (message !== this.lastMessage) log[level]({ lease: `${lease.namespace}/${lease.name}` }, message);
    this.lastMessage = message;
  }
}
