import { cpSync, existsSync, readFileSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { beforeAll, expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { testChart } from '../support/generated-project.ts';
import { cases, tempFolder } from '../support/tools.ts';

const PACKAGED = ['package.json', 'package-lock.json', '.gitignore', 'scripts', 'src', 'docs', 'watches.schema.json'];
/** The environment without the variables that `npm test` passes down, because they describe this checkout. */
const env = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !/^npm_(package|lifecycle|config_(local_)?prefix)/.test(name)),
);
const run = async (cwd, file, ...args) => (await execa(file, args, { cwd, env, extendEnv: false })).stdout;

// The tests use a copy of the source, because packing rebuilds dist/ and git sees only committed files.
const source = tempFolder();
beforeAll(async () => {
  for (const name of PACKAGED) cpSync(name, path.join(source, name), { recursive: true });
  await run(source, 'git', 'init');
  await run(source, 'git', 'add', '.');
  await run(
    source,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.org',
    '-c',
    'commit.gpgSign=false',
    'commit',
    '-m',
    'Test',
  );
});

async function packed() {
  symlinkSync(path.resolve('node_modules'), path.join(source, 'node_modules'));
  await run(source, 'npm', 'pack');
  return path.join(source, `chartwright-${manifest.version}.tgz`);
}

test.each(cases([['npm pack', packed]], [['a git URL', async () => `git+file://${source}`]]))(
  'after an install from %s, the init and sandbox commands deploy a chart',
  async (_, locate) => {
    const [prefix, project] = [tempFolder(), tempFolder()];
    await run(
      prefix,
      'npm',
      'install',
      '--prefix',
      prefix,
      '--prefer-offline',
      '--no-audit',
      '--no-fund',
      await locate(),
    );
    const chartwright = (...args) => run(project, path.join(prefix, 'node_modules/.bin/chartwright'), ...args);

    expect(await chartwright('--version')).toBe(manifest.version);
    expect(await chartwright('--help')).toMatch(/Examples:\n +chartwright init/);
    const steps = await chartwright('init', '--helm-chart', testChart('sprawling'));
    expect(await chartwright('sandbox', '--once')).toContain(
      'Sprawling sprawling-sample: Deployed at revision 1, Ready',
    );

    // Everything that the Dockerfile copies must be in the build context that init prints.
    const context = /--build-context chartwright=(\S+)/.exec(steps)[1];
    const copies = [
      ...readFileSync(path.join(project, 'Dockerfile'), 'utf8').matchAll(/^COPY --from=chartwright (\S+)/gm),
    ];
    const names = [...copies.map(([, name]) => name), 'watches.schema.json'];
    expect(names.filter((name) => existsSync(path.join(context, name)))).toEqual([
      'package.json',
      'dist',
      'watches.schema.json',
    ]);
  },
);
