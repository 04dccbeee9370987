// The generated role on a cluster that checks who sets owner references, as OpenShift does, and has full quotas.
import { beforeAll, expect, test } from 'vitest';
import { ownCluster } from '../support/cluster.ts';
import { CLAIM, job, liveUid, statefulSet } from '../support/data.ts';
import { projectFolder } from '../support/generated-project.ts';
import { project } from '../support/project.ts';
import { eventually, until } from '../support/tools.ts';

const sized = (name, size, spec?) => statefulSet(name, { template: { size }, ...spec });
let fixture;

beforeAll(async () => {
  const extraApiServerFlags = ['--enable-admission-plugins=OwnerReferencesPermissionEnforcement'];
  const cluster = await ownCluster({ extraApiServerFlags });
  fixture = await project({ App: { recreate: ['Job'], deletionPolicy: 'keep-data' } }, { cluster });
  const generated = projectFolder();
  generated.write('app/Chart.yaml', 'apiVersion: v2\nname: app\nversion: 1.0.0');
  generated.write('app/templates/set.yaml', JSON.stringify(statefulSet('set')));
  generated.write('app/templates/job.yaml', JSON.stringify(job('job', 'example.test/job:1')));
  await generated.run('init', '--helm-chart=app', `--group=${fixture.group.split('.')[0]}`, '--domain=example.test');
  // The fixture's chart has these kinds too.
  const chartRule = { apiGroups: ['', 'apps'], resources: ['configmaps', 'services', 'deployments'], verbs: ['*'] };
  await fixture.grant('operator', [...generated.yaml('config/rbac/role.yaml').rules, chartRule], null);
  await fixture.start({ kubeconfig: await cluster.kubeconfigFor(fixture.namespace, 'operator') });
});

test('a StatefulSet that owns the claim of a pod that is gone grows, and is deleted without its claims', async () => {
  const persistentVolumeClaimRetentionPolicy = { whenDeleted: 'Delete' };
  const spec = (size, replicas) => ({
    extraObjects: [sized('owner', size, { replicas, persistentVolumeClaimRetentionPolicy })],
  });
  const app = await fixture.apply('owner', spec('1Gi', 2));
  await app.ready(1);
  await until(async () => (await fixture.get(CLAIM, 'data-owner-1')).metadata.ownerReferences);
  const uid = await liveUid(fixture, CLAIM, 'data-owner-1');
  await app.edit(spec('1Gi', 1));
  await app.ready(2);
  await until(async () => !(await fixture.get('Pod', 'owner-1')));

  // Only whoever may update the other owner's finalizers may set this reference.
  const other = await fixture.get('ServiceAccount', 'default');
  const reference = { apiVersion: 'v1', kind: 'ServiceAccount', name: 'default', uid: other.metadata.uid };
  await fixture.patch('StatefulSet', 'owner', {
    metadata: { ownerReferences: [{ ...reference, blockOwnerDeletion: true }] },
  });
  await app.edit(spec('2Gi', 1));
  await app.ready(3);
  expect((await fixture.get(CLAIM, 'data-owner-0')).status.capacity.storage).toBe('2Gi');
  expect((await fixture.get('StatefulSet', 'owner')).metadata.ownerReferences).toMatchObject([reference]);

  await app.edit(spec('2Gi', 2));
  await app.ready(4);
  await until(async () => (await fixture.get(CLAIM, 'data-owner-1')).metadata.ownerReferences);
  await app.edit(spec('2Gi', 1));
  await app.ready(5);
  await until(async () => !(await fixture.get('Pod', 'owner-1')));
  await app.delete();
  await until(async () => !(await fixture.get('Pod', 'owner-0')));
  expect(await liveUid(fixture, CLAIM, 'data-owner-1')).toBe(uid);
});

test('a full quota lets a volume grow and a Job be made again, and an exceeded one has nothing deleted', async () => {
  const spec = (size, tag) => ({ extraObjects: [sized('full', size), job('full', `example.test/job:${tag}`)] });
  const quotas = `/api/v1/namespaces/${fixture.namespace}/resourcequotas`;
  async function setQuota(statefulSets, jobs) {
    const hard = { 'count/statefulsets.apps': statefulSets, 'count/jobs.batch': jobs };
    await fixture.cluster.client.patch(`${quotas}/full`, { spec: { hard } });
    await eventually(async () =>
      expect((await fixture.cluster.client.get(`${quotas}/full`)).status.hard).toEqual(hard),
    );
  }
  const uids = () => Promise.all(['StatefulSet', 'Job'].map((kind) => liveUid(fixture, kind, 'full')));
  const app = await fixture.apply('full', spec('1Gi', 1));
  await app.ready(1);
  await fixture.cluster.client.create(quotas, { metadata: { name: 'full' } });
  await setQuota('1', '1');
  await app.edit(spec('2Gi', 2));
  await app.ready(2);
  expect((await fixture.get(CLAIM, 'data-full-0')).status.capacity.storage).toBe('2Gi');

  const before = await uids();
  await setQuota('0', '0');
  await app.edit(spec('3Gi', 2));
  await app.shows('Ready', 'UpgradeError', /exceeded quota.*statefulsets/);
  await app.edit(spec('2Gi', 3));
  await app.shows('Ready', 'UpgradeError', /exceeded quota.*jobs/);
  expect(await uids()).toEqual(before);
});
