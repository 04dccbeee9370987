import { pathOf } from '../src/kube/object.ts';
import { Daemon } from '../src/sandbox/daemon.ts';
import { freePort, LOOPBACK } from '../src/sandbox/ports.ts';
import type { BenchCluster } from './cluster.ts';
import { valuesWith, type Candidate } from './candidate.ts';
import type { Site } from './site-tracker.ts';
import { cpuOf, sum, treeOf } from './processes.ts';
import { SITES } from './project.ts';

/** The part of the fleet that one of several operators has. */
export interface Share {
  namespaces?: string[];
  watchesFile?: string;
}

/**
 * Runs an operator for the benchmark. It can be any program with the command line of Operator SDK's helm-operator,
 * because the benchmark gives it work only by changing resources in the cluster.
 */
export class Operator implements Candidate {
  readonly concurrency = 8;
  private daemon?: Daemon;
  private metricsUrl = '';
  private earlierRuns = { cpu: 0, childCpu: 0 };

  /** `command` is the program, followed by `run` and any flags. */
  constructor(
    private readonly cluster: BenchCluster,
    private readonly command: string[],
    private readonly share: Share = {},
  ) {}

  withShare(share: Share): Operator {
    return new Operator(this.cluster, this.command, share);
  }

  /** Starts the operator, and waits until /readyz succeeds. */
  async start(): Promise<void> {
    const { folder, project, signal } = this.cluster;
    const { namespaces, watchesFile = project.watchesFile } = this.share;
    const environment = { ...this.cluster.environment, WATCH_NAMESPACE: namespaces?.join() };
    const [probes, metrics] = [`${LOOPBACK}:${await freePort()}`, `${LOOPBACK}:${await freePort()}`];
    const flags = [
      `--watches-file=${watchesFile}`,
      `--health-probe-bind-address=${probes}`,
      `--metrics-bind-address=${metrics}`,
    ];
    const command = [...this.command, ...flags];
    const daemon = new Daemon({ name: 'operator', command, folder, environment, stopSignal: 'SIGTERM' });
    this.daemon = daemon;
    this.metricsUrl = `http://${metrics}/metrics`;
    void daemon.exited.then(async () => {
      if (this.daemon === daemon) this.cluster.fail(await daemon.failure('stopped'));
    });
    await daemon.until(async () => (await fetch(`http://${probes}/readyz`)).ok, signal);
  }

  async stop(): Promise<void> {
    const { daemon } = this;
    this.earlierRuns = { cpu: this.cpuSeconds(), childCpu: this.childCpuSeconds() };
    this.daemon = undefined;
    await daemon?.stop();
  }

  install(site: Site): Promise<unknown> {
    const { apiVersion, kind } = SITES;
    const resource = { apiVersion, kind, metadata: site, spec: valuesWith('first') };
    return this.cluster.client.create(pathOf(SITES, { namespace: site.namespace }), resource);
  }

  edit(site: Site, stamp: string): Promise<unknown> {
    return this.cluster.client.patch(pathOf(SITES, site), { spec: valuesWith(stamp) });
  }

  async uninstall(site: Site): Promise<void> {
    const { client, tracker } = this.cluster;
    await client.delete(pathOf(SITES, site));
    await tracker.until(() => tracker.hasDeployedCondition(site) === undefined);
  }

  isInstalled(site: Site): boolean {
    return this.cluster.tracker.revisionOf(site) > 0 && this.cluster.tracker.hasDeployedCondition(site) === true;
  }

  /** The ID of the operator's process, followed by those of its descendants. */
  pids(): number[] {
    return this.daemon?.pid ? treeOf(this.daemon.pid) : [];
  }

  cpuSeconds(): number {
    const times = this.pids().map(cpuOf);
    return this.earlierRuns.cpu + sum(times.map(({ own, ended }) => own + ended));
  }

  childCpuSeconds(): number {
    const times = this.pids().map(cpuOf);
    return this.earlierRuns.childCpu + sum(times.map(({ own, ended }, index) => (index > 0 ? own : 0) + ended));
  }

  /**
   * Waits until the operator has queued the resources that existed when it started. /readyz can succeed before that.
   */
  async untilQueued(): Promise<void> {
    await this.daemon?.until(() => this.metric('workqueue_adds_total'), this.cluster.signal);
  }

  async heapMiB(): Promise<number> {
    return (await this.metric('nodejs_heap_size_used_bytes|go_memstats_heap_alloc_bytes')) / 2 ** 20;
  }

  private async metric(names: string): Promise<number> {
    const text = await (await fetch(this.metricsUrl)).text();
    const [, value] = new RegExp(`^(?:${names})(?:{.*})? (\\S+)`, 'm').exec(text) ?? [];
    if (!value) throw new Error(`/metrics has no ${names}`);
    return Number(value);
  }
}
