import { beforeAll, expect, test } from 'vitest';
import { project } from '../support/project.ts';
import { until } from '../support/tools.ts';

let fixture;
beforeAll(async () => {
  const outputs = {
    address: { kind: 'Service', path: 'spec.clusterIP' },
    team: { kind: 'ConfigMap', name: '{release}', path: 'metadata.labels.team' },
  };
  fixture = await project({ App: { outputs }, Store: {} });
  await fixture.installCrd('Foreign');
  await fixture.start({ args: ['--reconcile-period', '1h'] });
});
const dependingOn = (names) => ({ annotations: { 'depends-on': names } });

test.concurrent(
  'an install or upgrade waits until its dependencies are Ready at their current generation',
  async () => {
    const app = await fixture.apply('waiter', {}, dependingOn(`Store/waited, foreign.${fixture.group}/waited`));
    await app.shows('Ready', 'DependencyNotReady', /Store\/waited, which does not exist/);
    const foreign = await fixture.apply('waited', { size: 1 }, { kind: 'Foreign' });
    const markReady = (observedGeneration) =>
      fixture.cluster.client.patch(`${foreign.url}/status`, {
        status: { observedGeneration, conditions: [{ type: 'Ready', status: 'True' }] },
      });
    await fixture.apply('waited', {}, { kind: 'Store' });
    await app.shows('Ready', 'DependencyNotReady', /foreign.*which is not Ready/);
    await markReady(1);
    await app.ready(1);

    await foreign.edit({ size: 2 });
    const control = await fixture.apply('control', {}, dependingOn(`Foreign.${fixture.group}/waited, Store/absent`));
    await control.shows('Ready', 'DependencyNotReady', /Foreign.*which is not Ready/);
    await app.ready(1);
    await app.edit({ greeting: 'hi' });
    await app.shows('Ready', 'DependencyNotReady');
    await markReady(2);
    await app.ready(2);
  },
);

test.concurrent('a dependency cycle is reported with its path, and its resources can still be deleted', async () => {
  const apps = await Promise.all([
    fixture.apply('first', {}, dependingOn('App/second')),
    fixture.apply('second', {}, dependingOn('App/first')),
  ]);
  expect(await apps[0].shows('Stalled', 'DependencyCycle')).toContain('App/first -> App/second -> App/first');
  await Promise.all(apps.map((app) => app.delete()));
});

test.concurrent(
  'a dependency waits for a dependant to be uninstalled only if the dependant is being deleted too',
  async () => {
    const [store, lone] = await Promise.all(['base', 'lone'].map((name) => fixture.apply(name, {}, { kind: 'Store' })));
    const app = await fixture.apply('top', { hooks: { 'pre-delete': 'Hang' } }, dependingOn('Store/base,Store/lone'));
    await app.ready(1);
    await lone.delete();

    await app.startDeleting();
    // The operator watches each kind on its own, so this shows that it knows of the first deletion.
    await until(() => fixture.get('Job', 'top-pre-delete-1'));
    await store.startDeleting();
    await store.shows('Ready', 'DependantsRemain', /App\/top/);
    expect(await store.revisions()).toEqual(['1 deployed']);
    await fixture.steerPods('hook-of=top', null);
    await Promise.all([app.gone(), store.gone()]);
  },
);

test.concurrent("status.outputs follows changes to the release's objects", async () => {
  const app = await fixture.apply('shown');
  const { status } = await app.ready(1);
  expect(status.outputs).toEqual({ address: (await fixture.get('Service', 'shown')).spec.clusterIP });
  await fixture.patch('ConfigMap', 'shown', { metadata: { labels: { team: 'blue' } } });
  await until(async () => (await app.get()).status.outputs.team === 'blue');
});
