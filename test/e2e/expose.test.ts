import { writeFile } from 'node:fs/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { projectFolder } from '../support/generated-project.ts';
import { diffOf, generatedProject } from '../support/offered-project.ts';
import { configMap, project } from '../support/project.ts';
import { eventually, tools, until } from '../support/tools.ts';

const EXPOSE = {
  size: {
    path: 'echo.size',
    renamedFrom: ['disk', 'disk-size'],
    type: 'quantity',
    default: '8Gi',
    maximum: '1Ti',
    growOnly: true,
    description: 'Disk.',
  },
  mode: { path: 'echo.mode', enum: ['single', 'pair'], default: 'single', immutable: true, renamedFrom: ['layout'] },
  tier: { default: 'small', presets: { small: { echo: { cpu: 1 } }, large: { echo: { cpu: 8 } } } },
  greeting: { maxLength: 20 },
  password: { path: 'password', minLength: 8, renamedFrom: ['pass'] },
  port: { type: 'integer', minimum: 1, growOnly: true },
  hosts: {
    path: 'echo.hosts',
    renamedFrom: ['sites'],
    items: { properties: { name: { required: true }, quota: { type: 'quantity' } } },
  },
  namespace: { path: 'echo.namespace', immutable: true },
  'log-level': { path: 'echo.level', default: 0.5, immutable: true },
};
const WATCH = {
  expose: EXPOSE,
  secretRefs: ['password'],
  allowValuesFrom: true,
  columns: ['spec.size', 'spec.sites[0].name'],
};
const CARELESS = `{{- if .Values.title }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-careless
  annotations: { title: "{{ .Values.title }}" }
data:
  first: {{ .Values.first | default "a" }}
  fixed: value
  last: {{ .Values.last | default "b" }}
  checksum: {{ sha256sum .Values.title | quote }}
  random: {{ randAlpha 16 }}
  time: {{ now | unixEpoch | quote }}
{{- end }}
`;
const MISTAKES = [
  [{ extraObjects: [] }, /unknown field "spec.extraObjects"/, /spec.extraObjects is not a field/],
  [{ sise: '1Gi' }, /unknown field "spec.sise"/, /spec.sise is not a field; the nearest one is size/],
  [{ mode: 'pear' }, /supported values: "single", "pair"/, /spec.mode must be one of "single", "pair"/],
  [{ tier: 'huge' }, /supported values: "small", "large"/, /spec.tier must be one of/],
  [{ size: 'big' }, /spec.size.*should match/, /spec.size must be a quantity/],
  [{ size: '2Ti' }, /must be at most 1Ti/, /spec.size must be at most 1Ti/],
  [{ port: '80' }, /spec.port.*must be of type integer/, /spec.port must be an integer/],
  [{ greeting: '{{ lookup }}' }, /spec.greeting.*must not contain "{{"/, /spec.greeting must not contain "{{"/],
  [{ greeting: 'a\n---\nkind: Pod' }, /spec.greeting.*must be one line/, /spec.greeting must be one line/],
  [{ hosts: [{ name: '{{ a }}' }] }, /spec.hosts\[0\].name.*must not validate/, /spec.hosts\[0\].name must not/],
  [{ disk: '2Ti' }, /spec.disk.*must be at most 1Ti/, /spec.disk must be at most 1Ti/],
  [{ size: 1, disk: '1Gi' }, /spec.disk.*is an earlier name of size/, /spec.disk is an earlier name of size/],
  [{ hosts: [{}] }, /spec.hosts\[0\].name: Required/, /spec.hosts\[0\].name is required/],
];

