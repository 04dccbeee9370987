import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from '../formats/errors.ts';
import { valueAt } from '../formats/json.ts';
import { formatSelector, type LabelSelector } from '../formats/label-selector.ts';
import { hasCode } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Discovery } from '../kube/discovery.ts';
import { Informer, type Change } from '../kube/informer.ts';
import { LAST_APPLIED } from '../kube/last-applied.ts';
import type { ApiResource, KubeObject } from '../kube/object.ts';

const DISCOVERY_POLL_MS = 1000;

export interface WatchedResource {
  resourceVersion?: string;
  resource: KubeObject;
}

/** Which resources to watch. */
export interface WatchScope {
  group: string;
  version: string;
  kind: string;
  selector: LabelSelector;
  /** Returns a message if the kind, as the cluster serves it, cannot be handled. */
  check?: (api: ApiResource) => string | undefined;
  /** Reduces a resource to what is cached. By default that is all but its bulky metadata. */
  keep?: (resource: KubeObject) => KubeObject;
}

export interface ResourceWatchOptions {
  scope: WatchScope;
  /** Empty for all namespaces. */
  namespaces: string[];
  client: KubeClient;
  discovery: Discovery;
  log: Logger;
  onChange: (change: Change<WatchedResource>) => void;
  onListed: () => void;
  /** The kind's CRD was removed. */
  onRemoved: () => void;
}

/** Runs the informers for one custom resource kind. It waits for the CRD to be installed, also after it was removed. */
export class ResourceWatch {
  api?: ApiResource;
  informers: Informer<WatchedResource>[] = [];
  /** Why the kind cannot be watched, as last logged. */
  private problem?: { message: string; isApiError: boolean };
  private readonly stopper = new AbortController();

  constructor(private readonly options: ResourceWatchOptions) {
    void this.startWhenPossible();
  }

  private get id(): string {
    const { kind, group } = this.options.scope;
    return group ? `${kind}.${group}` : kind;
  }

  /** A namespace in which we may not list the kind counts as listed. */
  get isListed(): boolean {
    return (
      this.informers.length > 0 && this.informers.every(({ synced, failure }) => synced || hasCode(failure?.error, 403))
    );
  }

  /** A kind whose CRD is missing or unusable counts as ready, so that the operator still serves the other kinds. */
  get isReady(): boolean {
    return this.isListed || this.problem?.isApiError === false;
  }

  stop(): void {
    this.stopper.abort();
    for (const informer of this.informers) informer.stop();
  }

  private async startWhenPossible(): Promise<void> {
    const { signal } = this.stopper;
    while (!signal.aborted) {
      const problem = await this.start().then(
        (message) => (message === undefined ? undefined : { message, isApiError: false }),
        (error: unknown) => ({
          message: `Cannot look up ${this.id}: ${messageOf(error)}`,
          isApiError: true,
        }),
      );
      if (problem && problem.message !== this.problem?.message) this.options.log.warn(problem.message);
      this.problem = problem;
      if (!problem) return;
      await delay(DISCOVERY_POLL_MS, undefined, { signal }).catch(() => undefined);
    }
  }

  /** Starts the informers, or resolves with the reason why it cannot. */
  private async start(): Promise<string | undefined> {
    const { scope, namespaces, discovery, log, onListed } = this.options;
    const { id } = this;
    const apiVersion = [scope.group, scope.version].filter(Boolean).join('/');
    const api = await discovery.find({ apiVersion, kind: scope.kind }, 0);
    if (!api) return `Waiting for the CRD of ${id}, version ${scope.version}, to be installed`;
    if (!api.hasStatus) return `Waiting for the CRD of ${id} to get "subresources: {status: {}}"`;
    const problem = scope.check?.(api);
    if (problem || this.stopper.signal.aborted) return problem;

    this.api = api;
    const listedNamespaces = api.namespaced && namespaces.length > 0 ? namespaces : [undefined];
    this.informers = listedNamespaces.map((namespace) => this.createInformer(api, namespace));
    log.info({ kind: scope.kind, apiVersion }, `Watching ${id}`);
    void Promise.all(this.informers.map(({ started }) => started)).then(() => this.isListed && onListed());
    return undefined;
  }

  private createInformer(resource: ApiResource, namespace: string | undefined): Informer<WatchedResource> {
    const { scope, client, log, onChange, onListed } = this.options;
    const { keep = withoutBulkyMetadata } = scope;
    return new Informer<WatchedResource>({
      client,
      resource,
      namespace,
      labelSelector: formatSelector(scope.selector),
      keep: (object) => ({ resourceVersion: object.metadata.resourceVersion, resource: keep(object) }),
      onChange,
      onHealth: (error) => {
        if (hasCode(error, 404)) this.restart();
        else if (error)
          log.warn(
            { kind: scope.kind, error: messageOf(error) },
            `The watch on ${resource.plural} failed; reconnecting`,
          );
        else if (this.isListed) onListed();
      },
    });
  }

  private restart(): void {
    if (!this.api) return;
    for (const informer of this.informers) informer.stop();
    this.informers = [];
    this.api = undefined;
    this.options.onRemoved();
    void delay(DISCOVERY_POLL_MS).then(() => this.startWhenPossible());
  }
}

/**
 * Drops `managedFields` and kubectl's last applied configuration, each of which is as large as the resource itself. Only
 * the name and time of the manager that has last written the spec stay.
 */
export function withoutBulkyMetadata({
  metadata: { managedFields = [], annotations = {}, ...metadata },
  ...rest
}: KubeObject): KubeObject {
  const { [LAST_APPLIED]: lastApplied, ...kept } = annotations;
  const last = managedFields
    .filter(({ fieldsV1 }) => valueAt(fieldsV1, ['f:spec']))
    .sort(({ time: left = '' }, { time: right = '' }) => left.localeCompare(right))
    .slice(-1)
    .map(({ manager, time }) => ({ manager, time }));
  return { ...rest, metadata: { ...metadata, annotations: kept, ...(last.length > 0 && { managedFields: last }) } };
}
