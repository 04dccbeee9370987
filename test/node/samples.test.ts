// The sample operator as config/default deploys it, with a database and a site. Each test continues from the one before
// it, because starting an operator or a database takes about a minute under emulation.
import type { V1Pod } from '@kubernetes/client-node';
import { beforeAll, expect, test } from 'vitest';
import { duringUpgrade } from './support/blocked-upgrade.ts';
import { eventually, settings } from './support/cluster.ts';
import { allowMetrics, metricsAs } from './support/metrics.ts';
import { Namespace } from './support/namespace.ts';
import { Operator } from './support/operator.ts';
import { Project } from './support/project.ts';
import {
  createDatabase,
  createSite,
  DATABASE,
  DATABASE_POD,
  DATABASE_RELEASE,
  installWordPress,
  postTitles,
  query,
  SITE,
  SITE_RELEASE,
  untilDatabaseAnswers,
} from './support/samples.ts';

const TITLES = ['First row', 'Second row', 'Third row'];

let project: Project;
let operator: Operator;
let namespace: Namespace;

beforeAll(async () => {
  project = await Project.sample();
  operator = await Operator.deploy(project, { image: settings.images.helm3, replicas: 2 });
  namespace = await Namespace.create();
  await createSite(namespace);
  await createDatabase(namespace);
});

async function expectRowsKept(): Promise<void> {
  await untilDatabaseAnswers(namespace);
  expect(await query(namespace, 'SELECT post_title FROM wp_posts ORDER BY post_title')).toEqual(TITLES);
  await eventually(async () => expect(await postTitles(namespace)).toEqual(TITLES));
}

async function databasePod(): Promise<V1Pod> {
  return namespace.get<V1Pod>(DATABASE_POD);
}

/** Changes the database's spec, and waits until it is Ready after exactly one more revision. */
async function upgradeDatabase(spec: object): Promise<void> {
  const { length } = await namespace.revisions(DATABASE_RELEASE);
  await namespace.patch(DATABASE, { spec });
  await namespace.ready(DATABASE, length + 1);
}

/** Returns the name and the resourceVersion of the site's objects, pods and release records. */
async function siteObjects(): Promise<string[]> {
  const objects = await namespace.list('secrets,services,deployments,pods', 'app.kubernetes.io/name=wordpress');
  const records = await namespace.list('secrets', `owner=helm,name=${SITE_RELEASE}`);
  return [...objects, ...records].map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
}

test('the operator runs under restricted Pod Security, as user 1001, on a read-only root, with probes', async () => {
  const unrestricted = ['run', 'unrestricted', `--image=${settings.images.helm3}`, '--dry-run=server'];
  await expect(operator.namespace.kubectl(unrestricted)).rejects.toThrow('violates PodSecurity "restricted');
  const status = await operator.execInLeader('cat', '/proc/1/status');
  expect(status).toMatch(/^Uid:\t1001\t/m);
  expect(status).toMatch(/^CapEff:\t0+$/m);
  expect(status).toMatch(/^Seccomp:\t2$/m);
  await expect(operator.execInLeader('touch', '/var/tmp/file')).rejects.toThrow('Read-only file system');
  const [readyPod] = await operator.pods();
  expect(readyPod?.spec?.containers[0]).toMatchObject({
    livenessProbe: { httpGet: { path: '/healthz' } },
    readinessProbe: { httpGet: { path: '/readyz' } },
  });
});

test('the metrics Service answers only those who have the metrics-reader role', async () => {
  await allowMetrics({ namespace, name: 'scraper' });
  expect(await metricsAs({ namespace, name: 'scraper' }, operator)).toMatch(/^200\n.*process_resident_memory_bytes/s);
  expect(await metricsAs({ namespace, name: 'default' }, operator)).toMatch(/^403\n/);
});

test('the site shows the rows that are written to its database', async () => {
  await namespace.ready(DATABASE, 1);
  await namespace.ready(SITE, 1);
  await installWordPress(namespace);
  const rows = TITLES.map((title) => `('${title}')`).join(', ');
  // Several columns of the table have no default, which only a strict SQL mode refuses.
  await query(namespace, `SET sql_mode = ''; DELETE FROM wp_posts; INSERT INTO wp_posts (post_title) VALUES ${rows}`);
  await expectRowsKept();
  expect(await namespace.kubectl(['logs', DATABASE_POD])).toContain('ready for connections');
});

