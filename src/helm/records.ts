import { gunzipSync, gzipSync } from 'node:zlib';
import { parseJson, stringifyJson, type JsonObject } from '../formats/json.ts';
import type { KubeClient } from '../kube/client.ts';
import { pathOf, SECRETS, type KubeObject, type OwnerReference } from '../kube/object.ts';
import type { ReleaseId } from './release-name.ts';
import { readRevision, type Labels, type Revision } from './revision.ts';

const LARGEST_RECORD_BYTES = 64 * 1024 * 1024;

export const RECORD_SELECTOR = 'owner=helm';

/** The parts of Helm's stored release that we read. */
export interface ReleaseRecord {
  info: { status: string; description?: string; notes?: string };
  chart: {
    metadata: { name: string; version: string; appVersion?: string };
    templates?: StoredFile[] | null;
    files?: StoredFile[] | null;
  };
  config?: JsonObject;
  manifest?: string;
  hooks?: { manifest: string }[];
}

interface StoredFile {
  name: string;
  data?: string;
}

export class UnreadableRecord extends Error {}

type RecordSecret = KubeObject & { data: { release: string } };

/** Whether a Secret is one of Helm's release records. */
export function isRecord(secret: KubeObject): boolean {
  return String(secret.type).startsWith('helm.sh/') || secret.metadata.name.startsWith('sh.helm.release.');
}

/** Helm's release records, read and written in the Secrets where it keeps them. */
export class RecordStore {
  constructor(private readonly client: KubeClient) {}

  /** Oldest first. */
  async history({ namespace, name }: ReleaseId): Promise<Revision[]> {
    const selection = { labelSelector: `${RECORD_SELECTOR},name=${name}`, metadataOnly: true };
    const secrets = await this.client.list(pathOf(SECRETS, { namespace }), selection);
    return secrets.map(({ metadata }) => readRevision(metadata)).sort(byNumber);
  }

  async read(revision: Revision): Promise<ReleaseRecord> {
    return decode(await this.client.call<RecordSecret>({ method: 'GET', path: secretPath(revision) }));
  }

  /** Fails with a conflict if the record has changed since `revision` was read. */
  async relabel(revision: Revision, labels: Labels, ownerReferences?: OwnerReference[]): Promise<void> {
    const { resourceVersion } = revision;
    await this.client.patch(secretPath(revision), { metadata: { resourceVersion, labels, ownerReferences } });
  }

  /** Frees a release from a revision that a dead helm left pending. */
  async markFailed(revision: Revision, description: string): Promise<void> {
    const record = await this.read(revision);
    await this.write(revision, { ...record, info: { ...record.info, status: 'failed', description } });
  }

  async write(revision: Revision, record: ReleaseRecord): Promise<void> {
    await this.client.patch(secretPath(revision), {
      metadata: { resourceVersion: revision.resourceVersion, labels: { status: record.info.status } },
      data: { release: btoa(gzipSync(stringifyJson(record)).toString('base64')) },
    });
  }

  async delete(revision: Revision): Promise<void> {
    await this.client.delete(secretPath(revision));
  }
}

export function byNumber(left: Revision, right: Revision): number {
  return left.number - right.number;
}

function secretPath({ namespace, release, number }: Revision): string {
  return pathOf(SECRETS, { namespace, name: `sh.helm.release.v1.${release}.v${number}` });
}

/** JSON, gzipped, in base64 once for Helm and once more for the Secret. */
function decode({ metadata, data }: RecordSecret): ReleaseRecord {
  try {
    const gzipped = Buffer.from(Buffer.from(data.release, 'base64').toString('latin1'), 'base64');
    return parseJson(gunzipSync(gzipped, { maxOutputLength: LARGEST_RECORD_BYTES }).toString()) as ReleaseRecord;
  } catch {
    // The parser's own error would quote the record, which holds secrets.
    throw new UnreadableRecord(
      `the release record ${metadata.name} cannot be read. Restore that Secret, or delete it to have it rebuilt, which may change the chart's random values`,
    );
  }
}
