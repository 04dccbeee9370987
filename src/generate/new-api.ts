import { existsSync, statSync } from 'node:fs';
import path from 'node:path';
import { isSeq, parseDocument } from 'yaml';
import { chartsIn, templatesOf } from '../charts/contents.ts';
import { messageOf } from '../formats/errors.ts';
import { parseOciReference } from '../formats/oci-reference.ts';
import { loadWatches } from '../watches/load.ts';
import { watchId, type Watch } from '../watches/watch.ts';
import { entryTextOf, findDrawnValues, renderOrNone } from './drawn-values.ts';
import { kindOf, toDnsLabel } from './names.ts';
import { toYaml, writeFiles, type Files } from './project/files.ts';
import type { Api, Project } from './project/project.ts';
import { PLACEHOLDER_RELEASE_NAME } from './rbac/render-variants.ts';
import type { LoadedChart, ChartLoader } from './chart-loader.ts';
import { tenantWarningsOf } from './tenant-warnings.ts';

/**
 * The flags that describe a new kind ("API" in Operator SDK's terms) and its chart, for `init` and `create api`. All
 * but `plainHttp` and `releaseNamespace` are also Operator SDK's flags.
 */
export interface ApiFlags {
  domain?: string;
  group?: string;
  version?: string;
  kind?: string;
  helmChart?: string;
  helmChartRepo?: string;
  helmChartVersion?: string;
  plainHttp?: boolean;
  releaseNamespace?: string;
  force?: boolean;
}

/** A kind that is about to be added to a project, with everything that must be written for it. */
export interface NewApi extends Api {
  /** The chart's files to copy into `chartFolder`. Empty if the chart is already there, or stays remote. */
  files: Files;
  chartFolder: string;
  /** The YAML text to append to watches.yaml. */
  entry: string;
  warnings: string[];
}

/** Loads or pulls the chart that the flags name. If they name only a kind, it makes a chart with `helm create`. */
export async function obtainChart(
  loader: ChartLoader,
  { folder, remote }: Pick<Project, 'folder' | 'remote'>,
  flags: ApiFlags,
): Promise<LoadedChart> {
  const { helmChart: reference, helmChartRepo: repository, helmChartVersion: version, kind, plainHttp } = flags;
  if (remote && !repository && !reference?.startsWith('oci://')) {
    throw new Error(
      'this project builds no image, so the operator must fetch the chart. Give --helm-chart oci://..., or a name in --helm-chart and a URL in --helm-chart-repo',
    );
  }
  if (!reference) {
    if (repository ?? version) throw new Error('--helm-chart-repo and --helm-chart-version need --helm-chart');
    if (!toDnsLabel(kind ?? ''))
      throw new Error('name a chart with --helm-chart, or a kind with --kind to start a new chart');
    return loader.create(toDnsLabel(kind ?? ''));
  }
  const local = path.resolve(folder, reference);
  if (repository === undefined && existsSync(local)) {
    const type = statSync(local).isDirectory() ? 'folder' : 'archive';
    return loader.load({ source: { type, path: local }, chartVersion: version });
  }
  if (/^[./~]|^[^:]*\.tgz$/.test(reference)) throw new Error(`there is no chart at ${local}`);
  const registry = repository?.startsWith('oci://') && { reference: `${repository.replace(/\/$/, '')}/${reference}` };
  return loader.pull({ ...(registry || { reference, repository }), version, plainHttp }).catch((cause: unknown) => {
    throw new Error(`"${reference}" is not a local folder or file, and cannot be pulled: ${messageOf(cause)}`, {
      cause,
    });
  });
}

/**
 * Checks the flags, and prepares the watches.yaml entry and the chart's copy for a new kind. It does not write to the
 * project.
 */
export async function prepareApi(
  loader: ChartLoader,
  project: Project,
  chart: LoadedChart,
  flags: ApiFlags,
): Promise<NewApi> {
  const { group = 'charts', version = 'v1alpha1', kind = kindOf(chart.metadata.name), releaseNamespace } = flags;
  const domain = flags.domain ?? project.domain;
  const identity = { group: [group, domain].filter(Boolean).join('.'), version, kind };
  checkNames(identity);
  if (project.apis.some(({ watch }) => watchId(watch).toLowerCase() === watchId(identity).toLowerCase())) {
    throw new Error(`watches.yaml already has ${watchId(identity)}. Choose another --kind or --group`);
  }
  const chartFolder = `helm-charts/${toDnsLabel(chart.metadata.name)}`;
  // Helm releases are named per namespace, so resources of two kinds could otherwise not have the same name.
  const releaseName = project.apis.length > 0 ? `{name}-${toDnsLabel(kind).slice(0, 20).replace(/-$/, '')}` : undefined;
  const entryFor = (location: string): string => {
    const source = project.remote ? remoteSourceOf(chart, flags) : { chart: location };
    return `${toYaml([{ ...identity, ...source, releaseName, releaseNamespace }])}${SAFE_UPGRADES}${hasClaims(chart) ? KEEP_DATA : ''}`;
  };

  // Loading the entry from a temporary watches.yaml fills in its defaults and validates the remaining flags.
  const scratch = await loader.tempFolder();
  await writeFiles(scratch, new Map([['watches.yaml', entryFor(chart.archive)]]));
  const { watches } = await loadWatches(path.join(scratch, 'watches.yaml')).catch((cause: unknown) => {
    throw new Error(messageOf(cause).replace(/^.*?watches\.yaml:\d+: /gm, ''), { cause });
  });
  const [watch] = watches;
  if (!watch) throw new Error(`no watch could be made for ${watchId(identity)}`);

  const inPlace =
    flags.helmChart && path.resolve(project.folder, flags.helmChart) === path.resolve(project.folder, chartFolder);
  const copy = inPlace || project.remote ? [] : chart.rawFiles;
  const files: Files = new Map(copy.map(({ name, data }) => [`${chartFolder}/${name}`, data]));
  const warnings = [...(project.remote ? await fetchWarnings(loader, watch) : []), ...tenantWarningsOf(watch, chart)];
  const api = { watch, chart, files, chartFolder, entry: entryFor(chartFolder), warnings };
  return hasClaims(chart) ? withGeneratedValues(loader, api) : api;
}

