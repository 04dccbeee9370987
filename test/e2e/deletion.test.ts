import { beforeAll, describe, expect, test } from 'vitest';
import { clusterRole, configMap, crdFor, KEEP, objectsIn, project } from '../support/project.ts';
import { eventually, until } from '../support/tools.ts';

let fixture;
beforeAll(async () => {
  fixture = await project({ App: { allowNamespaces: '*' } });
  await fixture.start({ env: { WATCH_NAMESPACE: '' } });
});
const ownersOf = async (kind, name) => (await fixture.get(kind, name)).metadata.ownerReferences?.map(({ uid }) => uid);
const uidOf = async (kind, name) => (await fixture.get(kind, name)).metadata.uid;

async function deleteRecords(name) {
  const records = await fixture.list('Secret', `owner=helm,name=${name}`);
  expect(records).not.toEqual([]);
  for (const { metadata } of records) await fixture.delete('Secret', metadata.name);
}

describe.concurrent('deleting a resource', () => {
  test('objects with resource-policy keep have no owner and survive, also if the chart or a user marks them later', async () => {
    const extraObjects = [configMap('kept-first', KEEP), configMap('kept-later'), configMap('kept-by-hand')];
    const app = await fixture.apply('keeper', { extraObjects });
    const { metadata } = await app.ready(1);
    expect(await ownersOf('ConfigMap', 'kept-first')).toBeUndefined();
    expect(await ownersOf('ConfigMap', 'kept-later')).toEqual([metadata.uid]);

    await app.edit({ extraObjects: extraObjects.with(1, configMap('kept-later', KEEP)) });
    await app.ready(2);
    expect(await ownersOf('ConfigMap', 'kept-later')).toBeUndefined();
    await fixture.patch('ConfigMap', 'kept-by-hand', { metadata: KEEP });
    await app.delete();
    for (const { metadata } of extraObjects) expect(await ownersOf('ConfigMap', metadata.name)).toBeUndefined();
    expect(await fixture.get('ConfigMap', 'keeper')).toBeUndefined();
  });

  test('without a release record, the inventory is uninstalled, except objects that another release took over', async () => {
    const role = `${fixture.namespace}-recordless`;
    const app = await fixture.apply('recordless', { extraObjects: [clusterRole(role), clusterRole(`${role}-taken`)] });
    await app.ready(1);
    await app.annotate({ paused: 'true' });
    await app.shows('Waiting', 'Paused');
    await deleteRecords('recordless');
    await fixture.patch('ClusterRole', `${role}-taken`, {
      metadata: { annotations: { 'meta.helm.sh/release-name': 'other' } },
    });
    await app.delete();
    expect(await fixture.get('ClusterRole', role)).toBeUndefined();
    expect(await fixture.get('ClusterRole', `${role}-taken`)).toBeDefined();
  });

  test('a foreground cascading deletion uninstalls the release and leaves kept objects', async () => {
    const role = `${fixture.namespace}-foreground`;
    const app = await fixture.apply('foreground', {
      workload: true,
      extraObjects: [clusterRole(role), configMap('foreground-kept', KEEP)],
    });
    await app.ready(1);
    await app.delete('Foreground');
    expect(await app.revisions()).toEqual([]);
    expect([await fixture.get('ClusterRole', role), await fixture.get('Deployment', 'foreground')]).toEqual([
      undefined,
      undefined,
    ]);
    expect(await fixture.get('ConfigMap', 'foreground-kept')).toBeDefined();
  });

  test.for([
    ['paused', { paused: 'true', 'deletion-policy': 'orphan' }],
    ['misspelt', { 'deletion-policy': 'retain' }],
  ])(
    'objects lose their owner references if the release of a %s resource must survive a foreground deletion',
    async ([name, annotations]) => {
      const hook = configMap(`${name}-hook`, { annotations: { 'helm.sh/hook': 'pre-install' } });
      const app = await fixture.apply(name, { extraObjects: [hook] });
      await app.ready(1);
      const owners = () =>
        Promise.all(
          [name, `${name}-hook`].map(
            async (each) => (await fixture.get('ConfigMap', each)).metadata.ownerReferences?.length,
          ),
        );
      expect(await owners()).toEqual([1, 1]);
      // An earlier operator gave a hook only the owner reference. Without either, any release could delete it.
      const marks = (release, namespace) => ({
        'meta.helm.sh/release-name': release,
        'meta.helm.sh/release-namespace': namespace,
      });
      await fixture.patch('ConfigMap', `${name}-hook`, { metadata: { annotations: marks(null, null) } });
      await app.annotate(annotations);
      await eventually(async () => expect(await owners()).toEqual([undefined, undefined]));
      expect((await fixture.get('ConfigMap', `${name}-hook`)).metadata.annotations).toMatchObject(
        marks(name, fixture.namespace),
      );
    },
  );

  test('deletion finishes in a terminating namespace, where a pre-delete hook cannot start', async () => {
    const namespace = await fixture.cluster.namespace();
    const spec = { hooks: { 'pre-delete': 'Succeed' }, extraObjects: [clusterRole(namespace)] };
    await (await fixture.apply('doomed', spec, { namespace })).ready(1);
    await fixture.cluster.client.delete(`/api/v1/namespaces/${namespace}`);
    await until(async () => !(await fixture.cluster.client.get(`/api/v1/namespaces/${namespace}`)));
    expect(await fixture.get('ClusterRole', namespace)).toBeUndefined();
  });

  test('deletion skips a hook object with a fixed name that another release has created since', async () => {
    const spec = { extraObjects: [configMap('shared-hook', { annotations: { 'helm.sh/hook': 'pre-install' } })] };
    const first = await fixture.apply('sharer-1', spec);
    await first.ready(1);
    await fixture.delete('ConfigMap', 'shared-hook');
    const second = await fixture.apply('sharer-2', spec);
    await second.ready(1);
    await first.delete();
    expect(await fixture.get('ConfigMap', 'shared-hook')).toBeDefined();
    await second.delete();
    expect(await fixture.get('ConfigMap', 'shared-hook')).toBeUndefined();
  });

  test('deletion interrupts a running install and removes what it created', async () => {
    const role = `${fixture.namespace}-halfway`;
    const app = await fixture.apply('halfway', {
      hooks: { 'post-install': 'Hang' },
      extraObjects: [clusterRole(role)],
    });
    await until(() => fixture.get('Job', 'halfway-post-install-1'));
    await app.delete();
    expect(await app.revisions()).toEqual([]);
    const left = [
      fixture.get('ClusterRole', role),
      fixture.get('ConfigMap', 'halfway'),
      fixture.get('Job', 'halfway-post-install-1'),
    ];
    expect(await Promise.all(left)).toEqual([undefined, undefined, undefined]);
  });

  test('when an API in the manifest is removed, deletion still finishes', async () => {
    const group = `gone.${fixture.group}`;
    await fixture.create('CustomResourceDefinition', crdFor(group, 'Relic'));
    await until(() => fixture.cluster.client.get(`/apis/${group}/v1/relics`));
    const app = await fixture.apply('relic', {
      extraObjects: [{ apiVersion: `${group}/v1`, kind: 'Relic', metadata: { name: 'one' } }],
    });
    await app.ready(1);
    await fixture.delete('CustomResourceDefinition', `relics.${group}`);
    await until(async () => !(await fixture.cluster.client.get(`/apis/${group}/v1`)));
    await app.delete();
    expect(await app.revisions()).toEqual([]);
    expect(await fixture.get('ConfigMap', 'relic')).toBeUndefined();
  });

  test('a failed uninstall is reported and retried', async () => {
    const app = await fixture.apply('failing-hook', { hooks: { 'pre-delete': 'Failed' } });
    await app.ready(1);
    await app.startDeleting();
    expect(await app.shows('ReleaseFailed', 'UninstallError')).toContain('BackoffLimitExceeded');
    const first = await until(() => fixture.get('Job', 'failing-hook-pre-delete-1'));
    await until(async () => (await uidOf('Job', 'failing-hook-pre-delete-1')) !== first.metadata.uid);
    expect(await fixture.get('ConfigMap', 'failing-hook')).toBeDefined();
    await app.annotate({ 'helm.sdk.operatorframework.io/uninstall-disable-hooks': 'true' });
    await app.gone();
    expect(await fixture.get('ConfigMap', 'failing-hook')).toBeUndefined();
  });

  test('deletion-policy orphan leaves the release running, and a new resource of the same name adopts it', async () => {
    const app = await fixture.apply('orphan', { claim: true });
    await app.ready(1);
    const volumeClaimUid = await uidOf('PersistentVolumeClaim', 'orphan');
    await app.annotate({ 'deletion-policy': 'orphan' });
    await app.delete();
    expect(await ownersOf('ConfigMap', 'orphan')).toBeUndefined();

    const { metadata } = await (await fixture.apply('orphan', { claim: true })).ready(1);
    expect(await ownersOf('ConfigMap', 'orphan')).toEqual([metadata.uid]);
    expect(await ownersOf('PersistentVolumeClaim', 'orphan')).toBeUndefined();
    expect(await uidOf('PersistentVolumeClaim', 'orphan')).toBe(volumeClaimUid);
  });

  test('deletion waits while the deletion-policy annotation is invalid', async () => {
    const app = await fixture.apply('typo');
    await app.ready(1);
    await app.annotate({ 'deletion-policy': 'orphaned' });
    await app.startDeleting();
    await app.shows('Stalled', 'InvalidAnnotation');
    expect(await app.revisions()).toEqual(['1 deployed']);
  });
});

