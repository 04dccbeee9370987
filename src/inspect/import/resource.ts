import { createReadStream } from 'node:fs';
import type { Chart } from '../../charts/chart.ts';
import { filesOfArchive, parseChart } from '../../charts/contents.ts';
import { messageOf } from '../../formats/errors.ts';
import { toDottedPath, without, type JsonObject, type JsonPath } from '../../formats/json.ts';
import { matchesSelector } from '../../formats/label-selector.ts';
import { isRecord } from '../../helm/records.ts';
import { releaseNameOf, type ReleaseId } from '../../helm/release-name.ts';
import { pathOf, SECRETS, type KubeObject } from '../../kube/object.ts';
import { belongsTo, otherReleaseOf } from '../../objects/owner-references.ts';
import { valueDifferencesOf, type ValueDifference } from '../../release/differences.ts';
import { movedFields } from '../../release/field-changes.ts';
import { generatedPathsOf } from '../../values/generated.ts';
import { withNames } from '../../values/layers.ts';
import type { Watch } from '../../watches/watch.ts';
import type { DiffContext, ProposedResource } from '../diff/context.ts';
import { dryRunApply } from '../diff/dry-run-apply.ts';
import { predict } from '../diff/predict.ts';
import { apiVersionOf, type LoadedWatch } from '../diff/project.ts';
import type { FoundRelease } from './found-release.ts';
import { withoutPasswords } from './passwords.ts';
import { specOf, valuesOfSpec } from './spec.ts';

export interface ImportedResource {
  /** Undefined if the release is left out. */
  resource?: KubeObject;
  notes: string[];
  /** The operator would take the release over as it is, without waiting. */
  isExact: boolean;
}

/** `watches` are those that have the release's chart. Throws what to do if the release cannot be imported. */
export async function importedResourceOf(
  found: FoundRelease,
  watches: Watch[],
  context: DiffContext,
): Promise<ImportedResource> {
  const { release, config, objects, problem } = found;
  if (problem) throw new Error(problem);
  const fitting = watches.filter((watch) => resourceNameOf(release, watch));
  const [watch, other] = fitting;
  if (other)
    throw new Error(`Its chart is that of ${fitting.map(({ kind }) => kind).join(' and ')}. Choose with --kind`);
  if (!watch)
    throw new Error(
      `No resource can have its name under the releaseName ${watches[0]?.releaseName}. Change that in watches.yaml before the kind has any resource`,
    );
  const loaded = await context.project.load(watch);
  const { api } = loaded;
  const resourceName = resourceNameOf(release, watch) as string;
  const names = { name: resourceName, namespace: release.namespace, release: release.name };
  const values = withNames(loaded.values, names);
  if (!api.namespaced && watch.releaseNamespace !== release.namespace)
    throw new Error(`The releases of ${watch.kind} are in its releaseNamespace, ${watch.releaseNamespace}`);
  const labels = watch.selector.matchLabels;
  if (!matchesSelector(watch.selector, labels))
    throw new Error("The watch's selector needs labels that cannot be guessed");

  const chart = await chartOf(found, loaded, context);
  const { version } = chart;
  const defaults =
    found.chart.values ??
    (await loaded.useChart(chart, () => filesOfArchive(createReadStream(chart.path)).then(parseChart))).values;
  const written = specOf({ version, names, config, defaults }, values, watch.expose);
  const given = valuesOfSpec(written, values, { version, names });
  const differencesOf = (one: JsonObject, other: JsonObject): ValueDifference[] =>
    valueDifferencesOf({ config: one, chart: { values: defaults } }, other, []);
  const fields = movedFields(values, version);
  const { spec, notes, problems } = withoutPasswords(written, {
    watch,
    objects,
    secrets: await secretsFor(release, context),
    isDefault: (path) =>
      !watch.expose &&
      differencesOf(given, valuesOfSpec(without(written, path), values, { version, names })).length === 0,
    valuePathsOf: ([name = '', ...rest]): JsonPath[] =>
      watch.expose ? (fields[name]?.paths ?? []).map((path) => [...path, ...rest]) : [[name, ...rest]],
  });
  if (problems.length > 0) return { notes: problems, isExact: false };

  const annotations = { 'chartwright.io/adopt': 'true', 'chartwright.io/chart-version': version };
  const namespace = api.namespaced ? release.namespace : undefined;
  const metadata = { name: resourceName, namespace, labels, annotations };
  const resource = { apiVersion: apiVersionOf(watch), kind: watch.kind, metadata, spec };
  const { live, result, pruned } = await dryRunApply(resource, api, context.client).catch((error: unknown) => {
    throw new Error(`The API server would refuse its resource: ${messageOf(error)}`);
  });
  if (pruned) throw new Error(`The CRD does not know all of its values: ${pruned}`);

  // The operator gives a release its own generated values, also where no field stands for them.
  const generated = generatedPathsOf(watch.generatedValues).map(toDottedPath);
  const misfits = differencesOf(config, given)
    .filter(({ path }) => !generated.includes(toDottedPath(path)))
    .map(({ path, change }) => `${toDottedPath(path)} does not fit, and would be ${change}`);
  const proposed = { watch, resource: result, live, notes: [] };
  const remarks = live ? [`It replaces the spec of the ${watch.kind} that has this name`] : [];
  const differences =
    misfits.length > 0
      ? misfits
      : await reasonsToWaitOf(proposed, context).catch((error: unknown) => {
          if (found.chart.values) return [messageOf(error)];
          // Helm refuses an Application's objects in other namespaces until the printed steps have been carried out.
          remarks.push(`Its objects could not be compared, so it may wait all the same. ${messageOf(error)}`);
          return [];
        });
  return { resource, notes: [...differences, ...notes, ...remarks], isExact: differences.length === 0 };
}

