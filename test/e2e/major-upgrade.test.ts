import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { expect, test } from 'vitest';
import { CLAIM, liveUid, secret } from '../support/data.ts';
import { APPLY_JOB, withRuns } from '../support/operations.ts';
import { conditionOf, countOf, project } from '../support/project.ts';
import { LONG_TIMEOUT } from '../support/repository-project.ts';
import { startRepository } from '../support/repository.ts';
import { tempFolder, tools, until } from '../support/tools.ts';
import { MOVES, writeDatabaseChart } from '../support/versions.ts';

const OUTCOME = 'sandbox.chartwright.io/outcome';
const TO_2 = { to: '2.0.0', moves: MOVES, recreate: ['StatefulSet', 'Secret'] };

/** A project whose chart is in a repository that has these versions. */
async function databases(versions, keys) {
  const repository = await startRepository();
  const publish = async (version, options?) =>
    repository.publish(await writeDatabaseChart(tempFolder(), version, options));
  for (const version of versions) await publish(version);
  const watch = {
    chart: 'db',
    repository: repository.url,
    chartVersion: versions[0],
    chartPollPeriod: '200ms',
    timeout: LONG_TIMEOUT,
    ...keys,
  };
  const fixture = await withRuns(await project({ App: watch }));
  const on = (app, version) =>
    app.waitFor(
      (resource) =>
        resource.status?.deployedRelease?.chartVersion === version &&
        resource.status.observedGeneration === resource.metadata.generation &&
        conditionOf(resource, 'Ready').status === 'True',
      `Ready on ${version}`,
    );
  return {
    ...fixture,
    publish,
    on,
    editWatch: (change) => fixture.writeWatches({ App: Object.assign(watch, change) }),
    memoryOf: async (name) =>
      (await fixture.get('StatefulSet', name)).spec.template.spec.containers[0].resources.limits.memory,
    passwordOf: async (name) => atob(Object.values((await fixture.get('Secret', name)).data)[0]),
    versionsOf: async (name) =>
      (await fixture.list('Secret', `owner=helm,name=${name}`)).map(
        ({ metadata }) => metadata.labels['chartwright.io/chart-version'],
      ),
  };
}

