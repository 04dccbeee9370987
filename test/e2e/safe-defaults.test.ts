// What a watch without optional keys protects, and through which paths.
import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  approve,
  claim,
  CLAIM,
  DELETES_CLAIMS,
  liveUid,
  mounting,
  retainedBy,
  secret,
  statefulSet,
} from '../support/data.ts';
import { APPLY_JOB, withRuns } from '../support/operations.ts';
import { afterReconciles, clusterRole, configMap, countOf, objectsIn, project } from '../support/project.ts';
import { cases, tools, until } from '../support/tools.ts';

const only = (...extraObjects) => ({ extraObjects });
const hook = (events, more?) => ({ annotations: { 'helm.sh/hook': events, ...more } });
const drawnSecret = (name, more?) =>
  `{ apiVersion: v1, kind: Secret, metadata: ${JSON.stringify({ name, ...more })}, stringData: { password: p{{ randAlphaNum 16 }} } }`;
const EVERY_DEPLOY = 'pre-install,pre-upgrade';
/** As many charts do, it passes a value to `tpl`. It also has an object of its own in the namespace `shared`. */
const TEMPLATE = `{{ tpl (.Values.text | default "") . }}
{{- with .Values.shared }}
---
{ apiVersion: v1, kind: ConfigMap, metadata: { name: {{ $.Release.Name }}, namespace: {{ . }} } }
{{- end }}`;

