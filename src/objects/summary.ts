import type { Logger } from 'pino';
import { digestOf, stringifyJson, valueAt } from '../formats/json.ts';
import { CachePool } from '../kube/cache-pool.ts';
import type { KubeClient } from '../kube/client.ts';
import type { KubeObject } from '../kube/object.ts';
import { isClaim } from './claim-templates.ts';
import { healthProblemOf, isPaused, jobFailureOf } from './health.ts';
import { revisionsOf } from './pods.ts';
import { classOfUnusedClaim } from './volume-claims.ts';

const NEW_FOR_MS = 60_000;

/** What the informer cache keeps of a release's object. Its size does not depend on the size of the object. */
export interface Summary {
  resourceVersion?: string;
  /** Changes when anything except the status does. The object must then be compared with the manifest again. */
  fingerprint: string;
  healthProblem?: string;
  /** For an unhealthy workload, how many pods have its newest template. */
  updatedPods?: number;
  isFailedJob?: true;
  /** It is a Deployment with `spec.paused`. */
  isPaused?: true;
  /** For an unhealthy StatefulSet, the revisions that its pods should run. */
  revisions?: string[];
  /** For a volume claim that may be Pending only because no pod uses it, its StorageClass. */
  unusedClaimClass?: string;
  /** It is a volume claim that has no volume yet. */
  isUnbound?: true;
  /** The whole object, if it is new, and so is about to be compared with the manifest. */
  copy?: WeakRef<KubeObject>;
}

export function summarize(object: KubeObject): Summary {
  const { apiVersion, kind, status, metadata, ...content } = object;
  const { uid, labels, annotations, ownerReferences, deletionTimestamp, resourceVersion } = metadata;
  const healthProblem = healthProblemOf(object);
  return {
    resourceVersion,
    // The API server always writes keys in the same order, so the content need not be sorted, which is much slower.
    fingerprint: digestOf([uid, labels, annotations, ownerReferences, deletionTimestamp, stringifyJson(content)]),
    healthProblem,
    updatedPods: healthProblem ? (valueAt(status, ['updatedReplicas']) as number | undefined) : undefined,
    isFailedJob: jobFailureOf(object) !== undefined || undefined,
    isPaused: isPaused(object) || undefined,
    revisions: healthProblem ? revisionsOf(object) : undefined,
    unusedClaimClass: classOfUnusedClaim(object),
    isUnbound: (isClaim(object) && !valueAt(object, ['spec', 'volumeName'])) || undefined,
  };
}

/** Watches the objects that Helm made, which Helm labels as its own regardless of the chart. */
export function objectCaches(options: { client: KubeClient; log: Logger; clusterWide: boolean }): CachePool<Summary> {
  return new CachePool({
    ...options,
    trigger: 'object',
    // With a short `ttlSecondsAfterFinished`, a Job is gone before its release is next inspected.
    outlivesObject: ({ isFailedJob }) => isFailedJob === true,
    labelSelector: 'app.kubernetes.io/managed-by=Helm',
    keep: (object) =>
      Date.now() - Date.parse(object.metadata.creationTimestamp ?? '') < NEW_FOR_MS
        ? { ...summarize(object), copy: new WeakRef(object) }
        : summarize(object),
  });
}
