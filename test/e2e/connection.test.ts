import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import v8 from 'node:v8';
import vm from 'node:vm';
import { describe, expect, onTestFinished, test } from 'vitest';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/connection.ts';
import { Informer } from '../../src/kube/informer.ts';
import { CONFIG_MAPS, pathOf } from '../../src/kube/object.ts';
import { startApiProxy } from '../support/api-proxy.ts';
import { sharedCluster } from '../support/cluster.ts';
import { installKind } from '../support/sdk-project.ts';
import { afterFile, tempFolder, until } from '../support/tools.ts';

const cluster = sharedCluster();
const isWatch = (url) => url.searchParams.has('watch');

async function setUp(resource = CONFIG_MAPS) {
  const [namespace, proxy] = await Promise.all([cluster.namespace(), startApiProxy(cluster)]);
  const collection = pathOf(resource, { namespace });
  const requests = [];
  proxy.onRequest = (url) => requests.push(url);
  return {
    proxy,
    requests,
    collection,
    add: (name, labels = { watched: 'yes' }) =>
      cluster.client.create(collection, {
        apiVersion: resource.apiVersion,
        kind: resource.kind,
        metadata: { name, labels },
      }),
    async startInformer(options = {}) {
      const changes = [];
      const health = [];
      const informer = new Informer({
        client: proxy.client,
        resource,
        namespace,
        labelSelector: 'watched',
        keep: ({ metadata: { name, uid, resourceVersion } }) => ({ name, uid, resourceVersion }),
        onChange: (change) => changes.push(change),
        onHealth: (error) => health.push(error?.message ?? 'working'),
        ...options,
      });
      onTestFinished(() => informer.stop());
      await informer.started;
      const names = () => [...informer.entries.values()].map(({ name }) => name).sort();
      return { informer, changes, health, names };
    },
  };
}

describe('informers', () => {
  test('an informer lists a large collection in pages', async () => {
    const { add, startInformer, requests } = await setUp();
    for (let batch = 0; batch < 13; batch++) {
      await Promise.all(Array.from({ length: 20 }, (_, index) => add(`item-${batch}-${index}`)));
    }
    const { names } = await startInformer({ metadataOnly: true });
    expect(names()).toHaveLength(260);
    expect(requests.filter((url) => !isWatch(url)).map((url) => url.searchParams.has('continue'))).toEqual([
      false,
      true,
    ]);
  });

  test('an informer resumes from a bookmark without listing again', async () => {
    const { proxy, add, startInformer, requests } = await setUp();
    proxy.onRequest = (url) => {
      requests.push(url);
      // The API server sends a bookmark two seconds before it ends an API watch.
      if (isWatch(url)) url.searchParams.set('timeoutSeconds', '3');
    };
    const { changes, health } = await startInformer();
    const unwatched = await add('unwatched', {});
    await until(
      () => Number(requests.at(-1).searchParams.get('resourceVersion')) >= unwatched.metadata.resourceVersion,
    );
    expect(requests.filter((url) => !isWatch(url))).toHaveLength(1);
    expect({ changes, health }).toEqual({ changes: [], health: [] });
  });

  test('an informer lists again when its resourceVersion has expired, and reports only the changes it missed', async () => {
    // The API server keeps no history from before a kind existed, so an early resourceVersion has expired.
    const { proxy, collection, add, startInformer } = await setUp(await installKind(cluster, 'Young'));
    await Promise.all(['kept', 'deleted', 'replaced'].map((name) => add(name)));
    const { changes, names } = await startInformer();
    changes.length = 0;
    proxy.silence();
    await Promise.all(['deleted', 'replaced'].map((name) => cluster.client.delete(`${collection}/${name}`)));
    await Promise.all(['added', 'replaced'].map((name) => add(name)));
    proxy.onRequest = (url) => {
      url.searchParams.set('resourceVersion', '1');
      proxy.onRequest = undefined;
    };
    proxy.silent = false;
    proxy.cut();

    await expect.poll(names).toEqual(['added', 'kept', 'replaced']);
    expect(changes.map(({ before, after, listed }) => [before?.name, after?.name, listed])).toEqual([
      [undefined, 'added', true],
      ['replaced', 'replaced', true],
      ['deleted', undefined, true],
    ]);
  });

  test('an informer replaces a connection that has gone silent, and misses no change', async () => {
    const { proxy, add, startInformer } = await setUp();
    const { informer, health, names } = await startInformer({ silenceLimit: 1500 });
    proxy.silence();
    await add('meanwhile');
    await until(() => !informer.live);
    expect(health).toEqual([expect.stringMatching(/went silent/)]);
    proxy.silent = false;
    await expect.poll(names).toEqual(['meanwhile']);
    expect(health).toContain('working');
  });

  test('an informer of a kind in which nothing changes reports no failure, and still sees the next change', async () => {
    const { proxy, add, startInformer, requests } = await setUp(await installKind(cluster, 'Unused'));
    proxy.onRequest = (url) => {
      requests.push(url);
      // Whether the API server sends a bookmark depends on what else happens in the cluster.
      url.searchParams.delete('allowWatchBookmarks');
    };
    const { health, names } = await startInformer({ silenceLimit: 2900 });
    await until(() => requests.filter(isWatch).length >= 4);
    await add('first');
    await expect.poll(names).toEqual(['first']);
    expect(health).toEqual([]);
  });

  test('an informer reports API watches that open, but then neither send anything nor end', async () => {
    const { proxy, startInformer } = await setUp();
    proxy.onRequest = (url, response) => isWatch(url) && response.flushHeaders();
    const { health } = await startInformer({ silenceLimit: 500 });
    await expect.poll(() => health).toEqual([expect.stringMatching(/went silent/)]);
  });

  test('an informer stays unhealthy while every API watch opens and then fails', async () => {
    const { proxy, startInformer } = await setUp();
    let watches = 0;
    proxy.onRequest = (url, response) => {
      if (!isWatch(url)) return;
      watches++;
      response.end(`${JSON.stringify({ type: 'ERROR', object: { code: 500, message: 'conversion failed' } })}\n`);
    };
    const { informer, health } = await startInformer();
    await until(() => watches >= 3);
    expect(health).toEqual(['conversion failed']);
    proxy.onRequest = undefined;
    await until(() => informer.live);
  });

  test('informers leak neither sockets nor heap over a thousand reconnects', async () => {
    const informerCount = 100;
    const { proxy, collection, add, startInformer } = await setUp();
    proxy.onRequest = undefined;
    await add('heartbeat');
    let lastVersion;
    const informers = await Promise.all(
      Array.from({ length: informerCount }, () => startInformer({ onChange() {}, onHealth() {} })),
    );
    const caughtUp = ({ informer }) => [...informer.entries.values()][0].resourceVersion === lastVersion;
    v8.setFlagsFromString('--expose-gc');
    const collectGarbage = vm.runInNewContext('gc');
    const afterReconnects = async (count) => {
      for (let round = 0; round < count / informerCount; round++) {
        proxy.cut();
        const heartbeat = await cluster.client.patch(`${collection}/heartbeat`, { data: { after: lastVersion ?? '' } });
        lastVersion = heartbeat.metadata.resourceVersion;
        await until(() => informers.every(caughtUp), { interval: 10 });
      }
      collectGarbage();
      const sockets = process.getActiveResourcesInfo().filter((type) => type === 'TCPSocketWrap').length;
      return { heap: process.memoryUsage().heapUsed, sockets };
    };

    const before = await afterReconnects(200);
    const after = await afterReconnects(1000);
    expect(proxy.sockets.size).toBe(informerCount);
    expect(before.sockets).toBeGreaterThanOrEqual(informerCount);
    expect(after.sockets).toBeLessThanOrEqual(before.sockets + informerCount);
    // A leaked request or socket takes several KiB, so 2 KiB for each reconnect is a safe limit.
    expect(after.heap - before.heap).toBeLessThan(1000 * 2048);
  });
});

