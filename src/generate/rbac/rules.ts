/** One rule of a Role or ClusterRole. */
export interface Rule {
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  nonResourceURLs?: string[];
  verbs: string[];
}

export const RULE_FIELDS = ['apiGroups', 'resources', 'resourceNames', 'nonResourceURLs', 'verbs'] as const;
export const READ = ['get', 'list', 'watch'];
export const MANAGE = [...READ, 'create', 'update', 'patch', 'delete'];

/** Builds a rule for a single resource type. */
export function rule(group: string, resource: string, verbs: string[], resourceNames?: string[]): Rule {
  return { apiGroups: [group], resources: [resource], resourceNames, verbs };
}

/**
 * Merges rules into fewer rules that grant the same permissions. The result does not depend on the order of the input,
 * so generated roles are stable.
 */
export function compactRules(rules: Rule[]): Rule[] {
  const verbsByTarget = new Map<string, Set<string>>();
  for (const { verbs, ...rest } of rules) {
    for (const target of targetsOf(rest).map((parts) => JSON.stringify(parts))) {
      verbsByTarget.set(target, new Set([...(verbsByTarget.get(target) ?? []), ...verbs]));
    }
  }
  const merged = new Map<string, Rule>();
  for (const target of [...verbsByTarget.keys()].sort()) {
    const [group, resource, names] = JSON.parse(target) as Target;
    // A verb that is granted for all names need not be repeated for specific names.
    const implied = names.length > 0 ? verbsByTarget.get(JSON.stringify([group, resource, []])) : undefined;
    const verbs = sortVerbs([...(verbsByTarget.get(target) ?? [])].filter((verb) => !implied?.has(verb)));
    if (verbs.length === 0) continue;
    const key = JSON.stringify([group, names, verbs]);
    const { resources = [], nonResourceURLs = [] } = merged.get(key) ?? {};
    const resourceNames = names.length > 0 ? names : undefined;
    merged.set(
      key,
      group === null
        ? { nonResourceURLs: [...nonResourceURLs, resource], verbs }
        : { apiGroups: [group], resources: [...resources, resource], resourceNames, verbs },
    );
  }
  return [...merged.values()];
}

/** What `rules` grant and `others` do not. A wildcard counts only as itself. */
export function rulesBeyond(rules: Rule[], others: Rule[]): Rule[] {
  const grants = (target: Target, verb: string): string => JSON.stringify([...target, verb]);
  const granted = new Set(
    others.flatMap((other) => targetsOf(other).flatMap((target) => other.verbs.map((verb) => grants(target, verb)))),
  );
  const beyond = rules.flatMap((each) =>
    targetsOf(each).map(([group, resource, names]): Rule => {
      const verbs = each.verbs.filter(
        (verb) => ![names, []].some((some) => granted.has(grants([group, resource, some], verb))),
      );
      return group === null ? { nonResourceURLs: [resource], verbs } : rule(group, resource, verbs, names);
    }),
  );
  return compactRules(beyond);
}

/** What a rule applies to. For a non-resource URL, `group` is null and `resource` is the URL. */
type Target = [group: string | null, resource: string, names: string[]];

function targetsOf({ apiGroups, resources, resourceNames, nonResourceURLs }: Omit<Rule, 'verbs'>): Target[] {
  const names = (resourceNames ?? []).toSorted();
  return [
    ...(apiGroups ?? []).flatMap((group) => (resources ?? []).map((resource): Target => [group, resource, names])),
    ...(nonResourceURLs ?? []).map((url): Target => [null, url, []]),
  ];
}

function sortVerbs(verbs: string[]): string[] {
  return [...MANAGE.filter((verb) => verbs.includes(verb)), ...verbs.filter((verb) => !MANAGE.includes(verb)).sort()];
}

export function hasWildcard({ apiGroups = [], resources = [], nonResourceURLs = [], verbs }: Rule): boolean {
  return [...apiGroups, ...resources, ...nonResourceURLs, ...verbs].some((entry) => entry.includes('*'));
}
