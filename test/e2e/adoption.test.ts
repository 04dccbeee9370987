import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { beforeAll, expect, test } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { projectFolder } from '../support/generated-project.ts';
import { configMap, crdFor, KEEP, objectsIn, project, untilDiscovered } from '../support/project.ts';
import { repositoryProject } from '../support/repository-project.ts';
import { afterFile, tempFolder, tools, until } from '../support/tools.ts';

const ADOPT = { annotations: { adopt: 'true' } };
const FLUX = 'helm.toolkit.fluxcd.io';
let fixture;
let repository;

beforeAll(async () => {
  const made = await repositoryProject({
    chartVersion: '>=1.0.0',
    secretRefs: ['password'],
    upgrades: [{ to: '2.0.0', through: '1.1.x' }],
  });
  ({ fixture, repository } = made);
  for (const version of ['1.1.0', '2.0.0']) made.publish(version);
  await made.editWatch({ chartPollPeriod: '1h' });
  await made.start({ args: [], helm: tools.helm4 });
});

function helm(verb, name, values = {}, version = '2.0.0') {
  const args = [verb, name, 'workbench', `--repo=${repository.url}`, `--version=${version}`, '--values=-'];
  return fixture.helm(args, { input: JSON.stringify(values) });
}

const apply = (input) => fixture.cluster.kubectl(['apply', '-n', fixture.namespace, '-f', '-'], { input });
const generationOf = async (name) => (await fixture.get('Deployment', name)).metadata.generation;

function chartwright(command, args, input = '') {
  const flags = ['--watches-file', fixture.watchesFile, '--helm-binary', tools.helm3, '-n', fixture.namespace];
  const env = { PATH: process.env.PATH, HOME: tempFolder(), KUBECONFIG: fixture.cluster.kubeconfig };
  const options = { env, input, extendEnv: false, reject: false };
  return execa(process.execPath, [tools.chartwright, command, ...flags, ...args], options);
}

/** Runs the commands that `import` has printed. */
async function runSteps(stderr) {
  const script = stderr.match(/^ {2}kubectl .*/gm).join('\n');
  const env = { KUBECONFIG: fixture.cluster.kubeconfig };
  await execa('sh', ['-ec', `kubectl() { '${tools.kubectl}' "$@"; }\n${script}`], { env });
}

async function installKind(group, kind) {
  const { create, delete: remove } = objectsIn(fixture.cluster, '');
  const { metadata, spec } = crdFor(group, kind);
  await create('CustomResourceDefinition', { metadata, spec });
  afterFile(() => remove('CustomResourceDefinition', metadata.name));
  await untilDiscovered(fixture.cluster.client, group, spec.names.plural);
}

/** Installs a release, and moves its record to another namespace. */
async function installElsewhere(name, values) {
  await helm('install', name, values);
  const namespace = await fixture.cluster.namespace();
  const { metadata, type, data } = await fixture.get('Secret', `sh.helm.release.v1.${name}.v1`);
  const storage = objectsIn(fixture.cluster, namespace);
  await storage.create('Secret', { metadata: { name: metadata.name, labels: metadata.labels }, type, data });
  await fixture.delete('Secret', metadata.name);
  return { namespace, record: () => storage.get('Secret', metadata.name) };
}

