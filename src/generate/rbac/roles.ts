// This folder generates the RBAC roles of a project. `analyze-chart.ts` finds what a chart can create,
// `operator-rules.ts` turns that into RBAC rules, and this file builds the Role and ClusterRole objects.

import { runPluralOf } from '../crd/run-definition.ts';
import { toDnsLabel } from '../names.ts';
import { operatorRules, type WatchedChart } from './operator-rules.ts';
import { compactRules, MANAGE, READ, rule, type Rule } from './rules.ts';

export interface Role {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  rules: Rule[];
}

/** Builds the operator's own role for all watches: a ClusterRole, or a Role if it serves only its own namespace. */
export function managerRole(watched: WatchedChart[], scope: 'cluster' | 'namespace'): Role {
  // A watch with `releaseNamespace` has a cluster-scoped kind, to which a Role cannot give access.
  const served = watched.filter(({ watch }) => scope === 'cluster' || !watch.releaseNamespace);
  const rules = served.flatMap((each) => operatorRules(each, scope));
  return role(scope === 'cluster' ? 'ClusterRole' : 'Role', 'manager-role', rules);
}

/**
 * Builds a ClusterRole for the users who edit or view the resources of one kind, and the runs of their operations.
 *
 * It is deliberately not aggregated into the built-in `edit` and `view` roles. Anyone who can write a resource can make
 * use of the operator's RBAC permissions, and a spec may contain secrets.
 */
export function userRole({ watch, plural }: WatchedChart, baseName: string, access: 'editor' | 'viewer'): Role {
  const plurals = watch.operations.length > 0 ? [plural, runPluralOf(watch)] : [plural];
  const rules = plurals.flatMap((each) => [
    rule(watch.group, each, access === 'editor' ? MANAGE : READ),
    rule(watch.group, `${each}/status`, ['get']),
  ]);
  // Warnings about a spec appear only as events. RBAC cannot limit these to the events of one kind.
  if (access === 'editor') rules.push(rule('', 'events', READ));
  return role('ClusterRole', `${toDnsLabel(baseName)}-${access}-role`, rules);
}

function role(kind: string, name: string, rules: Rule[]): Role {
  return { apiVersion: 'rbac.authorization.k8s.io/v1', kind, metadata: { name }, rules: compactRules(rules) };
}
