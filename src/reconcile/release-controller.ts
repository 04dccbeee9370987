import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { KnownKeysCache } from '../charts/known-keys.ts';
import type { ChartLibrary } from '../charts/library.ts';
import type { Services } from '../context/context.ts';
import { Controller } from '../controller/controller.ts';
import { Priority } from '../controller/fair-queue.ts';
import type { HelmSlots } from '../controller/helm-slots.ts';
import type { WorkQueue } from '../controller/work-queue.ts';
import { findCondition } from '../formats/conditions.ts';
import { digestOf } from '../formats/json.ts';
import { formatSelector } from '../formats/label-selector.ts';
import { keyOf, type ApiResource } from '../kube/object.ts';
import type { OperationsWatch } from '../operations/context.ts';
import { operationAlertsOf } from '../operations/rules/resource-status.ts';
import type { Resource } from '../release/resource.ts';
import { RolloutCoordinator } from '../rollout/coordinator.ts';
import { rolloutTargetOf } from '../rollout/target.ts';
import { watchId, type Watch } from '../watches/watch.ts';
import type { LoopWatchContext } from './loop-context.ts';
import type { PreparedWatch } from './prepare-watch.ts';
import { ReleaseReconciler } from './release-reconciler.ts';
import { InputStore } from './store/input-store.ts';
import type { KindSnapshot } from './telemetry.ts';

interface ReleaseControllerOptions {
  services: Services;
  queue: WorkQueue;
  slots: HelmSlots;
  library: ChartLibrary;
  log: Logger;
  /** The namespaces to watch. Empty for all. */
  namespaces: string[];
  /** The operator's own namespace, where it stores the charts that releases run. */
  operatorNamespace: string;
  reconcilePeriod?: number;
  /** Called when a resource may have stopped depending on others: it is being deleted, or its annotations changed. */
  onDependantChange: (resource: Resource) => void;
  /** Called when a resource is found whose status names operations. */
  onOperationsFound: () => void;
}

/**
 * Manages the Helm releases of one custom resource kind. It connects a generic Controller to what the resources of the
 * kind share: their entry of watches.yaml, the staged rollout, and the stored charts.
 */
export class ReleaseController {
  readonly controller: Controller<ReleaseReconciler>;
  private prepared?: PreparedWatch;
  private watchContext?: LoopWatchContext;
  private readonly rollout: RolloutCoordinator;
  private readonly store: InputStore;

  /** `id` is the watch's `Kind.group`. */
  constructor(
    id: string,
    private readonly options: ReleaseControllerOptions,
  ) {
    const { services, log } = options;
    this.rollout = new RolloutCoordinator({
      enqueue: (key) => this.controller.jobs.get(key)?.enqueue('rollout', Priority.background),
      onHalt: (failedReleases) =>
        log.warn({ kind: this.prepared?.watch.kind, failedReleases }, 'The rollout has halted'),
    });
    this.store = new InputStore({
      ...options,
      ...services,
      id,
      hasSeenAllReleases: () => this.rollout.isComplete,
      onChartLoaded: () => this.reconcileAll('chart'),
    });
    const reconcilerOptions = {
      ...options,
      watchContext: () => this.currentWatchContext(),
      resourceCount: () => this.controller.jobs.size,
    };
    this.controller = new Controller({
      ...options,
      ...services,
      createReconciler: (job) => new ReleaseReconciler(job, reconcilerOptions),
      onListed: () => this.reconcileAll('watches'),
      onUnlisted: () => {
        this.watchContext = undefined;
        this.rollout.reset();
      },
      onChange: (resource, trigger) => {
        if (trigger === 'start' && (resource as Resource).status?.operations) options.onOperationsFound();
        if (trigger === 'gone') this.rollout.remove(keyOf(resource.metadata));
        if (['gone', 'delete', 'metadata'].includes(trigger)) options.onDependantChange(resource);
      },
    });
  }

