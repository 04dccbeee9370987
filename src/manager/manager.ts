// The manager folder is the operator process: flags, start, reload of watches.yaml and shutdown, with leader election,
// metrics and probes. serve.ts starts it, and the Manager here connects the controllers to what they share.

import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { dependenciesOf } from '../api/annotations.ts';
import type { Services, Telemetry } from '../context/context.ts';
import type { Controller } from '../controller/controller.ts';
import { Priority } from '../controller/fair-queue.ts';
import { HelmSlots } from '../controller/helm-slots.ts';
import type { Reconciler } from '../controller/reconciler.ts';
import type { ResourceJob } from '../controller/resource-job.ts';
import { WorkQueue } from '../controller/work-queue.ts';
import { dataCaches } from '../data/observe-data.ts';
import { labelledCaches } from '../functions/related.ts';
import { recordCaches } from '../helm/record-cache.ts';
import { RecordStore } from '../helm/records.ts';
import { clearAbandonedWorkspaces, createWorkspace, removeWorkspace } from '../helm/workspace.ts';
import { hasCode } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Connection } from '../kube/connection.ts';
import { Discovery } from '../kube/discovery.ts';
import { EventRecorder } from '../kube/events.ts';
import { keyOf } from '../kube/object.ts';
import { podCaches } from '../objects/pods.ts';
import { objectCaches } from '../objects/summary.ts';
import type { RunTelemetry } from '../operations/context.ts';
import { runCaches } from '../operations/observe-runs.ts';
import { OperationController } from '../operations/operation-controller.ts';
import { dependencyCaches, refersTo } from '../reconcile/dependencies.ts';
import { openHelmEnvironment, type HelmEnvironment } from '../reconcile/helm-environment.ts';
import type { PreparedWatch } from '../reconcile/prepare-watch.ts';
import { ReleaseController } from '../reconcile/release-controller.ts';
import type { ReleaseReconciler } from '../reconcile/release-reconciler.ts';
import type { OperatorSnapshot } from '../reconcile/telemetry.ts';
import type { Resource } from '../release/resource.ts';
import { sourceCaches } from '../values/sources.ts';
import { Configuration } from './configuration.ts';
import type { OperatorSettings } from './settings.ts';

/** How often informers that no reconcile reads any more are stopped. */
const SWEEP_MS = 15_000;

export interface ManagerOptions {
  settings: OperatorSettings;
  connection: Connection;
  client: KubeClient;
  log: Logger;
  telemetry: Telemetry & RunTelemetry;
}

/** Runs one controller for each watch. They share one work queue, one set of informer caches, and the helm slots. */
export class Manager {
  private readonly controllers = new Map<string, ReleaseController>();
  private readonly operationControllers = new Map<string, OperationController>();
  private readonly queue = new WorkQueue();
  private readonly slots: HelmSlots;
  private readonly services: Services;
  private readonly configuration: Configuration;
  private sweeper?: NodeJS.Timeout;
  private stopping = false;

  private constructor(
    private readonly options: ManagerOptions,
    private readonly workspace: string,
    private readonly helmEnvironment: HelmEnvironment,
  ) {
    const { settings, client, log, telemetry } = options;
    const caching = { client, log, clusterWide: settings.namespaces.length === 0 };
    this.slots = new HelmSlots({ working: settings.maxConcurrentReconciles, total: settings.maxHelmProcesses });
    this.services = {
      client,
      telemetry,
      helm: helmEnvironment.helm,
      discovery: new Discovery(client),
      records: new RecordStore(client),
      events: new EventRecorder(client, log),
      searchPath: settings.environment.PATH,
      caches: {
        records: recordCaches(caching),
        objects: objectCaches(caching),
        pods: podCaches(caching),
        sources: sourceCaches(caching),
        labelled: labelledCaches(caching),
        dependencies: dependencyCaches(caching),
        data: dataCaches(caching),
        runs: runCaches(caching),
      },
      watchedKinds: () => [...this.controllers.values()].flatMap(({ controller }) => controller.api ?? []),
      dependantsOf: (resource) => this.dependantsOf(resource),
    };
    this.configuration = new Configuration({
      file: settings.watchesFile,
      skipRollouts: settings.skipRollouts,
      helm: helmEnvironment.binary,
      library: helmEnvironment.library,
      environment: settings.environment,
      log,
      onWatches: (watches) => this.configure(watches),
      onChart: (id) => this.controllers.get(id)?.reconcileAll('chart'),
    });
  }

  /** Finds helm, loads the watches and starts to list resources. It changes nothing in the cluster. */
  static async prepare(options: ManagerOptions): Promise<Manager> {
    const workspace = await createWorkspace();
    try {
      const helmEnvironment = await openHelmEnvironment({ ...options, ...options.settings, workspace });
      options.log.info({ helm: helmEnvironment.binary.version }, 'Found helm');
      const manager = new Manager(options, workspace, helmEnvironment);
      await manager.configuration.load();
      return manager;
    } catch (error) {
      removeWorkspace(workspace);
      throw error;
    }
  }

