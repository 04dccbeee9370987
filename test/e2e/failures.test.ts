import { chmod, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ALL_VERBS, conditionOf, configMap, countOf, project } from '../support/project.ts';
import { tools, until } from '../support/tools.ts';

describe.concurrent('resources that fail', () => {
  let fixture, operator;
  beforeAll(async () => {
    fixture = await project({
      App: { retries: 0 },
      Refusing: { retries: 0 },
      Stuck: { retries: 0, rollbackOnFailure: false },
    });
    operator = await fixture.start();
  });

  test('a template error stalls but is still retried, and the retries create no revision and leave status unchanged', async () => {
    const app = await fixture.apply('template', {}, { kind: 'Refusing' });
    await app.ready(1);
    await app.edit({ refuse: 'not today' });
    expect(await app.shows('ReleaseFailed', 'UpgradeError')).toContain('not today');
    const failed = await app.get();
    const labels = 'kind="Refusing",action="upgrade",result="failure"';
    await until(async () => (await countOf(operator, 'chartwright_actions_total', labels)) >= 3);
    expect(conditionOf(failed, 'Stalled').message).toContain('Correct the spec or the chart');
    expect(conditionOf(failed, 'Reconciling')).toBeUndefined();
    expect((await app.get()).status).toEqual(failed.status);
    expect(await app.revisions()).toEqual(['1 deployed']);
    await app.edit({ refuse: null });
    expect(conditionOf(await app.ready(1), 'ReleaseFailed')).toBeUndefined();
  });

  test("status shows helm's error truncated and with secrets masked", async () => {
    const app = await fixture.apply('masked', {
      password: 'hunter2hunter2',
      refuse: `hunter2hunter2 ${'x'.repeat(5000)} end`,
    });
    const message = await app.shows('ReleaseFailed', 'InstallError');
    expect(message).toMatch(/: \*\*\* x+ … x+ end$/);
    expect(message.length).toBeLessThan(1000);
  });

  test('with rollbackOnFailure off, a release stays at its failed revision until the spec is fixed', async () => {
    const app = await fixture.apply('stuck', {}, { kind: 'Stuck' });
    await app.ready(1);
    await app.edit({ port: 99999, extraObjects: [configMap('stuck-extra')] });
    await app.shows('Stalled', 'RetriesExhausted');
    expect(await app.revisions()).toEqual(['1 deployed', '2 failed']);
    await app.replaceSpec({});
    await app.ready(3);
    expect(await fixture.get('ConfigMap', 'stuck-extra')).toBeUndefined();
  });

  test('an install that fails on an existing object of another owner leaves that object alone', async () => {
    await fixture.create('ConfigMap', configMap('occupied', {}, { theirs: 'yes' }));
    const app = await fixture.apply('occupied');
    expect(await app.shows('ReleaseFailed', 'InstallError')).toContain('cannot be imported');
    await app.delete();
    expect((await fixture.get('ConfigMap', 'occupied')).data).toEqual({ theirs: 'yes' });
  });

  test.for([
    [
      'deep',
      { echo: Array.from({ length: 40 }).reduce((inner) => ({ inner }), 1) },
      {},
      'InvalidValues',
      /nested more than 30/,
    ],
    ['large', { echo: { text: 'x'.repeat(1_100_000) } }, {}, 'InvalidValues', /larger than 1 MiB/],
    [
      'long-key',
      { echo: { ['k'.repeat(1100)]: 1 } },
      {},
      'InvalidValues',
      /a key that is longer than the 1022 characters/,
    ],
    ['annotated', {}, { paused: 'maybe' }, 'InvalidAnnotation', /paused must be true or false, not "maybe"/],
  ])('an invalid resource stalls and installs nothing (%s)', async ([name, spec, annotations, reason, pattern]) => {
    const app = await fixture.apply(name, spec, { annotations });
    expect(await app.shows('Stalled', reason)).toMatch(pattern);
    expect(await app.revisions()).toEqual([]);
    await app.delete();
  });

  test('a misspelt annotation causes a warning event that suggests the right name', async () => {
    const app = await fixture.apply('misspelt', {}, { annotations: { pause: 'true' } });
    expect(await app.event('UnknownAnnotation')).toContain('Did you mean chartwright.io/paused?');
  });
});

