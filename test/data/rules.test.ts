import { describe, expect, test } from 'vitest';
import { readAnnotations } from '../../src/api/annotations.ts';
import { approvalTokenOf } from '../../src/data/approval.ts';
import { deletionPolicyOf } from '../../src/data/deletion.ts';
import { claimNamesOf, hasTemplateChanges, withTemplateChanges } from '../../src/objects/claim-templates.ts';
import { decide } from '../../src/reconcile/rules/decide.ts';
import { isOneOf, overlap } from '../../src/watches/kinds.ts';
import { NEW, observation, report, revision, WATCH } from '../release/observations.ts';
import { statefulSet } from '../support/data.ts';

test.each([
  [{}, undefined, false, 'delete'],
  [{ deletionPolicy: 'keep-data' }, undefined, false, 'keep-data'],
  [{ deletionPolicy: 'keep-data' }, 'Uninstall', false, 'delete'],
  [{}, 'keep', false, undefined],
  [{ dataProtection: 'keep' }, 'delete', true, 'keep-data'],
  [{}, 'orphan', true, 'orphan'],
  [{}, undefined, true, 'orphan'],
  [{ dataProtection: 'off' }, undefined, true, 'delete'],
])(
  'with %j, the annotation %s and a deleted CRD %s, the deletion policy is %s',
  (watch, text, isCrdDeleted, policy) => {
    const annotations = readAnnotations({ 'chartwright.io/deletion-policy': text });
    expect(deletionPolicyOf(annotations, { ...WATCH, ...watch }, { isCrdDeleted })).toBe(policy);
  },
);

describe('a held change', () => {
  const held = { wanted: NEW };
  const token = approvalTokenOf(observation(held));
  const pendingApproval = { token, objects: [{ kind: 'PersistentVolumeClaim', name: 'data' }] };
  const redrawing = { token, objects: [], secretKeys: ['db/password'] };
  const rolledBack = [
    revision(1, 'superseded'),
    revision(2, 'failed'),
    revision(3, 'deployed', { origin: 'rollback', restores: 1 }),
  ];

  test.each([
    ['waits', {}, 'ApprovalRequired'],
    ['waits with another token', { annotations: { approve: 'abc' } }, 'ApprovalRequired'],
    ['keeps its token after a rollback', { history: rolledBack }, 'ApprovalRequired'],
    ['goes ahead with its token', { annotations: { approve: ` ${token.toUpperCase()}` } }, 'upgrade'],
    ['goes ahead once the watch stops holding', { watch: { dataProtection: 'keep' } }, 'upgrade'],
    [
      'that deletes claims waits under keep too',
      { watch: { dataProtection: 'keep' }, pendingApproval: { ...pendingApproval, deletesClaims: true } },
      'ApprovalRequired',
    ],
    [
      'of a password waits under keep too',
      { watch: { dataProtection: 'keep' }, pendingApproval: redrawing },
      'SecretWouldChange',
    ],
    ['of a password goes ahead under off', { watch: { dataProtection: 'off' }, pendingApproval: redrawing }, 'upgrade'],
    [
      'is checked again when a key may rotate',
      { watch: { rotatingSecrets: ['token'] }, pendingApproval: redrawing },
      'upgrade',
    ],
    ['is checked again after a retry', { annotations: { retry: 'now' } }, 'upgrade'],
    [
      'waits after its records are lost',
      { history: [], status: { deployedRelease: { revision: 1 } } },
      'ApprovalRequired',
    ],
    ['does not keep drift from being repaired', { reports: [report({ drift: ['/a'] })] }, 'repair'],
    [
      'does not keep a failed revision from being rolled back',
      { history: rolledBack.slice(0, 2).with(0, revision(1, 'deployed')) },
      'rollback',
    ],
    ['is checked again after an edit', { wanted: { ...NEW, values: 'v3' } }, 'upgrade'],
    ['is checked again from a later revision', { history: [revision(3, 'deployed')] }, 'upgrade'],
    ['is checked again for a new resource', { metadata: { uid: 'other' } }, 'upgrade'],
  ])('%s', (_, changes, expected) => {
    const action = decide(observation({ ...held, pendingApproval, ...changes }));
    expect(action.wait?.reason ?? action.type).toBe(expected);
  });
});

describe('a deleted claim', () => {
  const ref = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', name: 'data' };
  const deleted = (more?) => [report({ object: { ref, ...more }, isDeleted: true, drift: [''] })];
  const { token } = decide(observation({ reports: deleted() })).wait.approval.pending;
  const approved = { annotations: { approve: token } };

  test.each([
    ['is not created again', {}, 'DataMissing'],
    ['is, if it never had a volume', { reports: deleted({ deletedUnbound: true }) }, 'repair'],
    ['is, under dataProtection off', { watch: { dataProtection: 'off' } }, 'repair'],
    ['is, once that is approved', approved, 'recreate-data'],
    ['is not while the resource is paused', { annotations: { approve: token, paused: 'true' } }, 'Paused'],
    [
      'needs a new approval the next time',
      { ...approved, history: [revision(1, 'deployed', { recreatedWith: token })] },
      'DataMissing',
    ],
    ['does not keep an edit from being deployed', { wanted: NEW }, 'upgrade'],
  ])('%s', (_, changes, expected) => {
    const action = decide(observation({ reports: deleted(), ...changes }));
    expect(action.wait?.reason ?? action.type).toBe(expected);
  });
});

test.each([
  [{ size: '1024Mi' }, false],
  [{ labels: {} }, false],
  [{ storageClassName: 'fast' }, false],
  [{ name: 'other', size: '2Gi' }, false],
  [{ size: '2Gi' }, true],
  [{ annotations: { a: 'b' } }, true],
])('whether a claim template with %j needs its StatefulSet replaced: %s', (template, expected) => {
  const [before, after] = [statefulSet('db'), statefulSet('db', { template })];
  expect(hasTemplateChanges(before, after)).toBe(expected);
  expect(hasTemplateChanges(withTemplateChanges(before, after), after)).toBe(false);
});

test('the claims of a StatefulSet follow its ordinals, and their number is bounded', () => {
  expect(claimNamesOf(statefulSet('db', { replicas: 2, ordinals: { start: 3 } }))).toEqual(['data-db-3', 'data-db-4']);
  expect(claimNamesOf(statefulSet('db', { replicas: 2 ** 31 - 1 }))).toHaveLength(1000);
});

test.each([
  ['cluster', true],
  ['Cluster.postgresql.cnpg.io', true],
  ['Cluster.cluster.x-k8s.io', false],
  ['Cluster.postgresql', false],
  ['ClusterRole', false],
])('whether %s names a Cluster of postgresql.cnpg.io: %s', (name, expected) => {
  expect(isOneOf({ apiVersion: 'postgresql.cnpg.io/v1', kind: 'Cluster' }, [name])).toBe(expected);
  expect(overlap(name, 'Cluster.postgresql.cnpg.io')).toBe(expected);
});