  /** Starts to reconcile. With leader election, this is called once the Lease is ours. */
  async lead(): Promise<void> {
    await clearAbandonedWorkspaces(this.workspace);
    if (this.stopping) return;
    this.sweeper = setInterval(() => Object.values(this.services.caches).forEach((pool) => pool.sweep()), SWEEP_MS);
    this.queue.start();
  }

  /** Takes no new work, lets helm finish within the graceful timeout, and then stops it. */
  async stop(): Promise<void> {
    this.stopping = true;
    this.configuration.stop();
    clearInterval(this.sweeper);
    const drained = this.queue.stop();
    this.slots.close();
    await Promise.race([drained, delay(this.options.settings.gracefulShutdownTimeout, undefined, { ref: false })]);
    for (const job of this.jobs()) job.reconciler.stopHelm();
    await drained;
    await this.services.events.flush();
    for (const part of this.informerOwners()) part.stop();
  }

  /** Kills helm and removes the temp folder. It runs on every exit, graceful or not. */
  abort(): void {
    this.slots.close();
    this.helmEnvironment.binary.killAll();
    removeWorkspace(this.workspace);
  }

  snapshot(): OperatorSnapshot {
    const controllers = [...this.controllers.values()];
    const informers = this.informerOwners().flatMap((part) => [...part.informers]);
    const cachedObjects: Record<string, number> = {};
    for (const { resource, entries } of informers)
      cachedObjects[resource.plural] = (cachedObjects[resource.plural] ?? 0) + entries.size;
    return {
      cachedObjects,
      synced: this.allControllers().every(({ isReady }) => isReady),
      failingWatches: informers.flatMap(({ resource, failure }) =>
        failure && !hasCode(failure.error, 403, 404, 405)
          ? { resource: resource.plural, seconds: (Date.now() - failure.since) / 1000 }
          : [],
      ),
      configurationBroken: this.configuration.broken,
      helmProcesses: this.slots.counts,
      kinds: controllers.flatMap((controller) => controller.snapshot() ?? []),
    };
  }

  /** A controller is kept when its watch is removed. If the watch comes back, it knows which releases helm is still working on. */
  private configure(watches: ReadonlyMap<string, PreparedWatch>): void {
    const { settings, connection, log, telemetry } = this.options;
    const { services, queue, slots } = this;
    const shared = {
      ...settings,
      services,
      queue,
      slots,
      log,
      library: this.helmEnvironment.library,
      operatorNamespace: connection.namespace,
      onDependantChange: (resource: Resource) => this.enqueueDependencies(resource),
    };
    for (const id of watches.keys()) {
      if (this.controllers.has(id)) continue;
      const releases = new ReleaseController(id, { ...shared, onOperationsFound: () => operations.expectRuns() });
      this.controllers.set(id, releases);
      const operations: OperationController = new OperationController({
        ...shared,
        services: { ...services, telemetry },
        workspace: this.workspace,
        watchContext: () => releases.operationsWatch(),
        onCrdChange: () => releases.controller.enqueueAll('watches'),
      });
      this.operationControllers.set(id, operations);
    }
    for (const [id, controller] of this.controllers) controller.configure(watches.get(id));
    for (const [id, controller] of this.operationControllers) controller.configure(watches.get(id)?.watch);
  }

  private dependantsOf(resource: Resource): Resource[] {
    const dependsOnIt = ({ metadata }: Resource): boolean =>
      (resource.metadata.namespace ?? metadata.namespace) === metadata.namespace &&
      dependenciesOf(metadata.annotations).some((dependency) => refersTo(dependency, resource));
    return this.jobs().flatMap((job) => (job.exists && dependsOnIt(job.resource) ? [job.resource] : []));
  }

  /** A resource that is being deleted waits for those that depend on it, so it is reconciled when one of them changes. */
  private enqueueDependencies({ metadata }: Resource): void {
    for (const { name } of dependenciesOf(metadata.annotations)) {
      for (const {
        controller: { jobs },
      } of this.controllers.values()) {
        const job = jobs.get(keyOf({ namespace: metadata.namespace, name })) ?? jobs.get(keyOf({ name }));
        if (job?.resource.metadata.deletionTimestamp) job.enqueue('dependant', Priority.event);
      }
    }
  }

  private jobs(): ResourceJob<ReleaseReconciler>[] {
    return [...this.controllers.values()].flatMap(({ controller }) => [...controller.jobs.values()]);
  }

  private allControllers(): Pick<Controller<Reconciler>, 'isReady' | 'informers' | 'stop'>[] {
    return [...this.controllers.values(), ...this.operationControllers.values()].map(({ controller }) => controller);
  }

  private informerOwners(): (
    Pick<Controller<Reconciler>, 'informers' | 'stop'> | Services['caches'][keyof Services['caches']]
  )[] {
    return [...this.allControllers(), ...Object.values(this.services.caches)];
  }
}
