import { beforeAll, expect, test } from 'vitest';
import { project } from '../support/project.ts';
import { until } from '../support/tools.ts';

let site;
beforeAll(async () => {
  const outputs = {
    address: { kind: 'Service', path: 'spec.clusterIP' },
    team: { kind: 'ConfigMap', name: '{release}', path: 'metadata.labels.team' },
  };
  site = await project({ App: { outputs }, Store: {} });
  await site.installCrd('Foreign');
  await site.start({ args: ['--reconcile-period', '1h'] });
});
const dependingOn = (names) => ({ annotations: { 'depends-on': names } });

test.concurrent(
  'an install or upgrade waits until its dependencies are Ready at their current generation',
  async () => {
    const app = await site.apply('waiter', {}, dependingOn(`Store/waited, foreign.${site.group}/waited`));
    await app.shows('Ready', 'DependencyNotReady', /Store\/waited, which does not exist/);
    const foreign = await site.apply('waited', { size: 1 }, { kind: 'Foreign' });
    const markReady = (observedGeneration) =>
      site.cluster.client.patch(`${foreign.url}/status`, {
        status: { observedGeneration, conditions: [{ type: 'Ready', status: 'True' }] },
      });
    await site.apply('waited', {}, { kind: 'Store' });
    await app.shows('Ready', 'DependencyNotReady', /foreign.*which is not Ready/);
    await markReady(1);
    await app.ready(1);

    await foreign.edit({ size: 2 });
    const witness = await site.apply('witness', {}, dependingOn(`Foreign.${site.group}/waited, Store/absent`));
    await witness.shows('Ready', 'DependencyNotReady', /Foreign.*which is not Ready/);
    await app.ready(1);
    await app.edit({ greeting: 'hi' });
    await app.shows('Ready', 'DependencyNotReady');
    await markReady(2);
    await app.ready(2);
  },
);

test.concurrent('a cycle is reported with its path, and can be deleted', async () => {
  const apps = await Promise.all([
    site.apply('hen', {}, dependingOn('App/egg')),
    site.apply('egg', {}, dependingOn('App/hen')),
  ]);
  expect(await apps[0].shows('Stalled', 'DependencyCycle')).toContain('App/hen -> App/egg -> App/hen');
  await Promise.all(apps.map((app) => app.delete()));
});

test.concurrent('dependants are uninstalled first when both are deleted, and hold nothing up otherwise', async () => {
  const [store, lone] = await Promise.all(['base', 'lone'].map((name) => site.apply(name, {}, { kind: 'Store' })));
  const app = await site.apply('top', { hooks: { 'pre-delete': 'Hang' } }, dependingOn('Store/base,Store/lone'));
  await app.ready(1);
  await lone.delete();

  await app.startDeleting();
  await store.startDeleting();
  await store.shows('Ready', 'DependantsRemain', /App\/top/);
  expect(await store.revisions()).toEqual(['1 deployed']);
  await site.steerPods('hook-of=top', null);
  await Promise.all([app.gone(), store.gone()]);
});

test.concurrent("outputs follow the release's objects", async () => {
  const app = await site.apply('shown');
  const { status } = await app.ready(1);
  expect(status.outputs).toEqual({ address: (await site.get('Service', 'shown')).spec.clusterIP });
  await site.patch('ConfigMap', 'shown', { metadata: { labels: { team: 'blue' } } });
  await until(async () => (await app.get()).status.outputs.team === 'blue');
});
