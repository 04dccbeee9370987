import { expect, test } from 'vitest';
import { digestOf } from '../../src/formats/json.ts';
import { lastGoodOf } from '../../src/helm/history.ts';
import { releaseNameOf } from '../../src/helm/release-name.ts';
import { deployLabels, readRevision } from '../../src/helm/revision.ts';
import { ownerDigestOf } from '../../src/release/identity.ts';

// Clusters hold these labels, digests and names. A change here would roll or lose every release.
const STORED = {
  'chartwright.io/owner': 'o',
  'chartwright.io/owner-kind': 'App',
  'chartwright.io/runner': 'r',
  'chartwright.io/revision': '2',
  'chartwright.io/orphaned': '',
  'chartwright.io/adopting': '',
  'chartwright.io/chart': 'c',
  'chartwright.io/chart-version': '1.0.0_7',
  'chartwright.io/values': 'v',
  'chartwright.io/spec': 's',
  'chartwright.io/settings': 'w',
  'chartwright.io/rules': '',
  'chartwright.io/rolled-out': 'true',
  'chartwright.io/outdated': '',
  'chartwright.io/secret-paths': '',
  'chartwright.io/secret-notes': '',
  'chartwright.io/source': '',
  'chartwright.io/exposed': '',
  'chartwright.io/fallback': '1',
  'chartwright.io/staged': 'true',
  'chartwright.io/follow-ups': 'test.install',
};
const inputs = { chart: 'c', chartVersion: '1.0.0+7', values: 'v', spec: 's', watchValues: 'w', source: '' };
const healthCheck = { fallback: 1, staged: { alreadyUnhealthy: false } };
const followUps = ['test', 'install'];

test('labels are written and read as they are stored', () => {
  expect(
    deployLabels({ owner: 'o', ownerKind: 'App', operatorId: 'r' }, { number: 2, inputs, healthCheck, followUps }),
  ).toEqual(STORED);
  expect(readRevision({ labels: { ...STORED, version: '2' } })).toMatchObject({
    origin: 'deploy',
    owner: 'o',
    inputs,
    healthCheck,
    followUps,
  });
});

test('digests and shortened names are those that are stored', () => {
  expect(digestOf({ b: [1n, 0.5, null], a: 'x' })).toMatchInlineSnapshot(`"ff25fa36b45e6cda07c9aaa80724f735"`);
  expect(ownerDigestOf({ group: 'example.com', kind: 'App' }, { name: 'shop' })).toMatchInlineSnapshot(
    `"6d7db7cc405cdae723f4c0ecb4c858d4"`,
  );
  expect(releaseNameOf('a'.repeat(54), '{name}')).toMatchInlineSnapshot(
    `"aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-9b68496a"`,
  );
});

test('labels that helm copied to a revision made by hand give its owner, but no inputs or health check', () => {
  expect(readRevision({ labels: { ...STORED, version: '3' } })).toMatchObject({
    origin: 'foreign',
    owner: 'o',
    inputs: undefined,
    healthCheck: undefined,
  });
});

test.each([
  [['superseded', 'deployed', 'failed'], 2],
  [['superseded', 'superseded', 'pending-upgrade'], 2],
  [['failed'], undefined],
  [['superseded', 'uninstalled'], undefined],
])('the last good revision of %j is %s', (statuses, expected) => {
  expect(lastGoodOf(statuses.map((status, index) => ({ status, number: index + 1 })))?.number).toBe(expected);
});

test('a revision was modified when its data was last written, whatever label helm copied to it', () => {
  const managedFields = [
    { manager: 'chartwright', time: '2030-01-01T00:09:00Z', fieldsV1: { 'f:metadata': { 'f:labels': {} } } },
    { manager: 'helm', time: '2030-01-01T00:05:00Z', fieldsV1: { 'f:data': { 'f:release': {} } } },
  ];
  const labels = { version: '2', modifiedAt: '1000' };
  const { modifiedAt } = readRevision({ labels, creationTimestamp: '2030-01-01T00:00:00Z', managedFields });
  expect(modifiedAt).toBe(Date.parse('2030-01-01T00:05:00Z'));
});
