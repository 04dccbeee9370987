import { valueAt } from '../../formats/json.ts';
import { groupOf, type KubeObject } from '../../kube/object.ts';
import type { Crd } from '../crd/definition.ts';
import { joinFootprints, type Footprint } from './footprint.ts';
import { PROBE_RELEASE } from './probe.ts';
import type { Rule } from './rules.ts';

/** The footprint of one rendering. `literalNames` are the resource names that no values can change. */
export function readObjects(objects: KubeObject[], literalNames: ReadonlySet<string>): Footprint {
  const roles = objects.filter(({ kind }) => kind === 'Role' || kind === 'ClusterRole');
  const grants = roles
    .flatMap(({ rules }) => (Array.isArray(rules) ? (rules as (Rule | null)[]) : []))
    .flatMap((rule): Rule[] => {
      if (!Array.isArray(rule?.verbs)) return [];
      const [apiGroups, resources, nonResourceURLs, names] = (
        ['apiGroups', 'resources', 'nonResourceURLs', 'resourceNames'] as const
      ).map((field) => (Array.isArray(rule[field]) ? rule[field].map((entry) => String(entry ?? '')) : []));
      const resourceNames = names?.every((name) => literalNames.has(name)) ? names : undefined;
      return [{ apiGroups, resources, nonResourceURLs, resourceNames, verbs: rule.verbs }];
    });
  const binds = objects.flatMap((binding) => {
    const { kind, name } = (binding.roleRef ?? {}) as { kind?: string; name?: unknown };
    if (!kind || typeof name !== 'string' || name === '') return [];
    const role = roles.find((candidate) => candidate.kind === kind && candidate.metadata.name === name);
    if (role && !comesLater(role, binding)) return [];
    return [{ kind, name: name.includes(PROBE_RELEASE) ? undefined : name }];
  });
  return joinFootprints([
    {
      makes: objects.map(({ apiVersion, kind }) => ({ group: groupOf(apiVersion), kind })),
      grants,
      binds,
      aggregates: roles.some(({ aggregationRule }) => aggregationRule),
      plurals: pluralsIn(objects),
    },
  ]);
}

export function pluralsIn(objects: KubeObject[]): Footprint['plurals'] {
  return objects
    .filter((object) => object.kind === 'CustomResourceDefinition' && valueAt(object, ['spec', 'names', 'plural']))
    .map((object) => object.spec as Crd['spec'])
    .map(({ group, names }) => [`${names.kind}.${group}`, names.plural]);
}

/** Helm makes roles before bindings, except for hooks, which go by weight and then by name. */
function comesLater(role: KubeObject, binding: KubeObject): boolean {
  const annotation = ({ metadata }: KubeObject, name: string): string => String(metadata.annotations?.[name] ?? '');
  if (!annotation(binding, 'helm.sh/hook')) return annotation(role, 'helm.sh/hook').startsWith('post-');
  if (!annotation(role, 'helm.sh/hook')) return /pre-install|post-delete/.test(annotation(binding, 'helm.sh/hook'));
  const [first = 0, second = 0] = [role, binding].map((each) => Number(annotation(each, 'helm.sh/hook-weight')) || 0);
  return first === second ? role.metadata.name > binding.metadata.name : first > second;
}