test.concurrent(
  'renamed values hold an upgrade until moves carry them, with their passwords, in both directions',
  async () => {
    const fixture = await databases(['1.0.0', '2.0.0'], { secretRefs: ['password'], defaultValues: { size: '2Gi' } });
    let operator = await fixture.start({ helm: tools.helm4 });
    await fixture.create('Secret', secret('login', { key: 'from-a-secret' }));
    const reference = { valueFrom: { secretKeyRef: { name: 'login', key: 'key' } } };
    // `undeclared` has no default in version 2, but still works. The chart draws the password of `drawn`.
    const drawn = await fixture.apply('drawn', { memory: '3Gi', undeclared: 'b', neverRead: 1 });
    const referring = await fixture.apply('referring', { password: reference, env: [{ key: 'A', value: 'b' }] });
    const pinned = await fixture.apply('pinned', { memory: '4Gi' }, { annotations: { 'chart-version': '1.0.0' } });
    const names = ['drawn', 'referring', 'pinned'];
    await Promise.all([drawn, referring, pinned].map((app) => app.ready(1)));
    const stateOf = async (name) => [
      await fixture.memoryOf(name),
      await fixture.passwordOf(name),
      await liveUid(fixture, CLAIM, `data-${name}-0`),
    ];
    const before = await Promise.all(names.map(stateOf));

    await fixture.editWatch({ chartVersion: '>=1', upgrades: [{ ...TO_2, moves: { size: MOVES.size } }] });
    await drawn.shows(
      'Stalled',
      'ValuesWouldBeLost',
      /no longer have an effect: memory \(the nearest new one is primary.memory\)\. List/,
    );
    expect([await drawn.revisions(), (await drawn.get()).status.pendingApproval.lostValues]).toEqual([
      ['1 deployed'],
      ['memory'],
    ]);

    await pinned.edit({ memory: null, primary: { memory: '4Gi' } });
    await pinned.shows('Stalled', 'ValuesWouldBeLost', /no longer have an effect: primary/);
    await pinned.edit({ memory: '4Gi', primary: null });
    await pinned.ready(1);

    await fixture.editWatch({
      upgrades: [TO_2],
      defaultValues: { primary: { size: '2Gi', memory: '5Gi' } },
      generatedValues: ['auth.password'],
    });
    await referring.shows('Stalled', 'ValuesWouldBeLost', /: env.\*.key \(the nearest new one is name\)\. Correct/);
    await referring.edit({ env: [{ name: 'A', value: 'b' }] });
    await Promise.all([fixture.on(drawn, '2.0.0'), fixture.on(referring, '2.0.0')]);
    before[1][0] = '5Gi';
    expect(await Promise.all(names.map(stateOf))).toEqual(before);
    expect(await pinned.revisions()).toEqual(['1 deployed']);
    expect((await pinned.get()).status.newerChartVersion).toBe('2.0.0');
    expect(await countOf(operator, 'chartwright_releases_behind', 'newest_version="2.0.0"')).toBe(1);

    // The pinned release keeps the watch's earlier values, also after a restart, and may use the new names.
    await operator.stop();
    operator = await fixture.start({ helm: tools.helm4 });
    await pinned.edit({ primary: { memory: '6Gi' } });
    await pinned.shows('Stalled', 'InvalidValues', /memory and primary.memory are two names of one value/);
    await pinned.edit({ memory: null });
    await pinned.ready(2);
    await pinned.edit({ primary: null });
    await pinned.ready(3);
    expect(await fixture.memoryOf('pinned')).toBe('1Gi');
    await pinned.annotate({ 'chart-version': null });
    await fixture.on(pinned, '2.0.0');
    before[2][0] = '5Gi';
    expect(await stateOf('pinned')).toEqual(before[2]);
    const shown = JSON.stringify([
      await drawn.get(),
      await referring.get(),
      await fixture.list('Event'),
      operator.output(),
    ]);
    for (const [, password] of before) expect(shown).not.toContain(password);
  },
);

test.concurrent('a release passes each stop in order and healthy, after its backup and through a kill', async () => {
  const stop = await writeDatabaseChart(tempFolder(), '1.5.0');
  const upgrades = [
    { to: '3.0.0', through: '2.1.x', rollback: false },
    { ...TO_2, through: stop, runBefore: ['backup'] },
  ];
  const keys = { operations: { backup: { steps: [APPLY_JOB] } }, generatedValues: ['password'] };
  const fixture = await databases(['1.0.0', '2.0.0', '2.1.3', '2.2.0', '3.0.0'], keys);
  await fixture.publish('2.1.4', { podAnnotations: { [OUTCOME]: 'Hang' } });
  await fixture.installRunCrd();
  const operator = await fixture.start();
  const app = await fixture.apply('app', { memory: '3Gi' });
  await app.ready(1);
  const password = await fixture.passwordOf('app');

  await fixture.editWatch({ chartVersion: '3.0.0', upgrades });
  await app.shows('Waiting', 'UpgradeStopped', /3.0.0 goes on once the release is healthy on 2.1.4/);
  expect((await app.get()).status.upgradePath).toEqual({ at: '2.1.4', stops: [], to: '3.0.0' });
  expect(await fixture.runs('before chartUpgrade')).toMatchObject([
    { status: { phase: 'Succeeded', release: { revision: 2 } } },
  ]);
  await operator.kill();
  await fixture.start();
  await fixture.steerPods('app=app,layout=v2', null);
  expect((await fixture.on(app, '3.0.0')).status).not.toHaveProperty('upgradePath');
  expect(await fixture.versionsOf('app')).toEqual(['1.0.0', '1.5.0', '2.1.4', '3.0.0']);
  expect([await fixture.memoryOf('app'), await fixture.passwordOf('app')]).toEqual(['3Gi', password]);

  await app.annotate({ 'rollback-to': '2' });
  await app.shows('Stalled', 'ApprovalRequired', /would go back below version 3.0.0/);
  await app.annotate({ approve: (await app.get()).status.pendingApproval.token });
  await app.shows('Waiting', 'HeldAtRevision');
  expect(await fixture.passwordOf('app')).toBe(password);
});

