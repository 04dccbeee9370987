import { expect } from 'vitest';
import { eventually, until } from '../support/tools.ts';

/** Longer than Helm's 53 characters, so the name of its release ends in a digest. */
export const ORPHANED = 'orphaned-with-a-name-that-is-too-long-for-a-helm-release';

/** The releases whose pod does not become ready on the newest chart. */
export const HANGING = ['rolling-b', 'staged-a'];

/** The spec of `unapproved`, which would take its first claim out of the release. */
export const HELD_SPEC = { volume: { name: 'second' } };

/** The spec of the run `manual-backup`. */
export const BACKUP = { resource: 'backed-up', operation: 'backup' };

const PASSWORD_REFERENCE = { valueFrom: { secretKeyRef: { name: 'login', key: 'password' } } };

/** Starts an operator and brings a resource into each of the states that the newest format stores. Returns the operator. */
export async function playScenario(installation) {
  const { namespace, publish, resource, create, list } = installation;
  publish('1.0.0');
  const operator = await installation.start({
    args: ['--leader-elect', '--leader-election-id', 'operator', '--leader-election-namespace', namespace],
  });
  await create('Secret', { metadata: { name: 'login' }, stringData: { password: 'not-a-real-password' } });
  await create('ConfigMap', { metadata: { name: 'shared' }, data: { 'values.yaml': 'echo: { shared: 7 }\n' } });
  await Promise.all([
    ...Object.entries(SITES).map(([name, play]) => play(resource('Site', name))),
    ...[roll, installWithData, retain, holdForApproval, backUp, stayDown, compute].map((play) => play(installation)),
  ]);

  // An upgrade's health check ends a moment after the resource shows Ready.
  await eventually(async () => {
    const pending = await list('Secret', 'status=deployed,chartwright.io/fallback,chartwright.io/fallback!=');
    expect(pending.map(({ metadata }) => metadata.labels.name)).toEqual(HANGING);
  });
  return operator;
}

const SITES = {
  async healthy(site) {
    const echo = { big: 9007199254740993n, small: -1, float: 1.5, text: 'grüße "007"', list: [1, { b: 2, a: 1 }] };
    await site.create({ hook: true, echo: { ...echo, removable: null } });
    await site.ready(1);
    await site.edit({ greeting: 'hi' });
    await site.ready(2);
  },
  async references(site) {
    await site.create(
      { password: PASSWORD_REFERENCE },
      {
        adopt: 'true',
        'chart-version': '1.0.x',
        'deletion-policy': 'uninstall',
        'depends-on': 'Site/healthy',
        'values-from': 'configmap/shared',
      },
    );
    await site.ready(1);
  },
  async paused(site) {
    await site.create({});
    await site.ready(1);
    await site.annotate({ paused: 'true' });
    await site.edit({ greeting: 'pending' });
    await site.shows('Waiting', 'Paused', 1);
  },
  async held(site) {
    await upgradeAndRollBack(site, { greeting: 'second' });
    await site.shows('Waiting', 'HeldAtRevision', 3);
    await site.waitFor(({ status }) => status.conditions.every(({ reason }) => reason !== 'Progressing'), 'its pod');
  },
  async 'rollback-failed'(site) {
    await upgradeAndRollBack(site, { greeting: 'second', immutable: true });
    await site.shows('Stalled', 'RetriesExhausted', 2);
  },
  async failed(site) {
    await site.create({ password: PASSWORD_REFERENCE }, { retry: 'first' });
    await site.ready(1);
    await site.edit({ failsOn: '1.0.0' });
    await site.shows('Stalled', 'RetriesExhausted', 3);
  },
  async [ORPHANED](site) {
    await site.create({}, { 'deletion-policy': 'orphan' });
    await site.ready(1);
    await site.delete();
  },
  async uninstalled(site) {
    await site.create({});
    await site.ready(1);
    await site.delete();
  },
};

async function upgradeAndRollBack(site, change) {
  await site.create({});
  await site.ready(1);
  await site.edit(change);
  await site.ready(2);
  await site.annotate({ 'rollback-to': '1' });
}

/**
 * Rolls out version 1.1.0: from a folder up to a pod that hangs, and from the repository up to a failed release. The
 * watch of StagedSite gets new values and a new patch with it.
 */
async function roll({ resource, publish, get }) {
  const [done, pending, waiting] = ['a', 'b', 'c'].map((letter) => resource('RollingSite', `rolling-${letter}`));
  const [failed, halted] = ['a', 'b'].map((letter) => resource('HaltedSite', `halted-${letter}`));
  const [staged, earlier] = ['a', 'b'].map((letter) => resource('StagedSite', `staged-${letter}`));
  await Promise.all([pending, staged].map((site) => site.create({ hangsOn: '1.1.0' })));
  await failed.create({ failsOn: '1.1.0' });
  await Promise.all([done, waiting, halted, earlier].map((site) => site.create({})));
  await Promise.all([done, pending, waiting, failed, halted, staged, earlier].map((site) => site.ready(1)));

  publish('1.1.0');
  await done.ready(2);
  await pending.shows('Ready', 'Progressing', 2);
  await staged.shows('Ready', 'Progressing', 2);
  for (const name of HANGING) await until(async () => (await get('Deployment', name)).status.replicas === 2);
  await earlier.shows('Waiting', 'RolloutWaiting', 1);
  await waiting.shows('Waiting', 'RolloutWaiting', 1);
  await failed.shows('Stalled', 'RolloutHalted', 3);
  await halted.shows('Waiting', 'RolloutHalted', 1);
}

async function installWithData({ resource }) {
  const site = resource('PlainSite', 'plain');
  await site.create({ volume: { name: 'first' }, statefulSet: true });
  await site.ready(1);
}

async function retain({ resource }) {
  const site = resource('DataSite', 'retaining');
  await site.create({ volume: 'first' });
  await site.ready(1);
  await site.edit({ volume: 'second' });
  await site.ready(2);
}

async function holdForApproval({ resource }) {
  const site = resource('GuardedSite', 'unapproved');
  await site.create({ volume: { name: 'first' } }, { approve: 'of-an-earlier-change' });
  await site.ready(1);
  await site.edit(HELD_SPEC);
  await site.shows('Stalled', 'ApprovalRequired', 1);
}

async function backUp({ resource, run }) {
  const site = resource('OperatedSite', 'backed-up');
  await site.create({}, { window: '0 2 * * 6; 4h; UTC' });
  await showsRun(site, 'backup', { phase: 'Succeeded' });
  await run('manual-backup').create(BACKUP);
  await run('manual-backup').endsWith('Succeeded');
  await showsRun(site, 'backup', { name: 'manual-backup', phase: 'Succeeded' });
}

async function stayDown({ resource, run }) {
  const site = resource('OperatedSite', 'stayed-down');
  await site.create({}, { 'skip-before': 'backup' });
  await showsRun(site, 'backup', { phase: 'Succeeded' });
  await run('failed-restore').create({ resource: 'stayed-down', operation: 'restore', params: { outcome: 'Failed' } });
  await run('failed-restore').endsWith('StepFailed');
  await site.shows('Stalled', 'OperationFailed', 1);
}

function showsRun(site, operation, lastRun) {
  return eventually(async () => expect((await site.get()).status.operations[operation].lastRun).toMatchObject(lastRun));
}

async function compute({ resource }) {
  const site = resource('ComputedSite', 'computed');
  await site.create({});
  await site.ready(1);
  await site.shows('Visited', 'Visited', 1);
}
