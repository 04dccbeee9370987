import { beforeAll, describe, expect, test } from 'vitest';
import { selfSignedCertificate } from '../../src/manager/metrics/self-signed.ts';
import { clusterRole, conditionOf, configMap, countOf, objectsIn, project } from '../support/project.ts';
import { serve } from '../support/repository.ts';
import { afterFile, eventually, until } from '../support/tools.ts';

let fixture, operator;
beforeAll(async () => {
  fixture = await project({
    App: {},
    Untouched: { allowNamespaces: '*' },
    Reporting: { drift: { mode: 'report' } },
    DriftOff: { drift: { mode: 'off' } },
    Ignoring: { drift: { ignore: [{ kind: 'configmap', paths: ['/data/greeting'] }] } },
  });
  operator = await fixture.start({ args: ['--reconcile-period', '1h'] });
});

/**
 * Checks that earlier changes did not count as drift. It changes the Service, whose repair shows that the operator has
 * seen everything before it, and expects that repair to be the only one.
 */
async function expectNoDriftSoFar(app) {
  await fixture.patch('Service', app.name, { spec: { selector: { app: 'other' } } });
  await app.event('DriftRepaired', /Service/);
  await app.ready(1);
  expect((await app.events()).filter((reason) => reason.startsWith('Drift'))).toEqual(['DriftRepaired']);
}

