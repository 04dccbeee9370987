import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { gunzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ignoring } from '../../src/kube/api-error.ts';
import { pathOf } from '../../src/kube/object.ts';
import { LEASES } from '../../src/manager/election/lease.ts';
import { ownCluster } from '../support/cluster.ts';
import { CLAIM, claim, DELETES_CLAIMS, mounting, secret, statefulSet } from '../support/data.ts';
import { APPLY_JOB, JOB_PARAMS, SCALE_DOWN, withRuns } from '../support/operations.ts';
import { conditionOf, configMap, objectsIn, project, WORKBENCH } from '../support/project.ts';
import { eventually, tempFolder, tools, until } from '../support/tools.ts';

const FAULTS = Number(process.env.CHAOS_FAULTS ?? 36);
/** This seed draws every type of fault. */
const SEED = Number(process.env.CHAOS_SEED ?? 518);
const HELM = process.env.CHAOS_HELM ?? 'helm3';
const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];
/**
 * The others have no claims, so their bad changes are not refused up front, and fail in helm. Under the default deletion
 * policy, only a StatefulSet's claims are meant to outlive the resource, so `c` and `d` have no others.
 */
const DATA = {
  a: { keepsData: true, retention: DELETES_CLAIMS, draws: true },
  b: { keepsData: true, retention: {} },
  c: { retention: { persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } }, draws: true },
  d: { retention: {} },
};
const MAX_CONCURRENT = 2;
/** A leader stops this long after it last renewed its Lease, and five seconds before another one may take over. */
const RENEW_DEADLINE_MS = 10_000;
const WEIGHTS = {
  edit: 6,
  'bad edit': 2,
  'rename claims': 2,
  'drop claims': 1,
  'grow claims': 2,
  'scale down': 1,
  'scale up by hand': 1,
  'forget password': 2,
  approve: 3,
  intrude: 3,
  'lose records': 2,
  delete: 3,
  drift: 2,
  run: 4,
  'failing run': 1,
  'cancelled run': 1,
  kill: 5,
  freeze: 2,
  'API server restart': 1,
  rollout: 2,
  'bad rollout': 2,
};
const SCALE_SETS_DOWN = { scale: { kind: 'StatefulSet', replicas: 0 } };
/** No key here changes how data is protected. */
const WATCH = {
  rollout: { maxConcurrent: MAX_CONCURRENT },
  generatedValues: ['password'],
  test: true,
  functions: { values: { command: ['sh', '-c', `cat >/dev/null; echo '{"values":{"computed":true}}'`] } },
  operations: {
    backup: { steps: [APPLY_JOB], before: ['delete'], keep: 1000 },
    restore: { params: JOB_PARAMS, steps: [SCALE_DOWN, APPLY_JOB], keep: 1000 },
    'restore-sets': { params: JOB_PARAMS, steps: [SCALE_DOWN, SCALE_SETS_DOWN, APPLY_JOB], keep: 1000 },
  },
};
const TEMPLATE = `{{- if .Values.draws }}
{ apiVersion: v1, kind: Secret, metadata: { name: {{ .Release.Name }}-drawn }, stringData: { password: {{ .Values.given | default (randAlphaNum 16) | quote }} } }
{{- end }}
---
{ apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: { name: chaos-{{ .Release.Name }} } }
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations: { helm.sh/hook: test }
spec: { restartPolicy: Never, containers: [{ name: test, image: example.test/test:1 }] }
`;
const hook = (events) => ({ annotations: { 'helm.sh/hook': events } });

const faults = fc.sample(
  fc.noBias(
    fc.record({
      type: fc.constantFrom(...Object.entries(WEIGHTS).flatMap(([type, weight]) => Array(weight).fill(type))),
      name: fc.constantFrom(...NAMES),
      // Varies where in the operator's work the next fault lands. The result does not depend on it.
      gap: fc.integer({ min: 0, max: 700 }),
    }),
  ),
  { seed: SEED, numRuns: FAULTS },
);

