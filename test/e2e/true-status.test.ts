import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { execa } from 'execa';
import { beforeAll, describe, expect, test } from 'vitest';
import { job, secret, statefulSet } from '../support/data.ts';
import { conditionOf, configMap, countOf, project } from '../support/project.ts';
import { afterFile, eventually, tools, until } from '../support/tools.ts';

const WEBHOOKS = '/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations';

describe.concurrent('with one operator', () => {
  let fixture, operator;
  const status = async (...args) => {
    const env = { KUBECONFIG: fixture.cluster.kubeconfig };
    return (await execa(process.execPath, [tools.chartwright, 'status', ...args, '-n', fixture.namespace], { env }))
      .stdout;
  };
  beforeAll(async () => {
    const outputs = {
      large: { kind: 'ConfigMap', name: 'large', path: 'data.text' },
      port: { kind: 'Service', path: 'spec.ports[0].port' },
    };
    fixture = await project({
      App: { secretRefs: ['echo.referenced'] },
      Large: { outputs, statusManifest: true },
      Checked: { rollbackOnUnhealthy: true, timeout: '20s' },
    });
    const notes = `{{ with .Values.lookUp }}{{ (lookup "v1" "Secret" $.Release.Namespace .).data.key | b64dec }}{{ end }}
{{- if .Values.list }}{{ range (lookup "v1" "Secret" .Release.Namespace "").items }}{{ .data.key }}{{ end }}{{ end }}`;
    await writeFile(path.join(fixture.chart, 'templates/NOTES.txt'), notes);
    operator = await fixture.start();
  });

  /** Until the returned function is called, nothing can update or delete the ConfigMaps with that label. */
  async function breakWebhook(label) {
    const name = `${label}.${fixture.group}`;
    const rules = [
      { apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE', 'DELETE'], resources: ['configmaps'] },
    ];
    const common = {
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { url: 'https://127.0.0.1:1' },
    };
    const objectSelector = { matchLabels: { guarded: label } };
    // The test itself edits as a member of system:masters too, so it marks its own change.
    const matchConditions = [
      { name: 'not-by-hand', expression: 'object == null || !("byHand" in object.data.map(key, object.data[key]))' },
    ];
    await fixture.cluster.client.create(WEBHOOKS, {
      metadata: { name },
      webhooks: [{ name, rules, objectSelector, matchConditions, ...common }],
    });
    const mend = () => fixture.cluster.client.delete(`${WEBHOOKS}/${name}`);
    afterFile(mend);
    const url = `/api/v1/namespaces/${fixture.namespace}/configmaps/${label}`;
    await until(() =>
      fixture.cluster.client.dryRun('merge', url, {}).then(
        () => false,
        (error) => error.code === 500,
      ),
    );
    return mend;
  }

  test('while a webhook is down, status follows the pods and names it, and an upgrade goes ahead', async () => {
    const guarded = configMap('drifting', { labels: { guarded: 'drifting' } });
    const app = await fixture.apply('webhook', { workload: true, extraObjects: [guarded] });
    await app.ready(1);
    const mend = await breakWebhook('drifting');
    await fixture.patch('ConfigMap', 'drifting', { data: { a: 'byHand' } });
    await app.shows('Drifted', 'DriftRepairFailed', /failed calling webhook "drifting\./);
    await fixture.steerPods('app=webhook', 'CrashLoopBackOff');
    await app.shows('Available', 'Unhealthy', /CrashLoopBackOff/);
    await app.edit({ image: 'example.test/app:2' });
    await app.shows('Ready', 'UpgradeError', /cannot patch "drifting" with kind ConfigMap: .*failed calling webhook/);
    await mend();
    await app.annotate({ retry: 'now' });
    await app.ready();
  });

  test('an object that cannot be deleted is reported, stops no later change, and goes once it can', async () => {
    const app = await fixture.apply('leftover', {
      extraObjects: [configMap('stuck', { labels: { guarded: 'stuck' } })],
    });
    await app.ready(1);
    const mend = await breakWebhook('stuck');
    await app.edit({ extraObjects: [] });
    await app.shows('Ready', 'ReconcileError', /failed calling webhook "stuck\./);
    await app.edit({ greeting: 'later' });
    await until(async () => (await fixture.get('ConfigMap', 'leftover')).data.greeting === 'later');
    expect(conditionOf(await app.get(), 'Available').status).toBe('True');
    await mend();
    await app.ready(3);
    expect(await fixture.get('ConfigMap', 'stuck')).toBeUndefined();
  });

  test('what does not fit into the resource is left out of status, and named', async () => {
    const text = 'x'.repeat(700_000);
    const app = await fixture.apply('big', { extraObjects: [configMap('large', {}, { text })] }, { kind: 'Large' });
    const { status } = await app.ready(1);
    expect(status).toMatchObject({ omitted: ['deployedRelease.manifest', 'outputs.large'], outputs: { port: 80 } });
    await app.event('StatusTooLarge', /outputs.large/);
    await app.edit({ extraObjects: [] });
    expect((await app.ready(2)).status).not.toHaveProperty('omitted');
  });

  test.for([
    ['paused', { metadata: { annotations: { 'chartwright.io/paused': 'true' } } }, 'Paused'],
    ['held', { metadata: { annotations: { 'chartwright.io/rollback-to': '1' } } }, 'HeldAtRevision'],
    ['invalid', { spec: { echo: { referenced: { valueFrom: { secretKeyRef: {} } } } } }, 'InvalidValues'],
  ])('Available and its metric show an outage of a resource that is %s', async ([name, patch, reason]) => {
    const app = await fixture.apply(name, { workload: true });
    expect(conditionOf(await app.ready(1), 'Available')).toMatchObject({ status: 'True', reason: 'Healthy' });
    await app.patch(patch);
    await app.waitFor(({ status }) => status.conditions.some((condition) => condition.reason === reason));
    const series = (metric) => countOf(operator, metric, `kind="App",namespace="${fixture.namespace}",name="${name}"`);
    await fixture.steerPods(`app=${name}`, 'CrashLoopBackOff');
    await app.shows('Available', 'Unhealthy', /CrashLoopBackOff/);
    await eventually(async () => expect(await series('chartwright_release_unavailable')).toBe(1));
    expect(await series('chartwright_release_stalled')).toBe(Number(name === 'invalid'));
    if (name === 'paused') expect(await status('app', '--failing')).toMatch(/^App +paused +\S+ +1 +\w+ +False /m);
    await fixture.steerPods(`app=${name}`, null);
    await app.shows('Available', 'Healthy');
    await eventually(async () => expect(await series('chartwright_release_unavailable')).toBe(0));
  });

  test("notes that quote somebody else's Secret are not shown, also after a rollback", async () => {
    await fixture.create('Secret', secret('foreign', { key: 'not-for-status' }));
    const app = await fixture.apply('noted', { lookUp: 'foreign' });
    const notesAt = async (revision) => conditionOf(await app.ready(revision), 'Deployed').message;
    expect(await notesAt(1)).toMatch(/^The notes quote a Secret/);
    await app.replaceSpec({ list: true });
    expect(await notesAt(2)).toMatch(/^The notes quote a Secret/);
    await app.replaceSpec({});
    expect(await notesAt(3)).toBeUndefined();
    await app.annotate({ 'rollback-to': '1' });
    await app.shows('Deployed', 'UpgradeSuccessful', /^The notes quote a Secret/);
  });

  test('correcting a StatefulSet that has no ready pod replaces the failing one', async () => {
    const withImage = (image) => ({ extraObjects: [statefulSet('corrected', { image })] });
    const app = await fixture.apply('corrected', withImage('example.test/db:missing'));
    await app.shows('Available', 'Unhealthy', /pod corrected-0/);
    await app.edit(withImage('example.test/db:1'));
    await app.ready(2);
  });

  test('a Deployment that the chart pauses is no failure', async () => {
    const labels = { app: 'resting' };
    const deployment = (image, paused) => {
      const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image }] } };
      const spec = { paused, selector: { matchLabels: labels }, template };
      return { extraObjects: [{ apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name: 'resting' }, spec }] };
    };
    const app = await fixture.apply('resting', deployment('example.test/app:1', false), { kind: 'Checked' });
    await app.ready(1);
    await app.edit(deployment('example.test/app:2', true));
    await app.shows('Ready', 'Healthy', /^Revision 2 is deployed and healthy. Deployment resting is paused/);
  });

  test('the last change says who changed which value to what, and shows no secret', async () => {
    await fixture.create('Secret', secret('source', { one: 'abc', two: 'xyz' }));
    const from = (key) => ({ referenced: { valueFrom: { secretKeyRef: { name: 'source', key } } } });
    const app = await fixture.apply('changed', { port: 80, password: 'first-password', echo: from('one') });
    await app.ready(1);
    const spec = { port: 81, greeting: 'new', password: 'second-password', echo: from('two') };
    const target = ['-n', fixture.namespace, `apps.${fixture.group}/changed`, '--field-manager=on-call'];
    await until(() => fixture.cluster.kubectl(['patch', ...target, '--type=merge', '-p', JSON.stringify({ spec })]));
    await app.ready(2);
    const [, shown] = /Last change: revision 2 at \S+Z, by on-call\n(.*?)\n\n/s.exec(await status('app/changed'));
    expect(shown.split('\n').map((line) => line.trim().split(/ {2,}/))).toEqual([
      ['VALUE', 'BEFORE', 'AFTER'],
      ['echo.referenced', '***', '***'],
      ['password', '***', '***'],
      ['port', '80', '81'],
      ['greeting', '(not set)', '"new"'],
    ]);
    expect(await status('app', '--failing', '-o', 'json')).not.toContain('"name": "changed"');

    // Nothing says any more that the earlier value came from a Secret.
    await app.edit({ echo: { referenced: 'written' } });
    const { changes } = (await app.ready(3)).status.lastChange;
    expect(changes).toEqual([{ path: 'echo.referenced', before: '***', after: '"written"' }]);
    await app.annotate({ 'rollback-to': '2' });
    await app.shows('Waiting', 'HeldAtRevision');
    expect(await status('app/changed')).toContain('(not in force: revision 4 is deployed)');
  });
});