test.concurrent(
  'releases on several versions come in with one import and one apply, and nothing restarts',
  async () => {
    // The chart's Secret says whether `lookup` has found it, so an upgrade with the same values would change it.
    await helm('install', 'one', { password: 'first-password', random: true, claim: true, replicas: 2 }, '1.0.0');
    await helm('install', 'two', { greeting: 'yes', echo: { size: '1e3' } });
    await helm('install', 'leaky', { echo: { url: 'postgres://app:hidden-password@db' } });
    await helm('install', 'busy');
    const labels = { owner: 'helm', name: 'busy', version: '2', status: 'pending-upgrade' };
    const { type, data } = await fixture.get('Secret', 'sh.helm.release.v1.busy.v1');
    await fixture.create('Secret', { metadata: { name: 'sh.helm.release.v1.busy.v2', labels }, type, data });
    expect((await chartwright('import', ['busy'])).stderr).toMatch(/busy will wait.*\n.*pending-upgrade/);
    const imported = await chartwright('import', ['one', 'two', 'leaky', 'absent']);
    expect(imported.stdout + imported.stderr).not.toMatch(/(first|hidden)-password/);
    expect(imported.stderr).toMatch(
      /leaky is left out\n {2}echo.url may hold a password.*list echo.url under secretRefs/,
    );
    expect(imported.stderr).toContain('No release absent');
    expect(imported.exitCode).toBe(1);
    expect(parseAllDocuments(imported.stdout)[0].toJS()).toMatchObject({
      metadata: { name: 'one', annotations: { 'chartwright.io/chart-version': '1.0.0' } },
      spec: { password: { valueFrom: { secretKeyRef: { name: 'one', key: 'password' } } }, replicas: 2 },
    });

    const secret = await fixture.get('Secret', 'one');
    await apply(imported.stdout);
    for (const name of ['one', 'two']) {
      await fixture.resource(name).ready(1);
      expect(await fixture.resource(name).event('Adopted')).toContain('matches');
      expect(await generationOf(name)).toBe(1);
    }
    expect((await fixture.get('Secret', 'one')).data).toEqual(secret.data);

    await fixture.resource('one').annotate({ 'chart-version': null });
    const { status } = await fixture.resource('one').ready(3);
    expect(status.history.map(({ chartVersion }) => chartVersion).sort()).toEqual(['1.0.0', '1.1.0', '2.0.0']);
    expect((await fixture.get('Secret', 'one')).data.password).toBe(secret.data.password);
  },
);

test.concurrent('an adoption that would change the release waits, and lists all that is at stake', async () => {
  await helm('install', 'tuned', {
    password: 'tuned-password',
    replicas: 3,
    claim: true,
    hooks: { 'post-install': 'Succeed' },
  });
  const app = await fixture.apply('tuned', { port: 81 }, ADOPT);
  const message = await app.shows('Stalled', 'ApprovalRequired');
  expect(message).toMatch(/replicas would be removed.*take PersistentVolumeClaim tuned/);
  const held = await app.get();
  expect(held.status.pendingApproval.differences).toEqual([
    'claim would be removed',
    'hooks.post-install would be removed',
    'password would be removed',
    'port would be added',
    'replicas would be removed',
  ]);
  expect(JSON.stringify(held.status)).not.toContain('tuned-password');

  await app.delete('Foreground');
  expect(await app.revisions()).toEqual(['1 deployed']);
  expect((await fixture.get('Job', 'tuned-post-install-1')).metadata.deletionTimestamp).toBeUndefined();
  expect(await generationOf('tuned')).toBe(1);

  await (await fixture.apply('tuned', { port: 81 }, ADOPT)).approve();
  await app.ready(2);
});

test.concurrent('an adoption does not skip the stops of an upgrade, also after upgrades that failed', async () => {
  const skips = /would skip the steps.*chart-version to 1\.0\.0/;
  await helm('install', 'behind', {}, '1.0.0');
  await expect(helm('upgrade', 'behind', { port: 0 })).rejects.toThrow();
  const app = await fixture.apply('behind', { hooks: { 'pre-upgrade': 'Failed' } }, ADOPT);
  await app.shows('Ready', 'ChangeRefused', skips);
  await app.annotate({ 'chart-version': '1.0.0' });
  await (await app.approve()).shows('Ready', 'UpgradeError', /rolled back/);
  await app.patch({ metadata: { annotations: { 'chartwright.io/chart-version': null } }, spec: { hooks: null } });
  await app.shows('Ready', 'ChangeRefused', skips);
  await app.annotate({ 'chart-version': '1.0.0' });
  expect((await app.ready()).status.deployedRelease.chartVersion).toBe('1.0.0');
});

test.concurrent('a release that a post-renderer has changed waits, and is then taken over as it is', async () => {
  const script = path.join(tempFolder(), 'post-renderer');
  writeFileSync(script, '#!/bin/sh\nexec sed "s/replicas: 1/replicas: 3/"\n', { mode: 0o755 });
  const chart = ['workbench', `--repo=${repository.url}`, '--set=random=true', `--post-renderer=${script}`];
  await fixture.helm(['install', 'edited', ...chart], { binary: tools.helm3 });
  const { stderr, exitCode } = await chartwright('import', ['edited']);
  expect([stderr, exitCode]).toEqual([expect.stringMatching(/will wait for approval\n {2}spec.replicas of/), 1]);
  const app = await fixture.apply('edited', { random: true }, ADOPT);
  await app.shows('Stalled', 'ApprovalRequired');
  expect((await app.get()).status.pendingApproval.differences).toEqual([
    expect.stringMatching(/^spec.replicas of Deployment edited is not as the chart renders it/),
  ]);
  await (await app.approve()).ready(1);
  expect(await generationOf('edited')).toBe(1);
});

