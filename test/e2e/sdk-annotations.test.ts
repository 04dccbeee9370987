// What Operator SDK and helm-operator-plugins read from a resource, and what they leave on its objects.
import { beforeAll, describe, expect, test } from 'vitest';
import { conditionOf, objectsIn, project } from '../support/project.ts';
import { tools, until } from '../support/tools.ts';

const SDK = 'helm.sdk.operatorframework.io/';
const FINALIZER = `${SDK}uninstall-release`;
const OLD_FINALIZER = 'uninstall-helm-release';
const REFUSED_PORT = 99_999;

const sdk = (annotations) => Object.fromEntries(Object.entries(annotations).map(([name, text]) => [SDK + name, text]));

async function running(kinds, options?) {
  const made = await project(kinds);
  const operator = await made.start(options);
  return { ...made, stop: () => operator.stop() };
}

describe.concurrent.each(['helm3', 'helm4'])('under %s', (helm) => {
  let lab;
  beforeAll(async () => {
    lab = await running({ App: { retries: 0 } }, { helm: tools[helm] });
    return lab.stop;
  });

  /** A patch keeps what others have added to an object, and a replacement drops it. */
  async function replacesObjects(name, annotations, change) {
    const app = await lab.apply(name, {}, { annotations: sdk(annotations) });
    await app.ready(1);
    await lab.patch('ConfigMap', name, { data: { added: 'by hand' } });
    await change(app);
    const { data, metadata } = await until(async () => {
      const live = await lab.get('ConfigMap', name);
      return live.metadata.ownerReferences && live;
    });
    expect(metadata.labels).toHaveProperty([`${SDK}chart`], 'workbench');
    return data.added === undefined;
  }

  test.each([
    ['forced-upgrade', { 'upgrade-force': 'True' }, true],
    ['plain-upgrade', { 'upgrade-force': 'yes', 'rollback-force': 'true' }, false],
  ])('%s: with %j, an upgrade replaces objects: %s', async (name, annotations, expected) => {
    const upgrade = async (app) => {
      await app.edit({ greeting: 'changed' });
      await app.ready(2);
    };
    expect(await replacesObjects(name, annotations, upgrade)).toBe(expected);
  });

  test.each([
    ['forced-rollback', { 'rollback-force': 'true' }, true],
    ['plain-rollback', {}, false],
  ])('%s: with %j, a rollback replaces objects: %s', async (name, annotations, expected) => {
    const failUpgrade = async (app) => {
      await app.edit({ port: REFUSED_PORT });
      await app.waitFor(({ status }) => status.deployedRelease.revision === 3);
    };
    expect(await replacesObjects(name, annotations, failUpgrade)).toBe(expected);
  });

  test('descriptions reach the history as they are written', async () => {
    const texts = { install: '--first, "quoted" $(true)', upgrade: 'second\nline', uninstall: '--dry-run' };
    const annotations = sdk(
      Object.fromEntries(Object.entries(texts).map(([verb, text]) => [`${verb}-description`, text])),
    );
    const app = await lab.apply('described', {}, { annotations });
    await app.ready(1);
    await app.edit({ greeting: 'changed' });
    await app.ready(2);
    const history = JSON.parse(await lab.helm(['history', app.name, '--output=json']));
    expect(history.map(({ description }) => description)).toEqual([texts.install, texts.upgrade]);
    await app.delete();
    expect(await app.revisions()).toEqual([]);
  });
});