test('a rolling update from Helm 3 to Helm 4 finishes the upgrade that it interrupts, and rolls no other release', async () => {
  expect(await operator.execInLeader('helm', 'version', '--short')).toMatch(/^v3\./);
  expect(await operator.restarts()).toEqual([0, 0]);
  const siteBefore = await siteObjects();

  await duringUpgrade(namespace, { podAnnotations: { step: 'updated' } }, () =>
    operator.apply({ image: settings.images.generated, mountProject: true }),
  );
  await namespace.ready(DATABASE);
  expect(await operator.execInLeader('helm', 'version', '--short')).toMatch(/^v4\./);
  expect(await operator.restarts()).toEqual([0, 0]);
  expect((await databasePod()).metadata?.annotations).toMatchObject({ step: 'updated' });
  const revisions = await namespace.revisions(DATABASE_RELEASE);
  expect(revisions.filter((status) => status !== 'superseded' && status !== 'failed')).toEqual(['deployed']);
  // An upgrade that timed out, instead of being interrupted, would have this event.
  expect(await namespace.eventReasons('Database')).not.toContain('UpgradeError');
  await expectRowsKept();

  // The new leader counts a resource only after it has reconciled it.
  const reconciled = /^chartwright_releases\{kind="Wordpress",state="ready"\} 1$/m;
  await eventually(async () =>
    expect(await metricsAs({ namespace, name: 'scraper' }, operator, 'localhost')).toMatch(reconciled),
  );
  expect(await siteObjects()).toEqual(siteBefore);
});

test('a new password reaches the database and then the site, and the old one stops working', async () => {
  const before = await namespace.secretValue(DATABASE_RELEASE, 'password');
  const password = `it's a \\ "new" $password; ü`;
  await upgradeDatabase({ password });
  await namespace.ready(SITE, 2);
  await expectRowsKept();
  expect(await query(namespace, 'SELECT 1', password)).toEqual(['1']);
  await expect(query(namespace, 'SELECT 1', before)).rejects.toThrow('Access denied');
});

test('an upgrade to another image tag keeps the rows', async () => {
  await upgradeDatabase({ image: { tag: '11.8' } });
  expect((await databasePod()).spec?.containers[0]?.image).toMatch(/mariadb:11.8$/);
  await expectRowsKept();
});

test('an upgrade finishes after the leader was killed in the middle of it, and the rows are kept', async () => {
  const unlocks = async (): Promise<number> =>
    (await namespace.eventReasons('Database')).filter((reason) => reason === 'Unlocked').length;
  const unlocksBefore = await unlocks();
  await duringUpgrade(namespace, { podAnnotations: { step: 'killed' } }, () => operator.killLeader());
  await namespace.ready(DATABASE);
  expect((await databasePod()).metadata?.annotations).toMatchObject({ step: 'killed' });
  expect(await unlocks()).toBeGreaterThan(unlocksBefore);
  expect((await operator.restarts()).sort()).toEqual([0, 1]);
  await expectRowsKept();
});

test('an image that cannot be pulled is rolled back, and the rows are kept', async () => {
  // This test comes last, because the timeout would be too short for the upgrades above.
  await project.editWatch('Database', { rollbackOnUnhealthy: true, timeout: '1m', retries: 0 });
  await operator.reloadWatches();
  // The chart's check would refuse the upgrade before it reached the server.
  const spec = { image: { repository: 'localhost/missing' }, upgradeCheck: { enabled: false } };
  await namespace.patch(DATABASE, { spec });
  await eventually(async () => {
    const { status } = await namespace.get(DATABASE);
    expect(status?.conditions?.find(({ type }) => type === 'Ready')?.message).toMatch(/ErrImagePull|ImagePullBackOff/);
  });
  await eventually(async () => expect(await namespace.eventReasons('Database')).toContain('RolledBack'));
  await expectRowsKept();
  expect((await databasePod()).spec?.containers[0]?.image).toMatch(/mariadb:11.8$/);
  expect(await namespace.eventReasons('Database')).toContain('PodReplaced');

  await namespace.patch(DATABASE, { spec: { image: { repository: null } } });
  await namespace.ready(DATABASE);
});
