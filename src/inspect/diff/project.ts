import type { Logger } from 'pino';
import { EventEmitter, once } from 'node:events';
import type { ChartFeed } from '../../charts/chart.ts';
import { KnownKeysCache } from '../../charts/known-keys.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { groupOf, type ApiResource } from '../../kube/object.ts';
import { servedResourceOf } from '../../objects/live.ts';
import type { HelmEnvironment } from '../../reconcile/helm-environment.ts';
import { feedsOf, prepareWatch } from '../../reconcile/prepare-watch.ts';
import { StoredInputs } from '../../reconcile/store/stored-inputs.ts';
import type { WatchInputs } from '../../release/desired.ts';
import { VARIABLE } from '../../values/override-variables.ts';
import { watchId, type Watch } from '../../watches/watch.ts';

export interface ProjectOptions {
  watches: Watch[];
  helmEnvironment: HelmEnvironment;
  client: KubeClient;
  discovery: Discovery;
  log: Logger;
  /** Where the operator stores the charts that releases run. */
  operatorNamespace: string;
  environment: NodeJS.ProcessEnv;
  onWarning: (message: string) => void;
  signal: AbortSignal;
}

/** A watch with its chart loaded and its values evaluated. */
export interface LoadedWatch extends WatchInputs {
  api: ApiResource;
  useChart: ChartFeed['use'];
  knownKeys: KnownKeysCache;
}

/** The watches file and its charts as the operator would load them. A chart is opened when a resource first needs it. */
export class Project {
  private readonly loaded = new Map<Watch, Promise<LoadedWatch>>();
  private readonly feeds: ChartFeed[] = [];
  private readonly chartEvents = new EventEmitter().setMaxListeners(0);

  constructor(private readonly options: ProjectOptions) {}

  get watches(): Watch[] {
    return this.options.watches;
  }

  watchOf({ apiVersion, kind }: { apiVersion: string; kind: string }): Watch | undefined {
    return this.watches.find((watch) => watch.group === groupOf(apiVersion) && watch.kind === kind);
  }

  load(watch: Watch): Promise<LoadedWatch> {
    const loaded = this.loaded.get(watch) ?? this.open(watch);
    this.loaded.set(watch, loaded);
    return loaded;
  }

  /** Resolves when any chart that was loading has been fetched, or has failed to be. */
  async nextChart(): Promise<void> {
    await once(this.chartEvents, 'chart', { signal: this.options.signal });
  }

  close(): void {
    for (const feed of this.feeds) feed.stop();
  }

  private async open(watch: Watch): Promise<LoadedWatch> {
    const { helmEnvironment, discovery, environment } = this.options;
    const { binary: helm, library } = helmEnvironment;
    const api = await servedKindOf(watch, discovery);
    if (!api) throw new Error(`the cluster does not serve ${watchId(watch)}. Apply the CRD first`);
    if (!api.namespaced && !watch.releaseNamespace) throw new Error('a cluster-scoped kind needs a releaseNamespace');
    this.warnOfUnsetVariables(watch);
    const onChart = (): void => void this.chartEvents.emit('chart');
    const prepared = await prepareWatch(watch, { helm, library, environment, onChart });
    const { charts } = prepared;
    this.feeds.push(...feedsOf(prepared));
    const stored = new StoredInputs({ ...this.options, id: watchId(watch), library, onChartLoaded: onChart });
    await stored.load();
    while (charts.choose().state === 'loading') await this.nextChart();
    return {
      ...stored.watchInputsOf(prepared),
      api,
      useChart: (chart, work) => charts.use(chart, work),
      knownKeys: new KnownKeysCache(),
    };
  }

  private warnOfUnsetVariables(watch: Watch): void {
    const { environment, onWarning } = this.options;
    const names = Object.values(watch.overrideValues).flatMap((text) =>
      [...text.matchAll(VARIABLE)].flatMap(([, braced, bare]) => braced ?? bare ?? []),
    );
    const unset = [...new Set(names)].filter((name) => environment[name] === undefined);
    if (unset.length === 0) return;
    onWarning(
      `the overrideValues of ${watch.kind} use ${unset.join(', ')}, not set here. Set what the operator has, or the diff shows changes that it would not make`,
    );
  }
}

/** Until the CRD of a new `version` is applied, the cluster serves the same resources in an earlier one. */
export function servedKindOf(watch: Watch, discovery: Discovery): Promise<ApiResource | undefined> {
  return servedResourceOf({ apiVersion: apiVersionOf(watch), kind: watch.kind }, discovery);
}

export function apiVersionOf({ group, version }: Watch): string {
  return [group, version].filter(Boolean).join('/');
}
