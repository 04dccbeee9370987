import { describe, expect, test } from 'vitest';
import { readAnnotations } from '../../src/api/annotations.ts';
import { approvalTokenOf } from '../../src/data/approval.ts';
import { deletionPolicyOf } from '../../src/data/deletion.ts';
import { claimNamesOf, hasTemplateChanges, withTemplateChanges } from '../../src/objects/claim-templates.ts';
import { decide } from '../../src/reconcile/rules/decide.ts';
import { isOneOf, overlap } from '../../src/watches/kinds.ts';
import { statefulSet } from '../support/data.ts';
import { MINUTE, NEW, NOW, observation, report, revision, WATCH } from './observations.ts';

test.each([
  [{}, undefined, false, 'delete'],
  [{ deletionPolicy: 'keep-data' }, undefined, false, 'keep-data'],
  [{ deletionPolicy: 'keep-data' }, 'Uninstall', false, 'delete'],
  [{}, 'keep', false, undefined],
  [{}, 'delete', true, 'keep-data'],
  [{}, 'orphan', true, 'orphan'],
  [{ dataProtection: 'hold' }, undefined, true, 'orphan'],
  [{ dataProtection: 'off' }, undefined, true, 'delete'],
])(
  'with %j, the annotation %s and a deleted CRD %s, the deletion policy is %s',
  (watch, text, isCrdDeleted, policy) => {
    const annotations = readAnnotations({ 'chartwright.io/deletion-policy': text });
    expect(deletionPolicyOf(annotations, { ...WATCH, ...watch }, { isCrdDeleted })).toBe(policy);
  },
);

describe('a held change', () => {
  const held = { wanted: NEW, watch: { dataProtection: 'hold' } };
  const token = approvalTokenOf(observation(held), NEW);
  const pendingApproval = { token, objects: [{ kind: 'PersistentVolumeClaim', name: 'data' }] };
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
    ['goes ahead once the watch stops holding', { watch: {} }, 'upgrade'],
    ['is checked again after an edit', { wanted: { ...NEW, values: 'v3' } }, 'upgrade'],
    ['is checked again from a later revision', { history: [revision(3, 'deployed')] }, 'upgrade'],
    ['is checked again for a new resource', { metadata: { uid: 'other' } }, 'upgrade'],
  ])('%s', (_, changes, expected) => {
    const action = decide(observation({ ...held, pendingApproval, ...changes }));
    expect(action.wait?.reason ?? action.type).toBe(expected);
  });
});

test.each([
  [NOW + MINUTE, 'wait'],
  [NOW + 6 * MINUTE, 'remove-added-policy'],
])('the added keep policy stays while the helm of a failed revision may run (%#)', (now, type) => {
  const reports = [report({ object: { summary: { hasAddedPolicy: true } } })];
  const history = [revision(1, 'failed'), revision(2, 'deployed')];
  expect(decide(observation({ history, reports, now })).type).toBe(type);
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
