// Looking a chart up starts its download if it is not at hand. So that is done here, and the rules get only the answers.
import type { ChartLookup } from '../charts/chart.ts';
import { canonicalJson } from '../formats/json.ts';
import type { Inputs } from '../helm/revision.ts';
import { recallChart } from '../release/chart-selection.ts';
import { keptValuesOf } from '../release/desired.ts';
import { nextRevisionOf } from '../release/next-revision.ts';
import type { Facts, Observation, RevisionReading } from '../release/observation.ts';
import type { ResourceState } from '../release/state.ts';
import type { RolloutPlan } from '../rollout/gate.ts';
import { watchWith } from '../values/layers.ts';
import type { Watch } from '../watches/watch.ts';
import { currentRevisionOf, factsOf, standingOf, type BasicReadings } from './rules/facts.ts';
import { interpret, rolloutDecisionOf } from './rules/interpret.ts';
import type { Participation } from './rules/rollout-facts.ts';

export function factsWithCharts(basics: BasicReadings, state: ResourceState): Facts {
  const { charts } = basics.watchInputs;
  const watchChart = {
    choice: charts.choose(),
    isSourceDown: charts.problem !== undefined,
    newestVersion: charts.newestVersion,
  };
  const standing = standingOf(basics, watchChart.choice, state);
  const next = nextRevisionOf(basics.watchInputs, {
    labels: basics.resource.metadata.labels,
    pin: standing.annotations.chartVersion,
    history: basics.history,
    current: standing.current,
    isSettled: basics.isSettled ?? true,
  });
  return factsOf(basics, { ...standing, watchChart, next }, state);
}

/** Completes the facts with a rollout's decision, and with the earlier chart that the release keeps under it. */
export function observationOf(
  facts: Facts,
  state: ResourceState,
  { participation, plan, charts }: { participation: Participation; plan?: RolloutPlan; charts: ChartLookup },
): Observation {
  const decision = rolloutDecisionOf(facts, state, participation, plan);
  const kept = facts.next.selection.isOwn ? undefined : decision.keep?.inputs;
  const keptChart = kept ? recallChart(charts, kept) : facts.next.selection;
  return interpret(facts, state, { participation, decision, keptChart });
}

/** Reads a resource's values according to its next watch revision, and also according to one that it may have to keep. */
export async function factsWithValues(
  basics: BasicReadings,
  state: ResourceState,
  { forNewReleases, read }: { forNewReleases?: Inputs; read: (watch: Watch) => Promise<RevisionReading> },
): Promise<Facts> {
  const basic = factsWithCharts(basics, state);
  const { own, functions } = await read(basic.watch);
  const earlier = currentRevisionOf(basic, state)?.inputs ?? forNewReleases;
  const values = earlier && keptValuesOf(basics.watchInputs, earlier);
  const differs = values && canonicalJson(values.rules) !== canonicalJson(basic.next.values.rules);
  const kept = differs
    ? { ...(await read(watchWith(basics.watchInputs.watch, values))), digest: values.digest }
    : undefined;
  const facts = factsWithCharts({ ...basics, own, now: Date.now() }, state);
  // A chart that has arrived meanwhile may come with other rules than those that the values were read by.
  if (facts.next.values.digest !== basic.next.values.digest)
    return factsWithValues(basics, state, { forNewReleases, read });
  return { ...facts, functions, kept };
}
