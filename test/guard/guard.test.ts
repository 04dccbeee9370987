import { describe, expect, test } from 'vitest';
import { guard } from '../../src/guard/guard.ts';
import { clusterObjectsIn } from '../../src/guard/namespaces.ts';
import { ownerOf } from '../../src/guard/owner.ts';
import { withHelmMetadata } from '../../src/objects/owner-references.ts';
import { WATCH } from '../release/observations.ts';
import { claim, DELETES_CLAIMS, secret, statefulSet } from '../support/data.ts';

const RELEASE = { namespace: 'shop', name: 'db' };
const RESOURCE = { apiVersion: 'example.test/v1', kind: 'App', metadata: { ...RELEASE, uid: 'resource' } };
const HOOK = { 'helm.sh/hook': 'pre-upgrade' };

const ownership = (more?) =>
  ownerOf({ resource: RESOURCE, watch: WATCH, deletionPolicy: 'delete', chartName: 'db', hasData: true, ...more });
const refOf = ({ apiVersion, kind, metadata }) => ({
  apiVersion,
  kind,
  namespace: metadata.namespace ?? 'shop',
  name: metadata.name,
});
const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const ours = (object) => withHelmMetadata(object, RELEASE);
const theirs = (object) => withHelmMetadata(object, { ...RELEASE, name: 'other' });
const map = (metadata?) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'map', ...metadata } });
const cluster = { apiVersion: 'postgresql.example.test/v1', kind: 'Cluster', metadata: { name: 'pg' } };
const owned = { ownerReferences: [{ ...RESOURCE, ...RESOURCE.metadata }] };

function verdictOf(write, release = {}) {
  const guarded = {
    release: RELEASE,
    owner: ownership(),
    ownership: ownership(),
    namespaces: ['shop'],
    keepsData: true,
    protectedKinds: [],
  };
  return guard({ ...guarded, ...release }, { by: 'helm', ref: refOf(write.live ?? write.body), ...write });
}

function summaryOf({ type, refusal, detachClaims, metadata }) {
  if (refusal) return refusal.reason;
  if (detachClaims) return 'detach, then allow';
  const marks = metadata?.annotations?.['chartwright.io/kept-for'] ? 'mark' : metadata?.ownerReferences && 'disown';
  return [type, marks].filter(Boolean).join(' and ');
}

describe('a deletion', () => {
  const hooks = (object) => ({ hooks: [refOf(object)] });

  test.each([
    ['of an ordinary object', { live: ours(map()) }, {}, 'allow'],
    ['of a claim', { live: ours(claim('data')) }, {}, 'skip and mark'],
    ['of a claim by a clean-up', { by: 'clean-up', live: ours(claim('data')) }, {}, 'skip and mark'],
    ['of a claim under the policy delete', { live: ours(claim('data')) }, { keepsData: false }, 'allow'],
    [
      'of a retained claim under that policy',
      { live: ours(claim('data')) },
      { keepsData: false, retained: [refOf(claim('data'))] },
      'skip and mark',
    ],
    ['of one of the protectedKinds', { live: ours(map()) }, { protectedKinds: ['configmap'] }, 'skip and mark'],
    ['of a claim that is a hook', { live: ours(claim('data')) }, hooks(claim('data')), 'skip'],
    ['of a claim that is a test', { by: 'test', live: ours(claim('data')) }, {}, 'skip'],
    ['of a custom object', { live: ours(cluster) }, {}, 'allow'],
    ['of a custom object that owns claims', { live: ours(cluster), ownsClaims: true }, {}, 'skip and mark'],
    ['of a StatefulSet', { live: ours(statefulSet('db')) }, {}, 'detach, then allow'],
    [
      'of an object with the keep policy',
      { live: ours(map({ ...owned, annotations: { 'helm.sh/resource-policy': 'keep' } })) },
      {},
      'skip and disown',
    ],
    ["of another release's object", { live: theirs(map(owned)) }, { keepsData: false }, 'skip and disown'],
    ["of another release's hook", { live: theirs(map({ annotations: HOOK })) }, hooks(map()), 'ReleaseConflict'],
    ["of somebody's object with a hook's name", { live: map() }, hooks(map()), 'ReleaseConflict'],
    ["of somebody's object with a test's name", { by: 'test', live: map() }, {}, 'ReleaseConflict'],
    ["of a hook from before hooks had Helm's metadata", { live: map({ annotations: HOOK }) }, hooks(map()), 'allow'],
    [
      'of what was kept for another kind',
      { live: ours(claim('data', { annotations: { 'chartwright.io/kept-for': 'Other.example.test' } })) },
      { keepsData: false },
      'skip',
    ],
    ['in another namespace', { live: ours(map({ namespace: 'bank' })) }, {}, 'ChangeRefused'],
    ['in an allowed namespace', { live: ours(map({ namespace: 'bank' })) }, { namespaces: ['shop', 'bank'] }, 'allow'],
  ])('%s', (_, write, release, expected) => {
    expect(summaryOf(verdictOf({ verb: 'delete', ...write }, release))).toBe(expected);
  });
});

