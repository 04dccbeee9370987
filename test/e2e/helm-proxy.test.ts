import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { execa } from 'execa';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HelmBinary } from '../../src/helm/binary.ts';
import { HelmCommands } from '../../src/helm/commands.ts';
import { HelmProxy } from '../../src/helm/proxy.ts';
import { explainError } from '../../src/release/helm-errors.ts';
import { sharedCluster } from '../support/cluster.ts';
import { project, WORKBENCH } from '../support/project.ts';
import { writeFiles } from '../support/repository.ts';
import { tempFolder, tools, until } from '../support/tools.ts';

/** The real helm, behind these lines of a shell script. `$FOLDER` is the script's own. */
function helmAfter(lines) {
  const folder = tempFolder();
  const binary = path.join(folder, 'helm');
  writeFileSync(binary, `#!/bin/sh\nFOLDER='${folder}'\n${lines}\nexec '${tools.helm4}' "$@"\n`, { mode: 0o755 });
  return { binary, read: (name) => readFileSync(path.join(folder, name), 'utf8').trim() };
}

test.concurrent('helm has no credentials, and its secret works only on loopback and while it runs', async () => {
  const helm = helmAfter(
    '[ "$1" = install ] && { echo "$HELM_KUBEASUSER" > $FOLDER/secret; cp "$KUBECONFIG" $FOLDER/config; echo "$@" > $FOLDER/args; }',
  );
  const fixture = await project({ App: {} });
  await fixture.start({ helm: helm.binary });
  const app = await fixture.apply('app', { hooks: { 'post-install': 'Hang' } });
  await until(() => fixture.get('Job', 'app-post-install-1'));
  const [secret, { clusters, users }] = [helm.read('secret'), JSON.parse(helm.read('config'))];
  const { server } = clusters[0].cluster;
  expect([new URL(server).hostname, users]).toEqual(['127.0.0.1', undefined]);
  expect(helm.read('args')).not.toContain(secret);

  const statusOf = async (user, url = '/version', options = {}) =>
    (await fetch(server + url, { headers: user && { 'Impersonate-User': user }, ...options })).status;
  const maps = (namespace) => `/api/v1/namespaces/${namespace}/configmaps`;
  const post = (body) => ({ method: 'POST', body });
  expect([await statusOf(undefined), await statusOf('system:admin'), await statusOf(secret)]).toEqual([401, 401, 200]);
  expect(await statusOf(secret, maps(fixture.namespace), post(' '.repeat(5 * 2 ** 20)))).toBe(413);
  const other = await fixture.cluster.namespace();
  expect(await statusOf(secret, maps(other), post('{"kind":"ConfigMap","metadata":{"name":"a"}}'))).toBe(403);

  await fixture.steerPods('hook-of=app', null);
  await app.ready(1);
  expect(await statusOf(secret)).toBe(401);
});

test.concurrent('a record with other values than helm was given is refused', async () => {
  const fixture = await project({ App: { fixedValues: { greeting: 'fixed' } } });
  await fixture.start({ helm: helmAfter('exec </dev/null').binary });
  const app = await fixture.apply('app', {});
  await app.shows('Ready', 'ChangeRefused', /other values than it was given/);
  expect([await app.revisions(), await fixture.get('ConfigMap', 'app')]).toEqual([[], undefined]);
});

test.concurrent('notes and messages hide every secret of the release, but no literal text of the watch', async () => {
  const program =
    'console.log(JSON.stringify({ values: { computed: atob(JSON.parse(fs.readFileSync(0)).related[0].data.key) } }))';
  const fixture = await project({
    App: {
      overrideValues: { fromEnvironment: '$TOKEN', literal: 'workbench' },
      functions: {
        values: { command: [process.execPath, '-e', program], passSecrets: true },
        related: [{ apiVersion: 'v1', kind: 'Secret', name: 'login' }],
      },
    },
  });
  const notes = '{{ .Values.fromEnvironment }} {{ .Values.computed }} {{ .Values.literal }}';
  await writeFile(path.join(fixture.chart, 'templates/NOTES.txt'), notes);
  await fixture.create('Secret', { metadata: { name: 'login' }, stringData: { key: 'read-by-a-function' } });
  const operator = await fixture.start({ env: { TOKEN: 'from-the-environment' } });
  const app = await fixture.apply('app', { workload: true, random: true });
  await app.ready(1);
  expect(await app.shows('Deployed', 'InstallSuccessful')).toBe('*** *** workbench');

  const password = atob((await fixture.get('Secret', 'app')).data.password);
  await fixture.steerPods('app=app', 'Hang');
  const [{ metadata }] = await fixture.list('Pod');
  const state = { terminated: { exitCode: 1, reason: 'Error', message: `denied for ${password}` } };
  const status = {
    containerStatuses: [{ name: 'app', image: 'app', imageID: '', ready: false, restartCount: 1, state }],
  };
  await until(async () => {
    await fixture.cluster.client.patch(`/api/v1/namespaces/${fixture.namespace}/pods/${metadata.name}/status`, {
      status,
    });
    return JSON.stringify((await app.get()).status).includes('denied for ***');
  });
  await app.edit({ refuse: 'no' });
  await app.shows('Ready', 'UpgradeError', /workbench\/templates/);
  const shown = JSON.stringify([await app.get(), await fixture.list('Event'), operator.output()]);
  for (const secret of [password, 'from-the-environment', 'read-by-a-function']) expect(shown).not.toContain(secret);
});

