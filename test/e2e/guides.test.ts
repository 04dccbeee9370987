import { readFileSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { eventually, tempFolder, tools } from '../support/tools.ts';

/** Matches each `sh` block, and the `text` block after it, if any, which shows a part of its output. */
const STEP = /```sh\n([^]*?)```\n(?:\n```text\n([^]*?)```)?/g;

test.concurrent.for([
  ['tutorial.md', 9],
  ['rollouts.md', 6],
  ['offering.md', 16],
  ['two-charts.md', 4],
  ['upgrades.md', 4],
])('the commands in %s work and print what the page shows', async ([page, minimumSteps], { onTestFinished }) => {
  const bin = tempFolder();
  for (const [name, file] of Object.entries({ chartwright: tools.chartwright, helm: tools.helm4 })) {
    symlinkSync(file, path.join(bin, name));
  }
  const env = { PATH: `${bin}${path.delimiter}${process.env.PATH}`, KUBECONFIG: path.join(bin, 'no-cluster') };
  const root = tempFolder();
  const steps = [...readFileSync(`docs/${page}`, 'utf8').matchAll(STEP)].map(([, commands, output = '']) => ({
    commands,
    expectedLines: output.split('\n').filter((line) => line.trim() !== ''),
  }));
  expect(steps.length).toBeGreaterThanOrEqual(minimumSteps);

  let exportLines = [];
  const checkedLines = [];
  for (const [index, { commands, expectedLines }] of steps.entries()) {
    const cwd = index === 0 ? root : path.join(root, 'shop-operator');
    if (commands === 'chartwright sandbox\n') {
      exportLines = await startSandbox({ cwd, env }, onTestFinished);
      continue;
    }
    const script = [...exportLines, commands].join('\n');
    const { failed, all } = await execa('sh', ['-ec', script], { cwd, env, all: true, reject: false });
    expect(failed, `${commands}\n${all}`).toBe(expectedLines.some((line) => line.includes('is invalid')));
    for (const line of expectedLines) expect(all, commands).toContain(line);
    checkedLines.push(...expectedLines);
  }
  expect(checkedLines, `${page} must show the output of at least one command`).not.toEqual([]);
});

/** Starts the sandbox, and returns the `export` lines that it asks the user to paste into another terminal. */
async function startSandbox(options, onTestFinished) {
  const sandbox = execa('chartwright', ['sandbox'], { ...options, all: true, reject: false });
  onTestFinished(async () => {
    sandbox.kill();
    await sandbox;
  });
  let output = '';
  sandbox.all.on('data', (chunk) => (output += chunk));
  await eventually(() => expect(output).toContain('Ctrl-C stops'));
  return output.match(/^ {2}export .*$/gm);
}
