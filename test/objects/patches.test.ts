import { execaSync } from 'execa';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { objectsIn } from '../../src/objects/manifest.ts';
import { postRender } from '../../src/objects/patches/post-render.ts';
import { strategicMerge } from '../../src/objects/patches/strategic-merge.ts';
import { tools } from '../support/tools.ts';
import { loadWatch } from '../support/watch.ts';

const RELEASE = { name: 'shop', namespace: 'team' };
const withPod = (spec) => ({ spec: { template: { spec } } });
const APP = {
  name: 'app',
  args: ['a'],
  env: [{ name: 'A', value: '1' }],
  ports: [{ containerPort: 80, name: 'http' }],
  volumeMounts: [{ mountPath: '/a', name: 'a' }],
};
const POD = {
  containers: [APP],
  volumes: [{ name: 'a', secret: { secretName: 'shop' } }],
  tolerations: [{ key: 'a' }],
};
const DEPLOYMENT = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'shop', labels: { tier: 'web' } },
  ...withPod(POD),
};
const SERVICE = {
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name: 'shop' },
  spec: { ports: [{ port: 80, name: 'a' }] },
};
const DNS_PORTS = ['TCP', 'UDP'].map((protocol) => ({ port: 53, protocol }));
const DNS = { ...SERVICE, spec: { ports: DNS_PORTS } };
const BUDGET = {
  apiVersion: 'policy/v1',
  kind: 'PodDisruptionBudget',
  metadata: { name: 'shop' },
  spec: { selector: { matchLabels: { a: 'b' } } },
};
const secret = (data, name = 'shop') => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name }, ...data });

const run = (objects, patches, restartOnChange = false) =>
  postRender(
    objects.map((object) => `---\n${JSON.stringify(object)}\n`).join(''),
    { patches, restartOnChange },
    RELEASE,
  );

/** kubectl puts new items first, so lists are compared in any order. */
function sorted(value) {
  if (Array.isArray(value)) return value.map(sorted).sort((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)));
  return typeof value === 'object'
    ? Object.fromEntries(
        Object.entries(value)
          .sort()
          .map(([key, child]) => [key, sorted(child)]),
      )
    : value;
}

test.each([
  [DEPLOYMENT, withPod({ containers: [{ name: 'proxy', image: 'p' }], tolerations: [{ key: 'b' }] })],
  [
    DEPLOYMENT,
    withPod({
      containers: [
        {
          name: 'app',
          args: ['b'],
          env: [
            { name: 'B', value: '2' },
            { name: 'A', value: '3' },
          ],
        },
      ],
    }),
  ],
  [
    DEPLOYMENT,
    withPod({
      containers: [
        {
          name: 'app',
          ports: [{ containerPort: 80, protocol: 'TCP' }],
          volumeMounts: [{ mountPath: '/b', name: 'a' }],
        },
      ],
    }),
  ],
  [DEPLOYMENT, withPod({ containers: [{ name: 'app', env: [{ name: 'A', $patch: 'delete' }] }], volumes: null })],
  [DEPLOYMENT, withPod({ containers: [{ $patch: 'replace' }, { name: 'only' }] })],
  [DEPLOYMENT, { metadata: { labels: { $patch: 'replace', a: 'b' } } }],
  [SERVICE, { spec: { ports: [{ port: 80, targetPort: 8080 }, { port: 443 }] } }],
  [SERVICE, { spec: { ports: [{ port: 80 }, { port: 80, $patch: 'delete' }] } }],
  [SERVICE, { spec: { ports: [{ $patch: 'replace' }, ...DNS_PORTS] } }],
  [{ ...SERVICE, spec: {} }, DNS],
  [DNS, { spec: { ports: [{ port: 80 }] } }],
  [BUDGET, { spec: { selector: { matchLabels: { c: 'd' } } } }],
])('merges as kubectl does: patch %#', (object, patch) => {
  const args = ['patch', '--local', '--filename=-', '--output=json', '--patch', JSON.stringify(patch)];
  const { stdout } = execaSync(tools.kubectl, args, { input: JSON.stringify(object) });
  expect(sorted(strategicMerge(object, patch))).toEqual(sorted(JSON.parse(stdout)));
});

