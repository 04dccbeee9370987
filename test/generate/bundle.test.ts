import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { parseImage } from '../../src/generate/bundle/image-reference.ts';
import { initProject, projectFolder } from '../support/generated-project.ts';
import { REGISTRY_LOGIN, registryMissing, startRegistry } from '../support/registry.ts';
import { tools } from '../support/tools.ts';

const CSV = 'bundle/manifests/sprawling-operator.clusterserviceversion.yaml';
const BASE = 'config/manifests/bases/sprawling-operator.clusterserviceversion.yaml';
const IMAGE = 'example.org/sprawling-operator:1.0.0';

let first;
beforeAll(async () => {
  first = await initProject('sprawling');
  first.edit('config/manager/manager.yaml', (text) => text.replace('replicas: 1', 'replicas: 2'));
  await first.run('bundle', '--version=1.0.0', `--image=${IMAGE}`, '--channels=stable,fast');
});

test('the bundle contains the objects of config/default, the samples and their images', () => {
  const { metadata, spec } = first.yaml(CSV);
  expect(metadata).toMatchObject({
    name: 'sprawling-operator.v1.0.0',
    annotations: { capabilities: 'Seamless Upgrades' },
  });
  expect(JSON.parse(metadata.annotations['alm-examples'])).toMatchObject([{ kind: 'Sprawling', spec: {} }]);
  expect(spec.relatedImages.map(({ image }) => image)).toEqual([
    IMAGE,
    'example.org/app:1.0.0',
    'example.org/farewell:1.0.0',
  ]);
  expect(spec.customresourcedefinitions.owned).toMatchObject([
    { name: 'sprawlings.charts.example.com', version: 'v1alpha1' },
  ]);
  expect(spec.replaces).toBeUndefined();

  const { clusterPermissions, permissions, deployments } = spec.install.spec;
  expect(clusterPermissions[0].rules).toEqual(expect.arrayContaining(first.yaml('config/rbac/role.yaml').rules));
  expect(permissions[0].rules).toMatchObject([{ resources: ['leases'] }]);
  expect(deployments[0].spec.replicas).toBe(2);
  expect(deployments[0].spec.template.spec.containers[0]).toMatchObject({
    image: IMAGE,
    env: [{ name: 'WATCH_NAMESPACE' }],
  });

  const { annotations } = first.yaml('bundle/metadata/annotations.yaml');
  expect(annotations['operators.operatorframework.io.bundle.channel.default.v1']).toBe('stable');
  for (const [name, value] of Object.entries(annotations))
    expect(first.read('bundle.Dockerfile')).toContain(`LABEL ${name}=${value}\n`);
});

test('a higher version replaces the previous bundle, and keeps the edits to the base ClusterServiceVersion', async () => {
  const project = first.copy();
  project.edit(BASE, (text) => text.replace('Sprawling Operator', 'Mine'));
  await project.run('bundle', '--version=v1.1.0');
  const second = project.snapshot();
  expect(project.yaml(CSV).spec).toMatchObject({
    version: '1.1.0',
    replaces: 'sprawling-operator.v1.0.0',
    displayName: 'Mine',
    minKubeVersion: '1.25.0',
  });
  expect(project.read('bundle.Dockerfile')).toMatch(/channels.v1=stable,fast\n.*default.v1=stable\n/);
  await project.run('bundle');
  expect((await project.attempt('bundle', '--version=1.0.5')).stderr).toContain('1.0.5 cannot replace 1.1.0');
  expect(project.snapshot()).toEqual(second);
});

test('objects of the kinds that OLM accepts become files of the bundle, and others are left out with a warning', async () => {
  const accepted = {
    NetworkPolicy: 'networking.k8s.io',
    PodMonitor: 'monitoring.coreos.com',
    ConsoleCLIDownload: 'console.openshift.io',
    ConsoleLink: 'console.openshift.io',
    ConsolePlugin: 'console.openshift.io',
    ConsoleQuickStart: 'console.openshift.io',
    ConsoleYAMLSample: 'console.openshift.io',
  };
  const objects = Object.entries({ ...accepted, Ingress: 'networking.k8s.io' }).map(([kind, group]) =>
    JSON.stringify({ apiVersion: `${group}/v1`, kind, metadata: { name: 'extra' } }),
  );
  const project = first.copy();
  project.write('config/default/extra.yaml', objects.join('\n---\n'));
  const kustomization = project.yaml('config/default/kustomization.yaml');
  kustomization.resources.push('extra.yaml');
  project.write('config/default/kustomization.yaml', JSON.stringify(kustomization));
  const { stderr } = await project.run('bundle');
  const files = Object.keys(project.snapshot()).filter((name) =>
    /^bundle\/manifests\/.*-extra\.(?!cluster)/.test(name),
  );
  expect(files.map((name) => project.yaml(name).kind).sort()).toEqual(Object.keys(accepted).sort());
  expect(stderr.match(/\w+(?= \S+ is left out)/g)).toEqual(['Ingress']);
});

test('--format helm leaves alone a chart/ that it did not write', async () => {
  const project = first.copy();
  project.write('chart/Chart.yaml', 'name: mine\n');
  project.write('chart/templates/mine.yaml', 'kind: Mine\n');
  const before = project.snapshot();
  expect((await project.attempt('bundle', '--format=helm')).stderr).toContain('was not made by chartwright bundle');
  expect(project.snapshot()).toEqual(before);
});

