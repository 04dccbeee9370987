import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadWatches } from '../../src/watches/load.ts';
import { writeFiles } from '../support/repository.ts';
import { tempFolder } from '../support/tools.ts';

const folder = writeFiles(tempFolder(), {
  'web/Chart.yaml': '',
  'db/Chart.yaml': '',
  'web.tgz': '',
  'package.json': '',
});
const file = path.join(folder, 'watches.yaml');
const WATCH = '- group: example.com\n  version: v1\n  kind: Web\n  chart: web\n';

function load(text, options?) {
  writeFiles(folder, { 'watches.yaml': text });
  return loadWatches(file, options);
}
const watchWith = async (keys) => (await load(`${WATCH}  ${keys}`)).watches[0];
const errorsOf = (text, options?) =>
  load(text, options).then(
    () => [],
    ({ message }) => message.replaceAll(`${file}:`, '').split('\n'),
  );

test('fills in the defaults', async () => {
  expect(await load(WATCH)).toEqual({
    warnings: [],
    watches: [
      {
        group: 'example.com',
        version: 'v1',
        kind: 'Web',
        source: { type: 'folder', path: path.join(folder, 'web') },
        chartPollPeriod: 300_000,
        overrideValues: {},
        defaultValues: {},
        fixedValues: {},
        test: false,
        operations: [],
        upgrades: [],
        selector: {},
        watchDependentResources: true,
        timeout: 300_000,
        releaseName: '{name}',
        rollbackOnFailure: true,
        rollbackOnUnhealthy: false,
        maxHistory: 10,
        dataProtection: 'hold',
        protectedKinds: [],
        deletionPolicy: 'delete',
        generatedValues: [],
        rotatingSecrets: [],
        allowNamespaces: [],
        recreate: [],
        serverSideApply: false,
        crds: 'create',
        drift: { mode: 'repair', ignore: [] },
        statusManifest: false,
        secretRefs: [],
        allowValuesFrom: false,
        outputs: {},
        columns: [],
        substituteNames: false,
      },
    ],
  });
});

test.each([
  ['reconcilePeriod: 1m30s', { reconcilePeriod: 90_000 }],
  ['reconcilePeriod: 0', { reconcilePeriod: undefined }],
  ['selector:\n  overrideValues: null\n  timeout:', { selector: {}, overrideValues: {}, timeout: 300_000 }],
  ['Selector: {MatchLabels: {Tier: 1, b: }}', { selector: { matchLabels: { Tier: '1', b: '' } } }],
  ['WATCHDEPENDENTRESOURCES: no\n  dryRunOption: server', { watchDependentResources: false }],
  ['chartVersion: 1.10', { chartVersion: '1.10' }],
  ['drift: {mode: off}', { drift: { mode: 'off', ignore: [] } }],
  ['maxHistory: 0\n  retries: "0"', { maxHistory: 0, retries: 0 }],
  [
    'fixedValues: {Size: 9007199254740993, b: [1.5, null, "1"]}',
    { fixedValues: { Size: 9007199254740993n, b: [1.5, null, '1'] } },
  ],
  ['rollout: {}', { rollout: { maxConcurrent: { count: 1 }, maxFailures: 1, waves: [] }, rollbackOnUnhealthy: true }],
  [
    'rollout: {maxConcurrent: 25%}\n  rollbackOnUnhealthy: false',
    { rollout: { maxConcurrent: { percent: 25 } }, rollbackOnUnhealthy: false },
  ],
  [
    'dataProtection: off\n  generatedValues: [auth.password]',
    { dataProtection: 'off', generatedValues: [{ path: ['auth', 'password'], length: 24, encoding: 'alphanumeric' }] },
  ],
  [
    'generatedValues: [on, {path: a.b, Length: 16}, {path: c, encoding: base64}]',
    {
      generatedValues: [
        { path: ['on'] },
        { path: ['a', 'b'], length: 16, encoding: 'alphanumeric' },
        { path: ['c'], length: 24, encoding: 'base64' },
      ],
    },
  ],
  ["rotatingSecrets: [token, '{release}-web/tls.key']", { rotatingSecrets: ['token', '{release}-web/tls.key'] }],
  ["allowNamespaces: '*'", { allowNamespaces: ['*'] }],
  ["allowNamespaces: ['*']", { allowNamespaces: ['*'] }],
  ['allowNamespaces: [kube-system, 123]', { allowNamespaces: ['kube-system', '123'] }],
  ['secretRefs: [users.*.password]', { secretRefs: [['users', '*', 'password']] }],
  [
    'outputs: {On: {Kind: Secret, path: .metadata.name}}',
    { outputs: { On: { kind: 'Secret', path: ['metadata', 'name'] } } },
  ],
])('reads %j', async (keys, expected) => {
  expect(await watchWith(keys)).toMatchObject(expected);
});

