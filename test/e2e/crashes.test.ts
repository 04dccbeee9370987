import { readdirSync, readFileSync } from 'node:fs';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { countOf, project } from '../support/project.ts';
import { afterFile, cases, tempFolder, tools, until } from '../support/tools.ts';

const HOOK_TYPES = [
  'pre-install',
  'post-install',
  'pre-upgrade',
  'post-upgrade',
  'pre-rollback',
  'post-rollback',
  'pre-delete',
  'post-delete',
];

/** Returns the IDs of the helm processes that were started by operators with that temporary folder. */
function helmProcessesIn(folder) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, 'utf8').includes(`HELM_CACHE_HOME=${folder}/`);
    } catch {
      return false;
    }
  });
}

test.concurrent.each(cases(['helm4'], ['helm3']))(
  'under %s, a restarted operator recovers every release after kill -9 during each type of hook',
  async (helm) => {
    const fixture = await project({ App: { retries: 0, timeout: '1h' } });
    const options = { helm: tools[helm], env: { TMPDIR: tempFolder() }, args: ['--max-helm-processes', '16'] };
    const first = await fixture.start(options);
    const volumeClaimUids = {};
    // The check before an upgrade lets this through, so it fails in helm.
    const extraObjects = [
      {
        apiVersion: 'v1',
        kind: 'Pod',
        metadata: { name: 'lost' },
        spec: { runtimeClassName: 'missing', containers: [{ name: 'a', image: 'a' }] },
      },
    ];
    const apps = await Promise.all(
      HOOK_TYPES.map(async (hookType) => {
        const app = await fixture.apply(hookType, { claim: true, hooks: { [hookType]: 'Hang' } });
        if (!hookType.endsWith('install')) await app.ready(1);
        if (hookType.endsWith('upgrade')) await app.edit({ greeting: 'hi' });
        if (hookType.endsWith('rollback')) await app.edit({ greeting: 'hi', extraObjects });
        if (hookType.endsWith('delete')) await app.startDeleting();
        await until(async () => (await fixture.list('Pod', `hook-of=${hookType}`)).length > 0);
        volumeClaimUids[hookType] = (await fixture.get('PersistentVolumeClaim', hookType))?.metadata.uid;
        return app;
      }),
    );
    const orphans = helmProcessesIn(options.env.TMPDIR);
    expect(orphans).toHaveLength(HOOK_TYPES.length);
    await first.kill();
    const interruptedJobs = new Set((await fixture.list('Job')).map(({ metadata }) => metadata.uid));

    await fixture.start(options);
    await until(() => !helmProcessesIn(options.env.TMPDIR).some((pid) => orphans.includes(pid)));
    const hasRecovered = async (app) => {
      const resource = await app.get();
      if (app.name.endsWith('delete')) return !resource;
      return (
        (await app.revisions()).at(-1)?.endsWith('deployed') && resource.status?.history?.[0].status === 'deployed'
      );
    };
    await until(async () => {
      for (const { metadata } of await fixture.list('Pod')) {
        if (interruptedJobs.has(metadata.ownerReferences[0].uid) || !metadata.annotations) continue;
        await fixture.patch('Pod', metadata.name, { metadata: { annotations: null } }, 'merge');
      }
      return (await Promise.all(apps.map(hasRecovered))).every(Boolean);
    });

    for (const app of apps) {
      const [claim, config] = await Promise.all([
        fixture.get('PersistentVolumeClaim', app.name),
        fixture.get('ConfigMap', app.name),
      ]);
      if (app.name.endsWith('delete')) {
        expect([config, await app.revisions()]).toEqual([undefined, []]);
        continue;
      }
      if (app.name !== 'pre-install') expect(claim.metadata.uid, app.name).toBe(volumeClaimUids[app.name]);
      expect(config.data.greeting, app.name).toBe(app.name.endsWith('upgrade') ? 'hi' : 'hello');
      if (!app.name.endsWith('rollback')) await app.ready();
    }
  },
);

test.concurrent(
  'a pending revision of another helm process is left alone until it is older than the timeout',
  async () => {
    const fixture = await project({ App: { timeout: '1h' } });
    await fixture.start();
    const app = await fixture.apply('locked');
    await app.ready(1);
    const args = ['upgrade', 'locked', fixture.chart, '-n', fixture.namespace, '--set', 'hooks.pre-upgrade=Hang'];
    const manualUpgrade = execa(tools.helm3, args, {
      env: { KUBECONFIG: fixture.cluster.kubeconfig, HOME: tempFolder() },
      reject: false,
    });
    afterFile(() => manualUpgrade.kill('SIGKILL'));
    await app.shows('Ready', 'ReleaseLocked');
    manualUpgrade.kill('SIGKILL');
    await app.edit({ greeting: 'hi' });
    await app.shows('Ready', 'ReleaseLocked');
    expect(await app.revisions()).toEqual(['1 deployed', '2 pending-upgrade']);

    await fixture.writeWatches({ App: { timeout: '1s' } });
    await app.ready();
    expect(await app.event('Unlocked')).toContain('Revision 2 was left pending-upgrade');
    expect((await fixture.get('ConfigMap', 'locked')).data.greeting).toBe('hi');
  },
);

test.concurrent(
  'SIGTERM stops a helm process that outlasts the graceful shutdown timeout, without counting a failure',
  async () => {
    const fixture = await project({ App: { retries: 0, timeout: '1h' } });
    const first = await fixture.start({ args: ['--graceful-shutdown-timeout', '200ms'] });
    const app = await fixture.apply('stopped', { hooks: { 'pre-upgrade': 'Hang' } });
    await app.ready(1);
    await app.edit({ greeting: 'hi' });
    await until(() => fixture.get('Job', 'stopped-pre-upgrade-2'));
    expect(helmProcessesIn(first.tmpdir)).toHaveLength(1);
    expect(await first.stop()).toBe(0);
    expect([helmProcessesIn(first.tmpdir), readdirSync(first.tmpdir)]).toEqual([[], []]);

    await fixture.start();
    await fixture.steerPods('job-name=stopped-pre-upgrade-3', null);
    await app.ready(3);
  },
);

test('twenty hanging hooks delay no other resource, and --max-helm-processes is respected', async () => {
  const fixture = await project({ App: { timeout: '1h' } });
  const operator = await fixture.start({ args: ['--max-concurrent-reconciles', '2', '--max-helm-processes', '21'] });
  const applyHanging = (name) => fixture.apply(name, { hooks: { 'pre-install': 'Hang' } });
  const stuck = await Promise.all(Array.from({ length: 20 }, (_, index) => applyHanging(`stuck-${index}`)));
  await until(async () => (await fixture.list('Job')).length === 20);
  await (await fixture.apply('prompt')).ready(1);

  await applyHanging('last');
  await until(() => fixture.get('Job', 'last-pre-install-1'));
  const late = await fixture.apply('late');
  await until(async () => (await countOf(operator, 'chartwright_helm_processes', 'waiting')) === 21);
  await until(async () => (await countOf(operator, 'chartwright_queue_depth')) === 1);
  expect(helmProcessesIn(operator.tmpdir)).toHaveLength(21);
  await stuck[0].delete();
  await late.ready(1);
  await Promise.all([
    operator.stop(),
    until(() => operator.logs.some(({ msg }) => msg === 'stopping')).then(operator.stop),
  ]);
});
