import { cp, readdir, readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { execa } from 'execa';
import { beforeAll, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { statefulSet } from '../support/data.ts';
import { configMap, project, WORKBENCH } from '../support/project.ts';
import { REGISTRY_LOGIN, registryMissing, startRegistry } from '../support/registry.ts';
import { startRepository } from '../support/repository.ts';
import { cases, tempFolder, tools } from '../support/tools.ts';

const VALUE_SOURCES = { secretRefs: ['password', 'greeting', 'refuse'], allowValuesFrom: true };

let fixture;
beforeAll(async () => {
  const typed = {
    type: 'object',
    properties: { greeting: { type: 'string' }, port: { type: 'integer', default: 81 } },
  };
  fixture = await project({
    App: {},
    WithSecrets: VALUE_SOURCES,
    Typed: {},
    Held: { dataProtection: 'hold' },
    Tenant: { ...VALUE_SOURCES, serviceAccountName: 'default' },
  });
  const schema = '/spec/versions/0/schema/openAPIV3Schema/properties/spec';
  await fixture.patch(
    'CustomResourceDefinition',
    `typeds.${fixture.group}`,
    [{ op: 'replace', path: schema, value: typed }],
    'json',
  );
  await fixture.start();
});

const resource = (name, spec, { kind = 'App', ...metadata } = {}) => ({
  apiVersion: `${fixture.group}/v1`,
  kind,
  metadata: { name, ...metadata },
  spec,
});
const yamlOf = (...documents) =>
  documents.map((each) => (typeof each === 'string' ? each : stringify(each, { version: '1.1' }))).join('---\n');
const apply = (...documents) =>
  fixture.cluster.kubectl(['apply', '-n', fixture.namespace, '-f', '-'], { input: yamlOf(...documents) });
const reference = (name, key) => ({ valueFrom: { secretKeyRef: { name, key } } });
const base64 = (text) => Buffer.from(text).toString('base64');

/**
 * Runs `chartwright diff` on the documents, records the arguments of each helm call, and checks that the command leaves
 * no file behind.
 */
async function diff(documents, { args = [], helm = tools.helm3, watchesFile = fixture.watchesFile } = {}) {
  const [home, bin] = [tempFolder(), tempFolder()];
  await writeFile(path.join(bin, 'helm'), `#!/bin/sh\necho "$@" >> '${bin}/calls'\nexec '${helm}' "$@"\n`, {
    mode: 0o755,
  });
  const flags = ['--watches-file', watchesFile, '-n', fixture.namespace, ...(documents ? ['-f', '-'] : []), ...args];
  const { stdout, stderr, exitCode } = await execa(process.execPath, [tools.chartwright, 'diff', ...flags], {
    input: yamlOf(...(documents ?? [])),
    env: {
      PATH: `${bin}:${process.env.PATH}`,
      HOME: home,
      TMPDIR: home,
      KUBECONFIG: fixture.cluster.kubeconfig,
      CI: 'true',
    },
    extendEnv: false,
    reject: false,
  });
  expect(await readdir(home)).toEqual([]);
  expect(stdout, 'piped output has no colours, also where CI is set').not.toContain('\u001b');
  const calls = await readFile(path.join(bin, 'calls'), 'utf8').catch(() => '');
  const changes = stdout
    .split('\n')
    .filter((line) => /^[-+] /.test(line))
    .map((line) => line.replace(/ +/, ' '));
  return { stdout, stderr, exitCode, calls, changes };
}

/** Makes an edited copy of the project, which the running operator does not see, and returns its watches file. */
async function editedProject(kind, { watch = {}, chart = (text) => text }) {
  const folder = tempFolder();
  await cp(fixture.chart, path.join(folder, 'chart'), { recursive: true });
  const template = path.join(folder, 'chart/templates/config.yaml');
  await writeFile(template, chart(await readFile(template, 'utf8')));
  const watchesFile = path.join(folder, 'watches.yaml');
  await writeFile(
    watchesFile,
    stringify([{ group: fixture.group, version: 'v1', kind, chart: path.join(folder, 'chart'), ...watch }]),
  );
  return watchesFile;
}

test.concurrent('diff compares through a served version until the CRD of a new one is applied', async () => {
  const labels = { set: 'versioned' };
  const versioned = resource('versioned', {}, { labels });
  await apply(versioned);
  await fixture.resource('versioned').ready(1);
  const watch = { version: 'v2', selector: { matchLabels: labels }, defaultValues: { greeting: 'from v2' } };
  const watchesFile = await editedProject('App', { watch });
  for (const documents of [undefined, [{ ...versioned, apiVersion: `${fixture.group}/v2` }]]) {
    const result = await diff(documents, { watchesFile });
    expect(result).toMatchObject({ exitCode: 1, stdout: expect.stringContaining('from v2') });
  }
});

test.concurrent(
  'diff renders and prints nothing for unchanged inputs, and shows the effect of an edited chart or watch',
  async () => {
    const labels = { set: 'steady' };
    const steady = resource('steady', { random: true }, { labels });
    await apply(steady);
    await fixture.resource('steady').ready(1);
    const same = await diff([steady]);
    expect(same).toMatchObject({ stdout: '', stderr: '', exitCode: 0 });
    expect(same.calls).not.toContain('steady');

    const watchesFile = await editedProject('App', {
      watch: { selector: { matchLabels: labels }, defaultValues: { greeting: 'from the watch' } },
      chart: (text) => text.replace('name: http', 'name: web'),
    });
    const edited = await diff(undefined, { watchesFile });
    expect(edited.exitCode).toBe(1);
    expect(edited.calls).toContain('steady');
    expect(edited.stdout).toContain(
      `# App ${fixture.namespace}/steady: upgrade from revision 1; changed: the chart's files, greeting`,
    );
    expect(edited.changes).toEqual(
      expect.arrayContaining([
        '+ greeting: from the watch',
        '- - name: http',
        '+ - name: web',
        '+ password: "***"  # after',
      ]),
    );
    expect(edited.stdout).not.toContain('\x1b');
    expect(await fixture.resource('steady').revisions()).toEqual(['1 deployed']);
  },
);

test.concurrent.each(cases(['helm4'], ['helm3']))(
  'diff predicts what kubectl apply and the operator then do, under %s',
  async (helm) => {
    const name = `merged-${helm}`;
    const app = fixture.resource(name);
    const first = resource(name, { echo: { dropped: 'x', big: 9007199254740993n, removable: null } });
    const fresh = await diff([first], { helm: tools[helm] });
    expect(fresh.exitCode).toBe(1);
    expect(fresh.stdout).toContain(
      `${name}: install workbench 1.0.0\n--- /dev/null\n+++ next/${fixture.namespace}/ConfigMap/${name}`,
    );
    expect(await app.get()).toBeUndefined();
    expect(await app.revisions()).toEqual([]);

    await apply(first);
    await app.ready(1);
    const predicted = fresh.stdout
      .split('--- /dev/null\n')[1]
      .split('\n')
      .slice(2)
      .map((line) => line.slice(1));
    expect(parse(predicted.join('\n')).data).toEqual((await fixture.get('ConfigMap', name)).data);

    await app.edit({ greeting: 'set by another' });
    await app.ready(2);
    // kubectl converts numbers to floats when it patches, so this number is one that a float holds exactly.
    const second = resource(name, { echo: { big: 9007199254740996n } });
    expect((await diff([second], { helm: tools[helm] })).changes).toEqual([
      '- echo.big: int64 9007199254740993',
      '- echo.dropped: string x',
      '+ echo.big: int64 9007199254740996',
    ]);
    await apply(second);
    expect((await app.ready(3)).spec).toEqual({ greeting: 'set by another', echo: { big: 9007199254740996n } });
  },
);

test.concurrent('diff reports each invalid document and still shows the others', async () => {
  const { stdout, stderr, exitCode } = await diff([
    'kind: App\nspec: a: b\n',
    resource('refused', { refuse: 'not like this' }),
    resource('mistyped', { port: 'eighty' }, { kind: 'Typed' }),
    resource('pruned', { greeting: 'kept', greting: 'lost' }, { kind: 'Typed' }),
    resource('pruned', {}),
    resource('unheard-of', {}, { kind: 'Ap' }),
    resource('early', { password: reference('not-yet', 'password') }, { kind: 'WithSecrets' }),
    resource('confined', { password: reference('any', 'password') }, { kind: 'Tenant' }),
  ]);
  expect(exitCode).toBe(2);
  expect(stderr.split('\n')).toEqual([
    expect.stringMatching(/^error: standard input:2: invalid YAML/),
    expect.stringMatching(/refused: Helm would fail: .*not like this/),
    expect.stringMatching(/Typed mistyped: .*spec\.port.*must be of type integer/),
    expect.stringMatching(/App .*pruned: Typed .*pruned would take the release/),
    expect.stringMatching(/the cluster serves no kind Ap in/),
    expect.stringMatching(/confined: A source of values cannot be read: .*serviceaccount:.*:default/),
  ]);
  expect(stdout).toMatch(/# kubectl apply refuses this.*unknown field "spec.greting"/);
  expect(stdout).toContain('port: 81');
  expect(stdout).toMatch(/early: install .*\n# The operator would wait .*Secret not-yet does not exist/);
  expect((await diff([], { args: ['--colour'] })).exitCode).toBe(2);
});

test.concurrent('diff says which resources are paused, pinned, rolled back, adopted or in conflict', async () => {
  const annotated = (name, spec, annotations) =>
    resource(name, spec, {
      annotations: Object.fromEntries(
        Object.entries(annotations).map(([key, text]) => [`chartwright.io/${key}`, text]),
      ),
    });
  const app = await fixture.apply('controlled', { greeting: 'first' });
  await fixture.helm(['install', 'by-hand', fixture.chart]);
  await app.ready(1);
  await app.edit({ greeting: 'second' });
  await app.ready(2);

  const paused = await diff([
    annotated('controlled', { greeting: 'third' }, { paused: 'true' }),
    annotated('by-hand', {}, { adopt: 'true' }),
  ]);
  expect(paused).toMatchObject({ stdout: '', exitCode: 0 });
  expect(paused.stderr).toMatch(/controlled: Paused .* A change waits.*\n.*by-hand: Revision 1 is taken over as it is/);

  const back = await diff([annotated('controlled', {}, { 'rollback-to': '1' }), resource('by-hand', {})]);
  expect(back).toMatchObject({ changes: ['- greeting: second', '+ greeting: first'], exitCode: 2 });
  expect(back.stderr).toContain('Release by-hand was not installed for this resource');

  const watchesFile = await editedProject('App', {});
  await writeFile(path.join(watchesFile, '../chart/Chart.yaml'), 'apiVersion: v2\nname: workbench\nversion: 2.0.0\n');
  const pinned = await diff([annotated('controlled', {}, { 'chart-version': '1.0.0' })], { watchesFile });
  expect(pinned).toMatchObject({
    stdout: '',
    exitCode: 0,
    stderr: expect.stringContaining('Pinned to chart version 1.0.0, so it does not get 2.0.0'),
  });

  await app.annotate({ 'rollback-to': '1' });
  await app.shows('Ready', 'HeldAtRevision');
  const held = await diff([resource('controlled', { greeting: 'third' })], { args: ['--fail-on-risk'] });
  expect(held).toMatchObject({ stdout: '', exitCode: 3, stderr: expect.stringContaining('Held at revision 1') });
});

test.concurrent('diff shows that a value from a Secret changes, but never prints the value', async () => {
  const secretOf = (age, pin) => ({
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'source' },
    stringData: {
      password: `${age}-MARKER-password`,
      greeting: `${age}-MARKER-greeting`,
      'values.yaml': `echo: {word: ${age}-MARKER-word, pin: ${pin}}`,
    },
  });
  const spec = { password: reference('source', 'password'), greeting: reference('source', 'greeting'), port: 80 };
  const where = { kind: 'WithSecrets', annotations: { 'chartwright.io/values-from': 'secret/source' } };
  const app = fixture.resource('with-secrets', where);
  await apply(secretOf('old', 48151623), resource('with-secrets', spec, where));
  await app.ready(1);
  const [rotated, json] = await Promise.all(
    ['markdown', 'json'].map((format) => diff([secretOf('new', 42424242)], { args: ['--output', format] })),
  );
  expect(rotated.stdout).toContain('<details>');
  expect(JSON.parse(json.stdout).items).toMatchObject([
    { name: 'with-secrets', diff: expect.stringContaining('"***"  # after') },
  ]);

  // While it is paused, the release keeps old values that the Secret does not have any more.
  await app.annotate({ paused: 'true' });
  await app.shows('Waiting', 'Paused');
  await apply(secretOf('new', 42424242));
  const resumed = { ...where, annotations: { ...where.annotations, 'chartwright.io/paused': 'false' } };
  const [stale, unwatched] = await Promise.all([
    diff([
      resource('with-secrets', spec, resumed),
      resource('failing', { refuse: reference('source', 'password') }, where),
    ]),
    diff([resource('with-secrets', {}, { ...where, annotations: { 'chartwright.io/paused': 'false' } })], {
      watchesFile: await editedProject('WithSecrets', {}),
    }),
  ]);

  for (const { changes } of [rotated, stale]) {
    expect(changes.filter((line) => line.startsWith('+'))).toEqual([
      '+ password: "***"  # after',
      '+ echo.pin: float64 ***  # after',
      '+ echo.word: string ***  # after',
      '+ greeting: "***"  # after',
    ]);
  }
  expect(stale.stderr).toMatch(/failing: Helm would fail: .*\*\*\*/);
  expect(unwatched.changes).toContain('+ greeting: hello');
  const everything = JSON.stringify([rotated, json, stale, unwatched]);
  for (const marker of ['MARKER', '8151623', '2424242', base64('old-MARKE'), base64('new-MARKE')])
    expect(everything).not.toContain(marker);
});

test.concurrent(
  'diff names the resource that references a rotated password, and masks a checksum of the password',
  async () => {
    const producer = (password) => resource('producer', { password }, { kind: 'WithSecrets' });
    const consumer = (name, greeting) => resource(name, { greeting }, { kind: 'WithSecrets' });
    await apply(
      producer('old-password'),
      consumer('consumer', reference('producer', 'password')),
      consumer('bystander', reference('producer', 'other-key')),
    );
    await fixture.resource('producer', { kind: 'WithSecrets' }).ready(1);
    const watchesFile = await editedProject('WithSecrets', {
      watch: VALUE_SOURCES,
      chart: (text) => text.replace(/^data:$/m, '$&\n  checksum: {{ toJson .Values | sha256sum }}'),
    });
    const { stdout, changes } = await diff([producer('new-password')], { watchesFile });
    expect(stdout).toMatch(/^# These take values from it.*shown: WithSecrets \S+\/consumer$/m);
    expect(changes).toContain('+ checksum: "***"  # after');
  },
);

const NEXT_VERSION = {
  version: '1.1.0',
  files: { 'templates/added.yaml': stringify(configMap('added', {}, { since: 'next' })) },
};

/**
 * Installs version 1.0.0 of a remote chart. Then runs diff with the unchanged watch, and with a watch that allows a
 * newer version.
 */
async function expectNewerVersionShown(remote, watch) {
  const watchAt = (chartVersion, file?) => remote.writeWatches({ App: { ...watch, chartVersion } }, file);
  const args = ['-n', remote.namespace, '--operator-namespace', remote.namespace];
  await watchAt('1.0.0');
  await remote.grant('operator', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
  await remote.start({ kubeconfig: await remote.cluster.kubeconfigFor(remote.namespace, 'operator') });
  const app = await remote.apply('pulled');
  await app.ready(1);

  const same = await diff(undefined, { args, watchesFile: remote.watchesFile });
  expect(same).toMatchObject({ stdout: '', stderr: '', exitCode: 0 });
  const newer = await diff(undefined, { args, watchesFile: await watchAt('^1', 'newer.yaml') });
  expect(newer).toMatchObject({ stderr: '', exitCode: 1 });
  expect(newer.stdout).toMatch(/pulled: upgrade from revision 1.*1\.1\.0/);
  expect(newer.changes).toContain('+ since: next');
  expect(await app.revisions()).toEqual(['1 deployed']);
}

test.concurrent('diff shows the upgrade to a newer chart version from a chart repository', async () => {
  const repository = await startRepository();
  repository.publish(WORKBENCH, { version: '1.0.0' });
  repository.publish(WORKBENCH, NEXT_VERSION);
  await expectNewerVersionShown(await project({ App: {} }), { chart: 'workbench', repository: repository.url });
});

test
  .skipIf(registryMissing)
  .concurrent('diff shows the upgrade to a newer chart version from a registry that requires a login', async () => {
    const registry = await startRegistry({ authenticated: true });
    await registry.publish(WORKBENCH, { version: '1.0.0' });
    await registry.publish(WORKBENCH, NEXT_VERSION);
    const remote = await project({ App: {} });
    await remote.create('Secret', { metadata: { name: 'login' }, stringData: REGISTRY_LOGIN });
    await expectNewerVersionShown(remote, { chart: registry.reference('workbench'), chartCredentials: 'login' });
  });

test.concurrent('diff compares a cluster-scoped resource with the release in its release namespace', async () => {
  const crd = { scope: 'Cluster' };
  const global = await project({ Global: { crd } });
  const watch = { crd, releaseNamespace: global.namespace };
  await global.writeWatches({ Global: watch });
  await global.start();
  await (await global.apply('wide', { greeting: 'first' })).ready(1);
  const args = ['-n', global.namespace];

  const edited = { ...resource('wide', { greeting: 'second' }, { kind: 'Global' }), apiVersion: `${global.group}/v1` };
  const fromFile = await diff([edited], { watchesFile: global.watchesFile });
  expect(fromFile).toMatchObject({ stderr: '', exitCode: 1, changes: ['- greeting: first', '+ greeting: second'] });
  expect(fromFile.stdout).toContain(`live/${global.namespace}/ConfigMap/wide`);

  const watchesFile = await global.writeWatches({ Global: { ...watch, fixedValues: { port: 81 } } }, 'edited.yaml');
  const fromWatch = await diff(undefined, { args, watchesFile });
  expect(fromWatch).toMatchObject({ stderr: '', exitCode: 1 });
  expect(fromWatch.changes).toContain('+ port: 81');
});

test.concurrent(
  'diff lists what is deleted, kept, held or refused, and --fail-on-risk fails only for that',
  async () => {
    const withSet = (name, options?) =>
      resource('risky', { extraObjects: [statefulSet(name, options)] }, { kind: 'Held' });
    const check = (document, ...args) => diff([document], { args: ['--fail-on-risk', ...args] });
    await apply(withSet('first'));
    const app = fixture.resource('risky', { kind: 'Held' });
    await app.ready(1);

    const grown = await check(withSet('first', { template: { size: '2Gi' } }));
    expect([grown.exitCode, grown.stdout]).toEqual([
      0,
      expect.stringContaining('# Expanded: PersistentVolumeClaim data-first-0'),
    ]);
    const shrunk = await check(withSet('first', { template: { size: '1Mi' } }));
    expect([shrunk.exitCode, shrunk.stdout]).toEqual([3, expect.stringMatching(/^# Refused: .* cannot shrink/m)]);
    expect(shrunk.stdout).not.toContain('# Replaced');
    const renamed = withSet('second');
    const { exitCode, stdout } = await check(renamed);
    expect(exitCode).toBe(3);
    const [, token] =
      /^# Deleted: StatefulSet first\n# Retained, .*: PersistentVolumeClaim data-first-0\n# Held .*approve=(\w+)\n---/m.exec(
        stdout,
      );
    expect(JSON.parse((await check(renamed, '--output=json')).stdout).items).toMatchObject([
      { risky: true, holds: [{ reason: 'ApprovalRequired', message: expect.stringContaining(`approve=${token}`) }] },
    ]);

    await apply({ ...renamed, metadata: { name: 'risky', annotations: { 'chartwright.io/approve': token } } });
    await app.ready(2);
  },
);

test('a release that is taken over as it is gets a note on the key that its next upgrade needs', async () => {
  await fixture.helm(['install', 'drawing', fixture.chart, '--set=claim=true,random=true']);
  const annotations = { 'chartwright.io/adopt': 'true' };
  const { stderr, exitCode } = await diff([resource('drawing', { claim: true, random: true }, { annotations })]);
  expect(stderr).toMatch(/taken over as it is\n.*At its next upgrade: .*generatedValues.*drawing\/password/);
  expect(exitCode).toBe(0);
});
