import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { completionOf, createOnce } from '../../src/operations/jobs.ts';
import { dueStepsOf, outcomeOf, refusalOf } from '../../src/operations/run-status.ts';
import { RUN_REASONS } from '../../src/api/runs.ts';
import { paramsOf } from '../../src/inspect/operate/arguments.ts';
import { resultProblemOf } from '../../src/operations/job-output.ts';
import { progressOf, restartProblemOf, stopProgressOf } from '../../src/operations/object-progress.ts';
import { schedulingFieldsOf } from '../../src/operations/operation-controller.ts';
import { isFull, withRun } from '../../src/operations/rules/records.ts';
import { summarizeRun } from '../../src/operations/rules/run-summary.ts';
import { paramsProblemOf } from '../../src/operations/params.ts';
import { nameInRun, objectsOfRun } from '../../src/operations/run-objects.ts';
import { staysWithinValues } from '../../src/operations/step-template.ts';

const RUN = { apiVersion: 'example.test/v1', kind: 'AppOperation', metadata: { name: 'run', uid: 'uid' } };
const object = (apiVersion, kind, name, more = {}) => ({
  apiVersion,
  kind,
  ...more,
  metadata: { name, ...more.metadata },
});

test('docs/operations.md explains every reason', () => {
  const page = readFileSync('docs/operations.md', 'utf8');
  expect(RUN_REASONS.filter((reason) => !page.includes(`| \`${reason}\` `))).toEqual([]);
});

test('names fit a label, and differ between runs, between steps and between long names', () => {
  const [one, other] = ['a', 'b'].map((end) => object('batch/v1', 'Job', 'x'.repeat(70) + end));
  const names = [
    nameInRun(one, RUN, 0),
    nameInRun(one, RUN, 1),
    nameInRun(other, RUN, 0),
    nameInRun(one, { metadata: { uid: 'next' } }, 0),
  ];
  expect(new Set(names).size).toBe(4);
  expect(names.map(({ length }) => length)).toEqual([63, 63, 63, 63]);
});

test('references follow the new names, and only what holds no data is owned by the run', () => {
  const volumes = [
    { secret: { secretName: 'dump' } },
    { configMap: { name: 'dump' } },
    { persistentVolumeClaim: { claimName: 'all' } },
  ];
  const templates = [
    object('v1', 'Secret', 'dump'),
    object('v1', 'PersistentVolumeClaim', 'all', { metadata: { annotations: { 'chartwright.io/shared': 'true' } } }),
    object('snapshot.storage.k8s.io/v1', 'VolumeSnapshot', 'dump'),
    object('batch/v1', 'Job', 'dump', { spec: { volumes } }),
  ];
  const names = templates.map((each) => nameInRun(each, RUN, 0));
  const made = objectsOfRun(templates, names, { run: RUN, watch: { dataProtection: 'off' } });
  expect(made.map(({ metadata }) => metadata.ownerReferences?.[0].uid)).toEqual(['uid', undefined, undefined, 'uid']);
  expect(made[3].spec).toEqual({ volumes: [{ secret: { secretName: names[0] } }, volumes[1], volumes[2]] });
});

test.each([
  ['stays in its value', { image: 'a', arg: 'x"y', random: 3 }, true],
  ['adds a key', { image: 'a', arg: 'x', random: 3, privileged: true }, false],
  ['repeats a key', { image: 'evil', arg: 'x', random: 3 }, false],
  ['becomes a map', { image: 'a', arg: { x: 'y' }, random: 3 }, false],
])('a parameter that %s', (_, given, expected) => {
  expect(staysWithinValues(given, { image: 'a', arg: 'aaaa', random: 1 }, { image: 'a', arg: 'bbbb', random: 2 })).toBe(
    expected,
  );
});

test.each([
  [{ count: 1 }, undefined],
  [{ count: 0 }, 'The parameter count must be at least 1'],
  [{ count: 1, tables: ['a', 2] }, 'The parameter tables[1] must be a string'],
  [{ count: 1, constructor: 1 }, 'load has no parameter constructor. It has: count, tables'],
  [{}, 'load needs the parameter count'],
  [{ count: 1, tables: { ['x'.repeat(1023)]: 1 } }, expect.stringMatching(/^spec.params has a key that is longer/)],
])('the parameters of row %# are checked', (given, expected) => {
  const properties = { count: { type: 'integer', minimum: 1 }, tables: { type: 'array', items: { type: 'string' } } };
  expect(paramsProblemOf({ name: 'load', params: { properties, required: ['count'] } }, given)).toEqual(expected);
});

