import { leavesOf, valueAt } from '../formats/json.ts';
import { lastGoodOf } from '../helm/history.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import { forbiddenChangeOf } from '../values/forbidden-changes.ts';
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
  const { watch, history, desired } = observation;
  if (isExposeRemoved(observation)) return droppedValuesRefusalOf(observation, record);
  return forbiddenChangeOf(watch.expose ?? {}, {
    before: record.config ?? {},
    after: desired.payload?.values ?? {},
    chartDefaults: record.chart.values ?? {},
    isNewSpec: lastGoodOf(history)?.inputs?.spec !== desired.inputs?.spec,
  });
}
