import type { Logger } from 'pino';
import type { Run, RunReason, RunStatus } from '../api/runs.ts';
import type { ChartFeed } from '../charts/chart.ts';
import type { Slot } from '../controller/helm-slots.ts';
import type { ControllerTelemetry } from '../controller/reconciler.ts';
import type { ReleaseWriter } from '../guard/writer.ts';
import type { HelmCommands } from '../helm/commands.ts';
import type { RecordStore } from '../helm/records.ts';
import type { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Discovery } from '../kube/discovery.ts';
import type { EventRecorder } from '../kube/events.ts';
import type { Entry } from '../kube/informer.ts';
import type { ApiResource } from '../kube/object.ts';
import type { Subscriber } from '../kube/subscriber.ts';
import type { WatchInputs } from '../release/desired.ts';
import type { Actor } from '../release/identity.ts';
import type { Resource } from '../release/resource.ts';

/** What the operation controllers of all kinds share. */
export interface RunServices {
  client: KubeClient;
  discovery: Discovery;
  helm: HelmCommands;
  records: RecordStore;
  events: EventRecorder;
  telemetry: RunTelemetry;
  caches: { data: CachePool<Entry> };
}

export interface RunTelemetry extends ControllerTelemetry {
  /** `kind` is that of the resource that the run was for. */
  ran(event: { kind: string; operation: string; result: 'success' | 'failure'; seconds: number }): void;
}

/** The watch whose operations the runs name. */
export interface OperationsWatch extends WatchInputs {
  useChart: ChartFeed['use'];
}

/** What one reconcile of a run may use. */
export interface RunContext {
  /** As the API server last returned it. Each function in write-run.ts replaces it. */
  run: Run;
  api: ApiResource;
  /** Undefined if the resource that the run names does not exist. */
  resource?: Resource;
  watchContext: OperationsWatch;
  services: RunServices;
  /** A folder for temporary charts. */
  workspace: string;
  subscriber: Subscriber;
  log: Logger;
  /** Whether the run has been deleted, also since this reconcile began. */
  isCancelled: () => boolean;
  acquireHelmSlot: () => Promise<Slot>;
  /** Has the run reconciled again at this time, or sooner. */
  requeueAt: (time: number) => void;
}

/** The same for a run that has started. */
export interface StepContext extends RunContext {
  release: NonNullable<RunStatus['release']>;
  actor: Actor;
  writer: ReleaseWriter;
}

/** Ends a step, and with it the run. The message is masked before anybody sees it. */
export class StepFailure extends Error {
  constructor(
    message: string,
    readonly reason: RunReason = 'StepFailed',
  ) {
    super(message);
  }
}