async function withGeneratedValues(loader: ChartLoader, api: NewApi): Promise<NewApi> {
  const release = { release: PLACEHOLDER_RELEASE_NAME, values: {} };
  const first = await renderOrNone(loader, api, release);
  const { entries, warnings } = await findDrawnValues(loader, api, { ...release, first });
  const lines = entries.map((entry) => `    - ${entryTextOf(entry)}\n`).join('');
  return {
    ...api,
    watch: { ...api.watch, generatedValues: entries },
    entry: `${api.entry}${lines && `${GENERATED_VALUES}${lines}`}`,
    warnings: [...api.warnings, ...warnings],
  };
}

/** Unless the flags choose a version, it is pinned: the CRD and the roles are generated for this version of the chart. */
function remoteSourceOf({ version }: LoadedChart, flags: ApiFlags): Record<string, string | undefined> {
  const { helmChart: chart = '', helmChartRepo: repository, helmChartVersion } = flags;
  const { tag, digest } = parseOciReference(chart) ?? {};
  return { chart, repository, chartVersion: helmChartVersion ?? ((tag ?? digest) ? undefined : version) };
}

/** The chart was pulled with the user's own Helm logins and flags, which the operator does not have. */
function fetchWarnings(loader: ChartLoader, watch: Watch): Promise<string[]> {
  return loader.load(watch).then(
    () => [],
    (error: unknown) => [
      `the operator could not fetch the chart of ${watch.kind}: ${messageOf(error)}. If it needs a login or a CA certificate, set chartCredentials in watches.yaml`,
    ],
  );
}

/** Settings that every new entry of watches.yaml starts with. */
const SAFE_UPGRADES = `  # An upgrade that does not become healthy within the timeout is rolled back.
  rollbackOnUnhealthy: true
  # A new chart reaches a quarter of the releases at a time, and halts at the first failure.
  rollout:
    maxConcurrent: 25%
    maxFailures: 1
`;

const KEEP_DATA = `  # Deleting a resource leaves its volumes and Secrets, and a new resource of that name takes them back.
  deletionPolicy: keep-data
`;

const GENERATED_VALUES = `  # The chart would draw these at random. The operator draws them once, so that they stay with the data.
  generatedValues:
`;

function hasClaims(chart: LoadedChart): boolean {
  const claim = /^kind: *["']?PersistentVolumeClaim\b|^ *volumeClaimTemplates:/m;
  return chartsIn(chart).some((each) => templatesOf(each).some((template) => claim.test(template)));
}

/** Checks the names against the API server's rules for a CRD, which are stricter than those of watches.yaml. */
function checkNames({ group, version, kind }: { group: string; version: string; kind: string }): void {
  const label = '[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?';
  if (!new RegExp(`^${label}(\\.${label})+$`).test(group)) {
    throw new Error(`--group and --domain give "${group}", but must give a lower-case DNS name with a dot in it`);
  }
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group))
    throw new Error(`"${group}" is reserved for Kubernetes. Choose another --domain`);
  if (!/^v\d+((alpha|beta)\d+)?$/.test(version)) {
    throw new Error(
      `--version must be an API version such as v1 or v1alpha1, not "${version}". Set the chart's version with --helm-chart-version`,
    );
  }
  if (!/^[A-Z][A-Za-z0-9]{0,58}$/.test(kind)) {
    throw new Error(
      `--kind must be a capital letter followed by up to 58 letters or digits, such as WebApp, not "${kind}"`,
    );
  }
}

/**
 * Returns the text of a watches.yaml with one entry appended. Existing comments and formatting are kept, except that a
 * flow-style list (`[...]`) is rewritten in block style.
 */
export function withEntry(watches: string, entry: string): string {
  const document = parseDocument(watches);
  const list = document.contents;
  if (isSeq(list) && list.flow && list.items.length > 0) {
    list.flow = false;
    return withEntry(document.toString({ lineWidth: 0 }), entry);
  }
  if (!isSeq(list)) return `${watches.trimEnd()}\n${entry}`;
  const [start, end] = list.range;
  if (list.flow) return `${watches.slice(0, start)}${entry}${watches.slice(end).trimStart()}`;
  const indent = watches.slice(watches.lastIndexOf('\n', start) + 1, start);
  return `${watches.slice(0, end).trimEnd()}\n\n${entry.replace(/^(?=.)/gm, indent)}${watches.slice(end)}`;
}
