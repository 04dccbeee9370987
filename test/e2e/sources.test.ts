import { rm } from 'node:fs/promises';
import path from 'node:path';
import { expect, test } from 'vitest';
import { projectVolume } from '../support/config-map-volume.ts';
import { afterReconciles, countOf, crdFor, project, WORKBENCH } from '../support/project.ts';
import { REGISTRY_LOGIN, registryMissing, startRegistry } from '../support/registry.ts';
import { startRepository, writeFiles } from '../support/repository.ts';
import { tempFolder, tools, until } from '../support/tools.ts';

const versionOf = (resource) => resource.status.deployedRelease.chartVersion;

async function projectWithRepository(...versions) {
  const repository = await startRepository();
  for (const version of versions) repository.publish(WORKBENCH, { version });
  const watch = { chart: 'workbench', repository: repository.url, chartVersion: '^1', chartPollPeriod: '200ms' };
  return { repository, watch, fixture: await project({ App: watch }) };
}

test.concurrent(
  "a pinned version must be in the watch's range, and only an edit of the watch causes a downgrade",
  async () => {
    const { fixture, watch, repository } = await projectWithRepository('1.0.0', '1.1.0', '2.0.0');
    const operator = await fixture.start({ args: ['--reconcile-period', '1s'] });
    const unpinned = await fixture.apply('unpinned');
    const pinned = await fixture.apply('pinned', {}, { annotations: { 'chart-version': '1.0.0' } });
    expect([versionOf(await unpinned.ready(1)), versionOf(await pinned.ready(1))]).toEqual(['1.1.0', '1.0.0']);
    for (const pin of ['2.0.0', 'oci://elsewhere.example.test/chart']) {
      await pinned.annotate({ 'chart-version': pin });
      await pinned.shows('Stalled', 'InvalidAnnotation', new RegExp(pin));
    }
    expect(await pinned.revisions()).toEqual(['1 deployed']);

    repository.withdraw('workbench', '1.1.0');
    const polls = repository.requests.length;
    await until(() => repository.requests.length > polls + 2);
    await afterReconciles(operator, [unpinned, pinned]);
    await unpinned.edit({ greeting: 'hi' });
    expect(versionOf(await unpinned.ready(2))).toBe('1.1.0');
    await fixture.writeWatches({ App: { ...watch, chartVersion: '1.0.0' } });
    expect(versionOf(await unpinned.ready(3))).toBe('1.0.0');
  },
);

test.concurrent(
  'an operator that may not store charts says so once, and does all that needs no chart while the repository is down',
  async () => {
    const { fixture, repository } = await projectWithRepository('1.0.0');
    // The operator's own namespace is another one, in which it has no rights.
    const home = await fixture.cluster.namespace();
    await fixture.create('Role', {
      metadata: { name: 'all' },
      rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
    });
    await fixture.create('RoleBinding', {
      metadata: { name: 'all' },
      roleRef: { kind: 'Role', name: 'all' },
      subjects: [{ kind: 'ServiceAccount', name: 'default', namespace: home }],
    });
    const kubeconfig = await fixture.cluster.kubeconfigFor(home, 'default');
    const first = await fixture.start({ kubeconfig });
    const [kept, deleted] = await Promise.all([fixture.apply('kept', { workload: true }), fixture.apply('deleted')]);
    await Promise.all([kept.ready(1), deleted.ready(1)]);
    await first.stop();
    const warnings = first.logs.filter(({ level }) => level === 'warn' || level === 'error');
    expect(warnings.map(({ msg }) => msg)).toEqual([expect.stringContaining('Cannot store the charts')]);
    repository.down = true;
    await fixture.start({ kubeconfig });

    expect(await kept.shows('Waiting', 'ChartUnavailable')).toContain('503');
    await kept.ready(1);
    await fixture.delete('ConfigMap', 'kept');
    await kept.event('DriftRepaired');
    await fixture.steerPods('app=kept', 'CrashLoopBackOff');
    await kept.shows('Ready', 'Unhealthy');
    await fixture.steerPods('app=kept', null);
    await deleted.delete();
    expect(await fixture.get('ConfigMap', 'deleted')).toBeUndefined();
    await kept.edit({ greeting: 'hi' });
    await kept.shows('Ready', 'ChartUnavailable');
    repository.down = false;
    await kept.ready(2);
  },
);

