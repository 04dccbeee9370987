import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseHelmYaml } from '../../src/formats/helm-yaml.ts';
import { toDottedPath } from '../../src/formats/json.ts';
import { releasesOf } from '../../src/inspect/import/applications.ts';
import { withoutPasswords } from '../../src/inspect/import/passwords.ts';
import { specOf, valuesOfSpec } from '../../src/inspect/import/spec.ts';
import { toManifestDocument } from '../../src/objects/manifest.ts';
import { isSameVersion, valueDifferencesOf } from '../../src/release/differences.ts';
import { watchValuesOf } from '../../src/values/layers.ts';
import { loadWatch } from '../support/watch.ts';

const defaults = { replicas: 1, memory: '1Gi', disk: { size: '8Gi' }, labels: {}, auth: { password: '' } };
const differencesOf = (config, values, generated = []) =>
  valueDifferencesOf({ config, chart: { values: defaults } }, values, generated).map(
    ({ path, change }) => `${toDottedPath(path)} ${change}`,
  );

test.each([
  ['the same values', { replicas: 3 }, { replicas: 3n }, []],
  ['a default that is spelt out', { memory: '1Gi' }, { disk: { size: '8Gi' } }, []],
  ['an empty map', { extra: {} }, { other: { inner: {} } }, []],
  ['a null that removes nothing', { extra: null }, {}, []],
  ['a null that removes a default', { memory: null }, {}, ['memory removed']],
  [
    'each kind of change',
    { replicas: 3, memory: '2Gi' },
    { replicas: 2, labels: { a: 'b' } },
    ['labels.a added', 'memory removed', 'replicas changed'],
  ],
])('the differences of %s', (_, config, values, expected) => {
  expect(differencesOf(config, values)).toEqual(expected);
});

test('a generated value differs only from one that the release was given', () => {
  const [generated, values] = [[{ path: ['auth', 'password'] }], { auth: { password: 'stored' } }];
  expect(differencesOf({}, values, generated)).toEqual([]);
  expect(differencesOf({ auth: { password: 'given' } }, values, generated)).toEqual(['auth.password changed']);
  expect(differencesOf({}, values)).toEqual(['auth.password added']);
});

test('versions are the same apart from build metadata', () => {
  const others = ['1.2.3+abcdef', 'v1.2.3', '1.2.3-rc.1', '1.2.4', 'latest'];
  expect(others.map((other) => isSameVersion(other, '1.2.3'))).toEqual([true, true, false, false, false]);
});

describe('the spec of a release', () => {
  const EXPOSE = `expose:
    tier: { default: small, presets: { small: { memory: 1Gi }, large: { memory: 4Gi, replicas: 3 } } }
    replicas: { type: integer }
    storage: { path: disk.size, default: 20Gi }`;

  test.each([
    ['', { replicas: 3, gone: null }, { replicas: 3 }, []],
    ['fixedValues: { disk: { size: 9Gi } }', { disk: { size: '9Gi' } }, {}, []],
    ['fixedValues: { disk: { size: 9Gi } }', {}, {}, ['disk.size added']],
    ['defaultValues: { replicas: 2, memory: 1Gi, more: x }', {}, { replicas: 1 }, ['more added']],
    [EXPOSE, {}, { tier: 'small', storage: '8Gi' }, []],
    [EXPOSE, { memory: '4Gi', replicas: 3, disk: { size: '20Gi' } }, { tier: 'large' }, []],
    [EXPOSE, { memory: '4Gi' }, { tier: 'large', replicas: 1, storage: '8Gi' }, []],
    [EXPOSE, { memory: '2Gi', debug: true }, { tier: 'small', storage: '8Gi' }, ['debug removed', 'memory changed']],
    [
      `${EXPOSE}\n  upgrades: [{ to: 2.0.0, moves: { disk: volume } }]`.replace('disk.size', 'volume.size'),
      {},
      { tier: 'small', storage: '8Gi' },
      [],
    ],
  ])('under %j with %j', async (lines, config, expected, misfits) => {
    const watch = await loadWatch(lines);
    const values = watchValuesOf(watch, {});
    const spec = specOf({ version: '1.0.0', config, defaults }, values, watch.expose);
    expect(spec).toEqual(expected);
    expect(differencesOf(config, valuesOfSpec(spec, values, { version: '1.0.0' }))).toEqual(misfits);
  });
});

