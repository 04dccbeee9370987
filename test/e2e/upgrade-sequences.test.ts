import fc from 'fast-check';
import { beforeAll, describe, expect, test } from 'vitest';
import { ignoring } from '../../src/kube/api-error.ts';
import { secret } from '../support/data.ts';
import { configMap, project } from '../support/project.ts';
import { tools } from '../support/tools.ts';

const SEED = Number(process.env.SEQUENCE_SEED ?? 1);
const SEQUENCES = Number(process.env.SEQUENCES ?? 1);
const KINDS = ['Secret', 'Service', 'Deployment', 'ConfigMap', 'ServiceAccount'];

const FROM_FIELD = { valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'metadata.name' } } };
const SOURCES = [{ value: 'a' }, { value: 'b' }, FROM_FIELD, { valueFrom: { secretKeyRef: { name: 's', key: 'k' } } }];
const PROBES = [{ httpGet: { port: 80 } }, { tcpSocket: { port: 80 } }, { exec: { command: ['true'] } }];
const VOLUMES = [{ emptyDir: {} }, { configMap: { name: 'c' } }, { secret: { secretName: 's' } }];
const PORTS = [
  { name: 'tcp', port: 53 },
  { name: 'udp', port: 53, protocol: 'UDP' },
  { name: 'web', port: 80 },
];
const HOOK = { annotations: { 'helm.sh/hook': 'pre-install,pre-upgrade' } };

const named = (names, bodies) =>
  fc
    .tuple(fc.shuffledSubarray(names), fc.array(fc.constantFrom(...bodies), { minLength: 3, maxLength: 3 }))
    .map(([chosen, picked]) => chosen.map((name, index) => ({ name, ...picked[index] })));
const texts = fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.constantFrom('x', 'y'), { noNullPrototype: true });
const revision = fc.record({
  keys: texts,
  annotations: texts,
  ports: fc.shuffledSubarray(PORTS, { minLength: 1 }),
  env: named(['A', 'B', 'C'], SOURCES),
  volumes: named(['one', 'two'], VOLUMES),
  probe: fc.constantFrom(undefined, ...PROBES),
  strategy: fc.constantFrom(undefined, { type: 'Recreate' }, { type: 'RollingUpdate' }),
  image: fc.constantFrom('app', 'app:latest', 'app:1'),
  runsAs: fc.constantFrom({}, { serviceAccountName: 'one' }, { serviceAccount: 'two' }),
  account: fc.constantFrom('none', 'hook', 'object'),
  map: fc.constantFrom('none', 'hook', 'object'),
});

/** A hand edit is a JSON patch of the object, or undefined if it has nothing to edit. */
const CONTAINER = '/spec/template/spec/containers/0';
const swap = (path, present, [one, other], more = {}) => {
  const [key] = Object.keys(one);
  return present && [{ op: 'replace', path, value: { ...more, ...(key in present ? other : one) } }];
};
const HAND_EDITS = {
  'swap a variable': ({ spec }) => {
    const [first] = spec.template.spec.containers[0].env ?? [];
    return swap(`${CONTAINER}/env/0`, first, [{ value: 'by hand' }, FROM_FIELD], { name: first?.name });
  },
  'swap the probe': ({ spec }) =>
    swap(`${CONTAINER}/livenessProbe`, spec.template.spec.containers[0].livenessProbe, PROBES),
  'swap a volume': ({ spec }) => {
    const [first] = spec.template.spec.volumes ?? [];
    return swap('/spec/template/spec/volumes/0', first, VOLUMES, { name: first?.name });
  },
  'remove the variables': ({ spec }) =>
    spec.template.spec.containers[0].env && [{ op: 'remove', path: `${CONTAINER}/env` }],
  'renumber a port': () => [{ op: 'replace', path: '/spec/ports/0/port', value: 5353 }],
  'empty the Secret': () => [{ op: 'add', path: '/data', value: {} }],
};
const kindOf = (edit) => ({ 'renumber a port': 'Service', 'empty the Secret': 'Secret' })[edit] ?? 'Deployment';

const step = fc.record({
  revision,
  failure: fc.constantFrom(undefined, 'invalid object', 'hook'),
  edits: fc.subarray(Object.keys(HAND_EDITS)),
});
const sequences = fc.sample(fc.noBias(fc.tuple(revision, fc.array(step, { minLength: 3, maxLength: 3 }), revision)), {
  seed: SEED,
  numRuns: SEQUENCES * 3,
});

