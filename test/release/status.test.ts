import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { REASONS } from '../../src/api/reasons.ts';
import { decide } from '../../src/reconcile/rules/decide.ts';
import { nextStatus, shouldKeepStatus } from '../../src/reconcile/rules/status.ts';
import { failure, MINUTE, NEW, NOW, observation, report } from './observations.ts';

function statusOf(given) {
  const seen = observation(given);
  return nextStatus(seen, decide(seen), { failures: {}, pendingStatus: {}, retained: [] });
}

const unhealthy = [report({ healthProblem: 'is not ready' })];

test.each([
  [{}, 'Ready Healthy'],
  [{ wanted: NEW }, 'not Ready Upgrading, Reconciling Upgrading'],
  [{ reports: unhealthy }, 'not Ready Progressing, Reconciling Progressing'],
  [{ reports: unhealthy, now: NOW + 6 * MINUTE }, 'not Ready Unhealthy'],
  [{ annotations: { paused: 'true' } }, 'Ready Healthy, Waiting Paused'],
  [{ annotations: { paused: 'true' }, wanted: NEW }, 'not Ready Paused, Waiting Paused'],
  [{ wait: { reason: 'RolloutWaiting' } }, 'Ready Healthy, Waiting RolloutWaiting'],
  [
    { wanted: NEW, failures: { deploy: failure() } },
    'ReleaseFailed UpgradeError, not Ready UpgradeError, Reconciling UpgradeError',
  ],
  [
    { wanted: NEW, failures: { deploy: failure({ count: 4 }) } },
    'ReleaseFailed UpgradeError, not Ready UpgradeError, Stalled RetriesExhausted',
  ],
  [
    { ownership: { type: 'conflict', message: 'taken' }, live: undefined },
    'Irreconcilable ReconcileError, not Ready ReleaseConflict, Stalled ReleaseConflict',
  ],
  [
    { reports: [report({ drift: ['/a'] })], watch: { drift: { mode: 'report' } } },
    'Ready Healthy, Drifted DriftDetected',
  ],
])('conditions %#: $1', (given, expected) => {
  const conditions = statusOf(given).conditions.filter(
    ({ type }) => !['Initialized', 'Deployed', 'Available'].includes(type),
  );
  const words = conditions.map(({ type, status, reason }) => `${status === 'True' ? '' : 'not '}${type} ${reason}`);
  expect(words.join(', ')).toBe(expected);
});

const ofKind = (apiVersion, kind, more) =>
  report({ object: { ref: { apiVersion, kind, name: 'a' } }, healthProblem: 'fails', ...more });
test.for([
  ['a failed change', { wanted: NEW, failures: { deploy: failure() } }, 'True Healthy'],
  ['an outage while paused', { annotations: { paused: 'true' }, reports: unhealthy }, 'False Unhealthy'],
  ['a failed Job', { reports: [ofKind('batch/v1', 'Job')] }, 'True Healthy'],
  ['a custom object that is not ready', { reports: [ofKind('db.example.test/v1', 'Cluster')] }, 'False Unhealthy'],
  [
    'a workload that cannot be read',
    { reports: [ofKind('apps/v1', 'Deployment', { isUnread: true })] },
    'Unknown ReconcileError',
  ],
  ['no revision', { history: [] }, 'False NotDeployed'],
])('Available with %s', ([, given, expected]) => {
  const { status, reason } = statusOf(given).conditions.find(({ type }) => type === 'Available');
  expect(`${status} ${reason}`).toBe(expected);
});

test("status does not change with time alone, and keeps other controllers' conditions and fields", () => {
  const theirs = { type: 'BackedUp', status: 'True' };
  const status = statusOf({ status: { conditions: [theirs], backup: 'daily' } });
  expect(status).toMatchObject({ backup: 'daily', conditions: expect.arrayContaining([theirs]) });
  expect(statusOf({ status, now: NOW + 99 * MINUTE })).toEqual(status);
});

test('the troubleshooting page lists every reason, and no other', () => {
  const page = readFileSync(new URL('../../docs/troubleshooting.md', import.meta.url), 'utf8');
  const listed = [...page.matchAll(/^\| (`.*?) +\|/gm)].flatMap(([, cell]) => cell.match(/\w+/g));
  expect(listed.sort()).toEqual([...REASONS].sort());
});

test.each([
  ['Stalled', {}, true],
  ['Stalled', { rollout: { message: 'refused' } }, true],
  ['ReleaseFailed', {}, true],
  ['ReleaseFailed', { rollout: { message: 'refused' } }, false],
  ['Ready', {}, false],
])('right after a restart, status with %s and the known failures %j is kept: %s', (type, failures, isKept) => {
  const status = { observedGeneration: 1, conditions: [{ type, status: 'True' }] };
  const seen = observation({ status, failures, wait: { reason: 'RolloutWaiting', provisional: true } });
  expect(shouldKeepStatus(seen, decide(seen))).toBe(isKept);
});
