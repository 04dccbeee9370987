// Copies what an operator has stored in a namespace to YAML files, and from there into another cluster.
import { gunzipSync, gzipSync } from 'node:zlib';
import { stringify as toJson } from 'lossless-json';
import { sha256 } from '../support/repository.ts';
import { parseExactly } from './formats.ts';
import { HELD_SPEC } from './scenario.ts';

/** In the order of their restoring. A StatefulSet would create its claims if they were not there yet. */
const OBJECT_KINDS = {
  ConfigMap: 'v1',
  Secret: 'v1',
  PersistentVolumeClaim: 'v1',
  Deployment: 'apps/v1',
  StatefulSet: 'apps/v1',
};
const ANSWERS_TYPE = 'chartwright.io/function-answers.v1';

/** The resources, the runs, the release records with their `release` decoded, and the other objects. */
export async function readState({ resources, runs, list }) {
  const records = [];
  const objects = [];
  for (const [kind, apiVersion] of Object.entries(OBJECT_KINDS)) {
    for (const { status, ...object } of await list(kind)) {
      if (object.type === 'helm.sh/release.v1') records.push(decodeRecord(object));
      else if (object.metadata.name !== 'kube-root-ca.crt') objects.push({ apiVersion, kind, ...decodeJson(object) });
    }
  }
  return { resources: await resources(), runs: await runs(), records, objects };
}

/** What `readState` returned when the format was captured. */
export function storedStateOf({ read, runKinds }) {
  return {
    resources: read('stored/resources.yaml'),
    runs: runKinds.length > 0 ? read('stored/runs.yaml') : [],
    records: read('stored/records.yaml'),
    objects: read('stored/objects.yaml'),
  };
}

/**
 * Creates the stored state in an installation. Only what a cluster assigns is replaced: UIDs, creation times, the
 * repository's port, and the digests that cover a UID or the port.
 */
export async function restoreState(installation) {
  const { cluster, format, create, urlOf, repositoryUrl } = installation;
  const stored = storedStateOf(format);
  const { resources, runs, records, objects } = stored;
  const replacements = new Map();
  const remap = (value) =>
    parseExactly([...replacements].reduce((text, [before, after]) => text.replaceAll(before, after), toJson(value)));
  const creatable = ({ metadata: { uid, generation, ...metadata }, ...rest }) => remap({ ...rest, metadata });
  const replaceDigest = ({ covers, digest }) => replacements.set(digest(covers), digest(replacements.get(covers)));

  for (const { spec, status, ...resource } of [...resources, ...runs]) {
    // The API server counts generations itself, so each earlier one is a placeholder.
    const specAt = (generation) =>
      generation === resource.metadata.generation ? spec : placeholderOf(resource.kind, generation);
    const { metadata } = await cluster.client.create(urlOf(resource.kind), creatable({ ...resource, spec: specAt(1) }));
    for (let generation = 2; generation <= resource.metadata.generation; generation++) {
      const patch = [{ op: 'add', path: '/spec', value: specAt(generation) }];
      await cluster.client.patch(urlOf(resource.kind, metadata.name), patch, { type: 'json' });
    }
    replacements.set(resource.metadata.uid, metadata.uid);
  }
  // The annotation `accepted` holds the run's own UID. With the old one, the run would count as restored from a backup.
  for (const { kind, metadata } of remap(runs)) {
    await cluster.client.patch(urlOf(kind, metadata.name), { metadata: { annotations: metadata.annotations } });
  }

  const { repositoryUrl: storedUrl } = format.read('stored/origin.yaml');
  replacements.set(storedUrl, repositoryUrl);
  replaceDigest(releaseSource(storedUrl));
  if (format.number >= 2) {
    [storedChartSource(storedUrl), approvalToken(stored), valuesFunctionInput(stored)].forEach(replaceDigest);
  }
  for (const object of objects) {
    replacements.set(object.metadata.uid, (await create(object.kind, creatable(object))).metadata.uid);
  }
  replaceDigest(failedAttempt(stored));

  const createdAt = new Map();
  for (const record of records) {
    const { metadata } = await create('Secret', encodeRecord(creatable(record)));
    createdAt.set(`${metadata.labels.name} ${metadata.labels.version}`, metadata.creationTimestamp);
  }
  for (const { kind, metadata, status } of remap([...resources, ...runs])) {
    for (const entry of status.history ?? [])
      entry.time = createdAt.get(`${status.deployedRelease.name} ${entry.revision}`);
    await cluster.client.patch(`${urlOf(kind, metadata.name)}/status`, { status });
  }
}

