import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decide } from '../../src/reconcile/rules/decide.ts';
import { failure, MINUTE, NEW, NOW, observation, OLD, report, revision } from './observations.ts';

const deleting = { metadata: { deletionTimestamp: 'now' } };
const conflict = { ownership: { type: 'conflict', message: 'taken' } };
const failed = [revision(1, 'deployed'), revision(2, 'failed', { inputs: NEW })];
const restored = [
  revision(1, 'superseded'),
  revision(2, 'failed'),
  revision(3, 'deployed', { origin: 'rollback', restores: 1 }),
];
const unverified = [revision(1, 'superseded'), revision(2, 'deployed', { healthCheck: { fallback: 1 } })];
const pending = (more?) => [revision(1, 'deployed'), revision(2, 'pending-upgrade', more)];
const unhealthy = [report({ healthProblem: 'is not ready' })];
const drifted = [report({ drift: ['/data/a'] })];
const waiting = (reason?, until?) => ({ type: 'wait', wait: reason && { reason }, until });

test.each([
  ['in sync', {}, waiting()],
  ['no finalizer, before any install', { history: [], metadata: { finalizers: [] } }, { type: 'add-finalizer' }],
  ['the old finalizer', { metadata: { finalizers: ['uninstall-helm-release'] } }, waiting()],
  ['no release', { history: [] }, { type: 'install' }],
  ['only failed revisions', { history: [revision(1, 'failed')] }, { type: 'install' }],
  ['new values', { wanted: NEW }, { type: 'upgrade' }],
  ['a new chart', { wanted: { ...OLD, chart: 'c2' } }, { type: 'upgrade' }],
  ['the same values from another layer', { wanted: { ...OLD, spec: 's2' } }, { type: 'relabel' }],
  [
    'a revision made by hand',
    { history: [revision(2, 'deployed', { origin: 'foreign', inputs: undefined })] },
    { type: 'upgrade' },
  ],
  ['no chart', { wanted: null, wait: { reason: 'ChartUnavailable' } }, waiting('ChartUnavailable')],
  ['no chart, and drift', { wanted: null, reports: drifted }, { type: 'repair' }],
  ['a dependency', { wanted: NEW, dependencyWait: { reason: 'DependencyNotReady' } }, waiting('DependencyNotReady')],
  ['a conflict', { ...conflict, wanted: NEW }, waiting('ReleaseConflict')],
  ['a release to take over', { ownership: { type: 'adoptable' } }, { type: 'adopt' }],
  [
    'the deletion of a resource that has not taken its release over',
    { ownership: { type: 'adoptable', byAnnotation: true }, ...deleting },
    { type: 'remove-finalizer' },
  ],
  ['paused', { annotations: { paused: 'true' }, wanted: NEW, reports: drifted }, waiting('Paused')],
  ['an unreadable annotation', { annotations: { paused: 'ture' }, wanted: NEW }, waiting('InvalidAnnotation')],

  [
    'a failed upgrade',
    { history: failed, wanted: NEW, failures: { deploy: failure() } },
    { type: 'rollback', to: { number: 1 } },
  ],
  [
    'a failed upgrade without rollbackOnFailure',
    { history: failed, wanted: NEW, failures: { deploy: failure() }, watch: { rollbackOnFailure: false } },
    waiting(undefined, NOW + 5000),
  ],
  ['an upgrade that a crash interrupted', { history: failed, wanted: NEW }, { type: 'upgrade' }],
  [
    'a third failure',
    { history: restored, wanted: NEW, failures: { deploy: failure({ count: 3 }) } },
    waiting(undefined, NOW + 20_000),
  ],
  [
    'the wait is over',
    { history: restored, wanted: NEW, failures: { deploy: failure() }, now: NOW + 5000 },
    { type: 'upgrade' },
  ],
  [
    'no retries left',
    { history: restored, wanted: NEW, failures: { deploy: failure({ count: 4 }) }, now: NOW + 99 * MINUTE },
    waiting(),
  ],
  [
    'many failures that changed nothing',
    { wanted: NEW, failures: { deploy: failure({ count: 99, revision: undefined }) } },
    waiting(undefined, NOW + 30_000),
  ],

  [
    'a change that the API server refuses for good',
    { history: restored, wanted: NEW, failures: { deploy: failure({ cause: 'permanent' }) }, now: NOW + MINUTE },
    waiting(),
  ],
  [
    'the same, if the watch sets retries',
    {
      history: restored,
      wanted: NEW,
      failures: { deploy: failure({ cause: 'permanent' }) },
      now: NOW + MINUTE,
      watch: { retries: 1 },
    },
    { type: 'upgrade' },
  ],
  [
    'many failures with an outside cause',
    {
      history: restored,
      wanted: NEW,
      failures: { deploy: failure({ cause: 'outside', count: 99 }) },
      watch: { retries: 0 },
    },
    waiting(undefined, NOW + 5 * MINUTE),
  ],

  [
    'a success after a failure',
    { history: restored, hasLeftovers: true },
    { type: 'handle-leftovers', earlier: [{ number: 1 }, { number: 2 }] },
  ],
  [
    'the same, once status names the revision',
    { history: restored, hasLeftovers: true, status: { deployedRelease: { revision: 3 } } },
    waiting(),
  ],
  ['two deployed revisions', { history: [revision(1, 'deployed'), revision(2, 'deployed')] }, waiting()],
  [
    'a record whose version label is no number',
    { history: [revision(1, 'deployed', { mislabelledSecret: 'copy' })], wanted: NEW },
    { type: 'wait', wait: { reason: 'ReconcileError', stalled: true } },
  ],

  ['an upgrade that has become healthy', { history: unverified }, { type: 'mark-verified' }],
  [
    'an upgrade that is not healthy yet',
    { history: unverified, reports: unhealthy },
    waiting(undefined, NOW + 5 * MINUTE + 1000),
  ],
  [
    'an upgrade that is not healthy at the timeout',
    { history: unverified, reports: unhealthy, now: NOW + 6 * MINUTE },
    { type: 'fail-health-check' },
  ],
  [
    'a failed health check',
    {
      history: unverified,
      reports: unhealthy,
      failures: { healthCheck: failure() },
      watch: { rollbackOnUnhealthy: true },
    },
    { type: 'rollback', to: { number: 1 } },
  ],
  ['a new spec during a health check', { history: unverified, reports: unhealthy, wanted: NEW }, { type: 'upgrade' }],
  ['a later outage', { reports: unhealthy, now: NOW + 99 * MINUTE, watch: { rollbackOnUnhealthy: true } }, waiting()],

  [
    'rollback-to',
    { history: unverified, annotations: { 'rollback-to': '1' } },
    { type: 'rollback', to: { number: 1 } },
  ],
  [
    'rollback-to, once there',
    { history: restored, annotations: { 'rollback-to': '1' }, wanted: NEW },
    waiting('HeldAtRevision'),
  ],
  [
    'rollback-to a failed revision',
    { history: restored, annotations: { 'rollback-to': '2' } },
    waiting('RevisionNotFound'),
  ],

  ['our pending revision', { history: pending() }, { type: 'unlock' }],
  [
    'a pending revision of another operator',
    { history: pending({ operatorId: 'them' }) },
    waiting('ReleaseLocked', NOW + 5 * MINUTE + 1000),
  ],
  [
    'a pending revision made by hand, past the timeout',
    { history: pending({ origin: 'foreign' }), now: NOW + 6 * MINUTE },
    { type: 'unlock' },
  ],

  ['drift', { reports: drifted }, { type: 'repair' }],
  ['drift to report', { reports: drifted, watch: { drift: { mode: 'report' } } }, waiting()],
  [
    'drift whose repair is delayed',
    { reports: [report({ drift: ['/a'], repairDelay: { until: NOW + 7 } })] },
    waiting(undefined, NOW + 7),
  ],

  ['deleted', deleting, { type: 'uninstall' }],
  ['deleted while paused', { ...deleting, annotations: { paused: 'true' } }, { type: 'uninstall' }],
  ['deleted as an orphan', { ...deleting, annotations: { 'deletion-policy': 'Orphan' } }, { type: 'orphan' }],
  [
    'deleted with a misspelt policy',
    { ...deleting, annotations: { 'deletion-policy': 'keep' } },
    waiting('InvalidAnnotation'),
  ],
  ['deleted in conflict', { ...deleting, ...conflict }, { type: 'remove-finalizer' }],
  [
    'deleted before its dependants',
    { ...deleting, dependencyWait: { reason: 'DependantsRemain' } },
    waiting('DependantsRemain'),
  ],
])('the action for: %s', (_, given, action) => {
  expect(decide(observation(given))).toMatchObject(action);
});

