// Which fields of a release's object belong to others, so that neither a repair nor an upgrade resets them.
import type { ObjectRef } from '../api/status.ts';
import { fromPointer, valueAt } from '../formats/json.ts';
import { ignoring } from '../kube/api-error.ts';
import type { KubeClient } from '../kube/client.ts';
import { pathOf, type ApiResource, type KubeObject } from '../kube/object.ts';
import type { DriftPolicy } from '../watches/watch.ts';
import { withDerivedFields } from './derived-fields.ts';
import type { ReleaseScope } from './live.ts';
import { among } from './manifest.ts';
import { withOthersFields, type ObjectVersions } from './update.ts';

const AUTOSCALERS: ApiResource = {
  apiVersion: 'autoscaling/v2',
  kind: 'HorizontalPodAutoscaler',
  plural: 'horizontalpodautoscalers',
  namespaced: true,
};

/** The field managers of the scale subresource that are a person, or stand for a HorizontalPodAutoscaler. */
const NOT_A_SCALER = /^(kubectl|chartwright)/;
const AUTOSCALER_MANAGER = 'kube-controller-manager';
const REPLICAS = ['spec', 'replicas'];

/** What a new revision's objects are checked against. */
export interface OthersRules {
  policy: DriftPolicy;
  scope: ReleaseScope;
  /** The objects of the new revision. */
  manifest: KubeObject[];
  /** The objects of earlier revisions that it lacks. */
  dropped: ObjectRef[];
}

/** What an update asks for: the revision's object with its derived fields, and the live values of others' fields. */
export async function updatedObjectOf(given: ObjectVersions, rules: OthersRules): Promise<KubeObject> {
  const versions = { ...given, desired: withDerivedFields(given) };
  const { desired, live } = versions;
  // The controller manager writes the rules of an aggregated ClusterRole.
  const paths = [...ignoredPaths(rules.policy, live), ...(desired.aggregationRule ? [['rules']] : [])];
  const kept = withOthersFields(versions, paths);
  if (!(await keepsReplicas(versions, rules))) return kept;
  return { ...kept, spec: { ...(kept.spec as object), replicas: valueAt(live, REPLICAS) } };
}

async function keepsReplicas(versions: ObjectVersions, { scope, manifest, dropped }: OthersRules): Promise<boolean> {
  const { live } = versions;
  const [wanted, present] = [versions.desired, live].map((object) => valueAt(object, REPLICAS) ?? undefined);
  const earlier = versions.earlier.map((object) => valueAt(object, REPLICAS) ?? undefined);
  const isUnchanged = earlier.length === 0 || earlier.includes(wanted);
  if (
    present === undefined ||
    wanted === present ||
    (wanted === undefined && earlier.every((each) => each === undefined))
  )
    return false;
  // An autoscaler leaves a workload at 0 alone, so that is how a chart switches it off and on.
  if (!isUnchanged && (wanted === 0 || present === 0)) return false;
  if (manifest.some((object) => object.kind === AUTOSCALERS.kind && targets(object, live))) return true;
  if (earlier.includes(present)) return false;
  // Helm's annotations do not tell which autoscaler is about to be deleted: KEDA copies them to the one that it makes.
  const stays = ({ metadata: { name, namespace } }: KubeObject): boolean =>
    !among(dropped)({ apiVersion: AUTOSCALERS.apiVersion, kind: AUTOSCALERS.kind, namespace, name });
  const scaler = await scalerOf(live, scope.client, stays);
  return scaler === 'autoscaler' || (scaler === 'other' && isUnchanged);
}

/** Who sets a workload's replicas: a HorizontalPodAutoscaler that `counts`, or another user of the scale subresource. */
export async function scalerOf(
  live: KubeObject,
  client: KubeClient,
  counts: (autoscaler: KubeObject) => boolean = () => true,
): Promise<'autoscaler' | 'other' | undefined> {
  const { namespace, managedFields = [] } = live.metadata;
  const autoscalers = await client.list(pathOf(AUTOSCALERS, { namespace })).catch(ignoring(403, 404));
  const managers = managedFields
    .filter(({ subresource }) => subresource === 'scale')
    .map(({ manager = '' }) => manager);
  if (autoscalers?.some((each) => targets(each, live) && counts(each))) return 'autoscaler';
  // Its manager stays after an autoscaler has been deleted, and so counts only if they cannot be listed.
  const isScaler = (manager: string): boolean =>
    manager === AUTOSCALER_MANAGER ? !autoscalers : !NOT_A_SCALER.test(manager);
  return managers.some(isScaler) ? 'other' : undefined;
}

function targets(autoscaler: KubeObject, { kind, metadata }: KubeObject): boolean {
  const target = valueAt(autoscaler, ['spec', 'scaleTargetRef']);
  return valueAt(target, ['kind']) === kind && valueAt(target, ['name']) === metadata.name;
}

export function ignoredPaths(
  { ignore }: DriftPolicy,
  { kind, metadata }: Pick<KubeObject, 'kind' | 'metadata'>,
): string[][] {
  return ignore
    .filter((rule) => rule.kind.toLowerCase() === kind.toLowerCase() && (rule.name ?? metadata.name) === metadata.name)
    .flatMap(({ paths }) => paths.map(fromPointer));
}