test.each([
  [
    'creating data that was deleted',
    { verb: 'create', body: ours(claim('data')) },
    { existingData: [refOf(claim('data'))] },
    'skip',
  ],
  ['applying it', { verb: 'apply', body: ours(claim('data')) }, { existingData: [refOf(claim('data'))] }, 'skip'],
  [
    'repairing it',
    { by: 'repair', verb: 'create', body: ours(claim('data')) },
    { existingData: [refOf(claim('data'))] },
    'skip',
  ],
  [
    'a step that creates it',
    { by: 'step', verb: 'create', body: claim('data') },
    { existingData: [refOf(claim('data'))] },
    'ChangeRefused',
  ],
  [
    'a step that restores it',
    { by: 'step', verb: 'create', body: { ...claim('data'), spec: { dataSource: { name: 'snapshot' } } } },
    { existingData: [refOf(claim('data'))] },
    'allow',
  ],
  [
    'creating a hook that owns claims',
    { verb: 'create', body: cluster, live: ours(cluster), ownsClaims: true },
    { hooks: [refOf(cluster)] },
    'skip',
  ],
  ['creating new data', { verb: 'create', body: ours(claim('data')) }, {}, 'amend'],
  [
    'creating a hook claim that exists',
    { verb: 'create', body: claim('data'), live: ours(claim('data')) },
    { hooks: [refOf(claim('data'))] },
    'skip',
  ],
  ["upgrading another release's object", { verb: 'patch', body: {}, live: theirs(map()) }, {}, 'skip'],
  [
    "scaling another release's workload",
    { by: 'step', verb: 'patch', body: {}, live: theirs(statefulSet('db')) },
    {},
    'ReleaseConflict',
  ],
  ["creating a step's object", { by: 'step', verb: 'create', body: map() }, { ownership: undefined }, 'allow'],
  [
    'creating an object in another namespace',
    { verb: 'create', body: ours(map({ namespace: 'bank' })) },
    {},
    'ChangeRefused',
  ],
])('%s', (_, write, release, expected) => expect(summaryOf(verdictOf(write, release))).toBe(expected));

