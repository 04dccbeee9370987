import { beforeAll, describe, expect, test } from 'vitest';
import { clusterRole, conditionOf, countOf, objectsIn, project } from '../support/project.ts';
import { eventually, until } from '../support/tools.ts';

describe.concurrent('release names and ownership', () => {
  let fixture;
  beforeAll(async () => {
    fixture = await project({ App: {}, Other: {}, Suffixed: { releaseName: '{name}-db' } });
    await fixture.start();
  });

  test('long resource names get shortened release names, which differ even if the names share a prefix', async () => {
    const apps = await Promise.all(['a', 'b'].map((end) => fixture.apply(`${'long-'.repeat(40)}${end}`)));
    const names = await Promise.all(apps.map(async (app) => (await app.ready(1)).status.deployedRelease.name));
    expect(names.map(({ length }) => length)).toEqual([53, 53]);
    expect(names[0]).not.toBe(names[1]);
    expect(await apps[0].event('Installed')).toContain('revision 1');
    await apps[0].delete();
    expect(await apps[0].revisions(names[0])).toEqual([]);
    expect(await apps[1].revisions(names[1])).toEqual(['1 deployed']);
  });

  test('a release that belongs to a resource of another kind is not changed, adopted or uninstalled', async () => {
    const owner = await fixture.apply('shared', { greeting: 'mine' });
    await owner.ready(1);
    const other = await fixture.apply(
      'shared',
      { greeting: 'stolen' },
      { kind: 'Other', annotations: { adopt: 'true' } },
    );
    expect(await other.shows('Stalled', 'ReleaseConflict')).toContain('belongs to a resource of kind App');
    await (await fixture.apply('shared', {}, { kind: 'Suffixed' })).ready(1);
    await other.delete();
    expect(await owner.revisions()).toEqual(['1 deployed']);
    expect(await owner.revisions('shared-db')).toEqual(['1 deployed']);
    expect((await fixture.get('ConfigMap', 'shared')).data.greeting).toBe('mine');
  });

  test('when two resources ask for the same release at the same moment, exactly one installs it', async () => {
    const contenders = await Promise.all(
      ['App', 'Other'].map((kind) => fixture.apply('raced', { greeting: kind }, { kind })),
    );
    const reasons = () => Promise.all(contenders.map(async (app) => conditionOf(await app.get(), 'Ready')?.reason));
    await eventually(async () => expect((await reasons()).sort()).toEqual(['Healthy', 'ReleaseConflict']));
    const winner = (await reasons()).indexOf('Healthy');
    await contenders[1 - winner].delete();
    expect(await contenders[winner].revisions()).toEqual(['1 deployed']);
    const winningKind = contenders[winner].kind;
    expect((await fixture.get('ConfigMap', 'raced')).data.greeting).toBe(winningKind);
    await contenders[winner].event('Installed');
    const installs = (await fixture.list('Event')).filter(
      ({ involvedObject, reason }) => involvedObject.name === 'raced' && reason === 'Installed',
    );
    expect(installs.map(({ involvedObject }) => involvedObject.kind)).toEqual([winningKind]);
  });

  test('a release that was installed manually is left alone until the adopt annotation is set', async () => {
    await fixture.helm(['install', 'manual', fixture.chart, '--set', 'greeting=manual']);
    const first = await fixture.apply('manual', { greeting: 'ours' });
    expect(await first.shows('Stalled', 'ReleaseConflict')).toContain('chartwright.io/adopt');
    await first.delete();
    expect(await first.revisions()).toEqual(['1 deployed']);

    const second = await fixture.apply('manual', { greeting: 'manual' }, { annotations: { adopt: 'true' } });
    await second.ready(1);
    await second.edit({ greeting: 'ours' });
    await second.ready(2);
    await second.delete();
    expect(await fixture.get('ConfigMap', 'manual')).toBeUndefined();
  });
});

test.concurrent('a release keeps its name when releaseName is edited', async () => {
  const fixture = await project({ App: {} });
  await fixture.start();
  const old = await fixture.apply('old');
  await old.ready(1);
  await fixture.writeWatches({ App: { releaseName: 'x-{name}', defaultValues: { greeting: 'hi' } } });
  expect((await old.ready(2)).status.deployedRelease.name).toBe('old');
  expect((await (await fixture.apply('new')).ready(1)).status.deployedRelease.name).toBe('x-new');
});

test.concurrent(
  'a cluster-scoped resource owns its objects, and the operator waits for a CRD that is installed late',
  async () => {
    const global = { crd: { scope: 'Cluster' } };
    const kinds = { Global: global, Late: { crd: false, dataProtection: 'keep' } };
    const fixture = await project(kinds);
    await fixture.writeWatches({ ...kinds, Global: { ...global, releaseNamespace: fixture.namespace } });
    const operator = await fixture.start();
    expect(operator.output()).toContain(`Waiting for the CRD of Late.${fixture.group}`);

    const app = await fixture.apply('global', { extraObjects: [clusterRole(fixture.namespace)] });
    expect((await app.ready(1)).status.deployedRelease.namespace).toBe(fixture.namespace);
    for (const object of [
      await fixture.get('ClusterRole', fixture.namespace),
      await fixture.get('ConfigMap', 'global'),
    ]) {
      expect(object.metadata.ownerReferences).toMatchObject([{ kind: 'Global', name: 'global' }]);
    }
    const moved = { ...global, releaseNamespace: await fixture.cluster.namespace(), defaultValues: { greeting: 'hi' } };
    await fixture.writeWatches({ ...kinds, Global: moved });
    expect((await app.ready(2)).status.deployedRelease.namespace).toBe(fixture.namespace);
    await app.delete();
    expect(await fixture.get('ClusterRole', fixture.namespace)).toBeUndefined();

    await fixture.installCrd('Late');
    await (await fixture.apply('late', {}, { kind: 'Late' })).ready(1);
    await fixture.delete('CustomResourceDefinition', `lates.${fixture.group}`);
    await until(async () => !(await fixture.get('CustomResourceDefinition', `lates.${fixture.group}`)));
    expect(await fixture.get('ConfigMap', 'late')).toBeUndefined();
    await fixture.installCrd('Late');
    // For a moment, the API server may still take the CRD for the one that was being deleted.
    await (await until(() => fixture.apply('later', {}, { kind: 'Late' }))).ready(1);
  },
);

