import fc from 'fast-check';
import { expect, test } from 'vitest';
import { hasFailedUpgrade, requiredRunsOf } from '../../src/operations/rules/before.ts';
import { stepsOf } from '../../src/operations/rules/initial-steps.ts';
import { finishedOutcomesOf } from '../../src/operations/rules/records.ts';
import { operationFieldsOf } from '../../src/operations/rules/resource-status.ts';
import { nextStartOf } from '../../src/operations/rules/schedule.ts';
import { decide } from '../../src/reconcile/rules/decide.ts';
import { windowStartOf } from '../../src/rollout/window.ts';
import { MINUTE, NEW, NOW, observation, OLD, report, revision } from './observations.ts';

const HOUR = 60 * MINUTE;
const NEW_CHART = { ...OLD, chart: 'c2' };
const DELETING = { deletionTimestamp: 'now' };
const iso = (time) => new Date(time).toISOString().replace('.000', '');

function run(name, phase, more = {}) {
  const started = phase === 'Pending' ? {} : { resourceUid: 'uid', startTime: iso(NOW), completionTime: iso(NOW) };
  return { name, phase, operation: 'backup', acceptedVersion: 1, scaleTargets: [], ...started, ...more };
}

/** `required` is the phase of the run that the change needs. */
function observe({ all = [], backup = {}, required, runs, metadata, ...more } = {}) {
  const operation = {
    name: 'backup',
    params: { properties: {}, required: [] },
    before: [],
    after: [],
    keep: 2,
    ...backup,
  };
  const result = observation({
    watch: { operations: [operation] },
    metadata: { uid: 'uid', ...metadata },
    runs: { all: [...all], isServed: true, operatorStartTime: 0, ...runs },
    newest: {},
    ...more,
  });
  if (required) result.runs.all.push(run(requiredRunsOf(result, result.desired.inputs)[0].name, required));
  return result;
}

function summaryOf(action) {
  const names = action.run?.name ?? action.runs?.map(({ trigger, name }) => trigger ?? name).join();
  return [action.type, action.wait?.reason ?? names].filter(Boolean).join(' ');
}

const stayedDown = run('down', 'Failed', { scaled: [{ kind: 'Deployment', name: 'app' }] });
const record = { name: 'down', uid: 'lost', operation: 'backup', scaled: stayedDown.scaled };
const beforeChart = { backup: { before: ['chartUpgrade', 'delete'] } };
const unhealthy = { reports: [report({ healthProblem: 'is not ready' })] };
const overdueCheck = [
  revision(1, 'superseded'),
  revision(2, 'deployed', { healthCheck: { fallback: 1 }, modifiedAt: NOW - HOUR }),
];