/** Equal values do not settle it: the watch's patches, a post-renderer or an unfinished revision may make it wait too. */
async function reasonsToWaitOf(proposed: ProposedResource, context: DiffContext): Promise<string[]> {
  const { doubts, effects, notes } = await predict(proposed, context);
  if (!effects) return doubts ?? notes;
  return effects.differences.length > 0 ? effects.differences : effects.holds.map(({ message }) => message);
}

/** The name for which the watch's `releaseName` gives this release. */
function resourceNameOf({ name }: ReleaseId, { releaseName }: Watch): string | undefined {
  const [prefix = '', suffix = ''] = releaseName.split('{name}');
  const candidate = name.slice(prefix.length, name.length - suffix.length);
  return candidate !== '' && releaseNameOf(candidate, releaseName) === name ? candidate : undefined;
}

/** The chart that a pin to the release's version selects. Flux adds build metadata to a version. */
async function chartOf({ chart }: FoundRelease, { charts }: LoadedWatch, { project }: DiffContext): Promise<Chart> {
  let message = '';
  for (const pin of new Set([chart.version, chart.version.replace(/\+.*/, '')])) {
    while (charts.choose(pin).state === 'loading') await project.nextChart();
    const choice = charts.choose(pin);
    if (choice.state === 'ready') return choice.chart;
    if ('message' in choice) message = choice.message;
  }
  throw new Error(
    `It runs chart version ${chart.version}, which the watch does not offer: ${message}. Give the watch a source and a chartVersion that include it`,
  );
}

/** The Secrets of its namespace that belong to no other release, its own first. */
async function secretsFor(release: ReleaseId, { client, secretsByNamespace }: DiffContext): Promise<KubeObject[]> {
  const { namespace } = release;
  const listed =
    secretsByNamespace.get(namespace) ?? client.list(pathOf(SECRETS, { namespace }), { labelSelector: 'owner!=helm' });
  secretsByNamespace.set(namespace, listed);
  const rankOf = ({ metadata }: KubeObject): number =>
    belongsTo(metadata, release) || metadata.labels?.['app.kubernetes.io/instance'] === release.name ? 0 : 1;
  return (await listed)
    .filter((secret) => !isRecord(secret) && !otherReleaseOf(secret.metadata, release))
    .map((secret) => ({ ...secret, apiVersion: SECRETS.apiVersion, kind: SECRETS.kind }))
    .sort((one, other) => rankOf(one) - rankOf(other));
}
