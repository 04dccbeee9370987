import { digestOf } from '../formats/json.ts';
import { isReleaseName, releaseNameOf, type ReleaseId } from '../helm/release-name.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Metadata } from '../kube/object.ts';
import type { Names } from '../watches/placeholders.ts';
import type { Watch } from '../watches/watch.ts';
import type { Resource } from './resource.ts';

/** The client with which a release's objects and value sources are read, and the user that it impersonates. */
export interface Actor {
  client: KubeClient;
  user?: string;
}

/**
 * The name and namespace of a resource's Helm release. Once status shows them they never change, so that an edit of
 * `releaseName` or `releaseNamespace` in watches.yaml does not install a second release.
 */
export function releaseOf(watch: Watch, { metadata, status }: Resource): ReleaseId {
  const known = status?.deployedRelease?.name;
  return {
    name: isReleaseName(known) ? known : releaseNameOf(metadata.name, watch.releaseName),
    namespace: metadata.namespace ?? status?.deployedRelease?.namespace ?? watch.releaseNamespace ?? '',
  };
}

/** What `{name}`, `{namespace}` and `{release}` stand for. */
export function resourceNamesOf(watch: Watch, resource: Resource): Names {
  const { name: release, namespace } = releaseOf(watch, resource);
  return { name: resource.metadata.name, namespace, release };
}

/** Identifies a resource in the labels of its release records, so its definition must never change. */
export function ownerDigestOf({ group, kind }: Pick<Watch, 'group' | 'kind'>, { name }: Metadata): string {
  return digestOf([group, kind, name]);
}

/** The watch's `serviceAccountName` in the release's namespace if it has one, or else the operator itself. */
export function actorOf({ serviceAccountName }: Watch, release: ReleaseId, client: KubeClient): Actor {
  if (!serviceAccountName) return { client };
  const user = `system:serviceaccount:${release.namespace}:${serviceAccountName}`;
  return { client: client.impersonating(user), user };
}
