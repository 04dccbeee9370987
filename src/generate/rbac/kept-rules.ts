// Releases of an earlier chart still need its permissions: to be repaired, to be rolled back, and to have the objects
// that the new chart drops deleted by their upgrade.

import { parseHelmYaml } from '../../formats/helm-yaml.ts';
import { valueAt } from '../../formats/json.ts';
import type { Role } from './roles.ts';
import { compactRules, rulesBeyond, type Rule } from './rules.ts';

/** The role with all that the file's present text grants too, and a description of each rule that it gains by that. */
export function withKeptRules(role: Role, presentText: string): { role: Role; kept: string[] } {
  const kept = rulesBeyond(rulesIn(presentText), role.rules);
  return { role: { ...role, rules: compactRules([...role.rules, ...kept]) }, kept: kept.map(describeRule) };
}

/** A file that is not valid YAML grants nothing. */
function rulesIn(text: string): Rule[] {
  try {
    const rules = valueAt(parseHelmYaml(text).find(Boolean), ['rules']);
    return Array.isArray(rules)
      ? (rules.filter((rule) => Array.isArray(valueAt(rule, ['verbs']))) as unknown as Rule[])
      : [];
  } catch {
    return [];
  }
}

function describeRule({
  apiGroups: [group] = [],
  resources = [],
  resourceNames,
  nonResourceURLs = [],
  verbs,
}: Rule): string {
  const targets = [...resources.map((resource) => (group ? `${resource}.${group}` : resource)), ...nonResourceURLs];
  return `${targets.join(', ')}${resourceNames ? ` named ${resourceNames.join(', ')}` : ''}: ${verbs.join(', ')}`;
}