test.each([
  ['the oldest pending run starts', { all: [run('a', 'Pending'), run('b', 'Pending')] }, 'start-run a'],
  [
    'none passes one that is yet to be checked',
    { all: [run('a', 'Pending', { acceptedVersion: undefined }), run('b', 'Pending')] },
    'wait',
  ],
  ['one runs at a time', { all: [run('a', 'Running'), run('b', 'Pending')] }, 'wait OperationRunning'],
  ['a run starts while paused', { all: [run('a', 'Pending')], annotations: { paused: 'true' } }, 'start-run a'],
  ['a run waits for a new revision', { all: [run('a', 'Pending')], ...unhealthy }, 'wait'],
  ['but not for ever', { all: [run('a', 'Pending')], ...unhealthy, now: NOW + HOUR }, 'start-run a'],
  ['an upgrade waits for a run', { all: [run('a', 'Running')], wanted: NEW }, 'wait OperationRunning'],
  ['so does a deletion', { all: [run('a', 'Running')], metadata: DELETING }, 'wait OperationRunning'],
  [
    'a scale-down fails no health check',
    { all: [run('a', 'Running', { isDisruptive: true })], history: overdueCheck, ...unhealthy },
    'wait OperationRunning',
  ],
  [
    'nor passes one',
    { all: [run('a', 'Running', { isDisruptive: true })], history: overdueCheck },
    'wait OperationRunning',
  ],
  ['a release that stayed down is not upgraded', { all: [stayedDown], wanted: NEW }, 'wait OperationFailed'],
  [
    'nor backed up by a trigger',
    { all: [stayedDown, run('a', 'Pending', { trigger: 'schedule' }), run('b', 'Pending')] },
    'start-run b',
  ],
  ['but can be deleted', { all: [stayedDown], metadata: DELETING }, 'uninstall'],
  [
    'a later resource of that name is not down',
    { all: [{ ...stayedDown, resourceUid: 'other' }], wanted: NEW },
    'upgrade',
  ],
  [
    'unless the records say so: it then takes the failed run over',
    { all: [{ ...stayedDown, resourceUid: 'other' }], runs: { scaledDown: [record] }, wanted: NEW },
    'keep-down down',
  ],
  [
    'without the CRD of the runs, the records alone keep it down',
    { runs: { scaledDown: [record], isServed: false }, wanted: NEW },
    'wait OperationFailed',
  ],
  ['it is installed, so that it can be restored', { runs: { scaledDown: [record] }, history: [] }, 'install'],
  ['an edit needs no run', { ...beforeChart, wanted: NEW }, 'upgrade'],
  ['a chart upgrade does', { ...beforeChart, wanted: NEW_CHART }, 'create-runs before chartUpgrade'],
  ['and follows its success', { ...beforeChart, wanted: NEW_CHART, required: 'Succeeded' }, 'upgrade'],
  ['but not its failure', { ...beforeChart, wanted: NEW_CHART, required: 'Failed' }, 'wait OperationFailed'],
  ['unless it is skipped', { ...beforeChart, wanted: NEW_CHART, annotations: { 'skip-before': 'Backup' } }, 'upgrade'],
  [
    'without the CRD it waits',
    { ...beforeChart, wanted: NEW_CHART, runs: { isServed: false } },
    'wait OperationUnavailable',
  ],
  ['a deletion needs a run', { ...beforeChart, metadata: DELETING }, 'create-runs before delete'],
  ['unless the namespace goes too', { ...beforeChart, metadata: DELETING, runs: { isTerminating: true } }, 'uninstall'],
  [
    'or the release stays',
    { ...beforeChart, metadata: DELETING, annotations: { 'deletion-policy': 'orphan' } },
    'orphan',
  ],
])('%s', (_, input, expected) => expect(summaryOf(decide(observe(input)))).toBe(expected));

test('a backup from yesterday does not count, and its failure does', () => {
  const later = (required) =>
    decide({ ...observe({ ...beforeChart, wanted: NEW_CHART, required }), now: NOW + 24 * HOUR });
  expect([later('Succeeded'), later('Failed')].map(summaryOf)).toEqual([
    'create-runs before chartUpgrade',
    'wait OperationFailed',
  ]);
});

test('runs are pruned only once status has recorded them, and never one that left workloads down', () => {
  const observed = observe({
    all: [stayedDown, ...['a', 'b', 'c'].map((name) => run(name, 'Succeeded', { digest: name }))],
  });
  expect(decide(observed).type).toBe('wait');
  expect(summaryOf(decide({ ...observed, status: operationFieldsOf(observed) }))).toBe('prune-runs a');
});

test.each([
  ['while the upgrade fails', 'rollback', [], 'old,second'],
  ['after it has succeeded', 'deploy', [], 'old,second'],
  ['but not after the next one', 'deploy', ['next'], 'old,first,second,third'],
])('the backup from before the first try stays %s', (_, origin, later, expected) => {
  const backup = (name, followsFailedUpgrade?) =>
    run(name, 'Succeeded', { trigger: 'before chartUpgrade', followsFailedUpgrade });
  const retries = ['second', 'third', 'fourth'].map((name) => backup(name, true));
  const observed = observe({
    all: [backup('old'), backup('first'), ...retries, ...later.map((name) => backup(name))],
    history: [revision(7, 'deployed', { origin })],
  });
  const { runs } = decide({ ...observed, status: operationFieldsOf(observed) });
  expect(runs.map(({ name }) => name).join()).toBe(expected);
});

