import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { expect } from 'vitest';
import { parse, stringify } from 'yaml';
import { startOperator } from '../support/operator.ts';
import { conditionOf, objectsIn } from '../support/project.ts';
import { packFolder, serve, sha256 } from '../support/repository.ts';
import { eventually, tempFolder, until } from '../support/tools.ts';

/** Installs the CRDs that the release generated, since upgrading the operator's image does not replace them. */
export async function installCrds(cluster, format) {
  const folder = path.join(format.folder, 'project/config/crd/bases');
  await cluster.kubectl(['create', '--filename', folder]);
  for (const kind of [...format.kinds, ...format.runKinds]) {
    await until(() => cluster.client.get(`/apis/${format.group}/v1/${pluralOf(kind)}`));
  }
}

/** A new namespace, with the watches file, the charts and the chart repository that a fixture's operator needs. */
export async function createInstallation({ cluster, format, namespace }) {
  const { client } = cluster;
  await client.create('/api/v1/namespaces', { metadata: { name: namespace } });
  await until(() => client.get(`/api/v1/namespaces/${namespace}/serviceaccounts/default`));

  const folder = tempFolder();
  const watchesFile = path.join(folder, 'watches.yaml');
  const functionScript = path.join(format.folder, 'function.sh');
  if (existsSync(functionScript)) cpSync(functionScript, path.join(folder, 'function.sh'));
  const kubeconfig = kubeconfigWithNamespace(cluster, namespace);
  const served = new Map();
  const repository = await serve(({ url }, response) =>
    response.writeHead(served.has(url) ? 200 : 404).end(served.get(url)),
  );
  const index = [];
  const apiVersion = `${format.group}/v1`;
  const urlOf = (kind, name = '') => `/apis/${apiVersion}/namespaces/${namespace}/${pluralOf(kind)}/${name}`;
  const listAll = async (kinds) => (await Promise.all(kinds.map((kind) => client.list(urlOf(kind))))).flat();

  /** Only the version line changes. The digest covers every byte, so no YAML library may rewrite a chart's file. */
  function publish(version) {
    const chart = path.join(folder, `site-${version}`);
    cpSync(path.join(format.folder, 'chart'), chart, { recursive: true });
    const metadata = path.join(chart, 'Chart.yaml');
    writeFileSync(metadata, readFileSync(metadata, 'utf8').replace('1.0.0', version));

    // One more file gives this copy a digest of its own, so the operator cannot get it from another watch.
    const unshared = path.join(folder, `unshared-${version}`);
    cpSync(chart, unshared, { recursive: true });
    writeFileSync(path.join(unshared, 'unshared.txt'), 'Only one watch has this chart.\n');

    const archive = packFolder(chart);
    served.set(`/site-${version}.tgz`, archive);
    index.push({ name: 'site', version, urls: [`site-${version}.tgz`], digest: sha256(archive) });
    served.set('/index.yaml', stringify({ apiVersion: 'v1', entries: { site: index } }));

    const watches = readFileSync(path.join(format.folder, 'watches.yaml'), 'utf8');
    writeFileSync(watchesFile, watches.replaceAll('1.1.0', version).replace('REPOSITORY_URL', repository.url));
  }

  function resource(kind, name) {
    const url = urlOf(kind, name);
    async function waitFor(check, what) {
      let last;
      const matches = async () => {
        last = await client.get(url);
        return last.status.observedGeneration === last.metadata.generation && check(last);
      };
      await until(matches).catch(() => {
        throw new Error(`${kind} ${name} never had ${what}. Its status: ${stringify(last?.status)}`);
      });
    }
    const shows = (type, reason, revision) =>
      waitFor(
        (found) => conditionOf(found, type)?.reason === reason && found.status.deployedRelease.revision === revision,
        `${type} ${reason} at revision ${revision}`,
      );
    return {
      get: () => client.get(url),
      waitFor,
      shows,
      ready: (revision) => shows('Ready', 'Healthy', revision),
      create: (spec, annotations = {}) =>
        client.create(urlOf(kind), { apiVersion, kind, metadata: { name, annotations: prefixed(annotations) }, spec }),
      edit: (spec) => client.patch(url, { spec }),
      annotate: (annotations) => client.patch(url, { metadata: { annotations: prefixed(annotations) } }),
      async delete() {
        await client.delete(url);
        await until(async () => !(await client.get(url)));
      },
    };
  }

  /** A run of an operation of OperatedSite. */
  function run(name) {
    const { get, create, delete: remove } = resource('OperatedSiteOperation', name);
    const endsWith = (reason) =>
      eventually(async () => {
        const { metadata, status } = await get();
        expect(
          status.conditions.map((condition) => condition.reason),
          name,
        ).toContain(reason);
        expect(metadata.annotations['chartwright.io/outcome'], name).toBe(status.phase);
      });
    return { create, endsWith, delete: remove };
  }

  /** The requests that the `values` or the `status` function has got. */
  function requestsTo(name) {
    const file = path.join(folder, `${name}-requests.jsonl`);
    const lines = existsSync(file) ? readFileSync(file, 'utf8').trim().split('\n') : [];
    return lines.map((line) => JSON.parse(line));
  }

  return {
    ...objectsIn(cluster, namespace),
    cluster,
    format,
    namespace,
    repositoryUrl: repository.url,
    urlOf,
    publish,
    resource,
    run,
    requestsTo,
    resources: () => listAll(format.kinds),
    runs: () => listAll(format.runKinds),
    start: (options) =>
      startOperator({
        cluster,
        watchesFile,
        kubeconfig,
        env: { WATCH_NAMESPACE: namespace, SITE_REGION: 'north' },
        ...options,
      }),
  };
}

/** The operator stores charts in the namespace of its kubeconfig. No other test's operator may find them there. */
function kubeconfigWithNamespace(cluster, namespace) {
  const config = parse(readFileSync(cluster.kubeconfig, 'utf8'));
  config.contexts[0].context.namespace = namespace;
  const file = path.join(tempFolder(), 'kubeconfig');
  writeFileSync(file, stringify(config), { mode: 0o600 });
  return file;
}

function pluralOf(kind) {
  return `${kind.toLowerCase()}s`;
}

function prefixed(annotations) {
  return Object.fromEntries(Object.entries(annotations).map(([name, text]) => [`chartwright.io/${name}`, text]));
}
