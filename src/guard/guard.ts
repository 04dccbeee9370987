// Every write to a release's objects passes the guard: those of helm, of drift repair, of steps and tests, and of
// clean-ups and uninstalls. This file decides, writer.ts carries the decision out, and a lint rule forbids any other way.

import jsonPatch, { type Operation } from 'fast-json-patch';
import { KEPT_FOR_ANNOTATION } from '../api/labels.ts';
import { Refusal } from '../api/reasons.ts';
import type { ObjectRef } from '../api/status.ts';
import { valueAt, type JsonObject } from '../formats/json.ts';
import type { ReleaseId } from '../helm/release-name.ts';
import type { KubeObject } from '../kube/object.ts';
import { claimTemplatesOf, deletesClaims, hasVolumeOrSource, ordinalsOf } from '../objects/claim-templates.ts';
import { helmFieldTest } from '../objects/managed-fields.ts';
import { among, describe, hookEventsOf } from '../objects/manifest.ts';
import {
  belongsTo,
  kindOf,
  namesAnotherOwner,
  otherReleaseOf,
  ownerMetadataOf,
  withHelmMetadata,
  withoutOwner,
  type Owner,
  type OwnerName,
} from '../objects/owner-references.ts';
import { isKept, keptFor, retainedAnnotationsOf, takenBackAnnotationsOf } from '../objects/resource-policy.ts';
import { merge } from '../values/layers.ts';
import { ALWAYS_PROTECTED, isOneOf } from '../watches/kinds.ts';

/** What the guard knows about a release. */
export interface GuardedRelease {
  release: ReleaseId;
  owner: OwnerName;
  /** How the objects of the manifest and its hooks name their owner. A step writes none of those. */
  ownership?: Owner;
  /** Where it may write. `*` stands for everywhere. */
  namespaces: string[];
  /** False under `dataProtection: off`, and while the deletion policy `delete` is carried out. */
  keepsData: boolean;
  protectedKinds: string[];
  /** Further objects that must stay, such as the Secrets that go with retained claims. */
  retained?: ObjectRef[];
  /** The data that an earlier revision made. If it is gone, a new object would be empty. */
  existingData?: ObjectRef[];
  /** The deletion policy keeps no data, and only a missing right makes the guard keep it. So no other right is required. */
  keepsDataInDoubt?: boolean;
  /** The workloads that a run keeps scaled down, with the most replicas that each may have. */
  replicaLimits?: (ObjectRef & { replicas: number })[];
  /** The hooks of this helm run. */
  hooks?: ObjectRef[];
  /** A user has approved that `whenScaled: Delete` takes its effect. */
  mayScaleAwayClaims?: boolean;
}

export interface Write {
  by: 'helm' | 'repair' | 'step' | 'test' | 'clean-up';
  /** `disown` takes the owner reference off an object, and `retain` also marks it as kept. */
  verb: 'create' | 'replace' | 'apply' | 'patch' | 'delete' | 'disown' | 'retain';
  ref: ObjectRef;
  /** The object, a merge patch or a JSON patch. */
  body?: object;
  /** Undefined if the object does not exist. */
  live?: KubeObject;
  /** For a live custom object that would be deleted or created. */
  ownsClaims?: boolean;
}

export type Verdict =
  /** With `detachClaims`, the StatefulSet first has to stop owning its claims. */
  | { type: 'allow'; detachClaims?: true }
  | { type: 'amend'; body: object }
  /** The write is not made, and the writer goes on. Only `metadata` is patched. */
  | { type: 'skip'; metadata?: object }
  | { type: 'refuse'; refusal: Refusal };

export function guard(release: GuardedRelease, write: Write): Verdict {
  const { by, verb, ref, live } = write;
  if (!isAllowedIn(release.namespaces, ref.namespace)) return { type: 'refuse', refusal: outsideRefusalOf(ref) };
  const conflict = live && conflictOf(release, { ref, live, isHook: isHook(release, write) });
  // A manifest may still name an object that was handed to another release, and must not fail for that.
  const isLeftAlone = by === 'clean-up' || (by === 'helm' && !isHook(release, write));
  if (conflict) return isLeftAlone ? disown(release, live) : { type: 'refuse', refusal: conflict };
  if (verb === 'disown') return disown(release, live);
  if (verb === 'retain') return retain(release, live);
  if (verb === 'delete') return guardDeletion(release, write);
  if (!live && among(release.existingData ?? [])(ref)) return guardRecreation(write);
  if (live && verb !== 'patch' && isHook(release, write) && holdsData(release, write)) return reuse(release, write);
  const limited = withinReplicaLimit(release, write);
  const verdict = guardChange(release, limited);
  return verdict.type === 'allow' && limited !== write ? { type: 'amend', body: limited.body as object } : verdict;
}

