import { randomBytes } from 'node:crypto';
import { chmod, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ALL_VERBS, conditionOf, configMap, countOf, project } from '../support/project.ts';
import { tools, until } from '../support/tools.ts';

describe.concurrent('a bad resource', () => {
  let site, operator;
  beforeAll(async () => {
    site = await project({
      App: { retries: 0 },
      Refusing: { retries: 0 },
      Stuck: { retries: 0, rollbackOnFailure: false },
    });
    operator = await site.start();
  });

  test('whose template fails is tried for ever, without a revision or a further status write', async () => {
    const app = await site.apply('template', {}, { kind: 'Refusing' });
    await app.ready(1);
    await app.edit({ refuse: 'not today' });
    expect(await app.shows('ReleaseFailed', 'UpgradeError')).toContain('not today');
    const failed = await app.get();
    const labels = 'kind="Refusing",action="upgrade",result="failure"';
    await until(async () => (await countOf(operator, 'chartwright_actions_total', labels)) >= 3);
    expect(conditionOf(await app.get(), 'Stalled')).toBeUndefined();
    expect((await app.get()).status).toEqual(failed.status);
    expect(await app.revisions()).toEqual(['1 deployed']);
    await app.edit({ refuse: null });
    expect(conditionOf(await app.ready(1), 'ReleaseFailed')).toBeUndefined();
  });

  test("shows helm's error cut short, with its secrets masked", async () => {
    const app = await site.apply('masked', {
      password: 'hunter2hunter2',
      refuse: `hunter2hunter2 ${'x'.repeat(5000)} end`,
    });
    const message = await app.shows('ReleaseFailed', 'InstallError');
    expect(message).toMatch(/: \*\*\* x+ … x+ end$/);
    expect(message.length).toBeLessThan(1000);
  });

  test('stays at its failed revision without rollbackOnFailure', async () => {
    const app = await site.apply('stuck', {}, { kind: 'Stuck' });
    await app.ready(1);
    await app.edit({ port: 99999, extraObjects: [configMap('stuck-extra')] });
    await app.shows('Stalled', 'RetriesExhausted');
    expect(await app.revisions()).toEqual(['1 deployed', '2 failed']);
    await app.replaceSpec({});
    await app.ready(3);
    expect(await site.get('ConfigMap', 'stuck-extra')).toBeUndefined();
  });

  test('whose first install fails on an object of somebody else leaves that object', async () => {
    await site.create('ConfigMap', configMap('occupied', {}, { theirs: 'yes' }));
    const app = await site.apply('occupied');
    expect(await app.shows('ReleaseFailed', 'InstallError')).toContain('cannot be imported');
    await app.delete();
    expect((await site.get('ConfigMap', 'occupied')).data).toEqual({ theirs: 'yes' });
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
    ['annotated', {}, { paused: 'maybe' }, 'InvalidAnnotation', /paused must be true or false, not "maybe"/],
  ])('is refused when %s', async ([name, spec, annotations, reason, pattern]) => {
    const app = await site.apply(name, spec, { annotations });
    expect(await app.shows('Stalled', reason)).toMatch(pattern);
    expect(await app.revisions()).toEqual([]);
    await app.delete();
  });

  test('that is too large for its record is told so', async () => {
    const app = await site.apply('bulky', { echo: { noise: randomBytes(600_000).toString('base64') } });
    expect(await app.shows('Ready', 'ReleaseTooLarge')).toContain('do not fit the 1 MiB of a release record');
    await app.delete();
  });

  test('is warned of a misspelt annotation', async () => {
    const app = await site.apply('misspelt', {}, { annotations: { pause: 'true' } });
    expect(await app.event('UnknownAnnotation')).toContain('Did you mean chartwright.io/paused?');
  });
});

test.concurrent(
  'a missing permission is named, and heals once granted; a kind closed to watches goes by the period',
  async () => {
    const site = await project({ App: { retries: 0 } });
    await site.grant('operator', [
      { apiGroups: [site.group], resources: ['*'], verbs: ALL_VERBS },
      { apiGroups: [''], resources: ['secrets', 'events', 'services'], verbs: ALL_VERBS },
      { apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'patch', 'delete'] },
    ]);
    const kubeconfig = await site.cluster.kubeconfigFor(site.namespace, 'operator');
    const operator = await site.start({ kubeconfig, args: ['--reconcile-period', '200ms'] });
    const app = await site.apply('denied');
    expect(await app.shows('ReleaseFailed', 'InstallError')).toContain('cannot create resource "configmaps"');
    expect(conditionOf(await app.get(), 'Stalled')).toBeUndefined();

    await site.grant('operator', [{ apiGroups: [''], resources: ['configmaps'], verbs: ['create'] }]);
    await app.ready(1);
    await site.patch('ConfigMap', 'denied', { data: { greeting: 'drifted' } });
    await app.event('DriftRepaired');
    expect(operator.logs.filter(({ msg }) => msg.startsWith('Cannot watch configmaps'))).toHaveLength(1);
    expect(await operator.probe('/healthz')).toBe(200);
  },
);

test.concurrent('a slow retry leaves the error in status', async () => {
  const site = await project({ App: {} });
  const helm = path.join(site.folder, 'slow-helm');
  await writeFile(helm, '#!/bin/sh\n[ "$1" != install ] || sleep 1.5\nexec "$REAL_HELM" "$@"\n', { mode: 0o755 });
  const operator = await site.start({ helm, env: { REAL_HELM: tools.helm3 } });
  const app = await site.apply('slow', { refuse: 'not today' });
  await app.shows('Ready', 'InstallError', /not today/);
  const version = async () => (await app.get()).metadata.resourceVersion;
  const before = await version();
  const failures = () => countOf(operator, 'chartwright_actions_total', 'action="install",result="failure"');
  const tries = await failures();
  await until(async () => (await failures()) >= tries + 2);
  expect(await version()).toBe(before);
});

describe.concurrent('the start is refused', () => {
  async function refusal(site, options?) {
    const operator = await site.start({ ready: false, ...options });
    expect(await operator.exited).toBe(1);
    return operator.output();
  }

  test('without helm, or with one that is too old', async () => {
    const site = await project({ App: { crd: false } });
    const helm = path.join(site.folder, 'helm');
    expect(await refusal(site, { helm })).toMatch(/cannot run .*helm.*Install Helm 3.14.0 or later/);
    await writeFile(helm, '#!/bin/sh\nprintf v3.13.3\n');
    await chmod(helm, 0o755);
    expect(await refusal(site, { helm })).toMatch(/reports version "v3.13.3"/);
  });

  test('with every fault of the watches file', async () => {
    const site = await project({ App: { crd: false, timeout: 'soon' }, Other: { crd: false, chart: 'nowhere' } });
    expect(await refusal(site)).toMatch(/watches.yaml:5: timeout: .*\n.*watches.yaml:9: chart: /);
  });
});
