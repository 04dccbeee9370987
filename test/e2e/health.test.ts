import { beforeAll, describe, expect, test } from 'vitest';
import { afterReconciles, conditionOf, crdFor, KEEP, project } from '../support/project.ts';
import { afterFile, until } from '../support/tools.ts';

const MISSING_IMAGE = 'example.test/app:missing';

describe.concurrent('the Ready condition', () => {
  let fixture, operator;
  beforeAll(async () => {
    const rollsBack = { rollbackOnUnhealthy: true, retries: 0 };
    fixture = await project({
      App: { reconcilePeriod: '1h' },
      ShortTimeout: { ...rollsBack, timeout: '2s', reconcilePeriod: '200ms' },
      LongTimeout: { ...rollsBack, timeout: '1h', reconcilePeriod: '1h', dataProtection: 'keep' },
      Unwatched: { watchDependentResources: false, reconcilePeriod: '200ms' },
    });
    operator = await fixture.start();
  });

  test('Ready follows the pods as they fail and recover, names the cause, and works with kubectl wait', async () => {
    const app = await fixture.apply('followed', { workload: true, claim: true, image: MISSING_IMAGE });
    const cause = /^Deployment followed has 0 of 1 replicas available; pod followed-\S+: ImagePullBackOff/;
    await app.shows('Ready', 'Progressing', cause);
    await app.edit({ image: null });
    await app.ready(2);
    await fixture.cluster.kubectl([
      'wait',
      '--for=condition=Ready',
      `app.${fixture.group}/followed`,
      '-n',
      fixture.namespace,
    ]);

    await fixture.steerPods('app=followed', 'CrashLoopBackOff');
    await app.shows('Ready', 'Unhealthy', /CrashLoopBackOff/);
    await fixture.steerPods('app=followed', null);
    await app.ready(2);
  });

  test("a custom object's health follows its Ready condition, and an object without one counts as healthy", async () => {
    await fixture.create('CustomResourceDefinition', crdFor(fixture.group, 'Gadget'));
    const gadgets = `/apis/${fixture.group}/v1/namespaces/${fixture.namespace}/gadgets`;
    await until(() => fixture.cluster.client.get(gadgets));
    const gadget = { apiVersion: `${fixture.group}/v1`, kind: 'Gadget', metadata: { name: 'one' } };
    const app = await fixture.apply('custom', { extraObjects: [gadget] });
    await app.ready(1);
    const setStatus = (status) => fixture.cluster.client.patch(`${gadgets}/one/status`, { status });
    await setStatus({ conditions: [{ type: 'Ready', status: 'False', message: 'no power' }] });
    expect(await app.shows('Ready', 'Unhealthy')).toBe('Gadget one is not ready: no power');
    await setStatus({ conditions: 'of an unknown shape' });
    await app.ready(1);
  });

  test('a volume claim that waits for its first pod is healthy, and grows once a pod has bound it', async () => {
    const classes = '/apis/storage.k8s.io/v1/storageclasses';
    const name = fixture.namespace;
    const storageClass = {
      metadata: { name },
      provisioner: 'example.test/disk',
      volumeBindingMode: 'WaitForFirstConsumer',
      allowVolumeExpansion: true,
    };
    await fixture.cluster.client.create(classes, storageClass);
    afterFile(() => fixture.cluster.client.delete(`${classes}/${name}`));
    const spec = {
      storageClassName: name,
      accessModes: ['ReadWriteOnce'],
      resources: { requests: { storage: '1Gi' } },
    };
    const claim = { apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'backups' }, spec };
    const phase = async () => (await fixture.get('PersistentVolumeClaim', 'backups')).status.phase;
    const app = await fixture.apply('unused-claim', { extraObjects: [claim] }, { kind: 'LongTimeout' });
    await app.ready(1);
    expect(await phase()).toBe('Pending');
    spec.resources.requests.storage = '2Gi';
    await app.edit({ extraObjects: [claim] });
    await app.shows('Ready', 'UpgradeError', /backups cannot grow from 1Gi to 2Gi until it is bound/);

    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'backups' } }];
    const containers = [{ name: 'backup', image: 'example.test/backup:1' }];
    await fixture.create('Pod', { metadata: { name: 'backup' }, spec: { volumes, containers } });
    await until(async () => (await phase()) === 'Bound');
    await app.ready(2);
  });

  test('an upgrade that does not become healthy within the timeout is rolled back, and Ready is False', async () => {
    const app = await fixture.apply('unhealthy', { workload: true }, { kind: 'ShortTimeout' });
    await app.ready(1);
    await app.edit({ image: MISSING_IMAGE });
    expect(await app.shows('Stalled', 'RetriesExhausted')).toMatch(/Not healthy within 2s: Deployment unhealthy/);
    await app.waitFor(({ status }) => status.deployedRelease.revision === 3);
    expect((await fixture.get('Deployment', 'unhealthy')).spec.template.spec.containers[0].image).toBe(
      'example.test/app:1',
    );
    expect(conditionOf(await app.get(), 'Ready').status).toBe('False');
  });

  test("a rollback replaces a StatefulSet's failed pod and reuses a kept volume claim that the upgrade dropped", async () => {
    const labels = { app: 'store' };
    const store = (image) => ({
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata: { name: 'store' },
      spec: {
        selector: { matchLabels: labels },
        template: { metadata: { labels }, spec: { containers: [{ name: 'db', image }] } },
      },
    });
    const volumeClaim = {
      apiVersion: 'v1',
      kind: 'PersistentVolumeClaim',
      metadata: { name: 'store-data', ...KEEP },
      spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
    };
    const app = await fixture.apply(
      'stateful',
      { extraObjects: [store('example.test/db:1'), volumeClaim] },
      { kind: 'LongTimeout' },
    );
    await app.ready(1);
    const { uid } = (await fixture.get('PersistentVolumeClaim', 'store-data')).metadata;
    await app.edit({ extraObjects: [store(MISSING_IMAGE)] });
    await app.shows('Ready', 'Progressing', /store-0: ImagePullBackOff/);
    await app.annotate({ 'rollback-to': '1' });
    expect(await app.event('PodReplaced')).toMatch(/^Deleted pod store-0/);
    await until(async () => conditionOf(await fixture.get('Pod', 'store-0'), 'Ready')?.status === 'True');
    expect((await fixture.get('Pod', 'store-0')).spec.containers[0].image).toBe('example.test/db:1');
    expect((await fixture.get('PersistentVolumeClaim', 'store-data')).metadata.uid).toBe(uid);
  });

  test('an outage after the timeout of a healthy upgrade makes Ready False but rolls nothing back', async () => {
    const [app, control] = await Promise.all(
      ['outage', 'outage-control'].map((name) => fixture.apply(name, { workload: true }, { kind: 'ShortTimeout' })),
    );
    await Promise.all([app.ready(1), control.ready(1)]);
    await app.edit({ echo: { a: 'leaves the pods alone' } });
    await app.ready(2);
    // The control's upgrade comes later and has the same timeout. Once that has expired, so has the timeout of app.
    await control.edit({ image: MISSING_IMAGE });
    await control.shows('Stalled', 'RetriesExhausted', /Not healthy within 2s/);

    await fixture.steerPods('app=outage', 'CrashLoopBackOff');
    await app.shows('Ready', 'Unhealthy');
    await afterReconciles(operator, app);
    expect(await app.revisions()).toEqual(['1 superseded', '2 deployed']);
  });

  test('a new spec is applied without waiting for the previous upgrade to become healthy', async () => {
    const app = await fixture.apply('corrected', { workload: true }, { kind: 'LongTimeout' });
    await app.ready(1);
    await app.edit({ image: MISSING_IMAGE });
    await app.shows('Ready', 'Progressing', /ImagePullBackOff/);
    await app.edit({ image: 'example.test/app:2' });
    await app.ready(3);
  });

  test('with watchDependentResources off, health and drift are checked once each reconcile period', async () => {
    const app = await fixture.apply('unwatched', { workload: true }, { kind: 'Unwatched' });
    await app.ready(1);
    await fixture.steerPods('app=unwatched', 'CrashLoopBackOff');
    await app.shows('Ready', 'Unhealthy');
    await fixture.delete('ConfigMap', 'unwatched');
    expect(await app.event('DriftRepaired')).toBe('Repaired ConfigMap unwatched: deleted');
  });
});
