// What keeps a run from harming data: evidence that a step is done, the records of runs, and workloads that stay down.
import { beforeAll, expect, test } from 'vitest';
import { claim, CLAIM, liveUid, statefulSet } from '../support/data.ts';
import { APPLY_JOB, JOB_PARAMS, operationsProject } from '../support/operations.ts';
import { until } from '../support/tools.ts';

const CRDS = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions';
const RESTORE = {
  params: JOB_PARAMS,
  steps: [{ scale: { kind: 'StatefulSet', replicas: 0 } }, APPLY_JOB],
  onFailure: 'stayDown',
};
const TEMPLATES = {
  'dump.yaml': 'apiVersion: {{ $params.group }}/v1\nkind: Dump\nmetadata: { name: {{ .Release.Name }} }\n',
  'loop.yaml':
    '{{ $all := until (int $params.count) }}{{ range $all }}{{ range $all }}{{ range $all }}{{ end }}{{ end }}{{ end }}',
  'last.yaml': `apiVersion: v1
kind: Pod
metadata: { name: {{ .Release.Name }}-last }
spec:
  restartPolicy: Never
  containers: [{ name: dump, image: example.test/dump:1, volumeMounts: [{ name: to, mountPath: /to }] }]
  volumes: [{ name: to, persistentVolumeClaim: { claimName: {{ .Release.Name }}-dumps } }]
`,
};
const OPERATIONS = {
  restore: RESTORE,
  seed: { steps: [APPLY_JOB], after: ['install'] },
  dump: { params: { group: {} }, steps: [{ apply: 'dump.yaml' }] },
  loop: {
    params: { count: { type: 'integer' }, more: { type: 'object' } },
    steps: [{ apply: 'loop.yaml', timeout: '1s' }],
  },
  last: { steps: [{ apply: 'last.yaml' }], before: ['delete'] },
};
const NO_LAST_RUN = { annotations: { 'skip-before': 'last' } };

const reasonOf = (status) => status.conditions[0].reason;

async function startProject() {
  const fixture = await operationsProject(OPERATIONS, { templates: TEMPLATES });
  return {
    ...fixture,
    operator: await fixture.start(),
    database: (name) => fixture.apply(name, { extraObjects: [statefulSet(name)] }, NO_LAST_RUN),
    setOf: (name) => fixture.get('StatefulSet', name),

    /** Waits for the run that follows the install of this resource, and resolves with its reason. */
    async seeded(app) {
      const { uid } = (await app.get()).metadata;
      const isSeed = ({ metadata, spec }) => spec.operation === 'seed' && metadata.ownerReferences[0].uid === uid;
      const { metadata } = await until(async () => (await fixture.runs()).find(isSeed));
      return reasonOf(await fixture.runOf(metadata.name).reaches('Succeeded'));
    },

    /** Resolves with the failed run that the resource names, once deleting that run would scale back. */
    async failedRunOf(app, name = '\\S+') {
      const message = await app.shows('Stalled', 'OperationFailed', new RegExp(`in the run ${name}, and left`));
      const run = fixture.runOf(/in the run (\S+),/.exec(message)[1]);
      const { uid } = (await app.get()).metadata;
      await run.waitFor(({ metadata, status }) => metadata.finalizers && status?.release?.resourceUid === uid);
      return run;
    },
  };
}

let fixture;
beforeAll(async () => {
  fixture = await startProject();
  await fixture.installCrd('Dump');
});

test.concurrent('a custom object without status is waited for', async () => {
  await (await fixture.apply('custom')).ready();
  const run = await fixture.run('custom', 'custom', 'dump', { group: fixture.group });
  const { status } = await run.waitFor(({ status }) => /has not reported that it is done/.test(status?.message));
  const { url } = fixture.resource(status.steps[0].objects[0].name, { kind: 'Dump' });
  await fixture.cluster.client.patch(`${url}/status`, { status: { phase: 'completed' } });
  await run.reaches('Succeeded');
});

test.concurrent("a step's template and parameters have the limits of a release", async () => {
  await (await fixture.apply('loop')).ready();
  const body = `{"metadata":{"name":"deep"},"apiVersion":"${fixture.group}/v1","kind":"AppOperation","spec":{"resource":"loop","operation":"loop","params":{"more":${'{"a":'.repeat(5000)}1${'}'.repeat(5000)}}}}`;
  const deep = fixture.runOf('deep');
  const headers = { 'Content-Type': 'application/json' };
  (
    await fixture.cluster.client.send({ method: 'POST', path: deep.url.replace(/\/deep$/, ''), headers, body })
  ).resume();
  expect((await deep.reaches('Failed')).message).toBe('spec.params is nested more than 30 levels deep');
  await deep.delete();
  const endless = await fixture.run('endless', 'loop', 'loop', { count: 20_000 });
  expect((await endless.reaches('Failed')).message).toMatch(/did not finish rendering .* within the timeout of 1s/);
});

