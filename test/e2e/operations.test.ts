import { expect, test } from 'vitest';
import { APPLY_JOB, JOB_PARAMS, operationsProject, SCALE_DOWN } from '../support/operations.ts';
import { afterReconciles, ALL_VERBS, conditionOf, countOf } from '../support/project.ts';
import { cases, eventually, tempFolder, tools, until } from '../support/tools.ts';

const BACKUP = { params: JOB_PARAMS, steps: [APPLY_JOB] };
const RESTORE = { params: JOB_PARAMS, steps: [SCALE_DOWN, APPLY_JOB] };
const WORKLOAD = { workload: true, replicas: 2 };
const OFTEN = { args: ['--reconcile-period', '1s'] };

test.concurrent.for(cases(['helm4'], ['helm3']))(
  'a step sees the deployed release, and its Job gives the result (%s)',
  async (helm) => {
    const fixture = await operationsProject({ backup: BACKUP });
    const operator = await fixture.start({ helm: tools[helm] });
    const app = await fixture.apply('app', { greeting: 'first', password: 'correct-horse-battery' });
    await app.ready(1);
    await app.edit({ greeting: 'second' });
    await app.ready(2);
    await app.annotate({ paused: 'true' });
    await app.edit({ greeting: 'not deployed' });

    const message = '{"rows": 1200, "note": "{{ .Values.password }}", "leak": "correct-horse-battery"}';
    const run = await fixture.run('one', 'app', 'backup', { message });
    const status = await run.reaches('Succeeded');
    expect(status).toMatchObject({
      result: { rows: 1200, note: '{{ .Values.password }}', leak: '***' },
      steps: [{ name: 'apply job.yaml', phase: 'Succeeded' }],
      conditions: [{ type: 'Complete', status: 'True' }],
    });
    const [job, ...others] = await fixture.list('Job');
    expect(others).toEqual([]);
    expect(job.spec.template.metadata.annotations.seen).toMatch(/^second \d+\.\d+\.\d+ 2$/);
    await app.waitFor(({ status }) => status.operations.backup.lastRun?.phase === 'Succeeded');
    await eventually(async () =>
      expect(await countOf(operator, 'chartwright_operation_runs_total', 'result="success"')).toBe(1),
    );
  },
);

test.concurrent('a run that cannot start says why, and does not delay the next', async () => {
  const unquoted = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: note\ndata:\n  text: {{ $params.text }}\n';
  const elsewhere = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: note\n  namespace: kube-system\n';
  const fixture = await operationsProject(
    {
      note: {
        params: {
          text: { required: true, maxLength: 30 },
          tag: { pattern: '^v' },
          slug: { pattern: '^([a-z0-9]+-?)+$' },
          link: { format: 'url' },
        },
        steps: [{ apply: 'note.yaml' }],
      },
      unnamed: { steps: [{ apply: 'unnamed.yaml' }] },
      missing: { steps: [APPLY_JOB, { apply: 'missing.yaml' }] },
      escape: { steps: [{ apply: 'elsewhere.yaml' }] },
      lost: { steps: [APPLY_JOB, { restart: { kind: 'StatefulSet' } }] },
    },
    {
      templates: {
        'note.yaml': unquoted,
        'elsewhere.yaml': elsewhere,
        'unnamed.yaml': unquoted.replace('name:', 'generateName:'),
      },
    },
  );
  await fixture.start();
  await (await fixture.apply('app')).ready();
  await expect(fixture.run('x', 'app', 'nothing')).rejects.toThrow('Unsupported value: "nothing"');
  await expect(fixture.run('x', 'app', 'note', { text: 5 })).rejects.toThrow('must be of type string');

  const cases = [
    ['nobody', 'note', { text: 'a' }, 'ResourceNotFound', /no App nobody/],
    ['app', 'note', {}, 'InvalidParams', /needs the parameter text/],
    ['app', 'note', { text: 'a', txet: 'b' }, 'InvalidParams', /no parameter txet/],
    ['app', 'note', { text: 'a', tag: '1' }, 'InvalidParams', /tag must match \^v/],
    ['app', 'note', { text: 'a', slug: `${'a'.repeat(200)}!` }, 'InvalidParams', /slug must match/],
    ['app', 'note', { text: 'a', link: `http://${'a'.repeat(200)}!` }, 'InvalidParams', /link must have the format/],
    ['app', 'note', { text: 'a\n  other: b' }, 'InvalidParams', /changes the structure of note.yaml/],
    ['app', 'unnamed', {}, 'StepFailed', /Object 1 of unnamed.yaml has no metadata.name/],
    ['app', 'missing', {}, 'StepFailed', /missing.yaml is neither beside/],
    ['app', 'escape', {}, 'StepFailed', /outside the namespace/],
    ['app', 'lost', {}, 'StepFailed', /restart StatefulSet: The release has no such object/],
  ];
  const runs = [];
  for (const [index, [resource, operation, params]] of cases.entries())
    runs.push(await fixture.run(`bad-${index}`, resource, operation, params));
  const good = await fixture.run('good', 'app', 'note', { text: 'plain' });
  await good.reaches('Succeeded');
  for (const [index, [, , , reason, message]] of cases.entries()) {
    const status = await runs[index].reaches('Failed');
    expect(conditionOf({ status }, 'Failed')).toMatchObject({ reason, message: expect.stringMatching(message) });
  }
  expect(await fixture.list('Job')).toEqual([]);
  expect((await fixture.list('ConfigMap', 'chartwright.io/run')).map(({ data }) => data)).toEqual([{ text: 'plain' }]);
  await expect(good.edit({ resource: 'other' })).rejects.toThrow('a run cannot be changed');
});

