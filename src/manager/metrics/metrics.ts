// src/manager/metrics exports the operator's Prometheus metrics. This file defines Chartwright's own,
// controller-metrics.ts those that Operator SDK also exports, and server.ts serves them, optionally with TLS and RBAC.

import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Telemetry } from '../../context/context.ts';
import type { RunTelemetry } from '../../operations/context.ts';
import type { OperationAlert } from '../../operations/rules/resource-status.ts';
import type { ReleaseState } from '../../reconcile/rules/readiness.ts';
import type { OperatorSnapshot } from '../../reconcile/telemetry.ts';
import { ControllerMetrics } from './controller-metrics.ts';
import { registerProcessMetrics } from './process-metrics.ts';

const STATES: ReleaseState[] = ['ready', 'progressing', 'unhealthy', 'failed', 'stalled', 'paused', 'deleting'];
const ACTION_BUCKETS = [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600];
const RUN_BUCKETS = [1, 10, 30, 60, 300, 900, 3600, 14_400];
const OPERATION_LABELS = ['kind', 'resource_namespace', 'resource_name', 'operation'];

export interface MetricsSources {
  /** The operator's current state, or undefined while it is starting. */
  snapshot: () => OperatorSnapshot | undefined;
  /** The name of the Lease and whether this process holds it, or undefined if leader election is off. */
  leadership: () => { name: string; leading: boolean } | undefined;
  maxConcurrentReconciles: number;
}

type Event<Name extends keyof Telemetry> = Parameters<Telemetry[Name]>[0];
type Sample = [labels: Record<string, string>, value: number];

/** These gauges are computed from the operator's state at each scrape, so they cost nothing between scrapes. */
const GAUGES: { name: string; help: string; labelNames: string[]; read: (state: OperatorSnapshot) => Sample[] }[] = [
  {
    name: 'chartwright_releases',
    help: 'Custom resources by the state of their release.',
    labelNames: ['kind', 'state'],
    read: ({ kinds }) =>
      kinds.flatMap(({ kind, releases }) => STATES.map((state): Sample => [{ kind, state }, releases[state] ?? 0])),
  },
  {
    name: 'chartwright_release_unavailable',
    help: '1 for each custom resource whose workloads are not healthy.',
    labelNames: ['kind', 'namespace', 'name'],
    read: ({ kinds }) =>
      kinds.flatMap(({ kind, unavailable }) => unavailable.map((each): Sample => [{ kind, ...each }, 1])),
  },
  {
    name: 'chartwright_release_stalled',
    help: '1 for each custom resource that waits for a person.',
    labelNames: ['kind', 'namespace', 'name'],
    read: ({ kinds }) => kinds.flatMap(({ kind, stalled }) => stalled.map((each): Sample => [{ kind, ...each }, 1])),
  },
  {
    name: 'chartwright_releases_behind',
    help: "Custom resources that may not take the newest version in their chart's source.",
    labelNames: ['kind', 'newest_version'],
    read: ({ kinds }) =>
      kinds.flatMap(({ kind, behind }) =>
        [...behind].map(([version, count]): Sample => [{ kind, newest_version: version }, count]),
      ),
  },
  {
    name: 'chartwright_queue_depth',
    help: 'Custom resources waiting in the queue.',
    labelNames: ['kind'],
    read: ({ kinds }) => kinds.map(({ kind, queueDepth }) => [{ kind }, queueDepth]),
  },
  {
    name: 'chartwright_helm_processes',
    help: 'Helm processes that are working, or waiting on a hook.',
    labelNames: ['state'],
    read: ({ helmProcesses }) => Object.entries(helmProcesses).map(([state, count]) => [{ state }, count]),
  },
  {
    name: 'chartwright_cached_objects',
    help: 'Objects in the informer caches.',
    labelNames: ['resource'],
    read: ({ cachedObjects }) => Object.entries(cachedObjects).map(([resource, count]) => [{ resource }, count]),
  },
  {
    name: 'chartwright_watch_failing_seconds',
    help: 'How long an API watch has been failing. Absent while it works.',
    labelNames: ['resource'],
    // One API resource can have an informer in each namespace. Sorting makes the longest failure the value that stays.
    read: ({ failingWatches }) =>
      failingWatches.toSorted((a, b) => a.seconds - b.seconds).map(({ resource, seconds }) => [{ resource }, seconds]),
  },
  {
    name: 'chartwright_configuration_broken',
    help: '1 while the watches file cannot be loaded, and an earlier one is in use.',
    labelNames: [],
    read: ({ configurationBroken }) => [[{}, Number(configurationBroken)]],
  },
  {
    name: 'chartwright_chart_source_failing',
    help: "1 while a kind's chart cannot be read or fetched.",
    labelNames: ['kind'],
    read: ({ kinds }) => kinds.map(({ kind, chartSourceFailing }) => [{ kind }, Number(chartSourceFailing)]),
  },
  {
    name: 'chartwright_rollout_halted',
    help: '1 for each custom resource whose failure has halted a rollout.',
    // The label is not called `namespace`, because Prometheus uses that for the scraped pod and would rename ours.
    labelNames: ['kind', 'resource_namespace', 'resource_name'],
    read: ({ kinds }) =>
      kinds.flatMap(({ kind, rolloutHaltedBy }) =>
        rolloutHaltedBy.map(({ namespace, name }): Sample => [
          { kind, resource_namespace: namespace, resource_name: name },
          1,
        ]),
      ),
  },
  {
    name: 'chartwright_operation_failed',
    help: '1 for each operation of a custom resource whose last run has failed.',
    labelNames: OPERATION_LABELS,
    read: (state) => operationSamples(state, ({ hasFailed }) => Number(hasFailed)),
  },
  {
    name: 'chartwright_operation_overdue_seconds',
    help: 'The time since a scheduled run was due, while no run of that operation has succeeded since.',
    labelNames: OPERATION_LABELS,
    read: (state) => operationSamples(state, ({ overdueSeconds }) => overdueSeconds),
  },
];