test
  .skipIf(registryMissing)
  .concurrent('a release is upgraded when a new version is pushed to a registry that requires a login', async () => {
    const registry = await startRegistry({ authenticated: true });
    await registry.publish(WORKBENCH, { version: '1.0.0' });
    const fixture = await project({
      App: { chart: registry.reference('workbench'), chartPollPeriod: '200ms', chartCredentials: 'login' },
    });
    await fixture.grant('operator', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
    await fixture.start({ kubeconfig: await fixture.cluster.kubeconfigFor(fixture.namespace, 'operator') });
    const app = await fixture.apply('pulled');
    await app.shows('Ready', 'ChartUnavailable', /Secret login does not exist/);
    await fixture.create('Secret', { metadata: { name: 'login' }, stringData: REGISTRY_LOGIN });
    await app.ready(1);
    await registry.publish(WORKBENCH, { version: '1.1.0+build.7' });
    expect(versionOf(await app.ready(2))).toBe('1.1.0+build.7');
  });

test.concurrent(
  'the watches file is reloaded from a ConfigMap volume, and an invalid edit or a removed watch harms no release',
  async () => {
    const fixture = await project({ App: {} });
    const volume = tempFolder();
    const mount = (text) => projectVolume(volume, { 'watches.yaml': text });
    const watchWith = (greeting) =>
      JSON.stringify([
        { group: fixture.group, version: 'v1', kind: 'App', chart: fixture.chart, fixedValues: { greeting } },
      ]);
    mount(watchWith('one'));
    const operator = await fixture.start({ watchesFile: path.join(volume, 'watches.yaml') });
    const app = await fixture.apply('reloaded');
    await app.ready(1);
    mount(watchWith('two'));
    await app.ready(2);

    mount(watchWith('three').slice(0, 60));
    await until(async () => /^chartwright_configuration_broken 1/m.test(await operator.metrics()));
    await app.edit({ port: 81 });
    await app.ready(3);
    expect((await fixture.get('ConfigMap', 'reloaded')).data.greeting).toBe('two');

    await fixture.editChart('templates/config.yaml', '{{- end }}', '{{- end');
    await until(async () => (await countOf(operator, 'chartwright_chart_source_failing')) === 1);
    await app.edit({ port: 82 });
    await app.ready(4);
    await fixture.editChart('templates/config.yaml', '{{- end\n', '{{- end }}\n');

    expect(await operator.metrics()).toContain('chartwright_queue_depth{');
    mount('[]');
    await until(async () => !(await operator.metrics()).includes('chartwright_queue_depth{'));
    expect(await app.revisions()).toContain('4 deployed');
    await rm(fixture.chart, { recursive: true });
    writeFiles(fixture.chart, { 'Chart.yaml': '{apiVersion: v2, name: other, version: 1.0.0}' });
    await app.startDeleting();
    mount(watchWith('two'));
    await app.gone();
    expect(await fixture.get('ConfigMap', 'reloaded')).toBeUndefined();
  },
);

test.concurrent.each(['helm3', 'helm4'])(
  "a chart's CRDs are created, updated or skipped as the crds key says, under %s",
  async (helm) => {
    const fixture = await project({ Creating: {}, Updating: {}, Skipping: {} });
    const charts = {};
    const write = (kind, thing, version) => {
      const crd = crdFor(fixture.group, thing);
      crd.spec.versions[0].name = version;
      if (version !== 'v1') crd.spec.versions.push({ ...crd.spec.versions[0], name: 'v1', storage: false });
      const template = `apiVersion: ${fixture.group}/${kind === 'Updating' ? version : 'v1'}\nkind: ${thing}\nmetadata: { name: one }`;
      const folder = writeFiles(tempFolder(), {
        'Chart.yaml': '{apiVersion: v2, name: things, version: 1.0.0}',
        'crds/thing.yaml': JSON.stringify(crd),
        ...(kind !== 'Skipping' && { 'templates/thing.yaml': template }),
      });
      charts[kind] = { chart: folder, crds: { Creating: 'create', Updating: 'update', Skipping: 'skip' }[kind] };
    };
    const things = { Creating: 'Ant', Updating: 'Bee', Skipping: 'Cat' };
    const publish = (version) => {
      for (const [kind, thing] of Object.entries(things)) write(kind, thing, version);
      return fixture.writeWatches(charts);
    };
    const served = () =>
      Promise.all(
        Object.values(things).map(async (thing) =>
          (
            await fixture.get('CustomResourceDefinition', `${thing.toLowerCase()}s.${fixture.group}`)
          )?.spec.versions.map(({ name }) => name),
        ),
      );

    await publish('v1');
    await fixture.start({ helm: tools[helm] });
    const apps = await Promise.all(Object.keys(things).map((kind) => fixture.apply(kind.toLowerCase(), {}, { kind })));
    await Promise.all(apps.map((app) => app.ready(1)));
    expect(await served()).toEqual([['v1'], ['v1'], undefined]);
    await publish('v2');
    await Promise.all(apps.map((app) => app.ready(2)));
    await Promise.all(apps.map((app) => app.delete()));
    expect(await served()).toEqual([['v1'], ['v2', 'v1'], undefined]);
  },
);
