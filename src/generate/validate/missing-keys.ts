// Names the keys that a watch needs, so that the operator neither holds nor refuses a sample's release.
import type { ObjectRef } from '../../api/status.ts';
import { hasData } from '../../data/retained.ts';
import { valueAt } from '../../formats/json.ts';
import { clusterObjectsIn } from '../../guard/namespaces.ts';
import type { KubeObject } from '../../kube/object.ts';
import { among, describe } from '../../objects/manifest.ts';
import { SAMPLE_NAMES } from '../../watches/placeholders.ts';
import type { ChartLoader } from '../chart-loader.ts';
import { entryTextOf, findDrawnValues, renderOrNone } from '../drawn-values.ts';
import type { Api } from '../project/project.ts';
import { builtInKind } from '../rbac/kinds.ts';
import { sampleNamesOf, type ValuesBuilder } from '../render.ts';

type Context = Api & { valuesFor: ValuesBuilder; kubeVersion?: string };

export async function missingKeyWarnings(loader: ChartLoader, sample: KubeObject, context: Context): Promise<string[]> {
  const { watch, valuesFor, kubeVersion } = context;
  const names = sampleNamesOf(sample.metadata.name, watch);
  const name = names.release;
  const release = { release: name, values: valuesFor(sample.spec, names), kubeVersion };
  const first = await renderOrNone(loader, context, release);
  const warnings: string[] = [];

  if (
    hasData(
      first.map((object) => ({ object })),
      watch,
    )
  ) {
    const { entries, warnings: notFound } = await findDrawnValues(loader, context, { ...release, first });
    const advise = (entry: string): string =>
      `the chart draws a password at random, and a change that draws it again waits. Add ${entry} to generatedValues in watches.yaml`;
    warnings.push(...entries.map(entryTextOf).map(advise), ...notFound);
  }

  if (watch.releaseNamespace || watch.allowNamespaces.includes('*')) return warnings;
  const ofWatch = await renderOrNone(loader, context, {
    ...release,
    values: valuesFor({}, { ...SAMPLE_NAMES, namespace: names.namespace }),
  });
  // `render` names the namespace after the release.
  const allowed = [
    name,
    sample.metadata.namespace,
    ...watch.allowNamespaces,
    ...ofWatch.map((each) => each.metadata.namespace),
  ];
  const isClusterScoped = ({ kind }: KubeObject): boolean => builtInKind(kind)?.clusterScoped === true;
  const clusterScoped = (objects: KubeObject[]): ObjectRef[] =>
    objects.filter(isClusterScoped).map(({ apiVersion, kind, metadata: { name } }) => ({ apiVersion, kind, name }));
  for (const ref of clusterObjectsIn(valueAt(sample, ['spec']) ?? {}, clusterScoped(first))) {
    if (among(clusterScoped(ofWatch))(ref)) continue;
    warnings.push(
      `the spec gives the cluster-scoped ${describe(ref)}, which is refused. Set allowNamespaces: '*' in watches.yaml`,
    );
  }
  for (const { metadata } of first.filter((object) => !isClusterScoped(object))) {
    if (!metadata.namespace || allowed.includes(metadata.namespace)) continue;
    warnings.push(
      `the release has objects in the namespace ${metadata.namespace}, which are refused. Add it to allowNamespaces in watches.yaml`,
    );
  }
  return [...new Set(warnings)];
}
