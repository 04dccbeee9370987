import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { beforeAll, describe, expect, test } from 'vitest';
import { LOOPBACK } from '../../src/sandbox/ports.ts';
import { conditionOf, configMap, project } from '../support/project.ts';
import { writeFiles } from '../support/repository.ts';
import { cases, tools, until } from '../support/tools.ts';

const ADMISSION = '/apis/admissionregistration.k8s.io/v1';
const FAULTY_TEMPLATE = `
{{- if .Values.nilPointer }}{{ .Values.no.such.value }}{{ end }}
{{- if .Values.badYaml }}a: b: c{{ end }}
{{- if .Values.badTpl }}{{ tpl "{{ nosuchfunction }}" . }}{{ end }}
`;

describe.concurrent.for(
  cases(
    [
      ['helm3', false],
      ['helm4', true],
    ],
    [['helm4', false]],
  ),
)('the errors of %s, with serverSideApply %s', ([helm, serverSideApply]) => {
  let fixture;
  beforeAll(async () => {
    const watch = { serverSideApply };
    fixture = await project({ App: watch, NoRetries: { ...watch, retries: 0 }, Hasty: { ...watch, timeout: '1s' } });
    writeFiles(fixture.chart, {
      'templates/faulty.yaml': FAULTY_TEMPLATE,
      'values.schema.json': JSON.stringify({ properties: { replicas: { type: 'integer' } } }),
    });
    await fixture.start({ helm: tools[helm] });
  });

  /** Selects the ConfigMaps of this test's namespace that have the label `guarded: NAME`. */
  const configMapsLabelled = (name) => ({
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': fixture.namespace } },
    objectSelector: { matchLabels: { guarded: name } },
  });
  const ruleFor = (operation) => ({
    apiGroups: [''],
    apiVersions: ['v1'],
    resources: ['configmaps'],
    operations: [operation],
  });
  const untilRefused = (request) =>
    until(() =>
      request().then(
        () => false,
        ({ code }) => code !== 404,
      ),
    );

  test.for([
    ['nil-pointer', { nilPointer: true }, 'nil pointer'],
    ['bad-yaml', { badYaml: true }, 'YAML parse error'],
    ['bad-tpl', { badTpl: true }, 'nosuchfunction'],
    ['schema', { replicas: 'many' }, 'schema'],
    ['refusal', { refuse: 'not today' }, 'not today'],
  ])('a chart that cannot be rendered stalls its resource (%s)', async ([name, spec, text]) => {
    const app = await fixture.apply(name, spec);
    expect(await app.shows('Stalled', 'InstallError', /cannot be rendered/)).toContain(text);
    await app.delete();
  });

  test('a change that the API server refuses is tried once and rolled back once', async () => {
    const immutable = (text) => ({ extraObjects: [{ ...configMap('fixed', {}, { a: text }), immutable: true }] });
    const app = await fixture.apply('immutable', immutable('first'));
    await app.ready(1);
    await app.edit(immutable('second'));
    await app.shows('Stalled', 'RetriesExhausted', /one try/);
    await app.shows('Ready', 'UpgradeError', /rolled back to revision 1, which is healthy.*immutable/);
    expect(await app.revisions()).toEqual(['1 superseded', '2 failed', '3 deployed']);
  });

  test("annotations that are too long are the object's error, and not that of the release record", async () => {
    const annotations = { long: 'x'.repeat(300_000) };
    const app = await fixture.apply('annotated', { extraObjects: [configMap('long', { annotations })] });
    await app.shows('Stalled', 'RetriesExhausted');
    await app.shows('Ready', 'InstallError', /metadata.annotations: Too long/);
    await app.edit({ extraObjects: [] });
    await app.ready();
    await app.edit({ extraObjects: [configMap('long', { annotations })] });
    await app.shows('Ready', 'UpgradeError', /metadata.annotations: Too long/);
  });

  test('a release that does not fit in a release record is reported as ReleaseTooLarge', async () => {
    const app = await fixture.apply('bulky', { echo: { noise: randomBytes(600_000).toString('base64') } });
    expect(await app.shows('Ready', 'ReleaseTooLarge')).toContain('do not fit the 1 MiB of a release record');
    await app.delete();
  });

  test('the error of a hook that runs out of time says how to raise the limit', async () => {
    const app = await fixture.apply('hook', { hooks: { 'pre-install': 'Hang' } }, { kind: 'Hasty' });
    await app.shows('ReleaseFailed', 'InstallError', /raise `timeout` in watches.yaml/);
    await app.delete();
  });

  test('an upgrade that times out on a webhook is tried until the webhook is back, whatever retries says', async () => {
    const guarded = configMap('behind-webhook', { labels: { guarded: 'webhook' } });
    const app = await fixture.apply('webhook', {}, { kind: 'NoRetries' });
    await app.ready(1);
    const webhooks = `${ADMISSION}/validatingwebhookconfigurations`;
    const silent = createServer((socket) => socket.on('error', () => undefined).resume()).unref();
    await once(silent.listen(0, LOOPBACK), 'listening');
    const webhook = {
      name: 'silent.example.test',
      clientConfig: { url: `https://${LOOPBACK}:${silent.address().port}` },
      timeoutSeconds: 1,
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      rules: [ruleFor('CREATE')],
      ...configMapsLabelled('webhook'),
    };
    const { client } = fixture.cluster;
    await client.create(webhooks, { metadata: { name: fixture.namespace }, webhooks: [webhook] });
    const path = `/api/v1/namespaces/${fixture.namespace}/configmaps`;
    await untilRefused(() => client.call({ method: 'POST', path, query: { dryRun: 'All' }, body: guarded }));

    await app.edit({ extraObjects: [guarded] });
    await app.shows('Ready', 'UpgradeError', /failed calling webhook/);
    expect(conditionOf(await app.get(), 'Stalled')).toBeUndefined();
    await client.delete(`${webhooks}/${fixture.namespace}`);
    silent.close();
    await app.ready();
  });

  test('a deletion that a policy denies is reported in the words of the policy', async () => {
    const { client } = fixture.cluster;
    const metadata = { name: fixture.namespace };
    await client.create(`${ADMISSION}/validatingadmissionpolicies`, {
      metadata,
      spec: {
        matchConstraints: { resourceRules: [ruleFor('DELETE')], ...configMapsLabelled('policy') },
        validations: [{ expression: 'false', message: 'ask the platform team' }],
      },
    });
    const bindings = `${ADMISSION}/validatingadmissionpolicybindings`;
    await client.create(bindings, { metadata, spec: { policyName: metadata.name, validationActions: ['Deny'] } });
    const app = await fixture.apply('denied', { extraObjects: [configMap('kept', { labels: { guarded: 'policy' } })] });
    await app.ready(1);
    const path = `/api/v1/namespaces/${fixture.namespace}/configmaps/kept`;
    await untilRefused(() => client.call({ method: 'DELETE', path, query: { dryRun: 'All' } }));

    await app.startDeleting();
    await app.shows('ReleaseFailed', 'UninstallError', /ask the platform team/);
    await client.delete(`${bindings}/${metadata.name}`);
    await app.gone();
  });
});