test.concurrent('a finished run is remembered for as long as its data exists', async () => {
  const app = await fixture.database('kept');
  expect(await fixture.seeded(app)).toBe('Succeeded');
  const run = await fixture.run('kept', 'kept', 'restore');
  await run.reaches('Succeeded');
  await run.delete();
  await app.delete();

  await fixture.run('kept', 'kept', 'restore');
  expect(reasonOf(await run.reaches('Succeeded'))).toBe('AlreadyRun');
  expect(await fixture.seeded(await fixture.database('kept'))).toBe('AlreadyRun');
  expect((await fixture.get('Secret', 'kept-app-runs')).metadata.ownerReferences).toBeUndefined();

  await app.delete();
  await fixture.delete(CLAIM, 'data-kept-0');
  await until(async () => !(await fixture.get('Secret', 'kept-app-runs')));
});

test.concurrent('a workload that is deleted or scaled up during a run, or after its failure, stays down', async () => {
  const scaleUp = () => fixture.patch('StatefulSet', 'down', { spec: { replicas: 1 } });
  const app = await fixture.database('down');
  await fixture.seeded(app);
  const run = await fixture.run('down', 'down', 'restore', { outcome: 'Hang' });
  const pod = await until(async () => (await fixture.list('Pod', run.pods))[0]);
  for (const { metadata } of [pod, await fixture.get('Job', pod.metadata.labels['job-name'])])
    expect(metadata.labels['velero.io/exclude-from-backup']).toBe('true');
  await fixture.delete('StatefulSet', 'down');
  expect(await until(() => fixture.setOf('down'))).toMatchObject({
    metadata: { generation: 1 },
    spec: { replicas: 0 },
  });

  await scaleUp();
  expect((await run.reaches('Failed')).message).toMatch(/StatefulSet down was scaled up while the run needed it down/);
  expect((await fixture.setOf('down')).spec.replicas).toBe(0);
  await scaleUp();
  await until(async () => (await fixture.setOf('down')).spec.replicas === 0);

  await app.delete();
  await fixture.database('down');
  await fixture.failedRunOf(app, 'down');
  expect(await until(() => fixture.setOf('down'))).toMatchObject({
    metadata: { generation: 1 },
    spec: { replicas: 0 },
  });
  await (await fixture.run('down-again', 'down', 'restore')).reaches('Succeeded');
  expect((await fixture.setOf('down')).spec.replicas).toBe(1);
  await app.ready();
});

test.concurrent(
  'a cancelled run leaves its workloads down, and a deletion then keeps the claim of its backup',
  async () => {
    const objects = [statefulSet('cancel'), claim('cancel-dumps'), claim('cancel-other')];
    const app = await fixture.apply('cancel', { extraObjects: objects });
    await fixture.seeded(app);
    const run = await fixture.run('cancel', 'cancel', 'restore', { outcome: 'Hang' });
    await until(async () => (await fixture.list('Pod', run.pods)).length === 1);
    await run.delete();
    await fixture.failedRunOf(app, 'cancel-restore-\\w+');
    expect((await fixture.setOf('cancel')).spec.replicas).toBe(0);

    await app.startDeleting();
    await (await fixture.failedRunOf(app)).delete();
    await app.gone();
    await liveUid(fixture, CLAIM, 'cancel-dumps');
    await until(async () => !(await fixture.get(CLAIM, 'cancel-other')));
  },
);

test.concurrent(
  'deleting both CRDs ends every run, and after a new install none runs again and nothing has started',
  async () => {
    const fixture = await startProject();
    const apps = await Promise.all(['good', 'bad'].map((name) => fixture.database(name)));
    await Promise.all(apps.map(fixture.seeded));
    // For a moment, the API server may take a CRD that is installed again for the one that was being deleted.
    const applyRuns = () =>
      Promise.all([
        until(() => fixture.run('good', 'good', 'restore')),
        until(() => fixture.run('bad', 'bad', 'restore', { outcome: 'Failed' })),
      ]);
    const [good, bad] = await applyRuns();
    await Promise.all([good.reaches('Succeeded'), fixture.failedRunOf(apps[1])]);
    const { client } = fixture.cluster;
    const [appCrd, runCrd] = ['apps', 'appoperations'].map((plural) => `${CRDS}/${plural}.${fixture.group}`);
    await client.delete(appCrd);
    await until(() => fixture.operator.logs.some(({ msg }) => msg.startsWith('Waiting for the CRD of App.')));
    await client.delete(runCrd);
    await until(async () => !(await client.get(runCrd)));

    await Promise.all([fixture.installCrd('App'), fixture.installRunCrd()]);
    await Promise.all([...apps.map(({ name }) => fixture.database(name)), applyRuns()]);
    expect(reasonOf(await good.reaches('Succeeded'))).toBe('AlreadyRun');
    expect(reasonOf(await bad.reaches('Failed'))).toBe('AlreadyRun');
    const { metadata } = await until(async () => (await fixture.runs()).find(({ status }) => status?.scaled));
    const failed = await fixture.failedRunOf(apps[1], metadata.name);
    expect(await fixture.setOf('bad')).toMatchObject({ metadata: { generation: 2 }, spec: { replicas: 0 } });
    // With the resource still there, this could be taken for a user who deletes the run.
    await client.delete(runCrd);
    await failed.gone();
    expect((await fixture.setOf('bad')).spec.replicas).toBe(0);
  },
);