test.concurrent('a record in another namespace is taken over once that is approved', async () => {
  const values = { greeting: 'moved', extraObjects: [configMap('kept', KEEP)] };
  const { namespace, record } = await installElsewhere('moved', values);
  const app = await fixture.apply('moved', values, ADOPT);
  await app.shows('Stalled', 'ApprovalRequired', new RegExp(`copied from the namespace ${namespace}`));
  await app.delete();
  expect(await app.revisions()).toEqual([]);
  await fixture.apply('moved', values, ADOPT);
  await (await app.approve()).ready(1);
  expect(await generationOf('moved')).toBe(1);

  // The original describes a release that is gone, apart from the object that the chart keeps.
  await app.delete();
  expect(await record()).toBeDefined();
  await (await fixture.apply('moved', values, ADOPT)).event('Installed');
});

test.concurrent(
  'the release of a HelmRelease is not installed over, and is imported with the steps that detach it',
  async () => {
    await installKind(FLUX, 'HelmRelease');
    const { namespace } = await installElsewhere('fluxed', { replicas: 2 });
    await fixture.patch('Deployment', 'fluxed', { metadata: { labels: { [`${FLUX}/namespace`]: namespace } } });
    const owners = `/apis/${FLUX}/v1/namespaces/${namespace}/helmreleases`;
    const spec = { releaseName: 'fluxed', targetNamespace: fixture.namespace };
    await fixture.cluster.client.create(owners, {
      apiVersion: `${FLUX}/v1`,
      kind: 'HelmRelease',
      metadata: { name: 'shop' },
      spec,
    });
    const app = await fixture.apply('fluxed');
    await app.shows('Stalled', 'ReleaseConflict', /Deployment fluxed was installed by Flux/);
    await app.delete();

    const { stdout, stderr, exitCode } = await chartwright('import', ['fluxed']);
    expect(stderr).toMatch(/"suspend":true.*\n {2}kubectl delete/);
    expect(exitCode).toBe(0);
    await runSteps(stderr);
    expect(await fixture.cluster.client.list(owners)).toEqual([]);
    expect((await chartwright('diff', ['-f', '-'], stdout)).stderr).toMatch(/is copied from[^]*taken over as it is/);
    await apply(stdout);
    await app.ready(1);
    expect(await generationOf('fluxed')).toBe(1);
  },
);

test.concurrent(
  'the objects of an Application are taken over without a restart, and without install hooks',
  async () => {
    await installKind('argoproj.io', 'Application');
    const values = { replicas: 2, greeting: 'a,b', hooks: { 'pre-install': 'Failed' } };
    const manifest = await fixture.helm(
      ['template', 'argo', 'workbench', `--repo=${repository.url}`, '--no-hooks', '--values=-'],
      { input: JSON.stringify(values) },
    );
    await apply(manifest);
    const parameters = [
      { name: 'replicas', value: '2' },
      { name: 'greeting', value: 'a,b' },
    ];
    const source = {
      chart: 'workbench',
      targetRevision: '2.x',
      helm: { parameters, values: stringify({ hooks: values.hooks }) },
    };
    await apply(
      stringify({
        apiVersion: 'argoproj.io/v1',
        kind: 'Application',
        metadata: { name: 'argo', finalizers: ['resources-finalizer.argocd.argoproj.io'] },
        spec: { source, destination: { name: 'in-cluster', namespace: fixture.namespace } },
      }),
    );
    const { stdout, stderr } = await chartwright('import', ['argo']);
    expect(parse(stdout).spec).toEqual(values);
    await runSteps(stderr);
    await apply(stdout);
    const app = fixture.resource('argo');
    const { metadata } = await app.ready(1);
    await app.event('Adopted');
    expect(await fixture.list('Job', 'hook-of=argo')).toEqual([]);
    const deployment = await until(async () => (await fixture.get('Deployment', 'argo')).metadata.ownerReferences);
    expect(deployment[0].uid).toBe(metadata.uid);
    const sets = await fixture.cluster.client.list(`/apis/apps/v1/namespaces/${fixture.namespace}/replicasets`, {
      labelSelector: 'app=argo',
    });
    expect(sets).toHaveLength(1);
  },
);

