// `chartwright import` prints a resource for each release of a watched chart that somebody else runs. helm-releases.ts and
// applications.ts find the releases, and resource.ts makes the resources. Nothing in the cluster is changed.
import { messageOf } from '../../formats/errors.ts';
import { keyOf } from '../../kube/object.ts';
import { toManifestDocument } from '../../objects/manifest.ts';
import type { Watch } from '../../watches/watch.ts';
import type { DiffContext } from '../diff/context.ts';
import { withContext, type ContextOptions } from '../diff/open.ts';
import { oneLine, printable } from '../terminal.ts';
import { findApplications } from './applications.ts';
import type { FoundRelease } from './found-release.ts';
import { findHelmReleases } from './helm-releases.ts';
import { importedResourceOf } from './resource.ts';

export interface ImportOptions extends ContextOptions {
  /** If there are none, every release is imported. */
  releases: string[];
  kind?: string;
  namespace?: string;
  allNamespaces?: boolean;
}

/** Prints the resources, and on standard error all else. Resolves with the number of releases that need attention. */
export function importReleases(options: ImportOptions): Promise<number> {
  const { releases: names, print, warn } = options;
  return withContext(options, async (context, contextNamespace) => {
    const namespace = options.allNamespaces ? undefined : (options.namespace ?? contextNamespace);
    const watches = await watchesByChart(context, options.kind);
    const { found, recorded } = await findHelmReleases(context, { namespace, names, warn });
    const applications = await findApplications(context.client, context.discovery, warn);
    const isWanted = ({ release, chart }: FoundRelease): boolean =>
      (namespace ?? release.namespace) === release.namespace &&
      (names.length === 0 || names.includes(release.name)) &&
      watches.has(chart.name);
    const wanted = [...found, ...applications.filter(({ release }) => !recorded.has(keyOf(release)))]
      .filter(isWanted)
      .sort((one, other) => keyOf(one.release).localeCompare(keyOf(other.release)));

    const where = namespace ? `the namespace ${namespace}` : 'any namespace';
    const none = `is of a watched chart (${[...watches.keys()].join(', ')}) and has no resource yet`;
    const missing = names.filter((name) => !wanted.some(({ release }) => release.name === name));
    for (const name of missing) warn(oneLine(`No release ${name} in ${where} ${none}`));
    if (names.length + wanted.length === 0) warn(oneLine(`No release in ${where} ${none}`));

    let problems = missing.length;
    for (const each of wanted) {
      const { resource, notes, isExact } = await importedResourceOf(
        each,
        watches.get(each.chart.name) ?? [],
        context,
      ).catch((error: unknown) => ({ resource: undefined, notes: [messageOf(error)], isExact: false }));
      const outcome = resource ? (isExact ? 'is taken over as it is' : 'will wait for approval') : 'is left out';
      const lines = [...notes, ...(resource ? each.steps : [])].map((line) => `  ${oneLine(line)}`);
      warn([printable(`${keyOf(each.release)} ${outcome}`), ...lines].join('\n'));
      if (resource) print(printable(`---\n${toManifestDocument(resource).trimEnd()}`));
      if (!isExact) problems++;
    }
    return problems;
  });
}

async function watchesByChart({ project }: DiffContext, kind: string | undefined): Promise<Map<string, Watch[]>> {
  const watches = project.watches.filter((watch) => (kind ?? watch.kind).toLowerCase() === watch.kind.toLowerCase());
  if (watches.length === 0) throw new Error(`no watch has the kind ${kind}`);
  const byChart = new Map<string, Watch[]>();
  for (const watch of watches) {
    const { charts } = await project.load(watch).catch((error: unknown) => {
      throw new Error(`${watch.kind}: ${messageOf(error)}`);
    });
    const choice = charts.choose();
    if (choice.state !== 'ready')
      throw new Error(`${watch.kind}: ${'message' in choice ? choice.message : 'no chart'}`);
    byChart.set(choice.chart.name, [...(byChart.get(choice.chart.name) ?? []), watch]);
  }
  return byChart;
}