/** Only samples above zero are exported, so that a large fleet in good order adds no series. */
function operationSamples({ kinds }: OperatorSnapshot, read: (alert: OperationAlert) => number): Sample[] {
  return kinds.flatMap(({ kind, operations }) =>
    operations
      .filter((alert) => read(alert) > 0)
      .map((alert): Sample => [
        { kind, resource_namespace: alert.namespace, resource_name: alert.name, operation: alert.operation },
        read(alert),
      ]),
  );
}

/** Counts the events that the controllers report, and renders all metrics in Prometheus's text format. */
export class Metrics implements Telemetry, RunTelemetry {
  private readonly registry = new Registry();
  readonly contentType = this.registry.contentType;
  private readonly controller: ControllerMetrics;
  private readonly gauges = GAUGES.map(({ read, ...description }) => ({
    read,
    gauge: new Gauge({ ...description, registers: [this.registry] }),
  }));
  private readonly actions = new Counter({
    name: 'chartwright_actions_total',
    help: 'Installs, upgrades, rollbacks and other actions, by result.',
    labelNames: ['kind', 'action', 'result'],
    registers: [this.registry],
  });
  private readonly actionSeconds = new Histogram({
    name: 'chartwright_action_duration_seconds',
    help: 'How long actions took, hooks included.',
    labelNames: ['kind', 'action'],
    buckets: ACTION_BUCKETS,
    registers: [this.registry],
  });
  private readonly drift = new Counter({
    name: 'chartwright_drift_total',
    help: 'Drift that was repaired, only reported, or contested by another controller.',
    labelNames: ['kind', 'result'],
    registers: [this.registry],
  });
  private readonly runs = new Counter({
    name: 'chartwright_operation_runs_total',
    help: 'Runs of operations that have ended, by result.',
    labelNames: ['kind', 'operation', 'result'],
    registers: [this.registry],
  });
  private readonly runSeconds = new Histogram({
    name: 'chartwright_operation_duration_seconds',
    help: 'How long runs of operations took.',
    labelNames: ['kind', 'operation'],
    buckets: RUN_BUCKETS,
    registers: [this.registry],
  });

  constructor(private readonly sources: MetricsSources) {
    this.controller = new ControllerMetrics(this.registry, sources.maxConcurrentReconciles);
    registerProcessMetrics(this.registry);
  }

  enqueued(event: Event<'enqueued'>): void {
    this.controller.enqueued(event);
  }

  reconciled(event: Event<'reconciled'>): void {
    this.controller.reconciled(event);
  }

  acted({ kind, action, result, seconds }: Event<'acted'>): void {
    this.actions.inc({ kind, action, result });
    this.actionSeconds.observe({ kind, action }, seconds);
  }

  drifted({ kind, result }: Event<'drifted'>): void {
    this.drift.inc({ kind, result });
  }

  ran({ kind, operation, result, seconds }: Parameters<RunTelemetry['ran']>[0]): void {
    this.runs.inc({ kind, operation, result });
    this.runSeconds.observe({ kind, operation }, seconds);
  }

  /** The body of a response to GET /metrics. */
  scrape(): Promise<string> {
    const state = this.sources.snapshot();
    for (const { gauge, read } of this.gauges) {
      gauge.reset();
      for (const [labels, value] of state ? read(state) : []) gauge.set(labels, value);
    }
    // Each counter is created at 0, because Prometheus sees no increase in a series whose first sample is 1.
    for (const { kind } of state?.kinds ?? []) {
      for (const result of ['repaired', 'reported', 'contested']) this.drift.inc({ kind, result }, 0);
      for (const action of ['install', 'upgrade', 'rollback', 'uninstall']) {
        for (const result of ['success', 'failure']) this.actions.inc({ kind, action, result }, 0);
      }
    }
    this.controller.refresh(state?.kinds ?? [], this.sources.leadership());
    return this.registry.metrics();
  }
}
