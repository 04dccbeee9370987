import { rmSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { initProject, projectFolder, testChart } from '../support/generated-project.ts';
import { startRepository } from '../support/repository.ts';
import { tools } from '../support/tools.ts';

let original;
beforeAll(async () => void (original = await initProject('typed')));

const sample = (spec, kind = 'Typed') =>
  `apiVersion: charts.example.com/v1alpha1\nkind: ${kind}\nmetadata: { name: a }\nspec:\n${spec}\n`;

test('this repository is valid', async () => {
  expect((await projectFolder(process.cwd()).run('validate')).stdout).toMatch(/^Valid: watches.yaml, 2 charts/);
});

test("kustomize's patches are not taken for CRDs, and other objects are not counted as samples", async () => {
  const project = original.copy();
  const head = 'apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n';
  project.write('config/crd/patches/webhook.yaml', `${head}metadata: { name: typeds.charts.example.com }\n`);
  project.write('config/crd/label.yaml', '- { op: add, path: /metadata/labels, value: { a: b } }\n');
  const patches = 'patches: [{ path: ./label.yaml, target: { kind: CustomResourceDefinition } }]\n';
  project.edit('config/crd/kustomization.yaml', (text) => text + patches);
  project.write('config/samples/secret.yaml', 'apiVersion: v1\nkind: Secret\nmetadata: { name: a }\n');
  expect(await project.run('validate')).toMatchObject({ stdout: expect.stringMatching(/ 1 sample$/), stderr: '' });
  expect(await project.run('generate')).toMatchObject({ stdout: 'config/ is up to date', stderr: '' });
});

test('checks moves against the charts on both sides, and warns of an image that a stop would get', async () => {
  const project = original.copy();
  project.write('old/Chart.yaml', 'apiVersion: v2\nname: typed\nversion: 0.0.1\n');
  project.write('old/values.yaml', 'size: 1\n');
  project.write('old/templates/a.yaml', '# {{ .Values.size }}\n');
  project.write('helm-charts/typed/templates/values.yaml', '# {{ .Values.replicas }}\n');
  const validate = (moves) => {
    const keys = `  defaultValues: { image: { tag: a } }\n  upgrades: [{ to: 0.0.2, through: old, moves: ${moves} }]\n`;
    project.edit('watches.yaml', (text) => `${text.split('  defaultValues: { image')[0]}${keys}`);
    return project.attempt('validate');
  };
  expect((await validate('{ size: replicas }')).stderr).toMatch(/with image.tag it would not run its own image/);
  const { exitCode, stderr } = await validate('{ sise: replicsa }');
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/moves: in version 0.0.1, .*sise/);
  expect(stderr).toMatch(/moves: in version .*replicsa/);
});

test('warns of names that are not filled in, of an output without an object, and of an earlier name', async () => {
  const project = original.copy();
  const keys = `  fixedValues: { image: { tag: '{release}' } }
  expose: { speed: { path: mode, renamedFrom: [mode] } }
  outputs: { url: { format: '{ip}', from: { ip: { kind: Service, path: spec.clusterIP } } } }
`;
  project.edit('watches.yaml', (text) => text + keys);
  project.write('config/samples/typed.yaml', sample('  mode: fast'));
  const { stderr } = await project.run('validate');
  expect(stderr).toContain('fixedValues.image.tag: names in braces are filled in only with substituteNames');
  expect(stderr).toContain('outputs.url must match one Service, and the release a has none');
  expect(stderr).toContain('typed.yaml:5: spec.mode is deprecated: It has been renamed to speed.');
});

