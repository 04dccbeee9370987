import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { execa, execaNode } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { eventually, tempFolder, tools } from '../support/tools.ts';

/** Starts `chartwright sandbox` in a process group of its own, as a terminal would. */
function startSandbox(args, { cwd } = {}) {
  const temp = tempFolder();
  const usersKubeconfig = path.join(tempFolder(), 'config');
  const child = execaNode(tools.chartwright, ['sandbox', ...args], {
    cwd,
    env: { TMPDIR: temp, KUBECONFIG: usersKubeconfig },
    detached: true,
    reject: false,
  });
  onTestFinished(async () => {
    child.kill();
    await child;
  });
  let output = '';
  child.stdout.on('data', (chunk) => (output += chunk));
  return {
    child,
    waitForOutput: (text) => eventually(() => expect(output).toContain(text)),
    /** Runs a command in a shell that has the `export` lines which the sandbox printed. */
    async runWithExports(command) {
      const exports = output.match(/^ {2}export .*$/gm);
      return (await execa('sh', ['-ec', [...exports, command].join('\n')], { env: { HOME: tempFolder() } })).stdout;
    },
    expectNothingLeft() {
      expect(() => process.kill(-child.pid, 0)).toThrow('ESRCH');
      expect(readdirSync(temp)).toEqual([]);
      expect(existsSync(usersKubeconfig)).toBe(false);
    },
  };
}

test('sandbox deploys the samples, follows a password rotation made with the printed exports, and ends on Ctrl-C', async () => {
  const { child, waitForOutput, runWithExports, expectNothingLeft } = startSandbox([]);
  await waitForOutput('Paste into another terminal');
  await waitForOutput('Database client-x: Deployed at revision 1, Ready');
  await waitForOutput('Wordpress client-x: Deployed at revision 1, Ready');
  const sitePassword = async () =>
    atob(await runWithExports(`kubectl get secret client-x -o 'jsonpath={.data.database-password}'`));
  expect(await sitePassword()).toMatch(/^\w{24}$/);

  await runWithExports(`kubectl patch database client-x --type merge -p '{"spec":{"password":"rotated-password"}}'`);
  await waitForOutput('Wordpress client-x: Deployed at revision 2, Ready');
  expect(await sitePassword()).toBe('rotated-password');
  expect(await runWithExports('helm history client-x-db')).toContain('Upgrade complete');

  process.kill(-child.pid, 'SIGINT');
  expect(await child).toMatchObject({ exitCode: 0, stderr: '' });
  expectNothingLeft();
});

test('sandbox --once exits with 0 when the samples are ready, also under Helm 3', async () => {
  const { child, expectNothingLeft } = startSandbox(['--once', '--helm-binary', tools.helm3]);
  expect(await child).toMatchObject({ exitCode: 0, stdout: expect.stringContaining('The samples are ready') });
  expectNothingLeft();
});

test('sandbox --once fails and names the sample that does not become ready', async () => {
  const samples = tempFolder();
  const site = {
    apiVersion: 'demo.chartwright.io/v1alpha1',
    kind: 'Wordpress',
    metadata: { name: 'typo' },
    spec: { image: { tag: 'missing' } },
  };
  writeFileSync(path.join(samples, 'site.yaml'), JSON.stringify(site));
  writeFileSync(path.join(samples, 'kustomization.yaml'), 'resources: [site.yaml]');
  const { child, expectNothingLeft } = startSandbox(['--once', '--samples', samples, '--timeout', '1s']);
  expect(await child).toMatchObject({
    exitCode: 1,
    stderr: expect.stringMatching(/not ready after 1s\n {2}Wordpress typo/),
  });
  expectNothingLeft();
});

test('sandbox says which files are missing when it is run outside a project', async () => {
  const { exitCode, stderr } = await startSandbox([], { cwd: tempFolder() }).child;
  expect(exitCode).toBe(1);
  expect(stderr).toContain('cannot find ./watches.yaml or config/crd');
});

test('sandbox leaves no process or file behind when it is stopped during startup', async () => {
  const { child, waitForOutput, expectNothingLeft } = startSandbox(['--control-plane-only'], { cwd: tempFolder() });
  await waitForOutput('Starting etcd');
  child.kill('SIGTERM');
  expect(await child).toMatchObject({ exitCode: 0, stderr: '' });
  expectNothingLeft();
});