test('--param takes text as it is, and any other type as JSON', () => {
  const params = [
    { name: 'from', type: 'string' },
    { name: 'tables', type: 'array' },
  ];
  expect(paramsOf(['from=007=x', 'tables=["a"]'], { params })).toEqual({ from: '007=x', tables: ['a'] });
  expect(() => paramsOf(['tables=a'], { params })).toThrow('takes JSON of the type array');
  expect(() => paramsOf(['from'], { params })).toThrow('takes NAME=VALUE');
});

test('a Job is created without its time to live, so that it is still there when it has finished', async () => {
  const created = [];
  const job = object('batch/v1', 'Job', 'dump', { spec: { ttlSecondsAfterFinished: 0, backoffLimit: 1 } });
  await createOnce({ create: async (_, body) => created.push(body.spec) }, {}, job);
  expect(created).toEqual([{ backoffLimit: 1 }]);
});

test.each([
  ['0 Pending, 1 Pending', [0], undefined],
  ['0 Succeeded, 1 Running, 1 Pending, 2 Pending', [1, 2], undefined],
  ['0 Succeeded, 1 Succeeded, 1 Running, 2 Pending', [2], undefined],
  ['0 Pending, 1 Pending without a target', [1], undefined],
  ['0 Succeeded, 1 Failed, 1 Running, 2 Pending', [], 'Failed'],
  ['0 Succeeded, 1 Succeeded', [], 'Succeeded'],
])('of the steps with the stages and phases "%s", %j are due', (text, due, phase) => {
  const steps = text.split(', ').map((each) => {
    const [stage, phase, without] = each.split(' ');
    return { stage: Number(stage), phase, targets: without && [] };
  });
  expect(dueStepsOf(steps)).toEqual(due);
  if (phase) expect(outcomeOf(steps).phase).toBe(phase);
});

const conditions = (...texts) => ({
  conditions: texts.map((text) => text.split(' ')).map(([type, status, reason]) => ({ type, status, reason })),
});

test.each([
  ['Backup', undefined, undefined, /^has not reported that it is done.*add a rule to health/],
  ['Backup', { phase: 'running' }, undefined, /^has the phase running/],
  ['Backup', { phase: 'completed' }, undefined, /^done/],
  ['Backup', { phase: 'completed', observedGeneration: 1 }, undefined, /not yet observed/],
  ['Backup', { phase: 'PartiallyFailed' }, undefined, /^FAILED has the phase PartiallyFailed/],
  ['Backup', conditions('Ready True'), undefined, /^done/],
  ['Backup', conditions('Ready True', 'Progressing True'), undefined, /^has not finished/],
  ['Backup', conditions('Ready True', 'Complete False Uploading'), undefined, /^has not finished: Uploading/],
  ['Backup', conditions('Complete True'), undefined, /^done/],
  ['Backup', conditions('Completed True Failed'), undefined, /^FAILED/],
  ['Backup', conditions('Failed True DiskFull'), undefined, /^FAILED failed: DiskFull/],
  ['Backup', { state: 'ok' }, { healthy: 'self.status.state == "ok"' }, /^done/],
  ['Backup', conditions('Ready True'), { healthy: 'has(self.status.size)' }, /^does not yet meet/],
  ['Backup', { state: 'bad' }, { failed: 'self.status.state == "bad"' }, /^FAILED/],
  ['Backup', { state: 'new' }, { failed: 'self.status.state == "bad"' }, /^has not reported/],
  ['Backup', undefined, { ignore: true }, /^done/],
  [
    'VolumeSnapshot',
    { readyToUse: false, error: { message: 'no class' } },
    undefined,
    /^is not ready to use: no class/,
  ],
  ['VolumeGroupSnapshot', undefined, undefined, /^is not ready to use/],
  ['VolumeGroupSnapshot', { readyToUse: true }, undefined, /^done/],
])('a %s with the status %j and the rule %j is %s', async (kind, status, rule, expected) => {
  const apiVersion = kind === 'Backup' ? 'example.test/v1' : 'snapshot.storage.k8s.io/v1';
  const made = object(apiVersion, kind, 'a', { status, metadata: { generation: 2 } });
  const { problem = 'done', hasFailed } = await progressOf(made, rule);
  expect(hasFailed ? `FAILED ${problem}` : problem).toMatch(expected);
});

