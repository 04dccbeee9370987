import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import path from 'node:path';
import { pipeline } from 'node:stream';
import { beforeAll, describe, expect, test } from 'vitest';
import { selfSignedCertificate } from '../../src/manager/metrics/self-signed.ts';
import { REGISTRY_LOGIN, registryMissing, startRegistry } from '../support/registry.ts';
import { basic, packChart, serve, writeFiles } from '../support/repository.ts';
import { tempFolder, tools } from '../support/tools.ts';
import { loaded, chartFolder, helm, locateHelm, makeLibrary, render, soon } from './library.ts';

const oci = (reference) => ({ type: 'oci', reference });
const named = (name) => chartFolder({ 'Chart.yaml': `apiVersion: v2\nname: ${name}\nversion: 1.0.0` });

describe.skipIf(registryMissing)('docker-registry', () => {
  let registry;
  beforeAll(async () => {
    registry = await startRegistry();
    for (const version of ['1.0.0', '1.1.0']) await registry.publish(chartFolder(), { version });
  });

  test('serves what helm pushed, with + as _ in the tag', async () => {
    const file = path.join(tempFolder(), 'pushed.tgz');
    writeFileSync(file, packChart(named('pushed'), { version: '1.2.0+build.7' }).archive);
    await helm.run({ args: ['push', file, `oci://${registry.host}/charts`, '--plain-http'] });
    const library = makeLibrary();
    const chart = await library.fetch(oci(registry.reference('pushed')), { chartVersion: '1.2.0+build.7' });
    expect(chart.version).toBe('1.2.0+build.7');
    expect(await render(chart)).toContain('name: first');
    expect(await library.fetch(oci(`${registry.reference('pushed')}:1.2.0+build.7`))).toBe(chart);
  });

  test('is polled for new tags, and each version is pulled once', async () => {
    const folder = named('polled');
    await registry.publish(folder, { version: '1.0.0' });
    await registry.publish(folder, { version: '9.0.0', tag: 'latest' });
    const feed = await makeLibrary().open(oci(registry.reference('polled')));
    expect((await loaded(() => feed.choose())).chart.version).toBe('1.0.0');
    await registry.publish(folder, { version: '1.1.0' });
    await soon(() => feed.choose().chart.version === '1.1.0');
    const count = (request) =>
      registry.requests().filter((each) => each.startsWith(`GET /v2/charts/polled/${request}`)).length;
    const polls = count('tags');
    await soon(() => count('tags') > polls + 1);
    feed.stop();
    expect([count('blobs'), count('manifests'), feed.changes.count]).toEqual([2, 2, 2]);
  });

  test('a tag that is not a full version is used only when it is named exactly, as helm does', async () => {
    const folder = named('tagged');
    for (const version of ['1.0.0', '1.1.0', 'v0.9.0']) await registry.publish(folder, { version });
    for (const tag of ['4821337', '7.1', '2026.01.05']) await registry.publish(folder, { version: '0.0.1', tag });
    const reference = registry.reference('tagged');
    const library = makeLibrary();
    for (const chartVersion of [undefined, '>=1', '4821337', '2026.01.05', 'v0.9.0']) {
      const { version } = await library.fetch(oci(reference), { chartVersion });
      const args = ['show', 'chart', reference, '--plain-http', `--version=${chartVersion ?? ''}`];
      expect((await helm.run({ args })).stdout).toContain(`\nversion: ${version}\n`);
    }
    expect(await library.fetch(oci(reference), { chartVersion: '<1' })).toMatchObject({ version: 'v0.9.0' });
  });

  test('a tag is followed when it moves, and a digest always gives the same chart', async () => {
    const folder = named('fixed');
    const digest = await registry.publish(folder, { version: '1.0.0-rc.1', tag: 'stable' });
    const library = makeLibrary();
    const feed = await library.open(oci(`${registry.reference('fixed')}:stable`));
    const { chart } = await loaded(() => feed.choose());
    await registry.publish(folder, { version: '2.0.0', tag: 'stable' });
    await soon(() => feed.choose().chart.version === '2.0.0');
    feed.stop();
    expect(await library.fetch(oci(`${registry.reference('fixed')}:stable@${digest}`))).toBe(chart);
    await expect(library.fetch(oci(`${registry.reference('fixed')}:gone`))).rejects.toThrow('fixed:gone has no');
    await expect(library.fetch(oci(registry.reference('absent')))).rejects.toThrow('404');
  });

  test('finds the chart in an index, as Helm 4 does, unless there is none or more than one', async () => {
    const publish = (version) => registry.publish(named('indexed'), { version, tag: `chart-${version}` });
    const index = (tag, ...digests) => registry.publishIndex('indexed', tag, digests);
    const [image, chart] = [await registry.publishImage('indexed', 'image'), await publish('1.0.0')];
    const digest = await index('1.0.0', image, chart);
    await index('nested', digest, chart);
    const reference = registry.reference('indexed');
    const [library, helm4] = [makeLibrary(), await locateHelm(tools.helm4)];
    for (const suffix of ['', ':nested', `@${digest}`])
      expect(await library.fetch(oci(reference + suffix))).toMatchObject({ name: 'indexed', version: '1.0.0' });
    expect((await helm4.run({ args: ['show', 'chart', reference, '--plain-http'] })).stdout).toContain('name: indexed');

    await index('none', image);
    await expect(library.fetch(oci(`${reference}:none`))).rejects.toThrow('is not a Helm chart');
    await index('two', chart, await publish('2.0.0'));
    await expect(library.fetch(oci(`${reference}:two`))).rejects.toThrow('is an index of several charts');
  });

  test('requires valid credentials, and the chart stays in use when the registry goes down', async () => {
    const guarded = await startRegistry({ authenticated: true });
    await guarded.publish(chartFolder());
    const source = oci(guarded.reference('web'));
    const pull = { '.dockerconfigjson': JSON.stringify({ auths: { [guarded.host]: REGISTRY_LOGIN } }) };
    const library = makeLibrary({ secrets: { pull, wrong: { ...REGISTRY_LOGIN, password: 'no' } } });
    await expect(library.fetch(source)).rejects.toThrow('401 Unauthorized; check chartCredentials');
    await expect(library.fetch(source, { chartCredentials: 'wrong' })).rejects.toThrow('401');
    const feed = await library.open(source, { chartCredentials: 'pull' });
    const good = await loaded(() => feed.choose());
    await guarded.stop();
    await soon(() => feed.problem?.includes('ECONNREFUSED'));
    feed.stop();
    expect(feed.choose()).toEqual({ state: 'ready', chart: good.chart });
  });

  /** Passes requests on to the registry, unless `intercept` has answered. */
  function gateway(intercept, alter = (_url, body) => body, tls?) {
    return serve(async (request, response) => {
      if (intercept(request, response)) return;
      const { method, url, headers } = request;
      const answer = await fetch(`http://${registry.host}${url}`, {
        method,
        headers: { accept: headers.accept ?? '*/*' },
      });
      response.writeHead(answer.status).end(alter(url, Buffer.from(await answer.arrayBuffer())));
    }, tls);
  }

  test('behind a token service, with paged tags and blobs on another host', async () => {
    let issued = 0;
    const tokens = await serve(({ headers }, response) =>
      headers.authorization === basic(REGISTRY_LOGIN)
        ? response.end(`{"token":"t${++issued}"}`)
        : response.writeHead(401).end(),
    );
    const storage = await gateway(() => false);
    const front = await gateway(({ url, headers }, response) => {
      const challenge = { 'www-authenticate': `Bearer realm="${tokens.url}/token",service="charts"` };
      // The first token expires in the middle of the pull.
      const valid = url.includes('/blobs/') ? 'Bearer t2' : 'Bearer t1';
      if (headers.authorization !== valid) return response.writeHead(401, challenge).end();
      if (url.includes('/blobs/')) return response.writeHead(307, { location: storage.url + url }).end();
      if (url.endsWith('/list'))
        return response.writeHead(200, { link: `<${url}?last=1.0.0>; rel="next"` }).end('{"tags":["1.0.0"]}');
    });
    const source = oci(`oci://127.0.0.1:${front.port}/charts/web`);
    const library = makeLibrary({ secrets: { pull: REGISTRY_LOGIN } });
    expect(await library.fetch(source, { chartCredentials: 'pull' })).toMatchObject({ version: '1.1.0' });
    expect(decodeURIComponent(tokens.requests[0].url)).toBe('/token?service=charts&scope=repository:charts/web:pull');
    expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined]);
    await expect(library.fetch(source)).rejects.toThrow('/token answered 401');
  });

  test.each([
    ['versions are refused', (index) => `1.0.${index}`, /more than 100000 versions/],
    ['other tags do not count', (index) => `sha256-${index}.sig`, /^1\.1\.0$/],
  ])('too many %s', async (_, tagOf, outcome) => {
    const tags = ['1.1.0', ...Array.from({ length: 100_000 }, (_, index) => tagOf(index))];
    const front = await gateway(({ url }, response) => url.endsWith('/list') && response.end(JSON.stringify({ tags })));
    const fetching = makeLibrary().fetch(oci(`oci://127.0.0.1:${front.port}/charts/web`));
    expect(await fetching.then(({ version }) => version, String)).toMatch(outcome);
  });

  test.each([400, 403])('a token that is answered with %d is replaced within the same poll', async (status) => {
    let valid = 'first';
    const tokens = await serve((_, response) => response.end(JSON.stringify({ token: valid })));
    const front = await gateway(({ headers: { authorization } }, response) => {
      if (!authorization) return response.writeHead(401, { 'www-authenticate': `Bearer realm="${tokens.url}"` }).end();
      if (authorization !== `Bearer ${valid}`) return response.writeHead(status).end();
    });
    const library = makeLibrary();
    const feed = await library.open(oci(`oci://127.0.0.1:${front.port}/charts/web`));
    await loaded(() => feed.choose());
    valid = 'second';
    await soon(() => front.requests.filter(({ headers }) => headers.authorization === 'Bearer second').length > 2);
    feed.stop();
    expect(library.logged.join()).not.toContain(`answered ${status}`);
  });

  test('a login that is answered with 403 is replaced by the one that is now in the Secret', async () => {
    let valid = REGISTRY_LOGIN;
    const secrets = { pull: valid };
    const front = await gateway(({ headers: { authorization } }, response) => {
      if (!authorization) return response.writeHead(401, { 'www-authenticate': 'Basic realm="charts"' }).end();
      if (authorization !== basic(valid)) return response.writeHead(403).end();
    });
    const source = oci(`oci://127.0.0.1:${front.port}/charts/web`);
    const feed = await makeLibrary({ secrets }).open(source, { chartCredentials: 'pull' });
    await loaded(() => feed.choose());
    valid = { ...REGISTRY_LOGIN, password: 'rotated' };
    await soon(() => feed.problem?.includes('403 Forbidden; check chartCredentials'));
    secrets.pull = valid;
    await soon(() => !feed.problem);
    feed.stop();
  });

  test('gets no request, not even for a new pin, until the time that Retry-After names', async () => {
    const times = [];
    const front = await gateway(
      (_, response) => times.push(Date.now()) === 1 && response.writeHead(429, { 'retry-after': '2' }).end(),
    );
    const feed = await makeLibrary().open(oci(`oci://127.0.0.1:${front.port}/charts/web`));
    expect((await loaded(() => feed.choose())).message).toMatch(/429 Too Many Requests .* no request until 2\d{3}-/);
    await soon(() => feed.choose('1.0.0').chart);
    feed.stop();
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(2000);
  });

  test('is trusted over HTTPS if SSL_CERT_FILE holds its CA', async () => {
    const tls = await selfSignedCertificate();
    const { port } = await gateway(() => false, undefined, tls);
    const source = oci(`oci://127.0.0.1:${port}/charts/web`);
    await expect(makeLibrary().fetch(source)).rejects.toThrow(/self.signed/);
    const environment = { SSL_CERT_FILE: path.join(writeFiles(tempFolder(), { 'ca.pem': tls.cert }), 'ca.pem') };
    expect(await makeLibrary({ environment }).fetch(source)).toMatchObject({ version: '1.1.0' });
  });

  test.each(['/blobs/', '/manifests/sha256'])('content at %s must match its digest', async (part) => {
    const { port } = await gateway(
      () => false,
      (url, body) => (url.includes(part) ? Buffer.concat([body, Buffer.from(' ')]) : body),
    );
    await expect(makeLibrary().fetch(oci(`oci://127.0.0.1:${port}/charts/web`))).rejects.toThrow(
      'but the source states',
    );
  });

  test('plain HTTP is not tried for a host other than loopback', async () => {
    const proxy = await serve((_, response) => response.writeHead(500).end());
    proxy.server.on('connect', (_, socket) => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(proxy.port, '127.0.0.1'), socket, () => {});
    });
    const library = makeLibrary({ environment: { HTTPS_PROXY: proxy.url, HTTP_PROXY: proxy.url } });
    await expect(library.fetch(oci('oci://registry.test/charts/web'))).rejects.toThrow(
      /cannot reach registry.test.*wrong version/,
    );
    expect(proxy.requests).toEqual([]);
  });
});
