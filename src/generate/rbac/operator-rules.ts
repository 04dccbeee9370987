import { groupOf, isCustom } from '../../kube/object.ts';
import type { Watch } from '../../watches/watch.ts';
import { runPluralOf } from '../crd/run-definition.ts';
import type { ChartAnalysis } from './analyze-chart.ts';
import { builtInKind, resourceOf, type GroupKind } from './kinds.ts';
import { hasWildcard, MANAGE, READ, rule, type Rule } from './rules.ts';

const RBAC = 'rbac.authorization.k8s.io';

/** An entry of watches.yaml, with the analysis of its chart. */
export interface WatchedChart {
  watch: Watch;
  /** The plural resource name of the watch's kind. */
  plural: string;
  analysis: ChartAnalysis;
}

/**
 * Returns the RBAC rules that the operator needs for one watch. The scope `cluster` is for a ClusterRole. The scope
 * `namespace` is for a Role, and leaves out the built-in cluster-scoped kinds of the chart.
 */
export function operatorRules({ watch, plural, analysis }: WatchedChart, scope: 'cluster' | 'namespace'): Rule[] {
  const plurals = new Map(analysis.plurals);
  const rulesForKinds = (kinds: GroupKind[], verbs: string[]): Rule[] =>
    kinds
      .filter((kind) => scope === 'cluster' || !isClusterScoped(kind))
      .map((kind) => rule(kind.group, resourceOf(kind, plurals), verbs));
  const { group, serviceAccountName } = watch;
  const crdVerbs = { create: ['get', 'create'], update: ['get', 'create', 'patch'], skip: [] }[watch.crds];
  const hasStatefulSet = analysis.createdKinds.some(({ kind }) => kind === 'StatefulSet');
  const hasCustomKind = analysis.createdKinds.some((each) => isCustom({ apiVersion: `${each.group}/` }));
  const baseRules = [
    rule(group, plural, [...READ, 'patch']),
    rule(group, `${plural}/status`, ['get', 'patch']),
    // Setting `blockOwnerDeletion` in an owner reference requires this permission.
    rule(group, `${plural}/finalizers`, ['update']),
    // Helm stores its release records in Secrets.
    rule('', 'secrets', MANAGE),
    rule('', 'events', ['create', 'patch']),
    rule('', 'namespaces', ['get']),
    rule('', 'pods', READ),
    // A StatefulSet finishes a rollback only when its failed pod is deleted. Its claims are expanded and retained.
    // With OwnerReferencesPermissionEnforcement, taking its owner reference off a claim requires `delete`.
    ...(hasStatefulSet
      ? [rule('', 'pods', ['delete']), rule('', 'persistentvolumeclaims', [...READ, 'patch', 'delete'])]
      : []),
    // A custom object that owns claims, itself or through a StatefulSet, is kept when a change drops it.
    ...(hasCustomKind ? [rule('', 'persistentvolumeclaims', ['list']), rule('apps', 'statefulsets', ['list'])] : []),
    // This tells whether a resource is deleted only because its CRD is.
    ...(scope === 'cluster'
      ? [rule('apiextensions.k8s.io', 'customresourcedefinitions', ['get'], [`${plural}.${group}`])]
      : []),
    rule('autoscaling', 'horizontalpodautoscalers', READ),
    ...(watch.secretRefs.length > 0 || watch.allowValuesFrom ? [rule('', 'configmaps', READ)] : []),
    ...(serviceAccountName ? [rule('', 'serviceaccounts', ['impersonate'], [serviceAccountName])] : []),
    ...rulesForKinds(
      analysis.shipsCrds ? [{ group: 'apiextensions.k8s.io', kind: 'CustomResourceDefinition' }] : [],
      crdVerbs,
    ),
  ];
  const related = watch.functions?.related.map(({ apiVersion, kind }) => ({ group: groupOf(apiVersion), kind }));
  return [
    ...baseRules,
    ...rulesForKinds(related ?? [], READ),
    ...operationRules(watch, scope),
    ...rulesForKinds(analysis.createdKinds, MANAGE),
    ...rulesForKinds(analysis.lookedUpKinds, ['get', 'list']),
    ...grantingRules(analysis, scope),
  ];
}

function operationRules(watch: Watch, scope: 'cluster' | 'namespace'): Rule[] {
  if (watch.operations.length === 0) return [];
  const runsCronJob = watch.operations.some(({ stages }) => stages.flat().some(({ type }) => type === 'cronJob'));
  return [
    rule(watch.group, runPluralOf(watch), [...READ, 'create', 'patch', 'delete']),
    rule(watch.group, `${runPluralOf(watch)}/status`, ['patch', 'update']),
    rule('', 'pods/log', ['get']),
    // A failed run that is deleted only because its CRD is must not scale anything back.
    ...(scope === 'cluster'
      ? [rule('apiextensions.k8s.io', 'customresourcedefinitions', ['get'], [`${runPluralOf(watch)}.${watch.group}`])]
      : []),
    ...(runsCronJob ? [rule('batch', 'jobs', MANAGE)] : []),
  ];
}

function isClusterScoped({ group, kind }: GroupKind): boolean {
  const builtIn = builtInKind(kind);
  return builtIn?.group === group && builtIn.clusterScoped;
}

/**
 * Whether the operator needs the `escalate` verb to create the chart's roles. Kubernetes lets a user create a role only
 * if the user has all its permissions, or has `escalate`. A rule with a wildcard is covered only by another wildcard,
 * and an aggregated ClusterRole only by full permissions, so for those the operator gets `escalate` instead.
 */
export function needsEscalation(analysis: ChartAnalysis, scope: 'cluster' | 'namespace'): boolean {
  const hasAggregatedRole = scope === 'cluster' && analysis.hasAggregatedRole;
  return roleResourcesOf(analysis).length > 0 && (hasAggregatedRole || analysis.roleRules.some(hasWildcard));
}

/**
 * Returns the rules that let the operator create the chart's roles and bindings: either the permissions that those
 * roles grant, or `escalate`.
 */
function grantingRules(analysis: ChartAnalysis, scope: 'cluster' | 'namespace'): Rule[] {
  const roleResources = roleResourcesOf(analysis).filter((resource) => scope === 'cluster' || resource === 'roles');
  const binding = analysis.boundRoles
    .filter(({ kind, name }) => scope === 'cluster' || kind === 'Role' || name !== undefined)
    .map(({ kind, name }) => rule(RBAC, `${kind.toLowerCase()}s`, ['bind'], name === undefined ? undefined : [name]));
  if (needsEscalation(analysis, scope)) {
    return [...binding, ...roleResources.map((resource) => rule(RBAC, resource, ['bind', 'escalate']))];
  }
  const grantedRules = roleResources.length > 0 ? analysis.roleRules : [];
  return [...binding, ...grantedRules.map((each) => (scope === 'cluster' ? each : { ...each, nonResourceURLs: [] }))];
}

/** Returns which of `roles` and `clusterroles` the chart creates. */
function roleResourcesOf({ createdKinds }: ChartAnalysis): string[] {
  const kinds = ['Role', 'ClusterRole'].filter((name) =>
    createdKinds.some(({ group, kind }) => group === RBAC && kind === name),
  );
  return kinds.map((kind) => `${kind.toLowerCase()}s`);
}
