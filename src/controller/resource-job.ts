import type { Logger } from 'pino';
import { backoffDelay } from '../formats/backoff.ts';
import { messageOf } from '../formats/errors.ts';
import { hasCode } from '../kube/api-error.ts';
import { isOlder, type KubeObject } from '../kube/object.ts';
import { Subscriber } from '../kube/subscriber.ts';
import { Priority } from './fair-queue.ts';
import { Interrupted, type ControllerTelemetry, type Reconciler, type ReconcileRequest } from './reconciler.ts';
import type { Job, WorkQueue } from './work-queue.ts';

const ERROR_BACKOFF = { initial: 50, max: 15_000 };
/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** What the jobs of one controller share. */
export interface JobOptions<Handler extends Reconciler> {
  queue: WorkQueue;
  telemetry: ControllerTelemetry;
  log: Logger;
  createReconciler: (job: ResourceJob<Handler>) => Handler;
  /** False while the kind is not being watched, for example because its CRD is missing. */
  isWatching: () => boolean;
  /** Called when a job has nothing more to do. */
  onFinished: (job: ResourceJob<Handler>) => void;
}

/** Schedules the reconciles of one resource: after a change, after an error, at a requested time, and periodically. */
export class ResourceJob<Handler extends Reconciler> implements Job {
  readonly namespace: string;
  readonly reconciler: Handler;
  /** Whether the informer still has the resource. */
  exists = true;
  /** When the running reconcile began, by `performance.now()`. */
  startedAt?: number;
  /** When it was last queued or its spec changed, by the same clock. */
  changedAt = 0;
  /** The pending request. `trigger` names its cause for the log. */
  private next?: { trigger: string; priority: Priority; since: number };
  private timer?: NodeJS.Timeout;
  private errorCount = 0;
  // A Secret or ConfigMap that a resource takes values from is edited by a user, like the resource itself.
  private readonly subscriber = new Subscriber((trigger) =>
    this.enqueue(trigger, trigger === 'source' ? Priority.user : Priority.event),
  );

  constructor(
    public resource: KubeObject,
    private readonly options: JobOptions<Handler>,
  ) {
    this.namespace = resource.metadata.namespace ?? '';
    this.reconciler = options.createReconciler(this);
  }

  get isQueued(): boolean {
    return this.next !== undefined && this.startedAt === undefined;
  }

  enqueue(trigger: string, priority: Priority): void {
    const { queue, telemetry } = this.options;
    if (trigger !== 'status') this.changedAt = performance.now();
    if (!this.next) telemetry.enqueued({ kind: this.resource.kind, retry: trigger === 'retry' });
    if (!this.next || priority < this.next.priority) {
      this.next = { trigger, priority, since: this.next?.since ?? performance.now() };
    }
    // A reconcile that is waiting at a low priority starts again at the user's.
    if (priority === Priority.user) this.reconciler.cancelWait();
    queue.add(this, priority);
  }

  /** Takes the resource from the informer or from the answer to our own write, unless a newer version is known. */
  update(resource: KubeObject): void {
    const before = this.resource;
    const { uid, resourceVersion } = resource.metadata;
    if (uid === before.metadata.uid && isOlder(resourceVersion, before.metadata.resourceVersion)) return;
    if (resource.metadata.generation !== before.metadata.generation) this.changedAt = performance.now();
    this.resource = resource;
    this.reconciler.onUpdate(before, resource);
  }

  /** Drops the timer and the cache subscriptions of the last reconcile. */
  clearTriggers(): void {
    clearTimeout(this.timer);
    this.subscriber.leaveAll();
    this.reconciler.cancelWait();
  }

  async run(releaseWorker: () => void): Promise<void> {
    const started = performance.now();
    const { trigger, priority, since } = this.next ?? { trigger: 'retry', priority: Priority.event, since: started };
    this.next = undefined;
    this.clearTriggers();
    if (!this.options.isWatching()) return this.options.onFinished(this);

    const { kind, metadata } = this.resource;
    const log = this.options.log.child({ kind, namespace: metadata.namespace, name: metadata.name, trigger });
    this.startedAt = started;
    this.subscriber.hurried = priority === Priority.user;
    let result: 'success' | 'requeue_after' | 'error' = 'success';
    try {
      result = await this.handle({ priority, subscriber: this.subscriber, log, releaseWorker });
      this.errorCount = 0;
    } catch (error) {
      if (!(error instanceof Interrupted)) result = this.retryAfter(error, log);
      else if (!this.next) this.enqueue(trigger, priority);
    }
    this.startedAt = undefined;
    const seconds = (performance.now() - started) / 1000;
    this.options.telemetry.reconciled({ kind, result, queuedSeconds: (started - since) / 1000, seconds });
  }

  private async handle(request: ReconcileRequest): Promise<'success' | 'requeue_after'> {
    if (!this.exists) {
      await this.reconciler.forget(request);
      if (!this.exists) this.options.onFinished(this);
      return 'success';
    }
    const { requeueAt = Infinity, period } = await this.reconciler.reconcile(request);
    request.log.debug('Reconciled');
    // The jitter spreads out resources that were all reconciled at the same moment.
    const periodDelay = period > 0 ? period * (1 + Math.random() / 10) : Infinity;
    const requeueDelay = requeueAt - Date.now();
    if (requeueDelay < periodDelay) this.enqueueAfter(requeueDelay, 'timer', Priority.event);
    else if (periodDelay < Infinity) this.enqueueAfter(periodDelay, 'period', Priority.background);
    else return 'success';
    return 'requeue_after';
  }

  private retryAfter(error: unknown, log: Logger): 'error' {
    // A conflict, or an object that has just been deleted, is routine.
    const level = hasCode(error, 404, 409) ? 'debug' : 'error';
    log[level]({ error: this.reconciler.redact(messageOf(error)) }, 'The reconcile failed, and will be tried again');
    // The first line of a stack repeats the message, which has not been redacted there.
    if (error instanceof TypeError)
      log.debug({ stack: error.stack?.split('\n').slice(1).join('\n') }, 'Where it failed');
    this.enqueueAfter(backoffDelay(ERROR_BACKOFF, ++this.errorCount), 'retry', Priority.event);
    return 'error';
  }

  private enqueueAfter(ms: number, trigger: string, priority: Priority): void {
    this.timer = setTimeout(() => this.enqueue(trigger, priority), Math.min(Math.max(ms, 1), MAX_TIMER_MS));
  }
}
