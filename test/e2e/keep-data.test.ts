// What stays when a resource, its CRD or a whole namespace goes, and how it is taken back.
import { writeFile } from 'node:fs/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { ReleaseWriter } from '../../src/guard/writer.ts';
import { Discovery } from '../../src/kube/discovery.ts';
import { ownCluster } from '../support/cluster.ts';
import { CLAIM, DELETES_CLAIMS, liveUid, secret, statefulSet } from '../support/data.ts';
import { diffOf } from '../support/offered-project.ts';
import { ALL_VERBS, objectsIn, project } from '../support/project.ts';
import { until } from '../support/tools.ts';

const GENERATED = { generatedValues: ['password'] };

let fixture;
const passwordOf = async (name, where = fixture) => atob((await where.get('Secret', name)).data.password);

beforeAll(async () => {
  fixture = await project({
    App: { ...GENERATED, deletionPolicy: 'keep-data' },
    Deleting: GENERATED,
    Plain: {},
  });
  await fixture.start({ env: { WATCH_NAMESPACE: '' } });
});

describe.concurrent('keep-data and generatedValues', () => {
  test.for(['Background', 'Foreground'])(
    'a new resource gets back the claims and the password after a %s deletion',
    async (propagation) => {
      const name = propagation.toLowerCase();
      const spec = { claim: true, extraObjects: [statefulSet(name, DELETES_CLAIMS)] };
      const app = await fixture.apply(name, spec);
      await app.ready(1);
      const data = async () => [
        await liveUid(fixture, CLAIM, name),
        await liveUid(fixture, CLAIM, `data-${name}-0`),
        await passwordOf(name),
      ];
      const before = await data();
      expect(before[2]).toMatch(/^[A-Za-z]\w{23}$/);

      await app.delete(propagation);
      await app.event('Uninstalled', /Kept in the cluster: .*PersistentVolumeClaim/);
      await until(async () => !(await fixture.get('Pod', `${name}-0`)));
      expect([await app.revisions(), await fixture.get('ConfigMap', name)]).toEqual([[], undefined]);
      await app.create(spec);
      await app.ready(1);
      expect(await data()).toEqual(before);
    },
  );

  test('a generated password is never shown, and survives an upgrade, a lost record and a lost Secret', async () => {
    const app = await fixture.apply('lasting', { claim: true, password: '' });
    await app.ready(1);
    const password = await passwordOf('lasting');
    await app.edit({ greeting: 'hi' });
    await app.ready(2);
    await fixture.delete('Secret', 'lasting-generated-values');
    await until(() => fixture.get('Secret', 'lasting-generated-values'));
    for (const number of [1, 2]) await fixture.delete('Secret', `sh.helm.release.v1.lasting.v${number}`);
    const resource = await app.ready(1);
    expect([await passwordOf('lasting'), await passwordOf('lasting-generated-values')]).toEqual([password, password]);
    expect(JSON.stringify(resource)).toContain('Log in with ***');
    expect(JSON.stringify([resource, await fixture.list('Event')])).not.toContain(password);
  });

  test('the Secret goes with the data, and stays while a claim of a StatefulSet does', async () => {
    const apps = [
      await fixture.apply('gone', { claim: true }, { kind: 'Deleting' }),
      await fixture.apply('stays', { extraObjects: [statefulSet('stays')] }, { kind: 'Deleting' }),
      await fixture.apply('annotated', { claim: true }, { annotations: { 'deletion-policy': 'delete' } }),
    ];
    await Promise.all(apps.map((app) => app.ready(1).then(() => app.delete())));
    const secrets = await Promise.all(apps.map(({ name }) => fixture.get('Secret', `${name}-generated-values`)));
    expect(secrets.map(Boolean)).toEqual([false, true, false]);
  });

  test('an adopted release keeps the password that its chart drew at random', async () => {
    await fixture.helm(['install', 'drawn', fixture.chart, '--set=random=true']);
    const password = await passwordOf('drawn');
    await (await fixture.apply('drawn', { random: true }, { annotations: { adopt: 'true' } })).ready(1);
    await fixture.resource('drawn').edit({ greeting: 'edited' });
    await fixture.resource('drawn').ready(2);
    expect([await passwordOf('drawn'), await passwordOf('drawn-generated-values')]).toEqual([password, password]);
  });

  test('diff knows that an adopted release keeps the password that it was given', async () => {
    await fixture.helm(['install', 'given', fixture.chart, '--set=password=the-given-password']);
    const metadata = { name: 'given', annotations: { 'chartwright.io/adopt': 'true' } };
    const file = `${fixture.folder}/given.json`;
    await writeFile(file, JSON.stringify({ apiVersion: `${fixture.group}/v1`, kind: 'App', metadata }));
    const { stderr } = await diffOf(fixture, '-f', file);
    expect(stderr).toContain('taken over as it is');
  });

  test('a password that is changed while an adoption waits is the one that the release keeps', async () => {
    await fixture.helm(['install', 'rotated', fixture.chart, '--set=password=the-first-password']);
    const app = await fixture.apply('rotated', { greeting: 'other' }, { annotations: { adopt: 'true' } });
    await app.shows('Stalled', 'ApprovalRequired');
    await fixture.helm(['upgrade', 'rotated', fixture.chart, '--set=password=the-second-password,greeting=other']);
    await app.ready(2);
    expect(await passwordOf('rotated-generated-values')).toBe('the-second-password');
  });

  test('a password is found in a Secret that the change renames, and is not drawn if its key is gone', async () => {
    const adopt = async (name, key) => {
      const objects = JSON.stringify([secret(`${name}-before`, { [key]: 'the-old-password' })]);
      await fixture.helm(['install', name, fixture.chart, `--set-json=extraObjects=${objects}`]);
      return fixture.apply(name, {}, { annotations: { adopt: 'true' } });
    };
    await (await (await adopt('moved', 'password')).approve()).ready(2);
    expect(await passwordOf('moved')).toBe('the-old-password');
    await (await adopt('rekeyed', 'other-key')).shows('Ready', 'GeneratedValueUnknown');
  });

  test('no password is drawn for data whose own password cannot be found', async () => {
    const spec = { extraObjects: [statefulSet('locked')] };
    const earlier = await fixture.apply('locked', { ...spec, password: 'the-old-password' }, { kind: 'Plain' });
    await earlier.ready(1);
    await earlier.delete();
    await fixture.delete('Secret', 'locked');
    // Another kind may take the claim over only without this annotation.
    const metadata = { annotations: { 'chartwright.io/kept-for': null } };
    await fixture.patch('PersistentVolumeClaim', 'data-locked-0', { metadata });
    const app = await fixture.apply('locked', spec);
    await app.shows('Ready', 'GeneratedValueUnknown', /key password of a Secret named locked-generated-values/);
    expect(await app.revisions()).toEqual([]);
    await fixture.create('Secret', {
      metadata: { name: 'locked-generated-values' },
      stringData: { password: 'the-old-password' },
    });
    await app.ready(1);
    expect(await passwordOf('locked')).toBe('the-old-password');
  });
});