/** A workload that a run keeps down stays down when it is installed or created again. Drift repair's patches leave it. */
function withinReplicaLimit({ replicaLimits = [] }: GuardedRelease, write: Write): Write {
  const { ref, verb, body } = write;
  const limit = replicaLimits.find((workload) => among([workload])(ref))?.replicas;
  if (limit === undefined || Array.isArray(body)) return write;
  const { spec } = body as { spec?: { replicas?: number | null } };
  const isUntouched = verb === 'patch' && spec?.replicas === undefined;
  if (isUntouched || (spec?.replicas ?? 1) <= limit) return write;
  return { ...write, body: { ...body, spec: { ...spec, replicas: limit } } };
}

/** Set if the live object belongs to somebody else. */
export function conflictOf(
  { release, owner }: Pick<GuardedRelease, 'release' | 'owner'>,
  { ref, live: { metadata }, isHook }: { ref: ObjectRef; live: KubeObject; isHook?: boolean },
): Refusal | undefined {
  const conflict = (problem: string): Refusal => new Refusal(`${describe(ref)} ${problem}`, 'ReleaseConflict');
  const [other, kind] = [otherReleaseOf(metadata, release), keptFor(metadata) ?? kindOf(owner)];
  if (other) return conflict(`belongs to the release ${other}. Give one of the two objects another name`);
  if (kind !== kindOf(owner)) {
    return conflict(
      `was kept with the data of a ${kind}. Give this resource another name, or remove the object's annotation ${KEPT_FOR_ANNOTATION} to take it over`,
    );
  }
  // Helm checks the owner of a manifest's objects itself, but would delete anything that has a hook's name.
  const isOwnHook = hookEventsOf(metadata).length > 0 && !namesAnotherOwner(metadata, owner);
  if (!isHook || belongsTo(metadata, release) || isOwnHook) return undefined;
  return conflict(
    "has the name of one of the chart's hooks, but does not belong to this release. Rename one of the two",
  );
}

export function isHook({ hooks = [] }: GuardedRelease, { by, ref }: Write): boolean {
  return by === 'test' || (by === 'helm' && among(hooks)(ref));
}

function holdsData({ keepsData, protectedKinds }: GuardedRelease, { ref, ownsClaims = false }: Write): boolean {
  return keepsData && (ownsClaims || isOneOf(ref, [...ALWAYS_PROTECTED, ...protectedKinds]));
}

/** A step would wait in vain for an object that was skipped. It may be meant to restore a claim, though. */
function guardRecreation({ by, ref, body }: Write): Verdict {
  if (by !== 'step') return { type: 'skip' };
  const message = `${describe(ref)} is part of the release and has been deleted. A step may not create it again, empty`;
  return hasVolumeOrSource(body as KubeObject) ? { type: 'allow' } : { type: 'refuse', refusal: new Refusal(message) };
}

function guardDeletion(release: GuardedRelease, write: Write): Verdict {
  const { ref, live } = write;
  if (!live) return { type: 'skip' };
  if (isHook(release, write)) {
    // A hook is deleted in order to be created again, so it stays part of the release.
    if (holdsData(release, write)) return { type: 'skip' };
  } else if (holdsData(release, write) || among(release.retained ?? [])(ref)) {
    return retain(release, live);
  } else if (isKept(live.metadata)) {
    return disown(release, live);
  }
  return release.keepsData && claimTemplatesOf(live).length > 0
    ? { type: 'allow', detachClaims: true }
    : { type: 'allow' };
}

function disown({ owner }: GuardedRelease, live: KubeObject | undefined): Verdict & { type: 'skip' } {
  const { resourceVersion, ownerReferences: before = [] } = live?.metadata ?? {};
  const ownerReferences = live ? withoutOwner(live.metadata, owner) : [];
  return {
    type: 'skip',
    ...(ownerReferences.length < before.length && { metadata: { resourceVersion, ownerReferences } }),
  };
}

function retain(release: GuardedRelease, live: KubeObject | undefined): Verdict {
  if (!live || keptFor(live.metadata)) return disown(release, live);
  const annotations = retainedAnnotationsOf(live.metadata, kindOf(release.owner), release.release.name);
  return { type: 'skip', metadata: { ...disown(release, live).metadata, annotations } };
}

/** A protected hook was not deleted, so the live object takes the place of the new one. */
function reuse(release: GuardedRelease, write: Write): Verdict {
  const { labels, annotations } = withOwner(release, write).metadata;
  const takenBack = takenBackAnnotationsOf((write.live as KubeObject).metadata, (write.body as KubeObject).metadata);
  return { type: 'skip', metadata: { labels, annotations: { ...annotations, ...takenBack } } };
}

