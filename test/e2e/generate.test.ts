import { execa } from 'execa';
import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { findCondition } from '../../src/formats/conditions.ts';
import { BUILT_IN_KINDS, resourceOf } from '../../src/generate/rbac/kinds.ts';
import { Discovery } from '../../src/kube/discovery.ts';
import { sharedCluster } from '../support/cluster.ts';
import { projectVolume } from '../support/config-map-volume.ts';
import { initProject, projectFolder, testChart } from '../support/generated-project.ts';
import { startOperator } from '../support/operator.ts';
import { startRepository } from '../support/repository.ts';
import { eventually, tempFolder, tools } from '../support/tools.ts';

const cluster = sharedCluster();

async function install(project, overlay) {
  await cluster.kubectl(['apply', '--warnings-as-errors', '-k', project.at(`config/${overlay}`)]);
  // This avoids `kubectl wait`, which fails on a CRD that has no conditions yet.
  const crd = await cluster.kubectl(['get', '-f', project.at('config/crd/bases'), '-o=jsonpath={.metadata.name}']);
  await eventually(() => cluster.kubectl(['get', crd]));
}

async function runAsGeneratedServiceAccount(project, env?) {
  const { projectName } = project.yaml('PROJECT');
  const kubeconfig = await cluster.kubeconfigFor(`${projectName}-system`, `${projectName}-controller-manager`);
  const election = ['--leader-elect', `--leader-election-id=${projectName}`];
  return startOperator({ kubeconfig, cwd: project.folder, env, args: election });
}

const untilReady = (path) =>
  eventually(async () => {
    const { metadata, status } = await cluster.client.get(path);
    expect(findCondition(status, 'Ready')).toMatchObject({ status: 'True' });
    expect(status.observedGeneration).toBe(metadata.generation);
  });

describe('generated CRDs', () => {
  const PATH = '/apis/charts.schema.example/v1alpha1/namespaces/default/typeds?dryRun=All';
  const store = async (spec) => {
    const resource = { apiVersion: 'charts.schema.example/v1alpha1', kind: 'Typed', metadata: { name: 'a' }, spec };
    return (await cluster.client.create(PATH, resource)).spec;
  };

  beforeAll(async () => {
    const project = await initProject('typed', '--domain=schema.example');
    project.edit('watches.yaml', (text) => `${text}  secretRefs: [password]\n`);
    await project.run('generate');
    await install(project, 'crd');
    await eventually(() => store({}));
  });

  test.each([
    {},
    { mode: null, level: null, labels: { a: null }, image: { tag: null }, hosts: null, unlisted: { a: null } },
    { password: { valueFrom: { secretKeyRef: { name: 'a', key: 'b' } } } },
    { menu: { entries: [{ title: 'a', entries: [{ title: 'b' }] }] } },
  ])('the API server stores the spec %j unchanged', async (spec) => expect(await store(spec)).toEqual(spec));

  test.each([
    [{ replicas: 'three' }, 'spec.replicas'],
    [{ replicas: -1 }, 'spec.replicas'],
    [{ mode: 'slow' }, 'supported values: "fast", "safe"'],
    [{ image: { repository: 1 } }, 'spec.image.repository'],
    [{ port: true }, 'spec.port'],
    [{ labels: { a: 1 } }, 'spec.labels.a'],
    [{ hosts: [{}] }, 'spec.hosts[0].name'],
    [{ cache: { size: 'big' } }, 'spec.cache.size'],
  ])('the API server rejects the spec %j', (spec, cause) => expect(store(spec)).rejects.toThrow(cause));

  test('a generated CRD rejects only values that helm rejects too, and prunes no field', async () => {
    const leaf = fc.constantFrom(null, true, 1, 1.5, 70_000, 'fast', 'high', 'X', [], {}, [{ name: 'a', more: 1 }]);
    const inner = fc.dictionary(fc.constantFrom('tag', 'team', 'title', 'entries', 'size'), leaf, { maxKeys: 1 });
    const key = fc.constantFrom(
      'replicas',
      'mode',
      'image',
      'port',
      'labels',
      'annotations',
      'level',
      'hosts',
      'menu',
      'cache',
    );
    const counts = { stored: 0, refused: 0 };
    for (const [name, value] of fc.sample(fc.tuple(key, fc.oneof(leaf, inner)), { seed: 7, numRuns: 50 })) {
      const input = JSON.stringify({ [name]: value });
      const stored = await store(JSON.parse(input)).catch(() => undefined);
      counts[stored ? 'stored' : 'refused']++;
      if (stored) expect(stored).toEqual(JSON.parse(input));
      else
        await expect(execa(tools.helm3, ['template', testChart('typed'), '-f-'], { input }), input).rejects.toThrow();
    }
    expect(Math.min(counts.stored, counts.refused)).toBeGreaterThan(10);
  });

  test("kubectl explain shows the descriptions of the chart's values", () =>
    eventually(async () => {
      const text = await cluster.kubectl(['explain', 'typeds.spec', '--api-version=charts.schema.example/v1alpha1']);
      expect(text).toMatch(/image\t<Object>\s+What to run\.[^]*replicas\t<integer>\s+How many pods run\./);
    }));

  test('a generated CRD is small enough for kubectl apply, however large the values schema is', async () => {
    const project = projectFolder();
    const keys = (count, schema) =>
      Object.fromEntries(Array.from({ length: count }, (_, index) => [`key${index}`, schema]));
    const part = { type: 'object', properties: keys(30, { type: 'string', description: '<a & b> '.repeat(60) }) };
    project.write('large/Chart.yaml', 'apiVersion: v2\nname: large\nversion: 1.0.0');
    project.write('large/values.schema.json', JSON.stringify({ properties: keys(100, part) }));
    expect((await project.run('init', '--helm-chart=large', '--domain=schema.example')).stderr).toContain(
      'to fit kubectl apply',
    );
    await install(project, 'crd');
  });
});

