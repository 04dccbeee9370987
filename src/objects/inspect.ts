import { messageOf } from '../formats/errors.ts';
import { toPointer, valueAt } from '../formats/json.ts';
import { formatSelector } from '../formats/label-selector.ts';
import { ignoringRefusals } from '../kube/api-error.ts';
import { isOlder, keyOf, pathOf, type ApiResource, type KubeObject } from '../kube/object.ts';
import type { DriftPolicy } from '../watches/watch.ts';
import { confirmDrift } from './confirm-drift.ts';
import { nextRepairAt } from './drift-backoff.ts';
import type { FieldDiff } from './drift.ts';
import { UNFINISHED } from './health.ts';
import { managersOf } from './managed-fields.ts';
import { ignoredPaths } from './others-fields.ts';
import { kindOf, otherReleaseOf, ownerProblemOf, withHelmMetadata } from './owner-references.ts';
import { isOutdatedPod, podSelectorOf, stateOfPods, unreadyPods } from './pods.ts';
import { keptFor } from './resource-policy.ts';
import { shardLabelsOf } from './shard.ts';
import { summarize, type Summary } from './summary.ts';
import type { LiveRead, ObjectContext, ObjectReport, TrackedObject } from './tracked-object.ts';
import { waitsForFirstConsumer } from './volume-claims.ts';

/**
 * Reports the health, drift and owner references of one object of a release, and changes nothing. The informer's
 * summary tells whether the object has changed. Only then is it read in full and compared with the manifest.
 */
export async function inspectObject(tracked: TrackedObject, context: ObjectContext): Promise<ObjectReport> {
  await context.yieldIfDue();
  const resource = await context.discovery.find(tracked.ref);
  if (!resource) {
    return {
      object: tracked,
      drift: [],
      healthProblem: `uses ${tracked.ref.apiVersion}, which the cluster does not serve`,
    };
  }
  const { summary, deleted } = await cachedSummary(tracked, resource, context);
  const known = deleted ? { ...tracked, jobFailure: deleted.healthProblem } : tracked;
  const { fingerprint, settingsDigest } = known.comparison ?? {};
  if (summary && summary.fingerprint === fingerprint && settingsDigest === context.settingsDigest) {
    return reportOn({ ...known, summary }, context);
  }
  const copy = context.mayUseCachedCopies && !known.comparison ? summary?.copy?.deref() : undefined;
  const cached = copy && (await compare(known, { resource, live: copy }, context));
  // The copy may be out of date, so only the API server can confirm drift.
  const { object, read } = cached?.read.diffs.length === 0 ? cached : await readAndCompare(known, resource, context);
  return { ...(await reportOn(object, context)), read };
}

/** The report on an object that could not be inspected, as when the webhook that converts its kind is down. */
export function unreadReportOf(object: TrackedObject, error: unknown): ObjectReport {
  ignoringRefusals(error);
  return { object, drift: [], healthProblem: `cannot be read: ${messageOf(error)}`, isUnread: true };
}

/** Reads the live object from the API server, and compares it with the manifest. */
export async function readAndCompare(
  known: TrackedObject,
  resource: ApiResource,
  context: ObjectContext,
): Promise<{ object: TrackedObject; read: LiveRead }> {
  return compare(known, { resource, live: await context.client.get(pathOf(resource, known.ref)) }, context);
}

async function compare(
  known: TrackedObject,
  { resource, live }: { resource: ApiResource; live: KubeObject | undefined },
  context: ObjectContext,
): Promise<{ object: TrackedObject; read: LiveRead }> {
  const { client, release, owner, policy, settingsDigest, yieldIfDue } = context;
  const path = pathOf(resource, known.ref);
  await yieldIfDue();
  const object = live ? withLive(known, live) : withoutLive(known);
  const isManaged =
    live !== undefined &&
    !live.metadata.deletionTimestamp &&
    !otherReleaseOf(live.metadata, release) &&
    (keptFor(live.metadata) ?? kindOf(owner)) === kindOf(owner);

  let diffs: FieldDiff[] = [];
  if (isManaged && policy.mode !== 'off') {
    const desired = withHelmMetadata(await context.readDesired(known), release);
    diffs = await confirmDrift({ desired, live, path, policy, client, yieldIfDue });
  }
  const drift = !live && isDeletionDrift(object, policy) ? [''] : diffs.map((diff) => toPointer(diff.path));
  const ownerProblem = isManaged ? ownerProblemOf(live, owner) : undefined;
  const managers =
    live && diffs.length > 0
      ? managersOf(
          live,
          diffs.map((diff) => diff.path),
        )
      : undefined;
  const before = known.comparison;
  const isUnchanged = before?.drift.join() === drift.join() && before.ownerProblem === ownerProblem;
  const noticedAt = isUnchanged ? before.noticedAt : Date.now();
  const comparison = {
    fingerprint: object.summary?.fingerprint,
    settingsDigest,
    drift,
    managers,
    ownerProblem,
    noticedAt,
  };
  return { object: { ...object, comparison }, read: { live, diffs } };
}

