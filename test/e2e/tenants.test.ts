import { gunzipSync, gzipSync } from 'node:zlib';
import { beforeAll, expect, test } from 'vitest';
import { ALL_VERBS, conditionOf, configMap, objectsIn, project } from '../support/project.ts';
import { until } from '../support/tools.ts';

const TENANT_RULES = [
  { apiGroups: ['', 'batch'], resources: ['secrets', 'services', 'configmaps', 'jobs'], verbs: ALL_VERBS },
];

/**
 * Creates a namespace with a tenant's service account, and starts an operator that is a cluster administrator. Every
 * namespace is allowed, so that only the service account limits the tenant.
 */
async function setUpTenant(rules = TENANT_RULES) {
  const fixture = await project({
    App: { serviceAccountName: 'tenant', secretRefs: ['greeting'], retries: 0, allowNamespaces: '*' },
  });
  await fixture.grant('tenant', rules);
  await fixture.start({ env: { WATCH_NAMESPACE: '' } });
  return fixture;
}

let fixture, outside;
beforeAll(async () => {
  fixture = await setUpTenant();
  outside = await fixture.cluster.namespace();
});

test.concurrent('a tenant can neither bind a ClusterRole nor write to another namespace', async () => {
  const binding = {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: fixture.namespace },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'ServiceAccount', name: 'tenant', namespace: fixture.namespace }],
  };
  const app = await fixture.apply('greedy');
  await app.ready(1);
  await app.edit({ extraObjects: [binding] });
  await app.shows('ReleaseFailed', 'UpgradeError', /:tenant" cannot get resource "clusterrolebindings"/);
  await app.edit({ extraObjects: [configMap('planted', { namespace: outside })] });
  await app.shows('ReleaseFailed', 'UpgradeError', new RegExp(`:tenant" cannot .* in the namespace "${outside}"`));
  await app.delete();
  expect(await fixture.get('ClusterRoleBinding', fixture.namespace)).toBeUndefined();
  expect(await objectsIn(fixture.cluster, outside).get('ConfigMap', 'planted')).toBeUndefined();
});

test.concurrent(
  "a forged release record cannot create or delete objects with the operator's RBAC permissions",
  async () => {
    const otherNamespace = objectsIn(fixture.cluster, outside);
    const annotations = { 'meta.helm.sh/release-name': 'forger', 'meta.helm.sh/release-namespace': fixture.namespace };
    await otherNamespace.create('ConfigMap', configMap('target', { annotations }));
    const app = await fixture.apply('forger');
    await app.ready(1);
    const name = 'sh.helm.release.v1.forger.v1';
    const { data, type, metadata } = await fixture.get('Secret', name);
    const record = JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64')));
    for (const object of ['target', 'forged'])
      record.manifest += `\n---\n${JSON.stringify(configMap(object, { namespace: outside }, { a: 'forged' }))}`;
    await app.annotate({ paused: 'true' });
    await app.shows('Waiting', 'Paused');
    await fixture.delete('Secret', name);
    await fixture.create('Secret', {
      type,
      metadata: { name, labels: metadata.labels },
      data: { release: btoa(gzipSync(JSON.stringify(record)).toString('base64')) },
    });
    await app.annotate({ paused: null });
    await app.waitFor((resource) => conditionOf(resource, 'Ready').message.includes('ConfigMap target cannot be read'));
    await app.startDeleting();
    await app.shows('ReleaseFailed', 'UninstallError', /:tenant" cannot/);
    expect([
      (await otherNamespace.get('ConfigMap', 'target')).data,
      await otherNamespace.get('ConfigMap', 'forged'),
    ]).toEqual([{ a: 'b' }, undefined]);
  },
);

test.concurrent("references and drift repair use the tenant's RBAC permissions", async () => {
  const ownFixture = await setUpTenant([
    { apiGroups: [''], resources: ['secrets', 'services'], verbs: ALL_VERBS },
    { apiGroups: [''], resources: ['configmaps'], verbs: ['create'] },
    { apiGroups: [''], resources: ['configmaps'], resourceNames: ['limited'], verbs: ['get'] },
  ]);
  await ownFixture.create('ConfigMap', configMap('private'));
  const app = await ownFixture.apply('limited', {
    greeting: { valueFrom: { configMapKeyRef: { name: 'private', key: 'a' } } },
  });
  await app.shows('Ready', 'SourceMissing', /:tenant" cannot get resource "configmaps"/);
  await app.replaceSpec({});
  await app.ready(1);
  await ownFixture.patch('ConfigMap', 'limited', { data: { greeting: 'drifted' } });
  await app.shows('Drifted', 'DriftRepairFailed', /greeting.*:tenant" cannot patch resource "configmaps"/);
});

test.concurrent(
  "a tenant's namespace can be deleted even though the tenant's RoleBinding is deleted first",
  async () => {
    const ownFixture = await setUpTenant();
    await (await ownFixture.apply('leaving', { hooks: { 'pre-delete': 'Succeed' } })).ready(1);
    await (await ownFixture.apply('orphan', {}, { annotations: { 'deletion-policy': 'orphan' } })).ready(1);
    const [binding] = await ownFixture.list('RoleBinding');
    await ownFixture.delete('RoleBinding', binding.metadata.name);
    await ownFixture.cluster.client.delete(`/api/v1/namespaces/${ownFixture.namespace}`);
    const isGone = async () => !(await ownFixture.cluster.client.get(`/api/v1/namespaces/${ownFixture.namespace}`));
    await until(isGone);
  },
);
