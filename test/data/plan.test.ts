import { expect, test } from 'vitest';
import { unmountedClaimsOf } from '../../src/data/mounts.ts';
import { planScaleDown } from '../../src/data/plan/claims.ts';
import { isSameAsGiven } from '../../src/helm/values-input.ts';
import { DELETES_CLAIMS, statefulSet } from '../support/data.ts';

const container = (name, mount?) => ({ name, volumeMounts: mount && [{ name: 'data', mountPath: '/data', ...mount }] });
const MAIN = container('db', {});
const SIDECAR = container('backup', { mountPath: '/source' });
const READER = container('exporter', { readOnly: true });
const ROLLOUT = { kind: 'Rollout', apiVersion: 'argoproj.io/v1alpha1' };

function set(containers = [MAIN], { initContainers, ...spec } = {}) {
  return statefulSet('db', { template: undefined, ...spec, pod: { containers, initContainers } });
}

function deployment(volume, { containers = [MAIN], name = 'web', kind = 'Deployment', apiVersion = 'apps/v1' } = {}) {
  const source = volume ? { persistentVolumeClaim: { claimName: volume } } : { emptyDir: {} };
  return {
    apiVersion,
    kind,
    metadata: { name },
    spec: { pod: { containers, volumes: [{ name: 'data', ...source }] } },
  };
}

const manifestOf = (objects) =>
  [objects].flat().map(({ spec: { pod, ...spec }, ...object }) => ({
    ref: { apiVersion: object.apiVersion, kind: object.kind, namespace: 'shop', name: object.metadata.name },
    object: { ...object, spec: { ...spec, template: { spec: pod } } },
  }));

test.each([
  ['nothing changes', set(), set(), []],
  ['the subPath changes', set(), set([container('db', { subPath: 'v2' })]), ['data-db-0']],
  ['the mountPath changes', set(), set([container('db', { mountPath: '/var' })]), ['data-db-0']],
  ['the mountPath gains a slash', set(), set([container('db', { mountPath: '/data/', subPath: '' })]), []],
  ['the mount goes', set(), set([container('db')]), ['data-db-0']],
  [
    'the first ordinal moves',
    set([MAIN], { replicas: 2 }),
    set([MAIN], { replicas: 2, ordinals: { start: 1 } }),
    ['data-db-0'],
  ],
  ['it is scaled down', set([MAIN], { replicas: 3 }), set([MAIN], { replicas: 0 }), []],
  [
    'the subPath changes while it has no pods',
    set([MAIN], { replicas: 0 }),
    set([container('db', { subPath: 'v2' })]),
    ['data-db-0'],
  ],
  ['the container is renamed', set(), set([container('postgres', {})]), []],
  ['a sidecar goes', set([MAIN, SIDECAR]), set(), []],
  ['a sidecar goes that stood first', set([SIDECAR, MAIN]), set(), []],
  ['a sidecar is put first', set(), set([SIDECAR, MAIN]), []],
  ['an init container goes', set([MAIN], { initContainers: [SIDECAR] }), set(), []],
  [
    'only a sidecar keeps the old mount',
    set([MAIN, container('backup', {})]),
    set([container('db'), container('backup', {})]),
    ['data-db-0'],
  ],
  [
    'the subPath changes behind a sidecar',
    set([SIDECAR, MAIN]),
    set([SIDECAR, container('db', { subPath: 'v2' })]),
    ['data-db-0'],
  ],
  [
    'the container is renamed and moved beside a sidecar',
    set([MAIN, SIDECAR]),
    set([container('postgres', { subPath: 'v2' }), SIDECAR]),
    ['data-db-0'],
  ],
  ['only a reader stays', set([MAIN, READER]), set([READER]), ['data-db-0']],
  [
    "a reader's mount moves",
    set([READER, MAIN]),
    set([container('exporter', { readOnly: true, mountPath: '/x' }), MAIN]),
    [],
  ],
  ['a custom workload names another claim', deployment('files', ROLLOUT), deployment('other', ROLLOUT), ['files']],
  ['an existing claim becomes an emptyDir', deployment('files'), deployment(undefined), ['files']],
  ['another claim is named', deployment('files'), deployment('other'), ['files']],
  ['the workload is renamed', deployment('files'), deployment('files', { name: 'site' }), []],
  ['the workload goes', deployment('files'), [], ['files']],
  [
    'one of two workloads goes',
    [deployment('files'), deployment('files', { name: 'worker', containers: [SIDECAR] })],
    deployment('files'),
    [],
  ],
  ["a Deployment takes over a StatefulSet's claim", set(), deployment('data-db-0'), []],
  ['a Job goes', deployment('files', { kind: 'Job', apiVersion: 'batch/v1' }), [], []],
])('the claims that are no longer used if %s', (_, before, after, expected) => {
  const refs = unmountedClaimsOf({ before: manifestOf(before), after: manifestOf(after) });
  expect(refs.map(({ name }) => name)).toEqual(expected);
});

test.each([
  [{ replicas: 3 }, { replicas: 3 }, 3, []],
  [{ replicas: 3 }, { replicas: 0 }, 3, [0, 1, 2]],
  [{ replicas: 3 }, { replicas: undefined }, 3, [1, 2]],
  [{ replicas: undefined }, { replicas: undefined }, 3, []],
  [{ replicas: 2 }, { replicas: 2 }, 3, [2]],
  [{ replicas: 2 }, { replicas: 2, ordinals: { start: 1 } }, 2, [0]],
  [{ replicas: 3 }, { replicas: 1, persistentVolumeClaimRetentionPolicy: {} }, 3, []],
])('from %j to %j with %i live replicas, Kubernetes deletes the claims %j', (from, to, replicas, ordinals) => {
  const [before, after, live] = [from, to, { replicas }].map((spec) =>
    statefulSet('db', { ...DELETES_CLAIMS, ...spec }),
  );
  const names = planScaleDown({ ref: {}, before, after, live }).map(({ ref }) => ref.name);
  expect(names).toEqual(ordinals.map((ordinal) => `data-db-${ordinal}`));
});

test.each([
  [{ a: 1, b: [{ c: 'x' }] }, { a: 1n, b: [{ c: 'x' }] }, true],
  [undefined, {}, true],
  [{ a: {} }, { a: { removed: null } }, true],
  [{ a: 1e30 }, { a: 10n ** 30n }, true],
  [undefined, { a: 'x' }, false],
  [{ a: 'x' }, {}, false],
  [{ a: '1' }, { a: 1 }, false],
  [{ a: [1] }, { a: [1, 2] }, false],
  [{}, { a: false }, false],
])('whether a record holds the values that helm was given (%#)', (stored, given, expected) => {
  expect(isSameAsGiven(stored, given)).toBe(expected);
});