/** The API server drops the fields that a kind with `expose` does not have. */
function placeholderOf(kind, generation) {
  return kind === 'DataSite' ? { volume: `generation-${generation}` } : { generation };
}

// Each of the following functions describes one stored digest: the UID or URL that it covers, and how it is computed.

/** The label `source` covers the repository's URL, the range in watches.yaml and the resource's pin. */
function releaseSource(covers) {
  return { covers, digest: (url) => digestOf([{ name: 'site', type: 'repository', url }, '1.x', null]) };
}

/** The annotation `chart-source` of a stored chart. */
function storedChartSource(covers) {
  return { covers, digest: (url) => digestOf({ name: 'site', type: 'repository', url }) };
}

/** `status.lastFailure.attempt` covers the inputs, the annotation `retry` and the UID of each source of values. */
function failedAttempt({ records, objects }) {
  const { labels } = named(records, 'sh.helm.release.v1.failed.v2').metadata;
  return {
    covers: named(objects, 'login').metadata.uid,
    digest: (uid) => digestOf([labels['chartwright.io/chart'], labels['chartwright.io/values'], 'first', [uid]]),
  };
}

/** `status.pendingApproval.token` covers the resource's UID, the running revision and the inputs of the held change. */
function approvalToken({ resources, records }) {
  const { labels } = named(records, 'sh.helm.release.v1.unapproved.v1').metadata;
  const attempt = digestOf([labels['chartwright.io/chart'], digestOf(HELD_SPEC), null, []]);
  return {
    covers: named(resources, 'unapproved').metadata.uid,
    digest: (uid) => digestOf([uid, 1, attempt]).slice(0, 12),
  };
}

/** The `input` of the values function's answer covers its command, the resource with its UID, and the values. */
function valuesFunctionInput({ resources }) {
  const { apiVersion, kind, metadata, spec } = named(resources, 'computed');
  const { name, namespace } = metadata;
  const program = digestOf([['sh', 'function.sh', 'values'], null]);
  const resourceWith = (uid) => ({ apiVersion, kind, metadata: { annotations: {}, name, namespace, uid }, spec });
  return { covers: metadata.uid, digest: (uid) => digestOf([program, { resource: resourceWith(uid), values: spec }]) };
}

export function named(objects, name) {
  return objects.find(({ metadata }) => metadata.name === name);
}

/** The stored digest, written out here so that it cannot change with the operator's. Give it keys in sorted order. */
function digestOf(value) {
  return sha256(JSON.stringify(value)).slice(0, 32);
}

/** Helm stores gzipped JSON in base64, and the Secret adds a second base64. */
function decodeRecord({ data, ...secret }) {
  const gzipped = Buffer.from(Buffer.from(data.release, 'base64').toString(), 'base64');
  return { ...secret, release: parseExactly(gunzipSync(gzipped).toString()) };
}

function encodeRecord({ release, ...secret }) {
  return { ...secret, stringData: { release: gzipSync(toJson(release)).toString('base64') } };
}

/** The operator's Secrets that hold JSON are written as text, so that they can be read and a digest can be replaced. */
function decodeJson(object) {
  if (object.type !== ANSWERS_TYPE && !object.metadata.name.startsWith('chartwright-values-')) return object;
  const { data, ...secret } = object;
  const entries = Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]);
  return { ...secret, stringData: Object.fromEntries(entries) };
}