test.concurrent('a deleted release record is rebuilt without recreating objects or running hooks', async () => {
  const app = await fixture.apply('lost-record', { claim: true, workload: true, hooks: { 'pre-install': 'Succeed' } });
  await app.ready(1);
  await app.edit({ greeting: 'hi' });
  await app.ready(2);
  const uids = () =>
    Promise.all([
      uidOf('PersistentVolumeClaim', 'lost-record'),
      uidOf('Deployment', 'lost-record'),
      fixture.list('Job', 'hook-of=lost-record'),
    ]);
  const before = await uids();
  await deleteRecords('lost-record');
  await app.ready(1);
  expect(await app.revisions()).toEqual(['1 deployed']);
  expect(await uids()).toEqual(before);
});

test.concurrent('a resource that is restored from a backup with a new UID adopts its release', async () => {
  const namespace = await fixture.cluster.namespace();
  const ownFixture = await project({ App: {} });
  const start = () => ownFixture.start({ env: { WATCH_NAMESPACE: namespace } });
  const first = await start();
  const app = await ownFixture.apply('restored', { claim: true }, { namespace });
  await app.ready(1);
  await first.stop();
  // Backup tools restore objects without their owner references, so the test removes them too.
  const { patch, get } = objectsIn(fixture.cluster, namespace);
  for (const kind of ['PersistentVolumeClaim', 'ConfigMap', 'Service'])
    await patch(kind, 'restored', { metadata: { ownerReferences: null } }, 'merge');
  await app.patch({ metadata: { finalizers: null } });
  await app.delete();
  await app.create({ claim: true });
  await start();
  const { metadata } = await app.ready(1);
  expect((await get('ConfigMap', 'restored')).metadata.ownerReferences).toMatchObject([{ uid: metadata.uid }]);
  expect((await get('PersistentVolumeClaim', 'restored')).metadata.ownerReferences).toBeUndefined();
});