test.concurrent(
  "a release of Flux whose post-renderer has become the watch's patch is taken over as it is",
  async () => {
    const patches = [{ target: { kind: 'Deployment' }, patch: { spec: { replicas: 3 } } }];
    const own = await project({ App: { patches, generatedValues: ['password', 'greeting'] } });
    const script = path.join(tempFolder(), 'post-renderer');
    const addLabel = `/^kind: Service$/,/^metadata:/s#^metadata:#&\\n  labels: { ${FLUX}/namespace: flux }#`;
    writeFileSync(script, `#!/bin/sh\nexec sed -e 's/replicas: 1/replicas: 3/' -e '${addLabel}'\n`, { mode: 0o755 });
    const values = '--set=workload=true,password=own-password,greeting=own-greeting';
    await own.helm(['install', 'app', own.chart, values, `--post-renderer=${script}`], { binary: tools.helm3 });
    expect((await own.get('Service', 'app')).metadata.labels).toHaveProperty([`${FLUX}/namespace`]);

    const flags = ['--namespace', own.namespace, '--kubeconfig', own.cluster.kubeconfig, '--helm-binary', tools.helm3];
    const { stdout, stderr } = await projectFolder(own.folder).run('import', ...flags);
    expect(stderr).toContain('is taken over as it is');
    await own.cluster.kubectl(['apply', '-f', '-'], { input: stdout });
    await own.start();
    await own.resource('app').ready(1);
  },
);

test.concurrent('a password that is changed while a takeover of objects waits is the one that stays', async () => {
  const own = await project({ App: { generatedValues: ['password'] } });
  await own.start();
  const input = await own.helm(['template', 'app', own.chart, '--no-hooks', '--set=password=first-password']);
  await own.cluster.kubectl(['apply', '-n', own.namespace, '-f', '-'], { input });
  const app = await own.apply('app', { greeting: 'other' }, ADOPT);
  await app.shows('Stalled', 'ApprovalRequired');
  await own.patch('Secret', 'app', { stringData: { password: 'second-password' } });
  await app.edit({ greeting: null });
  await app.ready(1);
  expect(atob((await own.get('Secret', 'app')).data.password)).toBe('second-password');
});

test.concurrent("the annotation does not give a resource its neighbour's passwords", async () => {
  await apply(stringify({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'neighbour-generated-values' } }));
  const greedy = await fixture.apply('neighbour-generated-values', { password: 'overwritten' }, ADOPT);
  await greedy.shows('Ready', 'InstallError', /cannot be imported/);
});

test.concurrent('a takeover of objects that fails, and is then given up, deletes none of them', async () => {
  await apply(stringify(configMap('bare', {}, { greeting: 'theirs', more: 'forgotten' })));
  const app = await fixture.apply('bare', { port: 0 }, ADOPT);
  await app.shows(
    'Stalled',
    'ApprovalRequired',
    /data.greeting of ConfigMap bare would be changed.*data.more of.*Service bare would be created/,
  );
  await app.approve();
  await until(async () => (await app.revisions()).includes('1 failed'));
  await app.annotate({ adopt: null });
  await app.delete('Foreground');
  expect((await fixture.get('ConfigMap', 'bare')).metadata.deletionTimestamp).toBeUndefined();
});

test.concurrent('a takeover whose upgrade fails, and that is then given up, leaves the release running', async () => {
  await helm('install', 'failing', { claim: true });
  const app = await fixture.apply('failing', { claim: true, hooks: { 'pre-upgrade': 'Failed' } }, ADOPT);
  await (await app.approve()).shows('Ready', 'UpgradeError', /rolled back/);
  await app.delete('Foreground');
  for (const kind of ['PersistentVolumeClaim', 'Deployment'])
    expect((await fixture.get(kind, 'failing')).metadata.deletionTimestamp).toBeUndefined();
});
