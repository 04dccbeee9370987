// What `init` and `create api` say about a chart that several teams are going to install.
import { chartsIn, templatesOf, type ChartContents } from '../charts/contents.ts';
import type { Watch } from '../watches/watch.ts';
import { builtInKind } from './rbac/kinds.ts';

const EXTRA_OBJECTS =
  /\.Values\.((?:extra|additional)(?:Deploy|Objects?|Manifests?|Templates?|Resources|K8sObjects))\b/g;
/** Many charts still have a template for it, which no supported cluster renders. */
const REMOVED_KIND = 'PodSecurityPolicy';
const KIND = /^kind: *["']?(\w+)/gm;

export function tenantWarningsOf(watch: Watch, chart: ChartContents): string[] {
  const found = (pattern: RegExp, charts: ChartContents[]): string[] => [
    ...new Set(charts.flatMap(templatesOf).flatMap((text) => [...text.matchAll(pattern)].map(([, name = '']) => name))),
  ];
  const values = found(EXTRA_OBJECTS, chartsIn(chart));
  const kinds = watch.releaseNamespace
    ? []
    : found(KIND, chartsIn(chart)).filter((kind) => builtInKind(kind)?.clusterScoped && kind !== REMOVED_KIND);
  const reach = watch.releaseNamespace ? 'any namespace' : 'its namespace';
  const warnings = [
    values.length > 0 &&
      `with ${values.join(' or ')}, whoever can write a ${watch.kind} can create objects in ${reach}, with the operator's permissions. List the values that they may set under "expose" in watches.yaml`,
    kinds.length > 0 &&
      `the chart of ${watch.kind} can create cluster-scoped objects (${kinds.join(', ')}). Unless their names include the namespace, two resources of the same name in different namespaces conflict`,
  ];
  return warnings.filter((warning) => typeof warning === 'string');
}