describe.concurrent('drift detection and repair', () => {
  test('drift is repaired in any namespace without running helm, and fields that others added are kept', async () => {
    const elsewhere = await fixture.cluster.namespace();
    const otherNamespace = objectsIn(fixture.cluster, elsewhere);
    const extraObjects = [clusterRole(fixture.namespace), configMap('far', { namespace: elsewhere })];
    const app = await fixture.apply(
      'edited',
      { workload: true, password: 'sesame-open', extraObjects },
      { kind: 'Untouched' },
    );
    await app.ready(1);

    const container = { name: 'app', image: 'example.test/other:1', env: [{ name: 'ADDED', value: 'x' }] };
    await fixture.patch('Deployment', 'edited', {
      spec: { replicas: 3, template: { spec: { containers: [container] } } },
    });
    expect(await app.event('DriftRepaired', /Deployment/)).toBe(
      'Repaired Deployment edited: /spec/replicas, /spec/template/spec/containers/0/image, changed by chartwright',
    );
    const { spec } = await fixture.get('Deployment', 'edited');
    expect(spec.replicas).toBe(1);
    expect(spec.template.spec.containers[0].env.map(({ name }) => name).sort()).toEqual(['ADDED', 'GREETING']);

    await fixture.patch('Secret', 'edited', { stringData: { password: 'changed' } });
    await fixture.patch('ClusterRole', fixture.namespace, { rules: [] });
    await otherNamespace.delete('ConfigMap', 'far');
    await fixture.patch('ConfigMap', 'edited', { metadata: { labels: { 'app.kubernetes.io/managed-by': null } } });
    expect(await app.event('DriftRepaired', /Secret/)).toBe(
      'Repaired Secret edited: /data/password, changed by chartwright',
    );
    await app.event('DriftRepaired', /ClusterRole/);
    await app.event('DriftRepaired', /ConfigMap far: deleted/);
    await app.event('DriftRepaired', /ConfigMap edited: .*managed-by/);
    expect(atob((await fixture.get('Secret', 'edited')).data.password)).toBe('sesame-open');
    expect((await fixture.get('ClusterRole', fixture.namespace)).rules).toHaveLength(1);
    expect((await otherNamespace.get('ConfigMap', 'far')).data).toEqual({ a: 'b' });
    await app.ready(1);
    const upgrades = () => countOf(operator, 'chartwright_actions_total', 'kind="Untouched",action="upgrade"');
    expect(await upgrades()).toBe(0);

    await app.edit({ greeting: 'helm still owns what was made again' });
    await app.ready(2);
    await eventually(async () => expect(await upgrades()).toBe(1));
    await app.delete();
  });

  test('defaults, normalized quantities, stringData, sidecars and autoscaled replicas do not count as drift', async () => {
    const app = await fixture.apply('tolerant', { workload: true, claim: true, password: 'sesame-open' });
    await app.ready(1);
    const scaleTargetRef = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'tolerant' };
    await fixture.create('HorizontalPodAutoscaler', {
      metadata: { name: 'tolerant' },
      spec: { scaleTargetRef, maxReplicas: 5 },
    });
    const containers = [{ name: 'sidecar', image: 'example.test/sidecar:1' }];
    await fixture.patch('Deployment', 'tolerant', { spec: { replicas: 2, template: { spec: { containers } } } });
    await fixture.patch('ConfigMap', 'tolerant', { metadata: { labels: { team: 'a' } }, data: { added: 'x' } });
    await expectNoDriftSoFar(app);
    expect((await fixture.get('Deployment', 'tolerant')).spec.replicas).toBe(2);
  });

  test('changes made by a mutating webhook do not count as drift', async () => {
    const tls = await selfSignedCertificate();
    const patch = btoa(JSON.stringify([{ op: 'add', path: '/data/a', value: 'mutated' }]));
    const { url } = await serve(async (incoming, outgoing) => {
      const { request, ...review } = await new Response(incoming).json();
      const response = { uid: request.uid, allowed: true, patchType: 'JSONPatch', patch };
      outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
    }, tls);
    const { client } = fixture.cluster;
    const hooks = '/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations';
    const labels = { mutate: fixture.namespace };
    const webhook = {
      name: fixture.group,
      clientConfig: { url, caBundle: btoa(tls.cert) },
      objectSelector: { matchLabels: labels },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE', 'UPDATE'] }],
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
    };
    await client.create(hooks, { metadata: { name: fixture.group }, webhooks: [webhook] });
    afterFile(() => client.delete(`${hooks}/${fixture.group}`));
    const probe = configMap(undefined, { generateName: 'probe-', labels });
    await until(async () => (await fixture.create('ConfigMap', probe)).data.a === 'mutated');

    const app = await fixture.apply('mutated', { extraObjects: [configMap('mutated-extra', { labels })] });
    await app.ready(1);
    await fixture.patch('ConfigMap', 'mutated-extra', { data: { a: 'by hand', added: 'x' } });
    await expectNoDriftSoFar(app);
  });

  test('an empty value in a Secret that a workload fills in does not count as drift', async () => {
    const data = { 'tls.crt': '', 'tls.key': '' };
    const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'filled' }, type: 'kubernetes.io/tls', data };
    const app = await fixture.apply('filled', { extraObjects: [secret] });
    await app.ready(1);
    await fixture.patch('Secret', 'filled', { stringData: { 'tls.crt': 'issued' } });
    await expectNoDriftSoFar(app);
    expect(atob((await fixture.get('Secret', 'filled')).data['tls.crt'])).toBe('issued');
  });

  test('a value that a helm process writes without a new revision is repaired', async () => {
    const app = await fixture.apply('overwritten');
    await app.ready(1);
    const path = `/api/v1/namespaces/${fixture.namespace}/configmaps/overwritten`;
    const { creationTimestamp } = (await fixture.cluster.client.get(path)).metadata;
    // The times in managedFields have whole seconds.
    await until(() => Date.now() >= Date.parse(creationTimestamp) + 1000);
    await fixture.cluster.client.patch(path, { data: { greeting: 'older' } }, { query: { fieldManager: 'helm' } });
    expect(await app.event('DriftRepaired')).toBe('Repaired ConfigMap overwritten: /data/greeting, changed by helm');
    expect((await fixture.get('ConfigMap', 'overwritten')).data.greeting).toBe('hello');
  });

  test('the removal of a finished Job does not count as drift', async () => {
    const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'once', image: 'example.test/job:1' }] } };
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'spent' }, spec: { template } };
    const app = await fixture.apply('spent', { extraObjects: [job] });
    await app.ready(1);
    await fixture.delete('Job', 'spent');
    await expectNoDriftSoFar(app);
    expect(await fixture.get('Job', 'spent')).toBeUndefined();
  });

  test('fields listed in drift.ignore do not count as drift', async () => {
    const app = await fixture.apply('ignored', {}, { kind: 'Ignoring' });
    await app.ready(1);
    await fixture.patch('ConfigMap', 'ignored', { data: { greeting: 'by hand' } });
    await expectNoDriftSoFar(app);
  });

  test('drift.mode report reports drift without repairing it, and drift.mode off does neither', async () => {
    const reporting = await fixture.apply('reported', {}, { kind: 'Reporting' });
    const driftOff = await fixture.apply('drift-off', {}, { kind: 'DriftOff' });
    await Promise.all([reporting.ready(1), driftOff.ready(1)]);
    for (const name of ['drift-off', 'reported'])
      await fixture.patch('ConfigMap', name, { data: { greeting: 'by hand' } });
    expect(await reporting.shows('Drifted', 'DriftDetected')).toBe(
      'ConfigMap reported: /data/greeting, changed by chartwright',
    );
    await fixture.delete('Service', 'drift-off');
    await driftOff.shows('Ready', 'Unhealthy', /Service drift-off does not exist/);
    expect(conditionOf(await driftOff.get(), 'Drifted')).toBeUndefined();
    for (const name of ['drift-off', 'reported'])
      expect((await fixture.get('ConfigMap', name)).data.greeting).toBe('by hand');
  });

  test('drift that keeps coming back is reported as DriftContested, and is repaired once it stops', async () => {
    const app = await fixture.apply('contested');
    await app.ready(1);
    await until(async () => {
      await fixture.patch('ConfigMap', 'contested', { data: { greeting: 'theirs' } });
      return conditionOf(await app.get(), 'Drifted')?.reason === 'DriftContested';
    });
    expect(await app.event('DriftContested')).toContain('drift.ignore');
    await app.waitFor((resource) => !conditionOf(resource, 'Drifted'));
    expect((await fixture.get('ConfigMap', 'contested')).data.greeting).toBe('hello');
  });

  test('a repair that the API server rejects is reported as DriftRepairFailed', async () => {
    const app = await fixture.apply('frozen');
    await app.ready(1);
    await fixture.patch('ConfigMap', 'frozen', { immutable: true, data: { greeting: 'for ever' } });
    expect(await app.shows('Drifted', 'DriftRepairFailed')).toContain('immutable');
    await fixture.delete('ConfigMap', 'frozen');
    await app.event('DriftRepaired', /deleted/);
  });
});