describe.for(
  cases(
    [['helm3', {}]],
    [
      ['helm4', {}],
      ['helm4', { serverSideApply: true }],
    ],
  ),
)('under %s with %j', ([helm, watch]) => {
  let fixture;
  let operator;
  let elsewhere;
  const uidOf = (name) => liveUid(fixture, CLAIM, name);
  const passwordOf = async (name) => atob((await fixture.get('Secret', name)).data.password);
  const loseRecords = async ({ name }) => {
    for (const { metadata } of await fixture.list('Secret', `owner=helm,name=${name}`))
      await fixture.delete('Secret', metadata.name);
  };
  /** What does not pass through helm is tested once. */
  const once = test.concurrent.runIf(helm === 'helm3');

  beforeAll(async () => {
    const operations = { restore: { steps: [{ scale: { kind: 'StatefulSet', replicas: 0 } }, APPLY_JOB] } };
    fixture = await withRuns(await project({ App: {}, Other: {}, Allowed: {} }));
    elsewhere = await fixture.cluster.namespace();
    await fixture.writeWatches({
      App: { ...watch, operations, test: true },
      Other: { ...watch, generatedValues: [{ path: 'password', length: 16, encoding: 'hex' }] },
      Allowed: { ...watch, allowNamespaces: [elsewhere], rotatingSecrets: ['password'] },
    });
    await writeFile(path.join(fixture.chart, 'templates/text.yaml'), TEMPLATE);
    await fixture.installRunCrd();
    operator = await fixture.start({ helm: tools[helm] });
    return operator.stop;
  });

  test.concurrent(
    'an edit that would start on other data is held, in one run of helm and with no revision',
    async () => {
      const app = await fixture.apply('moved', only(mounting(statefulSet('moved'))));
      await app.ready(1);
      for (const changed of [
        mounting(statefulSet('renamed')),
        mounting(statefulSet('moved'), { subPath: 'v2' }),
        mounting(statefulSet('moved', { ordinals: { start: 1 } })),
      ]) {
        await app.edit(only(changed));
        await app.shows('Stalled', 'ApprovalRequired', /data-moved-0 out of the release/);
      }
      expect(await app.revisions()).toEqual(['1 deployed']);
      const upgrades = operator.logs.filter(({ name, action }) => name === 'moved' && action === 'upgrade');
      expect(upgrades).toHaveLength(3);
    },
  );

  test.concurrent('a held change is still held when the release record is lost', async () => {
    const app = await fixture.apply('lost', only(statefulSet('lost', DELETES_CLAIMS)));
    await app.ready(1);
    const uid = await uidOf('data-lost-0');
    await app.edit(only(statefulSet('found')));
    await app.shows('Stalled', 'ApprovalRequired');
    await loseRecords(app);
    await app.edit({ greeting: 'checked again' });
    await app.shows('Stalled', 'ApprovalRequired', /data-lost-0/);
    expect([await app.revisions(), await fixture.get('StatefulSet', 'found')]).toEqual([[], undefined]);
    await approve(fixture, app);
    expect(retainedBy(await app.ready(1))).toEqual(['data-lost-0']);
    await until(async () => !(await fixture.get('Pod', 'lost-0')));
    expect(await uidOf('data-lost-0')).toBe(uid);
  });

  test.concurrent('no edit, operation or drift repair scales claims away', async () => {
    const set = (replicas) => only(statefulSet('scaled', { ...DELETES_CLAIMS, replicas }));
    const app = await fixture.apply('scaled', set(2));
    await app.ready(1);
    const uids = () => Promise.all([0, 1].map((ordinal) => uidOf(`data-scaled-${ordinal}`)));
    const before = await uids();
    await (await fixture.run('scaled-restore', 'scaled', 'restore')).reaches('Succeeded');
    expect((await fixture.get('StatefulSet', 'scaled')).spec).toMatchObject({ ...DELETES_CLAIMS, replicas: 2 });
    for (const replicas of [0, undefined]) {
      await app.edit(set(replicas));
      await app.shows('Stalled', 'ApprovalRequired', /retention policy deletes/);
    }
    await app.edit(set(2));
    await fixture.patch('StatefulSet', 'scaled', { spec: { replicas: 3 } });
    await app.shows('Drifted', 'DriftRepairFailed', /whenScaled: Delete/);
    await until(() => fixture.get(CLAIM, 'data-scaled-2'));
    expect(await uids()).toEqual(before);

    await app.edit(set(1));
    await approve(fixture, app);
    await until(async () => !(await fixture.get(CLAIM, 'data-scaled-1')));
  });

  test.concurrent('a claim that is a hook, or becomes one, outlives upgrades, a rollback and a deletion', async () => {
    const spec = (...more) => only(claim('hooked', hook(`${EVERY_DEPLOY},pre-rollback,pre-delete`)), ...more);
    const app = await fixture.apply('hooked', spec(claim('turned')), {
      annotations: { 'deletion-policy': 'keep-data' },
    });
    await app.ready(1);
    const uids = () => Promise.all(['hooked', 'turned'].map(uidOf));
    const before = await uids();
    const turned = claim('turned', hook(EVERY_DEPLOY, { 'helm.sh/hook-delete-policy': 'hook-succeeded' }));
    await app.edit(spec(turned));
    await app.ready(2);
    await app.edit({ port: 99999, hooks: { 'post-upgrade': 'Succeed' } });
    await app.event('RolledBack');
    await app.delete();
    await app.create(spec(turned));
    await app.ready(1);
    expect(await uids()).toEqual(before);
  });

  test.concurrent('a deleted claim is not made again until that is approved, each time', async () => {
    const app = await fixture.apply('missing', { claim: true });
    await app.ready(1);
    await fixture.delete(CLAIM, 'missing');
    await app.shows('Stalled', 'DataMissing', /PersistentVolumeClaim missing has been deleted/);
    await app.edit({ greeting: 'hi' });
    await app.waitFor(({ status }) => status.deployedRelease.revision === 2);
    await app.shows('Ready', 'DataMissing');
    expect(await fixture.get(CLAIM, 'missing')).toBeUndefined();
    await approve(fixture, app, 'DataMissing');
    await app.ready(2);
    await fixture.delete(CLAIM, 'missing');
    await app.shows('Stalled', 'DataMissing');
    await loseRecords(app);
    await app.waitFor(({ status }) => status.deployedRelease.revision === 1);
    await app.shows('Stalled', 'DataMissing');
    expect(await fixture.get(CLAIM, 'missing')).toBeUndefined();
  });

  test.concurrent('objects are created with their owner, and data and its Secret without', async () => {
    const app = await fixture.apply('collected', { claim: true, password: 'only-for-a-test' });
    await app.ready(1);
    const ownersOf = async (kind) => (await fixture.get(kind, 'collected')).metadata.ownerReferences?.length;
    expect(await Promise.all(['ConfigMap', CLAIM, 'Secret'].map(ownersOf))).toEqual([1, undefined, undefined]);
    expect(operator.logs.filter(({ name, action }) => name === 'collected' && action === 'repair')).toEqual([]);
  });

  test.concurrent('a drawn password stays through an edit, a lost record and a new resource', async () => {
    const spec = { claim: true, random: true };
    const annotations = { 'deletion-policy': 'keep-data' };
    const app = await fixture.apply('drawn', spec, { annotations });
    await app.ready(1);
    const password = await passwordOf('drawn');
    await app.edit({ greeting: 'hi' });
    const message = await app.shows('Stalled', 'SecretWouldChange', /draw drawn\/password anew/);
    expect(message).not.toContain(password);
    await loseRecords(app);
    await app.edit({ greeting: 'again' });
    await app.shows('Stalled', 'SecretWouldChange');
    await app.delete();
    await fixture.apply('drawn', spec, { annotations });
    await app.shows('Stalled', 'SecretWouldChange');
    expect(await passwordOf('drawn')).toBe(password);
    // The certificate beside it is drawn anew too, which holds nothing.
    await app.edit({ password });
    await app.ready(1);
  });

  test.concurrent(
    "a hook's drawn password is held too, and one in rotatingSecrets or without data is not",
    async () => {
      const text = (name, annotations = {}) =>
        JSON.stringify({ ...secret(name, { password: '{{ randAlphaNum 12 }}' }), metadata: { name, annotations } });
      const apps = [
        await fixture.apply('hook-drawn', { claim: true, text: text('hook-drawn', hook(EVERY_DEPLOY).annotations) }),
        await fixture.apply('rotating', { claim: true, text: text('rotating') }, { kind: 'Allowed' }),
        await fixture.apply('stateless', { text: text('stateless') }),
      ];
      await Promise.all(apps.map((app) => app.ready(1).then(() => app.edit({ greeting: 'hi' }))));
      await Promise.all([apps[0].shows('Stalled', 'SecretWouldChange'), apps[1].ready(2), apps[2].ready(2)]);
    },
  );

  once('a drawn password outlasts the time in which its Secret is not in the release', async () => {
    const app = await fixture.apply('away', { claim: true, text: drawnSecret('away') });
    await app.ready(1);
    const password = await passwordOf('away');
    await app.edit({ text: '' });
    expect(retainedBy(await app.ready(2))).toEqual(['away']);
    await app.edit({ text: drawnSecret('away') });
    await app.shows('Stalled', 'SecretWouldChange');
    expect(await passwordOf('away')).toBe(password);
  });

  once('a drawn password is held under another key, also after a revision without it', async () => {
    const withKey = (key) => ({ text: drawnSecret('rekeyed').replace('password', key) });
    const app = await fixture.apply('rekeyed', { claim: true, ...withKey('old') });
    await app.ready(1);
    await app.edit(withKey('new'));
    await app.shows('Stalled', 'SecretWouldChange', /rekeyed\/new/);
    await app.edit({ text: JSON.stringify(secret('rekeyed', {})) });
    await app.ready(2);
    await app.edit(withKey('old'));
    await app.shows('Stalled', 'SecretWouldChange', /rekeyed\/old/);
  });

  once('a resource that is created again is held if it would leave its kept claims for new ones', async () => {
    const app = await fixture.apply('again', only(statefulSet('before')));
    await app.ready(1);
    await app.delete();
    await app.create(only(statefulSet('after')));
    await app.shows('Stalled', 'ApprovalRequired', /data-before-0/);
    await approve(fixture, app);
    await app.ready(1);
    await app.delete();
    await app.create(only(statefulSet('after')));
    await app.ready(1);
  });

  once('an error does not show a Secret that the chart has looked up', async () => {
    await fixture.create('Secret', secret('looked-up', { key: 'only-for-a-test' }));
    const text = '{{ fail ((lookup "v1" "Secret" .Release.Namespace "looked-up").data.key | b64dec) }}';
    expect(await (await fixture.apply('looking', { text })).shows('ReleaseFailed', 'InstallError')).toMatch(
      /: \*\*\*$/,
    );
  });

  once('a password may be drawn again while no data exists, but not if its hook has been lost', async () => {
    const app = await fixture.apply('early', { text: drawnSecret('early') });
    await app.ready(1);
    await app.edit({ claim: true });
    await app.ready(2);

    const hooked = await fixture.apply('lost-hook', {
      claim: true,
      text: drawnSecret('lost-hook', hook(EVERY_DEPLOY)),
    });
    await hooked.ready(1);
    await fixture.delete('Secret', 'lost-hook');
    await hooked.edit({ greeting: 'hi' });
    await hooked.shows('Stalled', 'SecretWouldChange', /lost-hook\/password/);
  });

  test.concurrent('the install that rebuilds a lost record holds, expands and retains as an upgrade does', async () => {
    const set = (name, size, replicas) =>
      mounting(statefulSet(name, { ...DELETES_CLAIMS, replicas, template: { size } }));
    const app = await fixture.apply('rebuilt', only(set('stays', '1Gi', 2), set('goes', '1Gi', 1)));
    await app.ready(1);
    const uid = await uidOf('data-goes-0');
    await app.annotate({ paused: 'true' });
    await app.shows('Waiting', 'Paused');
    await loseRecords(app);
    await app.edit(only(set('stays', '2Gi', 1)));
    await app.annotate({ paused: null });
    await app.shows('Stalled', 'ApprovalRequired', /data-stays-1/);
    await approve(fixture, app);
    expect(retainedBy(await app.ready(1))).toEqual(['data-goes-0']);
    expect((await fixture.get(CLAIM, 'data-stays-0')).status.capacity.storage).toBe('2Gi');
    expect([await fixture.get('StatefulSet', 'goes'), await uidOf('data-goes-0')]).toEqual([undefined, uid]);
  });

  test.concurrent('while data stays after a deletion, its Secrets do, and no other kind gets either', async () => {
    const spec = { password: 'only-for-a-test', ...only(statefulSet('left')) };
    const app = await fixture.apply('left', spec);
    await app.ready(1);
    await app.delete();
    const uids = async () => [await uidOf('data-left-0'), await liveUid(fixture, 'Secret', 'left')];
    const before = await uids();
    const other = await fixture.apply('left', spec, { kind: 'Other' });
    await other.shows('Stalled', 'ReleaseConflict', /kept with the data of a App\./);
    await other.delete();
    expect(await uids()).toEqual(before);

    const [, command] = /: kubectl (.*)$/.exec(await app.event('DataKept'));
    await fixture.cluster.kubectl([...command.split(' '), '--wait=false']);
    await until(async () => !(await fixture.get(CLAIM, 'data-left-0')) && !(await fixture.get('Secret', 'left')));
  });

  once('the password of an existing claim stays when its resource is deleted', async () => {
    await fixture.create(CLAIM, claim('existing'));
    const app = await fixture.apply('existing', only(mounting(statefulSet('existing'), { claimName: 'existing' })), {
      kind: 'Other',
    });
    await app.ready(1);
    const password = await passwordOf('existing');
    expect(password).toMatch(/^[0-9a-f]{16}$/);
    await app.delete();
    expect(await Promise.all(['existing', 'existing-generated-values'].map(passwordOf))).toEqual([password, password]);
  });

  test.concurrent('an object that was handed to another release is neither overwritten nor deleted', async () => {
    const app = await fixture.apply('giver', only(secret('handed', { a: 'first' })));
    await app.ready(1);
    await fixture.patch('Secret', 'handed', { metadata: { annotations: { 'meta.helm.sh/release-name': 'taker' } } });
    await app.edit(only(secret('handed', { a: 'second' })));
    await app.ready(2);
    await app.edit(only());
    await app.ready(3);
    await app.delete();
    const { data, metadata } = await fixture.get('Secret', 'handed');
    expect([atob(data.a), metadata.ownerReferences]).toEqual(['first', undefined]);
  });

  test.concurrent("a hook or a test with the name of a neighbour's object is a conflict", async () => {
    const { metadata } = await fixture.create('ConfigMap', configMap('neighbour'));
    const hooked = await fixture.apply('hooking', only(configMap('neighbour', hook(EVERY_DEPLOY))));
    const tested = await fixture.apply('testing', only(configMap('neighbour', hook('test'))));
    await hooked.shows('Stalled', 'ReleaseConflict', /ConfigMap neighbour has the name of one of the chart's hooks/);
    await tested.shows('Ready', 'Unhealthy', /conflict: ConfigMap neighbour/);
    await Promise.all([hooked.delete(), tested.delete()]);
    expect((await fixture.get('ConfigMap', 'neighbour')).metadata).toEqual(metadata);
  });

  once('of two releases whose test has one name, the second is in conflict', async () => {
    const spec = { restartPolicy: 'Never', containers: [{ name: 'test', image: 'example.test/test:1' }] };
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'fixed-test', ...hook('test') }, spec };
    await (await fixture.apply('first-tested', only(pod))).ready(1);
    const uid = await liveUid(fixture, 'Pod', 'fixed-test');
    const second = await fixture.apply('second-tested', only(pod));
    await second.shows('Ready', 'Unhealthy', /conflict: Pod fixed-test belongs to the release .*first-tested/);
    expect(await liveUid(fixture, 'Pod', 'fixed-test')).toBe(uid);
  });

  test.concurrent('a custom object that owns claims is held, and then stays', async () => {
    await fixture.installCrd('Cluster');
    const cluster = { apiVersion: `${fixture.group}/v1`, kind: 'Cluster', metadata: { name: 'pg' } };
    const app = await fixture.apply('custom', only(cluster));
    await app.ready(1);
    const read = () => fixture.resource('pg', { kind: 'Cluster' }).get();
    const { metadata } = await read();
    expect(metadata.ownerReferences).toBeUndefined();
    const ownerReferences = [{ apiVersion: cluster.apiVersion, kind: 'Cluster', name: 'pg', uid: metadata.uid }];
    await fixture.create(CLAIM, claim('pg-1', { ownerReferences }));
    await app.edit(only());
    await approve(fixture, app);
    expect(retainedBy(await app.ready(2))).toEqual(['pg']);
    await app.delete();
    expect((await read()).metadata.uid).toBe(metadata.uid);
  });

  test.concurrent('a spec neither writes nor reads another namespace, unless the watch allows it', async () => {
    const theirs = objectsIn(fixture.cluster, elsewhere);
    await theirs.create('Secret', secret('private', { key: 'not-for-tenants' }));
    const reading = (lookup) => ({
      text: `{ apiVersion: v1, kind: ConfigMap, metadata: { name: seen }, data: { a: {{ ${lookup} | toJson | quote }} } }`,
    });
    const app = await fixture.apply('reaching', {});
    await app.ready(1);
    for (const [spec, message] of [
      [only(configMap('planted', { namespace: elsewhere })), /may not use the namespace .* planted.* allowNamespaces/],
      [
        only(configMap('planted', { namespace: elsewhere, ...hook(EVERY_DEPLOY) })),
        /may not use the namespace .* planted/,
      ],
      [reading(`lookup "v1" "Secret" "${elsewhere}" "private"`), /may not use the namespace \S+ \(secrets private\)/],
      [reading(`lookup "v1" "Secret" "${elsewhere}" ""`), /may not use the namespace \S+ \(secrets\)/],
      [only(clusterRole(`${elsewhere}-role`)), /is cluster-scoped, and comes from the spec/],
    ]) {
      await app.replaceSpec(spec);
      await app.shows('Ready', 'ChangeRefused', message);
    }
    expect([await app.revisions(), await theirs.get('ConfigMap', 'planted')]).toEqual([['1 deployed'], undefined]);

    await app.replaceSpec(reading('lookup "v1" "ServiceAccount" "" ""'));
    await app.ready(2);
    const { items } = JSON.parse((await fixture.get('ConfigMap', 'seen')).data.a);
    expect(items.map(({ metadata }) => metadata.namespace)).toEqual([fixture.namespace]);
    await (
      await fixture.apply('allowed', only(configMap('planted', { namespace: elsewhere })), { kind: 'Allowed' })
    ).ready(1);
  });
});