test.concurrent(
  'no rollback stops a pod that may be migrating data, or crosses rollback: false, without approval',
  async () => {
    const fixture = await databases(['1.0.0'], { rollbackOnUnhealthy: true, chartVersion: '1.x' });
    await fixture.start();
    const [slow, barred] = [
      await fixture.apply('slow', {}, { annotations: { 'chart-version': '1.0.0' } }),
      await fixture.apply('barred', {}),
    ];
    await Promise.all([slow.ready(1), barred.ready(1)]);
    await fixture.editWatch({ upgrades: [{ to: '1.1.0', rollback: false }] });
    await slow.edit({ annotations: { [OUTCOME]: 'Hang' } });
    await fixture.publish('1.1.0', { podAnnotations: { [OUTCOME]: 'CrashLoopBackOff' } });
    await barred.shows('Available', 'Unhealthy', /CrashLoopBackOff/);
    await until(async () => (await fixture.get('Pod', 'slow-0')).status.containerStatuses[0].ready === false);
    await fixture.editWatch({ timeout: '1s' });

    await slow.shows('Stalled', 'ApprovalRequired', /StatefulSet slow has a pod that runs and has not failed/);
    await barred.shows('Stalled', 'ApprovalRequired', /version 1.1.0 may have changed the data/);
    await fixture.editWatch({ timeout: LONG_TIMEOUT });
    await fixture.steerPods('app=slow', null);
    await slow.ready(2);
    await barred.annotate({ approve: (await barred.get()).status.pendingApproval.token });
    await barred.shows('Ready', 'UpgradeError', /rolled back to revision 1, which is healthy/);
  },
);

test.concurrent('a halted rollout does not take a failed release back while its rollback is held', async () => {
  const upgrades = [{ to: '1.1.0', rollback: false }];
  const fixture = await databases(['1.0.0'], { chartVersion: '1.x', upgrades, rollout: { soak: '0s' } });
  await fixture.start();
  const [a, b] = [await fixture.apply('a', { migration: 'Failed' }), await fixture.apply('b', {})];
  await Promise.all([a.ready(1), b.ready(1)]);
  await fixture.publish('1.1.0', { migrates: true });
  await a.shows('Stalled', 'ApprovalRequired', /Revision 2 has failed, and is not rolled back.*retry/);
  await a.shows('ReleaseFailed', 'UpgradeError', /a-migration/);
  await b.shows('Waiting', 'RolloutHalted');
  await a.edit({ migration: null });
  await Promise.all([fixture.on(a, '1.1.0'), fixture.on(b, '1.1.0')]);
  expect(await fixture.versionsOf('a')).toEqual(['1.0.0', '1.1.0', '1.1.0']);
});