test.each([
  [DEPLOYMENT, withPod({ tolerations: [{ key: 'a', $patch: 'delete' }] }), 'tolerations has no merge key'],
  [{ ...DNS, apiVersion: 'a.example/v1' }, { spec: { ports: [{ a: { $patch: 'delete' } }] } }, 'has no merge key'],
  [DNS, { spec: { ports: [{ ...DNS_PORTS[1], $patch: 'delete' }] } }, 'several items of ports have the same port'],
  [DNS, { spec: { ports: [{ ...DNS_PORTS[1], targetPort: 5353 }] } }, 'several items'],
  [{ ...DNS, spec: { ports: [DNS_PORTS[0]] } }, DNS, 'several items'],
])('refuses a patch that would change the wrong items: %#', (object, patch, error) => {
  expect(() => strategicMerge(object, patch)).toThrow(error);
});

test('appends new items, and replaces the lists of a custom resource', () => {
  const patch = withPod({ containers: [{ name: 'proxy' }] });
  const namesIn = (object) => strategicMerge(object, patch).spec.template.spec.containers.map(({ name }) => name);
  expect(namesIn(DEPLOYMENT)).toEqual(['app', 'proxy']);
  expect(namesIn({ ...DEPLOYMENT, apiVersion: 'example.com/v1' })).toEqual(['proxy']);
  expect(namesIn({ ...DEPLOYMENT, apiVersion: 'snapshot.storage.k8s.io/v1' })).toEqual(['proxy']);
});

test('patches only its targets, never a hook, and says which patches matched nothing', () => {
  const hook = { ...SERVICE, metadata: { name: 'hook', annotations: { 'helm.sh/hook': 'pre-install' } } };
  const { manifest, unmatched } = run(
    [DEPLOYMENT, { kind: 'List', items: [SERVICE, secret({})] }, hook],
    [
      {
        target: { labelSelector: { matchLabels: { tier: 'web' } } },
        patch: { metadata: { labels: { a: '{release}${release}' } } },
      },
      { target: { kind: 'Service' }, patch: [{ op: 'replace', path: '/spec/ports/0/port', value: 81 }] },
      { target: { kind: 'Secret', name: '{release}' }, patch: { $patch: 'delete' } },
      { target: { name: 'hook' }, patch: {} },
    ],
  );
  expect(objectsIn(manifest)).toEqual([
    { ...DEPLOYMENT, metadata: { name: 'shop', labels: { tier: 'web', a: 'shop${release}' } } },
    { ...SERVICE, spec: { ports: [{ port: 81, name: 'a' }] } },
    hook,
  ]);
  expect(unmatched).toEqual([3]);
});

test('an error names the patch and the object, and quotes no data', () => {
  const patch = [{ op: 'replace', path: '/data/none', value: 1 }];
  expect(() => run([secret({ data: { a: 'hidden' } })], [{ target: {}, patch }])).toThrow(
    /^patches\[0\] does not apply to Secret shop: [^\n]*: \/data\/none$/,
  );
  expect(() => run([DEPLOYMENT], [{ target: {}, patch: withPod({ containers: [{}] }) }])).toThrow('needs its name');
});

test('a patched object keeps every other value', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('0o7', '1e3', 'on', '~', '<<', 'a\n---\nb', '\u0085'),
  );
  const property = fc.property(fc.dictionary(text, text, { noNullPrototype: true }), (data) => {
    const { manifest } = run([SERVICE], [{ target: {}, patch: [{ op: 'add', path: '/data', value: data }] }]);
    expect(objectsIn(manifest)).toEqual([{ ...SERVICE, data }]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test('the checksum follows the data that a workload uses, and nothing else', () => {
  const checksumWith = (...objects) =>
    objectsIn(run([DEPLOYMENT, ...objects], [], true).manifest)[0].spec.template.metadata?.annotations[
      'chartwright.io/config-checksum'
    ];
  const first = checksumWith(secret({ stringData: { a: 'b' } }));
  expect(checksumWith(secret({ data: { a: btoa('b') }, type: 'Opaque' }), secret({ data: { c: '' } }, 'other'))).toBe(
    first,
  );
  expect(checksumWith(secret({ stringData: { a: 'c' } }))).not.toBe(first);
  expect(checksumWith(secret({}, 'other'))).toBeUndefined();
});

test.each([
  ['{patch: {}}', 'patches[0].target: missing'],
  ['{target: {}}', 'patches[0].patch: missing'],
  ['{target: {}, patch: "a: b"}', 'expected a map for a strategic merge patch'],
  ['{target: {}, patch: [{op: add, path: /a}]}', 'expected operations with op'],
  ['{target: {}, patch: {a: {$retainKeys: []}}}', 'expected no directive but'],
])('refuses the patch %s', async (patch, error) => {
  await expect(loadWatch(`patches: [${patch}]`)).rejects.toThrow(error);
});
