import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { Metrics } from '../../src/manager/metrics/metrics.ts';
import { tempFolder } from '../support/tools.ts';

const read = (file) => readFileSync(new URL(`../../${file}`, import.meta.url), 'utf8');
const rules = parse(read('config/prometheus/alerts.yaml')).spec;
const alerts = rules.groups.flatMap((group) => group.rules);
const dashboard = JSON.parse(read('config/grafana/dashboard.json'));
const targets = dashboard.panels.flatMap((panel) => panel.targets);

const kind = 'Shop';
const HEALTHY = {
  synced: true,
  failingWatches: [],
  cachedObjects: {},
  configurationBroken: false,
  helmProcesses: { working: 0, waiting: 0 },
  kinds: [
    {
      kind,
      releases: { ready: 3 },
      queueDepth: 0,
      runningSeconds: [],
      chartSourceFailing: false,
      rolloutHaltedBy: [],
      operations: [],
      unavailable: [],
      stalled: [],
      behind: new Map(),
    },
  ],
};
const UNHEALTHY = {
  synced: true,
  cachedObjects: { secrets: 7 },
  failingWatches: [
    { resource: 'secrets', seconds: 300 },
    { resource: 'secrets', seconds: 4 },
  ],
  configurationBroken: true,
  helmProcesses: { working: 1, waiting: 2 },
  kinds: [
    {
      kind,
      releases: { stalled: 1, failed: 2 },
      queueDepth: 4,
      runningSeconds: [1, 2.5],
      chartSourceFailing: true,
      unavailable: [{ namespace: 'team', name: 'down' }],
      stalled: [{ namespace: 'team', name: 'held' }],
      behind: new Map([['2.0.0', 1]]),
      rolloutHaltedBy: [{ namespace: 'team', name: 'canary' }],
      operations: [{ namespace: 'team', name: 'canary', operation: 'backup', hasFailed: true, overdueSeconds: 9000 }],
    },
  ],
};

function metricsOf(snapshot) {
  const leadership = () => ({ name: 'lease', leading: snapshot() === HEALTHY });
  const metrics = new Metrics({ snapshot, leadership, maxConcurrentReconciles: 2 });
  metrics.enqueued({ kind, retry: true });
  metrics.reconciled({ kind, result: 'error', queuedSeconds: 0.5, seconds: 2 });
  metrics.acted({ kind, action: 'upgrade', result: 'failure', seconds: 2 });
  metrics.ran({ kind, operation: 'backup', result: 'success', seconds: 20 });
  metrics.drifted({ kind, result: snapshot() === HEALTHY ? 'repaired' : 'contested' });
  return metrics;
}

const namesIn = (scrape) => [...scrape.matchAll(/^# TYPE (\w+)/gm)].map(([, name]) => name);

test('a scrape reports the counted events and the current state', async () => {
  expect((await metricsOf(() => UNHEALTHY).scrape()).split('\n')).toEqual(
    expect.arrayContaining([
      'chartwright_releases{kind="Shop",state="failed"} 2',
      'chartwright_releases{kind="Shop",state="ready"} 0',
      'chartwright_actions_total{kind="Shop",action="upgrade",result="failure"} 1',
      'chartwright_actions_total{kind="Shop",action="install",result="failure"} 0',
      'chartwright_helm_processes{state="waiting"} 2',
      'chartwright_cached_objects{resource="secrets"} 7',
      'chartwright_watch_failing_seconds{resource="secrets"} 300',
      'chartwright_rollout_halted{kind="Shop",resource_namespace="team",resource_name="canary"} 1',
      'controller_runtime_reconcile_errors_total{controller="shop-controller"} 1',
      'controller_runtime_active_workers{controller="shop-controller"} 2',
      'workqueue_retries_total{name="shop-controller"} 1',
      'workqueue_unfinished_work_seconds{name="shop-controller"} 3.5',
      'workqueue_longest_running_processor_seconds{name="shop-controller"} 2.5',
    ]),
  );
});

test('the series of a resolved problem are absent from the next scrape', async () => {
  let state = UNHEALTHY;
  const metrics = metricsOf(() => state);
  await metrics.scrape();
  state = HEALTHY;
  expect(await metrics.scrape()).not.toMatch(/canary|secrets/);
});

test('docs/running.md lists every metric, and the alerts and the dashboard use no other', async () => {
  const names = namesIn(await metricsOf(() => UNHEALTHY).scrape());
  const page = read('docs/running.md');
  expect([...names, ...alerts.map(({ alert }) => alert)].filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
  const queries = [...alerts, ...targets]
    .map(({ expr }) => expr)
    .concat(dashboard.templating.list.map(({ query }) => query));
  const used = queries.join(' ').match(/\b(chartwright|process|nodejs|leader)_\w+/g);
  expect(names).toEqual(expect.arrayContaining(used.map((name) => name.replace(/_bucket$/, ''))));
});

const hasPromtool = !(await execa('promtool', ['--version'], { reject: false })).failed;

describe.skipIf(!hasPromtool && !process.env.CI)('with promtool on PATH', () => {
  function save(content) {
    const file = path.join(tempFolder(), 'file.yaml');
    writeFileSync(file, JSON.stringify(content));
    return file;
  }

  /** Has Prometheus evaluate queries on an hour of real scrapes, in which each counter grows by its value a minute. */
  async function expectCounts(state, counts) {
    const scrape = await metricsOf(() => state).scrape();
    // Prometheus renames a label that the target has too.
    const renamed = scrape.replaceAll(/(?<=[{,])namespace=/g, 'exported_namespace=');
    const input_series = [...renamed.matchAll(/^(\w+)(?:\{(.*)\})? (\S+)$/gm)].map(([, name, labels = '', value]) => ({
      series: `${name}{namespace="system",job="operator",instance="pod",${labels}}`,
      values: /_(total|bucket|sum|count)$/.test(name) ? `0+${value}x60` : `${value}+0x60`,
    }));
    const promql_expr_test = counts.map(([query, any]) => ({
      expr: `(count(${query}) > bool 0) or vector(0)`,
      eval_time: '45m',
      exp_samples: [{ labels: '{}', value: Number(any) }],
    }));
    const file = save({ rule_files: [save(rules)], tests: [{ interval: '1m', input_series, promql_expr_test }] });
    expect((await execa('promtool', ['test', 'rules', file])).stdout).toContain('SUCCESS');
  }

  test('the rules and the metrics pass its checks', async () => {
    const { stdout } = await execa('promtool', ['check', 'rules', '--lint-fatal', save(rules)]);
    expect(stdout).toContain(`${alerts.length} rules found`);
    await execa('promtool', ['check', 'metrics'], { input: await metricsOf(() => UNHEALTHY).scrape() });
  });

  test('each alert fires for an unhealthy operator, and none for a healthy one', async () => {
    await expectCounts(
      UNHEALTHY,
      alerts.map(({ alert }) => [`ALERTS{alertname="${alert}",alertstate="firing"}`, true]),
    );
    await expectCounts(HEALTHY, [['ALERTS', false]]);
  });

  test("each of the dashboard's queries gives series with the labels of its legend", async () => {
    const queries = targets.map(({ expr, legendFormat = '' }) => {
      const query = expr.replace(/\$(job|kind)/g, '.+').replace('$__rate_interval', '5m');
      const labels = [...legendFormat.matchAll(/\{\{(\w+)\}\}/g)].map(([, label]) => label);
      return labels.reduce((kept, label) => `(${kept}) unless on (${label}) vector(1)`, query);
    });
    await expectCounts(
      UNHEALTHY,
      queries.map((query) => [query, true]),
    );
  });
});
