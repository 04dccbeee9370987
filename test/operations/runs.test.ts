import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { createOnce } from '../../src/operations/jobs.ts';
import { dueStepsOf, outcomeOf } from '../../src/operations/run-status.ts';
import { RUN_REASONS } from '../../src/api/runs.ts';
import { paramsOf } from '../../src/inspect/operate/arguments.ts';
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
])('the parameters %j give %s', (given, expected) => {
  const properties = { count: { type: 'integer', minimum: 1 }, tables: { type: 'array', items: { type: 'string' } } };
  expect(paramsProblemOf({ name: 'load', params: { properties, required: ['count'] } }, given)).toBe(expected);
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
