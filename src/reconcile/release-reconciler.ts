import { isDeepStrictEqual } from 'node:util';
import { readAnnotations } from '../api/annotations.ts';
import type { HelmSlot, Services } from '../context/context.ts';
import { defaultPeriod } from '../controller/default-period.ts';
import { Priority } from '../controller/fair-queue.ts';
import type { HelmSlots } from '../controller/helm-slots.ts';
import { Interrupted, type Reconciler, type ReconcileRequest, type ReconcileResult } from '../controller/reconciler.ts';
import type { ResourceJob } from '../controller/resource-job.ts';
import { withoutBulkyMetadata } from '../controller/resource-watch.ts';
import { deletionPolicyOf } from '../data/deletion.ts';
import { digestOf } from '../formats/json.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import { ApiError } from '../kube/api-error.ts';
import { keyOf, pathOf, type KubeObject } from '../kube/object.ts';
import { actorOf, ownerDigestOf, releaseOf } from '../release/identity.ts';
import { isDeleting, type Resource } from '../release/resource.ts';
import { initialState, type ResourceState } from '../release/state.ts';
import { handleDeselected } from './deselected.ts';
import type { LoopContext, LoopWatchContext } from './loop-context.ts';
import { reconcile } from './reconcile.ts';
import { maskText } from './record-event.ts';
import { nextState } from './rules/next-state.ts';
import type { ReleaseState } from './rules/readiness.ts';

interface ReleaseReconcilerOptions {
  /** Undefined while the kind is not being watched. */
  watchContext: () => LoopWatchContext | undefined;
  services: Services;
  slots: HelmSlots;
  /** The value of `--reconcile-period`. */
  reconcilePeriod?: number;
  resourceCount: () => number;
}

/** Reconciles the Helm release of one resource. It holds what is remembered between reconciles, and the helm process. */
export class ReleaseReconciler implements Reconciler {
  /** For the metrics. */
  releaseState?: ReleaseState;
  /** A resource that was deleted and created again has the same name but another UID, and starts with no state. */
  private remembered?: { uid?: string; state: ResourceState };
  private helmStopper?: AbortController;
  /** A digest of the spec as the API server has last given it in an answer, and not through the watch. */
  private answeredSpec?: string;

  constructor(
    private readonly job: ResourceJob<ReleaseReconciler>,
    private readonly options: ReleaseReconcilerOptions,
  ) {}

  async reconcile(request: ReconcileRequest): Promise<ReconcileResult> {
    const context = this.contextFor(request);
    const { state, requeueAt, period } = await reconcile(context);
    this.releaseState = state ?? this.releaseState;
    const { watch } = context.watchContext;
    const chosenPeriod = period ?? watch.reconcilePeriod ?? this.options.reconcilePeriod;
    const isFullyWatched = state === 'ready' && watch.watchDependentResources && !request.subscriber.mayMissChanges;
    const resourceCount = this.options.resourceCount();
    return { requeueAt, period: chosenPeriod ?? defaultPeriod({ isFullyWatched, resourceCount }, Math.random()) };
  }

  async forget(request: ReconcileRequest): Promise<void> {
    const context = this.contextFor(request);
    await handleDeselected(context);
    context.watchContext.store.setInUse(keyOf(context.resource.metadata), []);
    this.remembered = undefined;
  }

  /** There is no point in finishing an install or upgrade of a release that is about to be uninstalled. */
  onUpdate(before: KubeObject, after: KubeObject): void {
    if (!isDeleting(after) || isDeleting(before)) return;
    const watch = this.options.watchContext()?.watch;
    const policy = watch && deletionPolicyOf(readAnnotations(after.metadata.annotations), watch);
    if (policy === 'delete' || policy === 'keep-data') this.stopHelm();
  }

  cancelWait(): void {
    this.options.slots.cancel(this.job);
  }

  redact(message: string): string {
    return this.remembered ? maskText(this.remembered, message) : message;
  }

  stopHelm(): void {
    this.helmStopper?.abort();
  }

  private contextFor({ subscriber, log, priority, releaseWorker }: ReconcileRequest): LoopContext {
    const { job, options } = this;
    const { services } = options;
    const watchContext = options.watchContext();
    if (!watchContext) throw new Interrupted();
    const { watch, operatorId } = watchContext;
    const { metadata, kind } = job.resource;
    if (!this.remembered || this.remembered.uid !== metadata.uid) {
      this.remembered = { uid: metadata.uid, state: initialState(job.resource) };
    }
    const { remembered } = this;
    const release = releaseOf(watch, job.resource);
    const isSameResource = (): boolean => job.resource.metadata.uid === metadata.uid;
    const isOutdated = (): boolean => !job.exists || options.watchContext() !== watchContext || !isSameResource();
    let lastKnown = job.resource;
    return {
      get resource() {
        if (isSameResource()) lastKnown = job.resource;
        return lastKnown;
      },
      get state() {
        return remembered.state;
      },
      watchContext,
      services,
      release,
      author: { owner: ownerDigestOf(watch, metadata), ownerKind: kind, operatorId },
      actor: actorOf(watch, release, services.client),
      subscriber,
      log,
      apply(update) {
        remembered.state = nextState(remembered.state, update);
      },
      setResource: (resource) => this.setResource(resource),
      confirmSpec: async () => {
        if (specDigestOf(job.resource) === this.answeredSpec) return;
        const current = await services.client.get(pathOf(watchContext.api, metadata));
        if (current) this.setResource(current);
      },
      isOutdated,
      acquireHelmSlot: async () => {
        releaseWorker();
        return { ...(await this.acquireHelmSlot(release, priority)), isOutdated };
      },
    };
  }

  private setResource(resource: Resource): void {
    const { job } = this;
    if (resource.metadata.uid !== job.resource.metadata.uid) return;
    this.answeredSpec = specDigestOf(resource);
    const written = withoutBulkyMetadata(resource);
    // The informer may have been quicker. Its copy is then kept, so that the resource is in memory only once.
    if (!isDeepStrictEqual(written, job.resource)) job.update(written);
  }

  private async acquireHelmSlot(release: ReleaseId, priority: Priority): Promise<Omit<HelmSlot, 'isOutdated'>> {
    const { status, metadata }: Resource = this.job.resource;
    const isUsersChange = priority === Priority.user || status?.observedGeneration !== metadata.generation;
    const slot = await this.options.slots.acquire(this.job, isUsersChange ? Priority.user : Priority.background);
    if (!slot) throw new Interrupted();
    if (!slot.lock(keyOf(release))) {
      slot.end();
      throw new ApiError(409, `helm is working on release ${release.name} for another resource`);
    }
    this.helmStopper = new AbortController();
    return { ...slot, signal: this.helmStopper.signal, changedAt: () => this.job.changedAt };
  }
}

function specDigestOf({ metadata: { uid, generation }, spec }: Resource): string {
  return digestOf([uid, generation, spec]);
}