test('whatever the history, only a deletion uninstalls, and no helm runs while paused, in conflict or locked', () => {
  const statuses = fc.constantFrom(
    'deployed',
    'superseded',
    'failed',
    'pending-upgrade',
    'pending-install',
    'uninstalling',
  );
  const situations = fc.record({
    history: fc.array(fc.record({ status: statuses, origin: fc.constantFrom('deploy', 'rollback', 'foreign') }), {
      maxLength: 4,
    }),
    wanted: fc.constantFrom(OLD, NEW, null),
    failures: fc.record({ deploy: fc.constant(failure()), rollback: fc.constant(failure()) }, { requiredKeys: [] }),
    now: fc.constantFrom(NOW, NOW + 9 * MINUTE),
    annotations: fc.constantFrom({}, { paused: 'true' }, { 'rollback-to': '1' }),
    ownership: fc.constantFrom({ type: 'ours' }, conflict.ownership),
  });
  const property = fc.property(situations, (given) => {
    const history = given.history.map(({ status, origin }, index) => revision(index + 1, status, { origin }));
    const action = decide(observation({ ...given, history }));
    expect(action.type).not.toBe('uninstall');
    if (given.annotations.paused || given.ownership.type === 'conflict') expect(action.type).toBe('wait');
    if (/ing/.test(history.at(-1)?.status ?? '')) expect(['wait', 'unlock']).toContain(action.type);
    if (action.type === 'rollback') expect(['deployed', 'superseded']).toContain(action.to.status);
    if (action.until) expect(action.until).toBeGreaterThan(given.now);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
