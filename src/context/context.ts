// The context folder is what the loop gives its actions and features: the clients, the guard, and ways to run helm.

import type { Logger } from 'pino';
import type { Dependency } from '../api/annotations.ts';
import type { ChartFeed } from '../charts/chart.ts';
import type { KnownKeysCache } from '../charts/known-keys.ts';
import type { Slot } from '../controller/helm-slots.ts';
import type { ControllerTelemetry } from '../controller/reconciler.ts';
import type { HelmCommands } from '../helm/commands.ts';
import type { RecordStore } from '../helm/records.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import type { Author, Revision } from '../helm/revision.ts';
import type { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Discovery } from '../kube/discovery.ts';
import type { EventRecorder } from '../kube/events.ts';
import type { Entry } from '../kube/informer.ts';
import type { ApiResource } from '../kube/object.ts';
import type { Subscriber } from '../kube/subscriber.ts';
import type { UnreadyPod } from '../objects/pods.ts';
import type { Summary } from '../objects/summary.ts';
import type { WatchInputs } from '../release/desired.ts';
import type { RunSummary } from '../release/feature-facts.ts';
import type { Actor } from '../release/identity.ts';
import type { Resource } from '../release/resource.ts';
import type { ResourceState } from '../release/state.ts';

/** What the controllers of all kinds share. */
export interface Services {
  client: KubeClient;
  discovery: Discovery;
  helm: HelmCommands;
  records: RecordStore;
  events: EventRecorder;
  telemetry: Telemetry;
  /** The PATH for the commands of functions. */
  searchPath?: string;
  /** Informer caches, each started when a reconcile first reads from it. */
  caches: {
    records: CachePool<Revision>;
    objects: CachePool<Summary>;
    pods: CachePool<UnreadyPod>;
    /** The Secrets and ConfigMaps that resources take values from. */
    sources: CachePool<Entry>;
    /** The objects that functions select by their labels. */
    labelled: CachePool<LabelledEntry>;
    dependencies: CachePool<DependencyStatus>;
    /** Retained objects, the claims that are being expanded, and what tests and runs wait for. */
    data: CachePool<Entry>;
    runs: CachePool<RunSummary>;
  };
  watchedKinds: () => ApiResource[];
  /** The resources of any watched kind that name this one in `depends-on`. */
  dependantsOf: (resource: Resource) => Resource[];
}

export interface LabelledEntry extends Entry {
  labels?: Record<string, string>;
}

/** What is kept in the cache of a resource that another one depends on. */
export interface DependencyStatus {
  resourceVersion?: string;
  ready: boolean;
  dependsOn: Dependency[];
}

/** One entry of watches.yaml, with all that the resources of its kind share. An edit of the entry makes a new one. */
export interface WatchContext extends WatchInputs {
  api: ApiResource;
  useChart: ChartFeed['use'];
  knownKeys: KnownKeysCache;
  operatorId: string;
  /** The same ID if the watch has a selector. The operator then caches only what has that ID as a label. */
  shardId?: string;
}

/** What observing and acting on one resource may use. Nothing in it can change what the operator remembers. */
export interface ReconcileContext {
  /** Always the newest version that we know of, also during the reconcile. */
  readonly resource: Resource;
  readonly state: ResourceState;
  watchContext: WatchContext;
  services: Services;
  release: ReleaseId;
  author: Author;
  actor: Actor;
  subscriber: Subscriber;
  log: Logger;
}

export interface HelmSlot extends Pick<Slot, 'onSpawn' | 'end'> {
  /** Stops helm when the operator shuts down, or when the resource is deleted. */
  signal: AbortSignal;
  /** Whether the resource is gone or its watch was edited. */
  isOutdated: () => boolean;
  /** When the resource, or anything that it waits for, was last seen to change. */
  changedAt: () => number;
}

/** What the operator reports to its metrics as it happens. `kind` is the kind of the custom resource. */
export interface Telemetry extends ControllerTelemetry {
  acted(event: { kind: string; action: string; result: 'success' | 'failure'; seconds: number }): void;
  drifted(event: { kind: string; result: 'repaired' | 'reported' | 'contested' }): void;
}
