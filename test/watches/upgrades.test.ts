import fc from 'fast-check';
import { expect, test } from 'vitest';
import { suspectsOf } from '../../src/charts/key-changes.ts';
import { knownKeysOf } from '../../src/charts/known-keys.ts';
import { parseRange } from '../../src/formats/version-range.ts';
import { watchValuesOf } from '../../src/values/layers.ts';
import { moveValues, namesOf } from '../../src/watches/moves.ts';
import { watchSchema } from '../../src/watches/schema.ts';
import { loadWatch } from '../support/watch.ts';

const entries = (byVersion) =>
  Object.entries(byVersion).map(([to, moves]) => ({
    to,
    moves: Object.entries(moves).map(([from, next]) => ({ from: from.split('.'), to: next && next.split('.') })),
  }));
const MOVES = entries({
  '2.0.0': {
    size: 'primary.size',
    service: 'primary.service',
    'service.port': 'primary.service.ports.db',
    image: 'image.name',
    old: null,
  },
  '3.0.0': { primary: 'main' },
});

test.for([
  ['1.0.0', { size: 1 }, { size: 1 }],
  ['2.0.0', { size: 1, other: [1] }, { primary: { size: 1 }, other: [1] }],
  ['3.1.0', { size: 1, primary: { more: 2 } }, { main: { size: 1, more: 2 } }],
  ['1.9.0', { main: { size: 1 } }, { size: 1 }],
  ['2.0.0-rc.1', { primary: { size: 1 } }, { size: 1 }],
  ['2.0.0', { service: { port: 1, type: 'a' } }, { primary: { service: { ports: { db: 1 }, type: 'a' } } }],
  ['1.0.0', { primary: { service: { ports: { db: 1 }, type: 'a' } } }, { service: { port: 1, type: 'a' } }],
  ['2.0.0', { image: 'a' }, { image: { name: 'a' } }],
  ['2.0.0', { image: { name: 'a', tag: 'b' } }, { image: { name: 'a', tag: 'b' } }],
  ['1.0.0', { image: { name: 'a' } }, { image: 'a' }],
  ['2.0.0', { old: { a: 1 }, size: null }, { primary: { size: null } }],
  ['1.0.0', { old: 1 }, { old: 1 }],
  ['2.0.0', { size: 1, primary: { size: 1n } }, { primary: { size: 1 } }],
])('version %s gets %o as it reads it', ([version, given, read]) => {
  expect(moveValues(given, MOVES, version)).toEqual(read);
});

test.for(['1.0.0', '2.0.0', '3.0.0'])('two names with different values are an error in version %s', (version) => {
  expect(() => moveValues({ size: 1, primary: { size: 2 } }, MOVES, version)).toThrow(
    /are two names of one value, and differ/,
  );
});

test('whichever version a spec was written for, each version gets the same values', () => {
  const scalar = fc.oneof(fc.integer(), fc.string());
  const service = fc.record({ port: scalar, type: scalar }, { requiredKeys: ['type'], noNullPrototype: true });
  const spec = fc.record(
    { size: scalar, image: scalar, service, other: scalar },
    { requiredKeys: [], noNullPrototype: true },
  );
  const version = fc.constantFrom('1.0.0', '2.5.0', '3.0.0');
  const property = fc.property(spec, version, version, (values, written, read) => {
    expect(moveValues(moveValues(values, MOVES, written), MOVES, read)).toEqual(moveValues(values, MOVES, read));
  });
  fc.assert(property, { seed: 1 });
});

test('a value has the same names whichever of them is asked for', () => {
  const names = [['size'], ['primary', 'size'], ['main', 'size']];
  for (const name of names) expect(namesOf(name, MOVES)).toEqual(names);
});

test.for([
  ['3.12.x', '3.11.9', true],
  ['3.12.x', '3.12.0', false],
  ['3.12.x', '3.13.0', false],
  ['>3.12.0, <4', '3.12.0', true],
  ['<4', '1.0.0', false],
  ['^2 || ^4', '3.0.0', false],
])('the range %s starts above %s: %s', ([range, version, expected]) => {
  expect(parseRange(range).startsAbove(version)).toBe(expected);
});