describe.concurrent('a resource', () => {
  let lab;
  beforeAll(async () => {
    lab = await running({ App: {}, Unwatched: { watchDependentResources: false, reconcilePeriod: '1h' } });
    return lab.stop;
  });

  test.each([
    ['install', 'pre-install', 'pre-upgrade'],
    ['upgrade', 'pre-upgrade', 'pre-install'],
  ])('with %s-disable-hooks skips %s, and runs %s', async (verb, skipped, kept) => {
    const hooks = { [skipped]: 'Failed', [kept]: 'Succeed' };
    const app = await lab.apply(
      `hookless-${verb}`,
      { hooks },
      { annotations: sdk({ [`${verb}-disable-hooks`]: 'true' }) },
    );
    await app.ready(1);
    await app.edit({ greeting: 'changed' });
    await app.ready(2);
    const jobs = await lab.list('Job', `hook-of=${app.name}`);
    expect(jobs.map(({ metadata }) => metadata.annotations['helm.sh/hook'])).toEqual([kept]);
  });

  test('whose pre-delete hook fails goes once it has uninstall-disable-hooks', async () => {
    const app = await lab.apply('hookless-uninstall', { hooks: { 'pre-delete': 'Failed' } });
    await app.ready(1);
    await app.startDeleting();
    await app.waitFor((resource) => conditionOf(resource, 'ReleaseFailed')?.reason === 'UninstallError');
    await app.annotate(sdk({ 'uninstall-disable-hooks': 'true' }));
    await app.gone();
    expect(await lab.get('ConfigMap', app.name)).toBeUndefined();
  });

  async function withLingeringObject(name, annotations) {
    const app = await lab.apply(name, {}, { annotations: sdk(annotations) });
    await app.ready(1);
    await lab.patch('ConfigMap', name, { metadata: { finalizers: ['example.test/linger'] } });
    return { app, release: () => lab.patch('ConfigMap', name, { metadata: { finalizers: null } }) };
  }

  test('with uninstall-wait stays until its objects are gone', async () => {
    const { app, release } = await withLingeringObject('patient', { 'uninstall-wait': 'true' });
    await app.startDeleting();
    expect(await app.shows('Ready', 'Uninstalling', /Waiting until/)).toMatch(/ConfigMap.*patient/);
    expect(conditionOf(await app.get(), 'Deployed')).toMatchObject({ status: 'False', reason: 'UninstallSuccessful' });
    await release();
    await app.gone();
  });

  test('without uninstall-wait goes before them', async () => {
    const { app, release } = await withLingeringObject('hasty', {});
    await app.delete();
    expect((await lab.get('ConfigMap', app.name)).metadata).toHaveProperty('deletionTimestamp');
    await release();
  });

  test("is checked at its own reconcile-period, over the watch's", async () => {
    const app = await lab.apply('brisk', {}, { kind: 'Unwatched', annotations: sdk({ 'reconcile-period': '0.2s' }) });
    await app.ready(1);
    // A reconcile left over from the install could explain one repair.
    for (const greeting of ['drifted', 'drifted again']) {
      await lab.patch('ConfigMap', app.name, { data: { greeting } });
      await until(async () => (await lab.get('ConfigMap', app.name)).data.greeting === 'hello');
    }
    expect(await app.revisions()).toEqual(['1 deployed']);
  });

  test('with a reconcile-period that is no duration says so, and can still be deleted', async () => {
    const app = await lab.apply('unitless', {}, { annotations: sdk({ 'reconcile-period': '30' }) });
    expect(await app.shows('Stalled', 'InvalidAnnotation')).toContain(`${SDK}reconcile-period must be a duration`);
    expect(await app.revisions()).toEqual([]);
    await app.delete();
  });

  test.each([
    ['new', [], [FINALIZER]],
    ['old', [OLD_FINALIZER], [OLD_FINALIZER]],
    ['both', [OLD_FINALIZER, FINALIZER], [OLD_FINALIZER, FINALIZER]],
  ])('%s, made with the finalizers %j, is uninstalled and loses only %j', async (name, given, held) => {
    const app = lab.resource(name);
    await app.create({}, { finalizers: ['example.test/other', ...given] });
    expect((await app.ready(1)).metadata.finalizers).toEqual(['example.test/other', ...held]);
    await app.startDeleting();
    await app.waitFor(({ metadata }) => metadata.finalizers.join() === 'example.test/other');
    expect([await app.revisions(), await lab.get('ConfigMap', name)]).toEqual([[], undefined]);
    await app.patch({ metadata: { finalizers: null } });
  });

  test('labels its objects with the chart, and annotates those that cannot refer to it', async () => {
    const elsewhere = await lab.cluster.namespace();
    const configMap = (metadata) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    const extraObjects = [
      configMap({ name: 'kept', annotations: { 'helm.sh/resource-policy': 'keep' } }),
      configMap({ name: 'abroad', namespace: elsewhere }),
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: lab.namespace } },
    ];
    const app = await lab.apply('owner', { extraObjects });
    const { apiVersion, kind, metadata } = await app.ready(1);
    const marksOf = ({ metadata: { labels, annotations, ownerReferences } }) => ({
      chart: labels[`${SDK}chart`],
      ownerReferences,
      owner: annotations['operator-sdk/primary-resource'],
      ownerType: annotations['operator-sdk/primary-resource-type'],
    });

    expect(marksOf(await lab.get('ConfigMap', app.name))).toEqual({
      chart: 'workbench',
      ownerReferences: [
        { apiVersion, kind, name: app.name, uid: metadata.uid, controller: true, blockOwnerDeletion: true },
      ],
    });
    const others = [
      await lab.get('ConfigMap', 'kept'),
      await objectsIn(lab.cluster, elsewhere).get('ConfigMap', 'abroad'),
      await lab.get('ClusterRole', lab.namespace),
    ];
    const annotated = { chart: 'workbench', owner: `${lab.namespace}/owner`, ownerType: `App.${lab.group}` };
    expect(others.map(marksOf)).toEqual([annotated, annotated, annotated]);
  });
});
