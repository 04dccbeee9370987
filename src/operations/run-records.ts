// What must be known about a release's runs for as long as its data exists: which have run, and what they have left scaled
// down. Runs and status go with their CRDs and are not in every backup, so this is in a Secret. It is a stored format.
import * as z from 'zod/mini';
import { SCALED_DOWN_LABEL } from '../api/runs.ts';
import { canonicalJson } from '../formats/json.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import { hasCode } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { pathOf, SECRETS, type KubeObject, type OwnerReference } from '../kube/object.ts';
import { secretDataIn } from '../redact/secret-data.ts';
import type { ScaledDownRecord } from '../release/feature-facts.ts';

const TYPE = 'chartwright.io/runs.v1';
const MAX_CONFLICTS = 3;

export interface RunRecords {
  /** By `recordKeyOf`: the final phase of a run, its UID while it runs, or `Unknown`. */
  outcomes: Record<string, string>;
  /** At most one for each operation. */
  scaledDown: ScaledDownRecord[];
  /** While the release has no resource, its data. The garbage collector deletes the Secret with the last of them. */
  owners: OwnerReference[];
}

const workload = z.object({
  apiVersion: z.string(),
  kind: z.string(),
  namespace: z.optional(z.string()),
  name: z.string(),
  uid: z.string(),
  replicas: z.number(),
  scaledTo: z.optional(z.number()),
  deletesClaimsWhenScaled: z.optional(z.literal(true)),
});
const scaledDownSchema = z.array(
  z.object({ name: z.string(), uid: z.string(), operation: z.string(), scaled: z.array(workload) }),
);

/** Like release records, these are read and written with the operator's own rights. */
export class RunRecordStore {
  readonly secret: { namespace: string; name: string };

  constructor(
    private readonly client: KubeClient,
    { namespace, name }: ReleaseId,
    { kind }: { kind: string },
  ) {
    this.secret = { namespace, name: `${name}-${kind.toLowerCase()}-runs` };
  }

  async read(): Promise<RunRecords> {
    return recordsIn(await this.client.get(pathOf(SECRETS, this.secret)));
  }

  /** Writes only what differs, so a release with nothing to record has no Secret. */
  async update(change: (records: RunRecords) => Partial<RunRecords>, conflicts = 0): Promise<void> {
    const live = await this.client.get(pathOf(SECRETS, this.secret));
    const before = recordsIn(live);
    const after = { ...before, ...change(before) };
    if (canonicalJson(after) === canonicalJson(before)) return;
    try {
      // Creating it then fails, and names the Secret that is in the way.
      if (!isOurs(live)) await this.client.create(pathOf(SECRETS, { ...this.secret, name: '' }), this.secretOf(after));
      else await this.client.replace(pathOf(SECRETS, this.secret), this.secretOf(after, live));
    } catch (error) {
      if (!hasCode(error, 409) || conflicts >= MAX_CONFLICTS) throw error;
      await this.update(change, conflicts + 1);
    }
  }

  async delete(): Promise<void> {
    const live = await this.client.get(pathOf(SECRETS, this.secret));
    if (isOurs(live)) await this.client.delete(pathOf(SECRETS, this.secret), { uid: live.metadata.uid });
  }

  private secretOf({ outcomes, scaledDown, owners }: RunRecords, live?: KubeObject): object {
    const labels = { ...live?.metadata.labels, [SCALED_DOWN_LABEL]: scaledDown.length > 0 ? 'true' : undefined };
    const lines = Object.entries(outcomes).map(([key, outcome]) => `${key} ${outcome}\n`);
    return {
      apiVersion: SECRETS.apiVersion,
      kind: SECRETS.kind,
      metadata: { ...live?.metadata, ...this.secret, labels, ownerReferences: owners },
      type: TYPE,
      stringData: { outcomes: lines.join(''), 'scaled-down.json': JSON.stringify(scaledDown) },
    };
  }
}

function isOurs(secret: KubeObject | undefined): secret is KubeObject {
  return (secret as { type?: string } | undefined)?.type === TYPE;
}

function recordsIn(secret: KubeObject | undefined): RunRecords {
  if (!isOurs(secret)) return { outcomes: {}, scaledDown: [], owners: [] };
  const { outcomes = '', 'scaled-down.json': scaledDown = '' } = secretDataIn(secret);
  const entries = [...outcomes.matchAll(/^(\S+) (\S+)$/gm)].map(
    ([, key = '', outcome = '']) => [key, outcome] as const,
  );
  return {
    outcomes: Object.fromEntries(entries),
    scaledDown: parseScaledDown(scaledDown),
    owners: secret.metadata.ownerReferences ?? [],
  };
}

/** A failed run that exists writes its entry again. */
function parseScaledDown(text: string): ScaledDownRecord[] {
  try {
    return scaledDownSchema.parse(JSON.parse(text));
  } catch {
    return [];
  }
}