/** The orders that docs/data.md allows. Each step restores the objects of one kind. */
test.concurrent.for([
  ['data first', ['PersistentVolumeClaim', 'Secret', 'ConfigMap', 'App']],
  ['without release records', ['PersistentVolumeClaim', 'Secret without records', 'App']],
  ['with the resource paused', ['App paused', 'ConfigMap', 'Secret', 'PersistentVolumeClaim', 'resume']],
  ['with the operator stopped', ['stop', 'App', 'Secret', 'PersistentVolumeClaim', 'start']],
])('a backup that is restored %s, old owner references included, keeps its claim and password', async ([, steps]) => {
  // The default deletion policy is the one under which other objects do get an owner reference.
  const own = await project({ App: GENERATED });
  let operator = await own.start();
  const app = await own.apply('db', { claim: true });
  const resource = await app.ready(1);
  const password = await passwordOf('db', own);
  const backup = {};
  for (const kind of ['PersistentVolumeClaim', 'Secret', 'ConfigMap'])
    backup[kind] = (await own.list(kind)).filter(({ metadata }) => metadata.name.includes('db'));
  const ownersOf = (kind) => backup[kind].flatMap(({ metadata }) => metadata.ownerReferences ?? []);
  expect(['ConfigMap', CLAIM, 'Secret'].map((kind) => ownersOf(kind).length)).toEqual([1, 0, 0]);
  await app.delete();
  await until(async () => !(await own.get(CLAIM, 'db')));

  let claimUid;
  for (const step of steps) {
    const [kind] = step.split(' ');
    if (step === 'stop') await operator.stop();
    if (step === 'start') operator = await own.start();
    if (step === 'resume') await app.annotate({ paused: null });
    if (step === 'App') await app.create(resource.spec, { finalizers: resource.metadata.finalizers });
    if (step === 'App paused')
      await (await own.apply('db', resource.spec, { annotations: { paused: 'true' } })).shows('Waiting', 'Paused');
    for (const { metadata, status, ...object } of backup[kind] ?? []) {
      if (step.endsWith('without records') && metadata.labels?.owner === 'helm') continue;
      const { name, labels, annotations, ownerReferences } = metadata;
      const restored = await own.create(kind, { ...object, metadata: { name, labels, annotations, ownerReferences } });
      if (kind === CLAIM) claimUid = restored.metadata.uid;
    }
  }
  await app.ready(1);
  expect([await liveUid(own, CLAIM, 'db'), await passwordOf('db', own)]).toEqual([claimUid, password]);
  expect((await own.get(CLAIM, 'db')).metadata.ownerReferences).toBeUndefined();
  await operator.stop();
});

