// The releases that have records: those installed by hand, and those of Flux.
import { valueAt } from '../../formats/json.ts';
import { shellWord } from '../../formats/shell.ts';
import { lastGoodOf } from '../../helm/history.ts';
import type { Revision } from '../../helm/revision.ts';
import { hasCode } from '../../kube/api-error.ts';
import { keyOf, type KubeObject } from '../../kube/object.ts';
import { findRecordElsewhere } from '../../reconcile/record-elsewhere.ts';
import { objectsOfRecords } from '../../release/mask.ts';
import type { DiffContext } from '../diff/context.ts';
import { oneLine } from '../terminal.ts';
import { listOwners, type FoundRelease } from './found-release.ts';

const HELM_RELEASE = { group: 'helm.toolkit.fluxcd.io', kind: 'HelmRelease' };

/** `recorded` has the `namespace/name` of every release that has a record, whoever runs it. */
export async function findHelmReleases(
  { client, discovery, records }: DiffContext,
  { namespace, names, warn }: { namespace?: string; names: string[]; warn: (text: string) => void },
): Promise<{ found: FoundRelease[]; recorded: Set<string> }> {
  const owners = (await listOwners(HELM_RELEASE, { client, discovery, warn })).map(fluxReleaseOf);
  // A release's records may be in any namespace.
  const histories = await records.histories({}).catch((error: unknown) => {
    if (!namespace || !hasCode(error, 403)) throw error;
    return records.histories({}, [namespace]);
  });
  const latestOf = (history: Revision[]): Revision => history.at(-1) as Revision;
  const keyOfRecord = ({ namespace, release }: Revision): string => keyOf({ namespace, name: release });
  const recorded = new Set(histories.map(latestOf).map(keyOfRecord));
  const found: FoundRelease[] = [];
  for (const history of histories) {
    const [latest, good] = [latestOf(history), lastGoodOf(history)];
    const hasResource = latest.controller !== undefined || (latest.owner !== undefined && !latest.orphaned);
    if (!good || hasResource || (names.length > 0 && !names.includes(latest.release))) continue;
    const record = await records.readIfPossible(good);
    if (!record) {
      if ((namespace ?? good.namespace) === good.namespace)
        warn(oneLine(`warning: the record of the release ${keyOfRecord(good)} cannot be read`));
      continue;
    }
    const release = { name: good.release, namespace: record.namespace ?? good.namespace };
    if ((namespace ?? release.namespace) !== release.namespace) continue;
    const isElsewhere = release.namespace !== good.namespace;
    const elsewhere =
      isElsewhere &&
      !recorded.has(keyOf(release)) &&
      (await findRecordElsewhere({ client, discovery, release }, records));
    if (isElsewhere && (!elsewhere || elsewhere.revision.uid !== good.uid)) continue;
    const owner = owners.find(({ name, target }) => name === release.name && target === release.namespace);
    found.push({
      release,
      chart: { ...record.chart.metadata, values: record.chart.values ?? {} },
      config: record.config ?? {},
      objects: await objectsOfRecords([record]),
      steps: owner ? stepsToDetach(owner.object) : [],
    });
  }
  return { found, recorded };
}

/** The name of a HelmRelease's release, and the namespace of its objects, with Flux's defaults. */
function fluxReleaseOf(object: KubeObject): { object: KubeObject; name: string; target: string } {
  const { name, namespace = '' } = object.metadata;
  const spec = (object.spec ?? {}) as Record<string, string | undefined>;
  // Status has the name as Flux has shortened it.
  const known = valueAt(object, ['status', 'history', 0, 'name']) as string | undefined;
  return {
    object,
    name: known ?? (spec.releaseName || [spec.targetNamespace, name].filter(Boolean).join('-')),
    target: spec.targetNamespace || namespace,
  };
}

/** Flux uninstalls the release of a deleted HelmRelease unless that is suspended. */
function stepsToDetach({ metadata: { name, namespace = '' } }: KubeObject): string[] {
  const target = `--namespace ${shellWord(namespace)} helmreleases.${HELM_RELEASE.group} ${shellWord(name)}`;
  return [
    'Flux runs it. Before you apply the resource, suspend its HelmRelease and only then delete that. If it comes from Git, do both there, in two commits:',
    `kubectl patch ${target} --type merge --patch '{"spec":{"suspend":true}}'`,
    `kubectl delete ${target}`,
  ];
}
