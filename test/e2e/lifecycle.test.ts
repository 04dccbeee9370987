import { beforeAll, describe, expect, test } from 'vitest';
import { afterReconciles, conditionOf, project } from '../support/project.ts';
import { cases, eventually, tools, until } from '../support/tools.ts';

describe.each(cases(['helm4'], ['helm3']))('under %s', (helm) => {
  let fixture;
  beforeAll(async () => {
    fixture = await project({
      App: { retries: 1 },
      // With data protection, a bad change to a release with a claim would be refused before helm ran.
      Unchecked: { retries: 1, dataProtection: 'off' },
      Layered: {
        defaultValues: { echo: { low: 'default', shadowed: 'default', count: 3 } },
        fixedValues: { echo: { fixed: true, overridden: 'fixed' } },
        overrideValues: { 'echo.overridden': '$REGION-x' },
        maxHistory: 2,
      },
      ...(helm === 'helm4' && { Applied: { serverSideApply: true } }),
    });
    await fixture.start({ helm: tools[helm], env: { REGION: 'far-north' } });
  });
  const data = async (name) => (await fixture.get('ConfigMap', name)).data;
  const fieldOperations = async (name) =>
    (await fixture.get('ConfigMap', name)).metadata.managedFields.map(({ operation }) => operation);

  test.concurrent('a resource is installed, upgraded and uninstalled, and hooks run once for each change', async () => {
    const hooks = { 'pre-install': 'Succeed', 'pre-upgrade': 'Succeed' };
    const app = await fixture.apply('plain', { workload: true, hooks });
    const installed = await app.ready(1);
    expect(installed.metadata.finalizers).toEqual(['helm.sdk.operatorframework.io/uninstall-release']);
    expect(installed.status.deployedRelease).toEqual({
      name: 'plain',
      namespace: fixture.namespace,
      revision: 1,
      chart: 'workbench',
      chartVersion: '1.0.0',
      appVersion: '1.0',
    });
    expect(conditionOf(installed, 'Deployed')).toMatchObject({
      status: 'True',
      reason: 'InstallSuccessful',
      message: 'Notes for plain.\n',
    });
    expect(conditionOf(installed, 'Initialized').status).toBe('True');
    expect(await fieldOperations('plain')).toContain('Update');
    expect(await fieldOperations('plain')).not.toContain('Apply');

    const jobNames = async () => (await fixture.list('Job', 'hook-of=plain')).map(({ metadata }) => metadata.name);
    expect(await jobNames()).toEqual(['plain-pre-install-1']);

    await app.annotate({ 'example.test/note': 'no change of values' });
    await app.edit({ greeting: 'hi' });
    const upgraded = await app.ready(2);
    expect(conditionOf(upgraded, 'Deployed').reason).toBe('UpgradeSuccessful');
    expect(upgraded.status.history[0]).toMatchObject({
      revision: 2,
      action: 'upgrade',
      status: 'deployed',
      changed: ['greeting'],
    });
    expect((await data('plain')).greeting).toBe('hi');
    expect(await app.event('Upgraded')).toBe('Upgraded workbench 1.0.0 as revision 2; changed: greeting');
    expect(await jobNames()).toEqual(['plain-pre-upgrade-2']);
    expect((await fixture.get('Job', 'plain-pre-upgrade-2')).metadata.ownerReferences).toMatchObject([
      { name: 'plain' },
    ]);
    expect(JSON.parse(await fixture.helm(['history', 'plain', '-o', 'json'], { binary: tools[helm] }))).toHaveLength(2);

    await app.delete();
    expect(await app.revisions()).toEqual([]);
    expect(await fixture.get('Deployment', 'plain')).toBeUndefined();
    expect(await fixture.list('Job', 'hook-of=plain')).toEqual([]);
  });

  test.concurrent(
    "values reach the chart with their types intact, and removing them restores the chart's defaults",
    async () => {
      const echo = {
        big: 9007199254740993n,
        round: 2500000,
        below: -5,
        half: 0.5,
        word: 'on',
        octal: '010',
        removable: null,
        odd: 'a\u2028b,c=d\\',
      };
      const app = await fixture.apply('typed', {
        echo: { ...echo, list: [1000000, { deep: [2000000] }], map: { 'a.b,c[0]=\\': 3000000 } },
      });
      await app.ready(1);
      expect(await data('typed')).toEqual({
        greeting: 'hello',
        'echo.big': 'int64 9007199254740993',
        'echo.round': 'int64 2500000',
        'echo.below': 'int64 -5',
        'echo.half': 'float64 0.5',
        'echo.word': 'string on',
        'echo.octal': 'string 010',
        'echo.odd': 'string a\u2028b,c=d\\',
        'echo.list': 'slice [1000000 map[deep:[2000000]]]',
        'echo.map': 'map map[a.b,c[0]=\\:3000000]',
      });
      await app.replaceSpec({});
      await app.ready(2);
      expect(await data('typed')).toEqual({ greeting: 'hello', 'echo.removable': 'string default' });
      await app.patch({ spec: null });
      await app.ready(2);
      await (await fixture.apply('specless')).ready(1);
    },
  );

  test.concurrent(
    'the spec overrides defaultValues but not fixedValues or overrideValues, and maxHistory limits revisions',
    async () => {
      const app = await fixture.apply(
        'layered',
        { echo: { shadowed: 'spec', fixed: false, overridden: 'spec' } },
        { kind: 'Layered' },
      );
      await app.ready(1);
      expect(await data('layered')).toMatchObject({
        'echo.low': 'string default',
        'echo.count': 'int64 3',
        'echo.shadowed': 'string spec',
        'echo.fixed': 'bool true',
        'echo.overridden': 'string far-north-x',
      });
      expect(await app.event('OverrideValuesInUse')).toBe('watches.yaml overrides these chart values: echo.overridden');
      await app.edit({ echo: { fixed: 'still shadowed' } });
      await app.ready(1);
      for (const revision of [2, 3]) {
        await app.edit({ greeting: `take ${revision}` });
        await app.ready(revision);
      }
      expect(await app.revisions()).toEqual(['2 superseded', '3 deployed']);
    },
  );

  test.concurrent(
    'a failed upgrade is rolled back and retried until it stalls, and a fixed spec is applied immediately',
    async () => {
      const extraObjects = [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'failing-extra' } }];
      const app = await fixture.apply('failing', { claim: true, extraObjects }, { kind: 'Unchecked' });
      await app.ready(1);
      const volumeClaim = await fixture.get('PersistentVolumeClaim', 'failing');

      // The upgrade also removes an object from the manifest, which plain helm cannot roll back after a failure.
      await app.edit({ greeting: 'half applied', port: 99999, extraObjects: null });
      expect(await app.shows('ReleaseFailed', 'UpgradeError')).toMatch(/Invalid value: 99999/);
      expect(await app.shows('Stalled', 'RetriesExhausted')).toMatch(/2 tries.*chartwright.io\/retry/);
      await app.waitFor(({ status }) => status.deployedRelease.revision === 5);
      expect(await app.revisions()).toEqual(['1 superseded', '2 failed', '3 superseded', '4 failed', '5 deployed']);
      expect((await data('failing')).greeting).toBe('hello');
      const [, second, , first] = (await app.get()).status.history;
      // The retry must wait for its backoff. This is a lower bound, so a slow machine cannot break it.
      expect(Date.parse(second.time) - Date.parse(first.time)).toBeGreaterThanOrEqual(5000);

      await app.edit({ port: 81 });
      const fixed = await app.ready(6);
      expect(fixed.status.conditions.map(({ type }) => type)).toEqual([
        'Initialized',
        'Deployed',
        'Ready',
        'Available',
      ]);
      expect(fixed.status.lastFailure).toBeUndefined();
      expect((await fixture.get('PersistentVolumeClaim', 'failing')).metadata.uid).toBe(volumeClaim.metadata.uid);
    },
  );

  test.concurrent('a failed first install is uninstalled and retried', async () => {
    const app = await fixture.apply('never-installed', { port: 99999 });
    expect(await app.shows('ReleaseFailed', 'InstallError')).toMatch(/Invalid value: 99999/);
    await app.shows('Stalled', 'RetriesExhausted');
    expect(await app.revisions()).toEqual([]);
    expect(await fixture.get('ConfigMap', 'never-installed')).toBeUndefined();
    await app.edit({ port: 80 });
    await app.ready(1);
  });

  test.concurrent(
    'manual helm changes are undone unless the resource is paused, and rollback-to pins a revision',
    async () => {
      const app = await fixture.apply('handled', { greeting: 'one' });
      await app.ready(1);
      await app.edit({ greeting: 'two' });
      await app.ready(2);
      const runHelmManually = (...args) => fixture.helm(args, { binary: tools[helm] });

      await runHelmManually('upgrade', 'handled', fixture.chart, '--set', 'greeting=manual');
      await app.ready(4);
      await runHelmManually('rollback', 'handled', '1');
      await app.ready(6);
      expect((await data('handled')).greeting).toBe('two');

      await app.annotate({ paused: 'True' });
      await app.shows('Waiting', 'Paused');
      await runHelmManually('upgrade', 'handled', fixture.chart, '--set', 'greeting=manual');
      await app.waitFor(({ status }) => status.deployedRelease.revision === 7 && status.history[0].action === 'manual');
      await app.shows('Ready', 'Paused');
      expect((await data('handled')).greeting).toBe('manual');

      await app.annotate({ paused: null, 'rollback-to': '1' });
      await app.shows('Ready', 'HeldAtRevision');
      await app.edit({ greeting: 'three' });
      await app.shows('Ready', 'HeldAtRevision');
      expect((await data('handled')).greeting).toBe('one');
      await app.annotate({ 'rollback-to': '99' });
      await app.shows('Stalled', 'RevisionNotFound');
      await app.annotate({ 'rollback-to': null });
      await app.ready(9);
      expect((await data('handled')).greeting).toBe('three');
    },
  );

  test.concurrent("the API server's warning about an unknown field becomes an event", async () => {
    const app = await fixture.apply('warned', {
      extraObjects: [{ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'warned-extra' }, dtaa: { a: 'b' } }],
    });
    expect(await app.event('ApiWarning')).toBe('unknown field "dtaa"');
    expect(conditionOf(await app.ready(1), 'Drifted')).toBeUndefined();
  });

  test.runIf(helm === 'helm4')('serverSideApply makes helm use server-side apply', async () => {
    const app = await fixture.apply('applied', {}, { kind: 'Applied' });
    await app.ready(1);
    await fixture.patch('ConfigMap', 'applied', { data: { greeting: 'by hand' } });
    await app.event('DriftRepaired');
    await app.edit({ greeting: 'hi' });
    await app.ready(2);
    expect(await fieldOperations('applied')).toContain('Apply');
  });
});

