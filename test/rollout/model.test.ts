import fc from 'fast-check';
import { expect, test } from 'vitest';
import { isBelow } from '../../src/formats/version-range.ts';
import { findCondition } from '../../src/formats/conditions.ts';
import { lastGoodOf } from '../../src/helm/history.ts';
import { targetKeyOf } from '../../src/rollout/target.ts';
import { DEFECTS, LATE_DEFECTS, Model } from './model.ts';

const SEED = Number(process.env.MODEL_SEED ?? 1);
const RUNS = Number(process.env.MODEL_RUNS ?? 120);

const defect = fc.constantFrom(undefined, ...DEFECTS);
const event = (weight, type, fields = {}) => ({
  weight,
  arbitrary: fc.record({ type: fc.constant(type), pick: fc.nat(11), ...fields }),
});
const events = fc.oneof(
  event(30, 'step'),
  event(8, 'idle'),
  event(8, 'time', { ms: fc.constantFrom(1000, 10_000, 90_000) }),
  event(4, 'spec', { defect }),
  event(2, 'chart', { defect }),
  event(1, 'values', { defect, withAbsentChart: fc.boolean() }),
  event(1, 'source'),
  event(3, 'block', { blocker: fc.constantFrom(undefined, 'SourceMissing', 'DependencyNotReady') }),
  event(3, 'error', { isHistoryUnknown: fc.boolean(), isLasting: fc.boolean() }),
  event(3, 'restart'),
  event(1, 'create'),
  event(1, 'pause', { paused: fc.boolean() }),
  event(1, 'pin', { version: fc.constantFrom('', '1.0.0') }),
  event(1, 'range'),
  event(1, 'retry'),
);
const scenarios = fc.record({
  waves: fc.array(fc.nat(2), { minLength: 2, maxLength: 6 }),
  maxConcurrent: fc.integer({ min: 1, max: 2 }),
  maxFailures: fc.integer({ min: 1, max: 3 }),
  watch: fc.record({
    retries: fc.constantFrom(undefined, 0, 1),
    maxHistory: fc.constantFrom(0, 1, 2, 10),
    rollbackOnFailure: fc.boolean(),
    rollbackOnUnhealthy: fc.boolean(),
  }),
  events: fc.array(events, { maxLength: 200, size: 'max' }),
});

function hasUnsavedFailure({ state, resource }) {
  return state?.failures.rolloutFailure?.target !== resource.status?.rolloutFailure?.target;
}

/** Follows each change of the watch from outside, by what helm is given, and fails if the gate lets too much through. */
function watchGate(model, maxConcurrent, totals) {
  const changes = new Map();
  const current = () => {
    const key = `${model.chart.digest} ${model.values.digest}`;
    if (!changes.has(key)) changes.set(key, { reached: new Set(), exempt: new Set() });
    return changes.get(key);
  };
  const isPinned = ({ resource }) => resource.metadata.annotations['chartwright.io/chart-version'] === '1.0.0';
  const isSetAside = (app) => isPinned(app) || app.resource.metadata.annotations['chartwright.io/paused'];
  const hasChange = ({ chart, watchValues } = {}) =>
    chart === model.chart.digest && watchValues === model.values.digest;

  model.onDeploy = (app, inputs) => {
    const { reached, exempt } = current();
    if (inputs.watchValues === model.values.digest && model.isChartAbsent && !isPinned(app)) {
      const given = [...model.apps.values()].flatMap((other) => model.historyOf(other));
      expect(
        given.some((revision) => revision.inputs.watchValues === inputs.watchValues),
        'values went out without a chart',
      ).toBe(true);
    }
    if (!hasChange(inputs) || reached.has(app) || exempt.has(app)) return;
    // If every installed release is paused or pinned, there is nothing older to give a new resource.
    const isInstall = !lastGoodOf(model.historyOf(app));
    const installed = [...model.apps.values()].filter((other) => lastGoodOf(model.historyOf(other)));
    if (isInstall && installed.every((other) => exempt.has(other))) return void exempt.add(app);
    reached.add(app);
    totals.upgrades++;
    if (model.defectsOf({ ...inputs, spec: undefined }).some(Boolean)) {
      totals.badUpgrades++;
      const harmed = [...reached].filter((each) => !exempt.has(each));
      expect(harmed.length, 'releases that got a bad change').toBeLessThanOrEqual(maxConcurrent);
    }
    if (isInstall) return;
    for (const earlier of [...model.apps.values()].filter(
      (other) => other.wave < app.wave && !exempt.has(other) && !other.createdDuring?.has(current()),
    )) {
      totals.waveChecks++;
      expect(reached.has(earlier), `${app.key} went before ${earlier.key}`).toBe(true);
    }
  };
  return {
    /** A user may take a release out of a rollout with a pause or a pin. */
    noteExemptions: () => [...model.apps.values()].filter(isSetAside).forEach((app) => current().exempt.add(app)),
    /** A template error changes nothing. If a restart comes before it is in status, the change has not reached the release. */
    noteRestart() {
      for (const [key, { reached }] of changes) {
        const [chart, watchValues] = key.split(' ');
        const hasTrace = (app) =>
          app.resource.status?.rolloutFailure?.target === targetKeyOf({ chart, watchValues }) ||
          model.historyOf(app).some(({ inputs }) => inputs.chart === chart && inputs.watchValues === watchValues);
        for (const app of reached) if (!hasTrace(app) && (app.helm || hasUnsavedFailure(app))) reached.delete(app);
      }
    },
    noteCreated: (app) => (app.createdDuring = new Set([current()])),
  };
}