test.each([
  [[revision(1, 'deployed')], false],
  [[revision(1, 'deployed'), revision(2, 'failed')], true],
  [[revision(3, 'deployed', { origin: 'rollback' })], true],
  [overdueCheck, true],
])('a run follows a failed upgrade: %#', (history, expected) => expect(hasFailedUpgrade(history)).toBe(expected));

test('the runs that only status or their objects remember are recorded, but not the one that is starting', () => {
  const all = [run('a', 'Succeeded', { recordKey: 'a' }), run('b', 'Running', { recordKey: 'b' })];
  const observed = observe({ all, status: { startedRuns: ['pruned', 'a', 'b'] } });
  expect(finishedOutcomesOf(observed)).toEqual({ pruned: 'Unknown', a: 'Succeeded' });
});

test('a week of downtime gives one run, within a minute of the start', () => {
  const backup = { schedule: { schedule: '0 * * * *', timeZone: 'UTC' } };
  const status = operationFieldsOf(observe({ backup }));
  const restart = NOW + 7 * 24 * HOUR;
  const at = (now, more = {}) => observe({ backup, status, now, runs: { operatorStartTime: restart }, ...more });
  const { until } = decide(at(restart));
  expect(until - restart).toBeLessThan(MINUTE);
  const { runs } = decide(at(until));
  expect(runs).toHaveLength(1);
  const afterwards = at(until, { all: [run(runs[0].name, 'Succeeded')] });
  expect(decide(afterwards).until).toBeGreaterThan(restart + HOUR);
});

test("a fleet's runs are spread, and each starts before the next scheduled time", () => {
  const backup = { schedule: { schedule: '0 3 * * *', timeZone: 'UTC' } };
  const starts = Array.from(
    { length: 300 },
    (_, uid) => operationFieldsOf(observe({ backup, metadata: { uid } })).operations.backup.nextScheduleTime,
  );
  expect(new Set(starts).size).toBeGreaterThan(230);
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 30 }), fc.double({ min: 0, max: 0.999, noNaN: true }), (minutes, share) => {
      const start = nextStartOf({ schedule: `*/${minutes} * * * *`, timeZone: 'UTC' }, share, NOW - 1);
      return start >= NOW && start < NOW + minutes * MINUTE;
    }),
    { seed: 1, numRuns: 50 },
  );
});

test.each([
  ['2030-01-05T00:59:59Z', undefined, '2030-01-05T01:00:00Z'],
  ['2030-01-05T04:59:59Z', undefined, '2030-01-05T01:00:00Z'],
  ['2030-01-05T05:00:00Z', undefined, '2030-01-12T01:00:00Z'],
  ['2030-07-05T12:00:00Z', undefined, '2030-07-06T00:00:00Z'],
  ['2030-01-05T05:00:00Z', { schedule: '0 6 * * *', timeZone: 'UTC' }, '2030-01-05T06:00:00Z'],
])('at %s, moved to %j, the window starts at %s', (now, moved, expected) => {
  const window = { schedule: '0 2 * * 6', duration: 4 * HOUR, timeZone: 'Europe/Berlin' };
  expect(iso(windowStartOf(window, moved, Date.parse(now)))).toBe(expected);
});

test.each([
  [undefined, ['db', 'db-a-primary', 'db-b-primary', 'db-read']],
  ['{release}', ['db']],
  ['read', ['db-read']],
  ['primary', []],
  ['ead', []],
])('the name %s matches %j', (name, expected) => {
  const objects = ['db', 'db-a-primary', 'db-b-primary', 'db-read'].map((each) => ({
    kind: 'StatefulSet',
    name: each,
  }));
  const [{ targets }] = stepsOf({ stages: [[{ type: 'restart', kind: 'statefulset', name }]] }, 'db', [
    ...objects,
    { kind: 'Service', name: 'db' },
  ]);
  expect(targets.map((target) => target.name)).toEqual(expected);
});