test.concurrent(
  'a release may use the namespaces that its watch renders into, and keeps those that it has',
  async () => {
    const fixture = await project({ App: {} });
    const [shared, earlier] = [await fixture.cluster.namespace(), await fixture.cluster.namespace()];
    await writeFile(path.join(fixture.chart, 'templates/text.yaml'), TEMPLATE);
    await fixture.writeWatches({ App: { defaultValues: { shared } } });
    const operator = await fixture.start({ args: ['--reconcile-period=1s'] });
    const app = await fixture.apply('app', only(configMap('own', { namespace: earlier })));
    await app.shows('Ready', 'ChangeRefused', new RegExp(earlier));
    await afterReconciles(operator, app);
    expect(await countOf(operator, 'chartwright_actions_total', 'action="install"')).toBe(1);

    await fixture.writeWatches({ App: { defaultValues: { shared }, allowNamespaces: [earlier] } });
    await app.ready(1);
    await fixture.writeWatches({ App: { defaultValues: { shared, greeting: 'again' } } });
    await app.ready(2);
    await operator.stop();
  },
);

test.concurrent('removing the finalizer by hand loses no data', async () => {
  const fixture = await project({ App: {} });
  const operator = await fixture.start();
  const app = await fixture.apply('db', {
    claim: true,
    password: 'only-for-a-test',
    ...only(statefulSet('db', DELETES_CLAIMS)),
  });
  await app.ready(1);
  await operator.stop();
  await app.patch({ metadata: { finalizers: [] } });
  await app.delete();
  // The garbage collector learns of a new kind only every 30 s.
  await until(async () => !(await fixture.get('ConfigMap', 'db')) && !(await fixture.get('Service', 'db')));
  await Promise.all([
    liveUid(fixture, CLAIM, 'db'),
    liveUid(fixture, CLAIM, 'data-db-0'),
    liveUid(fixture, 'Secret', 'db'),
  ]);
});

