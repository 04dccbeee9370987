import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import path from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { withEntry } from '../../src/generate/new-api.ts';
import { DOCKERFILE } from '../../src/generate/project/dockerfile.ts';
import { initProject, projectFolder, testChart } from '../support/generated-project.ts';
import { registryMissing, startRegistry } from '../support/registry.ts';
import { tempFolder, tools } from '../support/tools.ts';

test('a folder, an archive and a repository give the same project', async () => {
  const repository = tempFolder();
  await execa(tools.helm3, ['package', testChart('typed'), '--destination', repository]);
  await execa(tools.helm3, ['repo', 'index', repository]);
  const server = createServer((request, response) => response.end(readFileSync(path.join(repository, request.url))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());

  const [packed, pulled] = [projectFolder(), projectFolder()];
  const [fromFolder] = await Promise.all([
    initProject('typed'),
    packed.run('init', '--helm-chart', path.join(repository, 'typed-1.0.0.tgz')),
    pulled.run(
      'init',
      '--helm-chart=typed',
      `--helm-chart-repo=http://127.0.0.1:${server.address().port}`,
      '--helm-chart-version=1.x',
    ),
  ]);
  expect(fromFolder.yaml('watches.yaml')).toEqual([
    {
      group: 'charts.example.com',
      version: 'v1alpha1',
      kind: 'Typed',
      chart: 'helm-charts/typed',
      rollbackOnUnhealthy: true,
      rollout: { maxConcurrent: '25%', maxFailures: 1 },
    },
  ]);
  expect(pulled.snapshot()).toEqual(packed.snapshot());
  // Packaging rewrites Chart.yaml.
  const outsideChart = (project) => Object.entries(project.snapshot()).filter(([name]) => !name.endsWith('Chart.yaml'));
  expect(outsideChart(packed)).toEqual(outsideChart(fromFolder));
});

test.skipIf(registryMissing)('an OCI reference gives the version asked for, or else the newest', async () => {
  const registry = await startRegistry();
  for (const version of ['1.0.0', '2.0.0']) await registry.publish(testChart('typed'), { version });
  const versionFrom = async (...flags) => {
    const project = projectFolder();
    await project.run('init', '--plain-http', ...flags);
    return project.yaml('helm-charts/typed/Chart.yaml').version;
  };
  const inRepository = ['--helm-chart=typed', `--helm-chart-repo=oci://${registry.host}/charts`];
  expect(await versionFrom('--helm-chart', registry.reference('typed'))).toBe('2.0.0');
  expect(await versionFrom(...inRepository, '--helm-chart-version=1.x')).toBe('1.0.0');
});

test("init and create api work as in Operator SDK, and adding a second kind keeps the user's edits", async () => {
  const project = projectFolder();
  await project.run('init', '--plugins=helm', '--domain=shop.example', '--project-name=shop');
  const { stdout } = await project.run('create', 'api', '--group=apps', '--version=v1', '--kind=WebApp');
  expect(stdout).toContain('kubectl apply -k config/default');
  project.edit('config/rbac/kustomization.yaml', (text) => `# Mine.\n${text}`);
  await project.run('create', 'api', '--helm-chart', testChart('typed'), '--release-namespace=shared');

  expect(project.yaml('watches.yaml').map(({ group, kind }) => `${kind}.${group}`)).toEqual([
    'WebApp.apps.shop.example',
    'Typed.charts.shop.example',
  ]);
  expect(project.yaml('config/crd/bases/charts.shop.example_typeds.yaml').spec.scope).toBe('Cluster');
  expect(project.read('config/rbac/kustomization.yaml')).toMatch(
    /^# Mine\.[^]*webapp_editor_role[^]*typed_viewer_role/,
  );
  expect(project.yaml('config/samples/kustomization.yaml').resources).toEqual(['webapp.yaml', 'typed.yaml']);
  await project.run('generate', '--check');

  const before = project.snapshot();
  expect((await project.attempt('create', 'api', '--kind=Typed')).stderr).toContain(
    'already has Typed.charts.shop.example',
  );
  expect((await project.attempt('init')).stderr).toContain('this is a project already');
  expect(project.snapshot()).toEqual(before);
});

test.each([
  [['--helm-chart', testChart('typed')], 'these are in the way: Dockerfile'],
  [['--helm-chart', './nowhere'], 'there is no chart at'],
  [['--helm-chart', testChart('typed'), '--version', '1.0.0'], "Set the chart's version with --helm-chart-version"],
  [['--helm-chart', testChart('typed'), '--kind', 'my-app'], '--kind must be'],
  [['--helm-chart', testChart('typed'), '--release-namespace', 'A B'], 'releaseNamespace: expected'],
  [['--helm-chart-version', '1.0.0'], 'need --helm-chart'],
])('init %j writes nothing and says why', async (flags, cause) => {
  const project = projectFolder();
  project.write('Dockerfile', 'mine');
  expect(await project.attempt('init', ...flags)).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(cause),
  });
  expect(project.snapshot()).toEqual({ Dockerfile: 'mine' });
});

test.each([
  ['# Note\n[]\n', []],
  ['# Note\n', []],
  ['---\n# Note\n- kind: A', ['A']],
  ['  - kind: A # Note\n...\n', ['A']],
  ['# Note\n[{ kind: A }]\n', ['A']],
])('appends an entry to the watches.yaml %j and keeps its comment', (text, kinds) => {
  const edited = withEntry(text, '- kind: B\n  chart: b\n');
  expect(parse(edited).map(({ kind }) => kind)).toEqual([...kinds, 'B']);
  expect(edited).toContain('# Note');
});

test("a project's image gets the same base, helm and build arguments as Chartwright's own image", () => {
  const inputs = /^(ARG|ADD|FROM scratch) .*$/gm;
  expect(DOCKERFILE.match(inputs)).toEqual(readFileSync('Dockerfile', 'utf8').match(inputs));
});