test.concurrent(
  'a rollout stages fields, generated values and functions with their chart, and a wave waits for upTo',
  async () => {
    const functionOf = (note) => ({ values: { command: [process.execPath, 'note.cjs', note] } });
    const rollout = (upTo) => ({
      waves: [{ matchLabels: { tier: 'canary' } }, { matchLabels: { tier: 'production' }, upTo }],
    });
    const fixture = await databases(['1.0.0', '1.1.0', '2.0.0'], {
      expose: { ram: { path: 'memory', type: 'quantity', immutable: true }, note: { path: 'annotations.tenant' } },
      generatedValues: ['password'],
      functions: functionOf('old'),
      rollout: rollout('1.0.0'),
    });
    const program = `const { chart } = JSON.parse(require('fs').readFileSync(0));
console.log(JSON.stringify({ values: { undeclared: process.argv[2] + ' ' + chart.version } }));`;
    await writeFile(path.join(fixture.folder, 'note.cjs'), program);
    await fixture.start();
    const create = (name, tier) => fixture.apply(name, { ram: '3Gi' }, { labels: { tier } });
    const [canary, production] = [await create('canary', 'canary'), await create('production', 'production')];
    await Promise.all([canary.ready(1), production.ready(1)]);
    const stateOf = async (name) => [
      (await fixture.get('StatefulSet', name)).spec.template.metadata.annotations.note,
      await fixture.memoryOf(name),
      await fixture.passwordOf(name),
    ];
    const passwords = [await fixture.passwordOf('canary'), await fixture.passwordOf('production')];

    // Only the field's own path says where its value has gone.
    await fixture.editWatch({
      chartVersion: '2.0.0',
      expose: {
        ram: { path: 'primary.memory', type: 'quantity', immutable: true },
        note: { path: 'annotations.tenant' },
      },
      generatedValues: ['auth.password'],
      functions: functionOf('new'),
      upgrades: [{ ...TO_2, moves: { password: MOVES.password } }],
    });
    await fixture.on(canary, '2.0.0');
    expect(await stateOf('canary')).toEqual(['new 2.0.0', '3Gi', passwords[0]]);
    await production.edit({ note: 'edited' });
    await production.ready(2);
    expect(await stateOf('production')).toEqual(['old 1.0.0', '3Gi', passwords[1]]);
    const late = await create('late', 'production');
    await fixture.on(late, '1.0.0');
    expect(await fixture.memoryOf('late')).toBe('3Gi');

    await fixture.editWatch({ rollout: rollout('2.0.0') });
    await fixture.on(production, '2.0.0');
    expect(await stateOf('production')).toEqual(['new 2.0.0', '3Gi', passwords[1]]);
  },
);

test.concurrent(
  'a rollout halts for a late crash and for a failed run after it, but a hanging run takes no slot',
  async () => {
    const operations = { migrate: { steps: [APPLY_JOB], after: ['chartUpgrade'] }, backup: { steps: [APPLY_JOB] } };
    const fixture = await databases(['1.0.0'], { chartVersion: '1.x', operations, rollout: { soak: '1h' } });
    await fixture.installRunCrd();
    await fixture.start();
    const [a, b, c, d] = [
      await fixture.apply('a', { jobOutcome: 'Hang' }),
      await fixture.apply('b', {}),
      await fixture.apply('c', { jobOutcome: 'Failed' }),
      await fixture.apply('d', {}),
    ];
    await Promise.all([a, b, c, d].map((app) => app.ready(1)));
    const hanging = await fixture.run('hanging', 'a', 'backup');
    await hanging.reaches('Running');

    await fixture.publish('1.1.0');
    const passed = await fixture.triggered('after chartUpgrade');
    await passed.reaches('Succeeded');
    await fixture.on(b, '1.1.0');
    await c.shows('Waiting', 'RolloutWaiting');
    await fixture.steerPods('app=b', 'CrashLoopBackOff');
    await c.shows('Waiting', 'RolloutHalted');
    await b.waitFor(({ status }) => status.rollout?.state === 'Failed');
    expect([await b.revisions(), await c.revisions()]).toEqual([['1 superseded', '2 deployed'], ['1 deployed']]);
    await fixture.editWatch({ rollout: { soak: '1s' } });
    await fixture.steerPods('app=b', null);

    await c.shows('Ready', 'OperationFailed', /deployed, but migrate failed in the run/);
    await d.shows('Waiting', 'RolloutHalted', /halted at App \S+\/c\./);
    const failed = await fixture.triggered('after chartUpgrade', passed);
    await c.annotate({ retry: 'once more' });
    const again = await fixture.triggered('after chartUpgrade', passed, failed);
    await again.reaches('Failed');
    expect(await d.revisions()).toEqual(['1 deployed']);
    await Promise.all([failed.delete(), again.delete()]);
    await fixture.on(d, '1.1.0');
    expect(await a.revisions()).toEqual(['1 deployed']);
  },
);