test('converts override values to the same strings as Operator SDK, and warns when a string differs from the YAML', async () => {
  const { watches, warnings } = await load(
    `${WATCH}  overrideValues: {a: 3, b: true, c: , d: $HOME, e: 0.1, f: 1.10, g: 2500000.0, h: on, i: 010}`,
  );
  expect(Object.values(watches[0].overrideValues)).toEqual([
    '3',
    'true',
    '',
    '$HOME',
    '0.1',
    '1.1',
    '2.5e+06',
    'true',
    '8',
  ]);
  expect(warnings).toHaveLength(4);
  expect(warnings[0]).toBe(`${file}:5: overrideValues.f: 1.10 is read as "1.1"; quote it to keep it as written`);
});

test.each([
  ['a byte-order mark and CRLF', `\uFEFF${WATCH}`.replaceAll('\n', '\r\n')],
  ['markers and comments', `---\n# note\n${WATCH}#+kubebuilder:scaffold:watch\n---\n`],
  ['JSON', '[{"Group":"example.com","Version":"v1","Kind":"Web","chart":"./web/"}]'],
  ['a second version of the kind, by a merge', `${WATCH.replace('- ', '- &web\n  ')}- <<: *web\n  version: v2`],
])('loads the same watches from a file with %s', async (_, text) => {
  expect(await load(text, { strict: true })).toEqual(await load(WATCH));
});

test.each([
  ['chart: web.tgz', { type: 'archive', path: path.join(folder, 'web.tgz') }],
  ['chart: package.json', { type: 'archive', path: path.resolve('package.json') }],
  [
    'chart: web, repository: "https://charts.test/stable"',
    { type: 'repository', url: 'https://charts.test/stable', name: 'web' },
  ],
  ['chart: "oci://registry.test:5000/a/web:1.0.0"', { type: 'oci', reference: 'oci://registry.test:5000/a/web:1.0.0' }],
  ['chart: web, repository: "oci://registry.test/a/"', { type: 'oci', reference: 'oci://registry.test/a/web' }],
])('finds the source of %s', async (keys, source) => {
  expect((await load(`- {version: v1, kind: Web, ${keys}}`)).watches).toMatchObject([{ group: '', source }]);
});

