import { gunzipSync, gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from 'vitest';
import { startApiProxy } from '../support/api-proxy.ts';
import { afterReconciles, conditionOf, configMap, crdFor, project } from '../support/project.ts';
import { writeFiles } from '../support/repository.ts';
import { cases, eventually, tools, until } from '../support/tools.ts';

const recordName = (release, revision) => `sh.helm.release.v1.${release}.v${revision}`;
const recordData = (text) => ({ data: { release: btoa(gzipSync(text).toString('base64')) } });

describe.concurrent.for(cases(['helm4'], ['helm3']))('release records under %s', (helm) => {
  let fixture;
  beforeAll(async () => {
    fixture = await project({ App: {}, Short: { maxHistory: 3 } });
    await fixture.start({ helm: tools[helm] });
  });

  test('the record of an install is taken from helm, and gives the same status as the stored one', async () => {
    const own = await project({ App: { statusManifest: true } });
    const proxy = await startApiProxy(own.cluster);
    let reads = 0;
    proxy.onRequest = ({ pathname }, _, { headers }) => {
      if (headers['user-agent'] === 'chartwright' && pathname.endsWith(recordName('printed', 1))) reads++;
    };
    const options = { helm: tools[helm], kubeconfig: proxy.kubeconfig, args: ['--reconcile-period', '1s'] };
    const first = await own.start(options);
    const app = await own.apply('printed', { greeting: 'grüß <dich> & "euch"' });
    await app.ready(1);
    await afterReconciles(first, app);
    const { status } = await app.get();
    expect(status.deployedRelease.manifest).toContain('grüß');
    expect(reads).toBe(0);

    await first.stop();
    await afterReconciles(await own.start(options), app);
    expect(reads).toBeGreaterThan(0);
    expect((await app.get()).status).toEqual(status);
  });

  test('a record that names a removed API version is rewritten, and the upgrade goes on', async () => {
    const policy = {
      apiVersion: 'policy/v1',
      kind: 'PodDisruptionBudget',
      metadata: { name: 'old-api' },
      spec: { maxUnavailable: 1 },
    };
    const path = `/apis/policy/v1/namespaces/${fixture.namespace}/poddisruptionbudgets/old-api`;
    const app = await fixture.apply('old-api', { extraObjects: [policy] });
    await app.ready(1);
    const { uid } = (await fixture.cluster.client.get(path)).metadata;
    const { data } = await fixture.get('Secret', recordName('old-api', 1));
    const text = gunzipSync(Buffer.from(atob(data.release), 'base64')).toString();
    await fixture.patch('Secret', recordName('old-api', 1), recordData(text.replaceAll('policy/v1', 'policy/v1beta1')));

    await app.edit({ greeting: 'hi' });
    await app.ready(2);
    expect(await app.event('RemovedApiReplaced')).toContain('policy/v1beta1 is now named as policy/v1');
    expect((await fixture.cluster.client.get(path)).metadata.uid).toBe(uid);
  });

  test.for([
    ['null', recordData('null'), /cannot be read/],
    ['empty', recordData('{}'), /cannot be read/],
    ['label', { metadata: { labels: { version: 'one' } } }, /"version" .* is not a number/],
  ])('a damaged record is reported, and does not block deletion (%s)', async ([name, damage, pattern]) => {
    const app = await fixture.apply(`damaged-${name}`);
    await app.ready(1);
    await fixture.patch('Secret', recordName(app.name, 1), damage);
    const reported = () => app.waitFor((resource) => pattern.test(conditionOf(resource, 'Ready').message), pattern);
    // If the operator saw the edit first, helm would upgrade the release and so put the label right.
    if (name === 'label') await reported();
    await app.edit({ greeting: 'hi' });
    await reported();
    await app.delete();
    expect([await app.revisions(), await fixture.get('ConfigMap', app.name)]).toEqual([[], undefined]);
  });

  test('failed tries push no good revision out of the history, and history names the rollbacks', async () => {
    const app = await fixture.apply('short', {}, { kind: 'Short' });
    await app.ready(1);
    await app.edit({ greeting: 'second' });
    await app.ready(2);
    for (const port of [99998, 99999]) {
      await app.edit({ port });
      await app.shows('Ready', 'UpgradeError', new RegExp(`rolled back.*${port}`));
    }
    await eventually(async () =>
      expect(await app.revisions()).toEqual(['1 superseded', '2 superseded', '5 failed', '6 deployed']),
    );
    expect((await app.get()).status.history[0]).toMatchObject({ revision: 6, action: 'rollback' });
  });
});

test.concurrent('an upgrade that is rolled back as unhealthy is not tried again until retry is set', async () => {
  const fixture = await project({ App: { rollbackOnUnhealthy: true, timeout: '3s' } });
  await fixture.start();
  const app = await fixture.apply('app', { workload: true });
  await app.ready(1);
  await app.edit({ image: 'example.test/app:x-missing' });
  await app.shows('Stalled', 'RetriesExhausted', /one try/);
  await app.shows('Ready', 'UpgradeError', /rolled back to revision 1, which is healthy/);
  expect(await app.revisions()).toEqual(['1 superseded', '2 superseded', '3 deployed']);
  await app.annotate({ retry: 'again' });
  await until(async () => (await app.revisions()).includes('5 deployed'));
});

test.concurrent("a frozen leader's helm changes nothing once it goes on, so the newest spec wins", async () => {
  const fixture = await project({ App: {} });
  const args = ['--leader-elect', '--leader-election-id=frozen', `--leader-election-namespace=${fixture.namespace}`];
  const frozen = await fixture.start({ args });
  const app = await fixture.apply('app');
  await app.ready(1);
  await app.edit({ greeting: 'older', hooks: { 'pre-upgrade': 'Hang' } });
  await until(() => fixture.get('Job', 'app-pre-upgrade-2'));
  process.kill(frozen.pid, 'SIGSTOP');
  await app.replaceSpec({ greeting: 'newest' });
  await fixture.start({ args });
  await app.ready(4);
  const revisions = await app.revisions();

  await fixture.steerPods('hook-of=app', null);
  await until(async () => (await fixture.get('Job', 'app-pre-upgrade-2')).status.succeeded);
  expect(await frozen.signal('SIGCONT')).toBe(1);
  expect((await fixture.get('ConfigMap', 'app')).data.greeting).toBe('newest');
  expect(await app.revisions()).toEqual(revisions);
  expect(revisions.filter((revision) => revision.endsWith('deployed'))).toEqual(['4 deployed']);
});

test.concurrent(
  'the objects of a failed revision are removed, also if the operator was killed during the next upgrade',
  async () => {
    const fixture = await project({ App: { rollbackOnFailure: false } });
    const first = await fixture.start();
    const app = await fixture.apply('app');
    await app.ready(1);
    await app.edit({ port: 99999, extraObjects: [configMap('leftover')] });
    await app.shows('Ready', 'UpgradeError');
    await app.replaceSpec({ hooks: { 'post-upgrade': 'Hang' } });
    await until(async () => (await fixture.list('Job')).length > 0);
    await first.kill();
    expect(await fixture.get('ConfigMap', 'leftover')).toBeDefined();

    await app.replaceSpec({ greeting: 'hi' });
    await fixture.start();
    await app.ready();
    expect(await fixture.get('ConfigMap', 'leftover')).toBeUndefined();
  },
);

test.concurrent('conditions that another controller adds while the operator writes status are kept', async () => {
  const fixture = await project({ App: {} });
  await fixture.start();
  const app = await fixture.apply('app');
  await app.ready(1);
  const types = [];
  for (const revision of [2, 3, 4]) {
    await app.edit({ greeting: `revision ${revision}` });
    const addCondition = async () => {
      const value = { type: `Theirs${types.length}`, status: 'True' };
      const patch = [{ op: 'add', path: '/status/conditions/-', value }];
      const written = await fixture.cluster.client.patch(`${app.url}/status`, patch, { type: 'json' });
      types.push(value.type);
      return written.status.deployedRelease.revision === revision;
    };
    await until(addCondition, { interval: 20 });
  }
  const resource = await app.ready(4);
  expect(types.filter((type) => !conditionOf(resource, type))).toEqual([]);
});

test.concurrent('with serverSideApply, an install creates missing CRDs and leaves existing ones alone', async () => {
  const fixture = await project({ App: { serverSideApply: true } });
  const [existing, missing] = ['Existing', 'Missing'].map((kind) => crdFor(fixture.group, kind));
  const labelled = (version) => ({ ...existing, metadata: { ...existing.metadata, labels: { version } } });
  await fixture.create('CustomResourceDefinition', labelled('newer'));
  writeFiles(fixture.chart, {
    'crds/existing.yaml': JSON.stringify(labelled('older')),
    'crds/missing.yaml': JSON.stringify(missing),
  });
  await fixture.start({ helm: tools.helm4 });
  await (await fixture.apply('app')).ready(1);
  expect((await fixture.get('CustomResourceDefinition', existing.metadata.name)).metadata.labels).toEqual({
    version: 'newer',
  });
  expect(await fixture.get('CustomResourceDefinition', missing.metadata.name)).toBeDefined();
});

test.concurrent('rollback-to a revision that was itself a rollback makes one revision and stays there', async () => {
  const fixture = await project({ App: { maxHistory: 4 } });
  const operator = await fixture.start({ args: ['--reconcile-period', '1s'] });
  const app = await fixture.apply('app');
  await app.ready(1);
  await app.edit({ port: 99999 });
  await app.shows('Stalled', 'RetriesExhausted');
  await app.replaceSpec({ greeting: 'later' });
  await app.ready(4);
  await app.annotate({ 'rollback-to': '3' });
  await app.shows('Waiting', 'HeldAtRevision');
  await afterReconciles(operator, app);
  expect(await app.revisions()).toEqual(['1 superseded', '3 superseded', '4 superseded', '5 deployed']);
  expect((await fixture.get('ConfigMap', 'app')).data.greeting).toBe('hello');
});
