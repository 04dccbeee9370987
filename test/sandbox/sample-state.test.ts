import { expect, test } from 'vitest';
import { denialOf } from '../../src/sandbox/denials.ts';
import { installationOf } from '../../src/sandbox/roles.ts';
import { hasSettled, RESTARTED, sampleOf } from '../../src/sandbox/sample-state.ts';
import { watchedKindsOf } from '../../src/sandbox/samples.ts';
import { isRefused } from '../../src/sandbox/test/refused.ts';

const FORBIDDEN = 'pods is forbidden: User "operator" cannot list resource "pods"';
const is = (type, reason, message?) => ({ type, status: 'True', reason, message });
const READY = is('Ready', 'Healthy');
const notReady = (reason) => ({ type: 'Ready', status: 'False', reason });
const sample = (conditions, status?) =>
  sampleOf({
    kind: 'App',
    metadata: { name: 'a', generation: 2 },
    status: { observedGeneration: 2, conditions, ...status },
  });

test.each([
  ['ready', 'App a: Ready', [READY]],
  ['working', 'App a: waiting', []],
  ['working', 'Progressing', [notReady('Progressing')]],
  ['working', 'waiting', [READY, is('Waiting', RESTARTED)]],
  ['working', 'waiting', [is('Stalled', 'InvalidValues'), is('Waiting', RESTARTED)]],
  ['working', 'OperationRunning', [READY, is('Waiting', 'OperationRunning')]],
  ['working', 'Upgrading', [notReady('Upgrading'), is('ReleaseFailed', 'UpgradeError')]],
  ['blocked', 'AnyNewWait (for this)', [READY, is('Waiting', 'AnyNewWait', 'for\nthis')]],
  ['blocked', 'UpgradeError', [notReady('UpgradeError'), is('ReleaseFailed', 'UpgradeError')]],
  ['blocked', 'Unhealthy', [notReady('Unhealthy')]],
  ['stalled', 'AnyNewHold', [READY, is('Stalled', 'AnyNewHold')]],
  ['forbidden', FORBIDDEN, [is('ReleaseFailed', 'InstallError', FORBIDDEN)]],
  ['forbidden', FORBIDDEN, [is('Irreconcilable', 'ReconcileError', FORBIDDEN), is('Waiting', RESTARTED)]],
])('a sample is %s, and shows "%s" (%#)', (state, text, conditions) => {
  expect(sample(conditions)).toMatchObject({ state, line: expect.stringContaining(text) });
});

test('the status of an earlier generation says nothing', () => {
  expect(sample([READY], { observedGeneration: 1 }).state).toBe('working');
});

test.each([
  [[], 0, true],
  [['ready', 'stalled', 'forbidden'], 0, true],
  [['stalled', 'working'], 60_000, false],
  [['ready', 'blocked'], 1000, false],
  [['ready', 'blocked'], 10_000, true],
])('%j, unchanged for %d ms, have settled: %s', (states, quietFor, expected) => {
  expect(hasSettled(states, quietFor)).toBe(expected);
});

test.each([
  ['a stall', true, [is('Stalled', 'InvalidValues')], {}],
  [
    'a failure after helm changed the cluster',
    false,
    [is('Stalled', 'RetriesExhausted')],
    { lastFailure: { revision: 1 } },
  ],
  ['a missing permission', false, [is('Stalled', 'InstallError', FORBIDDEN)], {}],
  ['a wait', false, [is('Waiting', 'SourceMissing')], {}],
])('%s counts as a refusal: %s', (_, expected, conditions, status) => {
  expect(isRefused(sample(conditions, status))).toBe(expected);
});

test.each([
  [{}, { request: 'delete jobs.batch', neededFor: 'release' }],
  [
    { verb: 'watch', objectRef: { resource: 'pods' } },
    { request: 'watch pods', neededFor: 'release' },
  ],
  [{ verb: 'get' }, { request: 'get jobs.batch', neededFor: 'optional' }],
  [
    { verb: 'get', objectRef: { apiGroup: 'a.test', resource: 'apps', subresource: 'status' } },
    { request: 'get apps.a.test/status', neededFor: 'reconciling' },
  ],
  [{ annotations: { 'authorization.k8s.io/decision': 'allow' } }, undefined],
  [{ user: { username: 'ana' } }, undefined],
  [{ impersonatedUser: { username: 'tenant' } }, undefined],
])('an audit event with %j is the denial %j', (fields, denial) => {
  const event = {
    verb: 'delete',
    user: { username: 'operator' },
    objectRef: { apiGroup: 'batch', resource: 'jobs' },
    annotations: { 'authorization.k8s.io/decision': 'forbid' },
  };
  expect(denialOf({ ...event, ...fields }, { user: 'operator', resources: ['apps.a.test'] })).toEqual(denial);
});

test("the operator's account and namespaces are those of the Deployment with the container `manager`", () => {
  const deployment = (spec) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace: 'system' },
    spec: { template: { spec } },
  });
  const other = deployment({ serviceAccountName: 'other', containers: [{ name: 'webhook' }] });
  const manager = deployment({ containers: [{ name: 'manager', env: [{ name: 'WATCH_NAMESPACE', value: 'a,b' }] }] });
  expect(installationOf([other, manager], 'config')).toEqual({
    account: { namespace: 'system', name: 'default' },
    watchNamespace: 'a,b',
    objects: [],
  });
  expect(() => installationOf([other], 'config')).toThrow('config has no Deployment with a container named "manager"');
});

test('only the watched kinds count as samples, and not the kind of their runs', () => {
  const [app, ...others] = [
    ['a.test/v1', 'App'],
    ['a.test/v1', 'AppRun'],
    ['b.test/v1', 'App'],
  ].map(([apiVersion, kind]) => ({ apiVersion, kind }));
  const watches = [{ group: 'a.test', kind: 'App' }];
  expect(watchedKindsOf(watches, [...others, app], 'crds')).toEqual([app]);
  expect(() => watchedKindsOf(watches, others, 'crds')).toThrow('crds has no CRD of App');
});