describe('errors', () => {
  test.each([WATCH.replace('  kind', '\tkind'), WATCH.replace('kind: ', 'kind:\u00A0')])(
    'point out the tab or non-breaking space in %j',
    async (text) => {
      expect(await errorsOf(text)).toContain(
        '3: warning: this line has a tab or a non-breaking space; YAML needs plain spaces',
      );
    },
  );

  test('are listed all at once, by line', async () => {
    expect(
      await errorsOf(`${WATCH}  timeout: 5\n- group: example.com\n  kind: Web\n  verison: v2\n  chart: /nowhere\n`),
    ).toEqual([
      '5: timeout: expected a duration above zero, such as 30s, 5m or 1h30m, got "5"',
      '6: version: missing; expected an API version, such as v1alpha1',
      '6: Web.example.com is already watched on line 1 with another chart; all versions of a kind are the same resources',
      '8: warning: unknown key "verison"; the nearest known one is "version"',
      '9: chart: found no archive, and no folder with a Chart.yaml, at /nowhere',
    ]);
  });

  test.each([
    ['maxHistory: 1', 'a rollback needs two revisions'],
    ['retries: -1', 'retries: expected a whole number'],
    ['chartVersion: latest', 'expected a version or range'],
    ['crds: replace', 'expected one of create, update, skip, got "replace"'],
    ['statusManifest: "true"', 'expected true or false, got the text "true"'],
    ['defaultValues: [a]', 'expected a map of chart values, got a list'],
    ['overrideValues: {image: {tag: 1}}', 'overrideValues.image: expected text'],
    ['selector: tier=gold', 'expected a label selector'],
    ['selector: {matchLabels: {"a b": c}}', 'expected a label key'],
    ['selector: {matchExpressions: [{key: a, operator: In}]}', 'matchExpressions[0]: expected values with In'],
    ['rollout: {maxConcurrent: 120%}', 'from 1% to 100%'],
    ['drift: {ignore: [{kind: Job, paths: [spec.a]}]}', 'expected a JSON pointer'],
    ['outputs: {a: {kind: Secret, path: data.password}}', 'no field of a Secret'],
    ["outputs: {a: {format: '{b}', from: {b: {kind: secret, path: data.password}}}}", 'no field of a Secret'],
    ['outputs: {a: {kind: Service}}', 'either kind and path, or format and from'],
    ['outputs: {a: {kind: Service, path: b, format: c}}', 'either kind and path, or format and from'],
    ['outputs: {a: {format: {b}}}', 'expected text in quotes'],
    ["outputs: {a: {format: '{release}:{prot}'}}", '{prot} is not {name}, {namespace}, {release} or a key of from'],
    ['outputs: {a: {format: b, from: {b: {kind: Service, path: c}}}}', 'format has no {b}'],
    ['columns: [status.a]', 'expected spec.FIELD or outputs.NAME'],
    ['columns: [[spec.a]]', 'expected a path'],
    ['columns: [outputs.a]', 'the watch has no output a'],
    ['recreate: [Job, persistentvolumeclaim]', 'recreate[1]: persistentvolumeclaim is a protected kind'],
    ['recreate: [Cluster]\n  protectedKinds: [Cluster.example.com]', 'Cluster is a protected kind'],
    ['generatedValues: [users.*.password]', 'expected a path of keys'],
    ['generatedValues: [{path: a, length: 7}]', 'generatedValues[0].length: expected a whole number from 8 to 256'],
    ['generatedValues: [{path: a, length: 257}]', 'generatedValues[0].length: expected a whole number from 8 to 256'],
    ['generatedValues: [{path: a, encoding: ascii}]', 'encoding: expected one of alphanumeric, hex, base64'],
    ['generatedValues: [{length: 16}]', 'generatedValues[0].path: missing'],
    ['rotatingSecrets: [a/b/c]', 'rotatingSecrets[0]: expected KEY or SECRET/KEY'],
    ['allowNamespaces: kube-system', "expected a list of namespaces, or '*'"],
    ['allowNamespaces: [team-*]', 'allowNamespaces[0]: expected the name of a namespace'],
    ['secretRefs: [a..b]', 'secretRefs[0]: expected a path'],
    ['chartVersion: *', 'invalid YAML'],
    ['fixedValues: *none', 'names no anchor'],
    ['fixedValues: &a {b: *a}', 'refers to itself'],
  ])('%s', async (keys, cause) => {
    const errors = await errorsOf(`${WATCH}  ${keys}`);
    expect(errors).toEqual([expect.stringContaining(cause)]);
    expect(errors[0]).toMatch(/^[45]: /);
  });

  test.each([
    ['', 'the file is empty'],
    ['---\n', 'the file is empty'],
    ['kind: Web', 'expected a list of watches'],
    ['-\n', 'expected a watch'],
    [WATCH + WATCH, '5: Web.example.com is already watched on line 1'],
    [WATCH.replace('web', 'https://charts.test/web.tgz'), "give a repository's URL as repository"],
    [WATCH.replace('web', 'oci://registry.test'), 'expected oci://host/path'],
    [Buffer.from(WATCH, 'utf16le'), 'not UTF-8'],
    ['#'.repeat(2e6), 'larger than 1 MiB'],
    ['- {}\n'.repeat(1001), 'more than 1000 watches'],
    [`${WATCH}  fixedValues: {a: ${'['.repeat(98)}1${']'.repeat(98)}}`, '5: nested more than 100 levels deep'],
    [`- &a ${'['.repeat(60)}${']'.repeat(60)}\n- ${'['.repeat(60)}*a${']'.repeat(60)}`, '2: nested more than 100'],
    [`- &a [${'1,'.repeat(1000)}]\n- [${'*a,'.repeat(500)}]`, '2: aliases repeat more than 500000 keys and values'],
  ])('in a whole file (%#)', async (text, cause) => {
    expect(await errorsOf(text)).toEqual([expect.stringContaining(cause)]);
  });

  test.each(['https://robot:hunter2@charts.test', 'ftp://robot:hunter2@charts.test'])(
    'do not quote the password in %s',
    async (url) => {
      const errors = await errorsOf(`${WATCH}  repository: ${url}`);
      expect(errors).toHaveLength(1);
      expect(errors[0]).not.toContain('hunter2');
    },
  );
});

