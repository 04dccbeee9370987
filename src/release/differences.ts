// How a release that somebody else installed differs from what a resource asks for. No value is quoted.
import { valueAt, without, type JsonObject, type JsonPath } from '../formats/json.ts';
import { withoutNulls } from '../formats/merge-patch.ts';
import { parseVersion } from '../formats/version-range.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import { changedValues } from '../values/changes.ts';
import { generatedPathsOf, givenTextAt } from '../values/generated.ts';
import { merge } from '../values/layers.ts';
import type { GeneratedValue } from '../watches/watch.ts';

export interface ValueDifference {
  path: JsonPath;
  change: 'removed' | 'added' | 'changed';
}

/** Build metadata does not count. Flux puts the chart's digest there. */
export function isSameVersion(one: string, other: string): boolean {
  return one === other || parseVersion(one)?.compare(parseVersion(other) ?? '0.0.0') === 0;
}

/**
 * A value that only repeats the chart's default is no difference. Nor is one of those in `generated` that the release has
 * let its chart draw, because the operator takes that from the release's Secret.
 */
export function valueDifferencesOf(
  { config = {}, chart }: Pick<ReleaseRecord, 'config'> & { chart: Pick<ReleaseRecord['chart'], 'values'> },
  values: JsonObject,
  generated: GeneratedValue[],
): ValueDifference[] {
  const drawn = generatedPathsOf(generated).filter((path) => givenTextAt(config, path) === undefined);
  const [before, after] = [config, values].map((given) =>
    withoutNulls(drawn.reduce(without, merge(chart.values ?? {}, given))),
  );
  return changedValues(before, after)
    .filter((each) => !isEmptyMap(each.before) || !isEmptyMap(each.after))
    .map(({ path }) => ({
      path,
      change:
        valueAt(values, path) === undefined ? 'removed' : valueAt(config, path) === undefined ? 'added' : 'changed',
    }));
}

function isEmptyMap(value: unknown = {}): boolean {
  return typeof value === 'object' && !Array.isArray(value) && Object.values(value ?? {}).every(isEmptyMap);
}
