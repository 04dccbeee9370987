import { expect, test } from 'vitest';
import { findFieldDiffs } from '../../src/objects/drift.ts';
import { updatedObjectOf } from '../../src/objects/others-fields.ts';
import { updatePatchOf, withOthersFields } from '../../src/objects/update.ts';

const of = (kind, content, apiVersion = 'v1') => ({
  apiVersion,
  kind,
  ...content,
  metadata: { name: 'a', ...content.metadata },
});
const patchOf = (kind, [earlier, live, desired], apiVersion?) => {
  const [before, now, next] = [[earlier].flat(), [live], [desired]].map((all) =>
    all.map((each) => of(kind, each, apiVersion)),
  );
  const { metadata: { resourceVersion, ...metadata } = {}, ...patch } = updatePatchOf({
    earlier: before,
    live: now[0],
    desired: next[0],
  });
  const changes = JSON.parse(JSON.stringify({ ...patch, metadata }));
  // Maps without a change say nothing.
  return JSON.parse(
    JSON.stringify(changes, (key, value) => (key && JSON.stringify(value) === '{}' ? undefined : value)),
  );
};
const env = (...items) => ({ spec: { containers: [{ name: 'c', env: items }] } });
const [A, B, THEIRS] = ['A', 'B', 'T'].map((name) => ({ name, value: name }));

test.for([
  ['nothing, if the object is right', 'Pod', [env(A), env(THEIRS, A), env(A)], {}],
  [
    'a key that only a failed revision set',
    'ConfigMap',
    [[{ data: { a: '1' } }, { data: { b: '1' } }], { data: { a: '1', b: '1', c: '1' } }, { data: { a: '1' } }],
    { data: { b: null } },
  ],
  [
    'a dropped map, but not the keys of others',
    'ConfigMap',
    [{ metadata: { labels: { a: '1' } } }, { metadata: { labels: { a: '1', b: '1' } } }, {}],
    { metadata: { labels: { a: null } } },
  ],
  [
    'a dropped probe with its defaults',
    'Pod',
    [{ probe: { port: 1 } }, { probe: { port: 1, period: 10 } }, {}],
    { probe: null },
  ],
  ['nothing for a null', 'Service', [{}, { spec: { clusterIP: 'ip' } }, { spec: { clusterIP: null } }], {}],
  ['the order of variables', 'Pod', [env(A, B), env(A, THEIRS, B), env(B, A)], env(B, A, THEIRS)],
  [
    'one of two variables with one name',
    'Pod',
    [env(A, { ...A, value: '2' }), env(A, { ...A, value: '2' }), env(A)],
    env(A),
  ],
  [
    "a finalizer, but not another's",
    'Pod',
    [{ metadata: { finalizers: ['a'] } }, { metadata: { finalizers: ['a', 'b'] } }, {}],
    { metadata: { finalizers: ['b'] } },
  ],
  ['a list that is replaced as a whole', 'Role', [{ rules: [A] }, { rules: [A, B] }, { rules: [A] }], { rules: [A] }],
  [
    'the defaults of another strategy',
    'Deployment',
    [{}, { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } } }, { strategy: { type: 'Recreate' } }],
    { strategy: { type: 'Recreate', rollingUpdate: null } },
  ],
])('an update changes %s', ([, kind, versions, patch]) => {
  expect(patchOf(kind, versions)).toEqual(patch);
});

test.for([
  ['keeps what a controller has added', [{ items: [A] }, { items: [A, THEIRS] }, { items: [A] }], {}],
  ['gets back what was removed', [{ items: [A, B] }, { items: [A] }, { items: [A, B] }], { items: [A, B] }],
  ['follows the manifest', [{ items: [A, B] }, { items: [A, B] }, { items: [A] }], { items: [A] }],
])("a custom object's list %s", ([, versions, patch]) => {
  expect(patchOf('Widget', versions, 'example.test/v1')).toEqual(patch);
});

test('an object that is right needs no request', () => {
  const pod = of('Pod', { ...env(A), metadata: { labels: { a: '1' } } });
  expect(updatePatchOf({ earlier: [pod], live: pod, desired: pod })).toEqual({});
});

test('only a patch that replaces a list fails if the object has changed', () => {
  const live = of('Pod', { ...env(A), metadata: { resourceVersion: '7' } });
  const versionIn = (content) =>
    updatePatchOf({ earlier: [], live, desired: of('Pod', content) }).metadata?.resourceVersion;
  expect([versionIn(env(B)), versionIn({ ...env(A), other: 1 })]).toEqual(['7', undefined]);
});

