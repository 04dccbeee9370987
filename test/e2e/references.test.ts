import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { conditionOf, project } from '../support/project.ts';
import { eventually, until } from '../support/tools.ts';

const fromSecret = (name, key = 'text', more = {}) => ({ valueFrom: { secretKeyRef: { name, key, ...more } } });

describe.concurrent('values from Secrets and ConfigMaps', () => {
  let fixture;
  beforeAll(async () => {
    fixture = await project({ App: { secretRefs: ['greeting', 'echo.listed.*'], allowValuesFrom: true }, Closed: {} });
    await fixture.start({ args: ['--reconcile-period', '1h'] });
  });
  const data = async (name) => (await fixture.get('ConfigMap', name)).data;

  test('a release waits for a referenced Secret, follows it, and is upgraded only when the value changes', async () => {
    const app = await fixture.apply('follower', { greeting: fromSecret('followed') });
    await app.shows('Ready', 'SourceMissing', /Secret followed does not exist/);
    await fixture.create('Secret', { metadata: { name: 'followed' }, stringData: { other: 'x' } });
    await app.shows('Ready', 'SourceMissing', /Secret followed has no key text/);
    await fixture.patch('Secret', 'followed', { stringData: { text: '{{ 010 }}: on\n' } });
    await app.ready(1);
    expect((await data('follower')).greeting).toBe('{{ 010 }}: on\n');

    await fixture.patch('Secret', 'followed', { stringData: { other: 'y' } });
    await fixture.delete('Secret', 'followed');
    await app.shows('Ready', 'SourceMissing');
    expect(await app.revisions()).toEqual(['1 deployed']);
    await fixture.create('Secret', { metadata: { name: 'followed' }, stringData: { text: '{{ 010 }}: on\n' } });
    await app.ready(1);
    await fixture.patch('Secret', 'followed', { stringData: { text: 'rotated' } });
    await app.ready(2);
    expect((await data('follower')).greeting).toBe('rotated');
  });

  test('references are resolved only at the paths in secretRefs, and may be optional', async () => {
    await fixture.create('ConfigMap', { metadata: { name: 'plain-source' }, data: { text: 'found' } });
    const found = { valueFrom: { configMapKeyRef: { name: 'plain-source', key: 'text' } } };
    const spec = {
      greeting: fromSecret('absent', 'text', { optional: true }),
      echo: { listed: { one: found }, unlisted: found },
    };
    await (await fixture.apply('paths', spec)).ready(1);
    expect(await data('paths')).toMatchObject({
      greeting: 'hello',
      'echo.listed': 'map map[one:found]',
      'echo.unlisted': 'map map[valueFrom:map[configMapKeyRef:map[key:text name:plain-source]]]',
    });
  });

  test('values-from documents are parsed as helm parses them, rank below the spec, and need allowValuesFrom', async () => {
    const document =
      '\ufeff# saved on Windows\r\ngreeting: first\r\necho: &all\r\n  flag: on\r\n  size: 2500000\r\n  own: document\r\n';
    await fixture.create('ConfigMap', { metadata: { name: 'base' }, data: { 'values.yaml': document } });
    await fixture.create('Secret', { metadata: { name: 'over' }, stringData: { more: 'greeting: second' } });
    const annotations = { 'values-from': 'ConfigMap/base, secret/over/more' };
    const app = await fixture.apply('documents', { echo: { own: 'spec' } }, { annotations });
    await app.ready(1);
    expect(await data('documents')).toMatchObject({
      greeting: 'second',
      'echo.flag': 'bool true',
      'echo.size': 'float64 2.5e+06',
      'echo.own': 'string spec',
    });
    await fixture.patch('Secret', 'over', { stringData: { more: '# a comment\ngreeting: second' } });
    await fixture.patch('Secret', 'over', { stringData: { more: 'greeting: [unclosed' } });
    expect(await app.shows('Stalled', 'InvalidValues', /key more of Secret over/)).not.toContain('unclosed');
    expect(await app.revisions()).toEqual(['1 deployed']);
    await (
      await fixture.apply('closed', {}, { annotations, kind: 'Closed' })
    ).shows('Stalled', 'InvalidValues', /allowValuesFrom/);
  });

  test('a reference can read neither another namespace nor a release record', async () => {
    await (await fixture.apply('neighbour')).ready(1);
    const reader = await fixture.apply('reader', {
      greeting: fromSecret('sh.helm.release.v1.neighbour.v1', 'release'),
    });
    await reader.shows('Stalled', 'InvalidValues', /is a Helm release record/);
    await reader.replaceSpec({ greeting: fromSecret('token', 'text', { namespace: 'kube-system' }) });
    await reader.shows('Stalled', 'InvalidValues', /own namespace/);
  });
});