/** The informer's summary, or our own if that is newer. Of an object that is gone, the informer may have the last. */
async function cachedSummary(
  { ref, summary }: TrackedObject,
  resource: ApiResource,
  { watching, owner }: ObjectContext,
): Promise<{ summary?: Summary; deleted?: Summary }> {
  if (!watching) return {};
  const topic = keyOf(ref);
  const matchLabels = shardLabelsOf(ref, owner.shardId);
  const scope = { resource, namespace: ref.namespace, labelSelector: matchLabels && formatSelector({ matchLabels }) };
  const { informer, deleted } = await watching.objects.follow({ ...scope, topic }, watching.subscriber);
  const entry = informer.live ? informer.entries.get(topic) : undefined;
  // The object may exist without the label that the informer selects by.
  if (!entry) watching.subscriber.mayMissChanges = true;
  const isOwnNewer = entry && isOlder(entry.resourceVersion, summary?.resourceVersion);
  return { summary: isOwnNewer ? summary : entry, deleted: deleted.get(topic) };
}

function withLive(known: TrackedObject, live: KubeObject): TrackedObject {
  const hasTtl = valueAt(live, ['spec', 'ttlSecondsAfterFinished']) !== undefined;
  return { ...known, summary: summarize(live), podSelector: podSelectorOf(live), hasTtl, deletedUnbound: false };
}

function withoutLive(known: TrackedObject): TrackedObject {
  if (!known.summary) return known;
  const { isFailedJob, healthProblem } = known.summary;
  // A Job with a TTL may have finished and been removed between two inspections.
  const deletedUnfinished = (isFailedJob === true || healthProblem === UNFINISHED) && !known.hasTtl;
  return { ...known, summary: undefined, deletedUnfinished, deletedUnbound: known.summary.isUnbound };
}

/** Whether a missing object counts as drift. An ignore rule with the empty pointer covers the whole object. */
function isDeletionDrift(object: TrackedObject, policy: DriftPolicy): boolean {
  const ignored = ignoredPaths(policy, { kind: object.ref.kind, metadata: object.ref });
  return policy.mode !== 'off' && ignored.every(({ length }) => length > 0) && !isPresumedFinishedJob(object);
}

/** Running a Job twice may do harm, so a missing one counts as finished unless we saw that it was not. */
function isPresumedFinishedJob({ ref, deletedUnfinished }: TrackedObject): boolean {
  return ref.kind === 'Job' && ref.apiVersion.startsWith('batch/') && !deletedUnfinished;
}

/** The binding mode of a StorageClass cannot change, so one that waits for a pod is read only once. */
async function withClassThatWaits(object: TrackedObject, { operatorClient }: ObjectContext): Promise<TrackedObject> {
  const name = object.summary?.unusedClaimClass;
  if (name === object.classThatWaits) return object;
  const waits = name !== undefined && (await waitsForFirstConsumer(name, operatorClient));
  return { ...object, classThatWaits: waits ? name : undefined };
}

async function reportOn(known: TrackedObject, context: ObjectContext): Promise<ObjectReport> {
  const { summary } = known;
  const jobFailure = summary ? summary.isFailedJob && summary.healthProblem : known.jobFailure;
  const object = await withClassThatWaits({ ...known, jobFailure }, context);
  const { drift = [], ownerProblem, noticedAt = 0 } = object.comparison ?? {};
  const until = nextRepairAt(object.backoff, { paths: drift, noticedAt });
  const needsRepair = drift.length > 0 || ownerProblem !== undefined;
  const repairDelay = needsRepair && until > Date.now() ? { until, error: object.backoff?.error } : undefined;
  return { object, ...(await healthOf(object, context)), drift, ownerProblem, repairDelay, isDeleted: !object.summary };
}

/** For an unhealthy workload, this adds what one of its pods says, such as ImagePullBackOff. */
async function healthOf(
  object: TrackedObject,
  { watching }: ObjectContext,
): Promise<Pick<ObjectReport, 'healthProblem' | 'outdatedPods' | 'pods'>> {
  const { ref, summary, podSelector, jobFailure } = object;
  if (!summary && jobFailure) return { healthProblem: jobFailure };
  if (!summary) return { healthProblem: isPresumedFinishedJob(object) ? undefined : 'does not exist' };
  if (object.classThatWaits) return {};
  const { healthProblem, revisions } = summary;
  if (!healthProblem || !podSelector) return { healthProblem };

  const pods = watching && (await unreadyPods(watching, { namespace: ref.namespace, selector: podSelector }));
  if (!pods) return { healthProblem, pods: 'unknown' };
  const failing = pods.find((pod) => pod.problem);
  return {
    healthProblem: failing ? `${healthProblem}; pod ${failing.name}: ${failing.problem}` : healthProblem,
    pods: stateOfPods(pods, summary.updatedPods),
    outdatedPods: pods.filter((pod) => isOutdatedPod(pod, { name: ref.name, revisions })),
  };
}
