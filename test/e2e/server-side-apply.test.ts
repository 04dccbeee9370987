import { beforeAll, describe, expect, test } from 'vitest';
import { configMap, project } from '../support/project.ts';
import { tools } from '../support/tools.ts';

describe.concurrent('with serverSideApply, a field that the new manifest lacks is removed', () => {
  let fixture;
  beforeAll(async () => {
    fixture = await project({ App: { serverSideApply: true } });
    await fixture.start({ helm: tools.helm4 });
  });
  const withData = (name, data, labels?) => ({ extraObjects: [configMap(`${name}-extra`, { labels }, data)] });
  const read = (name) => fixture.get('ConfigMap', `${name}-extra`);

  test('after it was repaired, while owner references and the fields of others stay', async () => {
    const app = await fixture.apply('repaired', withData('repaired', { a: '1', b: '1' }, { tier: 'gold' }));
    await app.ready(1);
    const edit = { metadata: { labels: { tier: 'edited' } }, data: { b: 'edited', theirs: 'x' } };
    await fixture.cluster.kubectl([
      'patch',
      'configmap/repaired-extra',
      '-n',
      fixture.namespace,
      '-p',
      JSON.stringify(edit),
    ]);
    await app.event('DriftRepaired');
    await app.edit(withData('repaired', { a: '1' }));
    await app.ready(2);
    const { data, metadata } = await read('repaired');
    expect(data).toEqual({ a: '1', theirs: 'x' });
    expect(metadata.labels).not.toHaveProperty('tier');
    expect(metadata.ownerReferences).toMatchObject([{ name: 'repaired' }]);
  });

  test('by a rollback, after its object was created again', async () => {
    const app = await fixture.apply('recreated', withData('recreated', { a: '1' }));
    await app.ready(1);
    await app.edit(withData('recreated', { a: '1', b: '1' }));
    await app.ready(2);
    await fixture.delete('ConfigMap', 'recreated-extra');
    await app.event('DriftRepaired', /deleted/);
    await app.annotate({ 'rollback-to': '1' });
    await app.event('RolledBack');
    expect((await read('recreated')).data).toEqual({ a: '1' });
  });

  test("if Operator SDK's field manager wrote it", async () => {
    const values = { ...withData('migrated', { a: '1', b: '1' }), workload: true };
    await fixture.helm(['install', 'migrated', fixture.chart, '--values=-'], { input: JSON.stringify(values) });
    const { managedFields } = (await read('migrated')).metadata;
    const metadata = { managedFields: managedFields.map((entry) => ({ ...entry, manager: 'helm-operator' })) };
    await fixture.patch('ConfigMap', 'migrated-extra', { metadata }, 'merge');
    const app = await fixture.apply(
      'migrated',
      { ...values, ...withData('migrated', { a: '1' }) },
      { annotations: { adopt: 'true' } },
    );
    await app.approve();
    await app.ready(2);
    expect((await read('migrated')).data).toEqual({ a: '1' });
    // Moving the fields of the Deployment did not change its spec.
    expect((await fixture.get('Deployment', 'migrated')).metadata.generation).toBe(1);
  });
});