test.concurrent(
  'a missing RBAC permission is reported until granted, and kinds that cannot be watched are checked each period',
  async () => {
    const fixture = await project({ App: { retries: 0 } });
    await fixture.grant('operator', [
      { apiGroups: [fixture.group], resources: ['*'], verbs: ALL_VERBS },
      { apiGroups: [''], resources: ['secrets', 'events', 'services'], verbs: ALL_VERBS },
      { apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'patch', 'delete'] },
    ]);
    const kubeconfig = await fixture.cluster.kubeconfigFor(fixture.namespace, 'operator');
    const operator = await fixture.start({ kubeconfig, args: ['--reconcile-period', '1s'] });
    const app = await fixture.apply('denied');
    expect(await app.shows('ReleaseFailed', 'InstallError')).toContain('cannot create resource "configmaps"');
    expect(conditionOf(await app.get(), 'Stalled')).toBeUndefined();

    await fixture.grant('operator', [{ apiGroups: [''], resources: ['configmaps'], verbs: ['create'] }]);
    await app.ready(1);
    await fixture.patch('ConfigMap', 'denied', { data: { greeting: 'drifted' } });
    await app.event('DriftRepaired');
    expect(operator.logs.filter(({ msg }) => msg.startsWith('Cannot watch configmaps'))).toHaveLength(1);
    expect(await operator.probe('/healthz')).toBe(200);
  },
);

test.concurrent('status keeps showing the last error while a slow retry runs', async () => {
  const fixture = await project({ App: {} });
  const helm = path.join(fixture.folder, 'slow-helm');
  // The operator reports work in progress after one second, so each install here takes longer than that.
  await writeFile(helm, '#!/bin/sh\n[ "$1" != install ] || sleep 1.5\nexec "$REAL_HELM" "$@"\n', { mode: 0o755 });
  const operator = await fixture.start({ helm, env: { REAL_HELM: tools.helm3 } });
  const app = await fixture.apply('slow', { refuse: 'not today' });
  await app.shows('Ready', 'InstallError', /not today/);
  const version = async () => (await app.get()).metadata.resourceVersion;
  const before = await version();
  const failures = () => countOf(operator, 'chartwright_actions_total', 'action="install",result="failure"');
  const tries = await failures();
  await until(async () => (await failures()) >= tries + 2);
  expect(await version()).toBe(before);
});

describe.concurrent('startup errors', () => {
  async function outputOfFailedStart(fixture, options?) {
    const operator = await fixture.start({ ready: false, ...options });
    expect(await operator.exited).toBe(1);
    return operator.output();
  }

  test('the operator refuses to start if helm is missing or too old', async () => {
    const fixture = await project({ App: { crd: false } });
    const helm = path.join(fixture.folder, 'helm');
    expect(await outputOfFailedStart(fixture, { helm })).toMatch(/helm.* does not exist. Install Helm 3.14.0 or later/);
    await writeFile(helm, '#!/bin/sh\nprintf v3.13.3\n');
    await chmod(helm, 0o755);
    expect(await outputOfFailedStart(fixture, { helm })).toMatch(/reports version "v3.13.3"/);
  });

  test('the operator refuses to start with an invalid watches file, and lists every error in it', async () => {
    const fixture = await project({ App: { crd: false, timeout: 'soon' }, Other: { crd: false, chart: 'nowhere' } });
    expect(await outputOfFailedStart(fixture)).toMatch(/watches.yaml:5: timeout: .*\n.*watches.yaml:9: chart: /);
  });
});