test.concurrent.for([
  ['keep', [], 'may'],
  ['hold', ['1 deployed'], 'may'],
  ['keep', [], 'may not'],
])(
  'under %s, deleting the CRD leaves the data and the revisions %j, if the operator %s read CRDs',
  async ([dataProtection, revisions, rights]) => {
    const own = await project({ App: { dataProtection } });
    await own.grant('operator', [{ apiGroups: ['', own.group], resources: ['*'], verbs: ALL_VERBS }]);
    const kubeconfig = rights === 'may' ? undefined : await own.cluster.kubeconfigFor(own.namespace, 'operator');
    const first = await own.start({ kubeconfig });
    const spec = { claim: true, password: 'only-for-a-test' };
    const app = await own.apply('db', spec);
    await app.ready(1);
    const uids = async () => [await liveUid(own, CLAIM, 'db'), await liveUid(own, 'Secret', 'db')];
    const before = await uids();

    // This is what `kubectl delete -k config/default` does, and then a new installation.
    await first.stop();
    const crd = `apps.${own.group}`;
    await own.delete('CustomResourceDefinition', crd);
    await app.waitFor(({ metadata }) => metadata.deletionTimestamp);
    const second = await own.start({ kubeconfig });
    await until(async () => !(await objectsIn(own.cluster).get('CustomResourceDefinition', crd)));
    expect([await app.revisions(), await uids()]).toEqual([revisions, before]);

    await own.installCrd('App');
    await until(() => app.create(spec));
    await app.ready(1);
    expect(await uids()).toEqual(before);
    await second.stop();
  },
);

test.concurrent(
  'claims are detached only after their controller has seen the policy, also if it was set earlier',
  async () => {
    const cluster = await ownCluster();
    const own = await project({}, { cluster });
    await own.create('StatefulSet', statefulSet('lagging', DELETES_CLAIMS));
    const ownersOfClaim = async () => (await own.get(CLAIM, 'data-lagging-0'))?.metadata.ownerReferences;
    await until(ownersOfClaim);
    await cluster.stopControllers();
    const spec = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain' } };
    const set = await own.patch('StatefulSet', 'lagging', { spec });

    const release = { namespace: own.namespace, name: 'lagging' };
    const guarded = {
      release,
      owner: { apiVersion: 'example.test/v1', kind: 'App' },
      namespaces: ['*'],
      keepsData: true,
      protectedKinds: [],
    };
    const writer = new ReleaseWriter(
      { client: cluster.client, discovery: new Discovery(cluster.client) },
      guarded,
      'clean-up',
    );
    const ref = { apiVersion: 'apps/v1', kind: 'StatefulSet', ...release };
    await expect(writer.delete(ref, set)).rejects.toThrow('to stop owning its claims');
    expect(await ownersOfClaim()).toHaveLength(1);
    const status = { observedGeneration: set.metadata.generation };
    const path = `/apis/apps/v1/namespaces/${own.namespace}/statefulsets/lagging/status`;
    expect(await writer.delete(ref, await cluster.client.patch(path, { status }))).toBe(true);
    expect(await ownersOfClaim()).toBeUndefined();
    await cluster.stop();
  },
);
