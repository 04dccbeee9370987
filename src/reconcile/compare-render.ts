import { canonicalJson, toPointer } from '../formats/json.ts';
import { timeSlices } from '../formats/time-slice.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import type { Revision } from '../helm/revision.ts';
import { loadAllObjects, loadHooks } from '../objects/manifest.ts';
import type { Payload } from '../release/desired.ts';
import { changedPaths, MAX_CHANGES } from '../values/changes.ts';

/** Stands for the differences beyond the limit, of which nothing is known. */
const INCOMPLETE = '...';

/** For a release of Operator SDK. A record does not hold subcharts, so only a render can tell whether anything differs. */
export async function needsNoUpgrade(
  { revision, record }: { revision: Revision; record: ReleaseRecord },
  { chart, values }: Payload,
  render: () => Promise<ReleaseRecord>,
): Promise<boolean> {
  if (revision.status !== 'deployed' || record.chart.metadata.version !== chart.version) return false;
  const rendered = await render();
  const hasSameInputs =
    canonicalJson(record.config ?? {}) === canonicalJson(values) && filesOf(record) === filesOf(rendered);
  if (hasSameInputs) return hasSameObjects(record, rendered, render);
  // Operator SDK does not upgrade when a changed input shows in no object, so its record may hold older inputs. Then the
  // objects and hooks must be exactly equal, since a real change could hide in a hook or in a random field.
  const differences = await differingPaths(record, rendered);
  return differences.length === 0 && changedPaths(await loadHooks(record), await loadHooks(rendered)).length === 0;
}

/** A field that differs between two renders of the same inputs is random, like a generated password, and does not count. */
async function hasSameObjects(
  record: ReleaseRecord,
  rendered: ReleaseRecord,
  render: () => Promise<ReleaseRecord>,
): Promise<boolean> {
  const differences = await differingPaths(record, rendered);
  if (differences.length === 0) return true;
  const random = new Set(await differingPaths(rendered, await render()));
  return differences.every((path) => random.has(path) && path !== INCOMPLETE);
}

function differingPaths(left: ReleaseRecord, right: ReleaseRecord): Promise<string[]> {
  return differencesOf(left.manifest, right.manifest);
}

/** The places at which two manifests differ, each as the index of its object and a JSON pointer. */
export async function differencesOf(left: string | undefined, right: string | undefined): Promise<string[]> {
  const yieldIfDue = timeSlices();
  const [before, after] = [await loadAllObjects(left), await loadAllObjects(right)];
  const paths: string[] = [];
  for (let index = 0; index < Math.max(before.length, after.length); index++) {
    await yieldIfDue();
    const changed = changedPaths(before[index], after[index]);
    for (const path of changed) paths.push(toPointer([index, ...path]));
    if (changed.length === MAX_CHANGES) paths.push(INCOMPLETE);
  }
  return paths;
}

/** The chart's own files, without the timestamps that Helm 4 adds. values.yaml is left out, because Helm rewrites it. */
export function filesOf({ chart: { templates, files } }: ReleaseRecord): string {
  const all = [...(templates ?? []), ...(files ?? [])];
  return canonicalJson(Object.fromEntries(all.map(({ name, data }) => [name, data ?? ''])));
}