test.concurrent(
  "Operator SDK's role installs, upgrades and uninstalls, and what needs another right names it",
  async () => {
    const fixture = await project({ App: {} });
    const { cluster, group, namespace } = fixture;
    await fixture.grant('sdk', [
      { apiGroups: [''], resources: ['secrets', 'services', 'configmaps'], verbs: ['*'] },
      { apiGroups: [''], resources: ['events'], verbs: ['create'] },
      { apiGroups: ['apps'], resources: ['statefulsets'], verbs: ['*'] },
      { apiGroups: [group], resources: ['apps', 'apps/status', 'apps/finalizers'], verbs: ['*'] },
    ]);
    await fixture.start({ kubeconfig: await cluster.kubeconfigFor(namespace, 'sdk') });
    const set = (name) => only(mounting(statefulSet(name, DELETES_CLAIMS)));
    const app = await fixture.apply('db', { ...set('db'), password: 'only-for-a-test' });
    await app.ready(1);
    const uid = await liveUid(fixture, CLAIM, 'data-db-0');
    const { data } = await fixture.get('Secret', 'db');
    await app.edit({ greeting: 'hi' });
    await app.ready(2);
    await app.edit(set('renamed'));
    await app.shows('Ready', 'UpgradeError', /cannot list resource "persistentvolumeclaims"/);
    expect(await app.revisions()).toEqual(['1 superseded', '2 deployed']);

    await app.delete();
    expect(await app.event('DataKept')).toContain('may not get customresourcedefinitions');
    await until(async () => !(await fixture.get('StatefulSet', 'db')) && !(await fixture.get('Pod', 'db-0')));
    expect(await app.revisions()).toEqual([]);
    expect(await liveUid(fixture, CLAIM, 'data-db-0')).toBe(uid);
    expect((await fixture.get('Secret', 'db')).data).toEqual(data);
  },
);