test('entries are sorted, a path without a value is dropped, and references and generated values get every name', async () => {
  const watch = await loadWatch(`
  secretRefs: [auth.password]
  generatedValues: [password]
  upgrades:
    - { to: 3.0.0, through: 2.x, rollback: false }
    - to: 2.0.0
      moves:
        password: auth.password
        gone:
`);
  const names = [['password'], ['auth', 'password']];
  expect(watch).toMatchObject({
    upgrades: [
      {
        to: '2.0.0',
        rollback: true,
        moves: [
          { from: names[0], to: names[1] },
          { from: ['gone'], to: null },
        ],
      },
      { to: '3.0.0', through: { range: '2.x' }, rollback: false },
    ],
    secretRefs: names,
    generatedValues: [{ names }],
  });
});

test.for([
  ['upgrades: [{ to: 2 }]', 'expected a version, such as 11.0.0'],
  ['upgrades: [{ to: 2.0.0 }, { to: v2.0.0 }]', 'has an entry already'],
  ['upgrades: [{ to: 2.0.0, through: 2.x }]', 'expected a range below 2.0.0'],
  ['upgrades: [{ to: 2.0.0, through: nowhere }]', 'expected a range of versions or a chart'],
  ['upgrades: [{ to: 2.0.0, moves: { a: b, b: c } }]', 'b is both an old and a new path'],
  ['upgrades: [{ to: 3.0.0, moves: { c: a } }, { to: 2.0.0, moves: { a: b } }]', 'a is both an old and a new path'],
  ['upgrades: [{ to: 2.0.0, moves: { a: [b] } }]', 'expected a path of keys'],
  ['upgrades: [{ to: 2.0.0, runBefore: [backup] }]', 'the watch has no operation backup'],
  ['upgrades: [{ to: 2.0.0, recreate: [PersistentVolumeClaim] }]', 'is a protected kind'],
  ['upgrades: [{ to: 2.0.0, moves: { a: b } }]\n  fixedValues: { a: 1, b: 2 }', 'a and b are two names of one value'],
  ['rollout: { waves: [{ upTo: 1.x }] }', 'expected a version'],
])('%s is refused', async ([keys, message]) => {
  await expect(loadWatch(`\n  ${keys}\n`)).rejects.toThrow(message);
});

test('a value may get its earlier name back', async () => {
  const watch = await loadWatch('\n  upgrades: [{ to: 2.0.0, moves: { a: b } }, { to: 3.0.0, moves: { b: a } }]\n');
  expect(namesOf(['b'], watch.upgrades)).toEqual([['a'], ['b']]);
});

test.for([
  ['its move', (path) => namesOf(path, [{ to: '2.0.0', moves: [{ from: ['tls'], to: ['tsl'] }] }]), [['tls']]],
  ['its content', () => [], [['tls'], ['metrics']]],
])('of two equal values, a misspelt one is traced back by %s', ([, names, before]) => {
  const sideOf = (defaults, values) => {
    const template = Object.keys(defaults).map((key) => `{{ .Values.${key} }}`);
    const files = new Map([['templates/a.yaml', template.join()]]);
    return { keys: knownKeysOf({ metadata: { name: 'a' }, values: defaults, files, subcharts: [] }), values };
  };
  const old = sideOf({ tls: false, metrics: true }, { tls: true, metrics: true });
  const next = sideOf({ secure: false, monitored: true }, { tsl: true, monitored: true });
  expect(suspectsOf(old, next, names)).toEqual([{ root: ['tsl'], paths: [{ now: ['tsl'], before }] }]);
});

const HOSTS = {
  hosts: [
    { name: 'a', paths: [{ path: '/' }] },
    { name: 'b', tls: { secret: 'c' } },
  ],
};
const RANGE =
  '{{ range .Values.hosts }}{{ .name }}{{ if .tls }}{{ .tls.secret }}{{ end }}{{ range .paths }}{{ .path }}{{ end }}{{ end }}';