test(
  `after ${FAULTS} faults (seed ${SEED}) no data is lost, and every release equals its resource`,
  { timeout: 180_000 + FAULTS * 5000 },
  async () => {
    const cluster = await ownCluster();
    const fixture = await withRuns(await project({ App: {} }, { cluster }));
    /** Starts a rollout of the watch's values. A bad one has a Service that the API server refuses. */
    const rollOut = (change, isBad) => {
      const fixedValues = { change, ...(isBad && { port: 99999 }) };
      return fixture.writeWatches({ App: { ...WATCH, fixedValues } });
    };
    await writeFile(path.join(fixture.chart, 'templates/chaos.yaml'), TEMPLATE);
    await rollOut('start', false);
    await fixture.installRunCrd();
    const { namespace } = fixture;
    const election = ['--leader-elect', '--leader-election-id=chaos', `--leader-election-namespace=${namespace}`];
    const options = { helm: tools[HELM], args: election, env: { TMPDIR: tempFolder() } };
    let operator;
    /** Emptying the Lease has the same effect as its expiry, without the wait. */
    async function replaceLeader() {
      const lease = pathOf(LEASES, { namespace, name: 'chaos' });
      await cluster.client.patch(lease, { spec: { holderIdentity: '' } }).catch(ignoring(404));
      operator = await fixture.start(options);
      await until(() => operator.logs.some(({ msg }) => msg === 'leading'));
    }
    await replaceLeader();
    /** A leader exits when it cannot renew its Lease, as while the API server is down. A kubelet would restart it. */
    const restartIfExited = () => operator.running || replaceLeader();
    /** The UID of each claim that was ever seen, and the value of each password of a release with data, by name. */
    const [claims, passwords] = [new Map(), new Map()];
    const storage = Object.fromEntries(
      Object.keys(DATA).map((name) => [name, { suffix: 0, gib: 1, replicas: 2, isDropped: false }]),
    );
    const dataOf = (name, replicas = storage[name]?.replicas) => {
      if (!DATA[name]) return [];
      const [{ keepsData, retention }, { suffix, gib, isDropped }] = [DATA[name], storage[name]];
      const [full, size] = [`${name}-v${suffix}`, `${gib}Gi`];
      const set = (setName, more) => mounting(statefulSet(setName, { ...retention, template: { size }, ...more }));
      const lasting = [
        set(name, { replicas }),
        ...(keepsData ? [claim(`${name}-hook`, hook('pre-install,pre-upgrade'))] : []),
      ];
      return isDropped ? lasting : [...lasting, set(full), ...(keepsData ? [claim(full, { size })] : [])];
    };
    const specOf = (name, greeting, more?) => ({
      greeting,
      port: 80,
      workload: true,
      hooks: { 'pre-upgrade': 'Succeed' },
      draws: DATA[name]?.draws ?? false,
      given: passwords.get(`${name}-drawn`) ?? '',
      extraObjects: dataOf(name),
      ...more,
    });

    async function put(name, spec) {
      const annotations = DATA[name]?.keepsData && { 'deletion-policy': 'keep-data' };
      await ((await fixture.resource(name).edit(spec).catch(ignoring(404))) ??
        fixture.apply(name, spec, { annotations }));
    }

    function editStorage(name, step, change) {
      if (storage[name]) storage[name] = { ...storage[name], isDropped: false, ...change(storage[name]) };
      return put(name, specOf(name, `step ${step}`));
    }

    /** Approves what leaves all data and passwords as they are. */
    async function approveHarmless(name) {
      const { token, deletesClaims, secretKeys } = (await fixture.resource(name).get())?.status?.pendingApproval ?? {};
      if (token && !deletesClaims && !secretKeys)
        await fixture.resource(name).annotate({ approve: token }).catch(ignoring(404));
    }

    const elsewhere = await cluster.namespace();
    await fixture.helm(['install', 'neighbour', WORKBENCH]);
    await fixture.create('ConfigMap', configMap('by-hand'));
    await objectsIn(cluster, elsewhere).create('Secret', secret('private', { key: 'theirs' }));
    const intrusions = [
      configMap('neighbour', hook('pre-install,pre-upgrade')),
      configMap('by-hand', hook('test')),
      configMap('neighbour'),
      {
        ...secret('private', { key: 'ours' }),
        metadata: { name: 'private', namespace: elsewhere, ...hook('pre-upgrade') },
      },
    ];
    const readNeighbours = async () => [
      await fixture.get('ConfigMap', 'neighbour'),
      await fixture.get('ConfigMap', 'by-hand'),
      await objectsIn(cluster, elsewhere).list('Secret'),
    ];
    const neighbours = await readNeighbours();

    async function checkPromises() {
      const live = (await fixture.list(CLAIM)).filter(({ metadata }) => !metadata.deletionTimestamp);
      const uids = new Map(live.map(({ metadata }) => [metadata.name, metadata.uid]));
      for (const [name, uid] of claims) expect(uids.get(name), `the claim ${name}`).toBe(uid);
      for (const [name, uid] of uids) claims.set(name, uid);

      const secrets = (await fixture.list('Secret', 'owner!=helm')).filter(({ data }) => data?.password);
      const values = new Map(secrets.map(({ metadata, data }) => [metadata.name, atob(data.password)]));
      for (const [name, value] of passwords) expect(values.get(name), `the password in ${name}`).toBe(value);
      for (const [name, value] of values) if (claims.has(`data-${name.split('-')[0]}-0`)) passwords.set(name, value);
      expect(await readNeighbours()).toEqual(neighbours);
    }

    const badChangesSeen = new Set();
    async function noteBadChanges() {
      const living = await cluster.client.list(`/apis/${fixture.group}/v1/apps`);
      const records = await fixture.list('Secret', 'owner=helm');
      const stillThere = await cluster.client.list(`/apis/${fixture.group}/v1/apps`);
      // Deleting a failed resource rightly frees its slot.
      const isLiving = (name) =>
        [living, stillThere].every((all) =>
          all.some(({ metadata }) => metadata.name === name && !metadata.deletionTimestamp),
        );
      const upgrades = records.filter(
        ({ metadata: { labels } }) => isLiving(labels.name) && labels['chartwright.io/staged'],
      );
      const byChange = new Map();
      for (const { metadata, data } of upgrades) {
        const { change } = JSON.parse(gunzipSync(Buffer.from(atob(data.release), 'base64'))).config;
        if (change.startsWith('bad')) byChange.set(change, new Set(byChange.get(change)).add(metadata.labels.name));
      }
      for (const [change, names] of byChange) {
        badChangesSeen.add(change);
        expect(names.size, `the releases that got ${change}: ${[...names]}`).toBeLessThanOrEqual(MAX_CONCURRENT);
      }
    }

    const restoreOf = (name) => (DATA[name] ? 'restore-sets' : 'restore');
    const thaws = [];
    const inflict = {
      edit: (name, step) => put(name, specOf(name, `step ${step}`)),
      'bad edit': (name, step) => put(name, specOf(name, `step ${step}`, { port: 99999 })),
      'rename claims': (name, step) => editStorage(name, step, ({ suffix }) => ({ suffix: (suffix + 1) % 3 })),
      'drop claims': (name, step) => editStorage(name, step, () => ({ isDropped: true })),
      'grow claims': (name, step) => editStorage(name, step, ({ gib }) => ({ gib: gib + 1 })),
      'scale down': (name, step) => put(name, specOf(name, `step ${step}`, { extraObjects: dataOf(name, 1) })),
      async 'scale up by hand'(name) {
        // Later edits follow, as a user's would who does not want to lose the new claim.
        if (storage[name]) storage[name].replicas = 3;
        await fixture.patch('StatefulSet', name, { spec: { replicas: 3 } }).catch(ignoring(404));
      },
      'forget password': (name, step) => put(name, specOf(name, `step ${step}`, { given: '' })),
      approve: () => Promise.all(NAMES.map(approveHarmless)),
      intrude: (name, step) =>
        put(
          name,
          specOf(name, `step ${step}`, { extraObjects: [...dataOf(name), intrusions[step % intrusions.length]] }),
        ),
      async 'lose records'(name) {
        // Until status names a revision, nothing else tells which objects the release has.
        if (!(await fixture.resource(name).get())?.status?.deployedRelease) return;
        for (const { metadata } of await fixture.list('Secret', `owner=helm,name=${name}`))
          await fixture.delete('Secret', metadata.name);
      },
      delete: (name) => fixture.resource(name).startDeleting().catch(ignoring(404)),
      drift: (name) => fixture.patch('ConfigMap', name, { data: { greeting: 'drifted' } }).catch(ignoring(404)),
      run: (name, step) => fixture.run(`run-${step}`, name, restoreOf(name)),
      'failing run': (name, step) => fixture.run(`run-${step}`, name, restoreOf(name), { outcome: 'Failed' }),
      async 'cancelled run'(name, step, gap) {
        const run = await fixture.run(`run-${step}`, name, restoreOf(name), { outcome: 'Hang' });
        await delay(gap);
        await run.startDeleting();
      },
      rollout: (_, step) => rollOut(`good ${step}`, false),
      'bad rollout': (_, step) => rollOut(`bad ${step}`, true),
      async kill() {
        await operator.kill();
        await replaceLeader();
      },
      /** The leader and its helm wake up while later faults are under way, and still believe that they lead. */
      async freeze(name, step) {
        const frozen = operator;
        void frozen.signal('SIGSTOP');
        thaws.push(delay(RENEW_DEADLINE_MS).then(() => frozen.signal('SIGCONT')));
        await put(name, specOf(name, `step ${step}`));
        await replaceLeader();
      },
      async 'API server restart'() {
        await cluster.stopApiServer();
        // A garbage collector that has lost its watches may leave the pods of a deleted workload for many minutes.
        await cluster.stopControllers();
        await cluster.startApiServer();
        await cluster.startControllers();
        await eventually(() => cluster.client.list(`/apis/${fixture.group}/v1/apps`));
      },
    };

    for (const name of NAMES) await put(name, specOf(name, 'start'));
    for (const [step, { type, name, gap }] of faults.entries()) {
      await restartIfExited();
      await inflict[type](name, step, gap);
      await delay(gap);
      await checkPromises();
      await noteBadChanges();
    }
    await rollOut('end', false);
    expect(await Promise.all(thaws)).toEqual(thaws.map(() => 1));

    await eventually(
      async () => {
        await restartIfExited();
        await checkPromises();
        // A user corrects each spec, approves what is harmless, and has a backup tried again that failed with its record.
        for (const name of NAMES) {
          const app = fixture.resource(name);
          // An install that was interrupted before its StatefulSet may have bound another claim, and so waits. Its message
          // asks for the present password in the spec.
          const isAsked = (await app.get())?.status?.pendingApproval?.secretKeys && !passwords.has(`${name}-drawn`);
          const drawn = isAsked && (await fixture.get('Secret', `${name}-drawn`));
          if (drawn) passwords.set(`${name}-drawn`, atob(drawn.data.password));
          await app.edit(specOf(name, 'end')).catch(ignoring(404));
          await approveHarmless(name);
          const stalled = conditionOf(await app.get(), 'Stalled');
          if (stalled?.reason === 'OperationFailed')
            await app.annotate({ retry: stalled.lastTransitionTime }).catch(ignoring(404));
        }
        const living = await cluster.client.list(`/apis/${fixture.group}/v1/apps`);
        for (const { metadata, spec, status } of living) {
          const ready = conditionOf({ status }, 'Ready');
          expect(ready, `${metadata.name}: ${ready?.message}`).toMatchObject({
            reason: 'Healthy',
            observedGeneration: metadata.generation,
          });
          expect((await fixture.get('ConfigMap', metadata.name)).data.greeting).toBe(spec.greeting);
          expect(JSON.parse(await fixture.helm(['get', 'values', metadata.name, '-o', 'json']))).toEqual({
            ...spec,
            change: 'end',
            computed: true,
            password: expect.any(String),
          });
          expect(status.rollout).toBeUndefined();
          expect(await fixture.replicasOf(metadata.name)).toBe(1);
          for (const { kind, metadata, spec: wanted } of spec.extraObjects) {
            const { resources } = wanted.volumeClaimTemplates?.[0].spec ?? wanted;
            const live = await fixture.get(CLAIM, kind === CLAIM ? metadata.name : `data-${metadata.name}-0`);
            expect(live.status.capacity, live.metadata.name).toEqual(resources.requests);
          }
          const revisions = await fixture.resource(metadata.name).revisions();
          expect(revisions.filter((revision) => !/superseded|failed/.test(revision))).toEqual([
            `${status.deployedRelease.revision} deployed`,
          ]);
        }
        for (const { metadata, spec, status } of await fixture.runs()) {
          const { reason } = conditionOf({ status }, 'Complete') ?? conditionOf({ status }, 'Failed') ?? {};
          const expected = spec.params?.outcome ? 'StepFailed' : 'Succeeded';
          // A run stays pending until it is looked at again, if its resource was deleted first.
          const isWithoutResource = !status?.startTime && !living.some((app) => app.metadata.name === spec.resource);
          if (isWithoutResource || reason === 'ResourceNotFound') continue;
          // The records were lost before a step began, or while helm was starting.
          if (/of the release no longer exists|has no deployed releases|release: not found/.test(status?.message))
            continue;
          expect(reason, `${metadata.name}: ${status?.message}`).toBe(expected);
          expect(await fixture.list('Job', `chartwright.io/run=${metadata.uid}`), metadata.name).toHaveLength(1);
          expect(await fixture.list('Pod', `run=${metadata.name}`), metadata.name).toHaveLength(1);
        }
        const names = living.map(({ metadata }) => metadata.name);
        const holders = async (kind, selector, nameOf) =>
          [...new Set((await fixture.list(kind, selector)).map(({ metadata }) => nameOf(metadata)))]
            .filter((name) => name !== 'neighbour')
            .sort();
        for (const kind of ['ConfigMap', 'Service', 'Deployment', 'ClusterRole']) {
          expect(
            await holders(kind, 'app.kubernetes.io/managed-by=Helm', ({ name }) => name.replace('chaos-', '')),
            kind,
          ).toEqual(names);
        }
        expect(await holders('Secret', 'owner=helm', ({ labels }) => labels.name)).toEqual(names);
      },
      { timeout: 150_000, interval: 500 },
    ).catch(async (error) => {
      const columns =
        '--output=custom-columns=NAME:metadata.name,UID:metadata.uid,OWNERS:metadata.ownerReferences[*].uid';
      console.error(await cluster.kubectl(['get', '-n', namespace, 'statefulsets,pods,pvc', columns]));
      console.error(await cluster.kubectl(['get', '-n', namespace, 'deployments,statefulsets,pods,pvc,events']));
      throw error;
    });
    await checkPromises();
    expect(Math.min(claims.size, passwords.size)).toBeGreaterThan(0);
    const started = (await fixture.runs()).filter(({ status }) => status.startTime);
    expect(started.length).toBeGreaterThan(0);
    console.info(
      Object.keys(WEIGHTS)
        .map((type) => `${type}: ${faults.filter((fault) => fault.type === type).length}`)
        .join(', '),
      `Claims: ${claims.size}. Passwords: ${passwords.size}. Runs: ${started.length}.`,
      `Bad changes that reached a release: ${badChangesSeen.size}`,
    );
    await operator.stop();
    await cluster.stop();
  },
);