test.each(['helm3', 'helm4'])('lists every error with its file and line, under %s', async (helm) => {
  const project = original.copy();
  project.edit('watches.yaml', (text) => `${text}  secretRefs: [password]\n  retires: 2\n`);
  const samples = {
    'a-good': sample(
      '  password: { valueFrom: { secretKeyRef: { name: a, key: b } } }\n  mode: null\n  hosts: [\n{ name: a }\n]',
    ),
    'b-type': `\uFEFF${sample('  mode: fast\n  replicas: three').replaceAll('\n', '\r\n')}`,
    'c-schema': sample('  mode: slow\n  image:\n    tga: x'),
    'd-kind': sample('  {}', 'Typde'),
    'e-yaml': sample('  mode: fast\n  mode: safe'),
    'f-reference': sample('  password: { valueFrom: {} }'),
  };
  for (const [name, text] of Object.entries(samples)) project.write(`config/samples/${name}.yaml`, text);
  const { exitCode, stderr } = await project.attempt('validate', '--helm-binary', tools[helm]);
  expect(exitCode).toBe(1);
  expect(stderr.split('\n').sort()).toEqual(
    [
      /^config\/samples\/b-type.yaml:6: spec.replicas must be an integer/,
      /^config\/samples\/c-schema.yaml:5: spec.mode: /,
      /^config\/samples\/c-schema.yaml:7: spec.image.tga: /,
      /^config\/samples\/d-kind.yaml:2: Typde.charts.example.com is not watched/,
      /^config\/samples\/e-yaml.yaml:6: invalid YAML/,
      /^config\/samples\/f-reference.yaml:4: spec.password.valueFrom needs/,
      /^watches.yaml:13: .*"retires"/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
});

test.each([
  ['templates/broken.yaml', 'a: 1\nb: {{ nope }}\n', 2],
  ['values.yaml', 'a: 1\nb: 2\n c: 3\n', 3],
  ['values.yaml', 'replicas: 1\nimage: { repository: a }\nmode: slow\n', 3],
  ['values.schema.json', '{\n"a": 1,\n}', 3],
  ['values.schema.json', '{\n"minimum": NaN\n}', 2],
  ['values.schema.json', '{\n"properties": {\n"a": { "type": "String" }\n}\n}', 3],
])('reports the line of an error in the chart file %s: %j', async (name, text, line) => {
  const project = original.copy();
  project.write(`helm-charts/typed/${name}`, text);
  const { exitCode, stderr } = await project.attempt('validate');
  expect(exitCode).toBe(1);
  expect(stderr).toContain(`helm-charts/typed/${name}:${line}: `);
});

test('verify needs no further rights, and the commands without a cluster say that they check no signature', async () => {
  const project = original.copy();
  const repository = await startRepository();
  repository.publish(project.at('helm-charts/typed'));
  project.edit('watches.yaml', (text) =>
    text.replace('chart: helm-charts/typed', `chart: typed\n  repository: ${repository.url}`),
  );
  await project.run('generate');
  project.edit('watches.yaml', (text) => `${text}  verify: { provider: helm, secret: keys }\n`);
  for (const command of [['validate'], ['generate', '--check']])
    expect((await project.run(...command)).stderr).toMatch(/without checking its signature, .* Secret keys$/);
});

test('reports exposed paths that the chart lacks and invalid fields, and warns of values without effect', async () => {
  const project = await initProject('workbench');
  const file = 'config/samples/workbench.yaml';
  project.edit('watches.yaml', (text) => `${text}  fixedValues: { port: 81, podAnnotations: {} }\n`);
  project.write(file, sample('  port: 82\n  greting: hi', 'Workbench'));
  expect((await project.run('validate')).stderr.split('\n')).toEqual([
    expect.stringContaining('fixedValues: podAnnotations: {} fixes nothing'),
    expect.stringContaining(`${file}:6: the chart has no value greting; the nearest one is greeting`),
    expect.stringContaining(`${file}:5: watches.yaml overrides spec.port`),
  ]);
  project.edit('watches.yaml', (text) => `${text}  expose: { port: { type: integer }, title: { path: greetings } }\n`);
  const { exitCode, stderr } = await project.attempt('validate');
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/^watches.yaml:\d+: Workbench: expose.title: the chart has no value greetings; the nearest/m);
  expect(stderr).toContain(`${file}:6: spec.greting is not a field`);
});

test('judges a sample by a CRD that the user owns, and not by the schema of a subchart that is switched off', async () => {
  const project = original.copy();
  project.write('helm-charts/typed/charts/off/Chart.yaml', 'apiVersion: v2\nname: "off"\nversion: 1.0.0\n');
  project.write('helm-charts/typed/charts/off/values.schema.json', '{"properties": {"size": {"type": "integer"}}}');
  const dependencies = '[{name: store, version: "*"}, {name: "off", version: "*", condition: off.enabled}]';
  project.write(
    'helm-charts/typed/Chart.yaml',
    `apiVersion: v2\nname: typed\nversion: 1.0.0\ndependencies: ${dependencies}\n`,
  );
  project.write('helm-charts/typed/values.schema.json', '{}');
  project.write('config/samples/typed.yaml', sample('  replicas: 5\n  "off": { enabled: false, size: any }'));
  await project.run('validate');
  project.write('config/samples/typed.yaml', sample('  replicas: 5\n  "off": { enabled: true, size: any }'));
  expect((await project.attempt('validate')).stderr).toContain('spec.off.size: ');

  const file = 'config/crd/bases/charts.example.com_typeds.yaml';
  const crd = project.yaml(file);
  const properties = { replicas: { type: 'integer', maximum: 3 }, mode: { type: 'string', default: 'fast' } };
  crd.spec.versions[0].schema.openAPIV3Schema.properties.spec = { type: 'object', required: ['mode'], properties };
  project.write(file, JSON.stringify(crd));
  expect((await project.attempt('validate')).stderr.split('\n')).toEqual([
    expect.stringMatching(/typed.yaml:5: spec.replicas must be at most 3/),
    expect.stringMatching(/typed.yaml:6: spec.off is not a field/),
  ]);
});

test('refuses text for a replica count, and gives permissions for a hook that has only generateName', async () => {
  const project = original.copy();
  const templates = {
    web: 'apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: web\nspec:\n  replicas: {{ .Values.count }}\n',
    hook: `{{ dict "apiVersion" "batch/v1" "kind" "CronJob" "metadata" (dict "generateName" "a-" "annotations" (dict "helm.sh/hook" "pre-install")) | toJson }}`,
  };
  for (const [name, text] of Object.entries(templates)) project.write(`helm-charts/typed/templates/${name}.yaml`, text);
  project.edit('helm-charts/typed/values.yaml', (text) => `${text}count: 1\n`);
  rmSync(project.at('helm-charts/typed/values.schema.json'));
  await project.run('generate');
  expect(project.yaml('config/rbac/role.yaml').rules.flatMap(({ resources }) => resources)).toContain('cronjobs');
  project.write('config/samples/typed.yaml', sample('  count: three'));
  expect((await project.attempt('validate')).stderr).toContain('typed.yaml:5: spec.count must be a whole number');
});

test('a new kind gets its own release names, and warnings of what tenants could reach', async () => {
  const project = original.copy();
  expect((await project.run('create', 'api', '--helm-chart', testChart('workbench'))).stderr).toMatch(
    /with extraObjects, whoever can write a Workbench can create objects in its namespace, with the operator's/,
  );
  expect((await project.run('create', 'api', '--helm-chart', testChart('sprawling'))).stderr).toMatch(
    /can create cluster-scoped objects \(.*ClusterRole/,
  );
  expect(project.yaml('watches.yaml').map(({ releaseName }) => releaseName)).toEqual([
    undefined,
    '{name}-workbench',
    '{name}-sprawling',
  ]);
});

test('the generated roles cover what a patch grants, and a patch that matches nothing gets a warning', async () => {
  const project = await initProject('workbench');
  const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name: 'a' }, rules: [] };
  const rules = [{ apiGroups: ['example.org'], resources: ['widgets'], verbs: ['get'] }];
  const patches = [
    { target: { kind: 'Role' }, patch: { rules } },
    { target: { kind: 'Ingress' }, patch: {} },
  ];
  const keys = `  defaultValues: ${JSON.stringify({ extraObjects: [role] })}\n  patches: ${JSON.stringify(patches)}\n`;
  project.edit('watches.yaml', (text) => text + keys);
  await project.run('generate');
  expect(project.yaml('config/rbac/role.yaml').rules).toContainEqual(rules[0]);
  expect((await project.run('validate')).stderr).toMatch(/workbench.yaml:1: patches\[1\] of watches.yaml matches no/);
});

test("warns of a function's program that the image would lack", async () => {
  const project = original.copy();
  project.write('functions/size.mjs', '');
  project.edit('watches.yaml', (text) => `${text}  functions: { values: { command: [node, ./functions/size.mjs] } }\n`);
  expect((await project.run('validate')).stderr).toContain('Add "COPY functions functions" to the Dockerfile');
});
