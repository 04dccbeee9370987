// Looking a chart up starts its download if it is not at hand. So that is done here, and the rules get only the answers.
import type { ChartLookup } from '../charts/chart.ts';
import { recallChart, selectChart } from '../release/chart-selection.ts';
import type { Facts, Observation } from '../release/observation.ts';
import type { ResourceState } from '../release/state.ts';
import type { RolloutPlan } from '../rollout/gate.ts';
import { factsOf, standingOf, type BasicReadings } from './rules/facts.ts';
import { interpret, rolloutDecisionOf } from './rules/interpret.ts';
import type { Participation } from './rules/rollout-facts.ts';

export function factsWithCharts(basics: BasicReadings, state: ResourceState): Facts {
  const { charts } = basics.watchInputs;
  const watchChart = { choice: charts.choose(), isSourceDown: charts.problem !== undefined };
  const standing = standingOf(basics, watchChart.choice, state);
  const newestChart = selectChart(basics.watchInputs, {
    pin: standing.annotations.chartVersion,
    current: standing.current,
  });
  return factsOf(basics, { ...standing, watchChart, newestChart }, state);
}

/** Completes the facts with a rollout's decision, and with the earlier chart that the release keeps under it. */
export function observationOf(
  facts: Facts,
  state: ResourceState,
  { participation, plan, charts }: { participation: Participation; plan?: RolloutPlan; charts: ChartLookup },
): Observation {
  const decision = rolloutDecisionOf(facts, state, participation, plan);
  const kept = facts.newestChart.isOwn ? undefined : decision.keep?.inputs;
  const keptChart = kept ? recallChart(charts, kept) : facts.newestChart;
  return interpret(facts, state, { participation, decision, keptChart });
}
