import { existsSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { HelmBinary } from '../../src/helm/binary.ts';
import { valuesInput } from '../../src/helm/values-input.ts';
import { WORKBENCH } from '../support/project.ts';
import { tempFolder, tools } from '../support/tools.ts';

test.for(['helm3', 'helm4'])('%s has its values even if the operator does nothing after starting it', async (name) => {
  const [home, output] = [path.join(tempFolder(), 'home'), tempFolder()];
  const helm = await HelmBinary.locate({ binary: tools[name], home, environment: {} });
  const rendered = path.join(output, 'workbench/templates/config.yaml');
  let wasRenderedAlone;
  await helm.run({
    args: ['template', 'app', WORKBENCH, '--values=-', `--output-dir=${output}`],
    input: '{"greeting":"complete"}',
    onSpawn() {
      // Blocking the event loop has the effect on helm that a frozen or killed operator has.
      const deadline = Date.now() + 30_000;
      while (!existsSync(rendered) && Date.now() < deadline);
      wasRenderedAlone = existsSync(rendered);
    },
  });
  expect(wasRenderedAlone).toBe(true);
  expect(readFileSync(rendered, 'utf8')).toContain('complete');
  expect(readdirSync(home)).toEqual([]);
});

test.for([4095, 4096, 8192])('helm4 gets values whose JSON has %i bytes', async (length) => {
  const helm = await HelmBinary.locate({ binary: tools.helm4, home: path.join(tempFolder(), 'home'), environment: {} });
  const greeting = 'x'.repeat(length - '{"greeting":""}'.length);
  const { args, input } = valuesInput({ greeting });
  expect((await helm.run({ args: ['template', 'app', WORKBENCH, ...args], input })).stdout).toContain(greeting);
});