describe.concurrent('the generated CRD', () => {
  let fixture;
  beforeAll(async () => {
    fixture = await generatedProject(WATCH);
    await fixture.generateAndApply();
  });

  test.for(MISTAKES)('refuses %j', async ([spec, error]) => {
    expect(await fixture.refusalOf('mistake', spec)).toMatch(error);
  });

  test.for(
    [
      [undefined, { size: '4Gi' }, /spec.size.*can grow, but not shrink/],
      [undefined, { size: '8192Mi', mode: 'single', 'log-level': 0.5 }, /^$/],
      [{ size: '10Gi' }, undefined, /spec.size.*can grow/],
      [{ size: '10Gi' }, { size: 20_000_000_000 }, /^$/],
      [{ size: 20_000_000_000 }, { size: '10Gi' }, /can grow/],
      [{}, { mode: 'pair' }, /spec.mode.*cannot be changed/],
      [{ mode: 'pair' }, {}, /spec.mode.*cannot be changed/],
      [{ layout: 'pair', disk: '10Gi' }, { mode: 'pair', layout: 'pair', size: '10Gi' }, /^$/],
      [{ layout: 'pair' }, { mode: 'single' }, /spec.mode.*cannot be changed/],
      [{ 'disk-size': '10Gi' }, { size: '9Gi' }, /spec.size.*can grow/],
      [{}, { port: 79 }, /spec.port.*can grow/],
      [{}, { namespace: 'a' }, /spec.namespace.*cannot be changed/],
      [{}, { 'log-level': 1 }, /spec.log-level.*cannot be changed/],
    ].map((row, index) => [...row, `change-${index}`]),
  )('judges a change from %j to %j', async ([before, after, error, name]) => {
    expect(await fixture.refusalOf(name, before)).toBe('');
    expect(await fixture.refusalOf(name, after)).toMatch(error);
  });

  test('lets a size be taken back after a failure', async () => {
    const app = await fixture.apply('failed', { size: '1Ti' });
    await fixture.cluster.client.patch(`${app.url}/status`, { status: { lastFailure: { count: 1 } } });
    expect((await app.edit({ size: '10Gi' })).status).toEqual({ lastFailure: { count: 1 } });
    await expect(app.edit({ mode: 'pair' })).rejects.toThrow('cannot be changed');
  });

  test('prints a column under any name of its field', async () => {
    await fixture.apply('columns', { disk: '12Gi', sites: [{ name: 'first' }] });
    expect(await fixture.kubectl(['get', `apps.${fixture.group}`, 'columns'])).toMatch(/SIZE.*\n.* 12Gi +first /);
  });

  test('explains the fields, and stores no default', async () => {
    const explained = await eventually(() =>
      fixture.kubectl(['explain', `apps.spec`, `--api-version=${fixture.group}/v1`]),
    );
    expect(explained).toContain('Disk. At most 1Ti. Default: 8Gi. It can grow, but not shrink.');
    expect((await (await fixture.apply('plain', {})).get()).spec).toEqual({});
  });
});

describe.concurrent('the operator, under a CRD that accepts anything', () => {
  let fixture, operator;
  beforeAll(async () => {
    const expose = { ...EXPOSE, title: {}, first: {}, last: {} };
    fixture = await project({ App: { ...WATCH, expose, generatedValues: ['password'] } });
    await writeFile(`${fixture.chart}/templates/careless.yaml`, CARELESS);
    operator = await fixture.start();
  });

  test.for(MISTAKES.map((row, index) => [...row, `mistake-${index}`]))('refuses %j', async ([spec, , error, name]) => {
    const app = await fixture.apply(name, spec);
    await app.shows('Stalled', 'InvalidValues', error);
    expect(await app.revisions()).toEqual([]);
  });

  test('turns fields into values, and refuses to change an immutable one or to shrink', async () => {
    const app = await fixture.apply('shop', { tier: 'large', greeting: 'hi' });
    await app.ready(1);
    expect((await fixture.get('ConfigMap', 'shop')).data).toMatchObject({
      greeting: 'hi',
      'echo.size': 'string 8Gi',
      'echo.cpu': 'int64 8',
    });
    expect(atob((await fixture.get('Secret', 'shop')).data.password)).toMatch(/^\w{24}$/);
    await app.edit({ mode: 'pair' });
    await app.shows('Ready', 'ChangeRefused', /mode is immutable/);
    await app.edit({ mode: null, size: '1Gi' });
    await app.shows('Ready', 'ChangeRefused', /size can only grow/);
    await app.edit({ size: '9Gi' });
    await app.ready(2);
  });

  test('refuses text that the chart reads as YAML, and takes text that only looks like it', async () => {
    const app = await fixture.apply('text', { title: 'x", added: "y' });
    await app.shows('Ready', 'ChangeRefused', /^The text of spec.title would change the structure/);
    expect(await app.revisions()).toEqual([]);
    const title = "Ana's shop: bread, cake [new]";
    await app.edit({ title });
    await app.ready(1);
    await app.edit({ first: "'a", last: "b'" });
    await app.shows('Ready', 'ChangeRefused', /spec.first or spec.last/);
    const { metadata, data } = await fixture.get('ConfigMap', 'text-careless');
    expect([metadata.annotations.title, data.fixed]).toEqual([title, 'value']);
  });

  test('checks values-from documents and references, and shows neither', async () => {
    const stringData = {
      'values.yaml': 'hidden-key: 1',
      fields: 'greeting: from-file',
      template: 'pass{{ word }}',
      good: 'long-and-secret',
    };
    await fixture.create('Secret', { metadata: { name: 'given' }, stringData });
    const app = await fixture.apply('private', {}, { annotations: { 'values-from': 'secret/given' } });
    await app.shows('Stalled', 'InvalidValues', /^a key of a values-from document is not a field/);
    // In one write, because with the annotation alone the resource is valid, and would be installed.
    await app.patch({
      metadata: { annotations: { 'chartwright.io/values-from': 'secret/given/fields' } },
      spec: { password: { valueFrom: { secretKeyRef: { name: 'given', key: 'template' } } } },
    });
    await app.shows('Stalled', 'InvalidValues', /^spec.password must not contain/);
    await app.edit({ password: { valueFrom: { secretKeyRef: { key: 'good' } } } });
    await app.ready(1);
    expect(atob((await fixture.get('Secret', 'private')).data.password)).toBe('long-and-secret');
    expect((await fixture.get('ConfigMap', 'private')).data.greeting).toBe('from-file');
    const shown = operator.output() + JSON.stringify([await app.get(), await fixture.list('Event')]);
    expect(shown).not.toMatch(/hidden-key|word }}|long-and-secret/);
  });
});

