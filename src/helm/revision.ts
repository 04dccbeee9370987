import { RECORD_LABELS } from '../api/labels.ts';
import { valueAt } from '../formats/json.ts';
import { groupOf, type Metadata } from '../kube/object.ts';

export const DIGEST_LENGTH = 32;
const LABEL_VALUE = /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i;

/** Digests of what a revision was made from. Only `chart` and `values` decide whether to upgrade. */
export interface Inputs {
  chart: string;
  /** The version itself, not a digest. */
  chartVersion: string;
  /** The merged values that helm received. */
  values: string;
  /** The part of the values that came from the resource. */
  spec: string;
  /** What came from watches.yaml, apart from the chart. It is stored in two labels, of which format 2 has only the first. */
  watchValues: string;
  /** A remote chart's address, version range and pin. Empty for a local chart. */
  source: string;
  /** Set if the spec was read as the fields of `expose`, and not as chart values. */
  isExposed?: true;
}

/** Marks an upgrade whose objects have not been seen healthy yet. The mark is removed when they are. */
export interface PendingHealthCheck {
  /** The revision to roll back to if they never become healthy. */
  fallback: number;
  /** Set if a staged rollout made the upgrade. */
  staged?: { alreadyUnhealthy: boolean };
}

/** What is due once a revision is healthy: the chart's tests, or the operations that come `after` such a change. */
export type FollowUp = 'test' | 'install' | 'upgrade' | 'chartUpgrade';

/** One revision of a Helm release, as the metadata of its release record describes it. */
export interface Revision {
  namespace: string;
  release: string;
  number: number;
  /** Helm's status: deployed, superseded, failed, pending-upgrade and so on. */
  status: string;
  uid?: string;
  resourceVersion?: string;
  createdAt: number;
  /** When helm last wrote the record, which for a deployed revision is when helm finished. */
  modifiedAt: number;
  /** `deploy` is our install or upgrade, and `rollback` our rollback. `foreign` means that somebody else ran helm. */
  origin: 'deploy' | 'rollback' | 'foreign';
  owner?: string;
  ownerKind?: string;
  /** Its resource was deleted with the deletion policy `orphan`. */
  orphaned: boolean;
  /** The `adopt` annotation has begun with this revision to change what was there before. */
  isAdopting?: boolean;
  /** The controller in the record's owner references. Operator SDK puts the custom resource there. */
  controller?: { group: string; kind: string; name: string };
  operatorId?: string;
  inputs?: Inputs;
  healthCheck?: PendingHealthCheck;
  followUps?: FollowUp[];
  /** This revision or an earlier one expanded a volume claim, so Ready waits until each claim has its capacity. */
  hasExpandedClaims: boolean;
  /** The `retry` annotation has found that the same inputs now render something else. */
  isOutdated?: boolean;
  /** A digest of the paths at which its values may hold a secret. */
  secretPaths?: string;
  /** Its notes quote a Secret that the chart has looked up, and that no mask of the release knows. */
  hasSecretNotes?: boolean;
  /** A staged rollout made it, on a release that was healthy. So its health says something about the change. */
  isFromRollout?: boolean;
  /** The token with which a user last approved that missing data is created again, empty. */
  recreatedWith?: string;
  /** For our rollback, the revision that it went back to. */
  restores?: number;
  /** The name of the record's Secret, if its `version` label is not a number. `number` then comes from that name, or is 0. */
  mislabelledSecret?: string;
}

/** Says for which resource, and by which operator, a revision was made. */
export interface Author {
  /** A digest of the resource's group, kind and name. The UID is left out, because restoring a backup changes it. */
  owner: string;
  ownerKind: string;
  /** A digest of the operator's selector and namespaces, which tells its helm runs from those of another operator. */
  operatorId: string;
}

export type Labels = Record<string, string>;

type LabelName = keyof typeof RECORD_LABELS;
type LabelReader = (name: LabelName) => string | undefined;

/** Whether a recorded digest of a watch's values stands for these. A part that an older record lacks matches. */
export function isSameValues(recorded: string, digest: string): boolean {
  return recorded === digest || recorded === digest.slice(0, DIGEST_LENGTH);
}

export function readRevision(metadata: Metadata): Revision {
  const { labels = {}, namespace = '', uid, resourceVersion } = metadata;
  const label: LabelReader = (name) => labels[RECORD_LABELS[name]] || undefined;
  const hasVersion = /^\d+$/.test(labels.version ?? '');
  const number = Number(hasVersion ? labels.version : (/\.v(\d+)$/.exec(metadata.name)?.[1] ?? 0));
  const origin = originOf(label, number);
  const controller = metadata.ownerReferences?.find((reference) => reference.controller);
  const createdAt = Date.parse(metadata.creationTimestamp ?? '');
  return {
    namespace,
    release: labels.name ?? '',
    number,
    status: labels.status ?? 'unknown',
    uid,
    resourceVersion,
    createdAt,
    modifiedAt: Math.max(createdAt, Number(labels.modifiedAt) * 1000 || 0, dataWrittenAt(metadata)),
    origin,
    owner: label('owner'),
    ownerKind: label('ownerKind'),
    orphaned: Number(label('orphaned')) === number,
    isAdopting: label('adopting') !== undefined,
    controller: controller && { group: groupOf(controller.apiVersion), kind: controller.kind, name: controller.name },
    operatorId: label('operatorId'),
    inputs: origin === 'foreign' ? undefined : readInputs(label),
    healthCheck: origin === 'foreign' ? undefined : readHealthCheck(label),
    followUps: origin === 'foreign' ? undefined : (label('followUps')?.split('.') as FollowUp[] | undefined),
    hasExpandedClaims: label('expanded') !== undefined,
    isOutdated: label('outdated') !== undefined,
    secretPaths: origin === 'foreign' ? undefined : label('secretPaths'),
    hasSecretNotes: label('secretNotes') !== undefined,
    isFromRollout: origin !== 'foreign' && label('rolledOut') !== undefined,
    recreatedWith: label('recreated'),
    restores: origin === 'rollback' ? Number(label('revision')) : undefined,
    mislabelledSecret: hasVersion ? undefined : metadata.name,
  };
}

