import { expect, test } from 'vitest';
import { afterReconciles, conditionOf, countOf, project, WORKBENCH } from '../support/project.ts';
import { LONG_TIMEOUT, repositoryProject } from '../support/repository-project.ts';
import { eventually, until } from '../support/tools.ts';

test('20 releases roll, a bad version halts after the first three, and a good one then reaches all', async () => {
  const { fixture, repository, publish, all, start, editWatch, on, releasesThatGot } = await repositoryProject({
    timeout: LONG_TIMEOUT,
    rollout: { maxConcurrent: 3 },
  });
  const first = await start();
  const apps = await Promise.all(Array.from({ length: 20 }, (_, index) => fixture.apply(`site-${index}`)));
  await on(apps, '1.0.0');
  publish('1.1.0');
  await on(apps, '1.1.0');

  publish('1.2.0', 'missing');
  await until(
    async () =>
      (await all()).filter((resource) => /ImagePullBackOff/.test(conditionOf(resource, 'Ready').message)).length === 3,
  );
  await editWatch({ timeout: '1s' });
  const halted = async () => {
    const resources = await all();
    expect(resources.map(({ status }) => status.deployedRelease.chartVersion)).toEqual(Array(20).fill('1.1.0'));
    expect(resources.map(({ status }) => status.rollout.state).sort()).toEqual([
      ...Array(3).fill('Failed'),
      ...Array(17).fill('Halted'),
    ]);
    expect(resources.filter((resource) => conditionOf(resource, 'Ready').status === 'True')).toHaveLength(17);
    for (const { spec, status } of await fixture.list('Deployment')) {
      expect([spec.template.spec.containers[0].image, status.replicas, status.availableReplicas]).toEqual([
        'example.test/app:1.1.0',
        1,
        1,
      ]);
    }
  };
  await eventually(halted);
  const failedNames = await releasesThatGot('1.2.0');
  expect(failedNames).toHaveLength(3);
  await apps[19].shows('Waiting', 'RolloutHalted', new RegExp(`halted at App ${fixture.namespace}/${failedNames[0]}`));
  await apps[19].event('RolloutHalted', new RegExp(failedNames[0]));
  expect(await countOf(first, 'chartwright_rollout_halted', `resource_name="${failedNames[0]}"`)).toBe(1);

  await first.kill();
  await editWatch({ timeout: LONG_TIMEOUT });
  const second = await start();
  await until(async () => (await countOf(second, 'chartwright_rollout_halted')) === 3);
  await afterReconciles(second, apps);
  await eventually(halted);
  expect(await releasesThatGot('1.2.0')).toEqual(failedNames);
  expect(await countOf(second, 'chartwright_actions_total')).toBe(0);

  publish('1.2.1');
  await on(apps, '1.2.1');
  expect(repository.downloads().filter((url) => url.includes('1.2.1'))).toHaveLength(1);
});

test.concurrent(
  'waves go in order, and paused, pinned and already unhealthy releases do not hold them up',
  async () => {
    const rollout = { maxConcurrent: '100%', waves: [{ matchLabels: { tier: 'canary' } }] };
    const { fixture, publish, start, on, releasesThatGot } = await repositoryProject({
      timeout: LONG_TIMEOUT,
      rollout,
    });
    const operator = await start();
    const labels = { tier: 'canary' };
    const [canary, main, paused, pinned, broken] = await Promise.all([
      fixture.apply('canary', {}, { labels }),
      fixture.apply('main'),
      fixture.apply('paused', {}, { labels }),
      fixture.apply('pinned', {}, { labels, annotations: { 'chart-version': '1.0.x' } }),
      fixture.apply('broken', { image: 'example.test/app:missing' }, { labels }),
    ]);
    await on([canary, main, paused, pinned], '1.0.0');
    await broken.shows('Ready', 'Progressing', /ImagePullBackOff/);
    await paused.annotate({ paused: 'true' });
    await paused.shows('Waiting', 'Paused');

    publish('1.1.0', 'missing');
    await canary.shows('Ready', 'Progressing', /ImagePullBackOff/);
    await main.shows('Waiting', 'RolloutWaiting');
    await afterReconciles(operator, main);
    expect(await releasesThatGot('1.1.0')).not.toContain('main');
    await canary.edit({ image: 'example.test/app:found' });
    await main.waitFor(({ status }) => status.deployedRelease.chartVersion === '1.1.0');
    expect(await releasesThatGot('1.1.0')).toEqual(['broken', 'canary', 'main']);
  },
);