test('periodic reconciles and restarts change neither random values, nor a stalled release, nor status', async () => {
  const pruning = {
    status: {
      type: 'object',
      properties: {
        conditions: { type: 'array', items: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    },
  };
  const fixture = await project({ App: { retries: 0 }, Pruned: { crd: pruning } });
  const args = ['--reconcile-period', '100ms'];
  const first = await fixture.start({ args });
  const random = await fixture.apply('random', { random: true, workload: true });
  const stalled = await fixture.apply('stalled');
  const pruned = await fixture.apply('pruned', {}, { kind: 'Pruned' });
  await Promise.all([random.ready(1), stalled.ready(1)]);
  await pruned.waitFor((resource) => conditionOf(resource, 'Ready')?.status === 'True');
  await stalled.edit({ port: 99999 });
  await stalled.shows('Stalled', 'RetriesExhausted');
  await stalled.waitFor(
    ({ status }) => status.deployedRelease.revision === 3 && status.history[2].status === 'superseded',
  );

  const versions = () =>
    Promise.all([random, stalled, pruned].map(async (app) => (await app.get()).metadata.resourceVersion));
  const before = await versions();
  await afterReconciles(first, [random, stalled, pruned], 5);
  await first.stop();
  const second = await fixture.start({ args });
  await afterReconciles(second, [random, stalled, pruned], 5);
  expect(await versions()).toEqual(before);
  expect(await random.revisions()).toEqual(['1 deployed']);
  const anyAction = /^chartwright_actions_total.* [1-9]/m;
  expect(await second.metrics()).not.toMatch(anyAction);

  await stalled.annotate({ retry: 'again' });
  await eventually(async () => expect(await stalled.revisions()).toContain('5 deployed'));
  expect(await second.metrics()).toMatch(anyAction);
  expect(second.logs).toContainEqual(
    expect.objectContaining({
      kind: 'App',
      namespace: fixture.namespace,
      name: 'stalled',
      trigger: 'metadata',
      reason: 'UpgradeError',
    }),
  );
});

test("a release is upgraded when a subchart's file changes without a new chart version", async () => {
  const fixture = await project({ App: {} });
  await fixture.start();
  const app = await fixture.apply('edited', { side: { enabled: true } });
  await app.ready(1);
  await fixture.editChart('charts/side/templates/config.yaml', 'first', 'second');
  expect((await app.ready(2)).status.history[0].changed).toEqual(['(chart)']);
  await until(async () => (await fixture.get('ConfigMap', 'edited-side')).data.edition === 'second');
});