test.each([
  ['redis', { host: 'docker.io', repository: 'library/redis' }],
  ['redis:7.4', { host: 'docker.io', repository: 'library/redis', tag: '7.4' }],
  ['bitnami/redis', { host: 'docker.io', repository: 'bitnami/redis' }],
  ['index.docker.io/redis', { host: 'docker.io', repository: 'library/redis' }],
  ['localhost/a:1', { host: 'localhost', repository: 'a', tag: '1' }],
  ['registry:5000/a/b', { host: 'registry:5000', repository: 'a/b' }],
  [':26.5.6', undefined],
  ['example.org/a:', undefined],
])('the image %s is read as %j', (image, reference) => expect(parseImage(image)).toEqual(reference));

describe.skipIf(registryMissing)('images', () => {
  const WATCH = `- group: example.org
  version: v1
  kind: App
  chart: app
  test: true
  overrideValues: { main: $RELATED_IMAGE_MAIN, repository: $RELATED_IMAGE_REPOSITORY }
  expose:
    tier: { default: small, presets: { small: { tag: small }, large: { tag: large } } }
    exporter: { path: exporter, type: boolean }
    memory: { path: memory, type: quantity, maximum: 1Gi }
`;
  const PODS = `apiVersion: v1
kind: Pod
metadata: { name: app }
spec:
  containers:
    - { name: main, image: "{{ .Values.main }}" }
    - { name: tier, image: "{{ .Values.repository }}:{{ .Values.tag }}" }
    {{- if .Values.exporter }}
    - { name: exporter, image: "{{ .Values.repository }}:exporter" }
    {{- end }}
---
apiVersion: v1
kind: Pod
metadata: { name: test, annotations: { helm.sh/hook: test } }
spec: { containers: [{ name: test, image: "{{ .Values.repository }}:test" }] }
`;
  const TAGS = ['operator', 'exporter', 'large', 'main', 'small', 'test'];
  let project, repository;
  const pinned = {};
  const bundle = (...flags) =>
    execa(process.execPath, [tools.chartwright, 'bundle', `--image=${repository}:operator`, ...flags], {
      cwd: project.folder,
      env: { DOCKER_CONFIG: project.at('docker'), RELATED_IMAGE_MAIN: `${repository}:of-the-shell` },
    });
  const listed = (folder) => project.read(`${folder}/images.txt`).trimEnd().split('\n');

  beforeAll(async () => {
    const registry = await startRegistry({ authenticated: true });
    repository = `${registry.host}/charts/app`;
    for (const tag of TAGS) pinned[tag] = `${repository}:${tag}@${await registry.publishImage('app', tag)}`;
    project = projectFolder();
    await project.run('init', '--project-name=app');
    project.write('watches.yaml', WATCH);
    project.write('app/Chart.yaml', 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
    project.write('app/templates/pods.yaml', PODS);
    project.write('docker/config.json', JSON.stringify({ auths: { [registry.host]: REGISTRY_LOGIN } }));
    const env = JSON.stringify([
      { name: 'RELATED_IMAGE_MAIN', value: `${repository}:main` },
      { name: 'RELATED_IMAGE_REPOSITORY', value: repository },
    ]);
    project.edit('config/manager/manager.yaml', (text) => text.replace(/^( +)args:/m, `$1env: ${env}\n$&`));
    await project.run('generate');
  });

  test("the list has the images of every choice, rendered with the Deployment's variables", async () => {
    await bundle();
    const { spec } = project.yaml('bundle/manifests/app.clusterserviceversion.yaml');
    expect(listed('bundle')).toEqual(TAGS.map((tag) => `${repository}:${tag}`));
    expect(spec.relatedImages.map(({ image }) => image)).toEqual(listed('bundle'));
    expect(spec.minKubeVersion).toBe('1.29.0');
  });

  test('a tag that the registry lacks stops the command before it writes', async () => {
    const before = project.snapshot();
    const absent = `${repository}:absent`;
    await expect(bundle('--use-image-digests', `--image=${absent}`)).rejects.toThrow(/digest of \S+:absent: .*404/);
    expect(project.snapshot()).toEqual(before);
  });

  test('--use-image-digests pins the list and the Deployment, whose settings are values of the chart', async () => {
    const { stderr } = await bundle('--format=helm', '--use-image-digests');
    expect(listed('chart')).toEqual(Object.values(pinned));
    expect(/by tag.*/.exec(stderr)[0].match(/(?<=app:)\w+/g)).toEqual(['exporter', 'large', 'small', 'test']);

    const template = (...flags) => execa(tools.helm3, ['template', project.at('chart'), ...flags]);
    const settings = 'replicas=2,resources.limits.memory=2Gi,metrics.enabled=false,relatedImages.REPOSITORY=mirror/app';
    const objects = parseAllDocuments((await template('--set', settings)).stdout).map((each) => each.toJS());
    const { replicas, template: pod } = objects.find(({ kind }) => kind === 'Deployment').spec;
    expect(replicas).toBe(2);
    expect(pod.spec.containers).toMatchObject([
      {
        image: pinned.operator,
        resources: { requests: { memory: '192Mi' }, limits: { memory: '2Gi' } },
        env: [{ name: 'WATCH_NAMESPACE', value: '' }, { value: pinned.main }, { value: 'mirror/app' }],
      },
    ]);
    expect(pod.spec.containers[0].args.at(-1)).toBe('--metrics-bind-address=0');
    expect(objects.map(({ kind }) => kind)).not.toContain('Service');
    await expect(template('--set=watchNamespace=a')).rejects.toThrow(/watchNamespace.* not allowed/);
  });
});

const validator = process.env.OPERATOR_SDK_BINARY;
test.skipIf(!validator)('operator-sdk bundle validate accepts the bundle (needs OPERATOR_SDK_BINARY)', async () => {
  const args = ['bundle', 'validate', './bundle', '--select-optional', 'suite=operatorframework'];
  const { stderr } = await execa(validator, args, { cwd: first.folder });
  expect(stderr).toContain('All validation tests have completed successfully');
});
