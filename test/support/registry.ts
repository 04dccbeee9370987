import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import path from 'node:path';
import { basic, packChart, sha256, writeFiles } from './repository.ts';
import { afterFile, tempFolder, until } from './tools.ts';

/**
 * Is true if docker-registry is not installed, for use with `skipIf`. It is always false in CI, which must not skip.
 */
export const registryMissing = !process.env.CI && spawnSync('docker-registry', ['--version']).error !== undefined;

export const MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
export const INDEX = 'application/vnd.oci.image.index.v1+json';
export const REGISTRY_LOGIN = { username: 'robot', password: 'open-sesame' };
/** The hash is precomputed, because the registry accepts only bcrypt and Node has no bcrypt. */
const HTPASSWD = 'robot:$2b$04$chartwrighttestsaltabeMdOhHg3/z5LLYz9CGtOiRMNfRlvLHLu';

/** Starts Debian's docker-registry on loopback, over plain HTTP. With `authenticated` it requires `REGISTRY_LOGIN`. */
export async function startRegistry({ authenticated = false } = {}) {
  const folder = tempFolder();
  const configuration = {
    version: '0.1',
    storage: { inmemory: {} },
    http: { addr: '127.0.0.1:0' },
    ...(authenticated && { auth: { htpasswd: { realm: 'charts', path: path.join(folder, 'htpasswd') } } }),
  };
  writeFiles(folder, { 'config.yml': JSON.stringify(configuration), htpasswd: HTPASSWD });
  const child = spawn('docker-registry', ['serve', path.join(folder, 'config.yml')]);
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const stop = async () => void (child.kill() && (await closed));
  afterFile(stop);
  const host = await Promise.race([
    until(() => /listening on (127\.0\.0\.1:\d+)/.exec(output)?.[1]),
    closed.then(() => Promise.reject(new Error(`docker-registry ended: ${output}`))),
  ]);

  async function send(method, target, body?, type = 'application/octet-stream') {
    const headers = { authorization: basic(REGISTRY_LOGIN), 'content-type': type, accept: `${MANIFEST}, ${INDEX}` };
    const response = await fetch(new URL(target, `http://${host}`), { method, body, headers });
    if (!response.ok) throw new Error(`${method} ${target}: ${await response.text()}`);
    return response.headers;
  }

  async function upload(name, mediaType, data) {
    const digest = `sha256:${sha256(data)}`;
    const location = (await send('POST', `/v2/charts/${name}/blobs/uploads/`)).get('location');
    await send('PUT', `${location}&digest=${digest}`, data);
    return { mediaType, digest, size: data.length };
  }

  return {
    host,
    stop,
    reference: (name) => `oci://${host}/charts/${name}`,
    /**
     * Pushes a chart, and resolves with the manifest's digest. It takes the options of `packChart`, and `tag` for a tag
     * that differs from the version.
     */
    async publish(chartFolder, { tag, ...options } = {}) {
      const { metadata, archive } = packChart(chartFolder, options);
      const { name, version } = metadata;
      const config = await upload(
        name,
        'application/vnd.cncf.helm.config.v1+json',
        Buffer.from(JSON.stringify(metadata)),
      );
      const layer = await upload(name, 'application/vnd.cncf.helm.chart.content.v1.tar+gzip', archive);
      const manifest = JSON.stringify({ schemaVersion: 2, config, layers: [layer] });
      const target = `/v2/charts/${name}/manifests/${tag ?? version.replace('+', '_')}`;
      await send('PUT', target, manifest, MANIFEST);
      return `sha256:${sha256(manifest)}`;
    },
    /** Pushes an index of manifests and other indexes, which are given by digest, and resolves with its digest. */
    async publishIndex(name, tag, digests) {
      const manifests = [];
      for (const digest of digests) {
        const headers = await send('HEAD', `/v2/charts/${name}/manifests/${digest}`);
        manifests.push({ digest, mediaType: headers.get('content-type'), size: Number(headers.get('content-length')) });
      }
      const index = JSON.stringify({ schemaVersion: 2, mediaType: INDEX, manifests });
      await send('PUT', `/v2/charts/${name}/manifests/${tag}`, index, INDEX);
      return `sha256:${sha256(index)}`;
    },
    /** Pushes an image without layers, and resolves with the manifest's digest. */
    async publishImage(name, tag) {
      const config = await upload(name, 'application/vnd.oci.image.config.v1+json', Buffer.from('{}'));
      const manifest = JSON.stringify({ schemaVersion: 2, config, layers: [] });
      await send('PUT', `/v2/charts/${name}/manifests/${tag}`, manifest, MANIFEST);
      return `sha256:${sha256(manifest)}`;
    },
    /** Pushes an image whose tag names an index, as for several platforms, and resolves with the index's digest. */
    async publishImage(name, tag) {
      const [imageType, indexType] = ['manifest', 'index'].map((kind) => `application/vnd.oci.image.${kind}.v1+json`);
      const config = await upload(name, 'application/vnd.oci.image.config.v1+json', Buffer.from(`{"tag":"${tag}"}`));
      const image = JSON.stringify({ schemaVersion: 2, mediaType: imageType, config, layers: [] });
      const digest = `sha256:${sha256(image)}`;
      await send('PUT', `/v2/charts/${name}/manifests/${digest}`, image, imageType);
      const manifests = [{ mediaType: imageType, digest, size: image.length }];
      const index = JSON.stringify({ schemaVersion: 2, mediaType: indexType, manifests });
      await send('PUT', `/v2/charts/${name}/manifests/${tag}`, index, indexType);
      return `sha256:${sha256(index)}`;
    },
    /** Returns the requests that the registry has logged, in the form `GET /v2/…`. */
    requests: () => [...output.matchAll(/"(\w+ \/v2\/\S*) HTTP/g)].map(([, request]) => request),
  };
}