/** Helm's `modifiedAt` label is not enough, because an upgrade keeps the one that it copied from the previous revision. */
function dataWrittenAt({ managedFields = [] }: Metadata): number {
  const writer = managedFields.find(({ fieldsV1 }) => valueAt(fieldsV1, ['f:data', 'f:release']));
  return Date.parse(writer?.time ?? '') || 0;
}

/**
 * Helm copies a record's labels to the next revision, also when somebody runs it by hand. So our labels hold the number
 * of the revision that they were written for, and count only on that one.
 */
function originOf(label: LabelReader, number: number): Revision['origin'] {
  if ([label('rollback'), label('earlierRollback')].includes(String(number))) return 'rollback';
  return Number(label('revision')) === number ? 'deploy' : 'foreign';
}

function readInputs(label: LabelReader): Inputs | undefined {
  const [chart, values] = [label('chart'), label('values')];
  if (!chart || !values) return undefined;
  return {
    chart,
    chartVersion: label('chartVersion')?.replace('_', '+') ?? '',
    values,
    spec: label('spec') ?? '',
    watchValues: (label('watchValues') ?? '') + (label('watchRules') ?? ''),
    source: label('source') ?? '',
    ...(label('exposed') && { isExposed: true }),
  };
}

function readHealthCheck(label: LabelReader): PendingHealthCheck | undefined {
  const fallback = Number(label('fallback'));
  if (!(fallback > 0)) return undefined;
  return { fallback, staged: label('staged') ? { alreadyUnhealthy: label('staged') === 'unhealthy' } : undefined };
}

/** The labels that mark a revision as ours. Unused ones are set empty, or Helm would copy the previous revision's. */
export function deployLabels(
  author: Author,
  revision: Pick<
    Revision,
    | 'number'
    | 'inputs'
    | 'healthCheck'
    | 'followUps'
    | 'isOutdated'
    | 'secretPaths'
    | 'hasSecretNotes'
    | 'isFromRollout'
    | 'isAdopting'
  >,
): Labels {
  const isFromRollout = revision.isFromRollout || revision.healthCheck?.staged?.alreadyUnhealthy === false;
  return {
    ...toLabels({
      ...author,
      rolledOut: isFromRollout ? 'true' : '',
      revision: String(revision.number),
      orphaned: '',
      adopting: revision.isAdopting ? 'true' : '',
      secretPaths: revision.secretPaths ?? '',
    }),
    ...outdatedLabels(revision.isOutdated),
    ...secretNotesLabels(revision.hasSecretNotes),
    ...inputLabels(revision.inputs),
    ...healthCheckLabels(revision.healthCheck),
    ...followUpLabels(revision.followUps),
  };
}

/**
 * `helm rollback` takes no labels, but copies those of the revision that it goes back to. So these are put on that
 * revision first. Its pending health check is among them: a rollback to it does not show that it works.
 */
export function rollbackLabels(author: Author, target: Revision, newNumber: number): Labels {
  // The target may itself be a rollback, and must still be known as one.
  const earlierRollback = target.origin === 'rollback' ? String(target.number) : '';
  const labels = deployLabels(author, { ...target, number: target.restores ?? target.number });
  return { ...labels, ...toLabels({ rollback: String(newNumber), earlierRollback }) };
}

export function inputLabels(inputs: Inputs | undefined): Labels {
  const { chart = '', chartVersion = '', values = '', spec = '', watchValues = '', source = '' } = inputs ?? {};
  // A label value may not contain "+".
  const version = chartVersion.replace('+', '_');
  const exposed = inputs?.isExposed ? 'true' : '';
  return toLabels({
    chart,
    chartVersion: LABEL_VALUE.test(version) ? version : '',
    values,
    spec,
    watchValues: watchValues.slice(0, DIGEST_LENGTH),
    watchRules: watchValues.slice(DIGEST_LENGTH),
    source,
    exposed,
  });
}

export function healthCheckLabels(check: PendingHealthCheck | undefined): Labels {
  const staged = check?.staged?.alreadyUnhealthy ? 'unhealthy' : 'true';
  return toLabels({ fallback: String(check?.fallback ?? ''), staged: check?.staged ? staged : '' });
}

export function followUpLabels(followUps: FollowUp[] = []): Labels {
  return toLabels({ followUps: followUps.join('.') });
}

/** This label is never cleared, so Helm copies it to later upgrades, which may come before the expansion is done. */
export function expandedLabels(): Labels {
  return toLabels({ expanded: 'true' });
}

export function outdatedLabels(isOutdated = false): Labels {
  return toLabels({ outdated: isOutdated ? 'true' : '' });
}

export function secretNotesLabels(hasSecretNotes = false): Labels {
  return toLabels({ secretNotes: hasSecretNotes ? 'true' : '' });
}

export function recreatedLabels(token: string): Labels {
  return toLabels({ recreated: token });
}

export function orphanLabels({ number }: Revision): Labels {
  return toLabels({ orphaned: String(number) });
}

function toLabels(values: Partial<Record<LabelName, string>>): Labels {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [RECORD_LABELS[name as LabelName], value]));
}