describe('requests to the API server', () => {
  test('a request that gets a 429 is sent again after the time in Retry-After', async () => {
    const { proxy, collection } = await setUp();
    const arrivals = [];
    proxy.onRequest = (_url, response) => {
      if (arrivals.push(performance.now()) === 1) response.writeHead(429, { 'Retry-After': '2' }).end();
    };
    const created = await proxy.client.create(collection, { metadata: { name: 'patient' }, data: { a: 'é' } });
    expect(created.data).toEqual({ a: 'é' });
    expect(arrivals[1] - arrivals[0]).toBeGreaterThan(1900);
  });

  test('when the API server closes an idle socket, a read is sent again but a write is not', async () => {
    const { proxy, collection } = await setUp();
    const closeOnce = (_url, response) => {
      proxy.onRequest = undefined;
      response.destroy();
    };
    await proxy.client.get(collection);
    proxy.onRequest = closeOnce;
    expect(await proxy.client.get(collection)).toMatchObject({ kind: 'ConfigMapList' });
    proxy.onRequest = closeOnce;
    await expect(proxy.client.create(collection, { metadata: { name: 'once' } })).rejects.toThrow(
      /^cannot reach the API server at 127.0.0.1:\d+: /,
    );
  });

  test.each(['pod', 'kubeconfig'])('the client picks up a rotated token file (%s credentials)', async (source) => {
    const folder = tempFolder();
    const file = (name) => path.join(folder, name);
    const config = JSON.parse(readFileSync(cluster.kubeconfig, 'utf8'));
    const { token } = config.users[0].user;
    config.users[0].user = { tokenFile: 'token' };
    writeFileSync(file('kubeconfig'), JSON.stringify(config));
    writeFileSync(file('token'), 'expired');
    writeFileSync(file('namespace'), 'default');
    copyFileSync(cluster.certificate, file('ca.crt'));
    const { hostname, port } = new URL(cluster.server);
    const pod = {
      KUBERNETES_SERVICE_HOST: hostname,
      KUBERNETES_SERVICE_PORT: port,
      CHARTWRIGHT_SERVICE_ACCOUNT_DIR: folder,
    };
    const connection = loadConnection({ environment: source === 'pod' ? pod : { KUBECONFIG: file('kubeconfig') } });
    const client = KubeClient.connect(connection);
    afterFile(() => client.close());

    await expect(client.get('/api/v1/namespaces/default')).rejects.toMatchObject({ code: 401 });
    writeFileSync(file('token'), `${token}\n`);
    expect(await client.get('/api/v1/namespaces/default')).toMatchObject({ kind: 'Namespace' });
  });
});
