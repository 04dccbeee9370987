import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import manifest from '../../../package.json' with { type: 'json' };
import type { Telemetry } from '../../context/context.ts';
import type { KindSnapshot } from '../../reconcile/telemetry.ts';

const RECONCILE_BUCKETS = [
  0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 1.75, 2,
  2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9, 10, 15, 20, 25, 30, 40, 50, 60,
];
const QUEUE_BUCKETS = [1e-8, 1e-7, 1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.1, 1, 10, 100, 1000];

/**
 * The controller-runtime and work queue metrics that Operator SDK's helm-operator exports, with the same names, labels
 * and buckets, so that existing dashboards keep working.
 */
export class ControllerMetrics implements Pick<Telemetry, 'enqueued' | 'reconciled'> {
  private readonly counters;
  private readonly histograms;
  private readonly gauges;

  constructor(
    registry: Registry,
    private readonly maxConcurrentReconciles: number,
  ) {
    const registers = [registry];
    const counter = (name: string, help: string, ...labelNames: string[]): Counter =>
      new Counter({ name, help, labelNames, registers });
    const gauge = (name: string, help: string, ...labelNames: string[]): Gauge =>
      new Gauge({ name, help, labelNames, registers });
    const histogram = (name: string, help: string, label: string, buckets: number[]): Histogram =>
      new Histogram({ name, help, labelNames: [label], buckets, registers });

    this.counters = {
      reconciles: counter('controller_runtime_reconcile_total', 'Reconciles by result.', 'controller', 'result'),
      errors: counter('controller_runtime_reconcile_errors_total', 'Reconciles that failed.', 'controller'),
      adds: counter('workqueue_adds_total', 'Resources put in the queue.', 'name'),
      retries: counter('workqueue_retries_total', 'Resources put in the queue again after a wait.', 'name'),
    };
    this.histograms = {
      reconcile: histogram(
        'controller_runtime_reconcile_time_seconds',
        'How long reconciles took.',
        'controller',
        RECONCILE_BUCKETS,
      ),
      queued: histogram('workqueue_queue_duration_seconds', 'Time spent in the queue.', 'name', QUEUE_BUCKETS),
      work: histogram('workqueue_work_duration_seconds', 'How long reconciles took.', 'name', QUEUE_BUCKETS),
    };
    this.gauges = {
      workers: gauge(
        'controller_runtime_max_concurrent_reconciles',
        'How many helm processes may use the CPU at once.',
        'controller',
      ),
      active: gauge('controller_runtime_active_workers', 'Reconciles in progress.', 'controller'),
      depth: gauge('workqueue_depth', 'Resources waiting in the queue.', 'name'),
      unfinished: gauge(
        'workqueue_unfinished_work_seconds',
        'Total running time of the reconciles in progress.',
        'name',
      ),
      longest: gauge(
        'workqueue_longest_running_processor_seconds',
        'Running time of the oldest reconcile in progress.',
        'name',
      ),
      leader: gauge('leader_election_master_status', '1 on the leader, 0 on a standby.', 'name'),
    };
    gauge('helm_operator_build_info', "Always 1, with Chartwright's version.", 'commit', 'version').set(
      { commit: 'unknown', version: manifest.version },
      1,
    );
  }

  enqueued({ kind, retry }: Parameters<Telemetry['enqueued']>[0]): void {
    const name = controllerOf(kind);
    this.counters.adds.inc({ name });
    if (retry) this.counters.retries.inc({ name });
  }

  reconciled({ kind, result, queuedSeconds, seconds }: Parameters<Telemetry['reconciled']>[0]): void {
    const controller = controllerOf(kind);
    this.counters.reconciles.inc({ controller, result });
    if (result === 'error') this.counters.errors.inc({ controller });
    this.histograms.reconcile.observe({ controller }, seconds);
    this.histograms.queued.observe({ name: controller }, queuedSeconds);
    this.histograms.work.observe({ name: controller }, seconds);
  }

  /** Sets the gauges before a scrape. It also creates each counter at 0, so that Prometheus sees its first increase. */
  refresh(kinds: KindSnapshot[], leadership: { name: string; leading: boolean } | undefined): void {
    const { counters, gauges } = this;
    for (const gauge of Object.values(gauges)) gauge.reset();
    if (leadership) gauges.leader.set({ name: leadership.name }, Number(leadership.leading));
    for (const { kind, queueDepth, runningSeconds } of kinds) {
      const name = controllerOf(kind);
      const controller = { controller: name };
      gauges.workers.set(controller, this.maxConcurrentReconciles);
      gauges.active.set(controller, runningSeconds.length);
      gauges.depth.set({ name }, queueDepth);
      for (const seconds of [0, ...runningSeconds]) gauges.unfinished.inc({ name }, seconds);
      gauges.longest.set({ name }, Math.max(0, ...runningSeconds));
      for (const result of ['success', 'error', 'requeue', 'requeue_after']) {
        counters.reconciles.inc({ ...controller, result }, 0);
      }
      counters.errors.inc(controller, 0);
      counters.adds.inc({ name }, 0);
      counters.retries.inc({ name }, 0);
    }
  }
}

function controllerOf(kind: string): string {
  return `${kind.toLowerCase()}-controller`;
}
