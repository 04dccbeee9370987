import { rm } from 'node:fs/promises';
import path from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import {
  approve,
  CLAIM,
  claim,
  DELETES_CLAIMS,
  job,
  liveUid,
  mounting,
  retainedBy,
  secret,
  statefulSet,
} from '../support/data.ts';
import { conditionOf, configMap, KEEP, project } from '../support/project.ts';
import { cases, eventually, tools, until } from '../support/tools.ts';

const WATCHES = {
  App: { dataProtection: 'keep', protectedKinds: ['secret'] },
  Held: {},
  Plain: { dataProtection: 'off' },
  Recreating: { dataProtection: 'keep', recreate: ['Job.batch', 'StatefulSet'] },
  Impatient: { rollbackOnUnhealthy: true, timeout: '4s' },
};
const HELD = { kind: 'Held' };

let fixture;
const uidOf = (name) => liveUid(fixture, CLAIM, name);
const metadataOf = async (name) => (await fixture.get(CLAIM, name)).metadata;
const only = (...extraObjects) => ({ extraObjects });

describe.for(cases(['helm4'], ['helm3']))('under %s', (helm) => {
  beforeAll(async () => {
    fixture = await project(WATCHES);
    const operator = await fixture.start({ helm: tools[helm], env: { WATCH_NAMESPACE: fixture.namespace } });
    return operator.stop;
  });

  test.concurrent(
    'a claim that an upgrade drops stays without an owner, and going back takes it over again',
    async () => {
      const app = await fixture.apply('renamed', only(claim('old')));
      await app.ready(1);
      const uid = await uidOf('old');

      await app.edit(only(claim('new')));
      expect(retainedBy(await app.ready(2))).toEqual(['old']);
      await app.event('Retained', /PersistentVolumeClaim old$/);
      expect(await uidOf('old')).toBe(uid);
      expect((await metadataOf('old')).ownerReferences).toBeUndefined();
      expect((await metadataOf('old')).annotations).toMatchObject(KEEP.annotations);

      await app.edit(only(claim('old')));
      expect(retainedBy(await app.ready(3))).toEqual(['new']);
      const { ownerReferences, annotations } = await metadataOf('old');
      expect([await uidOf('old'), ownerReferences]).toEqual([uid, undefined]);
      expect(Object.keys(annotations).filter((name) => /resource-policy|kept-for/.test(name))).toEqual([]);

      await app.delete();
      await until(async () => !(await fixture.get(CLAIM, 'old')));
      await uidOf('new');
    },
  );

  test.concurrent(
    'a renamed StatefulSet leaves its claims, although its retention policy would delete them',
    async () => {
      const app = await fixture.apply('set', only(statefulSet('single', { ...DELETES_CLAIMS, replicas: 2 })));
      await app.ready(1);
      const uids = [await uidOf('data-single-0'), await uidOf('data-single-1')];
      await app.edit(only(statefulSet('primary', DELETES_CLAIMS)));
      expect(retainedBy(await app.ready(2))).toEqual(['data-single-0', 'data-single-1']);
      await app.event('Retained', /data-single-0/);
      await until(async () => (await fixture.list('Pod', 'set=single')).length === 0);
      expect([await uidOf('data-single-0'), await uidOf('data-single-1')]).toEqual(uids);

      await fixture.delete(CLAIM, 'data-single-1');
      await app.waitFor((resource) => retainedBy(resource).length === 1);
      await app.edit(only(statefulSet('single', DELETES_CLAIMS)));
      expect(retainedBy(await app.ready(3))).toEqual(['data-primary-0']);
    },
  );

  test.concurrent('a dropped Secret is retained if the release has data, and deleted otherwise', async () => {
    const objects = (name) => [claim(name), secret(name, { password: 'only-for-a-test' })];
    const app = await fixture.apply('paired', only(secret('paired-alone', {})), {
      kind: 'Recreating',
    });
    await app.ready(1);
    await app.edit(only(...objects('paired-a')));
    await app.ready(2);
    const uid = await liveUid(fixture, 'Secret', 'paired-a');
    expect(await fixture.get('Secret', 'paired-alone')).toBeUndefined();
    await app.edit(only(...objects('paired-b')));
    expect((await app.ready(3)).status.retained.map(({ kind }) => kind)).toEqual([CLAIM, 'Secret']);
    await app.edit(only(...objects('paired-a')));
    expect(retainedBy(await app.ready(4))).toEqual(['paired-b', 'paired-b']);
    expect(await liveUid(fixture, 'Secret', 'paired-a')).toBe(uid);
  });

  test.concurrent('a rollback keeps the claim that the failed upgrade made', async () => {
    const app = await fixture.apply('rolled-back', {}, { kind: 'Impatient' });
    await app.ready(1);
    await app.edit({ ...only(claim('short-lived')), workload: true, image: 'example.test/app:missing' });
    await app.event('RolledBack');
    await app.waitFor((resource) => retainedBy(resource)?.includes('short-lived'));
    await uidOf('short-lived');
  });

  test.concurrent('a held change applies nothing, and its approval is for that one change', async () => {
    const app = await fixture.apply('held', { ...only(statefulSet('held-a')), greeting: 'before' }, HELD);
    await app.ready(1);
    const uid = await uidOf('data-held-a-0');
    await app.edit({ ...only(statefulSet('held-b')), greeting: 'after' });
    await app.shows('Ready', 'ApprovalRequired', /PersistentVolumeClaim data-held-a-0 out of the release/);
    expect(await app.revisions()).toEqual(['1 deployed']);
    expect((await fixture.get('ConfigMap', 'held')).data.greeting).toBe('before');

    const first = await approve(fixture, app);
    expect(first.pendingApproval.objects).toMatchObject([{ kind: CLAIM, name: 'data-held-a-0' }]);
    expect((await app.ready(2)).status.pendingApproval).toBeUndefined();

    await app.edit({ ...only(statefulSet('held-a')), greeting: 'before' });
    await approve(fixture, app);
    await app.ready(3);
    expect(await uidOf('data-held-a-0')).toBe(uid);

    await app.annotate({ approve: first.pendingApproval.token });
    await app.edit({ ...only(statefulSet('held-b')), greeting: 'after' });
    await app.shows('Stalled', 'ApprovalRequired');
    await app.edit(only(statefulSet('held-a')));
    await app.ready(4);
  });
});

