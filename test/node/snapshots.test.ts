// The example of a backup by VolumeSnapshot. The guest has no CSI driver, so this runs only on a cluster that has one.
import { cp, readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { kubectl, settings } from './support/cluster.ts';
import { Namespace } from './support/namespace.ts';
import { Operator } from './support/operator.ts';
import { Project } from './support/project.ts';
import { createDatabase, DATABASE, DATABASE_RELEASE, query, untilDatabaseAnswers } from './support/samples.ts';

const EXAMPLE = 'examples/volume-snapshot';
const hasSnapshots = (await kubectl(['api-versions'])).includes('snapshot.storage.k8s.io/v1');

test.runIf(hasSnapshots)('a new resource gets the rows that a snapshot holds', async () => {
  const project = await Project.sample();
  const [{ operations }] = parse(await readFile(`${EXAMPLE}/watches.yaml`, 'utf8')) as [{ operations: object }];
  await cp(`${EXAMPLE}/snapshot.yaml`, project.at('snapshot.yaml'));
  await project.editWatch('Database', { operations });
  await Operator.deploy(project, { mountProject: true });
  const namespace = await Namespace.create();
  await createDatabase(namespace);
  await namespace.ready(DATABASE, 1);
  await untilDatabaseAnswers(namespace);
  await query(namespace, 'CREATE TABLE orders (id INT); INSERT INTO orders VALUES (1), (2), (3)');

  const where = [`--kubeconfig=${settings.kubeconfig}`, `--namespace=${namespace.name}`];
  await project.chartwright('operate', DATABASE, 'snapshot', ...where);
  await query(namespace, 'DROP TABLE orders');
  await namespace.kubectl(['delete', DATABASE]);
  const snapshots = await namespace.list('volumesnapshots');
  expect(snapshots).toMatchObject([{ status: { readyToUse: true } }]);

  const secret = await namespace.kubectl(['get', 'secret', DATABASE_RELEASE, '--output=yaml']);
  await namespace.kubectl(['create', '--filename=-'], secret.replaceAll('client-x', 'client-y'));
  const restored = await readFile(`${EXAMPLE}/restored.yaml`, 'utf8');
  const snapshot = snapshots[0]?.metadata.name ?? '';
  await namespace.kubectl(['create', '--filename=-'], restored.replace(/client-x-db-\w+/, snapshot));
  await namespace.ready('database/client-y', 1);
  const client = ['sh', '-c', 'MYSQL_PWD="$MARIADB_PASSWORD" mariadb --user=wordpress --skip-column-names wordpress'];
  expect(await namespace.exec('pod/client-y-db-0', client, 'SELECT id FROM orders ORDER BY id')).toBe('1\n2\n3');
});