describe('with whenScaled: Delete', () => {
  const set = (more?) => ours(statefulSet('db', { ...DELETES_CLAIMS, replicas: 2, ...more }));
  const scaledDown = { ...set({ replicas: 0, persistentVolumeClaimRetentionPolicy: { whenScaled: 'Retain' } }) };
  const restoring = { spec: { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } } };

  test.each([
    ['a step scales to 0', { by: 'step', body: { spec: { replicas: 0 } } }, {}, 'Retain'],
    ['a step scales up', { by: 'step', body: { spec: { replicas: 3 } } }, {}, 'as sent'],
    ['helm drops the replicas', { body: { spec: { replicas: null } } }, {}, 'Retain'],
    ['helm moves the ordinals', { body: { spec: { ordinals: { start: 1 } } } }, {}, 'Retain'],
    ['helm replaces it without replicas', { verb: 'replace', body: set({ replicas: undefined }) }, {}, 'Retain'],
    [
      "helm applies it without an autoscaler's replicas",
      { verb: 'apply', body: set({ replicas: undefined }) },
      {},
      'as sent',
    ],
    ['helm scales down with approval', { body: { spec: { replicas: 1 } } }, { mayScaleAwayClaims: true }, 'as sent'],
    ['helm scales down under dataProtection off', { body: { spec: { replicas: 1 } } }, { keepsData: false }, 'as sent'],
    [
      'drift repair scales down',
      { by: 'repair', body: [{ op: 'replace', path: '/spec/replicas', value: 1 }] },
      {},
      'refused',
    ],
    [
      'the policy returns while pods are terminating',
      { live: { ...scaledDown, status: { replicas: 1 } }, body: restoring },
      {},
      'Retain',
    ],
    ['the policy returns when they are gone', { live: scaledDown, body: restoring }, {}, 'as sent'],
  ])('%s', (_, write, release, expected) => {
    const { refusal, body } = verdictOf({ verb: 'patch', live: set(), ...write }, release);
    const isRetained = body?.spec.persistentVolumeClaimRetentionPolicy?.whenScaled === 'Retain';
    expect(refusal ? 'refused' : isRetained ? 'Retain' : 'as sent').toBe(expected);
  });
});

test.each([
  ['a ConfigMap', map(), {}, true],
  ['a hook', map({ annotations: HOOK }), {}, true],
  ['a claim', claim('data'), {}, false],
  ['a claim under dataProtection off', claim('data'), { watch: { ...WATCH, dataProtection: 'off' } }, true],
  ['a StatefulSet with claim templates', statefulSet('db'), {}, false],
  ['a StatefulSet without', statefulSet('db', { volumeClaimTemplates: [] }), {}, true],
  ['a custom object', cluster, {}, false],
  ['a Secret beside data', secret('db', {}), {}, false],
  ['a Secret without data', secret('db', {}), { hasData: false }, true],
  ['a ConfigMap under the policy orphan', map(), { deletionPolicy: 'orphan' }, false],
  ['a ConfigMap in another namespace', withMetadata(map(), { namespace: 'bank' }), {}, false],
])('whether %s is created with an owner reference', (_, object, facts, expected) => {
  const body = object.metadata.annotations ? object : ours(object);
  const { metadata } = verdictOf({ verb: 'create', body }, { ownership: ownership(facts), namespaces: ['*'] }).body;
  expect(metadata.ownerReferences?.map(({ uid }) => uid)).toEqual(expected ? ['resource'] : undefined);
  expect(metadata).toMatchObject({
    labels: { 'helm.sdk.operatorframework.io/chart': 'db' },
    annotations: { 'meta.helm.sh/release-name': 'db' },
  });
});

test.each([
  [{ extraDeploy: [{ kind: 'ClusterRole', metadata: { name: 'reader' } }] }, true],
  [{ extraDeploy: ['kind: "ClusterRole"\nmetadata:\n  name: reader'] }, true],
  [{ extraDeploy: ['kind: ClusterRole\nmetadata:\n  name: {{ "rea" }}der'] }, true],
  [{ rbac: { create: true }, fullnameOverride: 'reader' }, false],
  [{ roleRef: { kind: 'ClusterRole', name: 'view' } }, false],
  [{ kind: 'ClusterRoleBinding', name: 'reader' }, false],
])('whether the spec %j gives the ClusterRole reader: %s', (spec, expected) => {
  expect(clusterObjectsIn(spec, [{ kind: 'ClusterRole', name: 'reader' }])).toHaveLength(Number(expected));
});

test.each([
  ['create', { replicas: 3 }, 1],
  ['create', { replicas: undefined }, undefined],
  ['apply', { replicas: 3 }, 1],
  ['patch', { replicas: 3 }, 1],
  ['patch', { replicas: 0 }, 0],
])('a %s with %j of a workload that a run keeps at one replica sends %s', (verb, spec, expected) => {
  const body = statefulSet('db', spec);
  const live = verb === 'create' ? undefined : ours(statefulSet('db'));
  const verdict = verdictOf({ verb, body, live }, { replicaLimits: [{ ...refOf(body), replicas: 1 }] });
  expect((verdict.body ?? body).spec.replicas).toBe(expected);
});
