import { labelOf } from '../names.ts';
import { operatorRules, type WatchedChart } from './operator-rules.ts';
import { compactRules, MANAGE, READ, rule, type Rule } from './rules.ts';

export function managerRole(watched: WatchedChart[], scope: 'cluster' | 'namespace'): object {
  // A cluster-scoped kind cannot be watched from inside one namespace.
  const served = watched.filter(({ watch }) => scope === 'cluster' || !watch.releaseNamespace);
  const rules = served.flatMap((each) => operatorRules(each, scope));
  return role(scope === 'cluster' ? 'ClusterRole' : 'Role', 'manager-role', rules);
}

/** Not aggregated into `edit` or `view`: whoever may write a CR can use the operator's rights, and a spec may hold secrets. */
export function userRole({ watch, plural }: WatchedChart, stem: string, access: 'editor' | 'viewer'): object {
  return role('ClusterRole', `${labelOf(stem)}-${access}-role`, [
    rule(watch.group, plural, access === 'editor' ? MANAGE : READ),
    rule(watch.group, `${plural}/status`, ['get']),
  ]);
}

function role(kind: string, name: string, rules: Rule[]): object {
  return { apiVersion: 'rbac.authorization.k8s.io/v1', kind, metadata: { name }, rules: compactRules(rules) };
}
