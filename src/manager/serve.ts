import { setTimeout as delay } from 'node:timers/promises';
import type { Logger } from 'pino';
import manifest from '../../package.json' with { type: 'json' };
import { messageOf } from '../formats/errors.ts';
import { KubeClient } from '../kube/client.ts';
import { loadConnection } from '../kube/connection.ts';
import { LeaderElection } from './election/leader-election.ts';
import { listen, type Address } from './listen.ts';
import { createLogger, type LogOptions } from './logging.ts';
import { createMetricsServer, type MetricsServerOptions } from './metrics/server.ts';
import { Metrics } from './metrics/metrics.ts';
import { Manager } from './manager.ts';
import { createProbeServer } from './probes.ts';
import type { OperatorSettings } from './settings.ts';

/** Extra time after the graceful shutdown timeout: two seconds for helm to exit, and one to record the result. */
const STOP_MARGIN_MS = 3000;

export interface ServeOptions {
  settings: OperatorSettings;
  kubeconfig?: string;
  /** The Lease for leader election. Without it, leader election is off. */
  lease?: { name: string; namespace?: string };
  probes?: Address;
  metrics?: MetricsServerOptions & { address: Address };
  logging: LogOptions;
  /** Warnings about the flags, to log once the logger exists. */
  warnings: string[];
}

/**
 * Runs the operator until it receives a stop signal or fails, and then exits the process. It opens the probe and
 * metrics ports, waits to become the leader, runs the manager, and shuts down gracefully.
 */
export async function serve(options: ServeOptions): Promise<never> {
  try {
    await runUntilStopped(options);
    process.exit(0);
  } catch (error) {
    // Printed as plain text and not as a JSON log line, because the user has to read the list of errors in
    // watches.yaml.
    console.error(`chartwright: ${messageOf(error)}`);
    process.exit(1);
  }
}

async function runUntilStopped(options: ServeOptions): Promise<void> {
  const { settings, lease } = options;
  const log = createLogger(options.logging);
  const { maxConcurrentReconciles, maxHelmProcesses } = settings;
  const namespaces = settings.namespaces.join(',') || 'all';
  log.info({ version: manifest.version, namespaces, maxConcurrentReconciles, maxHelmProcesses }, 'starting');
  for (const warning of options.warnings) log.warn(warning);

  const stopRequested = onStopSignal(log, settings.gracefulShutdownTimeout);
  const connection = loadConnection({ kubeconfig: options.kubeconfig, environment: settings.environment });
  const client = KubeClient.connect(connection);
  const running: { operator?: Manager; election?: LeaderElection } = {};
  const metrics = new Metrics({
    snapshot: () => running.operator?.snapshot(),
    leadership: () => lease && { name: lease.name, leading: running.election?.leading ?? false },
    maxConcurrentReconciles,
  });
  await openPorts(options, { client, log, metrics, operator: () => running.operator });

  // Helm runs in its own process group, so it would keep running after this process exits.
  process.on('exit', () => running.operator?.abort());
  process.on('uncaughtException', (err) => {
    log.fatal({ err }, 'stopping after an unexpected error');
    process.exit(1);
  });
  // A process that was frozen may handle a request of helm before it notices that its Lease has run out.
  const writingClient = KubeClient.connect(connection, () => !lease || running.election?.holdsLease === true);
  const operator = await Manager.prepare({ settings, connection, client: writingClient, log, telemetry: metrics });
  running.operator = operator;

  running.election =
    lease &&
    new LeaderElection({
      // A separate client, whose connection is in constant use, so that a renewal never gets a dead idle connection.
      client: KubeClient.connect(connection),
      log,
      lease: { name: lease.name, namespace: lease.namespace ?? connection.namespace },
      onLost: (reason) => {
        operator.abort();
        log.error(`stopping, because the Lease is lost: ${reason}`);
        process.exit(1);
      },
    });
  const mayLead = Promise.resolve(running.election?.elected).then(() => true);
  if (await Promise.race([stopRequested.then(() => false), mayLead])) {
    // Not awaited, so that a slow start cannot delay a shutdown. A rejection reaches the uncaughtException handler.
    void operator.lead();
    await stopRequested;
  }

  await Promise.race([operator.stop(), delay(settings.gracefulShutdownTimeout + STOP_MARGIN_MS)]);
  operator.abort();
  await running.election?.resign();
  log.info('stopped');
}

/** Resolves at the first stop signal. A second signal, or a shutdown that takes too long, exits the process at once. */
function onStopSignal(log: Logger, gracefulTimeout: number): Promise<void> {
  let stopping = false;
  const exitNow = (): never => {
    log.warn('stopping at once');
    process.exit(1);
  };
  return new Promise((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP', 'SIGQUIT']) {
      process.on(signal, () => {
        if (stopping) exitNow();
        stopping = true;
        log.info({ signal }, 'stopping');
        setTimeout(exitNow, gracefulTimeout + 2 * STOP_MARGIN_MS);
        resolve();
      });
    }
  });
}

async function openPorts(
  options: ServeOptions,
  parts: { client: KubeClient; log: Logger; metrics: Metrics; operator: () => Manager | undefined },
): Promise<void> {
  const { client, log, operator } = parts;
  if (options.probes) {
    const server = createProbeServer({ client, snapshot: () => operator()?.snapshot() });
    log.info({ port: await listen(server, options.probes, '--health-probe-bind-address') }, 'serving probes');
  }
  if (options.metrics) {
    const server = await createMetricsServer(options.metrics, parts);
    log.info({ port: await listen(server, options.metrics.address, '--metrics-bind-address') }, 'serving metrics');
  }
}
