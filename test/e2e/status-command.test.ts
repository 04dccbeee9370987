import { execa } from 'execa';
import { beforeAll, expect, test } from 'vitest';
import { project } from '../support/project.ts';
import { tempFolder, tools, until } from '../support/tools.ts';

let fixture;
beforeAll(async () => {
  fixture = await project({ App: {}, Staged: { rollout: { maxConcurrent: 1, maxFailures: 1 } } });
  await fixture.installCrd('Foreign');
  await fixture.patch(
    'CustomResourceDefinition',
    `apps.${fixture.group}`,
    { spec: { names: { shortNames: ['wb'] } } },
    'merge',
  );
  await fixture.start();
  await fixture.apply('foreign', {}, { kind: 'Foreign' });
  const web = await fixture.apply('web', {});
  const broken = await fixture.apply('broken', { workload: true, image: 'example.test/app:missing' });
  const hostile = await fixture.apply('hostile', { refuse: 'red\x1b[31m\x9b2J' });
  await web.ready(1);
  await web.edit({ greeting: 'hi' });
  await Promise.all([
    web.ready(2),
    broken.shows('Ready', 'Progressing', /replicas available; .*ImagePullBackOff/),
    hostile.shows('Ready', 'InstallError'),
  ]);
});

/** Runs `chartwright status` in an empty folder and with an empty PATH, so it has no watches.yaml and no helm. */
function status(args, kubeconfig = fixture.cluster.kubeconfig) {
  const flags = ['--kubeconfig', kubeconfig, '-n', fixture.namespace];
  return execa(process.execPath, [tools.chartwright, 'status', ...args, ...flags], {
    cwd: tempFolder(),
    env: {},
    extendEnv: false,
    reject: false,
  });
}

test.concurrent(
  'status lists only the resources that Chartwright manages, and escapes control characters',
  async () => {
    const [table, json] = await Promise.all([status([]), status(['-A', '-o', 'json'])]);
    expect(table).toMatchObject({ exitCode: 0, stderr: '' });
    expect(table.stdout).toMatch(/^KIND +NAME +CHART VERSION +REVISION +READY +AVAILABLE +MESSAGE\n/);
    expect(table.stdout).toMatch(/^App +web +1\.0\.0 +2 +True +True +Revision 2 is deployed and healthy$/m);
    expect(table.stdout).toMatch(/^App +hostile +- +- +False +.*red\\u001b\[31m\\u009b2J/m);
    expect(table.stdout).not.toContain('foreign');
    expect(table.stdout + json.stdout).not.toMatch(/(?!\n)\p{Cc}/u);
    const hostile = JSON.parse(json.stdout).items.find(
      ({ namespace, name }) => namespace === fixture.namespace && name === 'hostile',
    );
    expect(hostile).toMatchObject({
      kind: 'App',
      ready: 'False',
      reason: 'InstallError',
      message: expect.stringContaining('red\x1b[31m'),
    });
  },
);

test.concurrent(
  'status shows the details of one resource under every form of its name that kubectl accepts',
  async () => {
    const spellings = [['App/web'], [`apps.v1.${fixture.group}`, 'web'], ['wb/web'], ['web']];
    for (const { stdout } of await Promise.all(spellings.map((words) => status(words))))
      expect(stdout).toMatch(
        /History:\n.*\n +2 +upgrade +deployed +1\.0\.0 +\S+ +greeting\n +1 +install +superseded[^]*Healthy objects: 2 of 2/,
      );
    expect((await status(['app/broken'])).stdout).toMatch(
      /Unhealthy objects:\n {2}Deployment broken has 0 of 1 replicas available\n {4}pod broken-\S+: ImagePullBackOff/,
    );
    expect(await status(['app/absent'])).toMatchObject({
      exitCode: 1,
      stderr: `chartwright: there is no App "absent" in namespace ${fixture.namespace}`,
    });
  },
);

test.concurrent('status works for a user who may read only one kind', async () => {
  await fixture.create('ServiceAccount', { metadata: { name: 'tenant' } });
  const kubeconfig = await fixture.cluster.kubeconfigFor(fixture.namespace, 'tenant');
  expect(await status([`apps.${fixture.group}`], kubeconfig)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('you may not list App.'),
  });
  await fixture.create('Role', {
    metadata: { name: 'tenant' },
    rules: [{ apiGroups: [fixture.group], resources: ['apps'], verbs: ['get', 'list'] }],
  });
  await fixture.create('RoleBinding', {
    metadata: { name: 'tenant' },
    roleRef: { kind: 'Role', name: 'tenant' },
    subjects: [{ kind: 'ServiceAccount', name: 'tenant', namespace: fixture.namespace }],
  });
  await until(async () => /^App +web /m.test((await status([], kubeconfig)).stdout));
  expect((await status(['app', 'web'], kubeconfig)).stdout).toMatch(
    /2 +upgrade[^]*may not read:\n {2}ConfigMap web, Service web$/,
  );
});

test.concurrent(
  'status --watch follows a rollout until it halts and names the failed release, and diff reports the halt too',
  async () => {
    const watching = status(['--watch']);
    let output = '';
    watching.stdout.on('data', (chunk) => (output += chunk));
    try {
      await until(() => output.includes('web'));
      const staged = await Promise.all(
        [
          ['a', { port: 80 }],
          ['b', {}],
          ['c', {}],
        ].map(([name, spec]) => fixture.apply(`staged-${name}`, spec, { kind: 'Staged' })),
      );
      await Promise.all(staged.map((each) => each.ready(1)));
      await fixture.writeWatches({
        App: {},
        Staged: { rollout: { maxConcurrent: 1, maxFailures: 1 }, defaultValues: { port: 99999, greeting: 'new' } },
      });
      await Promise.all([staged[1].shows('Stalled', 'RolloutHalted'), staged[2].shows('Waiting', 'RolloutHalted')]);
      await until(() =>
        /Rollout of Staged to 1\.0\.0 has halted: 1 of 3 done, 1 failed, 1 waiting\n {2}Failed release \S+\/staged-b: .*99999/.test(
          output,
        ),
      );
      expect(output.match(/^App +web /gm)).toHaveLength(1);
      const { rollouts } = JSON.parse((await status(['staged', '-o', 'json'])).stdout);
      expect(rollouts).toMatchObject([
        { kind: 'Staged', halted: true, done: 1, waiting: 1, culprits: [{ name: 'staged-b' }] },
      ]);

      const flags = [
        '-f',
        '-',
        '-n',
        fixture.namespace,
        '--kubeconfig',
        fixture.cluster.kubeconfig,
        '--watches-file',
        fixture.watchesFile,
        '--helm-binary',
        tools.helm3,
      ];
      const input = JSON.stringify({
        apiVersion: `${fixture.group}/v1`,
        kind: 'Staged',
        metadata: { name: 'staged-c' },
      });
      expect(await execa(process.execPath, [tools.chartwright, 'diff', ...flags], { input })).toMatchObject({
        stdout: '',
        stderr: expect.stringContaining('halted at Staged'),
      });

      await staged[2].delete();
      await until(() => /^Staged +staged-c .*Deleted$/m.test(output));
    } finally {
      watching.kill();
      await watching;
    }
  },
);
