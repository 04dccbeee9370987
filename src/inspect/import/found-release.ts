import type { JsonObject } from '../../formats/json.ts';
import type { ReleaseId } from '../../helm/release-name.ts';
import { hasCode, ignoring } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { pathOf, type KubeObject } from '../../kube/object.ts';

/** A release that somebody else runs. */
export interface FoundRelease {
  release: ReleaseId;
  /** `values` are the chart's defaults, if a record holds them. */
  chart: { name: string; version: string; values?: JsonObject };
  config: JsonObject;
  /** The objects and hooks of its record. */
  objects: KubeObject[];
  /** What to do before the resource is applied, so that its present owner lets go of it without an uninstall. */
  steps: string[];
  /** Why it cannot be imported. */
  problem?: string;
}

/** The objects of a kind of Flux or Argo CD, in all namespaces. None if the cluster lacks that kind. */
export async function listOwners(
  type: { group: string; kind: string },
  { client, discovery, warn }: { client: KubeClient; discovery: Discovery; warn: (text: string) => void },
): Promise<KubeObject[]> {
  const [api] = await discovery.search(type);
  try {
    return api ? ((await client.list(pathOf(api, {})).catch(ignoring(404))) ?? []) : [];
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    warn(`warning: you may not list ${type.kind}.${type.group} in all namespaces, so those owners are not seen`);
    return [];
  }
}
