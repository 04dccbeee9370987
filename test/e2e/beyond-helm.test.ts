// Cases in which plain Helm leaves the cluster wrong, or fails for good.

import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { job, liveUid, secret, statefulSet, DELETES_CLAIMS } from '../support/data.ts';
import { configMap, project } from '../support/project.ts';
import { eventually, tools, until } from '../support/tools.ts';

const hook = (events, policy?) => ({
  annotations: { 'helm.sh/hook': events, ...(policy && { 'helm.sh/hook-delete-policy': policy }) },
});
const withMetadata = (object, metadata) => ({ ...object, metadata: { ...object.metadata, ...metadata } });
const autoscaler = (name, kind = 'Deployment') => ({
  apiVersion: 'autoscaling/v2',
  kind: 'HorizontalPodAutoscaler',
  metadata: { name },
  spec: { maxReplicas: 20, scaleTargetRef: { apiVersion: 'apps/v1', kind, name } },
});

describe.concurrent.for([
  ['helm3', {}],
  ['helm4', { serverSideApply: true }],
])('under %s with %j', ([helm, settings]) => {
  let fixture;
  beforeAll(async () => {
    const drift = { ignore: [{ kind: 'ConfigMap', name: 'scaled', paths: ['/data/greeting'] }] };
    // A retry of a failed hook would add revisions while a test is about to correct it.
    fixture = await project({ App: { ...settings, drift, retries: 0 } });
    await fixture.start({ helm: tools[helm] });
  });

  test('a key that leaves stringData and a port that shares its number go, and nothing else does', async () => {
    const ports = [
      { name: 'tcp', port: 53 },
      { name: 'udp', port: 53, protocol: 'UDP' },
    ];
    const objects = (keys, ports) => ({
      extraObjects: [
        secret('dns', keys),
        { apiVersion: 'v1', kind: 'Service', metadata: { name: 'dns' }, spec: { ports } },
      ],
    });
    const app = await fixture.apply('dropped', objects({ old: 'a', kept: 'b' }, ports));
    await app.ready(1);
    await fixture.cluster.kubectl(['patch', '-n', fixture.namespace, 'secret/dns', '-p', 'stringData: { theirs: c }']);
    await app.replaceSpec(objects({ kept: 'b' }, ports.slice(0, 1)));
    await app.ready(2);
    expect(Object.keys((await fixture.get('Secret', 'dns')).data)).toEqual(['kept', 'theirs']);
    expect((await fixture.get('Service', 'dns')).spec.ports).toMatchObject([{ name: 'tcp', protocol: 'TCP' }]);
  });

  test('upgrades and rollbacks leave replicas to an autoscaler, and ignored fields to whoever changed them', async () => {
    const set = statefulSet('scaled', DELETES_CLAIMS);
    const app = await fixture.apply('scaled', { workload: true, extraObjects: [autoscaler('scaled'), set] });
    await app.ready(1);
    await fixture.create('HorizontalPodAutoscaler', {
      ...autoscaler('scaled', 'StatefulSet'),
      // As KEDA copies them from the chart's ScaledObject.
      metadata: {
        name: 'theirs',
        annotations: { 'meta.helm.sh/release-name': 'scaled', 'meta.helm.sh/release-namespace': fixture.namespace },
      },
    });
    for (const kind of ['Deployment', 'StatefulSet']) await fixture.patch(kind, 'scaled', { spec: { replicas: 2 } });
    await fixture.cluster.kubectl(['patch', '-n', fixture.namespace, 'cm/scaled', '-p', 'data: { greeting: theirs }']);
    const state = async () => [
      (await fixture.get('Deployment', 'scaled')).spec.replicas,
      (await fixture.get('StatefulSet', 'scaled')).spec.replicas,
      (await fixture.get('ConfigMap', 'scaled')).data.greeting,
    ];
    await app.edit({ greeting: 'ours' });
    await app.ready(2);
    expect(await state()).toEqual([2, 2, 'theirs']);
    await app.annotate({ 'rollback-to': '1' });
    await app.shows('Waiting', 'HeldAtRevision');
    expect(await state()).toEqual([2, 2, 'theirs']);

    await app.patch({ metadata: { annotations: null }, spec: { extraObjects: [set] } });
    await app.ready(4);
    expect(await state()).toEqual([1, 2, 'theirs']);
  });

  test('a pod template loses what the API server has derived from an earlier revision', async () => {
    const deployment = (image, more) => {
      const labels = { app: 'derived' };
      const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image }], ...more } };
      const spec = { replicas: 0, selector: { matchLabels: labels }, template };
      return { extraObjects: [{ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'derived' }, spec }] };
    };
    const app = await fixture.apply('derived', deployment('example.test/app', { serviceAccountName: 'old' }));
    await app.ready(1);
    await app.edit(deployment('example.test/app:1', {}));
    await app.ready(2);
    const pod = (await fixture.get('Deployment', 'derived')).spec.template.spec;
    expect([pod.serviceAccountName, pod.containers[0].imagePullPolicy]).toEqual([undefined, 'IfNotPresent']);
  });

  test('a variable whose source was swapped by hand is repaired, and the event says by whom', async () => {
    const app = await fixture.apply('swapped', { workload: true, replicas: 0 });
    await app.ready(1);
    const value = { name: 'GREETING', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } };
    const patch = [{ op: 'replace', path: '/spec/template/spec/containers/0/env/0', value }];
    const target = ['-n', fixture.namespace, 'deployment/swapped'];
    await fixture.cluster.kubectl(['patch', ...target, '--type=json', '-p', JSON.stringify(patch)]);
    await app.event('DriftRepaired', /env\/0\/valueFrom.*, changed by kubectl-patch$/);
    const { spec } = await fixture.get('Deployment', 'swapped');
    expect(spec.template.spec.containers[0].env).toEqual([{ name: 'GREETING', value: 'hello' }]);
  });

  test('a failed hook that its delete policy has left makes way for the corrected one, and a Secret keeps its keys', async () => {
    const migration = (outcome) => {
      const made = withMetadata(job('migration', 'example.test/job:1'), hook('pre-upgrade', 'hook-succeeded'));
      const metadata = { annotations: outcome && { 'sandbox.chartwright.io/outcome': outcome } };
      const keys = withMetadata(secret('keys', { own: outcome ?? 'corrected' }), hook('pre-upgrade', 'hook-failed'));
      return {
        extraObjects: [{ ...made, spec: { backoffLimit: 0, template: { ...made.spec.template, metadata } } }, keys],
      };
    };
    const app = await fixture.apply('hooked', {});
    await app.ready(1);
    await app.edit(migration('Failed'));
    await app.shows('Ready', 'UpgradeError', /rolled back/);
    await liveUid(fixture, 'Job', 'migration');
    await fixture.patch('Secret', 'keys', { stringData: { added: 'by a Job' } });
    await app.edit(migration(undefined));
    await app.ready(4);
    expect((await fixture.get('Secret', 'keys')).data).toEqual({ own: btoa('corrected'), added: btoa('by a Job') });
  });

  test('an object moves from the hooks to the manifest and back, and a hook goes unless it may be meant to stay', async () => {
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'mover' } };
    const always = hook('pre-install,pre-upgrade');
    const others = [
      configMap('obsolete', always),
      configMap('still-named', always),
      configMap('installed-once', hook('pre-install')),
      withMetadata(secret('created-once', { key: 'a' }), always),
    ];
    const app = await fixture.apply('moved', { extraObjects: [withMetadata(account, always), ...others] });
    await app.ready(1);
    await app.edit({ extraObjects: [account], greeting: 'still-named' });
    await app.ready(2);
    expect((await fixture.get('ServiceAccount', 'mover')).metadata.annotations).not.toHaveProperty(['helm.sh/hook']);
    const live = await Promise.all(others.map(({ kind, metadata }) => fixture.get(kind, metadata.name)));
    expect(live.map(Boolean)).toEqual([false, true, true, true]);
    await app.edit({ extraObjects: [withMetadata(account, always)] });
    await app.ready(3);
    expect((await fixture.get('ServiceAccount', 'mover')).metadata).toMatchObject(always);

    await app.edit({
      extraObjects: [configMap('of-a-failure', always, { old: 'a' })],
      hooks: { 'post-upgrade': 'Failed' },
    });
    await app.shows('Ready', 'UpgradeError', /rolled back/);
    await app.edit({ extraObjects: [configMap('of-a-failure')], hooks: null });
    await app.ready();
    const { metadata, data } = await fixture.get('ConfigMap', 'of-a-failure');
    expect([metadata.annotations['helm.sh/hook'], data]).toEqual([undefined, { a: 'b' }]);
  });
});

