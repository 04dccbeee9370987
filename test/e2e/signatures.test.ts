import { execa } from 'execa';
import { describe, expect, test } from 'vitest';
import { afterReconciles, countOf, project, WORKBENCH } from '../support/project.ts';
import { REGISTRY_LOGIN, registryMissing, startRegistry } from '../support/registry.ts';
import { startRepository } from '../support/repository.ts';
import { cosignKey, gpgMissing, pgpKey } from '../support/signing.ts';
import { tempFolder, tools, until } from '../support/tools.ts';

const versionOf = (resource) => resource.status.deployedRelease.chartVersion;
const untilRefused = (operator, pattern) => until(() => operator.logs.some(({ msg }) => pattern.test(msg)));

/** Starts the operator as a service account, so that its own namespace is the project's. */
async function starterFor(fixture) {
  await fixture.grant('operator', [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }]);
  const kubeconfig = await fixture.cluster.kubeconfigFor(fixture.namespace, 'operator');
  return () => fixture.start({ kubeconfig, args: ['--reconcile-period', '1s'] });
}

describe.skipIf(gpgMissing)('provenance files', () => {
  async function setUp(more = {}) {
    const [key, repository] = await Promise.all([pgpKey('first'), startRepository()]);
    const watch = { chart: 'workbench', repository: repository.url, chartPollPeriod: '200ms', ...more };
    const fixture = await project({ App: watch });
    await fixture.create('Secret', { metadata: { name: 'keys' }, stringData: { 'first.asc': key.armored } });
    const addVerify = () => fixture.writeWatches({ App: { ...watch, verify: { provider: 'helm', secret: 'keys' } } });
    const diff = () =>
      execa(
        process.execPath,
        [tools.chartwright, 'diff', '--watches-file', fixture.watchesFile, '--helm-binary', tools.helm3].concat([
          '-n',
          fixture.namespace,
          '--operator-namespace',
          fixture.namespace,
        ]),
        { env: { HOME: tempFolder(), KUBECONFIG: fixture.cluster.kubeconfig }, extendEnv: false, reject: false },
      );
    return { key, repository, fixture, addVerify, diff, start: await starterFor(fixture) };
  }

  test.concurrent('an unsigned version reaches no release, whether by a pin, a restart or diff', async () => {
    const { key, repository, fixture, addVerify, diff, start } = await setUp();
    repository.publishPackage(await key.sign(WORKBENCH, { version: '1.0.0' }));
    await addVerify();
    const first = await start();
    const app = await fixture.apply('app');
    await app.ready(1);

    repository.publish(WORKBENCH, { version: '1.1.0' });
    await untilRefused(first, /version 1.1.0 .* no provenance file/);
    expect(await countOf(first, 'chartwright_chart_source_failing')).toBe(1);
    expect(await diff()).toMatchObject({ stdout: '', exitCode: 0 });
    await app.annotate({ 'chart-version': '1.1.0' });
    await app.shows('Waiting', 'ChartUnavailable', /version 1.1.0 .* no provenance file/);
    expect(await diff()).toMatchObject({ stdout: '', stderr: expect.stringMatching(/no provenance/), exitCode: 2 });

    await first.stop();
    await start();
    await app.edit({ greeting: 'hi' });
    const late = await fixture.apply('late');
    expect([versionOf(await app.ready(2)), versionOf(await late.ready(1))]).toEqual(['1.0.0', '1.0.0']);
    repository.publishPackage(await key.sign(WORKBENCH, { version: '1.1.0' }));
    expect([versionOf(await app.ready(3)), versionOf(await late.ready(2))]).toEqual(['1.1.0', '1.1.0']);
  });

  test.concurrent.each([
    ['without a rollout', {}],
    ['with a rollout', { rollout: { maxConcurrent: 1 } }],
  ])('adding verify changes no release, and an unsigned chart is not deployed again, %s', async (_, more) => {
    const { key, repository, fixture, addVerify, start } = await setUp(more);
    repository.publishPackage(await key.sign(WORKBENCH, { version: '1.0.0' }));
    const signedLater = await key.sign(WORKBENCH, { version: '1.1.0' });
    repository.publishPackage({ ...signedLater, provenance: undefined });
    const first = await start();
    const signed = await fixture.apply('signed', {}, { annotations: { 'chart-version': '1.0.0' } });
    const unsigned = await fixture.apply('unsigned');
    await Promise.all([signed.ready(1), unsigned.ready(1)]);

    await addVerify();
    await untilRefused(first, /no provenance file/);
    await afterReconciles(first, [signed, unsigned]);
    await Promise.all([signed.ready(1), unsigned.ready(1)]);
    await unsigned.edit({ greeting: 'hi' });
    await unsigned.shows('Ready', 'ChartUnavailable', /version 1.1.0 .* no provenance file/);

    // The unsigned chart is among the stored ones.
    await first.stop();
    repository.down = true;
    await start();
    await unsigned.shows('Ready', 'ChartUnavailable', /503/);
    expect(await unsigned.revisions()).toEqual(['1 deployed']);
    repository.publishPackage(signedLater);
    repository.down = false;
    expect(versionOf(await unsigned.ready(2))).toBe('1.1.0');
    expect(await signed.revisions()).toEqual(['1 deployed']);
  });
});

test.skipIf(registryMissing).concurrent('a cosign key is rotated without a change to any release', async () => {
  const [registry, old, next] = await Promise.all([startRegistry({ authenticated: true }), cosignKey(), cosignKey()]);
  const flags = [`--registry-username=${REGISTRY_LOGIN.username}`, `--registry-password=${REGISTRY_LOGIN.password}`];
  const publish = async (version) =>
    `${registry.host}/charts/workbench@${await registry.publish(WORKBENCH, { version })}`;
  const image = await publish('1.0.0');
  await old.sign(image, { major: 2, flags });
  const watch = { chart: registry.reference('workbench'), chartPollPeriod: '200ms', chartCredentials: 'login' };
  const fixture = await project({ App: { ...watch, verify: { provider: 'cosign', secret: 'keys' } } });
  await fixture.create('Secret', { metadata: { name: 'login' }, stringData: REGISTRY_LOGIN });
  const operator = await (await starterFor(fixture))();
  const app = await fixture.apply('app');
  await app.shows('Ready', 'ChartUnavailable', /Secret keys does not exist/);
  await fixture.create('Secret', { metadata: { name: 'keys' }, stringData: { 'cosign.pub': old.publicKey } });
  await app.ready(1);

  await fixture.patch('Secret', 'keys', { stringData: { 'cosign.pub': next.publicKey } });
  await app.shows('Waiting', 'ChartUnavailable', /none of its cosign signatures was made by a key/);
  await next.sign(image, { flags });
  await until(async () => (await countOf(operator, 'chartwright_chart_source_failing')) === 0);
  await old.sign(await publish('1.1.0'), { flags });
  await untilRefused(operator, /version 1.1.0 .* none of its cosign signatures/);
  await afterReconciles(operator, app);
  expect(await app.revisions()).toEqual(['1 deployed']);
  await app.edit({ greeting: 'hi' });
  expect(versionOf(await app.ready(2))).toBe('1.0.0');
});
