import { RULE_FIELDS, type Rule } from './rules.ts';

const FIELD = new RegExp(`^( *(?:- +)?)(${RULE_FIELDS.join('|')}):(.*)`);
const ACTION = /\{\{.*?\}\}/g;
/** Stands for text that only rendering gives. */
const COMPUTED = '\0';

/**
 * The RBAC rules that are spelled out in a template, with the entries of all its branches. This goes line by line,
 * because a template is not YAML.
 */
export function scanRules(template: string): Rule[] {
  const rules: Partial<Rule>[] = [];
  let entries: string[] | undefined;
  let column = 0;
  for (const line of template.split('\n')) {
    if (line.replace(ACTION, '').trim() === '') continue;
    const [, lead = '', name, rest = ''] = FIELD.exec(line) ?? [];
    if (name) {
      if (lead.includes('-') || !entries || lead.length !== column) rules.push({});
      column = lead.length;
      entries = (rules.at(-1) ?? {})[name as keyof Rule] ??= [];
      entries.push(...entriesIn(rest));
    } else if (entries && line.search(/\S/) >= column && !/:( |$)/.test(line.replace(ACTION, '').replace(/ #.*/, ''))) {
      entries.push(...entriesIn(line.replace(/^ *- /, '')));
    } else {
      entries = undefined;
    }
  }
  return rules.flatMap(literalPart);
}

function entriesIn(text: string): string[] {
  const tokens = text
    .replace(/\{\{-? *(if|else|end)\b.*?\}\}/g, ' ')
    .replace(ACTION, COMPUTED)
    .replace(/(^| )#.*/, '')
    .match(/"[^"]*"|'[^']*'|[^\s,[\]]+/g);
  return (tokens ?? []).map((token) => token.replace(/^["']|["']$/g, ''));
}

function literalPart({ apiGroups, resources, resourceNames, nonResourceURLs, verbs }: Partial<Rule>): Rule[] {
  const literal = (list: string[] = []): string[] => list.filter((entry) => !entry.includes(COMPUTED));
  if (literal(verbs).length === 0) return [];
  return [
    {
      apiGroups: literal(apiGroups),
      resources: literal(resources),
      // A name that depends on the release could be any name.
      resourceNames: resourceNames?.length === literal(resourceNames).length ? resourceNames : undefined,
      nonResourceURLs: literal(nonResourceURLs),
      verbs: literal(verbs),
    },
  ];
}