test.concurrent(
  'a Job that has failed and expired keeps the resource from being Ready, also after a restart',
  async () => {
    const fixture = await project({ App: {} });
    const operator = await fixture.start();
    const expiring = (outcome) => {
      const { spec, ...rest } = job('expiring', 'example.test/job:1');
      const metadata = { annotations: outcome && { 'sandbox.chartwright.io/outcome': outcome } };
      return {
        extraObjects: [
          { ...rest, spec: { ttlSecondsAfterFinished: 0, backoffLimit: 0, template: { ...spec.template, metadata } } },
        ],
      };
    };
    const app = await fixture.apply('app', expiring('Hang'));
    await app.shows('Ready', 'Progressing', /Job expiring has not finished/);
    await fixture.steerPods('job-name=expiring', 'Failed');
    await until(async () => !(await fixture.get('Job', 'expiring')));
    await app.shows('Ready', 'Progressing', /Job expiring has failed/);
    await operator.stop();
    await fixture.start();
    await app.annotate({ paused: 'true' });
    await app.shows('Waiting', 'Paused');
    expect(conditionOf(await app.get(), 'Ready')).toMatchObject({
      status: 'False',
      message: expect.stringMatching(/has failed/),
    });
    await app.patch({ metadata: { annotations: null }, spec: expiring(undefined) });
    await app.ready(2);
  },
);