test.concurrent(
  'an edit of a preset is a staged rollout, which a halt keeps from others across a restart',
  async () => {
    const watchWith = (port) => ({
      App: {
        rollout: {},
        retries: 0,
        expose: { greeting: {}, tier: { default: 'small', presets: { small: { port } } } },
      },
    });
    const fixture = await project(watchWith(81));
    const operator = await fixture.start();
    const apps = [await fixture.apply('a'), await fixture.apply('b')];
    await Promise.all(apps.map((app) => app.ready(1)));
    await fixture.writeWatches(watchWith(99999));
    await apps[1].shows('Waiting', 'RolloutHalted');
    await operator.stop();
    await fixture.start();
    await apps[1].edit({ greeting: 'edited' });
    await apps[1].ready(2);
    expect((await fixture.get('Service', 'b')).spec.ports[0].port).toBe(81);
    await fixture.writeWatches(watchWith(82));
    await until(async () => (await fixture.list('Service')).every(({ spec }) => spec.ports[0].port === 82));
  },
);

test.concurrent('adding expose to a kind with stored resources loses no field, and upgrades nothing', async () => {
  const fixture = await generatedProject({});
  await fixture.generateAndApply();
  await fixture.start();
  const stored = { echo: { mode: 'pair' }, podAnnotations: { a: 'b' }, unlisted: 1 };
  const [old, moved] = [await fixture.apply('old', stored), await fixture.apply('moved', { echo: { mode: 'pair' } })];
  await Promise.all([old.ready(1), moved.ready(1)]);

  const mode = { path: 'echo.mode', enum: ['single', 'pair'], immutable: true };
  await fixture.writeWatches({ App: { expose: { mode, podAnnotations: {}, echo: { type: 'quantity', path: 'a' } } } });
  expect(await fixture.generateAndApply()).toMatch(/still accepts any key of spec.*generate --prune/);
  await until(async () =>
    (await fixture.kubectl(['explain', 'apps.spec', `--api-version=${fixture.group}/v1`])).includes('The settings'),
  );
  expect((await old.get()).spec).toEqual(stored);
  await old.shows('Stalled', 'InvalidValues', /spec.unlisted is not a field/);
  expect((await diffOf(fixture)).stderr).toMatch(/App \S+\/old.*spec.unlisted is not a field/);
  await moved.replaceSpec({ mode: 'pair' });
  await moved.ready(1);
  expect(await old.revisions()).toEqual(['1 deployed']);
  expect((await fixture.files.run('generate', '--check')).stdout).toBe('config/ is up to date');

  await old.delete();
  expect(await fixture.generateAndApply('--prune')).not.toMatch(/still accepts/);
  await eventually(async () =>
    expect(await fixture.refusalOf('new', { a: 1 }, '--dry-run=server')).toMatch(/unknown field/),
  );
  expect((await fixture.files.run('generate', '--check')).stdout).toBe('config/ is up to date');
});