describe.concurrent('with a second kind', () => {
  let fixture, late;
  beforeAll(async () => {
    fixture = await project({ App: {} });
    late = `${fixture.namespace}-late`;
    await fixture.writeWatches({ App: { allowNamespaces: [late], timeout: '3s', retries: 0 } });
    await fixture.installCrd('Widget');
    const template = `{{- if and .Values.optional (.Capabilities.APIVersions.Has "${fixture.group}/v1/Gadget") }}
{ apiVersion: ${fixture.group}/v1, kind: Gadget, metadata: { name: optional } }
{{- end }}`;
    await writeFile(path.join(fixture.chart, 'templates/optional.yaml'), template);
    await fixture.start({ helm: tools.helm4 });
  });

  test('a controller stays until its custom objects are gone, however long they take', async () => {
    const widget = {
      apiVersion: `${fixture.group}/v1`,
      kind: 'Widget',
      metadata: { name: 'held', finalizers: ['example.test/controller'] },
    };
    const app = await fixture.apply('controller', { workload: true, extraObjects: [widget] });
    await app.ready(1);
    await app.startDeleting();
    await app.shows('Ready', 'Uninstalling', /Widget held, which has the finalizer example.test\/controller/);
    await liveUid(fixture, 'Deployment', 'controller');
    await fixture.resource('held', { kind: 'Widget' }).patch({ metadata: { finalizers: null } });
    await app.gone();
    expect(await fixture.get('Deployment', 'controller')).toBeUndefined();
  });

  test('the retry annotation renders again, and upgrades only if more than random fields differ', async () => {
    const app = await fixture.apply('capable', {
      optional: true,
      extraObjects: [secret('drawn', { key: 'a' })],
      random: true,
    });
    await app.ready(1);
    // The chart renders whether its Secret exists, which is so from the first upgrade on.
    await app.edit({ greeting: 'again' });
    await app.ready(2);
    await app.annotate({ retry: '1' });
    await app.event('RenderedAgain', /the same as revision 2/);
    await fixture.installCrd('Gadget');
    await app.annotate({ retry: '2' });
    await app.ready(3);
    await until(() => fixture.resource('optional', { kind: 'Gadget' }).get());
    await eventually(async () => expect((await app.get()).status.lastHandledRetry).toBe('2'));
  });

  test('a release waits, without a revision, for a namespace that is created late', async () => {
    const app = await fixture.apply('early', { extraObjects: [configMap('there', { namespace: late })] });
    await app.shows('Ready', 'InstallError', /namespaces ".*-late" not found/);
    expect(await app.revisions()).toEqual([]);
    await fixture.cluster.client.create('/api/v1/namespaces', { metadata: { name: late } });
    await app.ready(1);
  });
});