test.each([
  [undefined, 'has not reported that its pods are gone'],
  [{ observedGeneration: 1 }, 'has not reported that its pods are gone'],
  [{ observedGeneration: 2, replicas: 1 }, 'still has pods'],
  [{ observedGeneration: 2 }, undefined],
  [{ replicas: 0 }, undefined],
])('a workload at zero replicas with the status %j: %s', (status, expected) => {
  expect(stopProgressOf({ metadata: { generation: 2 }, status }).problem).toBe(expected);
});

test.each([
  [{ template: {} }, undefined],
  [{ template: {}, updateStrategy: { type: 'OnDelete' } }, 'has the update strategy OnDelete'],
  [{ jobTemplate: {} }, 'has no pod template'],
])('a restart of a workload with the spec %j: %s', (spec, expected) =>
  expect(restartProblemOf({ spec })).toBe(expected),
);

test.each([
  ['Always', 'container dump exited with code 1'],
  [undefined, 'container proxy exited with code 143'],
])('with an init container whose restartPolicy is %s, the cause is: %s', (restartPolicy, cause) => {
  const ended = (name, exitCode) => [{ name, state: { terminated: { exitCode } } }];
  const status = { phase: 'Failed', initContainerStatuses: ended('proxy', 143), containerStatuses: ended('dump', 1) };
  const pod = object('v1', 'Pod', 'a', { spec: { initContainers: [{ name: 'proxy', restartPolicy }] }, status });
  expect(completionOf(pod)).toEqual({ phase: 'Failed', cause });
});

test.each([
  ['the end of a long result', [`${'x'.repeat(4094)}"}`], /c0 wrote more than the 4096 bytes/],
  ['one of four containers', ['', `{"a":"${'x'.repeat(3066)}`, '', ''], /c1 wrote more than the 3072 bytes/],
  ['broken JSON', ['{"a":'], /not valid JSON/],
  ['a result that just fits', [`{"a":"${'x'.repeat(4088)}"}`], /^none/],
  ['plain text', ['all done'], /^none/],
])('a termination message that is %s', (_, messages, expected) => {
  const containerStatuses = messages.map((message, index) => ({
    name: `c${index}`,
    state: { terminated: { message } },
  }));
  expect(resultProblemOf({ status: { containerStatuses } }) ?? 'none').toMatch(expected);
});

test('neither cache keeps the parameters or annotations of a run', () => {
  const text = 'x'.repeat(200_000);
  const run = { ...RUN, metadata: { ...RUN.metadata, annotations: { text } }, spec: { params: { text } } };
  expect(JSON.stringify([schedulingFieldsOf(run), summarizeRun(run)]).length).toBeLessThan(1000);
});

test.each([
  ['a user', 'Succeeded', [], 'Succeeded'],
  ['a user', 'Failed', [], 'Failed'],
  ['a user', 'Running', [], 'Failed'],
  ['after install', 'Succeeded', ['install'], 'Succeeded'],
  ['after install', 'Failed', ['install'], undefined],
  ['after install', 'Succeeded', ['install', 'upgrade'], undefined],
])('a run by %s that was %s, with after: %j, ends at once as %s, 300 runs later', (trigger, phase, after, expected) => {
  const annotations = trigger === 'a user' ? {} : { 'chartwright.io/trigger': trigger };
  const spec = { resource: 'app', operation: 'load' };
  const first = { metadata: { name: 'first', uid: 'one', annotations }, spec };
  const later = Array.from({ length: 300 }, (_, index) => ({ metadata: { name: `run-${index}` }, spec }));
  const { outcomes } = [first, ...later].reduce((records, run) => withRun(records, { ...run, status: { phase } }), {
    outcomes: {},
    scaledDown: [],
  });
  const watch = { operations: [{ name: 'load', after, params: { properties: {}, required: [] } }] };
  const again = { ...first, metadata: { ...first.metadata, uid: 'two' } };
  expect(refusalOf(again, watch, { resource: {}, outcomes })?.phase).toBe(expected);
});

test('full records refuse only the runs that need an entry', () => {
  const outcomes = Object.fromEntries(Array.from({ length: 30_000 }, (_, index) => [index, 'Succeeded']));
  const runs = [{ name: 'a' }, { name: 'a-x7k2p', generateName: 'a-' }].map((metadata) => ({ metadata, spec: {} }));
  expect(runs.map((run) => isFull({ outcomes }, run))).toEqual([true, false]);
});