test.concurrent(
  'operators with disjoint selectors or namespaces split the resources, and a relabelled resource moves over',
  async () => {
    const fixture = await project({ App: { selector: { matchLabels: { shard: 'a' } } } });
    const [second, outside] = await Promise.all([fixture.cluster.namespace(), fixture.cluster.namespace()]);
    const args = ['--reconcile-period', '200ms'];
    const shardA = await fixture.start({ args, env: { WATCH_NAMESPACE: `${fixture.namespace},${second}` } });
    const watchesFile = await fixture.writeWatches({ App: { selector: { matchLabels: { shard: 'b' } } } }, 'b.yaml');
    const shardB = await fixture.start({ watchesFile });

    const ignored = await fixture.apply('ignored', {}, { namespace: outside, labels: { shard: 'a' } });
    const moved = await fixture.apply('moved', {}, { labels: { shard: 'a' } });
    const far = await fixture.apply('far', {}, { namespace: second, labels: { shard: 'a' } });
    const other = await fixture.apply('other', {}, { labels: { shard: 'b' } });
    await Promise.all([moved, far, other].map((app) => app.ready(1)));
    const reconciledNames = ({ logs }) =>
      [...new Set(logs.filter(({ reason }) => reason).map(({ name }) => name))].sort();
    await eventually(() =>
      expect([reconciledNames(shardA), reconciledNames(shardB)]).toEqual([['far', 'moved'], ['other']]),
    );

    await moved.patch({ metadata: { labels: { shard: 'b' } }, spec: { greeting: 'moved' } });
    await moved.ready(2);
    await moved.event('Deselected');
    await eventually(() => expect(reconciledNames(shardB)).toEqual(['moved', 'other']));
    await moved.waitFor(({ metadata }) => metadata.finalizers?.length === 1);
    await moved.delete();
    expect(await moved.revisions()).toEqual([]);

    await far.patch({ metadata: { labels: { shard: null } } });
    await far.event('Deselected');
    await far.delete();
    expect((await objectsIn(fixture.cluster, second).get('ConfigMap', 'far')).metadata.ownerReferences).toBeUndefined();
    expect(await far.revisions()).toEqual(['1 deployed']);
    expect(await ignored.get()).not.toHaveProperty('status');
  },
);

test.concurrent(
  'an operator with a selector caches only its own releases, and still sees their changes at once',
  async () => {
    const fixture = await project({ App: { selector: { matchLabels: { shard: 'a' } } } });
    const args = ['--reconcile-period', '1h'];
    const shardA = await fixture.start({ args });
    const watchesFile = await fixture.writeWatches({ App: { selector: { matchLabels: { shard: 'b' } } } }, 'b.yaml');
    const shardB = await fixture.start({ args, watchesFile });
    const [moved, other] = await Promise.all(
      ['moved', 'other'].map((name) => fixture.apply(name, {}, { labels: { shard: 'a' } })),
    );
    const own = await fixture.apply('own', {}, { labels: { shard: 'b' } });
    await Promise.all([moved, other, own].map((app) => app.ready(1)));
    const cached = (resource) =>
      Promise.all([shardA, shardB].map((shard) => countOf(shard, 'chartwright_cached_objects', `"${resource}"`)));
    await eventually(async () =>
      expect([await cached('configmaps'), await cached('secrets')]).toEqual([
        [2, 1],
        [2, 1],
      ]),
    );

    await moved.patch({ metadata: { labels: { shard: 'b' } } });
    await eventually(async () => expect(await cached('configmaps')).toEqual([1, 2]));
    await fixture.delete('ConfigMap', 'moved');
    await until(() => fixture.get('ConfigMap', 'moved'));
    await fixture.helm(['upgrade', 'moved', fixture.chart, '--set=greeting=manual']);
    await moved.ready(3);
    await fixture.delete('Secret', 'sh.helm.release.v1.own.v1');
    await own.event('RecordLost');
  },
);

test.concurrent(
  'a resource that an edited selector excludes can be deleted without uninstalling its release',
  async () => {
    const fixture = await project({ App: {} });
    await fixture.start();
    const app = await fixture.apply('dropped');
    await app.ready(1);
    await fixture.writeWatches({ App: { selector: { matchLabels: { shard: 'a' } } } });
    await app.event('Deselected');
    await app.delete();
    expect(await app.revisions()).toEqual(['1 deployed']);
  },
);
