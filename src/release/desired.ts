import type { Wait } from '../api/reasons.ts';
import type { Chart, ChartLookup } from '../charts/chart.ts';
import { digestOf, type JsonObject } from '../formats/json.ts';
import type { RenderOptions } from '../helm/commands.ts';
import type { Inputs, Revision } from '../helm/revision.ts';
import { asEarlier, finalValues, withNames, type WatchValues } from '../values/layers.ts';
import type { OwnValues } from '../values/own-values.ts';
import { MoveConflict } from '../watches/moves.ts';
import type { PostRender } from '../watches/patches.ts';
import type { Watch } from '../watches/watch.ts';
import type { ChartSelection } from './chart-selection.ts';

/** What a watch contributes to each of its releases. */
export interface WatchInputs {
  watch: Watch;
  charts: ChartLookup;
  values: WatchValues;
  /** The charts on disk that `through` names, by the `to` of their entry. */
  stops: Map<string, ChartLookup>;
  /** The watch's values from before an edit of watches.yaml, by digest, for releases that a rollout has not reached. */
  earlierValues: (digest: string) => WatchValues | undefined;
}

/** What a release should be. */
export interface Desired {
  /** The digests to compare with the release record. Undefined if they cannot be known yet. */
  inputs?: Inputs;
  /** What to give helm. Undefined if it cannot be had, which matters only if the release has to change. */
  payload?: Payload;
  /** What is missing, or why the release does not get something newer. */
  wait?: Wait;
}

export interface Payload {
  chart: Chart;
  values: JsonObject;
  postRender?: PostRender;
  /** The watch's share of `values`, with this resource's names in it. During a rollout it may be an earlier one. */
  watchValues: WatchValues;
}

export function renderOptionsOf({ chart, values, postRender }: Payload): RenderOptions {
  return { chartPath: chart.path, values, postRender };
}

/** A change of the patches must upgrade a release as one of the values does, so one digest covers both. */
function valuesDigestOf(values: JsonObject, postRender: PostRender | undefined): string {
  return digestOf(postRender ? [values, postRender] : values);
}

/** Whether the revision, which has the values `config`, was patched differently from the payload. */
export function hasOtherPatches({ inputs }: Revision, config: JsonObject, { values, postRender }: Payload): boolean {
  // Helm may store values that differ from those it was given, which must not count as a patch.
  const isComparable = postRender !== undefined || digestOf(config) === digestOf(values);
  return inputs !== undefined && isComparable && inputs.values !== valuesDigestOf(config, postRender);
}

/** Combines a chart, the watch's values and the resource's own values. `current` is what the release runs. */
export function desiredOf(
  selection: ChartSelection,
  watchValues: WatchValues,
  own: OwnValues,
  current?: Inputs,
): Desired {
  const { chart, wait, missingFiles } = selection;
  if (!selection.inputs) return { wait };
  let values: JsonObject;
  try {
    values = finalValues(watchValues, own, selection.inputs.chartVersion);
  } catch (error) {
    if (!(error instanceof MoveConflict)) throw error;
    return {
      wait: { reason: 'InvalidValues', message: `${error.message}. Remove one of them to go on`, stalled: true },
    };
  }
  const { postRender } = watchValues.settings;
  const inputs: Inputs = {
    ...selection.inputs,
    ...(own.fields && { isExposed: true }),
    values: valuesDigestOf(values, postRender),
    spec: own.digest,
    watchValues: watchValues.digest,
  };
  return {
    inputs,
    payload: chart && { chart, values, postRender, watchValues: withNames(watchValues, own.names) },
    wait: wait ?? (inputs.values === current?.values ? undefined : missingFiles),
  };
}

/** The watch's values of `earlier`, as a release that keeps them gets them. */
export function keptValuesOf(
  { values, earlierValues }: Pick<WatchInputs, 'values' | 'earlierValues'>,
  earlier: Inputs,
): WatchValues | undefined {
  const found = earlierValues(earlier.watchValues);
  return found && asEarlier(found, values, earlier.chartVersion);
}

/** For a release that a rollout has not reached: today's spec on the chart and the watch's values of `earlier`. */
export function earlierDesiredOf(
  watchValues: WatchValues | undefined,
  { selection, own, earlier, wait }: { selection: ChartSelection; own: OwnValues; earlier: Inputs; wait: Wait },
): Desired {
  if (!watchValues) {
    // Without the values nothing can be deployed, but the digests still tell whether the release is unchanged.
    const isUnchanged = earlier.spec === own.digest && earlier.chart === selection.inputs?.chart;
    return { inputs: isUnchanged ? earlier : undefined, wait };
  }
  const desired = desiredOf(selection, watchValues, own);
  if (!desired.inputs) return desired;
  const provisional = wait.provisional || selection.missingFiles?.provisional;
  return {
    ...desired,
    payload: provisional ? undefined : desired.payload,
    wait: selection.wait ?? { ...wait, provisional },
  };
}

/** Whether the revision was made from that chart and those values, so that an upgrade would change nothing. */
export function isMadeFrom({ inputs, isOutdated }: Revision, wanted: Inputs | undefined): boolean {
  return inputs !== undefined && !isOutdated && inputs.chart === wanted?.chart && inputs.values === wanted.values;
}
