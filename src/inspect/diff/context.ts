import type { HelmCommands } from '../../helm/commands.ts';
import type { RecordStore } from '../../helm/records.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Discovery } from '../../kube/discovery.ts';
import type { KubeObject } from '../../kube/object.ts';
import type { Resource } from '../../release/resource.ts';
import type { RolloutPlan } from '../../rollout/gate.ts';
import type { Watch } from '../../watches/watch.ts';
import type { Project } from './project.ts';

/** What one run of `diff` or `import` works with. */
export interface DiffContext {
  client: KubeClient;
  discovery: Discovery;
  records: RecordStore;
  helm: HelmCommands;
  project: Project;
  /** The Secrets and ConfigMaps in the user's files, as the API server would store them, by their API path. */
  sources: Map<string, KubeObject>;
  /** The plans of halted rollouts, by watch and namespace, so that each is worked out only once. */
  halts: Map<string, Promise<RolloutPlan | undefined>>;
  /** The live resources of each namespace, so that each namespace is listed only once. */
  resourcesByNamespace: Map<string, Promise<(ProposedResource | DiffError)[]>>;
  /** The same for its Secrets. */
  secretsByNamespace: Map<string, Promise<KubeObject[]>>;
  signal: AbortSignal;
}

/** A custom resource as it would be if the user's files were applied. */
export interface ProposedResource {
  watch: Watch;
  resource: Resource;
  /** The resource as it is now, if it exists. */
  live?: Resource;
  /** Remarks for the user, printed with the resource's diff. */
  notes: string[];
}

/** Why one file, document, kind or resource cannot be compared. */
export interface DiffError {
  subject: string;
  error: string;
}

export function labelOf({ kind, metadata: { namespace, name } }: KubeObject): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}
