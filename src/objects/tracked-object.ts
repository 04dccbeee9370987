// The objects folder deals with the live Kubernetes objects of a Helm release: their health, their drift from the
// manifest, and their owner references. Nothing here writes: that is left to src/guard.
import type { ObjectRef } from '../api/status.ts';
import type { LabelSelector } from '../formats/label-selector.ts';
import type { YieldIfDue } from '../formats/time-slice.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import type { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Discovery } from '../kube/discovery.ts';
import type { KubeObject } from '../kube/object.ts';
import type { DriftPolicy } from '../watches/watch.ts';
import type { DriftBackoff } from './drift-backoff.ts';
import type { FieldDiff } from './drift.ts';
import type { Owner, OwnerProblem } from './owner-references.ts';
import type { PodAccess, UnreadyPod } from './pods.ts';
import type { Summary } from './summary.ts';

/** What is remembered about one object of a release, so that it is read in full only when it has changed. */
export interface TrackedObject {
  ref: ObjectRef;
  /** Which YAML document of the manifest holds the object, and a digest of that document. */
  document: { index: number; digest: string };
  /** The object as it was last seen. Undefined if it has not been read yet, or does not exist. */
  summary?: Summary;
  comparison?: Comparison;
  backoff?: DriftBackoff;
  /** For a workload, the selector of its pods. */
  podSelector?: LabelSelector;
  /** It is a Job with `ttlSecondsAfterFinished`, which Kubernetes deletes when it is done. */
  hasTtl?: boolean;
  /** Why the Job had failed when it was last seen. */
  jobFailure?: string;
  /** It is a Job that somebody deleted before it had succeeded. */
  deletedUnfinished?: boolean;
  /** It is a volume claim that was deleted before it had a volume. */
  deletedUnbound?: boolean;
  /** For a volume claim, its StorageClass, once that is known to bind a claim only when a pod uses it. */
  classThatWaits?: string;
  ruleResult?: RuleResult;
}

/** What a rule of the watch's `health` said about an object. */
export interface RuleResult extends Pick<ObjectReport, 'healthProblem' | 'hasFailed'> {
  /** A digest of the rule and of the object's version. */
  readFrom: string;
}

/** The result of comparing the live object with the manifest. It is reused until one of its two digests changes. */
interface Comparison {
  /** The fingerprint of the live object that was compared. */
  fingerprint?: string;
  settingsDigest: string;
  drift: string[];
  /** The field managers that have written the drifted fields. */
  managers?: string[];
  ownerProblem?: OwnerProblem;
  /** When this drift and owner problem were first found. */
  noticedAt: number;
}

/** What inspecting and repairing the objects of one release needs. */
export interface ObjectContext {
  client: KubeClient;
  /** The operator's own client, for StorageClasses, which a service account that `client` impersonates seldom may read. */
  operatorClient: KubeClient;
  discovery: Discovery;
  release: ReleaseId;
  owner: Owner;
  policy: DriftPolicy;
  /** A digest of the owner, the drift policy and the client's user. When it changes, every object is compared again. */
  settingsDigest: string;
  /** Informer caches. Without them, every object is read from the API server each time. */
  watching?: PodAccess & { objects: CachePool<Summary> };
  /** Whether an informer's copy of a new object can take the place of reading it from the API server. */
  mayUseCachedCopies: boolean;
  /** Reads the object as the manifest has it. Manifests are not kept in memory: they are large and hold Secrets. */
  readDesired: (object: TrackedObject) => Promise<KubeObject>;
  yieldIfDue: YieldIfDue;
}

/** The state of one object at this moment. */
export interface ObjectReport {
  /** What to remember for the next inspection. */
  object: TrackedObject;
  /** Why the object is not healthy, as the end of a sentence that starts with its name. */
  healthProblem?: string;
  isDeleted?: boolean;
  /** Its health is not known, because it could not be read. */
  isUnread?: boolean;
  /** Its only problem is that a volume has yet to grow. */
  isExpanding?: boolean;
  /** A health rule says that waiting will not help. */
  hasFailed?: boolean;
  /** What its unready pods do. It is `withoutNode` if that holds for all of them. Undefined if there is nothing to say. */
  pods?: UnreadyPod['state'] | 'unknown';
  /** Unready pods of a StatefulSet that run a revision which the StatefulSet no longer uses. */
  outdatedPods?: UnreadyPod[];
  /** JSON pointers to the fields that have drifted. The empty pointer means that the object was deleted. */
  drift: string[];
  ownerProblem?: OwnerProblem;
  /** Set while repairs are delayed, because the drift keeps returning or the last repair failed. */
  repairDelay?: { until: number; error?: string };
  /** Set if this inspection read the object in full, so that a repair need not read it again. */
  read?: LiveRead;
}

export interface LiveRead {
  /** Undefined if the object does not exist. */
  live?: KubeObject;
  diffs: FieldDiff[];
}