  /** Takes a new or edited watch. Without one, the kind is left alone, with its releases and finalizers as they are. */
  configure(prepared: PreparedWatch | undefined): void {
    const before = this.prepared;
    if (before === prepared) return;
    this.prepared = prepared;
    this.watchContext = undefined;
    if (prepared) this.store.setWatch(prepared);
    const scopeKeys = (watch?: Watch): unknown => watch && [watch.version, watch.selector, watch.releaseNamespace];
    if (!isDeepStrictEqual(scopeKeys(before?.watch), scopeKeys(prepared?.watch))) {
      this.controller.watch(prepared && { ...prepared.watch, check: (api) => this.checkScope(prepared.watch, api) });
    }
    this.reconcileAll('watches');
  }

  /** For when the chart or the watch has changed, which may start a new rollout. */
  reconcileAll(trigger: 'watches' | 'chart'): void {
    const { prepared, controller } = this;
    if (prepared && controller.isListed) {
      const keys = [...controller.jobs].flatMap(([key, { exists }]) => (exists ? key : []));
      this.rollout.setTarget(
        rolloutTargetOf(prepared.charts.choose(), prepared.values.digest),
        prepared.watch.rollout,
        keys,
      );
    }
    controller.enqueueAll(trigger);
  }

  snapshot(): KindSnapshot | undefined {
    if (!this.prepared) return undefined;
    const { jobs } = this.controller;
    const snapshot: KindSnapshot = {
      kind: this.prepared.watch.kind,
      releases: {},
      operations: [],
      unavailable: [],
      stalled: [],
      behind: new Map(),
      queueDepth: 0,
      runningSeconds: [],
      chartSourceFailing: this.prepared.charts.problem !== undefined,
      rolloutHaltedBy: this.rollout.haltedBy
        .flatMap((key) => jobs.get(key)?.resource.metadata ?? [])
        .map(({ namespace = '', name }) => ({ namespace, name })),
    };
    for (const job of jobs.values()) {
      const state = job.reconciler.releaseState;
      if (state && job.exists) snapshot.releases[state] = (snapshot.releases[state] ?? 0) + 1;
      if (job.exists) addAlerts(snapshot, job.resource);
      if (job.isQueued || this.options.slots.isWaiting(job)) snapshot.queueDepth++;
      else if (job.startedAt !== undefined) snapshot.runningSeconds.push((performance.now() - job.startedAt) / 1000);
    }
    return snapshot;
  }

  /** What runs need. They must be able to end when the kind's CRD is gone. */
  operationsWatch(): OperationsWatch | undefined {
    const { prepared } = this;
    return (
      prepared && { ...this.store.watchInputsOf(prepared), useChart: (chart, work) => prepared.charts.use(chart, work) }
    );
  }

  /** Undefined while the kind is not being watched. */
  private currentWatchContext(): LoopWatchContext | undefined {
    const { prepared, rollout, store } = this;
    const { api } = this.controller;
    if (!prepared || !api) return undefined;
    if (this.watchContext) return this.watchContext;
    const { selector } = prepared.watch;
    // This digest is stored on release records, so its definition must never change.
    const operatorId = digestOf([selector, this.options.namespaces.toSorted()]);
    this.watchContext = {
      ...store.watchInputsOf(prepared),
      api,
      useChart: (chart, work) => prepared.charts.use(chart, work),
      knownKeys: new KnownKeysCache(),
      rollout,
      store,
      operatorId,
      shardId: formatSelector(selector) ? operatorId : undefined,
    };
    return this.watchContext;
  }

  private checkScope(watch: Watch, { namespaced }: ApiResource): string | undefined {
    const id = watchId(watch);
    if (!namespaced && !watch.releaseNamespace) return `${id} is cluster-scoped, so its watch needs a releaseNamespace`;
    if (namespaced && watch.releaseNamespace)
      this.options.log.warn(`${id} is namespaced, so releaseNamespace has no effect`);
    return undefined;
  }
}

function addAlerts(snapshot: KindSnapshot, resource: Resource): void {
  const { namespace = '', name } = resource.metadata;
  const newer = resource.status?.newerChartVersion;
  if (newer) snapshot.behind.set(newer, (snapshot.behind.get(newer) ?? 0) + 1);
  snapshot.operations.push(...operationAlertsOf(resource, Date.now()));
  if (findCondition(resource.status, 'Available')?.reason === 'Unhealthy')
    snapshot.unavailable.push({ namespace, name });
  if (findCondition(resource.status, 'Stalled')?.status === 'True') snapshot.stalled.push({ namespace, name });
}
