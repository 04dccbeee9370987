import { expect, test } from 'vitest';
import { holdsOf, obstacleOf } from '../../src/reconcile/rules/holds.ts';
import { NEW, observation, report, revision } from './observations.ts';

const run = (more) => ({ runs: { all: [{ name: 'a', operation: 'restore', scaleTargets: [], ...more }] } });
const SITUATIONS = {
  ReleaseConflict: { ownership: { type: 'conflict', message: 'taken' } },
  OperationRunning: run({ phase: 'Running' }),
  OperationFailed: run({ phase: 'Failed', scaled: [{ kind: 'Deployment', name: 'app' }] }),
  InvalidAnnotation: { annotations: { 'rollback-to': 'last' } },
  Paused: { annotations: { paused: 'true' } },
  ReleaseLocked: { history: [revision(1, 'deployed'), revision(2, 'pending-upgrade', { origin: 'foreign' })] },
  DataMissing: {
    reports: [report({ object: { ref: { apiVersion: 'v1', kind: 'PersistentVolumeClaim' } }, isDeleted: true })],
  },
  HeldAtRevision: { annotations: { 'rollback-to': '1' } },
  RevisionNotFound: { annotations: { 'rollback-to': '7' } },
  SourceMissing: { wanted: null, wait: { reason: 'SourceMissing' } },
  DependencyNotReady: { dependencyWait: { reason: 'DependencyNotReady' } },
  RolloutWaiting: { wait: { reason: 'RolloutWaiting' } },
};

test.each([
  ['ReleaseConflict', 'deploy rollback upkeep', undefined],
  ['OperationRunning', 'deploy rollback deletion', 'OperationRunning'],
  ['OperationFailed', 'deploy rollback health', 'OperationFailed'],
  ['InvalidAnnotation', 'deploy rollback upkeep', 'InvalidAnnotation'],
  ['Paused', 'deploy rollback upkeep', 'Paused'],
  ['ReleaseLocked', 'deploy rollback upkeep deletion', undefined],
  ['DataMissing', '', undefined],
  ['HeldAtRevision', 'deploy rollback', 'HeldAtRevision'],
  ['RevisionNotFound', 'deploy rollback', 'HeldAtRevision'],
  ['SourceMissing', 'deploy', 'SourceMissing'],
  ['DependencyNotReady', 'deploy', 'DependencyNotReady'],
  ['RolloutWaiting', '', undefined],
])('%s stops [%s], and blocks a rollout as %s', (reason, stops, obstacle) => {
  const seen = observation({ wanted: NEW, ...SITUATIONS[reason] });
  expect(holdsOf(seen).map((hold) => [hold.reason, hold.stops.join(' ')])).toEqual([[reason, stops]]);
  expect(obstacleOf({ ...seen, newest: seen.desired })).toBe(obstacle);
});

test.each([
  ['OperationRunning', 'Paused'],
  ['OperationFailed', 'DependencyNotReady'],
  ['Paused', 'DataMissing'],
  ['DataMissing', 'SourceMissing'],
  ['SourceMissing', 'DependencyNotReady'],
  ['DependencyNotReady', 'RolloutWaiting'],
])('%s is shown before %s, and both apply', (first, second) => {
  const holds = holdsOf(observation({ wanted: NEW, ...SITUATIONS[first], ...SITUATIONS[second] }));
  expect(holds.map(({ reason }) => reason)).toEqual([first, second]);
});
