// The tests of this file are the steps of one story. The same rows must be in the sample database after each.
import type { V1PersistentVolumeClaim, V1Pod } from '@kubernetes/client-node';
import { beforeAll, expect, test } from 'vitest';
import { eventually, kubectl, volumesCanExpand } from './support/cluster.ts';
import { Namespace } from './support/namespace.ts';
import { Operator } from './support/operator.ts';
import { Project } from './support/project.ts';
import {
  createDatabase,
  DATABASE,
  DATABASE_CLAIM,
  DATABASE_POD,
  query,
  untilDatabaseAnswers,
} from './support/samples.ts';

let project: Project;
let operator: Operator;
let namespace: Namespace;

beforeAll(async () => {
  project = await Project.sample();
  operator = await Operator.deploy(project);
  namespace = await Namespace.create();
  await create('300Mi');
  await untilDatabaseAnswers(namespace);
  await query(namespace, 'CREATE TABLE orders (id INT); INSERT INTO orders VALUES (1), (2)');
});

/** The chart's check before each upgrade is off, because starting its pod takes long under emulation. */
async function create(size: string): Promise<void> {
  await createDatabase(namespace, { storage: { size }, upgradeCheck: { enabled: false } });
  await namespace.ready(DATABASE);
}

async function expectRowsKept(): Promise<void> {
  await untilDatabaseAnswers(namespace);
  expect(await query(namespace, 'SELECT id FROM orders ORDER BY id')).toEqual(['1', '2']);
}

async function podUid(): Promise<string | undefined> {
  return (await namespace.get<V1Pod>(DATABASE_POD)).metadata?.uid;
}

/** Waits until the edit is held, and resolves with the arguments of the kubectl command that status gives. */
async function rename(serverName: string): Promise<string[]> {
  await namespace.patch(DATABASE, { spec: { serverName } });
  return eventually(async () => {
    const { metadata, status } = await namespace.get(DATABASE);
    const stalled = status?.conditions?.find(({ type }) => type === 'Stalled');
    expect([stalled?.reason, status?.observedGeneration]).toEqual(['ApprovalRequired', metadata.generation]);
    return stalled?.message?.split('with: kubectl ')[1]?.split(' ') ?? [];
  });
}

test('a rename is held, approved and reverted', async () => {
  const approval = await rename('renamed');
  await expectRowsKept();
  await kubectl(approval);
  await namespace.ready(DATABASE, 2);
  expect(await namespace.get(DATABASE)).toMatchObject({ status: { retained: [{ name: 'data-client-x-db-0' }] } });
  await kubectl(await rename(''));
  await namespace.ready(DATABASE, 3);
  await expectRowsKept();
});

test('the volume grows while the server keeps running', async ({ skip }) => {
  skip(!(await volumesCanExpand()), 'the default storage class does not allow expansion');
  const uid = await podUid();
  await namespace.patch(DATABASE, { spec: { storage: { size: '600Mi' } } });
  await namespace.ready(DATABASE, 4);
  expect((await namespace.get<V1PersistentVolumeClaim>(DATABASE_CLAIM)).status?.capacity?.storage).toBe('600Mi');
  expect(await podUid()).toBe(uid);
  await expectRowsKept();
});

test('the resource is deleted and created again', async () => {
  await namespace.kubectl(['delete', DATABASE]);
  await namespace.readyPods('app.kubernetes.io/name=database', 0);
  await create('600Mi');
  await expectRowsKept();
});

test('the operator is removed and installed again, as docs/data.md says', async () => {
  const uid = await podUid();
  await kubectl(['delete', '--kustomize', project.at('config/crd')]);
  await kubectl(['delete', '--kustomize', project.at('config/default'), '--ignore-not-found']);
  await expectRowsKept();
  await operator.apply();
  await create('600Mi');
  expect(await podUid()).toBe(uid);
  await expectRowsKept();
});