test.concurrent.for(['helm3', 'helm4'])(
  'losing the API server during discovery is no fault of the change (%s)',
  async (helm) => {
    const [proxy, { client }] = [await HelmProxy.start(), sharedCluster()];
    const answer = ({ method, path }) =>
      path === '/version' ? client.send({ method, path }) : Promise.reject(new Error('the connection is down'));
    const { stderr } = await proxy.serving({ answer }, (secret) =>
      execa(tools[helm], ['install', 'app', WORKBENCH, '--dry-run=server'], {
        env: { HOME: tempFolder(), HELM_KUBEAPISERVER: proxy.url, HELM_KUBEASUSER: secret },
        extendEnv: false,
        reject: false,
      }),
    );
    expect(stderr).toContain('could not get apiVersions');
    expect(explainError(new Error(stderr), 'InstallError', (text) => text).cause).toBe('outside');
  },
);

test.for(['helm3', 'helm4'])(
  '%s asks for the APIs once for all objects, and again after it has written',
  async (name) => {
    const configMap = (suffix, annotations = {}) =>
      JSON.stringify({
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: `{{ .Release.Name }}-${suffix}`, annotations },
      });
    const chartPath = writeFiles(tempFolder(), {
      'Chart.yaml': '{ apiVersion: v2, name: maps, version: 1.0.0 }',
      'templates/maps.yaml': [configMap('a'), configMap('b'), configMap('c', { 'helm.sh/hook': 'post-install' })].join(
        '\n---\n',
      ),
    });
    const [proxy, { client }, home] = [await HelmProxy.start(), sharedCluster(), tempFolder()];
    const helm = new HelmCommands(await HelmBinary.locate({ binary: tools[name], home, environment: {} }), proxy);
    const requests = [];
    const note = ({ request: { method, url, headers } }) =>
      proxy.url.endsWith(headers.host) && requests.push(`${method} ${url.split('?')[0]}`);
    subscribe('http.server.request.start', note);
    onTestFinished(() => unsubscribe('http.server.request.start', note));

    const access = { answer: (request) => client.send({ ...request, acceptsErrors: true }) };
    const release = { namespace: 'default', name: `apis-${name}` };
    await helm.install({
      release,
      access,
      chartPath,
      values: {},
      labels: { a: 'b' },
      timeout: 60_000,
      hooks: true,
      serverSide: false,
    });
    const firstWrite = requests.findIndex((request) => request.startsWith('POST'));
    expect(requests.slice(0, firstWrite).filter((request) => request === 'GET /apis')).toHaveLength(1);
    expect(requests.slice(firstWrite)).toContain('GET /apis');
    expect(readdirSync(home).filter((file) => file.startsWith('discovery'))).toEqual([]);
  },
);

test('helm gets the APIs from memory only if they were read after the change that it applies', async () => {
  const [proxy, { client }] = [await HelmProxy.start(), sharedCluster()];
  let forwarded = 0;
  const answer = ({ method, path }) =>
    method === 'GET' ? (forwarded++, client.send({ method, path })) : { code: 200, json: {} };
  const forwardedOf = async (methods, changedAt?) => {
    forwarded = 0;
    const run = async (secret) => {
      for (const method of methods)
        await (await fetch(`${proxy.url}/apis`, { method, headers: { 'Impersonate-User': secret } })).json();
    };
    await proxy.serving({ answer }, run, { changedAt });
    return forwarded;
  };
  const now = vi.spyOn(performance, 'now');
  onTestFinished(() => now.mockRestore());
  const at = (time, methods, changedAt) => (now.mockReturnValue(time), forwardedOf(methods, changedAt));
  expect(await at(100, ['GET', 'GET'], 50)).toBe(1);
  expect(await at(200, ['GET'], 50)).toBe(0);
  expect(await at(300, ['GET'], 250)).toBe(1);
  expect(await at(400, ['GET', 'POST', 'GET', 'GET'], 50)).toBe(1);
  expect(await at(1500, ['GET'], 50)).toBe(1);
  now.mockReturnValue(1550);
  proxy.forgetApis();
  expect(await at(1600, ['GET'], 50)).toBe(1);
});
