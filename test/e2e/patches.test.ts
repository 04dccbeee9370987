import { writeFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { valueAt } from '../../src/formats/json.ts';
import { objectsIn } from '../../src/objects/manifest.ts';
import { strategicMerge } from '../../src/objects/patches/strategic-merge.ts';
import { sharedCluster } from '../support/cluster.ts';
import { diffOf } from '../support/offered-project.ts';
import { project } from '../support/project.ts';
import { tools, until } from '../support/tools.ts';

function sidecar(image) {
  const proxy = { name: 'proxy', image, envFrom: [{ secretRef: { name: '{release}' } }] };
  return { target: { kind: 'Deployment' }, patch: { spec: { template: { spec: { containers: [proxy] } } } } };
}

test.concurrent.for(['helm3', 'helm4'])('patches and restarts are part of the release under %s', async (helm) => {
  const unmatched = { target: { kind: 'Ingress' }, patch: {} };
  const fixture = await project({
    App: { patches: [sidecar('example.test/proxy:1'), unmatched], restartOnChange: true },
  });
  await fixture.start({ helm: tools[helm] });
  const template = async () => (await fixture.get('Deployment', 'app')).spec.template;
  const images = async () => (await template()).spec.containers.map(({ image }) => image.split('/')[1]).join();
  const app = await fixture.apply('app', { workload: true, password: 'first-password', echo: { text: '0o7 \u0085' } });
  await app.ready(1);
  expect(await images()).toBe('app:1,proxy:1');
  expect(await app.event('PatchUnmatched')).toBe('patches[1] of watches.yaml matches no object of the release');

  const first = await template();
  await app.edit({ port: 81 });
  await app.ready(2);
  expect(await template()).toEqual(first);
  await app.edit({ password: 'second-password' });
  await app.ready(3);
  expect((await template()).metadata.annotations).not.toEqual(first.metadata.annotations);

  await fixture.patch('Deployment', 'app', {
    spec: { template: { spec: { containers: [{ name: 'proxy', image: 'a/drifted' }] } } },
  });
  await app.event('DriftRepaired');
  expect(await images()).toBe('app:1,proxy:1');

  const next = { App: { patches: [sidecar('example.test/proxy:2')], restartOnChange: true } };
  const { stdout } = await diffOf(
    fixture,
    '--watches-file',
    await fixture.writeWatches(next, 'next.yaml'),
    '--helm-binary',
    tools[helm],
  );
  expect(stdout).toMatch(/changed: \(patches\)[^]*\n- .*proxy:1\n\+ .*proxy:2/);
  await fixture.writeWatches(next);
  await app.ready(4);
  await app.event('Upgraded', /revision 4; changed: \(patches\)$/);

  await fixture.writeWatches({
    App: { patches: [{ target: { kind: 'Secret' }, patch: [{ op: 'remove', path: '/none' }] }] },
  });
  const message = await app.shows('Stalled', 'UpgradeError', /patches\[0\] does not apply to Secret app/);
  expect(message).not.toContain('second-password');
  await app.annotate({ 'rollback-to': '3' });
  await until(async () => (await images()) === 'app:1,proxy:1');
});

test.concurrent('an edit of a patch is a staged rollout, which halts where the patch does not apply', async () => {
  const watch = { retries: 0, rollout: { maxConcurrent: 1 } };
  const fixture = await project({ App: watch });
  await fixture.start();
  const first = await fixture.apply('a', { workload: true });
  const second = await fixture.apply('b', { workload: true });
  await first.ready(1);
  await second.ready(1);

  const failsOnFirst = { target: { kind: 'Deployment', name: 'a' }, patch: [{ op: 'remove', path: '/none' }] };
  await fixture.writeWatches({ App: { ...watch, patches: [sidecar('example.test/proxy:1'), failsOnFirst] } });
  await second.shows('Waiting', 'RolloutHalted');
  expect(await second.revisions()).toEqual(['1 deployed']);

  await fixture.writeWatches({ App: { ...watch, patches: [sidecar('example.test/proxy:1')] } });
  await first.ready(2);
  await second.ready(2);
  expect((await fixture.get('Deployment', 'b')).spec.template.spec.containers).toHaveLength(2);
});

test.concurrent('a patch may delete every object, and does not touch hooks, under Helm 4', async () => {
  const fixture = await project({ App: { patches: [{ target: {}, patch: { $patch: 'delete' } }] } });
  await fixture.start({ helm: tools.helm4 });
  const apps = [await fixture.apply('empty'), await fixture.apply('hooked', { hooks: { 'post-install': 'Succeed' } })];
  await Promise.all(apps.map((app) => app.ready(1)));
  expect(await fixture.list('Service')).toEqual([]);
  expect(await fixture.list('Job')).toHaveLength(1);
});

test.concurrent('block scalars keep their text under Helm 4', async () => {
  const fixture = await project({
    App: { patches: [{ target: { name: 'text-0' }, patch: { data: { added: 'a' } } }] },
  });
  const scalars = [
    '|\n    a\n    b',
    '|-\n    a\n    b',
    '|\n    a 😀',
    '|\n    a \n    b',
    '>\n    a\n    b\n      c\n    d\n\n    e',
    '>2\n      a\n    b\n\n    c\n  other: x',
    '>+\n    a\n\n  other: x',
    '|\n    last, with no newline in the template',
  ];
  const document = (scalar, name, metadata = '') =>
    `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: text-${name}${metadata} }\ndata:\n  text: ${scalar}`;
  const documents = [
    document('|\n    {{ randAlpha 8 }}', 'random'),
    document('>\n    a\n      b\n  other: x', 'hook', ', annotations: { helm.sh/hook: pre-install }'),
    ...scalars.map((scalar, index) => document(scalar, index)),
  ];
  await writeFile(`${fixture.chart}/templates/texts.yaml`, documents.join('\n---\n'));
  const plain = objectsIn(`${await fixture.helm(['template', 'app', fixture.chart], { binary: tools.helm4 })}\n`);
  const textsOf = (objects) =>
    Object.fromEntries(
      objects.filter(({ data }) => data?.text).map(({ metadata, data }) => [metadata.name, data.text]),
    );
  const expected = { ...textsOf(plain), 'text-random': expect.stringMatching(/^\w{8}\n$/) };
  expect(Object.keys(expected)).toHaveLength(documents.length);

  await fixture.start({ helm: tools.helm4 });
  const app = await fixture.apply('app');
  await app.ready(1);
  expect(textsOf(await fixture.list('ConfigMap'))).toEqual(expected);
  await app.edit({ port: 81 });
  await app.ready(2);
  expect(textsOf(await fixture.list('ConfigMap'))).toEqual(expected);
  expect(await app.revisions()).toEqual(['1 superseded', '2 deployed']);
});

test.concurrent("each list and map of Kubernetes' own kinds is merged as the API server's schema says", async () => {
  const { definitions } = await sharedCluster().client.get('/openapi/v2');
  const wrong = [];
  const checked = new Set();
  /** `wrap` puts a value at this place of an object, and `path` leads there. */
  function check(schema, wrap, path, outer) {
    const name = schema.$ref?.split('/').at(-1);
    if (outer.includes(name) || path[1] === 'status') return;
    const { 'x-kubernetes-patch-strategy': strategy = '', 'x-kubernetes-patch-merge-key': key } = schema;
    const { items, properties } = definitions[name] ?? schema;
    const inner = name ? [...outer, name] : outer;
    const item = (id) => (items?.$ref ? { [key ?? 'name']: id } : id);
    if ((items || properties) && path.length > 1 && path.at(-1) !== 0) {
      const [before, patch] = items ? [[item('a')], [item('b')]] : [{ a: 1 }, { b: 1 }];
      const isMerged = Object.keys(valueAt(strategicMerge(wrap(before), wrap(patch)), path.slice(1))).length === 2;
      if (isMerged !== (items ? strategy.includes('merge') : strategy !== 'replace')) wrong.push(path.join('.'));
      checked.add(path.join('.'));
    }
    if (key) check(items, (value) => wrap([{ ...value, [key]: 'a' }]), [...path, 0], inner);
    for (const [child, part] of Object.entries(properties ?? {}))
      check(part, (value) => wrap({ [child]: value }), [...path, child], inner);
  }
  for (const [name, definition] of Object.entries(definitions)) {
    const [{ group, version, kind } = {}] = definition['x-kubernetes-group-version-kind'] ?? [];
    const type = { apiVersion: group ? `${group}/${version}` : version, kind };
    if (/^io\.k8s\.(api|apiextensions-apiserver|kube-aggregator)\./.test(name) && kind && !/(List|Status)$/.test(kind))
      check(definition, (value) => ({ ...value, ...type }), [kind], []);
  }
  expect(checked).toContain('PodDisruptionBudget.spec.selector');
  expect(wrong).toEqual([]);
});
