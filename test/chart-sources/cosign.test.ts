import { generateKeyPairSync } from 'node:crypto';
import { beforeAll, describe, expect, test } from 'vitest';
import { INDEX, MANIFEST, registryMissing, startRegistry } from '../support/registry.ts';
import { serve } from '../support/repository.ts';
import { cosignKey } from '../support/signing.ts';
import { chartFolder, chartYaml, loaded, makeLibrary, soon } from './library.ts';

const verify = { provider: 'cosign', secret: 'keys' };
const PEM = {
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
  publicKeyEncoding: { type: 'spki', format: 'pem' },
};
const tagOf = (digest) => digest.replace(':', '-');

describe.skipIf(registryMissing)('a watch that verifies cosign signatures', () => {
  let registry, trusted, other;
  let count = 0;
  // The first run may have to install cosign.
  beforeAll(async () => {
    [registry, trusted, other] = await Promise.all([startRegistry(), cosignKey(), cosignKey()]);
  }, 300_000);

  /** A chart with a repository of its own in the registry. */
  function newChart() {
    const name = `chart${++count}`;
    const folder = chartFolder({ 'Chart.yaml': chartYaml().replace('web', name) });
    const url = (reference) => `http://${registry.host}/v2/charts/${name}/manifests/${reference}`;
    const read = (reference) => fetch(url(reference), { headers: { accept: `${MANIFEST}, ${INDEX}` } });
    return {
      async publish(version) {
        const digest = await registry.publish(folder, { version });
        return { digest, image: `${registry.host}/charts/${name}@${digest}` };
      },
      async publishIndex(tag, digests) {
        return `${registry.host}/charts/${name}@${await registry.publishIndex(name, tag, digests)}`;
      },
      async copyManifest(from, to) {
        const response = await read(from);
        const headers = { 'content-type': response.headers.get('content-type') };
        expect((await fetch(url(to), { method: 'PUT', headers, body: await response.text() })).status).toBe(201);
      },
      read,
      open({ keys = { 'cosign.pub': trusted.publicKey }, host = registry.host, suffix = '' } = {}) {
        const source = { type: 'oci', reference: `oci://${host}/charts/${name}${suffix}` };
        return makeLibrary({ secrets: { keys } }).open(source, { verify, chartPollPeriod: 100 });
      },
    };
  }
  const newest = async (opening) => {
    const feed = await opening;
    return loaded(() => feed.choose());
  };

  test.each([
    { major: 2, signatureTag: (digest) => `${tagOf(digest)}.sig` },
    { major: 3, signatureTag: tagOf },
  ])('takes a version only once the trusted key has signed it with cosign $major', async ({ major, signatureTag }) => {
    const chart = newChart();
    const [first, second] = [await chart.publish('1.0.0'), await chart.publish('1.1.0')];
    await trusted.sign(first.image, { major });
    const feed = await chart.open();
    const refused = async (reason) => {
      await soon(() => feed.problem?.includes(reason));
      expect(feed.problem).toContain('cannot use version 1.1.0');
      expect(feed.choose().chart.version).toBe('1.0.0');
    };
    await refused('it has no cosign signature. Sign it with');
    await other.sign(second.image, { major });
    await refused('none of its cosign signatures was made by a key in the Secret keys');
    await chart.copyManifest(signatureTag(first.digest), signatureTag(second.digest));
    await refused('has signed only another artifact');
    await trusted.sign(second.image, { major });
    await soon(() => feed.choose().chart.version === '1.1.0');

    await chart.copyManifest(first.digest, '2.0.0');
    await soon(() => /holds chart\d+ 1.0.0, and not chart\d+ 2.0.0/.test(feed.problem));
    expect(feed.choose().chart.version).toBe('1.1.0');
  });

  test('verifies a reference with a tag or a digest', async () => {
    const chart = newChart();
    const { digest, image } = await chart.publish('1.0.0');
    await trusted.sign(image);
    await chart.publish('1.1.0');
    for (const tag of ['stable', '2.0.0']) await chart.copyManifest(digest, tag);
    const suffixes = [`@${digest}`, ':stable', ':1.0.0', ':1.1.0', ':2.0.0'];
    const choices = await Promise.all(suffixes.map((suffix) => newest(chart.open({ suffix }))));
    expect(choices.map(({ state }) => state)).toEqual(['ready', 'ready', 'ready', 'unavailable', 'unavailable']);
  });

  test('does not count an attestation as a signature', async () => {
    const chart = newChart();
    await trusted.attest((await chart.publish('1.0.0')).image);
    expect((await newest(chart.open())).message).toContain('or an attestation');
  });

  test('finds a signature that comes after a large attestation', async () => {
    const chart = newChart();
    const { image } = await chart.publish('1.0.0');
    await trusted.attest(image, { sbom: 'x'.repeat(5e6) });
    await trusted.sign(image);
    expect(await newest(chart.open())).toMatchObject({ state: 'ready' });
  });

  test.each([
    ['a bundle from cosign 2', { major: 2, flags: ['--new-bundle-format'] }],
    ['the older format from cosign 3', { flags: ['--new-bundle-format=false'] }],
    ['an RSA key with cosign 2', { major: 2 }, ['rsa', { modulusLength: 3072 }]],
    ['an RSA key with cosign 3', {}, ['rsa', { modulusLength: 3072 }]],
    ['a P-384 key with cosign 2', { major: 2 }, ['ec', { namedCurve: 'P-384' }]],
    ['a P-384 key with cosign 3', {}, ['ec', { namedCurve: 'P-384' }]],
  ])('accepts %s', async (_, options, [type, details] = []) => {
    const key = type
      ? await cosignKey({ from: generateKeyPairSync(type, { ...details, ...PEM }).privateKey })
      : trusted;
    const chart = newChart();
    await key.sign((await chart.publish('1.0.0')).image, options);
    const keys = { 'keys.pub': `\uFEFF${other.publicKey}${key.publicKey}`.replaceAll('\n', '\r\n'), 'cosign.key': '' };
    expect(await newest(chart.open({ keys }))).toMatchObject({ state: 'ready' });
  });

  test('takes a chart in an index once the index is signed', async () => {
    const chart = newChart();
    const index = await chart.publishIndex('1.0.0', [(await chart.publish('1.0.0')).digest]);
    const feed = await chart.open();
    expect((await newest(feed)).message).toContain('it has no cosign signature');
    await trusted.sign(index);
    await soon(() => feed.choose().state === 'ready');
    feed.stop();
  });

  /** Passes requests on to the registry, unless `intercept` has answered. Resolves with its host. */
  async function gateway(intercept) {
    const { port } = await serve(async ({ url, method, headers: { accept = '*/*' } }, response) => {
      if (intercept(url, response)) return;
      const answer = await fetch(`http://${registry.host}${url}`, { method, headers: { accept } });
      response
        .writeHead(answer.status, Object.fromEntries(answer.headers))
        .end(Buffer.from(await answer.arrayBuffer()));
    });
    return `127.0.0.1:${port}`;
  }

  test('searches on after a refused request, and does not take a refusal for a missing signature', async () => {
    const chart = newChart();
    const [older, { digest, image }] = [await chart.publish('0.9.0'), await chart.publish('1.0.0')];
    await trusted.sign(older.image);
    await trusted.attest(image);
    const [attestation] = (await (await chart.read(tagOf(digest))).json()).manifests;
    await trusted.sign(image);
    async function choiceWith(refusals) {
      const host = await gateway((url, response) => {
        const [, status] = Object.entries(refusals).find(([end]) => url.endsWith(end)) ?? [];
        return status && response.writeHead(status).end();
      });
      const feed = await chart.open({ host });
      return newest(feed).finally(() => feed.stop());
    }
    const refusals = { '.sig': 403, [`referrers/${digest}`]: 429, [attestation.digest]: 403 };
    expect(await choiceWith(refusals)).toMatchObject({ chart: { version: '1.0.0' } });
    expect((await choiceWith({ [tagOf(digest)]: 429 })).message).toContain('answered 429');
  });

  test('follows the pages of the referrers API, and gives up on a list without end', async () => {
    const chart = newChart();
    const { digest, image } = await chart.publish('1.0.0');
    await trusted.sign(image);
    const index = await (await chart.read(tagOf(digest))).text();
    // Debian's registry has no referrers API. This adds it, and hides the tag that stands in for it.
    let lastPage = 2;
    const host = await gateway((url, response) => {
      if (url.endsWith(tagOf(digest))) return response.writeHead(404).end();
      if (url.includes('/referrers/')) {
        const page = Number(/page=(\d+)/.exec(url)?.[1] ?? 1);
        if (page === lastPage) return response.end(index);
        return response.writeHead(200, { link: `<?page=${page + 1}>; rel="next"` }).end('{"manifests":[]}');
      }
    });
    expect(await newest(chart.open({ host }))).toMatchObject({ state: 'ready' });
    lastPage = Infinity;
    const feed = await chart.open({ host });
    expect((await newest(feed)).message).toContain('within 100 requests');
    feed.stop();
  });

  test.each([
    ['it has no entry whose name ends in .pub', { key: 'text' }],
    ['a.pub is not a PEM public key', { 'a.pub': generateKeyPairSync('ed25519', PEM).privateKey }],
    ['a.pub is not a PEM public key', { 'a.pub': '-----BEGIN PUBLIC KEY-----\nAAAA\n-----END PUBLIC KEY-----' }],
    ['a.pub is not an ECDSA or RSA key', { 'a.pub': generateKeyPairSync('ed25519', PEM).publicKey }],
    [
      'it holds more than 100 keys',
      { 'a.pub': generateKeyPairSync('ec', { namedCurve: 'P-256', ...PEM }).publicKey.repeat(101) },
    ],
  ])('says of a Secret that %s', async (message, keys) => {
    const choice = await newest(newChart().open({ keys }));
    expect(choice.message).toContain(`cannot use the Secret keys to verify charts: ${message}`);
  });
});
