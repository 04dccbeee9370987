import { pathOf } from '../src/kube/object.ts';
import { Daemon } from '../src/sandbox/daemon.ts';
import { freePort, LOOPBACK } from '../src/sandbox/ports.ts';
import type { Arena } from './arena.ts';
import { valuesWith, type Contender } from './contender.ts';
import type { Site } from './fleet.ts';
import { cpuOf, sum, treeOf } from './processes.ts';
import { SITES } from './project.ts';

/** Any program with the command line of Operator SDK's helm-operator, driven only through the cluster. */
export class Operator implements Contender {
  readonly concurrency = 8;
  private daemon?: Daemon;
  private metricsUrl = '';
  private cpuOfEarlierRuns = 0;

  /** `command` ends with `run` and any flags. */
  constructor(
    private readonly arena: Arena,
    private readonly command: string[],
  ) {}

  /** Resolves when /readyz answers. */
  async start(): Promise<void> {
    const { folder, project, environment, signal } = this.arena;
    const [probes, metrics] = [`${LOOPBACK}:${await freePort()}`, `${LOOPBACK}:${await freePort()}`];
    const flags = [
      `--watches-file=${project.watchesFile}`,
      `--health-probe-bind-address=${probes}`,
      `--metrics-bind-address=${metrics}`,
    ];
    const command = [...this.command, ...flags];
    const daemon = new Daemon({ name: 'operator', command, folder, environment, stopSignal: 'SIGTERM' });
    this.daemon = daemon;
    this.metricsUrl = `http://${metrics}/metrics`;
    void daemon.exited.then(async () => {
      if (this.daemon === daemon) this.arena.fail(await daemon.failure('stopped'));
    });
    await daemon.until(async () => (await fetch(`http://${probes}/readyz`)).ok, signal);
  }

  async stop(): Promise<void> {
    const { daemon } = this;
    this.cpuOfEarlierRuns = this.cpuSeconds();
    this.daemon = undefined;
    await daemon?.stop();
  }

  install(site: Site): Promise<unknown> {
    const { apiVersion, kind } = SITES;
    const resource = { apiVersion, kind, metadata: site, spec: valuesWith('first') };
    return this.arena.client.create(pathOf(SITES, { namespace: site.namespace }), resource);
  }

  edit(site: Site, stamp: string): Promise<unknown> {
    return this.arena.client.patch(pathOf(SITES, site), { spec: valuesWith(stamp) });
  }

  async uninstall(site: Site): Promise<void> {
    const { client, fleet } = this.arena;
    await client.delete(pathOf(SITES, site));
    await fleet.until(() => fleet.saysDeployed(site) === undefined);
  }

  isInstalled(site: Site): boolean {
    return this.arena.fleet.revisionOf(site) > 0 && this.arena.fleet.saysDeployed(site) === true;
  }

  /** The operator itself comes first. */
  pids(): number[] {
    return this.daemon?.pid ? treeOf(this.daemon.pid) : [];
  }

  cpuSeconds(): number {
    const times = this.pids().map(cpuOf);
    return this.cpuOfEarlierRuns + sum(times.map(({ own, ended }) => own + ended));
  }

  /** Resolves when the operator has queued the resources that it found at its start, which /readyz does not tell. */
  async untilQueued(): Promise<void> {
    await this.daemon?.until(() => this.metric('workqueue_adds_total'), this.arena.signal);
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
