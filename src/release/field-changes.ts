import { leavesOf, valueAt } from '../formats/json.ts';
import { lastGoodOf } from '../helm/history.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import { withNewestNames } from '../values/exposed.ts';
import { forbiddenChangeOf } from '../values/forbidden-changes.ts';
import type { WatchValues } from '../values/layers.ts';
import type { ExposedField } from '../watches/expose.ts';
import { movePath, moveValues } from '../watches/moves.ts';
import type { Payload } from './desired.ts';
import { maskedPaths } from './mask.ts';
import type { Observation } from './observation.ts';

const MAX_PATHS_NAMED = 10;

function isExposeRemoved({ watch, history }: Observation): boolean {
  return !watch.expose && lastGoodOf(history)?.inputs?.isExposed === true;
}

/** Without `expose`, a field of the spec no longer reaches its value, which would go back to the chart's default. */
function droppedValuesRefusalOf(
  { resource, watch, watchInputs, desired }: Observation,
  { config = {} }: ReleaseRecord,
): string | undefined {
  const dropped = [...leavesOf(config)]
    .map(([path]) => path)
    .filter((path) => valueAt(desired.payload?.values, path) === undefined);
  if (dropped.length === 0) return undefined;
  const paths = maskedPaths(dropped.slice(0, MAX_PATHS_NAMED), { ...watchInputs, watch, resource }).join(', ');
  return `The watch no longer has expose, so the release would lose values such as ${paths}. Put expose back, or write those values into the spec`;
}

/** Why the exposed fields forbid the upgrade from `record`, the last good revision, to the desired release. */
export function fieldRefusalOf(observation: Observation, record: ReleaseRecord): string | undefined {
  const {
    watch,
    history,
    desired,
    watchInputs: { earlierValues },
  } = observation;
  if (isExposeRemoved(observation)) return droppedValuesRefusalOf(observation, record);
  const { chart, watchValues } = desired.payload as Payload;
  const { inputs } = lastGoodOf(history) ?? {};
  const now = movedFields(watchValues, chart.version);
  const deployed = movedFields(earlierValues(inputs?.watchValues ?? '') ?? watchValues, record.chart.metadata.version);
  const earlier = withNewestNames(deployed, now);
  const fields = Object.entries(watch.expose ?? {}).map(([name, field]): [string, ExposedField] => [
    name,
    { ...field, ...now[name] },
  ]);
  return forbiddenChangeOf(Object.fromEntries(fields), {
    earlierPaths: Object.fromEntries(Object.entries(earlier).map(([name, { paths }]) => [name, paths])),
    before: record.config ?? {},
    after: desired.payload?.values ?? {},
    chartDefaults: record.chart.values ?? {},
    isNewSpec: lastGoodOf(history)?.inputs?.spec !== desired.inputs?.spec,
  });
}

/** Each field's paths and presets in one watch revision, under the names that this version of the chart reads. */
export function movedFields(
  { settings, rules }: WatchValues,
  version: string,
): Record<string, Pick<ExposedField, 'paths' | 'presets' | 'renamedFrom'>> {
  const moves = rules?.moves ?? [];
  const entries = Object.entries(settings.fields ?? {}).map(([name, { paths, presets, renamedFrom }]) => {
    const moved = Object.entries(presets ?? {}).map(
      ([choice, values]) => [choice, moveValues(values, moves, version)] as const,
    );
    return [
      name,
      {
        paths: paths.flatMap((path) => movePath(path, moves, version)),
        presets: Object.fromEntries(moved),
        renamedFrom,
      },
    ] as const;
  });
  return Object.fromEntries(entries);
}