test.for([
  ['an ignored field that somebody has changed', ['old', 'theirs', 'new'], [['data', '*']], 'theirs'],
  ['an ignored field that nobody has changed', ['old', 'old', 'new'], [['data']], 'new'],
  ['an ignored field that only the API server has changed', ['1024Mi', '1Gi', '2Gi'], [['data']], '2Gi', 'helm'],
  ['an ignored field that a webhook has changed', ['old', 'theirs', 'old'], [['data']], 'theirs', 'helm'],
  ['a field that is not ignored', ['old', 'theirs', 'new'], [['other']], 'new'],
  ['a blank that was filled', ['', 'theirs', ''], [], 'theirs'],
  ['a field that becomes blank', ['old', 'old', ''], [], ''],
])('the value that is sent for %s', ([, values, paths, sent, manager = 'kubectl']) => {
  const metadata = { managedFields: [{ manager, fieldsV1: { 'f:data': { 'f:key': {} } } }] };
  const [earlier, live, desired] = values.map((key) => of('ConfigMap', { metadata, data: { key } }));
  expect(withOthersFields({ earlier: [earlier], live, desired }, paths).data).toEqual({ key: sent });
});

const AUTOSCALER = of('HorizontalPodAutoscaler', { spec: { scaleTargetRef: { kind: 'Deployment', name: 'a' } } });
test.for([
  ['an autoscaler', [1, 12, 1], { listed: true }, 12],
  ['an autoscaler, and an edit', [1, 12, 2], { listed: true }, 12],
  ['an autoscaler, and an edit to 0', [1, 12, 0], { listed: true }, 0],
  ['an autoscaler, and an edit from 0', [0, 0, 1], { rendered: true }, 1],
  ['an autoscaler that the revision adds', [3, 3, undefined], { rendered: true }, 3],
  ['an autoscaler that the revision drops', [1, 12, 1], { listed: true, isDropped: true }, 1],
  ['an autoscaler that is gone', [1, 12, 1], { manager: 'kube-controller-manager' }, 1],
  ['another scaler', [1, 0, 1], { manager: 'keda' }, 0],
  ['another scaler, and an edit', [1, 12, 2], { manager: 'k9s' }, 2],
  ['kubectl scale', [1, 12, 1], { manager: 'kubectl' }, 1],
])('the replicas that are sent after %s', async ([, counts, { listed, rendered, manager, isDropped }, sent]) => {
  const metadata = { managedFields: manager && [{ manager, subresource: 'scale' }] };
  const [earlier, live, desired] = counts.map((replicas) =>
    of('Deployment', { metadata, spec: { ...(replicas !== undefined && { replicas }) } }),
  );
  const scope = { client: { list: async () => (listed ? [AUTOSCALER] : []) }, release: { name: 'a', namespace: 'a' } };
  const dropped = isDropped ? [{ apiVersion: 'autoscaling/v1', kind: AUTOSCALER.kind, name: 'a' }] : [];
  const rules = { policy: { ignore: [] }, scope, dropped, manifest: rendered ? [AUTOSCALER] : [] };
  expect((await updatedObjectOf({ earlier: [earlier], live, desired }, rules)).spec.replicas).toBe(sent);
});

test.for([
  [{ env: [{ name: 'A', value: 'a' }] }, { env: [{ name: 'A', valueFrom: {} }] }, ['env', 0, 'valueFrom']],
  [
    { livenessProbe: { exec: { command: ['a'] } } },
    { livenessProbe: { grpc: {}, periodSeconds: 1 } },
    ['livenessProbe', 'grpc'],
  ],
  [{ volumes: [{ name: 'a', emptyDir: {} }] }, { volumes: [{ name: 'a', nfs: {} }] }, ['volumes', 0, 'nfs']],
  [{ spec: { minAvailable: 1 } }, { spec: { maxUnavailable: 1, selector: {} } }, ['spec', 'maxUnavailable']],
])('a repair of %j removes the field that excludes it', ([desired, live, path]) => {
  const removals = findFieldDiffs(of('Pod', desired), of('Pod', live)).filter(({ op }) => op === 'remove');
  expect(removals.map((diff) => diff.path)).toEqual([path]);
});
