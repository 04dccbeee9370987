// Names the keys that a watch needs, so that the operator neither holds nor refuses a sample's release.
import { valueAt } from '../../formats/json.ts';
import { releaseNameOf } from '../../helm/release-name.ts';
import type { KubeObject } from '../../kube/object.ts';
import { textsIn } from '../../redact/secret-texts.ts';
import { isOneOf } from '../../watches/kinds.ts';
import type { ChartLoader } from '../chart-loader.ts';
import { entryTextOf, findDrawnValues, renderOrNone, type Release } from '../drawn-values.ts';
import type { Api } from '../project/project.ts';
import { builtInKind } from '../rbac/kinds.ts';

type Context = Api & { valuesFor: (spec: unknown) => Release['values']; kubeVersion?: string };

export async function missingKeyWarnings(loader: ChartLoader, sample: KubeObject, context: Context): Promise<string[]> {
  const { watch, valuesFor, kubeVersion } = context;
  const name = releaseNameOf(sample.metadata.name, watch.releaseName);
  const release = { release: name, values: valuesFor(sample.spec), kubeVersion };
  const first = await renderOrNone(loader, context, release);
  const warnings: string[] = [];

  const dataKinds = ['PersistentVolumeClaim', 'PersistentVolume', ...watch.protectedKinds];
  const isData = (object: KubeObject): boolean =>
    isOneOf(object, dataKinds) || valueAt(object, ['spec', 'volumeClaimTemplates', 0]) !== undefined;
  if (watch.dataProtection !== 'off' && first.some(isData)) {
    const { entries, warnings: notFound } = await findDrawnValues(loader, context, { ...release, first });
    const describe = (entry: string): string =>
      `the chart draws a password at random, and a change that draws it again waits. Add ${entry} to generatedValues in watches.yaml`;
    warnings.push(...entries.map(entryTextOf).map(describe), ...notFound);
  }

  if (watch.releaseNamespace || watch.allowNamespaces.includes('*')) return warnings;
  const ofWatch = await renderOrNone(loader, context, { ...release, values: valuesFor({}) });
  // `render` names the namespace after the release.
  const allowed = [
    name,
    sample.metadata.namespace,
    ...watch.allowNamespaces,
    ...ofWatch.map((each) => each.metadata.namespace),
  ];
  const texts = textsIn(valueAt(sample, ['spec']) ?? {});
  for (const { kind, metadata } of first) {
    if (builtInKind(kind)?.clusterScoped) {
      if ([kind, metadata.name].every((word) => texts.some((text) => text.includes(word))))
        warnings.push(
          `the spec gives the cluster-scoped ${kind} ${metadata.name}, which is refused. Set allowNamespaces: '*' in watches.yaml`,
        );
    } else if (metadata.namespace && !allowed.includes(metadata.namespace)) {
      warnings.push(
        `the release has objects in the namespace ${metadata.namespace}, which are refused. Add it to allowNamespaces in watches.yaml`,
      );
    }
  }
  return [...new Set(warnings)];
}
