import { beforeAll, describe, expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { CLAIM, claim, DELETES_CLAIMS, liveUid, statefulSet } from '../support/data.ts';
import { ALL_VERBS, conditionOf, project } from '../support/project.ts';
import { cases, eventually, tools, until } from '../support/tools.ts';

const HANG = { metadata: { annotations: { 'sandbox.chartwright.io/outcome': 'Hang' } } };
const NO_HANG = { metadata: { annotations: { 'sandbox.chartwright.io/outcome': null } } };
const set = (name, template, more) => ({
  extraObjects: [statefulSet(name, { ...DELETES_CLAIMS, replicas: 2, template, ...more })],
});

/** The UIDs of the two claims and the two pods. */
const uidsOf = (fixture, name) =>
  Promise.all(
    [0, 1].flatMap((n) => [liveUid(fixture, CLAIM, `data-${name}-${n}`), liveUid(fixture, 'Pod', `${name}-${n}`)]),
  );
const capacityOf = async (fixture, name) => (await fixture.get(CLAIM, name)).status.capacity.storage;

describe.concurrent.for(cases([['helm4', { serverSideApply: true }]], [['helm3', {}]]))(
  'under %s with %j',
  ([helm, settings]) => {
    let fixture;
    beforeAll(async () => {
      fixture = await project({ App: settings, Unrolled: { ...settings, rollbackOnFailure: false } });
      await fixture.start({ helm: tools[helm] });
    });

    test('a larger claim template expands the claims without restarting a pod, and Ready waits for that', async () => {
      const app = await fixture.apply('grown', set('grown'));
      await app.ready(1);
      const uids = await uidsOf(fixture, 'grown');
      await fixture.patch(CLAIM, 'data-grown-1', HANG);
      await app.edit(set('grown', { size: '5Gi', labels: { backup: 'daily' } }));
      await app.shows('Ready', 'Progressing', /data-grown-1, which is being expanded from 1Gi to 5Gi/);
      await fixture.patch(CLAIM, 'data-grown-1', NO_HANG);
      await app.ready(2);
      expect(await capacityOf(fixture, 'data-grown-1')).toBe('5Gi');
      expect((await fixture.get(CLAIM, 'data-grown-0')).metadata.labels).toEqual({ set: 'grown', backup: 'daily' });

      await app.edit(set('grown', { size: '5120Mi', annotations: { note: 'a' } }));
      await app.ready(3);
      const { labels, annotations } = (await fixture.get(CLAIM, 'data-grown-0')).metadata;
      expect([labels, annotations.note]).toEqual([{ set: 'grown' }, 'a']);
      expect(await uidsOf(fixture, 'grown')).toEqual(uids);
      expect((await fixture.get('StatefulSet', 'grown')).spec).toMatchObject(DELETES_CLAIMS);

      await app.edit(set('grown', { size: '2Gi' }));
      await app.shows('Ready', 'ChangeRefused', /data-grown-0 cannot shrink from 5Gi to 2Gi/);
    });

    test('an upgrade that fails after its volumes have grown is rolled back, and the volumes stay large', async () => {
      const objects = (size) => [...set('undone', { size }).extraObjects, claim('undone', { size })];
      const app = await fixture.apply('undone', { extraObjects: objects('1Gi') });
      await app.ready(1);
      const uids = await uidsOf(fixture, 'undone');
      await app.edit({ extraObjects: objects('2Gi'), hooks: { 'post-upgrade': 'Failed' } });
      await app.shows('Ready', 'UpgradeError', /rolled back to revision 1, which is healthy/);
      await app.edit({ hooks: null });
      await app.ready();
      expect([await capacityOf(fixture, 'undone'), await capacityOf(fixture, 'data-undone-0')]).toEqual(['2Gi', '2Gi']);
      expect(await uidsOf(fixture, 'undone')).toEqual(uids);
    });

    test('rolling back a larger volume together with a bad image replaces the failing pod', async () => {
      const app = await fixture.apply('stuck', set('stuck'));
      await app.ready(1);
      const healthyPod = await liveUid(fixture, 'Pod', 'stuck-0');
      await app.edit(set('stuck', { size: '2Gi' }, { image: 'example.test/db:missing' }));
      await app.shows('Ready', 'Progressing', /stuck-1.*ImagePull/);
      await app.annotate({ 'rollback-to': '1' });
      await eventually(async () => {
        expect((await fixture.get('Pod', 'stuck-1')).spec.containers[0].image).toBe('example.test/db:1');
        expect((await fixture.get('StatefulSet', 'stuck')).status.readyReplicas).toBe(2);
      });
      expect(await liveUid(fixture, 'Pod', 'stuck-0')).toBe(healthyPod);
    });

    test('the claim template of a StatefulSet that only a failed revision has made may grow', async () => {
      const app = await fixture.apply('late', {}, { kind: 'Unrolled' });
      await app.ready(1);
      await app.edit({ ...set('late'), port: 99999 });
      await app.shows('Ready', 'UpgradeError');
      // Only a bound claim may grow.
      for (const name of ['data-late-0', 'data-late-1']) await until(() => capacityOf(fixture, name));
      await app.edit({ ...set('late', { size: '2Gi' }), port: 80 });
      await app.ready(3);
      expect(await capacityOf(fixture, 'data-late-0')).toBe('2Gi');
    });

    test("a failed expansion is reported in the driver's words, and a smaller size corrects it after a rollback", async () => {
      const sized = (size) => set('huge', { size }, { replicas: 1 });
      const app = await fixture.apply('huge', sized('1Gi'));
      await app.ready(1);
      await fixture.patch(CLAIM, 'data-huge-0', HANG);
      await app.edit(sized('100Ti'));
      await app.shows('Ready', 'Progressing', /being expanded from 1Gi to 100Ti/);
      const conditions = [{ type: 'ControllerResizeError', status: 'True', message: 'at most 16Ti' }];
      await fixture.patch(CLAIM, 'data-huge-0/status', { status: { conditions } });
      await app.shows('Ready', 'Progressing', /could not be expanded from 1Gi to 100Ti.*: at most 16Ti/);
      expect(conditionOf(await app.get(), 'Available').status).toBe('True');
      await app.annotate({ 'rollback-to': '1' });
      await app.shows('Waiting', 'HeldAtRevision');
      await app.patch({ metadata: { annotations: null }, spec: sized('20Gi') });
      await until(async () => (await fixture.get(CLAIM, 'data-huge-0')).spec.resources.requests.storage === '20Gi');
      await fixture.patch(CLAIM, 'data-huge-0', NO_HANG);
      await app.ready(4);
    });

    test('an install expands the smaller claims that it finds, and Ready waits for that', async () => {
      await fixture.create(CLAIM, claim('data-found-0', HANG.metadata));
      await until(async () => (await fixture.get(CLAIM, 'data-found-0')).status.capacity);
      const app = await fixture.apply('found', set('found', { size: '3Gi' }));
      await app.shows('Ready', 'Progressing', /data-found-0, which is being expanded from 1Gi to 3Gi/);
      await fixture.patch(CLAIM, 'data-found-0', NO_HANG);
      await app.ready(1);
      expect(await capacityOf(fixture, 'data-found-0')).toBe('3Gi');
    });
  },
);

test.concurrent(
  'a class that cannot expand, or a missing right, refuses the change before anything is applied',
  async () => {
    const fixture = await project({ App: {} });
    const storageClassName = fixture.namespace;
    await fixture.cluster.client.create('/apis/storage.k8s.io/v1/storageclasses', {
      metadata: { name: storageClassName },
      provisioner: 'example.test/fixed',
    });
    const grant = (apiGroups, resources) => fixture.grant('operator', [{ apiGroups, resources, verbs: ALL_VERBS }]);
    await grant([fixture.group, 'apps'], ['*']);
    await grant([''], ['secrets', 'configmaps', 'services', 'pods', 'events']);
    await fixture.start({ kubeconfig: await fixture.cluster.kubeconfigFor(fixture.namespace, 'operator') });
    const app = await fixture.apply('fixed', set('fixed', { storageClassName }));
    await app.ready(1);
    await app.edit({ greeting: 'hi' });
    await app.ready(2);
    const uid = await liveUid(fixture, 'StatefulSet', 'fixed');

    await app.edit(set('fixed', { storageClassName, size: '2Gi' }));
    await app.shows('Ready', 'UpgradeError', /cannot list resource "persistentvolumeclaims"/);
    await grant([''], ['persistentvolumeclaims']);
    await app.shows(
      'Ready',
      'ChangeRefused',
      /cannot grow from 1Gi to 2Gi, because its StorageClass test-\w+ does not/,
    );
    expect([await app.revisions(), await liveUid(fixture, 'StatefulSet', 'fixed')]).toEqual([
      ['1 superseded', '2 deployed'],
      uid,
    ]);

    await fixture.create(CLAIM, claim('data-small-0', { storageClassName }));
    await until(async () => (await fixture.get(CLAIM, 'data-small-0')).status.capacity);
    const small = await fixture.apply('small', set('small', { storageClassName, size: '2Gi' }));
    await small.event('ClaimTooSmall', /data-small-0 cannot grow from 1Gi to 2Gi/);
  },
);

test.concurrent(
  'an expansion survives a kill before each of its writes, with pods that an autoscaler added',
  async () => {
    const fixture = await project({ App: {} });
    const proxy = await startApiProxy(fixture.cluster);
    let operator = await fixture.start({ kubeconfig: proxy.kubeconfig });
    const app = await fixture.apply('crashing', set('crashing', {}, { replicas: undefined }));
    await app.ready(1);
    await fixture.cluster.kubectl(['scale', '-n', fixture.namespace, 'statefulset/crashing', '--replicas=2']);
    await until(async () => (await fixture.get('StatefulSet', 'crashing')).status.readyReplicas === 2);
    const uids = await uidsOf(fixture, 'crashing');

    const seen = new Set();
    proxy.onRequest = ({ pathname, searchParams }, response, { method }) => {
      const write = `${method} ${pathname.split('/').slice(-1)} ${searchParams.get('fieldManager') ?? ''}`.trim();
      const isWrite =
        method !== 'GET' && !searchParams.has('dryRun') && /statefulsets|persistentvolumeclaims/.test(pathname);
      if (!isWrite || seen.has(write)) return;
      seen.add(write);
      response.destroy();
      void operator.kill();
    };
    await app.edit(set('crashing', { size: '2Gi' }, { replicas: undefined }));
    await eventually(
      async () => {
        if (!operator.running) operator = await fixture.start({ kubeconfig: proxy.kubeconfig, ready: false });
        expect((await app.get()).status.deployedRelease.revision).toBeGreaterThan(1);
      },
      { timeout: 150_000 },
    );
    await app.ready();
    expect([...seen]).toEqual(
      expect.arrayContaining(['PATCH data-crashing-1', 'PATCH crashing', 'DELETE crashing', 'POST statefulsets']),
    );
    expect(await capacityOf(fixture, 'data-crashing-1')).toBe('2Gi');
    expect(await uidsOf(fixture, 'crashing')).toEqual(uids);
    expect((await fixture.get('StatefulSet', 'crashing')).spec.replicas).toBe(2);
  },
);
