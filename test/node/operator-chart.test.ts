// The sample operator, installed from the Helm chart that `bundle --format helm` writes.
import { execa } from 'execa';
import { expect, test } from 'vitest';
import { afterFile } from './support/clean-up.ts';
import { kubectl, settings, tools } from './support/cluster.ts';
import { Namespace } from './support/namespace.ts';
import { OPERATOR_PODS } from './support/operator.ts';
import { Project } from './support/project.ts';
import {
  createDatabase,
  DATABASE,
  DATABASE_POD,
  DATABASE_RELEASE,
  query,
  untilDatabaseAnswers,
} from './support/samples.ts';

test('the operator runs a database, which outlives `helm uninstall` and is taken back by the next install', async () => {
  const project = await Project.sample();
  await project.chartwright('bundle', '--format=helm', `--image=${settings.images.helm4}`);
  // This namespace has no test label, because the operator must outlive those that have.
  const home = new Namespace('chartwright-demo-system');
  const cluster = [`--kubeconfig=${settings.kubeconfig}`, `--namespace=${home.name}`];
  const helm = (...args: string[]): Promise<unknown> =>
    execa(tools.helm4, [...args, ...cluster], { env: { HOME: project.folder } });
  const install = (): Promise<unknown> => helm('install', 'operator', project.at('chart'), '--create-namespace');
  afterFile(async () => {
    await helm('uninstall', 'operator', '--ignore-not-found');
    await kubectl(['delete', '--ignore-not-found', '--kustomize', project.at('config/default')]);
  });
  await install();
  await home.readyPods(OPERATOR_PODS);
  const namespace = await Namespace.create();
  await createDatabase(namespace);
  await namespace.ready(DATABASE, 1);
  await untilDatabaseAnswers(namespace);
  await query(namespace, 'CREATE TABLE orders (id INT); INSERT INTO orders VALUES (1)');

  const objects = ['crd/databases.demo.chartwright.io', 'crd/wordpresses.demo.chartwright.io', DATABASE, DATABASE_POD];
  const identities = (): Promise<string> =>
    namespace.kubectl(['get', ...objects, '--output=jsonpath={..metadata.uid} {..deletionTimestamp} {..restartCount}']);
  const before = await identities();
  await helm('uninstall', 'operator');
  await home.readyPods(OPERATOR_PODS, 0);
  expect(await identities()).toBe(before);
  expect(await namespace.revisions(DATABASE_RELEASE)).toEqual(['deployed']);
  expect(await query(namespace, 'SELECT id FROM orders')).toEqual(['1']);

  await install();
  await namespace.patch(DATABASE, { spec: { upgradeCheck: { enabled: false } } });
  await namespace.ready(DATABASE, 2);
  expect(await identities()).toBe(before);
});