test.concurrent('renaming fields upgrades nothing, and keeps their rules', async () => {
  const [disk, pass] = [{ path: 'echo.size', type: 'quantity', growOnly: true }, { path: 'password' }];
  const shared = { rollout: {}, substituteNames: true, fixedValues: { greeting: '{name}.{namespace}.example.org' } };
  const from = (path) => ({ kind: 'ConfigMap', name: '{release}', path });
  const outputs = {
    url: { format: 'https://{host}/{name}', from: { host: from('data.greeting') } },
    hidden: { format: 'a{word}b', from: { word: from('data.echo\\.word') } },
    absent: { format: '{host}:{port}', from: { host: from('data.greeting'), port: from('data.none') } },
  };
  const word = { path: 'echo.word' };
  const fixture = await project({ App: { ...shared, expose: { disk, pass, word }, secretRefs: ['pass', 'word'] } });
  await fixture.create('Secret', { metadata: { name: 'given' }, stringData: { key: 'long-and-secret' } });
  const reference = { valueFrom: { secretKeyRef: { name: 'given', key: 'key' } } };
  await fixture.start();
  const app = await fixture.apply('app', { disk: '9Gi', pass: reference, word: reference });
  await app.ready(1);

  const expose = { size: { ...disk, renamedFrom: ['disk'] }, password: { ...pass, renamedFrom: ['pass'] }, word };
  await fixture.writeWatches({ App: { ...shared, expose, outputs, secretRefs: ['password', 'word'] } });
  await app.event('DeprecatedField', /spec.disk is deprecated: It has been renamed to size/);
  await app.edit({ disk: null, size: '8Gi' });
  await app.shows('Ready', 'ChangeRefused', /size can only grow/);
  await app.replaceSpec({ size: '9Gi', password: reference, word: reference });
  const { status } = await app.ready(1);
  expect(status.outputs).toEqual({ url: `https://app.${fixture.namespace}.example.org/app`, hidden: 'astring ***b' });
  expect(await app.revisions()).toEqual(['1 deployed']);
});

test.concurrent('a field that is used just after it has been added to the CRD is never missed', async () => {
  const fixture = await project({ App: {} });
  const declare = (properties) =>
    fixture.cluster.client.patch(
      `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/apps.${fixture.group}`,
      [
        {
          op: 'add',
          path: '/spec/versions/0/schema/openAPIV3Schema/properties/spec',
          value: { type: 'object', properties },
        },
      ],
      { type: 'json' },
    );
  const declared = { port: { type: 'integer' } };
  await declare(declared);
  await fixture.start();
  const old = await fixture.apply('old', { port: 81 });
  await old.ready(1);

  await declare({ ...declared, greeting: { type: 'string' } });
  const spec = { port: 82, greeting: 'new' };
  const resource = `/apis/${fixture.group}/v1/namespaces/${fixture.namespace}/apps/old`;
  await until(() => fixture.cluster.client.patch(resource, { spec }, { query: { fieldValidation: 'Strict' } }));
  for (const [app, revisions] of [
    [old, 2],
    [await fixture.apply('new', spec), 1],
  ]) {
    await until(async () => (await fixture.get('ConfigMap', app.name)).data.greeting === 'new');
    await app.ready();
    expect(await app.revisions()).toHaveLength(revisions);
  }
});

test.concurrent("a resource's name opens no namespace to its release", async () => {
  const extraObjects = [configMap('{release}-outside', { namespace: '{name}' })];
  const fixture = await project({ App: { substituteNames: true, fixedValues: { extraObjects } } });
  await fixture.start();
  const other = await fixture.cluster.namespace();
  await (await fixture.apply(other)).shows('Ready', 'ChangeRefused', /allowNamespaces/);
});

test.concurrent("import leaves out a field whose default has the release's names in it", async () => {
  const greeting = { default: '{name}.{release}' };
  const fixture = await project({ App: { substituteNames: true, releaseName: '{name}-app', expose: { greeting } } });
  await fixture.helm(['install', 'old-app', fixture.chart, '--set', 'greeting=old.old-app']);
  const flags = ['--namespace', fixture.namespace, '--kubeconfig', fixture.cluster.kubeconfig];
  const { stdout } = await projectFolder(fixture.folder).run('import', ...flags, '--helm-binary', tools.helm3);
  expect(parse(stdout)).toMatchObject({ metadata: { name: 'old' } });
  expect(parse(stdout).spec).toEqual({});
});

test.concurrent('removing expose resets no value', async () => {
  const fixture = await project({ App: { expose: { size: EXPOSE.size, mode: EXPOSE.mode } } });
  await fixture.start();
  const app = await fixture.apply('app', { size: '20Gi' });
  await app.ready(1);
  await fixture.writeWatches({ App: {} });
  await app.shows('Ready', 'ChangeRefused', /no longer has expose.*echo\.size/);
  await app.replaceSpec({ echo: { size: '20Gi', mode: 'single' } });
  await app.ready(1);
  await app.replaceSpec({ echo: { size: '20Gi' } });
  await app.ready(2);
});
