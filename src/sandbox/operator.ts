import { setTimeout as delay } from 'node:timers/promises';
import { formatDuration } from '../formats/duration.ts';
import { groupOf, type ApiResource } from '../kube/object.ts';
import { rejectOnCrashOrAbort, type Cluster, type ClusterOptions } from './cluster.ts';
import { Daemon } from './daemon.ts';
import { DenialLog, type Denial } from './denials.ts';
import { freePort, LOOPBACK } from './ports.ts';
import type { Account } from './roles.ts';
import { SampleMonitor } from './sample-monitor.ts';
import { hasSettled, type Sample } from './sample-state.ts';

const POLL_MS = 100;
const DENIAL_POLL_MS = 1000;

export interface OperatorOptions extends ClusterOptions {
  /** The path of the `chartwright` script, which is started again to run the operator. */
  entry: string;
  /** The project's folder. */
  folder: string;
  watchesFile: string;
  /** Extra flags for `chartwright run`. */
  runArgs: string[];
  /** Without one, the operator is the cluster's administrator. */
  account?: Account;
  /** The kinds of the samples. */
  kinds: ApiResource[];
  /** Milliseconds to wait for the samples. */
  timeout: number;
}

/** What became of the samples. */
export interface Outcome {
  samples: Sample[];
  /** One line for each missing permission and each sample that is not Ready. */
  problems: string[];
  /** Says that the time ran out, if it did. */
  timedOut?: string;
}

/** The project's operator as a local process. */
export class Operator {
  readonly monitor: SampleMonitor;
  readonly daemon: Daemon;
  private readonly denials: DenialLog;
  private readonly ended: Promise<never>;
  private stopped = false;

  private constructor(
    { plane, tools, client }: Cluster,
    private readonly options: OperatorOptions,
    private readonly addresses: { probes: string; metrics: string },
  ) {
    const { entry, watchesFile, runArgs, account, kinds, print, signal } = options;
    const { folder, audit } = plane.layout;
    this.denials = new DenialLog({
      file: audit.log,
      user: account?.user ?? '',
      resources: kinds.map(({ plural, apiVersion }) => `${plural}.${groupOf(apiVersion)}`),
      onDenial: (denial) => print(`  ${describeDenial(denial)}`),
    });
    const flags = [
      `--watches-file=${watchesFile}`,
      `--helm-binary=${tools.helm}`,
      `--health-probe-bind-address=${addresses.probes}`,
      `--metrics-bind-address=${addresses.metrics}`,
      // The cluster is discarded, or the samples have settled, so there is no point in waiting for helm to finish.
      '--graceful-shutdown-timeout=100ms',
    ];
    this.daemon = new Daemon({
      name: 'operator',
      command: [process.execPath, entry, 'run', ...flags, ...runArgs],
      folder,
      cwd: options.folder,
      environment: { ...tools.environment, ...account?.environment, TMPDIR: folder },
      // SIGTERM lets the operator stop its own helm processes.
      stopSignal: 'SIGTERM',
    });
    this.monitor = new SampleMonitor({ client, kinds, print });
    const crashed = this.daemon.exited.then(() => this.daemon.failure('stopped'));
    this.ended = rejectOnCrashOrAbort([plane.crashed, crashed], signal);
  }

  /** Runs the operator for the time of `work`. Rejects if it or the control plane crashes, or the signal is aborted. */
  static async use<Result>(
    cluster: Cluster,
    options: OperatorOptions,
    work: (operator: Operator) => Promise<Result>,
  ): Promise<Result> {
    const addresses = { probes: `${LOOPBACK}:${await freePort()}`, metrics: `${LOOPBACK}:${await freePort()}` };
    const operator = new Operator(cluster, options, addresses);
    try {
      return await Promise.race([work(operator), operator.ended]);
    } finally {
      operator.stopped = true;
      operator.monitor.stop();
      await operator.daemon.stop();
    }
  }

  /** Waits until the samples that `counts` selects are Ready or cannot become so, or the timeout has passed. */
  async settle(counts: (sample: Sample) => boolean = () => true): Promise<Outcome> {
    const { monitor, options } = this;
    const deadline = Date.now() + options.timeout;
    while (!this.stopped) {
      const hasStarted = monitor.synced && (await this.isReady());
      const samples = monitor.samples.filter(counts);
      const missing = (await this.denials.read()).filter(({ neededFor }) => neededFor !== 'optional');
      const problems = [
        ...missing.map(describeDenial),
        ...samples.flatMap(({ state, line }) => (state === 'ready' ? [] : line)),
      ];
      const states = samples.map(({ state }) => state);
      const isStuck = missing.some(({ neededFor }) => neededFor === 'reconciling');
      if (isStuck || (hasStarted && hasSettled(states, Date.now() - monitor.changedAt))) return { samples, problems };
      if (Date.now() > deadline) {
        if (problems.length === 0) problems.push(`The operator has not started. ${await this.daemon.quoteLog()}`);
        return { samples, problems, timedOut: `not ready after ${formatDuration(options.timeout)}` };
      }
      await delay(POLL_MS);
    }
    throw new Error('the operator was stopped');
  }

  /** Prints each further permission that the operator lacks, until it is stopped. */
  async followDenials(): Promise<void> {
    while (!this.stopped) {
      await this.denials.read();
      await delay(DENIAL_POLL_MS, undefined, { ref: false });
    }
  }

  private isReady(): Promise<boolean> {
    return fetch(`http://${this.addresses.probes}/readyz`).then(
      ({ ok }) => ok,
      () => false,
    );
  }
}

function describeDenial({ request }: Denial): string {
  return `Missing permission: the operator may not ${request}`;
}