function play(model, gate, { type, pick, ...given }) {
  const apps = [...model.apps.values()];
  const app = apps[pick % apps.length];
  const busy = model.busy();
  const reloadAfter = (change) => () => {
    change();
    model.reload();
  };
  ({
    step: () => busy.length > 0 && model.step(busy[pick % busy.length]),
    idle: () => model.runUntilIdle(),
    time: () => model.passTime(given.ms),
    spec: () => model.editSpec(app, given.defect),
    chart: reloadAfter(() => model.publishChart(given.defect)),
    values: reloadAfter(() => {
      model.editWatchValues(given.defect);
      model.isChartAbsent ||= given.withAbsentChart;
    }),
    source: reloadAfter(() => (model.isChartAbsent = !model.isChartAbsent)),
    block: () => model.block(app, given.blocker),
    error: () => Object.assign(app, { apiErrors: [given, given], isQueued: true }),
    restart() {
      gate.noteRestart();
      model.restart();
    },
    create: () => gate.noteCreated(model.create(pick % 3)),
    pause: () => model.annotate(app, 'paused', given.paused ? 'true' : ''),
    pin: () => model.annotate(app, 'chart-version', given.version),
    range: () => model.annotate(app, 'chart-version', '1.x'),
    retry: () => model.annotate(app, 'retry', String(model.serial++)),
  })[type]();
  gate.noteExemptions();
}

/** Lets pods start until nothing changes any more. It takes seconds of the model's time, and so no timeout can help. */
function converge(model) {
  for (let round = 0; round < 3 * model.apps.size; round++) {
    model.runUntilIdle();
    model.passTime(1000);
  }
  model.runUntilIdle();
}

test(
  'no bad change passes maxConcurrent or skips a wave, and a good change then reaches every release',
  { timeout: 60_000 + RUNS * 100 },
  () => {
    const totals = { upgrades: 0, badUpgrades: 0, waveChecks: 0 };
    const property = fc.property(scenarios, ({ waves, maxConcurrent, maxFailures, watch, events }) => {
      const selectors = ['0', '1'].map((wave) => ({ matchLabels: { wave } }));
      const model = new Model({
        ...watch,
        rollout: { maxConcurrent: { count: maxConcurrent }, maxFailures, waves: selectors, soak: 0 },
      });
      for (const wave of waves) model.create(wave);
      converge(model);
      const gate = watchGate(model, maxConcurrent, totals);
      model.publishChart(DEFECTS[events.length % 4]);
      model.reload();
      for (const each of events) play(model, gate, each);

      for (const app of model.apps.values()) {
        model.block(app, undefined);
        for (const name of ['paused', 'chart-version']) model.annotate(app, name, '');
        model.editSpec(app);
      }
      model.publishChart();
      model.editWatchValues();
      model.reload();
      converge(model);
      for (const app of model.apps.values()) {
        const { status } = app.resource;
        expect(model.historyOf(app).at(-1).inputs).toMatchObject({
          chart: model.chart.digest,
          watchValues: model.values.digest,
          spec: app.own.digest,
        });
        expect([findCondition(status, 'Ready').reason, status.rollout, status.rolloutFailure]).toEqual([
          'Healthy',
          undefined,
          undefined,
        ]);
      }
    });
    fc.assert(property, { seed: SEED, numRuns: RUNS });
    // The checks above would also pass if the gate let nothing through.
    for (const total of Object.values(totals)) expect(total).toBeGreaterThan(RUNS / 2);
  },
);

const SOAK = 30_000;
const MIGRATE = {
  name: 'migrate',
  before: [],
  after: ['chartUpgrade'],
  affectsReady: true,
  keep: 1000,
  params: { properties: {}, required: [] },
};
const lateScenarios = fc.record({
  waves: fc.array(fc.nat(2), { minLength: 3, maxLength: 6 }),
  maxConcurrent: fc.integer({ min: 1, max: 2 }),
  defect: fc.constantFrom(undefined, ...LATE_DEFECTS),
  hasStop: fc.boolean(),
  limitedWave: fc.constantFrom(undefined, 0, 1),
  events: fc.array(
    fc.oneof(
      event(20, 'step'),
      event(10, 'idle'),
      event(12, 'time', { ms: fc.constantFrom(1000, 1000, 10_000, 40_000) }),
      event(2, 'spec'),
      event(2, 'error', { isHistoryUnknown: fc.boolean(), isLasting: fc.constant(false) }),
      event(3, 'restart'),
    ),
    { maxLength: 120, size: 'max' },
  ),
});