test.concurrent(
  'while a run has scaled a release down, drift repair, upgrades and later runs wait, also across a kill',
  async () => {
    const fixture = await operationsProject({ restore: RESTORE, backup: BACKUP });
    const options = { ...OFTEN, env: { TMPDIR: tempFolder() } };
    const killed = await fixture.start(options);
    const app = await fixture.apply('app', WORKLOAD);
    await app.ready(1);
    const first = await fixture.run('z-first', 'app', 'restore', { outcome: 'Hang' });
    const second = await fixture.run('a-second', 'app', 'backup');
    await until(async () => (await fixture.list('Pod', first.pods)).length === 1);
    expect(await fixture.list('Pod', 'app=app')).toEqual([]);
    await app.edit({ greeting: 'later' });
    await killed.kill();

    const operator = await fixture.start(options);
    await app.shows('Ready', 'OperationRunning', /restore is running as z-first/);
    await afterReconciles(operator, app);
    expect(await fixture.replicasOf('app')).toBe(0);
    expect(await app.revisions()).toEqual(['1 deployed']);
    expect((await second.get()).status.phase).toBe('Pending');

    await fixture.steerPods(first.pods, null);
    const { completionTime } = await first.reaches('Succeeded');
    const { startTime, release } = await second.reaches('Succeeded');
    expect(startTime >= completionTime).toBe(true);
    expect(release.revision).toBe(2);
    await app.ready(2);
    expect(await fixture.replicasOf('app')).toBe(2);
    expect(await fixture.list('Job')).toHaveLength(2);
    expect(await app.events()).not.toContain('DriftRepaired');
  },
);

test.concurrent('workloads are scaled back after a failure, a timeout and a cancellation', async () => {
  const slow = { params: JOB_PARAMS, steps: [SCALE_DOWN, { ...APPLY_JOB, timeout: '1s' }] };
  const fixture = await operationsProject({ restore: RESTORE, slow });
  const operator = await fixture.start();
  const app = await fixture.apply('app', {
    ...WORKLOAD,
    password: 'correct-horse-battery',
    jobMessage: 'denied for correct-horse-battery',
  });
  await app.ready(1);

  const failed = await (await fixture.run('fails', 'app', 'restore', { outcome: 'Failed' })).reaches('Failed');
  expect(failed.message).toMatch(
    /^apply job.yaml: Job \S+ failed: BackoffLimitExceeded.*ends with:\ndenied for \*\*\*$/s,
  );
  expect(await fixture.replicasOf('app')).toBe(2);
  await eventually(async () => expect(await countOf(operator, 'chartwright_operation_failed')).toBe(1));

  const late = await fixture.run('hangs', 'app', 'slow', { outcome: 'Hang' });
  expect(conditionOf({ status: await late.reaches('Failed') }, 'Failed').reason).toBe('DeadlineExceeded');
  expect(await fixture.list('Pod', late.pods)).toEqual([]);
  expect(await fixture.replicasOf('app')).toBe(2);

  const cancelled = await fixture.run('cancelled', 'app', 'restore', { outcome: 'Hang' });
  await until(async () => (await fixture.list('Pod', cancelled.pods)).length === 1);
  await cancelled.delete();
  expect(await fixture.list('Pod', cancelled.pods)).toEqual([]);
  expect(await fixture.replicasOf('app')).toBe(2);
  await app.ready(1);
});

