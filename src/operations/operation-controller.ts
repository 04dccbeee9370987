import type { Logger } from 'pino';
import { RUN_ANNOTATIONS, RUN_FINALIZER, runKindOf, type Run, type RunStatus } from '../api/runs.ts';
import { Controller } from '../controller/controller.ts';
import { Priority } from '../controller/fair-queue.ts';
import type { HelmSlots } from '../controller/helm-slots.ts';
import { Interrupted, type Reconciler, type ReconcileRequest, type ReconcileResult } from '../controller/reconciler.ts';
import type { ResourceJob } from '../controller/resource-job.ts';
import type { WorkQueue } from '../controller/work-queue.ts';
import { matchesSelector } from '../formats/label-selector.ts';
import { hasCode } from '../kube/api-error.ts';
import { pathOf, type KubeObject } from '../kube/object.ts';
import type { Resource } from '../release/resource.ts';
import type { Watch } from '../watches/watch.ts';
import type { OperationsWatch, RunContext, RunServices } from './context.ts';
import { isSettled, reconcileRun } from './reconcile-run.ts';

/** How often a run that is unfinished or keeps workloads down is looked at if nothing wakes it. That finds a resource that has been deleted. */
const UNFINISHED_PERIOD_MS = 60_000;
const WATCH_POLL_MS = 1000;

interface OperationControllerOptions {
  services: RunServices;
  queue: WorkQueue;
  slots: HelmSlots;
  log: Logger;
  namespaces: string[];
  workspace: string;
  /** Undefined if the watch has been removed. */
  watchContext: () => OperationsWatch | undefined;
  /** The CRD of the runs has been found, or removed. */
  onCrdChange: () => void;
}

/** Watches the runs of one watch's operations. */
export class OperationController {
  readonly controller: Controller<Reconciler>;
  private watch?: Watch;
  private isNeeded = false;
  private watchedVersion?: string;

  constructor(private readonly options: OperationControllerOptions) {
    this.controller = new Controller({
      ...options,
      ...options.services,
      createReconciler: (job) => this.reconcilerOf(job),
      onListed: options.onCrdChange,
      onUnlisted: options.onCrdChange,
      onChange: () => {},
    });
  }

  configure(watch: Watch | undefined): void {
    this.watch = watch;
    this.isNeeded ||= Boolean(watch?.operations.length);
    this.updateScope();
    this.controller.enqueueAll('watches');
  }

  /** For a resource whose status names operations. Its runs must be able to end, even if the watch no longer has any. */
  expectRuns(): void {
    this.isNeeded = true;
    this.updateScope();
  }

  private updateScope(): void {
    const watch = this.isNeeded ? this.watch : undefined;
    if (watch?.version === this.watchedVersion) return;
    this.watchedVersion = watch?.version;
    this.controller.watch(watch && { ...watch, kind: runKindOf(watch).kind, selector: {}, keep: schedulingFieldsOf });
  }

  private reconcilerOf(job: ResourceJob<Reconciler>): Reconciler {
    return {
      reconcile: (request) => this.reconcile(job, request),
      forget: () => Promise.resolve(),
      onUpdate: () => {},
      cancelWait: () => this.options.slots.cancel(job),
      redact: (message) => message,
    };
  }

  private async reconcile(job: ResourceJob<Reconciler>, request: ReconcileRequest): Promise<ReconcileResult> {
    if (isSettled(job.resource as Run)) return { period: 0 };
    const { services, slots, workspace } = this.options;
    const [watchContext, { api }] = [this.options.watchContext(), this.controller];
    if (!watchContext || !api) return { period: WATCH_POLL_MS };
    // A step must never be decided from a cache that lags behind our own writes.
    const run = await services.client.get<Run>(pathOf(api, job.resource.metadata));
    if (!run || isSettled(run)) return { period: 0 };
    const resourceApi = await services.discovery.find({ apiVersion: api.apiVersion, kind: watchContext.watch.kind });
    // The CRD may be about to be installed. A run that is being deleted does not wait for that.
    if (!resourceApi && !run.metadata.deletionTimestamp) return { period: WATCH_POLL_MS };
    const resource =
      resourceApi &&
      (await services.client.get<Resource>(pathOf(resourceApi, { ...run.metadata, name: run.spec.resource })));
    const result: ReconcileResult = { period: UNFINISHED_PERIOD_MS };
    // The run is for the operator that manages the resource.
    if (resource && !matchesSelector(watchContext.watch.selector, resource.metadata.labels)) return result;

    const context: RunContext = {
      ...request,
      run,
      api,
      resource,
      watchContext,
      services,
      workspace,
      isCancelled: () => !job.exists || job.resource.metadata.deletionTimestamp !== undefined,
      requeueAt(time) {
        result.requeueAt = Math.min(result.requeueAt ?? Infinity, time);
      },
      async acquireHelmSlot() {
        request.releaseWorker();
        const slot = await slots.acquire(job, Priority.user);
        if (!slot) throw new Interrupted();
        return slot;
      },
    };
    // After a conflict, the informer reports the other write, and the run is read again.
    await reconcileRun(context).catch((error: unknown) => {
      if (!hasCode(error, 409)) throw error;
      context.requeueAt(Date.now() + WATCH_POLL_MS);
    });
    return result;
  }
}

/** What tells whether a run needs a reconcile, which then reads it afresh. Its parameters may have a megabyte. */
export function schedulingFieldsOf({ apiVersion, kind, metadata, status }: KubeObject): KubeObject {
  const { name, namespace, uid, resourceVersion, generation, deletionTimestamp, finalizers, annotations } = metadata;
  const { phase, scaled } = (status ?? {}) as RunStatus;
  const isMarked = phase !== undefined && annotations?.[RUN_ANNOTATIONS.outcome] === phase;
  return {
    apiVersion,
    kind,
    metadata: {
      ...{ name, namespace, uid, resourceVersion, generation, deletionTimestamp },
      finalizers: finalizers?.filter((finalizer) => finalizer === RUN_FINALIZER),
      annotations: isMarked ? { [RUN_ANNOTATIONS.outcome]: phase } : undefined,
    },
    status: { phase, scaled },
  };
}