function guardChange(release: GuardedRelease, write: Write): Verdict {
  let body = write.verb === 'patch' ? write.body : withOwner(release, write);
  if (release.keepsData && !release.mayScaleAwayClaims && scalesAwayClaims(write)) {
    if (write.by === 'repair' || Array.isArray(body)) {
      const message = `Kubernetes would delete the claims of the pods that are scaled away, because ${describe(write.ref)} has whenScaled: Delete. Put the present replicas into the spec, or scale it down by hand`;
      return { type: 'refuse', refusal: new Refusal(message) };
    }
    // The controller reads the policy together with the replicas, so one write is enough.
    const { spec } = body as { spec?: { persistentVolumeClaimRetentionPolicy?: object } };
    const policy = { ...spec?.persistentVolumeClaimRetentionPolicy, whenScaled: 'Retain' };
    body = { ...body, spec: { ...spec, persistentVolumeClaimRetentionPolicy: policy } };
  }
  return body && body !== write.body ? { type: 'amend', body } : { type: 'allow' };
}

/** The whole object of a write, with the metadata that names its release and its owner if it is part of the release. */
function withOwner(release: GuardedRelease, write: Write): KubeObject {
  const { ownership } = release;
  const written = write.body as KubeObject;
  const object =
    isHook(release, write) || hookEventsOf(written.metadata).length > 0
      ? withHelmMetadata(written, release.release)
      : written;
  if (!ownership || !belongsTo(object.metadata, release.release)) return written;
  const { labels, annotations, ownerReferences = [] } = object.metadata;
  // Server-side apply leaves the owners and the resource policy that others have given the live object.
  const live = write.verb === 'apply' ? write.live?.metadata : undefined;
  const stored = {
    ...object.metadata,
    namespace: write.ref.namespace,
    annotations: { ...live?.annotations, ...annotations },
    ownerReferences: [...(live?.ownerReferences ?? []), ...ownerReferences],
  };
  const added = ownerMetadataOf({ ...object, metadata: stored }, ownership);
  const own = added.ownerReferences?.filter(({ uid }) => uid === ownership.uid) ?? [];
  const owners = [...withoutOwner(object.metadata, ownership), ...own];
  const metadata = {
    ...object.metadata,
    labels: { ...labels, ...added.labels },
    annotations: { ...annotations, ...added.annotations },
    ownerReferences: owners.length > 0 ? owners : undefined,
  };
  return { ...object, metadata };
}

/** Whether a StatefulSet would have `whenScaled: Delete` while it has pods that it does not want. */
function scalesAwayClaims(write: Write): boolean {
  const { live } = write;
  if (!live || claimTemplatesOf(live).length === 0) return false;
  const next = resultOf(write, live);
  const [now, then] = [ordinalsOf(live), ordinalsOf(next)];
  // Pods that were scaled away under `Retain` may still be terminating.
  const end = Math.max(now.end, now.start + Number(valueAt(live, ['status', 'replicas']) ?? 0));
  const isScaledAlready = deletesClaims(live, 'whenScaled') && then.start <= now.start && then.end >= now.end;
  const losesPods = end > now.start && (then.start > now.start || then.end < end);
  return deletesClaims(next, 'whenScaled') && losesPods && !isScaledAlready;
}

/** The object after a write. Lists are replaced, so this is exact only for the fields that lie outside them. */
function resultOf({ verb, body = {} }: Write, live: KubeObject): KubeObject {
  if (Array.isArray(body)) return jsonPatch.applyPatch(structuredClone(live), body as Operation[]).newDocument;
  if (verb === 'patch') return merge(live as unknown as JsonObject, body as JsonObject) as unknown as KubeObject;
  const { spec } = body as { spec?: { replicas?: number } };
  // Server-side apply leaves the replicas that an autoscaler manages.
  const keepsReplicas = verb === 'apply' && !helmFieldTest(live)(['spec', 'replicas']);
  const replicas = spec?.replicas ?? (keepsReplicas ? valueAt(live, ['spec', 'replicas']) : undefined);
  return { ...live, spec: { ...spec, replicas } };
}

export function isAllowedIn(namespaces: string[], namespace: string | undefined): boolean {
  return namespace === undefined || namespaces.includes('*') || namespaces.includes(namespace);
}

export function outsideRefusalOf({ kind, name, namespace }: Omit<ObjectRef, 'apiVersion'>): Refusal {
  return new Refusal(
    `The release may not use the namespace ${namespace} (${`${kind} ${name}`.trim()}). To allow that, add it to allowNamespaces in watches.yaml`,
  );
}