test.concurrent('under stayDown a failed run keeps the release down, until it is run again or deleted', async () => {
  const fixture = await operationsProject({ restore: { ...RESTORE, onFailure: 'stayDown' } });
  const operator = await fixture.start(OFTEN);
  const app = await fixture.apply('app', WORKLOAD);
  await app.ready(1);
  const first = await fixture.run('first', 'app', 'restore', { outcome: 'Failed' });
  await first.reaches('Failed');
  await app.edit({ greeting: 'later' });
  await app.shows('Stalled', 'OperationFailed', /left Deployment app scaled down/);
  await app.shows('Available', 'Unhealthy', /left Deployment app scaled down/);
  await afterReconciles(operator, app);
  expect(await fixture.replicasOf('app')).toBe(0);

  const second = await fixture.run('second', 'app', 'restore', { outcome: 'Failed' });
  await second.reaches('Failed');
  await first.delete();
  await afterReconciles(operator, app);
  expect([await fixture.replicasOf('app'), await app.revisions()]).toEqual([0, ['1 deployed']]);

  const cancelled = await fixture.run('cancelled', 'app', 'restore', { outcome: 'Hang' });
  await until(async () => (await fixture.list('Pod', cancelled.pods)).length === 1);
  await cancelled.delete();
  await app.shows('Stalled', 'OperationFailed', /in the run second/);
  expect(await fixture.replicasOf('app')).toBe(0);

  await (await fixture.run('third', 'app', 'restore')).reaches('Succeeded');
  await app.ready(2);
  expect(await fixture.replicasOf('app')).toBe(2);

  const fourth = await fixture.run('fourth', 'app', 'restore', { outcome: 'Failed' });
  await fourth.reaches('Failed');
  await fourth.delete();
  expect(await fixture.replicasOf('app')).toBe(2);
  await app.ready(2);
});

test.concurrent(
  'keep prunes runs and Jobs but no volume, and a pruned or restored run does not run again',
  async () => {
    const objects = `apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: dump }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } }
---
apiVersion: v1
kind: Pod
metadata: { name: dump }
spec:
  restartPolicy: Never
  containers: [{ name: dump, image: example.test/dump:1 }]
  volumes: [{ name: dump, persistentVolumeClaim: { claimName: dump } }]
`;
    const windowsText = `\uFEFF${objects.replaceAll('\n', '\r\n')}`;
    const fixture = await operationsProject(
      { backup: { steps: [{ apply: 'dump.yaml' }, APPLY_JOB], keep: 1 } },
      { templates: { 'dump.yaml': windowsText } },
    );
    await fixture.start();
    await (await fixture.apply('app')).ready();
    const first = await fixture.run('first', 'app', 'backup');
    const { metadata } = await first.waitFor((run) => run.metadata.annotations?.['chartwright.io/outcome']);
    const second = await fixture.run('second', 'app', 'backup');
    await second.reaches('Succeeded');
    await first.gone();
    await until(async () => (await fixture.list('Job')).length === 1);
    expect((await fixture.list('PersistentVolumeClaim')).map((claim) => claim.metadata.deletionTimestamp)).toEqual([
      undefined,
      undefined,
    ]);

    await fixture.run('first', 'app', 'backup');
    expect(conditionOf({ status: await first.reaches('Succeeded') }, 'Complete').reason).toBe('AlreadyRun');
    await first.delete();
    await fixture.delete('Secret', 'app-app-runs');
    await fixture.run('first', 'app', 'backup', undefined, { annotations: metadata.annotations });
    expect(conditionOf({ status: await first.reaches('Succeeded') }, 'Complete').reason).toBe('AlreadyRun');
    expect(await fixture.list('PersistentVolumeClaim')).toHaveLength(2);
  },
);

