// These tests cover the annotations that Operator SDK and helm-operator-plugins read from a resource, and the labels
// and annotations that they put on its objects.
import { beforeAll, describe, expect, test } from 'vitest';
import { conditionOf, objectsIn, project } from '../support/project.ts';
import { cases, tools, until } from '../support/tools.ts';

const SDK = 'helm.sdk.operatorframework.io/';
const FINALIZER = `${SDK}uninstall-release`;
const OLD_FINALIZER = 'uninstall-helm-release';
const REFUSED_PORT = 99_999;

const sdk = (annotations) => Object.fromEntries(Object.entries(annotations).map(([name, text]) => [SDK + name, text]));

async function startProject(kinds, options?) {
  const made = await project(kinds);
  const operator = await made.start(options);
  return { ...made, stop: () => operator.stop() };
}

describe.concurrent.each(cases(['helm4'], ['helm3']))('under %s', (helm) => {
  let fixture;
  beforeAll(async () => {
    fixture = await startProject({ App: { retries: 0 } }, { helm: tools[helm] });
    return fixture.stop;
  });

  /**
   * Tells whether the change replaced the ConfigMap. A patch keeps a key that a user added, and a replacement drops it.
   */
  async function replacesObjects(name, annotations, change) {
    const app = await fixture.apply(name, {}, { annotations: sdk(annotations) });
    await app.ready(1);
    await fixture.patch('ConfigMap', name, { data: { added: 'by hand' } });
    await change(app);
    const { data, metadata } = await until(async () => {
      const live = await fixture.get('ConfigMap', name);
      return live.metadata.ownerReferences && live;
    });
    expect(metadata.labels).toHaveProperty([`${SDK}chart`], 'workbench');
    return data.added === undefined;
  }

  test.each([
    ['forced-upgrade', { 'upgrade-force': 'True' }, true],
    ['plain-upgrade', { 'upgrade-force': 'yes', 'rollback-force': 'true' }, false],
  ])(
    'only upgrade-force makes an upgrade replace objects (%s, annotations %j, replaced: %s)',
    async (name, annotations, expected) => {
      const upgrade = async (app) => {
        await app.edit({ greeting: 'changed' });
        await app.ready(2);
      };
      expect(await replacesObjects(name, annotations, upgrade)).toBe(expected);
    },
  );

  test.each([
    ['forced-rollback', { 'rollback-force': 'true' }, true],
    ['plain-rollback', {}, false],
  ])(
    'rollback-force makes a rollback replace objects (%s, annotations %j, replaced: %s)',
    async (name, annotations, expected) => {
      const failUpgrade = async (app) => {
        await app.edit({ port: REFUSED_PORT });
        await app.waitFor(({ status }) => status.deployedRelease.revision === 3);
      };
      expect(await replacesObjects(name, annotations, failUpgrade)).toBe(expected);
    },
  );

  test('description annotations appear unchanged in helm history', async () => {
    const texts = { install: '--first, "quoted" $(true)', upgrade: 'second\nline', uninstall: '--dry-run' };
    const annotations = sdk(
      Object.fromEntries(Object.entries(texts).map(([verb, text]) => [`${verb}-description`, text])),
    );
    const app = await fixture.apply('described', {}, { annotations });
    await app.ready(1);
    await app.edit({ greeting: 'changed' });
    await app.ready(2);
    const history = JSON.parse(await fixture.helm(['history', app.name, '--output=json']));
    expect(history.map(({ description }) => description)).toEqual([texts.install, texts.upgrade]);
    await app.delete();
    expect(await app.revisions()).toEqual([]);
  });
});