describe('passwords', () => {
  const secret = (name, stringData) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData });
  const own = secret('db', {
    password: 'opensesame',
    cookie: 'MONSTERCOOKIE',
    user: 'appuser',
    conf: 'salt x9y8z7w6v5 autoheal\nldap.bind.password = correct-horse',
    url: 'postgres://app:pw@db/shop?sslmode=require',
  });
  const run = (spec, watch = {}) =>
    withoutPasswords(spec, {
      watch: { secretRefs: [], generatedValues: [], ...watch },
      valuePathsOf: (path) => (path[0] === 'login' ? [['auth', 'password']] : [path]),
      isDefault: (path) => path[0] === 'unedited',
      objects: [own],
      secrets: [own, secret('tls', {})],
    });

  test.each([
    [{ auth: { password: 'x' } }, 'auth.password'],
    [{ auth: { rootPassword: 1234 } }, 'auth.rootPassword'],
    [{ login: 'abc' }, 'login'],
    [{ erlangCookie: 'MONSTERCOOKIE' }, 'erlangCookie'],
    [{ encoded: btoa('MONSTERCOOKIE') }, 'encoded'],
    [{ seed: 'x9y8z7w6v5' }, 'seed'],
    [{ ldap: { bind: 'correct-horse' } }, 'ldap.bind'],
    [{ ldap: { bindpw: 'plain' } }, 'ldap.bindpw'],
    [{ env: [{ name: 'DB_PASSWORD', value: 'plain' }] }, 'env[0].value'],
    [{ credentials: { admin: 'plain' } }, 'credentials.admin'],
    [{ passwords: ['plain'] }, 'passwords[0]'],
    [{ args: ['--db-password', 'plain'] }, 'args[1]'],
    [{ args: ['--masterauth', 'plain'] }, 'args[1]'],
    [{ config: 'user bob on >plain ~* +@all' }, 'config'],
    [{ command: 'redis-server --requirepass plain' }, 'command'],
    [{ env: { MYSQL_PWD: 'plain' } }, 'env.MYSQL_PWD'],
    [{ header: 'Authorization: Bearer abc.def.ghi' }, 'header'],
    [{ url: 'amqp://guest:guest@broker' }, 'url'],
    [{ config: 'port = 1\ndefault_pass = plain' }, 'config'],
    [{ tls: { key: '-----BEGIN RSA PRIVATE KEY-----' } }, 'tls.key'],
  ])('%j is not printed', (spec, path) => {
    expect(run(spec).problems).toEqual([expect.stringContaining(`${path} may hold a password`)]);
  });

  test.each([
    { auth: { username: 'appuser', existingPasswordSecret: 'other', usePassword: true, password: '' } },
    { tls: { secret: 'tls' }, auth: { secretKey: 'cookie' } },
    { sslMode: 'require', mode: 'autoheal', image: { tag: '3.13.1-debian-12' }, url: 'https://example.com:8443/a@b' },
    { env: [{ name: 'DB_PASSWORD', valueFrom: { secretKeyRef: { name: 'x', key: 'y' } } }] },
    { volumes: [{ name: 'a', secret: { secretName: 'x', items: [{ key: 'k', path: 'p' }] } }] },
  ])('%j has none', (spec) => {
    expect(run(spec)).toEqual({ spec, notes: [], problems: [] });
  });

  test('one that only repeats a default is left out', () => {
    const spec = { unedited: { password: 'changeme', users: [{ token: 'changeme' }] }, numTokens: 4 };
    expect(run(spec)).toEqual({ spec: { numTokens: 4 }, notes: [], problems: [] });
  });

  test('one becomes a reference, or is left to generatedValues, and is found where it is repeated', () => {
    const spec = { auth: { password: 'opensesame' }, users: [{ pass: 'opensesame' }] };
    const watch = { generatedValues: [{ path: ['auth', 'password'] }], secretRefs: [['users', '*', 'pass']] };
    expect(run(spec, watch)).toMatchObject({ problems: [] });
    expect(run(spec, watch).spec).toEqual({
      users: [{ pass: { valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } } }],
    });
    expect(run({ ...spec, args: ['-p opensesame'] }, watch).problems).toEqual([
      expect.stringMatching(/^args\[0\].*into a Secret.*args\.\*/),
    ]);
  });
});

describe('an Application', () => {
  const found = (source, { destination = { name: 'in-cluster' }, status } = {}) =>
    releasesOf({
      metadata: { name: 'shop', namespace: 'argocd' },
      spec: { source, destination: { namespace: 'prod', ...destination } },
      status,
    });

  test('has the values that Argo CD gives helm, and the version that it has synced', () => {
    const parameters = [
      { name: 'a.b', value: '3' },
      { name: 'c[0]', value: 'TRUE' },
      { name: 'd', value: '3', forceString: true },
      { name: 'e', value: '{x,y}' },
      { name: 'f', value: '007' },
    ];
    const helm = { releaseName: 'store', values: 'ignored: 1', valuesObject: { a: { z: 1 } }, parameters };
    const status = { sync: { revision: '1.3.0' }, operationState: { syncResult: { revision: '1.2.0' } } };
    expect(found({ chart: 'org/web', targetRevision: '1.x', helm }, { status })).toMatchObject([
      {
        release: { name: 'store', namespace: 'prod' },
        chart: { name: 'web', version: '1.2.0' },
        config: { a: { b: 3, z: 1 }, c: [true], d: '3', e: ['x', 'y'], f: '007' },
      },
    ]);
  });

  test('is left out if its values are not all in the cluster, and is not seen if it deploys elsewhere', () => {
    expect(found({ chart: 'web', helm: { valueFiles: ['prod.yaml'] } })[0].problem).toContain('from files');
    expect(found({ path: 'charts/web/' })).toMatchObject([
      { chart: { name: 'web' }, problem: expect.stringContaining('from Git') },
    ]);
    expect(found({ chart: 'web' }, { destination: { server: 'https://other.example' } })).toEqual([]);
  });

  test('gets a step for each object outside its namespace', () => {
    const resources = [
      { kind: 'Service', namespace: 'prod', name: 'shop' },
      { group: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: "it's" },
    ];
    expect(found({ chart: 'web' }, { status: { resources } })[0].steps.slice(3)).toEqual([
      expect.stringMatching(/^kubectl patch 'ClusterRole.rbac.authorization.k8s.io\/it'\\''s' .*release-name":"shop"/),
    ]);
  });
});

test('Go reads a printed object as it is', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('on', 'N', '1e3', '0o7', '1_000', '~', '<<', 'e5', 'NaN'),
  );
  fc.assert(
    fc.property(
      fc.dictionary(
        text.filter((key) => key !== '<<'),
        text,
        { noNullPrototype: true },
      ),
      (data) => {
        expect(parseHelmYaml(toManifestDocument({ data }))).toEqual([{ data }]);
      },
    ),
    { seed: 1, numRuns: 100 },
  );
});
