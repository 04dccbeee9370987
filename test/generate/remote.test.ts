import { execa } from 'execa';
import { beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import manifest from '../../package.json' with { type: 'json' };
import { projectFolder, testChart } from '../support/generated-project.ts';
import { registryMissing, startRegistry } from '../support/registry.ts';
import { serve, startRepository } from '../support/repository.ts';
import { tools } from '../support/tools.ts';

const project = projectFolder();
let repository;
beforeAll(async () => {
  repository = await startRepository();
  for (const version of ['1.0.0', '1.2.0']) repository.publish(testChart('typed'), { version });
  repository.publish(testChart('sprawling'));
  const from = `--helm-chart-repo=${repository.url}`;
  await project.run('init', '--remote', '--helm-chart=typed', from);
  await project.run('create', 'api', '--helm-chart=sprawling', from, '--helm-chart-version=1.x');
});

async function build({ folder }) {
  const { stdout } = await execa(tools.kubectl, ['kustomize', folder]);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  return (kind) => objects.find((object) => object.kind === kind);
}

test('the project names its charts instead of holding them, and generate and validate accept it', async () => {
  expect(project.yaml('watches.yaml')).toMatchObject([
    { chart: 'typed', repository: repository.url, chartVersion: '1.2.0' },
    { chart: 'sprawling', repository: repository.url, chartVersion: '1.x' },
  ]);
  const outsideConfig = Object.keys(project.snapshot()).filter((name) => !name.startsWith('config/'));
  expect(outsideConfig).toEqual([
    '.github/workflows/test-typed-operator.yaml',
    'PROJECT',
    'kustomization.yaml',
    'watches.schema.json',
    'watches.yaml',
  ]);
  await project.run('generate', '--check');
  expect((await project.run('validate')).stdout).toBe('Valid: watches.yaml, 2 charts and 2 samples');
});

test.each(['default', 'namespaced'])("config/%s gets Chartwright's image and the ConfigMap", async (overlay) => {
  const copy = project.copy();
  copy.edit('kustomization.yaml', (text) => text.replace('- config/default', `- config/${overlay}`));
  const find = await build(copy);
  const { metadata, data } = find('ConfigMap');
  const deployment = find('Deployment');
  const { containers, volumes } = deployment.spec.template.spec;
  expect(data).toEqual({ 'watches.yaml': project.read('watches.yaml') });
  expect(metadata.namespace).toBe(deployment.metadata.namespace);
  expect(volumes).toContainEqual({ name: 'watches', configMap: { name: metadata.name } });
  expect(containers[0].image).toBe(`chartwright:${manifest.version}`);
});

test('the bundle holds the ConfigMap that its Deployment mounts', async () => {
  const copy = project.copy();
  await copy.run('bundle', '--image=example.org/chartwright:1');
  const { metadata, data } = copy.yaml('bundle/manifests/typed-operator-watches.configmap.yaml');
  const { install } = copy.yaml('bundle/manifests/typed-operator.clusterserviceversion.yaml').spec;
  expect(data).toEqual({ 'watches.yaml': project.read('watches.yaml') });
  expect(install.spec.deployments[0].spec.template.spec).toMatchObject({
    containers: [{ image: 'example.org/chartwright:1' }],
    volumes: expect.arrayContaining([{ name: 'watches', configMap: { name: metadata.name } }]),
  });
});

test('every command refuses a local chart, and writes nothing', async () => {
  const [copy, empty] = [project.copy(), projectFolder()];
  const refusal = { exitCode: 1, stderr: expect.stringContaining('builds no image') };
  expect(await empty.attempt('init', '--remote', '--helm-chart', testChart('typed'))).toMatchObject(refusal);
  expect(empty.snapshot()).toEqual({});
  expect(await copy.attempt('create', 'api', '--kind=Starter')).toMatchObject(refusal);
  expect(copy.snapshot()).toEqual(project.snapshot());

  copy.write('watches.yaml', `- { group: a.example, version: v1, kind: Local, chart: ${testChart('typed')} }`);
  const before = copy.snapshot();
  for (const command of ['generate', 'validate', 'bundle']) expect(await copy.attempt(command)).toMatchObject(refusal);
  expect(copy.snapshot()).toEqual(before);
});

test('warns of a chart that helm could pull, but the operator cannot', async () => {
  const forHelmOnly = await serve((request, response) => {
    if (request.headers['user-agent']?.startsWith('Helm/')) response.end(repository.files.get(request.url));
    else response.writeHead(401).end();
  });
  const flags = ['--remote', '--helm-chart=typed', `--helm-chart-repo=${forHelmOnly.url}`];
  expect((await projectFolder().run('init', ...flags)).stderr).toMatch(/could not fetch the chart.*chartCredentials/);
});

test.skipIf(registryMissing)('an OCI reference is pinned to the newest version, unless it has a tag', async () => {
  const registry = await startRegistry();
  for (const version of ['1.0.0', '2.0.0']) await registry.publish(testChart('typed'), { version });
  const chart = registry.reference('typed');
  const oci = projectFolder();
  await oci.run('init', '--remote', '--project-name=oci');
  await oci.run('create', 'api', '--plain-http', `--helm-chart=${chart}`);
  await oci.run('create', 'api', '--plain-http', `--helm-chart=${chart}:1.0.0`, '--kind=Tagged');
  expect(oci.yaml('watches.yaml').map((watch) => [watch.chart, watch.chartVersion])).toEqual([
    [chart, '2.0.0'],
    [`${chart}:1.0.0`, undefined],
  ]);
  await oci.run('generate', '--check');
});
