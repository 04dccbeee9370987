// What taking over a release by the `adopt` annotation would change. Any difference waits for approval.
import pMap from 'p-map';
import type { Renderer } from '../context/renderer.ts';
import { canonicalJson, toDottedPath, valueAt, valuesWith } from '../formats/json.ts';
import { lastGoodOf, lastOwnOf } from '../helm/history.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import { ignoringRefusals } from '../kube/api-error.ts';
import { lastAppliedOf } from '../kube/last-applied.ts';
import { pathOf, type KubeObject } from '../kube/object.ts';
import { findLive, type ReleaseScope } from '../objects/live.ts';
import { describe, hookEventsOf, identityOf, loadObjects, type ManifestObject } from '../objects/manifest.ts';
import { updatedObjectOf, type OthersRules } from '../objects/others-fields.ts';
import { belongsTo } from '../objects/owner-references.ts';
import { isKept, isMarkedAsRetained } from '../objects/resource-policy.ts';
import { updatePatchOf } from '../objects/update.ts';
import type { Payload } from '../release/desired.ts';
import { isSameVersion, valueDifferencesOf } from '../release/differences.ts';
import { maskedPaths } from '../release/mask.ts';
import type { Observation } from '../release/observation.ts';
import { unexplainedFieldsOf, type UnexplainedField } from '../release/unexplained-fields.ts';
import { changedPaths } from '../values/changes.ts';
import { drawValue, generatedPathsOf } from '../values/generated.ts';
import { mergeAll } from '../values/layers.ts';
import { upgradesBetween } from '../watches/upgrades.ts';
import { filesOf } from './compare-render.ts';
import { findRecordElsewhere } from './record-elsewhere.ts';

const OBJECTS_AT_ONCE = 8;

/** The release's last good record, and what an upgrade to the desired release would store. */
type Records = Record<'record' | 'rendered', ReleaseRecord>;

/** For a release that has a record. `rendered` is what an upgrade to the desired release would store. */
export async function releaseDifferencesOf(
  observation: Observation,
  renderer: Renderer,
  rendered: ReleaseRecord,
): Promise<string[]> {
  const { history, desired, resource, watch, own } = observation;
  const { chart, values, postRender, watchValues } = desired.payload as Payload;
  const latest = history.at(-1) as Revision;
  const record = await renderer.tools.services.records.read(lastGoodOf(history) ?? latest);
  const { name, version } = record.chart.metadata;
  const isSameChart = name === chart.name && isSameVersion(version, chart.version);
  const scope = { resource, watch, values: watchValues };
  // Only `diff` and `import` get here with placeholders. The operator first stores the release's own values for them.
  const placeholders = generatedPathsOf(own?.notGenerated ?? []).map(toDottedPath);
  const differences = [
    ...(latest.status === 'deployed' ? [] : [`revision ${latest.number} is ${latest.status}`]),
    ...(isSameChart ? [] : [`the chart would go from ${name} ${version} to ${chart.name} ${chart.version}`]),
    ...valueDifferencesOf(record, values, own?.generated ?? [])
      .filter(({ path }) => !placeholders.includes(toDottedPath(path)))
      .map(({ path, change }) => `${maskedPaths([path], scope).join()} would be ${change}`),
  ];
  if (differences.length > 0) return [...new Set(differences)];

  const contentOf = (each: ReleaseRecord): string => filesOf(each) + canonicalJson(each.chart.values ?? {});
  const hasOtherFiles = contentOf(record) !== contentOf(rendered);
  const hasPatches = (postRender?.patches.length ?? 0) > 0;
  if (!hasOtherFiles && !hasPatches) return [];
  const cause = hasOtherFiles ? "the chart's files" : "the watch's patches";
  return (await compareObjects(observation, renderer, { record, rendered })).map(
    ({ name }) => `${cause} would change ${name}`,
  );
}

/** What needs approval in a release that has no differences. It is then taken over without an upgrade. */
export async function doubtsAboutRelease(
  observation: Observation,
  renderer: Renderer,
  records: Records,
): Promise<string[]> {
  const fields = await compareObjects(observation, renderer, records);
  return [
    ...(await doubtsAboutRecord(observation, renderer)),
    ...fields
      .filter(({ mayBeHarmless }) => !mayBeHarmless)
      .map(({ name }) => `${name} is not as the chart renders it, which the next upgrade would undo`),
  ];
}