function specOf(
  release,
  { keys, annotations, ports, env, volumes, probe, strategy, image, runsAs, account, map },
  failure?,
) {
  const name = `${release}-x`;
  const labels = { app: name };
  const container = { name: 'app', image: `example.test/${image}`, env, livenessProbe: probe };
  const template = { metadata: { labels, annotations }, spec: { containers: [container], volumes, ...runsAs } };
  const as = (role, object) =>
    role === 'none' ? [] : [{ ...object, metadata: { ...object.metadata, ...(role === 'hook' && HOOK) } }];
  const extraObjects = [
    secret(name, keys),
    { apiVersion: 'v1', kind: 'Service', metadata: { name }, spec: { ports } },
    {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { name },
      spec: { replicas: 0, selector: { matchLabels: labels }, strategy, template },
    },
    ...as(account, { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: `${release}-account` } }),
    ...as(map, configMap(`${release}-map`, {}, keys)),
  ];
  return {
    extraObjects,
    port: failure === 'invalid object' ? 99999 : 80,
    hooks: failure === 'hook' ? { 'post-upgrade': 'Failed' } : {},
  };
}

describe.concurrent.for([
  ['helm3', {}, 0],
  ['helm4', {}, 1],
  ['helm4', { serverSideApply: true }, 2],
])('under %s with %j', ([helm, settings, mode]) => {
  let fixture;
  beforeAll(async () => {
    // Without drift repair and rollbacks, the last upgrade alone has to put everything right.
    fixture = await project({ App: settings, Bare: { ...settings, drift: { mode: 'off' }, rollbackOnFailure: false } });
    await fixture.start({ helm: tools[helm] });
  });

  /** The release's objects without what differs between any two installs. */
  async function objectsOf(release) {
    const all = await Promise.all(KINDS.map((kind) => fixture.list(kind, 'owner!=helm')));
    const own = all.flat().filter(({ metadata }) => metadata.name.startsWith(`${release}-`));
    const contents = own.map(({ metadata: { name, labels, annotations }, status, spec, ...rest }) => {
      const { 'deployment.kubernetes.io/revision': _, ...others } = annotations ?? {};
      const { clusterIP, clusterIPs, ...same } = spec ?? {};
      return { name, labels, annotations: others, spec: same, ...rest };
    });
    return JSON.parse(JSON.stringify(contents).replaceAll(release, 'RELEASE'));
  }

  const own = sequences.slice(mode * SEQUENCES, (mode + 1) * SEQUENCES).map((sequence, index) => [index, ...sequence]);
  test.for(own)(
    `sequence %i of seed ${SEED} ends with the objects of a fresh install`,
    async ([index, first, steps, last]) => {
      const [release, kind] = [`edited${index}`, (index + mode) % 2 === 0 ? 'Bare' : 'App'];
      const app = await fixture.apply(release, specOf(release, first), { kind });
      const fresh = await fixture.apply(`fresh${index}`, specOf(`fresh${index}`, last), { kind });
      await app.ready();
      const theirs = { metadata: { annotations: { theirs: 'yes' } } };
      await fixture.patch('Deployment', `${release}-x`, theirs);

      for (const [number, { revision, failure, edits }] of steps.entries()) {
        await app.replaceSpec({ ...specOf(release, revision, failure), greeting: `step ${number}` });
        await (failure ? app.shows('Ready', 'UpgradeError') : app.ready());
        for (const edit of edits) {
          const object = await fixture.get(kindOf(edit), `${release}-x`);
          const patch = HAND_EDITS[edit](object);
          const unchanged = {
            op: 'replace',
            path: '/metadata/resourceVersion',
            value: object.metadata.resourceVersion,
          };
          // The operator may have repaired the object meanwhile, and two ports may not get the same number.
          if (patch)
            await fixture.patch(kindOf(edit), `${release}-x`, [unchanged, ...patch], 'json').catch(ignoring(409, 422));
        }
      }
      await app.replaceSpec(specOf(release, last));
      await Promise.all([app.ready(), fresh.ready()]);
      await fixture.patch('Deployment', `fresh${index}-x`, theirs);
      expect(await objectsOf(release)).toEqual(await objectsOf(`fresh${index}`));
    },
  );
});
