import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { parseJson, stringifyJson, type JsonObject } from '../formats/json.ts';
import { formatSelector } from '../formats/label-selector.ts';
import { ignoring } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { keyOf, pathOf, SECRETS, type KubeObject, type OwnerReference } from '../kube/object.ts';
import type { ReleaseId } from './release-name.ts';
import { readRevision, type Labels, type Revision } from './revision.ts';

/** Of the decompressed record. */
export const MAX_RECORD_MIB = 64;

export const RECORD_SELECTOR = 'owner=helm';

/** The content of a release record, in which Helm stores one revision. Only the fields that we read are declared. */
export interface ReleaseRecord {
  /** Of the release's objects. */
  namespace?: string;
  info: { status: string; description?: string; notes?: string };
  chart: {
    metadata: { name: string; version: string; appVersion?: string };
    templates?: StoredFile[] | null;
    files?: StoredFile[] | null;
    /** The defaults from values.yaml. */
    values?: JsonObject | null;
  };
  config?: JsonObject;
  manifest?: string;
  hooks?: { manifest: string }[];
}

interface StoredFile {
  name: string;
  data?: string;
}

/** Thrown when the content of a release record cannot be decoded. */
export class UnreadableRecord extends Error {}

export class RecordTooLarge extends UnreadableRecord {}

export type RecordSecret = KubeObject & { data: { release: string } };

/** Whether a Secret is one of Helm's release records. */
export function isRecord(secret: KubeObject): boolean {
  return String(secret.type).startsWith('helm.sh/') || secret.metadata.name.startsWith('sh.helm.release.');
}

/** Reads and writes Helm's release records directly in their Secrets, without running helm. */
export class RecordStore {
  constructor(private readonly client: KubeClient) {}

  /** Undefined for a release record that is gone or cannot be decoded. */
  readIfPossible(revision: Revision): Promise<ReleaseRecord | undefined> {
    return this.read(revision).catch((error: unknown) =>
      error instanceof UnreadableRecord ? undefined : ignoring(404)(error),
    );
  }

  /** Lists a release's revisions, oldest first. Only the metadata of the Secrets is downloaded. */
  async history({ namespace, name }: ReleaseId): Promise<Revision[]> {
    const listOptions = { labelSelector: `${RECORD_SELECTOR},name=${name}`, metadataOnly: true };
    const secrets = await this.client.list(pathOf(SECRETS, { namespace }), listOptions);
    return secrets.map(({ metadata }) => readRevision(metadata)).sort(byNumber);
  }

  /** Lists the revisions of every release whose records have these labels. No namespaces means all of them. */
  async histories(matchLabels: Labels, namespaces: string[] = []): Promise<Revision[][]> {
    const labelSelector = formatSelector({ matchLabels: { owner: 'helm', ...matchLabels } });
    const listOptions = { labelSelector, metadataOnly: true };
    const histories = new Map<string, Revision[]>();
    for (const namespace of namespaces.length > 0 ? namespaces : [undefined]) {
      for (const { metadata } of await this.client.list(pathOf(SECRETS, { namespace }), listOptions)) {
        const revision = readRevision(metadata);
        const key = keyOf({ namespace: revision.namespace, name: revision.release });
        histories.set(key, [...(histories.get(key) ?? []), revision]);
      }
    }
    return [...histories.values()].map((history) => history.sort(byNumber));
  }

  async read(revision: Revision): Promise<ReleaseRecord> {
    return decodeRecord(await this.client.call<RecordSecret>({ method: 'GET', path: secretPath(revision) }));
  }

  /** Patches the labels and owner references of a record. Fails with a conflict if it changed since it was read. */
  async relabel(revision: Revision, labels: Labels, ownerReferences?: OwnerReference[]): Promise<void> {
    const { resourceVersion } = revision;
    await this.client.patch(secretPath(revision), { metadata: { resourceVersion, labels, ownerReferences } });
  }

  async markFailed(revision: Revision, description: string): Promise<void> {
    const record = await this.read(revision);
    await this.write(revision, { ...record, info: { ...record.info, status: 'failed', description } });
  }

  async write(revision: Revision, record: ReleaseRecord): Promise<void> {
    const gzipped = await promisify(gzip)(stringifyJson(record));
    await this.client.patch(secretPath(revision), {
      metadata: { resourceVersion: revision.resourceVersion, labels: { status: record.info.status } },
      data: { release: btoa(gzipped.toString('base64')) },
    });
  }

  async copy(revision: Revision, namespace: string, added: Labels): Promise<void> {
    const { metadata, type, data } = await this.client.read<RecordSecret>(secretPath(revision));
    const { name, labels } = metadata;
    await this.client.create(pathOf(SECRETS, { namespace }), {
      metadata: { name, labels: { ...labels, ...added } },
      type,
      data,
    });
  }

  async delete(revision: Revision): Promise<void> {
    await this.client.delete(secretPath(revision));
  }
}

export function byNumber(left: Revision, right: Revision): number {
  return left.number - right.number;
}

function secretPath({ namespace, release, number, mislabelledSecret }: Revision): string {
  return pathOf(SECRETS, { namespace, name: mislabelledSecret ?? `${recordPrefixOf(release)}${number}` });
}

/** What the names of a release's records start with. The number of the revision follows. */
export function recordPrefixOf(release: string): string {
  return `sh.helm.release.v1.${release}.v`;
}

/** A record is gzipped JSON that is base64-encoded twice: once by Helm, and once more as Secret data. */
export async function decodeRecord({ metadata, data }: RecordSecret): Promise<ReleaseRecord> {
  try {
    const gzipped = Buffer.from(Buffer.from(data.release, 'base64').toString('latin1'), 'base64');
    const text = await promisify(gunzip)(gzipped, { maxOutputLength: MAX_RECORD_MIB * 2 ** 20 });
    const record = parseJson(text.toString());
    if (isReleaseRecord(record)) return record;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') {
      throw new RecordTooLarge(
        `the release record ${metadata.name} holds more than ${MAX_RECORD_MIB} MiB. Change the spec so that the chart renders less`,
      );
    }
  }
  // The parser's own error would quote the record, which holds secrets.
  throw new UnreadableRecord(
    `the release record ${metadata.name} cannot be read. Restore that Secret, or delete it to have it rebuilt, which may change the chart's random values`,
  );
}

function isReleaseRecord(json: unknown): json is ReleaseRecord {
  const { info, chart, manifest = '', hooks } = (json ?? {}) as Partial<ReleaseRecord>;
  const texts = [info?.status, chart?.metadata?.name, manifest, ...(hooks ?? []).map((hook) => hook.manifest ?? '')];
  return texts.every((text) => typeof text === 'string');
}