test(
  'a change that fails late stays in its first releases, and none skips a stop or passes upTo',
  { timeout: 60_000 + RUNS * 100 },
  () => {
    const totals = { halts: 0, stops: 0, promotions: 0 };
    const property = fc.property(lateScenarios, ({ waves, maxConcurrent, defect, hasStop, limitedWave, events }) => {
      const policy = (upTo) => ({
        maxConcurrent: { count: maxConcurrent },
        maxFailures: 1,
        soak: SOAK,
        waves: [0, 1].map((wave) => ({
          matchLabels: { wave: String(wave) },
          upTo: wave === limitedWave ? upTo : undefined,
        })),
      });
      const model = new Model({
        operations: [MIGRATE],
        rollbackOnFailure: true,
        rollbackOnUnhealthy: true,
        rollout: policy(),
      });
      const apps = waves.map((wave) => model.create(wave));
      const settle = () => {
        for (let round = 0; round < 6 * apps.length; round++) {
          model.runUntilIdle();
          model.passTime(round % 2 === 0 ? 1000 : SOAK + 2000);
        }
        model.runUntilIdle();
      };
      const rewrite = (keys) => {
        model.watch = { ...model.watch, ...keys };
        model.reload();
      };
      const versionOf = (app) => lastGoodOf(model.historyOf(app)).inputs.chartVersion;
      converge(model);

      model.publishChart();
      const stop = model.chart.version;
      model.publishChart(defect);
      const newest = model.chart.version;
      const isLimited = (app) => app.wave >= limitedWave && model.watch.rollout.waves[limitedWave].upTo === stop;
      const reached = new Set();
      model.onDeploy = (app, { chartVersion }) => {
        if (chartVersion !== newest) return;
        expect(isLimited(app), `${app.key} passed upTo`).toBe(false);
        if (hasStop && !reached.has(app)) {
          totals.stops++;
          const good = lastGoodOf(model.historyOf(app));
          expect([good.inputs.chartVersion, good.healthCheck, good.followUps]).toEqual([stop, undefined, undefined]);
        }
        reached.add(app);
        if (defect)
          expect(reached.size, 'releases that got a change which fails late').toBeLessThanOrEqual(maxConcurrent);
      };
      const upgrades = hasStop
        ? [{ to: newest, through: { range: stop }, moves: [], runBefore: [], recreate: [], rollback: true }]
        : [];
      rewrite({ upgrades, rollout: policy(stop) });
      const gate = { noteRestart() {}, noteExemptions() {} };
      for (const each of events) {
        // The operator sees what the pods do before more time passes, which only takes it a moment.
        if (each.type === 'time') model.runUntilIdle();
        play(model, gate, each);
      }
      settle();
      if (!defect) expect(apps.map(versionOf)).toEqual(apps.map((app) => (isLimited(app) ? stop : newest)));

      totals.promotions += Number(apps.some(isLimited));
      rewrite({ rollout: policy(newest) });
      settle();
      if (defect) {
        totals.halts++;
        expect(model.coordinator.haltedBy.length).toBeGreaterThan(0);
        model.publishChart();
        model.onDeploy = () => {};
        rewrite({ rollout: policy(undefined) });
        settle();
      }
      expect(apps.filter((app) => isBelow(versionOf(app), model.chart.version))).toEqual([]);
    });
    fc.assert(property, { seed: SEED, numRuns: RUNS / 3 });
    for (const total of Object.values(totals)) expect(total).toBeGreaterThan(RUNS / 10);
  },
);

test('a release whose pods have no node halts nothing, however long that lasts', () => {
  const model = new Model({ rollout: { maxConcurrent: { count: 1 }, maxFailures: 1, waves: [], soak: SOAK } });
  const apps = [0, 0, 0].map((wave) => model.create(wave));
  const pass = (...times) => times.forEach((ms) => [model.runUntilIdle(), model.passTime(ms), model.runUntilIdle()]);
  const upgraded = () => apps.map((app) => model.historyOf(app).at(-1).inputs.chart === model.chart.digest);
  converge(model);
  model.publishChart();
  model.reload();
  pass(1000, SOAK - 1000);
  expect(upgraded()).toEqual([true, false, false]);
  model.block(apps[2], 'DependencyNotReady');
  pass(2000, 1000, SOAK + 2000);
  Object.assign(apps[0], { isDrained: true, isQueued: true });
  pass(3_600_000);
  model.block(apps[2], undefined);
  pass(1000);
  expect([upgraded(), model.coordinator.haltedBy]).toEqual([[true, true, true], []]);
});
