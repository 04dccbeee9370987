// `npm run bench:size` measures how long these inputs take. Here they only have to work, or be refused with a reason.
import { beforeAll, describe, expect, test } from 'vitest';
import { configMap, project } from '../support/project.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const keys = (count, value) => Object.fromEntries(times(count, (index) => [`k${index}`, value]));

describe.concurrent('large inputs', () => {
  let fixture;
  beforeAll(async () => {
    fixture = await project({ App: { allowValuesFrom: true } });
    await fixture.start();
  });

  async function withValuesFrom(name, text) {
    await fixture.create('ConfigMap', configMap(`${name}-values`, {}, { 'values.yaml': text }));
    return fixture.apply(name, {}, { annotations: { 'values-from': `configmap/${name}-values` } });
  }

  test('a ConfigMap with more drifted keys than a JSON patch may have operations is repaired', async () => {
    const app = await fixture.apply('wide', { extraObjects: [configMap('wide-extra', {}, keys(10_001, 'a'))] });
    await app.ready(1);
    await fixture.patch('ConfigMap', 'wide-extra', { data: { ...keys(10_001, 'edited'), added: 'x' } }, 'merge');
    expect(await app.event('DriftRepaired')).toMatch(
      /^Repaired ConfigMap wide-extra: \/data\/k0, .* and 9981 more, changed by \w+$/,
    );
    expect((await fixture.get('ConfigMap', 'wide-extra')).data).toEqual({ ...keys(10_001, 'a'), added: 'x' });
  });

  test('a values-from document that is parsed in a worker thread reaches the chart', async () => {
    const app = await withValuesFrom('long', `${times(2000, (index) => `k${index}: a\n`).join('')}greeting: last`);
    await app.ready(1);
    expect((await fixture.get('ConfigMap', 'long')).data.greeting).toBe('last');
  });

  test('a values-from document whose aliases expand too far is refused', async () => {
    const app = await withValuesFrom('aliased', `a: &a ${'x'.repeat(10_000)}\nb: [${'*a, '.repeat(500)}]`);
    await app.shows('Stalled', 'InvalidValues', /aliases expand to more than 4 MiB/);
    expect(await app.revisions()).toEqual([]);
  });

  test('a spec with too many values is refused', async () => {
    const app = await fixture.apply('crowded', { unused: times(25_000, () => '') });
    await app.shows('Stalled', 'InvalidValues', /^spec has more than 25,000 values/);
    expect(await app.revisions()).toEqual([]);
  });

  test('a list of large objects is read in smaller pages', async () => {
    const { client } = fixture.cluster;
    const labels = { size: 'large' };
    const path = `/api/v1/namespaces/${await fixture.cluster.namespace()}/configmaps`;
    const names = times(6, (index) => `large-${index}`);
    for (const name of names) await client.create(path, configMap(name, { labels }, { text: 'x'.repeat(1_000_000) }));
    const pages = [];
    for await (const { items } of client.pages(path, { labelSelector: 'size=large' })) pages.push(items);
    expect(pages.flat().map(({ metadata }) => metadata.name)).toEqual(names);
    expect(Math.max(...pages.map(({ length }) => length))).toBeLessThanOrEqual(4);
  });
});