describe.concurrent('hooks, deletion, reconcile period and ownership', () => {
  let fixture;
  beforeAll(async () => {
    fixture = await startProject({
      App: { allowNamespaces: '*' },
      Unwatched: { watchDependentResources: false, reconcilePeriod: '1h' },
    });
    return fixture.stop;
  });

  test.each([
    ['install', 'pre-install', 'pre-upgrade'],
    ['upgrade', 'pre-upgrade', 'pre-install'],
  ])('%s-disable-hooks skips the %s hook but not the %s hook', async (verb, skipped, kept) => {
    const hooks = { [skipped]: 'Failed', [kept]: 'Succeed' };
    const app = await fixture.apply(
      `hookless-${verb}`,
      { hooks },
      { annotations: sdk({ [`${verb}-disable-hooks`]: 'true' }) },
    );
    await app.ready(1);
    const ofInstall = await fixture.list('Job', `hook-of=${app.name}`);
    await app.edit({ greeting: 'changed' });
    await app.ready(2);
    const jobs = [...ofInstall, ...(await fixture.list('Job', `hook-of=${app.name}`))];
    expect(jobs.map(({ metadata }) => metadata.annotations['helm.sh/hook'])).toEqual([kept]);
  });

  test('a resource whose pre-delete hook fails is deleted once uninstall-disable-hooks is set', async () => {
    const app = await fixture.apply('hookless-uninstall', { hooks: { 'pre-delete': 'Failed' } });
    await app.ready(1);
    await app.startDeleting();
    await app.waitFor((resource) => conditionOf(resource, 'ReleaseFailed')?.reason === 'UninstallError');
    await app.annotate(sdk({ 'uninstall-disable-hooks': 'true' }));
    await app.gone();
    expect(await fixture.get('ConfigMap', app.name)).toBeUndefined();
  });

  async function withBlockedObject(name, annotations) {
    const app = await fixture.apply(name, {}, { annotations: sdk(annotations) });
    await app.ready(1);
    await fixture.patch('ConfigMap', name, { metadata: { finalizers: ['example.test/linger'] } });
    return { app, removeFinalizer: () => fixture.patch('ConfigMap', name, { metadata: { finalizers: null } }) };
  }

  test('a resource with uninstall-wait stays until its objects are gone', async () => {
    const { app, removeFinalizer } = await withBlockedObject('patient', { 'uninstall-wait': 'true' });
    await app.startDeleting();
    expect(await app.shows('Ready', 'Uninstalling', /Waiting until/)).toMatch(/ConfigMap.*patient/);
    expect(conditionOf(await app.get(), 'Deployed')).toMatchObject({ status: 'False', reason: 'UninstallSuccessful' });
    await removeFinalizer();
    await app.gone();
  });

  test('a resource without uninstall-wait is deleted before its objects are gone', async () => {
    const { app, removeFinalizer } = await withBlockedObject('hasty', {});
    await app.delete();
    expect((await fixture.get('ConfigMap', app.name)).metadata).toHaveProperty('deletionTimestamp');
    await removeFinalizer();
  });

  test("the reconcile-period annotation overrides the watch's reconcilePeriod", async () => {
    const app = await fixture.apply(
      'brisk',
      {},
      { kind: 'Unwatched', annotations: sdk({ 'reconcile-period': '0.2s' }) },
    );
    await app.ready(1);
    // One repair could come from a reconcile that the install caused, so the test asks for two.
    for (const greeting of ['drifted', 'drifted again']) {
      await fixture.patch('ConfigMap', app.name, { data: { greeting } });
      await until(async () => (await fixture.get('ConfigMap', app.name)).data.greeting === 'hello');
    }
    expect(await app.revisions()).toEqual(['1 deployed']);
  });

  test('an invalid reconcile-period annotation is reported, and the resource can still be deleted', async () => {
    const app = await fixture.apply('unitless', {}, { annotations: sdk({ 'reconcile-period': '30' }) });
    expect(await app.shows('Stalled', 'InvalidAnnotation')).toContain(`${SDK}reconcile-period must be a duration`);
    expect(await app.revisions()).toEqual([]);
    await app.delete();
  });

  test.each([
    ['new', [], [FINALIZER]],
    ['old', [OLD_FINALIZER], [OLD_FINALIZER]],
    ['both', [OLD_FINALIZER, FINALIZER], [OLD_FINALIZER, FINALIZER]],
  ])(
    'the resource "%s", created with the finalizers %j, is uninstalled and loses only the finalizers %j',
    async (name, given, operatorFinalizers) => {
      const app = fixture.resource(name);
      await app.create({}, { finalizers: ['example.test/other', ...given] });
      expect((await app.ready(1)).metadata.finalizers).toEqual(['example.test/other', ...operatorFinalizers]);
      await app.startDeleting();
      await app.waitFor(({ metadata }) => metadata.finalizers.join() === 'example.test/other');
      expect([await app.revisions(), await fixture.get('ConfigMap', name)]).toEqual([[], undefined]);
      await app.patch({ metadata: { finalizers: null } });
    },
  );

  test('objects get the chart label, and owner annotations if they cannot have an owner reference', async () => {
    const elsewhere = await fixture.cluster.namespace();
    const configMap = (metadata) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    const extraObjects = [
      configMap({ name: 'kept', annotations: { 'helm.sh/resource-policy': 'keep' } }),
      configMap({ name: 'abroad', namespace: elsewhere }),
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: fixture.namespace } },
    ];
    const app = await fixture.apply('owner', { extraObjects });
    const { apiVersion, kind, metadata } = await app.ready(1);
    const ownershipOf = ({ metadata: { labels, annotations, ownerReferences } }) => ({
      chart: labels[`${SDK}chart`],
      ownerReferences,
      owner: annotations['operator-sdk/primary-resource'],
      ownerType: annotations['operator-sdk/primary-resource-type'],
    });

    expect(ownershipOf(await fixture.get('ConfigMap', app.name))).toEqual({
      chart: 'workbench',
      ownerReferences: [
        { apiVersion, kind, name: app.name, uid: metadata.uid, controller: true, blockOwnerDeletion: true },
      ],
    });
    const others = [
      await fixture.get('ConfigMap', 'kept'),
      await objectsIn(fixture.cluster, elsewhere).get('ConfigMap', 'abroad'),
      await fixture.get('ClusterRole', fixture.namespace),
    ];
    const annotated = { chart: 'workbench', owner: `${fixture.namespace}/owner`, ownerType: `App.${fixture.group}` };
    expect(others.map(ownershipOf)).toEqual([annotated, annotated, annotated]);
  });
});