test('config/default meets the restricted Pod Security level, and its RBAC covers every optional object of the chart', async () => {
  const project = await initProject('sprawling', '--domain=rbac.example');
  const { rules } = project.yaml('config/rbac/role.yaml');
  expect(JSON.stringify(rules)).not.toMatch(/\*|escalate/);
  expect(rules.find(({ resources }) => resources?.includes('pods')).verbs).not.toContain('create');
  await install(project, 'default');
  await cluster.kubectl([
    'wait',
    '--for=condition=Available',
    '--timeout=120s',
    'deployments',
    '--all',
    '-n',
    'sprawling-operator-system',
  ]);

  const operator = await runAsGeneratedServiceAccount(project);
  const namespace = await cluster.namespace();
  const kubectl = (...args) => cluster.kubectl([...args, '-n', namespace]);
  const path = `/apis/charts.rbac.example/v1alpha1/namespaces/${namespace}/sprawlings/sprawling-sample`;
  await kubectl('apply', '-k', project.at('config/samples'));
  await untilReady(path);
  expect(await kubectl('get', 'sprawlings')).toMatch(
    /NAME +READY +AVAILABLE +REASON +CHART VERSION +REVISION +AGE\nsprawling-sample +True +True +Healthy +1.0.0 +1 /,
  );

  const spec = { workload: 'StatefulSet', host: 'example.org', watchNodes: true, disk: { enabled: true } };
  await kubectl('patch', 'sprawling', 'sprawling-sample', '--type=merge', '-p', JSON.stringify({ spec }));
  await untilReady(path);
  const objects = () => kubectl('get', 'statefulsets,ingresses,mice,pvc', '-o', 'name');
  expect((await objects()).split('\n')).toHaveLength(4);
  const clusterObjects = () => kubectl('get', 'clusterroles,clusterrolebindings', '-o', 'name');
  expect(await clusterObjects()).toContain(namespace);

  await kubectl('delete', 'sprawlings', '--all', '--timeout=60s');
  await eventually(async () => expect(await objects()).toMatch(/^persistentvolumeclaim\/[\w-]+$/));
  expect(await clusterObjects()).not.toContain(namespace);
  expect(operator.output()).not.toMatch(/forbidden/i);
});

