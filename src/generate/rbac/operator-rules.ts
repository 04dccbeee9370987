import type { Watch } from '../../watches/watch.ts';
import type { Discovery } from './discover.ts';
import { builtInKind, resourceOf, type GroupKind } from './kinds.ts';
import { hasWildcard, MANAGE, READ, rule, type Rule } from './rules.ts';

const RBAC = 'rbac.authorization.k8s.io';

export interface WatchedChart {
  watch: Watch;
  /** Of the watch's kind. */
  plural: string;
  discovery: Discovery;
}

/** What the operator needs for one watch: in every namespace, or in its own namespace only. */
export function operatorRules({ watch, plural, discovery }: WatchedChart, scope: 'cluster' | 'namespace'): Rule[] {
  const plurals = new Map(discovery.plurals);
  const on = (kinds: GroupKind[], verbs: string[]): Rule[] =>
    kinds
      .filter((kind) => scope === 'cluster' || !isClusterScoped(kind))
      .map((kind) => rule(kind.group, resourceOf(kind, plurals), verbs));
  const { group, serviceAccountName } = watch;
  const crdVerbs = { create: ['get', 'create'], update: ['get', 'create', 'patch'], skip: [] }[watch.crds];
  const own = [
    rule(group, plural, [...READ, 'patch']),
    rule(group, `${plural}/status`, ['get', 'patch']),
    // An owner reference that blocks the owner's deletion takes this right.
    rule(group, `${plural}/finalizers`, ['update']),
    // Helm's release records.
    rule('', 'secrets', MANAGE),
    rule('', 'events', ['create', 'patch']),
    rule('', 'namespaces', ['get']),
    rule('', 'pods', READ),
    // A StatefulSet finishes a rollback only when its failed pod is deleted.
    ...(discovery.makes.some(({ kind }) => kind === 'StatefulSet') ? [rule('', 'pods', ['delete'])] : []),
    rule('autoscaling', 'horizontalpodautoscalers', READ),
    ...(watch.secretRefs.length > 0 || watch.allowValuesFrom ? [rule('', 'configmaps', READ)] : []),
    ...(serviceAccountName ? [rule('', 'serviceaccounts', ['impersonate'], [serviceAccountName])] : []),
    ...on(discovery.shipsCrds ? [{ group: 'apiextensions.k8s.io', kind: 'CustomResourceDefinition' }] : [], crdVerbs),
  ];
  return [
    ...own,
    ...on(discovery.makes, MANAGE),
    ...on(discovery.looksUp, ['get', 'list']),
    ...grantingRules(discovery, scope),
  ];
}

function isClusterScoped({ group, kind }: GroupKind): boolean {
  const builtIn = builtInKind(kind);
  return builtIn?.group === group && builtIn.clusterScoped;
}

/** Kubernetes lets nobody grant a right that they lack, and a wildcard is held only by a wildcard. */
export function needsEscalation(discovery: Discovery, scope: 'cluster' | 'namespace'): boolean {
  const aggregates = scope === 'cluster' && discovery.aggregates;
  return roleResourcesOf(discovery).length > 0 && (aggregates || discovery.grants.some(hasWildcard));
}

function grantingRules(discovery: Discovery, scope: 'cluster' | 'namespace'): Rule[] {
  const roleResources = roleResourcesOf(discovery).filter((resource) => scope === 'cluster' || resource === 'roles');
  const binding = discovery.binds
    .filter(({ kind, name }) => scope === 'cluster' || kind === 'Role' || name !== undefined)
    .map(({ kind, name }) => rule(RBAC, `${kind.toLowerCase()}s`, ['bind'], name === undefined ? undefined : [name]));
  if (needsEscalation(discovery, scope)) {
    return [...binding, ...roleResources.map((resource) => rule(RBAC, resource, ['bind', 'escalate']))];
  }
  const held = roleResources.length > 0 ? discovery.grants : [];
  return [...binding, ...held.map((each) => (scope === 'cluster' ? each : { ...each, nonResourceURLs: [] }))];
}

function roleResourcesOf({ makes }: Discovery): string[] {
  const kinds = ['Role', 'ClusterRole'].filter((name) =>
    makes.some(({ group, kind }) => group === RBAC && kind === name),
  );
  return kinds.map((kind) => `${kind.toLowerCase()}s`);
}