test.for([
  ['the same keys', RANGE, `${RANGE}{{ .Values.more }}`, []],
  ['a renamed key', RANGE, RANGE.replace('.name', '.host'), ['hosts.*.name']],
  [
    'a key that only another list has kept',
    RANGE,
    `${RANGE.replace('.name', '.host')}{{ range .Values.env }}{{ .name }}{{ end }}`,
    ['hosts.*.name'],
  ],
  [
    'a key that is read only after the range',
    RANGE,
    `${RANGE.replace('.name', '.host')}{{ $other.name }}`,
    ['hosts.*.name'],
  ],
  ['a key of a map in an item', RANGE, RANGE.replace('.secret', '.secretName'), ['hosts.*.tls.secret']],
  ['a key of a list in an item', RANGE, RANGE.replace('.path }', '.prefix }'), ['hosts.*.paths.*.path']],
  [
    'a range inside a with',
    RANGE,
    `{{ with .Values.hosts }}${RANGE.replace('.Values.hosts', '.').replace('.name', '$.Values.name')}{{ end }}`,
    ['hosts.*.name'],
  ],
  ['a key that one of two ranges has kept', RANGE + RANGE, RANGE + RANGE.replace('.name', '.host'), ['hosts.*.name']],
  ['a key that is read by index', RANGE, RANGE.replace('.name', 'index . "name"'), []],
  [
    'a list that was used whole',
    '{{ toYaml .Values.hosts }}',
    '{{ range .Values.hosts }}{{ .name }}{{ toYaml .paths }}{{ end }}',
    ['hosts.*.name', 'hosts.*.paths', 'hosts.*.tls'],
  ],
  ['a list that is gone', RANGE, '{{ .Values.other }}', ['hosts']],
])('the suspects in a list, for %s', ([, before, after, roots]) => {
  const sideOf = (template) => {
    const files = new Map([['templates/a.yaml', template]]);
    return { keys: knownKeysOf({ metadata: { name: 'a' }, values: {}, files, subcharts: [] }), values: HOSTS };
  };
  expect(suspectsOf(sideOf(before), sideOf(after), () => []).map(({ root }) => root.join('.'))).toEqual(roots);
});

/** The keys that shape values or manifests, each with a use of it. The chart's own digest covers the first three. */
const STAGED = {
  chart: undefined,
  repository: undefined,
  chartVersion: undefined,
  defaultValues: '{ a: 1 }',
  fixedValues: '{ a: 1 }',
  overrideValues: undefined,
  substituteNames: 'true',
  expose: '{ a: { type: string } }',
  secretRefs: '[a]',
  generatedValues: '[a]',
  patches: '[{ target: {}, patch: { a: 1 } }]',
  restartOnChange: 'true',
  functions: '{ values: { command: [a] } }',
  upgrades: '[{ to: 2.0.0, moves: { a: b } }]',
};
/** The keys that take effect on all releases at once. */
const NOT_STAGED =
  `group version kind selector releaseName releaseNamespace serviceAccountName allowNamespaces dryRunOption
  chartPollPeriod chartCredentials verify allowValuesFrom reconcilePeriod watchDependentResources timeout retries
  rollbackOnFailure rollbackOnUnhealthy maxHistory dataProtection protectedKinds deletionPolicy rotatingSecrets recreate
  serverSideApply crds health drift statusManifest rollout test operations outputs columns`.split(/\s+/);

test('every key of a watch is classed as staged or not, and a staged one makes a new watch revision', async () => {
  expect([...Object.keys(STAGED), ...NOT_STAGED].sort()).toEqual(Object.keys(watchSchema.shape).sort());
  const digestWith = async (keys, overrides = {}) => watchValuesOf(await loadWatch(`\n  ${keys}\n`), overrides).digest;
  const uses = Object.entries(STAGED).flatMap(([key, use]) => (use ? `${key}: ${use}` : []));
  uses.push('functions: { values: { command: [a], passSecrets: true } }', '');
  const digests = await Promise.all([...uses.map((use) => digestWith(use)), digestWith('', { a: 'b' })]);
  expect(new Set(digests).size).toBe(digests.length);
  expect(await digestWith('functions: { status: { command: [a] } }\n  timeout: 1s')).toBe(await digestWith(''));
});