test('config/namespaced serves its own namespace and has no RBAC permission outside it', async () => {
  const project = projectFolder();
  await project.run('init', '--kind=Starter', '--domain=namespaced.example');
  await install(project, 'namespaced');
  const namespace = 'starter-operator-system';
  const account = `--as=system:serviceaccount:${namespace}:starter-operator-controller-manager`;
  await expect(cluster.kubectl(['get', 'secrets', '-n', 'default', account])).rejects.toThrow('Forbidden');

  const operator = await runAsGeneratedServiceAccount(project, { WATCH_NAMESPACE: namespace });
  await cluster.kubectl(['apply', '-n', namespace, '-k', project.at('config/samples')]);
  await untilReady(`/apis/charts.namespaced.example/v1alpha1/namespaces/${namespace}/starters/starter-sample`);
  await cluster.kubectl(['delete', '-n', namespace, 'starters', '--all', '--timeout=60s']);
  expect(operator.output()).not.toMatch(/forbidden/i);
});

test('a remote project is installed and upgraded by applying its folder, and its pod is not replaced', async () => {
  const repository = await startRepository();
  repository.publish(testChart('typed'));
  const project = projectFolder();
  const chart = ['--helm-chart=typed', `--helm-chart-repo=${repository.url}`];
  await project.run('init', '--remote', '--project-name=remote', '--domain=remote.example', ...chart);
  const get = (path) => cluster.client.get(path.replace('*', 'namespaces/remote-system'));

  // The sandbox runs no containers, so the operator runs here, with the pod's arguments and a copy of its volume.
  const volume = tempFolder();
  async function applyAndUpdateVolume() {
    await cluster.kubectl(['apply', '--warnings-as-errors', '-k', project.folder]);
    const { metadata, spec } = await get('/apis/apps/v1/*/deployments/remote-controller-manager');
    const { containers, volumes } = spec.template.spec;
    const { name, configMap } = volumes.find((each) => each.configMap);
    projectVolume(volume, (await get(`/api/v1/*/configmaps/${configMap.name}`)).data);
    const { mountPath } = containers[0].volumeMounts.find((mount) => mount.name === name);
    const args = containers[0].args.filter((arg) => !/bind-address/.test(arg));
    return { generation: metadata.generation, args: args.map((arg) => arg.replace(mountPath, volume)) };
  }
  const { args, generation } = await applyAndUpdateVolume();
  const kubeconfig = await cluster.kubeconfigFor('remote-system', 'remote-controller-manager');
  const operator = await startOperator({
    kubeconfig,
    cwd: tempFolder(),
    args: ['--watches-file=./watches.yaml', ...args],
  });
  const namespace = await cluster.namespace();
  await eventually(() => cluster.kubectl(['apply', '-n', namespace, '-k', project.at('config/samples')]));
  const sample = `/apis/charts.remote.example/v1alpha1/namespaces/${namespace}/typeds/typed-sample`;
  await untilReady(sample);

  repository.publish(testChart('typed'), { version: '1.1.0' });
  project.edit('watches.yaml', (text) => text.replace('chartVersion: 1.0.0', 'chartVersion: 1.1.0'));
  expect((await applyAndUpdateVolume()).generation).toBe(generation);
  await expect
    .poll(() => cluster.kubectl(['get', 'typeds.charts.remote.example', '-n', namespace]))
    .toMatch(/True +True +Healthy +1\.1\.0 +2 /);
  expect(operator.output()).not.toMatch(/forbidden/i);
});

test('the table of built-in kinds agrees with the API server', async () => {
  const discovery = new Discovery(cluster.client);
  const unserved = [];
  for (const { group, kind, clusterScoped } of BUILT_IN_KINDS) {
    const [served] = await discovery.search({ group, kind });
    if (!served) unserved.push(kind);
    else
      expect(served).toMatchObject({
        kind,
        plural: resourceOf({ group, kind }, new Map()),
        namespaced: !clusterScoped,
      });
  }
  expect(unserved).toEqual(['MutatingAdmissionPolicy', 'MutatingAdmissionPolicyBinding', 'PodSecurityPolicy']);
});