test.concurrent('during a halt edits and new resources get the last good version, and a retry resumes', async () => {
  const { fixture, repository, start, on, editWatch, releasesThatGot } = await repositoryProject({
    timeout: LONG_TIMEOUT,
    rollout: {},
  });
  await start();
  const apps = await Promise.all(['a', 'b', 'c'].map((name) => fixture.apply(name)));
  await on(apps, '1.0.0');
  const template = `{{ if not (lookup "v1" "ConfigMap" .Release.Namespace "go-ahead") }}
apiVersion: v1
kind: Service
metadata: { name: refused }
spec: { ports: [{ port: 99999 }] }
{{ end }}`;
  repository.publish(WORKBENCH, { version: '1.1.0', files: { 'templates/gate.yaml': template } });
  const [failing, edited] = apps;
  await failing.shows('Stalled', 'RolloutHalted');

  await edited.edit({ greeting: 'hi' });
  await edited.ready(2);
  apps.push(await fixture.apply('d'));
  await on(apps.slice(1), '1.0.0');

  await failing.annotate({ paused: 'true' });
  await failing.shows('Waiting', 'Paused');
  await fixture.helm(['upgrade', 'b', WORKBENCH]);
  await edited.ready(4);
  expect(await releasesThatGot('1.1.0')).toEqual(['a']);
  await failing.annotate({ paused: null });

  await editWatch({ chartVersion: '1.0.0' });
  await on(apps, '1.0.0');
  await editWatch({ chartVersion: '1.1.0' });
  await failing.shows('Stalled', 'RolloutHalted');
  await fixture.create('ConfigMap', { metadata: { name: 'go-ahead' } });
  await failing.annotate({ retry: 'now' });
  await on(apps, '1.1.0');
});

test.concurrent("a bad edit of the watch's values halts too, and undoing it ends the halt", async () => {
  const fixture = await project({ App: { retries: 0, rollout: {} } });
  await fixture.start();
  const apps = await Promise.all(['a', 'b', 'c'].map((name) => fixture.apply(name)));
  await Promise.all(apps.map((app) => app.ready(1)));
  await fixture.writeWatches({ App: { retries: 0, rollout: {}, defaultValues: { port: 99999 } } });
  await apps[2].shows('Waiting', 'RolloutHalted');
  await apps[2].edit({ greeting: 'hi' });
  await apps[2].ready(2);
  await fixture.writeWatches({ App: { retries: 0, rollout: {} } });
  await Promise.all([apps[0].ready(3), apps[1].ready(1), apps[2].ready(2)]);
  for (const app of apps) await app.waitFor(({ status }) => !status.rollout && !status.rolloutFailure);
});

test.concurrent('an upgrade that a crash interrupted keeps its slot and its new volume claim', async () => {
  const { fixture, start, on, editWatch } = await repositoryProject({ timeout: LONG_TIMEOUT, rollout: {} });
  const operator = await start();
  const apps = await Promise.all(['a', 'b', 'c'].map((name) => fixture.apply(name)));
  await on(apps, '1.0.0');
  await editWatch({ defaultValues: { claim: true, hooks: { 'post-upgrade': 'Hang' } } });
  await until(() => fixture.get('Job', 'a-post-upgrade-2'));
  const claims = async () => (await fixture.list('PersistentVolumeClaim')).map(({ metadata }) => metadata.uid);
  const before = await claims();
  await operator.kill();
  const successor = await start();
  await until(() => fixture.get('Job', 'a-post-upgrade-3'));
  expect(await apps[0].revisions()).toEqual(['1 deployed', '2 failed', '3 pending-upgrade']);
  expect(await claims()).toEqual(before);
  expect(before).toHaveLength(1);
  await successor.stop();
});
