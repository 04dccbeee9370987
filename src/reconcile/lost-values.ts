// A value is lost if removing it changes what the deployed chart renders, and not what the new one does. The text of the
// two charts tells which values to suspect, so an upgrade without a suspect renders nothing more.
import type { Chart } from '../charts/chart.ts';
import { nearestNewPath, suspectsOf, type Suspect } from '../charts/key-changes.ts';
import { knownKeysOf, type KnownKeys } from '../charts/known-keys.ts';
import type { Renderer } from '../context/renderer.ts';
import type { LostValue } from '../data/approval.ts';
import { canonicalJson, EACH_ITEM, toDottedPath, valueAt, without, type JsonObject } from '../formats/json.ts';
import { HelmError } from '../helm/errors.ts';
import { lastGoodOf } from '../helm/history.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import { isSameValues } from '../helm/revision.ts';
import type { Payload } from '../release/desired.ts';
import { maskedPaths } from '../release/mask.ts';
import type { Observation } from '../release/observation.ts';
import { namesOf } from '../watches/moves.ts';
import { differencesOf } from './compare-render.ts';

/** Beyond this, the remaining suspects outside lists count as lost without a test. */
const MAX_RENDERS = 60;
const MAX_NAMED = 20;
/** A chart may put a checksum of all its values into an annotation, which makes none of them work. */
const CHECKSUM = /\/annotations\/[^/]*(checksum|hash)/i;

/** Tells whether a chart renders something else without the values at some paths. Undefined means that it is not known. */
type EffectTest = (paths: string[][]) => Promise<boolean | undefined>;

/** The values that an upgrade of the chart or the watch would leave without effect, as status may show them. */
export async function findLostValues(observation: Observation, renderer: Renderer): Promise<LostValue[]> {
  const { history, desired, resource, watch, target } = observation;
  const { services, useChart, knownKeys } = renderer.tools;
  const { chart, values, watchValues } = desired.payload as Payload;
  const good = lastGoodOf(history);
  const isSameWatch = good?.inputs?.chart === chart.digest && isSameValues(good.inputs.watchValues, watchValues.digest);
  // A release that is behind may be given a name too early, which only the watch's newest chart reads.
  const isBehind = target.chart !== undefined && target.chart.digest !== chart.digest;
  const record = good && (!isSameWatch || isBehind) && (await services.records.readIfPossible(good));
  if (!record || Object.keys(values).length === 0) return [];

  const oldChart = await renderer.deployedChart();
  // Helm may accept a chart that we cannot parse.
  const keysOf = (each: Chart): Promise<KnownKeys | undefined> =>
    useChart(each, () => knownKeys.of(each)).catch(() => undefined);
  const [oldKeys, keys] = [oldChart ? await keysOf(oldChart) : keysOfRecord(record), await keysOf(chart)];
  if (!oldKeys || !keys) return [];
  const { config = {} } = record;
  const suspects = suspectsOf({ keys: oldKeys, values: config }, { keys, values }, (path) =>
    namesOf(path, watchValues.rules?.moves ?? []),
  );

  const budget = { renders: MAX_RENDERS };
  const worksNow = effectTestOf(renderer, { chart, values, budget });
  const workedBefore: EffectTest = oldChart
    ? effectTestOf(renderer, { chart: oldChart, values: config, budget })
    : (paths) => Promise.resolve(paths.some((path) => differsFromDefault(record, path)));
  const lost: string[][] = [];
  // The signs for the keys of a list's items are weaker. So those get the renders that are left, and the benefit of the doubt.
  for (const isInItem of [false, true]) {
    const group = suspects.filter(({ root }) => root.includes(EACH_ITEM) === isInItem);
    for (const { root, paths } of await withoutEffect(group, worksNow))
      if ((await workedBefore(paths.flatMap(({ before }) => before))) ?? !isInItem) lost.push(root);
  }

  const scope = { resource, watch, values: watchValues };
  return lost.slice(0, MAX_NAMED).map((root) => ({
    path: maskedPaths([root], scope)[0] ?? '',
    nearest: toDottedPath(nearestNewPath(root, oldKeys, keys) ?? []),
  }));
}

/** Usually no suspect has an effect, which one render shows. Otherwise the search goes on in each half. */
async function withoutEffect(suspects: Suspect[], hasEffect: EffectTest): Promise<Suspect[]> {
  const [first] = suspects;
  if (!first || !(await hasEffect(suspects.flatMap(({ paths }) => paths.map(({ now }) => now))))) return suspects;
  const parts = suspects.length > 1 ? suspects : first.paths.map((path) => ({ root: path.now, paths: [path] }));
  if (parts.length === 1) return [];
  const half = Math.ceil(parts.length / 2);
  return [
    ...(await withoutEffect(parts.slice(0, half), hasEffect)),
    ...(await withoutEffect(parts.slice(half), hasEffect)),
  ];
}

function effectTestOf(
  renderer: Renderer,
  { chart, values, budget }: { chart: Chart; values: JsonObject; budget: { renders: number } },
): EffectTest {
  const render = (given: JsonObject): Promise<string | undefined> =>
    renderer.template(chart, { values: given }).catch((error: unknown) => {
      if (!(error instanceof HelmError)) throw error;
      return undefined;
    });
  let base: Promise<string | undefined> | undefined;
  let random: Promise<string[]> | undefined;
  return async (paths) => {
    const whole = budget.renders-- > 0 ? await (base ??= render(values)) : undefined;
    if (whole === undefined) return undefined;
    const reduced = await render(paths.reduce(without, values));
    // The chart requires one of the values.
    if (reduced === undefined) return true;
    const differences = (await differencesOf(whole, reduced)).filter((path) => !CHECKSUM.test(path));
    if (differences.length === 0) return false;
    const drawn = new Set(await (random ??= render(values).then((again) => differencesOf(whole, again))));
    return differences.some((path) => !drawn.has(path));
  };
}

function differsFromDefault({ config, chart }: ReleaseRecord, path: string[]): boolean {
  return canonicalJson(valueAt(config, path)) !== canonicalJson(valueAt(chart.values, path));
}

/** The keys of a chart that is no longer at hand. Its record lacks the subcharts. */
function keysOfRecord({ chart: { metadata, values, templates } }: ReleaseRecord): KnownKeys {
  const files = new Map((templates ?? []).map(({ name, data = '' }) => [name, Buffer.from(data, 'base64').toString()]));
  return knownKeysOf({ metadata, values: values ?? {}, files, subcharts: [] });
}
