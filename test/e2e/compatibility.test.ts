// test/compatibility/README.md describes the fixtures.
import { readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { acceptedFor } from '../compatibility/accepted-differences.ts';
import { FORMATS } from '../compatibility/formats.ts';
import { createInstallation, installCrds } from '../compatibility/installation.ts';
import { eventsIn, metricsIn, missingFrom, statusCommandFields } from '../compatibility/offered.ts';
import { BACKUP, HANGING, ORPHANED, playScenario } from '../compatibility/scenario.ts';
import { named, readState, restoreState, storedStateOf } from '../compatibility/stored-state.ts';
import { sharedCluster } from '../support/cluster.ts';
import { CLAIM, liveUid, retainedBy } from '../support/data.ts';
import { afterReconciles, countOf } from '../support/project.ts';
import { eventually, tempFolder, tools, until } from '../support/tools.ts';

const cluster = sharedCluster();
const NEWEST = FORMATS.at(-1);

/** What a user does next with the stored state. Each entry applies from the format `since` on. */
const NEXT_STEPS = [
  { since: 1, play: editResumeAndRetry },
  { since: 2, play: editReleaseWithData },
  { since: 2, play: takeBackRetained },
  { since: 2, play: approveWithStoredToken },
  { since: 2, play: repeatRunAndUpgrade },
  { since: 2, play: scaleBackFailedRun },
  { since: 2, play: callFunctionsAgain },
  { since: 2, play: editOnStoredChart },
];

beforeAll(() => Promise.all(FORMATS.map((format) => installCrds(cluster, format))));

test.concurrent.each(FORMATS)(
  "today's operator opens what the release of $name stored, changes none of it, and goes on from there",
  async (format) => {
    // The operator ID in the records is a digest of the namespace, so the namespace keeps its name.
    const installation = await createInstallation({ cluster, format, namespace: format.name });
    const { resources, runs } = installation;
    installation.publish('1.0.0');
    installation.publish('1.1.0');
    await restoreState(installation);
    await untilSettled(installation);
    const [restored, restoredRuns] = [await resources(), await runs()];
    const before = await identitiesIn(installation);

    const helm = recordingHelm();
    const operator = await installation.start({ helm: helm.binary, args: ['--reconcile-period', '1s'] });
    // A halt is known only once the repository's chart has been fetched.
    await until(async () => (await countOf(operator, 'chartwright_rollout_halted', '"halted-a"')) === 1);
    await afterReconciles(
      operator,
      restored.map(({ kind, metadata }) => ({ kind, ...metadata })),
    );

    expect(helm.changes()).toEqual([]);
    expect(missingFrom(acceptedFor(format, 'actions'), await actionsOf(operator))).toEqual([]);
    expect(installation.requestsTo('values')).toEqual([]);
    expect(await identitiesIn(installation)).toEqual(before);
    expect(statusesOf(await resources())).toMatchObject(statusesOf(restored));
    expect(await runs()).toEqual(restoredRuns);

    await Promise.all(NEXT_STEPS.filter(({ since }) => since <= format.number).map(({ play }) => play(installation)));
    expect(helm.changes()).toContain('upgrade');
    await operator.stop();
  },
);

// The newest scenario has the states of all earlier ones, so it is played once and compared with every format.
test.concurrent(
  "the same steps give each release's labels, status, events and metrics under today's operator",
  async () => {
    const installation = await createInstallation({ cluster, format: NEWEST, namespace: `${NEWEST.name}-again` });
    const operator = await playScenario(installation);

    const stored = new Map(FORMATS.map((format) => [format, storedStateOf(format)]));
    const resources = await eventually(async () => {
      const state = await readState(installation);
      for (const format of FORMATS) expectSameState(state, stored.get(format), format);
      return state.resources;
    });

    const offered = (name) => FORMATS.flatMap((format) => format.read(`offered/${name}.yaml`));
    expect(missingFrom(metricsIn(await operator.metrics()), offered('metrics'))).toEqual([]);
    expect(missingFrom(await statusCommandFields(installation), offered('status-command'))).toEqual([]);
    await eventually(async () => expect(missingFrom(await eventsIn(installation), offered('events'))).toEqual([]));

    // The scenario has used every released annotation, so the only unknown one must be the misspelt one.
    const used = resources.flatMap(({ metadata }) => Object.keys(metadata.annotations ?? {}));
    const released = offered('names').flatMap(({ annotations }) => annotations.map((name) => `chartwright.io/${name}`));
    expect(missingFrom(used, released)).toEqual([]);
    await installation.resource('Site', 'healthy').annotate({ pasued: 'true' });
    await eventually(async () => {
      const unknown = (await installation.list('Event')).filter(({ reason }) => reason === 'UnknownAnnotation');
      expect(unknown.map(({ message }) => message)).toEqual([expect.stringContaining('chartwright.io/pasued')]);
    });
    await operator.stop();
  },
);

async function editResumeAndRetry(installation) {
  const { resource, create, get, list, patch } = installation;
  const site = (name) => resource('Site', name);
  await site('healthy').edit({ greeting: 'again' });
  await patch('ConfigMap', 'shared', { data: { 'values.yaml': 'echo: { shared: 8 }\n' } });
  await site('paused').annotate({ paused: null });
  await site('held').annotate({ 'rollback-to': null });
  await site(ORPHANED).create({});
  await site('rollback-failed').delete();
  await create('ConfigMap', { metadata: { name: 'go-ahead' } });
  await site('failed').annotate({ retry: 'second' });
  await resource('HaltedSite', 'halted-a').annotate({ retry: 'now' });
  await letPodStart(installation, 'rolling-b');

  await Promise.all([
    site('healthy').ready(3),
    site('references').ready(2),
    site('paused').ready(2),
    site('held').ready(4),
    site(ORPHANED).ready(1),
    site('failed').ready(4),
    ...['rolling-a', 'rolling-b', 'rolling-c'].map((name) => resource('RollingSite', name).ready(2)),
    resource('HaltedSite', 'halted-a').ready(4),
    resource('HaltedSite', 'halted-b').ready(2),
  ]);
  expect((await get('ConfigMap', 'healthy')).data).toMatchObject({
    greeting: 'again',
    big: 'int64 9007199254740993',
  });
  expect((await get('ConfigMap', 'paused')).data.greeting).toBe('pending');
  expect(await list('Secret', 'owner=helm,name=rollback-failed')).toEqual([]);
}

async function editReleaseWithData(installation) {
  const site = installation.resource('PlainSite', 'plain');
  const objects = [
    [CLAIM, 'plain-first'],
    [CLAIM, 'data-plain-db-0'],
    ['Secret', 'plain-first'],
    ['Pod', 'plain-db-0'],
  ];
  const uids = () => Promise.all(objects.map(([kind, name]) => liveUid(installation, kind, name)));
  const before = await uids();
  await site.edit({ greeting: 'again' });
  await site.ready(2);
  expect(await uids()).toEqual(before);
}

async function takeBackRetained(installation) {
  const { resource, get, format } = installation;
  const site = resource('DataSite', 'retaining');
  const uids = () => Promise.all([CLAIM, 'Secret'].map((kind) => liveUid(installation, kind, 'retaining-first')));
  const before = await uids();
  await site.edit({ volume: 'first' });
  await site.ready(3);
  expect(await uids()).toEqual(before);
  expect(retainedBy(await site.get())).toEqual(['retaining-second', 'retaining-second']);
  const generated = named(storedStateOf(format).objects, 'retaining-generated-values').data['volume.password'];
  expect((await get('Secret', 'retaining-first')).data).toEqual({ password: generated });
}

async function approveWithStoredToken({ resource }) {
  const site = resource('GuardedSite', 'unapproved');
  // The test has just seen that this is still the token that was restored.
  await site.annotate({ approve: (await site.get()).status.pendingApproval.token });
  await site.ready(2);
  expect(retainedBy(await site.get())).toEqual(['unapproved-first', 'unapproved-first']);
}

async function repeatRunAndUpgrade({ resource, run, runs }) {
  await run('manual-backup').delete();
  await run('manual-backup').create(BACKUP);
  await run('manual-backup').endsWith('AlreadyRun');

  const site = resource('OperatedSite', 'backed-up');
  await site.edit({ greeting: 'again' });
  await site.ready(2);
  const own = (await runs()).filter(({ metadata }) => metadata.name.startsWith('backed-up-'));
  expect(own.map(summaryOfRun).sort()).toEqual([
    'backed-up backup after install: Succeeded',
    'backed-up backup before upgrade: Succeeded',
  ]);
}

async function scaleBackFailedRun({ resource, run, get }) {
  expect((await get('Deployment', 'stayed-down')).spec.replicas).toBe(0);
  await run('failed-restore').delete();
  // The finalizer has held the run until now.
  expect((await get('Deployment', 'stayed-down')).spec.replicas).toBe(1);
  await resource('OperatedSite', 'stayed-down').ready(1);
}

async function callFunctionsAgain({ resource, requestsTo, get }) {
  const site = resource('ComputedSite', 'computed');
  await site.edit({ echo: { edited: true } });
  await site.ready(2);
  expect((await get('ConfigMap', 'computed')).data).toMatchObject({ greeting: 'computed', count: 'int64 3' });
  // The first call of each function can have got its `previous` only from the stored Secret.
  expect(requestsTo('values')).toMatchObject([{ previous: { state: 'of values' } }]);
  await eventually(() => expect(requestsTo('status')[0]).toMatchObject({ previous: { state: 'of status' } }));
}

/** The watch has only version 1.1.0 of its chart, values and patch. Version 1.0.0 of each must come from the Secrets. */
async function editOnStoredChart(installation) {
  const { resource, get } = installation;
  const site = resource('StagedSite', 'staged-b');
  const { data } = await get('ConfigMap', 'staged-b');
  expect(data).toMatchObject({ greeting: 'from 1.0.0', patched: 'in 1.0.0', big: 'int64 9007199254740995' });
  await site.edit({ echo: { edited: true } });
  await site.shows('Waiting', 'RolloutWaiting', 2);
  expect((await site.get()).status.deployedRelease.chartVersion).toBe('1.0.0');
  expect((await get('ConfigMap', 'staged-b')).data).toEqual({ ...data, edited: 'bool true' });

  await letPodStart(installation, 'staged-a');
  await site.ready(3);
  expect((await get('ConfigMap', 'staged-b')).data).toMatchObject({ greeting: 'from 1.1.0', patched: 'in 1.1.0' });
}

async function letPodStart({ list, patch }, release) {
  const [hanging] = await list('Pod', `app=${release}`);
  await patch('Pod', hanging.metadata.name, { metadata: { annotations: { 'sandbox.chartwright.io/outcome': null } } });
}

/** Waits until Kubernetes' controllers have done all that follows from the restored objects. */
function untilSettled({ list }) {
  return eventually(async () => {
    const workloads = [...(await list('Deployment')), ...(await list('StatefulSet'))];
    expect(await list('Pod')).toHaveLength(workloads.reduce((sum, { spec }) => sum + spec.replicas, 0));
    const unavailable = workloads.filter(({ spec, status }) => (status.availableReplicas ?? 0) !== spec.replicas);
    expect(unavailable.map(({ metadata }) => metadata.name)).toEqual(HANGING.filter((name) => named(workloads, name)));
    expect((await list(CLAIM)).filter(({ status }) => status.phase !== 'Bound')).toEqual([]);
  });
}

/** The Helm of today's image, behind a script that notes each command. Helm 3 wrote the stored records. */
function recordingHelm() {
  const folder = tempFolder();
  const [binary, log] = [path.join(folder, 'helm'), path.join(folder, 'commands')];
  writeFileSync(binary, `#!/bin/sh\necho "$@" >> '${log}'\nexec '${tools.helm4}' "$@"\n`, { mode: 0o755 });
  const changes = () => readFileSync(log, 'utf8').match(/(?<=^| )(install|upgrade|rollback|uninstall)(?= )/gm) ?? [];
  return { binary, changes };
}

/** The actions that the operator has counted, each as `KIND ACTION`. */
async function actionsOf(operator) {
  const series = [...(await operator.metrics()).matchAll(/^chartwright_actions_total\{(.*)\} [1-9]/gm)];
  return series.map(([, labels]) => `${/kind="(.*?)"/.exec(labels)[1]} ${/action="(.*?)"/.exec(labels)[1]}`);
}

/** By `KIND NAME`, what changes when a release record or an object is written, or a pod is replaced. */
async function identitiesIn({ list, format }) {
  const stored = storedStateOf(format).objects;
  const patched = acceptedFor(format, 'patchedObjects');
  // The operator may add Secrets of its own.
  const mayBeAdded = ({ metadata: { name, labels } }) =>
    labels?.owner !== 'helm' && labels?.['app.kubernetes.io/managed-by'] !== 'Helm' && !named(stored, name);

  const identities = {};
  for (const kind of ['Secret', 'ConfigMap', CLAIM, 'Deployment', 'StatefulSet', 'Job', 'Pod']) {
    for (const object of await list(kind)) {
      // A watch's stored values make way for those that include its rules, unless a release still keeps them.
      if (kind === 'Secret' && (mayBeAdded(object) || object.metadata.name.startsWith('chartwright-values-'))) continue;
      const key = `${kind} ${object.metadata.name}`;
      identities[key] = identityOf(kind, object, { mayBePatched: patched.includes(key) });
    }
  }
  return identities;
}

function identityOf(kind, { metadata, spec, data }, { mayBePatched }) {
  const { uid, generation, labels, resourceVersion, ownerReferences, deletionTimestamp } = metadata;
  const { 'chartwright.io/rules': rules, 'app.kubernetes.io/managed-by': manager, ...others } = labels ?? {};
  const common = { uid, generation, labels, deletionTimestamp };
  // A release record gets one more label, for the part of its watch revision that it lacks. An empty one counts as absent.
  const nonEmpty = Object.entries(others).filter(([, value]) => value !== '');
  if (labels?.owner === 'helm') return { ...common, labels: Object.fromEntries(nonEmpty), ownerReferences, data };
  if (mayBePatched) return { ...common, labels: others, spec, data };
  // A call of the status function rewrites this Secret, but must leave the other answer as it is.
  if (data?.['answers.json'])
    return { ...common, ownerReferences, values: JSON.parse(atob(data['answers.json'])).values };
  if (['Secret', 'ConfigMap'].includes(kind)) return { ...common, resourceVersion };
  // Kubernetes' controllers write the status of the others, so their resourceVersion says nothing. A claim has no generation.
  return { ...common, ownerReferences, ...(kind === CLAIM && { spec, annotations: metadata.annotations }) };
}

/** Compares what today's operator has stored in the newest scenario with what a release stored for its own kinds. */
function expectSameState(state, released, format) {
  // These differ between two runs: times, the namespace, and digests that cover a UID or the repository's port.
  const times = ['time', 'lastTransitionTime', 'startTime', 'completionTime', 'lastSuccessTime'];
  // A rollout's `target` now covers more of the watch. The test that opens the stored state shows that a halt stays.
  const varying = [...times, 'namespace', 'attempt', 'message', 'token', 'target'];
  const varyingLabels = ['modifiedAt', 'chartwright.io/runner', 'chartwright.io/source'];
  // Each format has its own chart and API group. The test that opens its stored state checks the digests of those.
  if (format !== NEWEST) varyingLabels.push('chartwright.io/chart', 'chartwright.io/owner');

  const ofFormat = ({ metadata }) =>
    format === NEWEST || format.kinds.includes(metadata.labels['chartwright.io/owner-kind']);
  const labels = Object.fromEntries(
    state.records.filter(ofFormat).map(({ metadata }) => [metadata.name, metadata.labels]),
  );
  // The values of the release `retaining` hold a generated password.
  const varyingIn = ({ name }) =>
    name === 'retaining' ? [...varyingLabels, 'chartwright.io/spec', 'chartwright.io/values'] : varyingLabels;
  const releasedLabels = Object.fromEntries(
    released.records.map(({ metadata }) => [metadata.name, withAnyText(metadata.labels, varyingIn(metadata.labels))]),
  );
  expect(Object.keys(labels), format.name).toEqual(Object.keys(releasedLabels));
  expect(labels, format.name).toMatchObject(releasedLabels);

  const statuses = withAnyText(withoutSuffixes(statusesOf(released.resources)), varying);
  expect(withoutSuffixes(statusesOf(state.resources)), format.name).toMatchObject(statuses);

  const runsOf = (runs) => Object.fromEntries(runs.map((run) => [summaryOfRun(run), withoutSuffixes(run.status)]));
  expect(runsOf(state.runs), format.name).toMatchObject(
    withAnyText(runsOf(released.runs), [...varying, 'uid', 'resourceUid']),
  );
}

function summaryOfRun({ metadata, spec, status }) {
  return `${spec.resource} ${spec.operation} ${metadata.annotations['chartwright.io/trigger'] ?? 'by a user'}: ${status.phase}`;
}

/** A copy without the digests of UIDs that are in the names of triggered runs and of their objects. */
function withoutSuffixes(value) {
  return JSON.parse(JSON.stringify(value).replaceAll(/-(backup|script|job)-[0-9a-f]{6,8}\b/g, '-$1-SUFFIX'));
}

/**
 * Each resource's status by its name. Every released condition type is there, as null if the resource does not have it.
 * The messages of conditions are left out, because their wording may change.
 */
function statusesOf(resources) {
  const { conditionTypes } = NEWEST.read('offered/names.yaml');
  const entries = resources.map(({ metadata, status }) => {
    const conditions = Object.fromEntries(conditionTypes.map((type) => [type, null]));
    for (const { message, ...condition } of status.conditions) conditions[condition.type] = condition;
    return [metadata.name, { ...status, conditions }];
  });
  return Object.fromEntries(entries);
}

/** A copy to compare against, in which any text matches the fields with these names, unless they were empty. */
function withAnyText(value, fields) {
  if (Array.isArray(value)) return value.map((item) => withAnyText(item, fields));
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, child]) => [
      key,
      fields.includes(key) && child !== '' ? expect.stringMatching(/./) : withAnyText(child, fields),
    ]),
  );
}