test.concurrent('cronJob, restart and parallel steps act as the service account of the watch', async () => {
  const steps = [
    { parallel: [{ cronJob: 'dump' }, APPLY_JOB] },
    { restart: { kind: 'Deployment', name: '{release}' } },
  ];
  const fixture = await operationsProject({ tidy: { params: JOB_PARAMS, steps } }, { serviceAccountName: 'deployer' });
  const resources = ['configmaps', 'secrets', 'services', 'deployments', 'cronjobs'];
  await fixture.grant('deployer', [{ apiGroups: ['', 'apps', 'batch'], resources, verbs: ALL_VERBS }]);
  await fixture.start();
  const template = { spec: { restartPolicy: 'Never', containers: [{ name: 'dump', image: 'example.test/dump:1' }] } };
  const spec = { schedule: '0 0 1 1 *', suspend: true, jobTemplate: { spec: { template } } };
  const cronJob = { apiVersion: 'batch/v1', kind: 'CronJob', metadata: { name: 'app-dump' }, spec };
  const app = await fixture.apply('app', { ...WORKLOAD, extraObjects: [cronJob] });
  await app.ready(1);
  expect((await (await fixture.run('forbidden', 'app', 'tidy')).reaches('Failed')).message).toMatch(
    /jobs.batch.* is forbidden: User ".*:deployer"/,
  );

  await fixture.grant('deployer', [{ apiGroups: ['batch'], resources: ['jobs'], verbs: ALL_VERBS }]);
  await eventually(() =>
    fixture.cluster.client
      .impersonating(`system:serviceaccount:${fixture.namespace}:deployer`)
      .list(`/apis/batch/v1/namespaces/${fixture.namespace}/jobs`),
  );
  const before = (await fixture.list('Pod', 'app=app')).map(({ metadata }) => metadata.name);
  const run = await fixture.run('allowed', 'app', 'tidy', { outcome: 'Hang' });
  await run.waitFor(({ status }) => status?.steps?.map(({ phase }) => phase).join() === 'Succeeded,Running,Pending');
  await app.shows('Waiting', 'OperationRunning');
  await fixture.steerPods(run.pods, null);
  await run.reaches('Succeeded');
  const running = (await fixture.list('Pod', 'app=app')).filter(({ metadata }) => !metadata.deletionTimestamp);
  expect(running.map(({ metadata }) => before.includes(metadata.name))).toEqual([false, false]);
  await app.ready(1);
});

test.concurrent(
  'a release stays down until the pod of a deleted Job is gone, also if its operation is removed meanwhile',
  async () => {
    const fixture = await operationsProject({ restore: RESTORE });
    const stopped = await fixture.start();
    const app = await fixture.apply('app', WORKLOAD);
    await app.ready(1);
    const run = await fixture.run('restore', 'app', 'restore', { outcome: 'Hang' });
    await run.waitFor(({ status }) => status?.steps?.[1].applied);
    const pod = await until(async () => (await fixture.list('Pod', run.pods))[0]);
    await stopped.stop();
    await fixture.writeWatches({ App: {} });
    await fixture.cluster.client.delete(
      `/apis/batch/v1/namespaces/${fixture.namespace}/jobs/${pod.metadata.labels['job-name']}`,
      undefined,
      'Orphan',
    );

    const operator = await fixture.start(OFTEN);
    await run.waitFor(({ status }) => /Waiting for Job \S+ to stop/.test(status.message));
    await afterReconciles(operator, app);
    expect(await fixture.replicasOf('app')).toBe(0);
    await fixture.delete('Pod', pod.metadata.name);
    await run.reaches('Failed');
    expect((await app.ready(1)).status.operations).toBeUndefined();
    expect(await fixture.replicasOf('app')).toBe(2);
  },
);

test.concurrent('a step needs no permission for ConfigMaps, and a refused scale ends its run', async () => {
  const checksum =
    'apiVersion: v1\nkind: Secret\nmetadata: { name: sum }\nstringData:\n  sum: {{ include (print $.Template.BasePath "/config.yaml") . | sha256sum }}\n';
  const restore = { steps: [{ apply: 'sum.yaml' }, SCALE_DOWN], onFailure: 'stayDown' };
  const fixture = await operationsProject(
    { restore },
    { serviceAccountName: 'deployer', templates: { 'sum.yaml': checksum } },
  );
  const rules = (resources, verbs, resourceNames?) => ({ apiGroups: ['', 'apps'], resources, verbs, resourceNames });
  await fixture.grant('deployer', [
    rules(['secrets', 'services'], ALL_VERBS),
    rules(['configmaps', 'deployments'], ['create']),
    rules(['configmaps', 'deployments'], ['get'], ['app']),
  ]);
  await fixture.start();
  const app = await fixture.apply('app', WORKLOAD);
  await app.ready(1);
  const status = await (await fixture.run('restore', 'app', 'restore')).reaches('Failed');
  expect(status.message).toMatch(/^scale Deployment: .*cannot patch resource "deployments"/);
  expect(status.scaled).toBeUndefined();
  await app.ready(1);
});