test.each([
  [`${WATCH}  rollout: {maxConcurent: 2}`, '5: unknown key "maxConcurent"; the nearest known one is "maxConcurrent"'],
  [`${WATCH}  Chart: db`, '5: "chart" is given twice; the last one counts'],
  [`${WATCH}---\n${WATCH}`, '5: only the first YAML document is read; remove the "---" to join the lists'],
])('%j is a warning, and an error in strict mode', async (text, problem) => {
  expect((await load(text)).warnings).toEqual([`${file}:${problem}`]);
  expect(await errorsOf(text, { strict: true })).toEqual([problem]);
});

test('a second version of a kind with other settings gets a warning', async () => {
  const { watches, warnings } = await load(`${WATCH}${WATCH.replace('v1', 'v2')}  retries: 1`);
  expect(watches).toMatchObject([{ version: 'v1' }]);
  expect(watches[0].retries).toBeUndefined();
  expect(warnings).toEqual([expect.stringContaining('whose settings apply to every version')]);
});

test.each(['[]', '# Add watches here.\n'])('%j watches nothing', async (text) => {
  expect((await load(text)).watches).toEqual([]);
});

describe('verify', () => {
  const remote = (chart, verify) => `${WATCH.replace('chart: web', chart)}  verify: ${verify}`;
  const [REGISTRY, REPOSITORY] = ['chart: oci://registry.test/web', 'chart: web\n  repository: https://charts.test'];

  test.each([
    [REGISTRY, 'cosign'],
    [REGISTRY, 'helm'],
    [REPOSITORY, 'helm'],
  ])('is read for %j with %s', async (chart, provider) => {
    const { watches } = await load(remote(chart, `{ provider: ${provider}, secret: keys }`));
    expect(watches[0].verify).toEqual({ provider, secret: 'keys' });
  });

  test.each([
    ['chart: web', '{ provider: helm, secret: keys }', 'only a chart from a repository or registry'],
    [REPOSITORY, '{ provider: cosign, secret: keys }', 'cosign needs an oci:// chart'],
    [REGISTRY, '{ provider: notation, secret: keys }', 'cosign'],
    [REGISTRY, '{ provider: helm }', 'secret'],
    [REGISTRY, 'true', 'a map with provider and secret'],
    [REGISTRY, '', 'a map with provider and secret'],
  ])('is refused for %j as %j', async (chart, verify, message) => {
    expect(await errorsOf(remote(chart, verify))).toEqual([expect.stringContaining(message)]);
  });
});

test('reports at most 100 problems, and errors before warnings', async () => {
  const errors = await errorsOf('- {}\n'.repeat(50));
  expect([errors.length, errors.at(-1)]).toEqual([101, ' and 50 more']);
  const unknownKeys = Array.from({ length: 200 }, (_, index) => `  key${index}: 1\n`).join('');
  expect((await errorsOf(`${WATCH}${unknownKeys}  retries: x`)).at(-1)).toContain('205: retries: expected');
});

test('an alias names the latest anchor, also among thousands, and in a merge key', async () => {
  const pairs = Array.from({ length: 5000 }, (_, index) => `k${index}: &k [*one, ${index}], l${index}: *k`).join(', ');
  const { fixedValues } = await watchWith(`fixedValues: {one: &one {a: x}, ${pairs}, merged: {<<: *one, b: z}}`);
  expect(fixedValues).toMatchObject({ l7: [{ a: 'x' }, 7n], l4999: [{ a: 'x' }, 4999n], merged: { a: 'x', b: 'z' } });
});