describe('with either helm', () => {
  let operator;
  beforeAll(async () => {
    fixture = await project(WATCHES);
    operator = await fixture.start();
  });

  test.concurrent('protectedKinds are retained too, and status forgets an object that a user deletes', async () => {
    const app = await fixture.apply('secretive', { password: 'only-for-a-test', ...only(configMap('unprotected')) });
    await app.ready(1);
    await app.edit({ password: '', ...only() });
    expect((await app.ready(2)).status.retained).toMatchObject([{ kind: 'Secret', name: 'secretive' }]);
    expect(await fixture.get('ConfigMap', 'unprotected')).toBeUndefined();
    await fixture.delete('Secret', 'secretive');
    await app.waitFor(({ status }) => !status.retained);
  });

  test.concurrent("a chart's own keep policy stays on a claim, also if the chart adds it in an upgrade", async () => {
    const app = await fixture.apply('own-policy', only(claim('own-policy')));
    await app.ready(1);
    await app.edit(only(claim('own-policy', KEEP)));
    await app.ready(2);
    await app.delete();
    expect((await metadataOf('own-policy')).annotations).toMatchObject(KEEP.annotations);
    await uidOf('own-policy');
  });

  test.concurrent('with dataProtection off, an upgrade deletes a claim as Helm does', async () => {
    const app = await fixture.apply('plain', { claim: true }, { kind: 'Plain' });
    await app.ready(1);
    await app.edit({ claim: false });
    expect(retainedBy(await app.ready(2))).toBeUndefined();
    await until(async () => !(await fixture.get(CLAIM, 'plain')));
  });

  test.concurrent('a failed install leaves a claim that was restored in the same second', async () => {
    const labels = { 'app.kubernetes.io/managed-by': 'Helm' };
    const annotations = {
      'meta.helm.sh/release-name': 'restored',
      'meta.helm.sh/release-namespace': fixture.namespace,
    };
    const { metadata } = await fixture.create(CLAIM, claim('restored', { labels, annotations }));
    const app = await fixture.apply('restored', { claim: true, port: 99999 });
    await app.shows('Stalled', 'RetriesExhausted');
    await app.edit({ port: 80 });
    expect(retainedBy(await app.ready())).toBeUndefined();
    expect(await uidOf('restored')).toBe(metadata.uid);
  });

  test.concurrent('a failed install retains the claim that it made, also through a deletion', async () => {
    const app = await fixture.apply('stillborn', { claim: true, hooks: { 'post-install': 'Failed' } });
    await app.waitFor((resource) => resource.status && retainedBy(resource)?.includes('stillborn'));
    await app.delete();
    await uidOf('stillborn');
  });

  test.concurrent('rollback-to and a scale-down that deletes claims are held too', async () => {
    const app = await fixture.apply('scaled', {}, HELD);
    await app.ready(1);
    await app.edit(only(statefulSet('scaled', { ...DELETES_CLAIMS, replicas: 2 })));
    await app.ready(2);
    await app.edit(only(statefulSet('scaled', DELETES_CLAIMS)));
    await app.shows('Stalled', 'ApprovalRequired', /data-scaled-1 out .* retention policy deletes/);
    await app.annotate({ 'rollback-to': '1' });
    await app.shows('Stalled', 'ApprovalRequired', /data-scaled-0, PersistentVolumeClaim data-scaled-1 out/);
    await approve(fixture, app);
    await app.shows('Waiting', 'HeldAtRevision');
    expect(retainedBy(await app.get())).toEqual(['data-scaled-0', 'data-scaled-1']);
  });

  test.concurrent('mounting another claim is held if the first one exists, and the dropped Secret stays', async () => {
    const using = (claimName) => only(mounting(statefulSet('mounting'), { claimName }));
    for (const name of ['existing-a', 'existing-b']) await fixture.create(CLAIM, claim(name));
    const app = await fixture.apply('mounting', using('mistyped'), HELD);
    await app.waitFor(({ status }) => status?.deployedRelease);
    await app.edit({ ...using('existing-a'), password: 'only-for-a-test' });
    await app.waitFor(({ status }) => status.deployedRelease.revision === 2);
    await app.edit({ ...using('existing-b'), password: null });
    const { objects } = (await approve(fixture, app)).pendingApproval;
    expect(objects).toMatchObject([{ kind: 'Secret' }, { name: 'existing-a' }]);
    await app.waitFor((resource) => retainedBy(resource)?.includes('mounting'));
    await app.event('ClaimsUnmounted', /PersistentVolumeClaim existing-a$/);
  });

  test.concurrent(
    'a Secret stays with its claim if the resource is paused during the upgrade that drops both, and then deleted',
    async () => {
      const objects = (name) => only(claim(name), secret(name, { password: 'only-for-a-test' }));
      const app = await fixture.apply('hasty', objects('hasty-a'), { kind: 'Recreating' });
      await app.ready(1);
      await app.edit({ ...objects('hasty-b'), hooks: { 'pre-upgrade': 'Succeed' } });
      await until(async () => (await app.revisions()).length === 2);
      await app.annotate({ paused: 'true' });
      await until(async () => (await app.revisions()).includes('2 deployed'));
      await app.shows('Waiting', 'Paused');
      await app.delete();
      await uidOf('hasty-a');
      await liveUid(fixture, 'Secret', 'hasty-a');
    },
  );

  test.concurrent.for([
    ['shrunk', [claim('shrunk', { size: '500Mi' })], /PersistentVolumeClaim shrunk cannot shrink from 1Gi to 500Mi/],
    [
      'reclassed',
      [claim('reclassed', { storageClassName: 'other' })],
      /change to spec of PersistentVolumeClaim reclassed\. P/,
    ],
    ['invalid', [claim('invalid'), configMap('Not_Valid')], /"Not_Valid" is invalid/],
  ])('a release with a claim that is %s is refused with nothing applied', async ([name, extraObjects, message]) => {
    const app = await fixture.apply(name, only(claim(name)));
    await app.ready(1);
    await app.edit({ extraObjects, greeting: 'changed' });
    await app.shows('Ready', 'ChangeRefused', message);
    await app.shows('Stalled', 'RetriesExhausted');
    expect(await app.revisions()).toEqual(['1 deployed']);
    expect((await fixture.get('ConfigMap', name)).data.greeting).toBe('hello');
    await app.edit(only(claim(name)));
    await app.ready(2);
  });

  test.concurrent('a change to an immutable field names the field and the key recreate', async () => {
    const app = await fixture.apply('immutable', only(job('immutable', 'example.test/job:1')));
    await app.ready(1);
    await app.edit(only(job('immutable', 'example.test/job:2')));
    await app.shows('Stalled', 'RetriesExhausted', /spec\.template of Job immutable.*add Job to `recreate`/);
  });

  test.concurrent('recreate replaces an object only if an immutable field changes, and keeps its claims', async () => {
    const objects = (image, more) =>
      only(job('recreated', image), statefulSet('recreated', { ...DELETES_CLAIMS, ...more }));
    const app = await fixture.apply('recreated', objects('example.test/job:1'), { kind: 'Recreating' });
    await app.ready(1);
    const uids = () =>
      Promise.all([
        liveUid(fixture, 'Job', 'recreated'),
        liveUid(fixture, 'StatefulSet', 'recreated'),
        uidOf('data-recreated-0'),
      ]);
    const [jobUid, setUid, claimUid] = await uids();
    await app.edit(objects('example.test/job:2', { image: 'example.test/db:2' }));
    await app.ready(2);
    expect(await uids()).toEqual([expect.not.stringContaining(jobUid), setUid, claimUid]);
    await app.edit(objects('example.test/job:2', { serviceName: 'other' }));
    await app.ready(3);
    expect(await uids()).toEqual([expect.any(String), expect.not.stringContaining(setUid), claimUid]);
    await app.event('Recreated', /StatefulSet recreated/);
  });

  test.concurrent(
    'adopting the release of another chart is refused unless the annotation names that chart',
    async () => {
      await fixture.helm(['install', 'wiki', 'helm-charts/database']);
      const app = await fixture.apply('wiki', {}, { annotations: { adopt: 'true' } });
      await app.shows('Stalled', 'ReleaseConflict', /chart database, but this kind installs workbench/);
      await app.delete();
      expect(await app.revisions()).toEqual(['1 deployed']);
      await fixture.apply('wiki', {}, { annotations: { adopt: 'Database' } });
      await app.approve();
      expect(retainedBy(await app.ready(2))).toContain('data-wiki-0');
    },
  );

  test('a local chart that has lost its templates changes no release, also after a restart', async () => {
    const own = await project({ App: {} });
    const first = await own.start();
    const app = await own.apply('emptied', {});
    await app.ready(1);
    await rm(path.join(own.chart, 'templates'), { recursive: true });
    await until(() => first.output().includes('it has lost all its templates'));
    await app.edit({ greeting: 'hi' });
    await app.ready(2);
    await first.stop();
    await own.start();
    await app.shows('Ready', 'ChangeRefused', /lost all its templates/);
    expect((await own.get('ConfigMap', 'emptied')).data.greeting).toBe('hi');
  });

  test('a held release blocks its wave, and is still held after a restart', async () => {
    const rollout = { waves: [{ matchLabels: { tier: 'canary' } }] };
    const publish = (claim) =>
      fixture.writeWatches({ Held: { dataProtection: 'hold', rollout, defaultValues: { claim } } });
    await operator.stop();
    fixture = await project({ Held: {} });
    await publish(true);
    const first = await fixture.start();
    const canary = await fixture.apply('canary', {}, { labels: { tier: 'canary' } });
    const other = await fixture.apply('other', {});
    await Promise.all([canary.ready(1), other.ready(1)]);
    await publish(false);
    await other.shows('Waiting', 'RolloutWaiting', /canary, which cannot be upgraded \(ApprovalRequired\)/);

    await first.kill();
    await fixture.start();
    await other.edit({ greeting: 'hi' });
    await eventually(async () => expect(await other.revisions()).toEqual(['1 superseded', '2 deployed']));
    expect(await canary.revisions()).toEqual(['1 deployed']);
    await approve(fixture, canary);
    await canary.ready(2);
    expect(conditionOf(await other.waitFor(({ status }) => status.pendingApproval), 'Ready').status).toBe('False');
  });
});
