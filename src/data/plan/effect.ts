// The plan folder works out what a revision would do to a release's objects, before helm applies it. Making a plan only
// reads and does dry runs, so `chartwright diff` makes the same one.
import type { ObjectRef } from '../../api/status.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { ReleaseScope } from '../../objects/live.ts';
import { uniqueRefs } from '../../objects/manifest.ts';
import type { Watch } from '../../watches/watch.ts';

/** One thing that a change does to one object. `of` is the change of the manifest's object that brings it about. */
export type Effect = { ref: ObjectRef; of?: ObjectChange } & (
  | { type: 'delete' }
  /** It leaves the release, but stays in the cluster because of its own `keep` resource policy. It holds no data. */
  | { type: 'keep' }
  /** It leaves the release, and stays in the cluster with its data. */
  | { type: 'retain' }
  /** The release's workloads stop using this claim, or the part of it that holds their data. It stays as it is. */
  | { type: 'unmount' }
  /** Kubernetes deletes this claim, because its StatefulSet has `whenScaled: Delete` and is scaled down. */
  | { type: 'delete-claim' }
  /** The chart would draw another value for this key of a Secret. */
  | { type: 'redraw'; key: string }
  /** The change cannot be applied. The error is the API server's or a `Refusal`. */
  | { type: 'refuse'; error: Error }
  /** This claim grows. Helm patches one that is in the manifest, and `update-claim` one of a StatefulSet. */
  | { type: 'expand' }
  | { type: 'update-claim'; patch: object }
  /** A StatefulSet is replaced, while its pods keep running, to change its claim templates. */
  | { type: 'replace'; live?: KubeObject; replacement: KubeObject }
  /** An object with a change to an immutable field is deleted, so that helm creates it again. */
  | { type: 'recreate'; live: KubeObject }
);

export interface PlanContext {
  watch: Watch;
  scope: ReleaseScope;
  isRollback?: boolean;
}

/** One object of the new manifest. */
export interface ObjectChange {
  ref: ObjectRef;
  /** The URL paths of the object and of its collection. */
  path: string;
  collection: string;
  /** The object in the manifest that helm starts from, if it has it. */
  before?: KubeObject;
  after: KubeObject;
  live?: KubeObject;
}

export function refsWith(plan: Effect[], ...types: Effect['type'][]): ObjectRef[] {
  return uniqueRefs(plan.filter(({ type }) => types.includes(type)).map(({ ref }) => ref));
}