async function compareObjects(
  { desired, own }: Observation,
  renderer: Renderer,
  { record, rendered }: Records,
): Promise<UnexplainedField[]> {
  const { chart, postRender, values: given } = desired.payload as Payload;
  // With another text than its placeholder, a field differs between the renders as a random one does, and so does not count.
  const drawn = (own?.notGenerated ?? []).flatMap((entry) =>
    generatedPathsOf([entry])
      .filter((path) => valueAt(given, path))
      .map((path) => valuesWith(path, drawValue(entry))),
  );
  const values = mergeAll([given, ...drawn]);
  const renderInstall = async (): Promise<KubeObject[]> => {
    // A chart may need `lookup` to render at all.
    const text = await renderer
      .template(chart, { values, postRender })
      .catch(async () => (await renderer.render()).manifest);
    return (await loadObjects(text)).filter(({ metadata }) => hookEventsOf(metadata).length === 0);
  };
  return unexplainedFieldsOf(await loadObjects(record.manifest), await loadObjects(rendered.manifest), renderInstall);
}

/** A record in another namespace needs approval too, unless the objects confirm it. It needs no upgrade, though. */
export async function doubtsAboutRecord(
  { history, release }: Observation,
  { scope, tools }: Renderer,
): Promise<string[]> {
  const { namespace } = history.at(-1) as Revision;
  if (namespace === release.namespace || (await findRecordElsewhere(scope, tools.services.records))?.isConfirmed)
    return [];
  return [`its record would be copied from the namespace ${namespace}, which its objects do not name`];
}

/** The steps in `upgrades` start from a revision of ours, so a takeover would leave them out. `good` is its last good record. */
export function skippedStepsRefusalOf(
  { watch, desired, history }: Observation,
  good: ReleaseRecord,
): string | undefined {
  if (lastOwnOf(history)?.inputs) return undefined;
  const [from, to] = [good.chart.metadata.version, desired.inputs?.chartVersion];
  const entry = upgradesBetween(watch, from, to).find(
    ({ through, runBefore, recreate, rollback }) => through ?? (runBefore.length + recreate.length > 0 || !rollback),
  );
  return (
    entry &&
    `The release runs chart version ${from}, and taking it over at ${to} would skip the steps that upgrades has for ${entry.to}. First set the annotation chartwright.io/chart-version to ${from}`
  );
}

/** The objects of a manifest that were there before the release's first revision, apart from data that was kept. */
export async function findEarlierObjects(
  manifest: ManifestObject[],
  { history }: Pick<Observation, 'history'>,
  scope: ReleaseScope,
): Promise<ManifestObject[]> {
  const firstTry = history[0]?.status === 'uninstalled' ? undefined : history[0]?.createdAt;
  const isEarlier = ({ metadata }: KubeObject): boolean =>
    !belongsTo(metadata, scope.release) || Date.parse(metadata.creationTimestamp ?? '') < (firstTry ?? Infinity);
  const refs = manifest.map(({ ref }) => ref);
  const found = (await findLive(refs, scope))
    .filter(({ live }) => isEarlier(live) && !isMarkedAsRetained(live.metadata) && !live.metadata.deletionTimestamp)
    .map(({ entry, live }) => ({ ref: entry, object: live }));
  // Those are what an uninstall has left.
  return found.every(({ object }) => isKept(object.metadata) && belongsTo(object.metadata, scope.release)) ? [] : found;
}

/** For objects that have no record, and so no values to compare. Labels and Argo CD's annotations do not count. */
export async function objectDifferencesOf(
  { before, after }: { before: ManifestObject[]; after: ManifestObject[] },
  rules: Pick<OthersRules, 'policy' | 'scope'>,
): Promise<string[]> {
  const { client, discovery } = rules.scope;
  const existing = new Map(before.map(({ ref, object }) => [identityOf(ref), object]));
  const manifest = after.map(({ object }) => object);
  const contentOf = ({ metadata, status, ...rest }: KubeObject): object => ({
    ...rest,
    metadata: {
      annotations: Object.fromEntries(
        Object.entries(metadata.annotations ?? {}).filter(([name]) => !name.startsWith('argocd.argoproj.io/')),
      ),
    },
  });
  const compare = async ({ ref, object }: ManifestObject): Promise<string[]> => {
    const [live, resource] = [existing.get(identityOf(ref)), await discovery.find(ref)];
    if (!live || !resource) return [`${describe(ref)} would be created`];
    const known = { live, earlier: [lastAppliedOf(live)] };
    const desired = await updatedObjectOf({ ...known, desired: object }, { ...rules, manifest, dropped: [] });
    const { metadata, ...patch } = updatePatchOf({ ...known, desired });
    // Only the API server can tell a change from another spelling of the same value.
    const body = { ...patch, metadata: { ...(metadata as object), resourceVersion: undefined } };
    const result = await client.dryRun('merge', pathOf(resource, ref), body).catch(ignoringRefusals);
    if (!result) return [`${describe(ref)} cannot be updated`];
    return changedPaths(contentOf(live), contentOf(result)).map(
      (path) => `${toDottedPath(path)} of ${describe(ref)} would be changed`,
    );
  };
  return (await pMap(after, compare, { concurrency: OBJECTS_AT_ONCE })).flat();
}