test('a value from a Secret appears in no status, event, log, metric, process argument or file', async () => {
  const secretRefs = ['password', 'greeting', 'refuse', 'port', 'image', 'hooks.*'];
  const outputs = { greeting: { kind: 'ConfigMap', path: 'data.greeting' } };
  const fixture = await project({
    App: { secretRefs, outputs, allowValuesFrom: true, statusManifest: true, retries: 0 },
  });
  const operator = await fixture.start({ args: ['--zap-log-level', '5'] });
  const markers = {
    password: 'MARKER-pa"ss<w>rd',
    greeting: 'MARKER-greeting',
    refuse: 'MARKER-refuse',
    port: 'MARKER-port',
    image: 'marker.test/app:missing',
    rotated: 'MARKER-rotated',
  };
  const document = 'echo: { word: MARKER-document, pin: 73914268 }';
  await fixture.create('Secret', {
    metadata: { name: 'markers' },
    stringData: { ...markers, 'values.yaml': document },
  });
  const ref = (key) => fromSecret('markers', key);
  const seen = [];
  const app = await fixture.apply(
    'leaky',
    { password: ref('password'), greeting: ref('greeting'), hooks: { 'pre-install': 'Hang' } },
    { annotations: { 'values-from': 'secret/markers' } },
  );
  // This is retried, because a running helm process may remove a file after it is listed and before it is read.
  const collectFilesAndStatus = () => eventually(collectOnce);
  const collectOnce = async () => {
    const files = readdirSync(operator.tmpdir, { recursive: true, withFileTypes: true }).filter((entry) =>
      entry.isFile(),
    );
    seen.push(...files.map(({ parentPath, name }) => readFileSync(path.join(parentPath, name), 'latin1')));
    seen.push(JSON.stringify((await app.get()).status));
    return files;
  };

  await until(() => fixture.get('Job', 'leaky-pre-install-1'));
  const [helm] = readFileSync(`/proc/${operator.pid}/task/${operator.pid}/children`, 'utf8').split(' ');
  seen.push(...['cmdline', 'environ'].map((file) => readFileSync(`/proc/${helm}/${file}`, 'utf8')));
  expect(seen[0]).toContain('install\0leaky');
  expect(await collectFilesAndStatus()).not.toEqual([]);
  await fixture.steerPods('hook-of=leaky', null);
  const installed = await app.ready(1);
  expect(conditionOf(installed, 'Deployed').message).toBe('Notes for leaky. Log in with *** (***).\n');
  expect(installed.status.deployedRelease.manifest).toContain('kind: Secret');
  await collectFilesAndStatus();

  await fixture.patch('ConfigMap', 'leaky', { data: { greeting: 'drifted' } });
  await app.event('DriftRepaired');
  await app.edit({ refuse: ref('refuse') });
  await app.shows('ReleaseFailed', 'UpgradeError', /execution error.*\*\*\*/);
  await collectFilesAndStatus();
  await app.edit({ refuse: null, port: ref('port'), password: ref('rotated') });
  await app.shows('Stalled', 'RetriesExhausted');
  await collectFilesAndStatus();
  await app.edit({ port: null, workload: true, image: ref('image') });
  await app.shows('Ready', 'Progressing', /ImagePullBackOff/);
  await collectFilesAndStatus();
  await app.delete();

  await Promise.all([app.event('Installed'), app.event('UpgradeError')]);
  const events = (await fixture.list('Event')).filter(({ source }) => source.component === 'chartwright');
  expect(events.map(({ reason }) => reason)).toEqual(expect.arrayContaining(['Installed', 'UpgradeError']));
  seen.push(JSON.stringify(events), operator.output(), await operator.metrics());
  const text = seen.join('\n');
  expect(text.match(/.{0,200}(marker[-.]|73914268|7\.3914268e).{0,80}/gi)).toBeNull();
  for (const marker of Object.values(markers)) expect(text).not.toContain(btoa(marker).replace(/=+$/, ''));
});

test('a plain value from an earlier spec is not masked as if it came from a Secret', async () => {
  const outputs = { greeting: { kind: 'ConfigMap', name: '{release}', path: 'data.greeting' } };
  const fixture = await project({ App: { secretRefs: ['password'], outputs, retries: 0 } });
  await fixture.start();
  const app = await fixture.apply('open', { greeting: 'one.example.test' });
  await app.ready(1);
  await app.edit({ greeting: 'two.example.test', port: 99999 });
  await app.waitFor(({ status }) => status.deployedRelease.revision === 3);
  await app.waitFor(({ status }) => status.outputs.greeting === 'one.example.test');
});
