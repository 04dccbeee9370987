import pMap from 'p-map';
import { formatSelector } from '../../formats/label-selector.ts';
import { ignoring } from '../../kube/api-error.ts';
import { pathOf } from '../../kube/object.ts';
import { factsWithCharts } from '../../reconcile/observe-charts.ts';
import { participationOf } from '../../reconcile/rules/rollout-facts.ts';
import { releaseOf } from '../../release/identity.ts';
import type { Resource } from '../../release/resource.ts';
import { initialState } from '../../release/state.ts';
import { planRollout, previousInputsOf, type RolloutPlan } from '../../rollout/gate.ts';
import type { Member } from '../../rollout/member.ts';
import { rolloutTargetOf } from '../../rollout/target.ts';
import { watchId, type RolloutPolicy } from '../../watches/watch.ts';
import type { DiffContext } from './context.ts';
import type { LoadedWatch } from './project.ts';

const RELEASES_READ_AT_ONCE = 8;
/** Stands for the failed release in the message, for a user who may list only their own namespace. */
const OUT_OF_VIEW = '(in a namespace that you cannot list)';

/**
 * The operator's plan, if the rollout of exactly the project's chart and values has halted. Any other chart or values would
 * start a new rollout. If the user may not list all namespaces, only `namespace` is read.
 */
export async function haltedPlanOf(
  loaded: LoadedWatch,
  namespace: string,
  context: DiffContext,
): Promise<RolloutPlan | undefined> {
  const { rollout } = loaded.watch;
  if (!rollout) return undefined;
  const findIn = async (where?: string): Promise<RolloutPlan | undefined> => {
    const key = `${watchId(loaded.watch)}/${where ?? ''}`;
    if (!context.halts.has(key)) context.halts.set(key, findHalt(loaded, rollout, where, context));
    return context.halts.get(key);
  };
  return findIn().catch((error: unknown) => ignoring(403)(error) ?? findIn(namespace).catch(ignoring(403)));
}

async function findHalt(
  loaded: LoadedWatch,
  policy: RolloutPolicy,
  namespace: string | undefined,
  { client, records }: DiffContext,
): Promise<RolloutPlan | undefined> {
  const { watch, api, charts, values } = loaded;
  const target = rolloutTargetOf(charts.choose(), values.digest);
  const labelSelector = formatSelector(watch.selector);
  const resources = await client.list<Resource>(pathOf(api, { namespace }), { labelSelector });
  const statuses = resources.map(({ status }) => status ?? {});
  const failures = statuses.flatMap(({ rolloutFailure }) => rolloutFailure ?? []);
  const showsHalt = statuses.some(
    ({ rollout }) => rollout?.state === 'Halted' && rollout.chartVersion === target.chart?.version,
  );
  // If no failed release is in view, only the version in status tells which rollout has halted.
  const isHaltedOutOfView = failures.length === 0 && showsHalt;
  if (!isHaltedOutOfView && failures.length === 0) return undefined;

  const readMember = async (resource: Resource): Promise<Member> => {
    const history = await records.history(releaseOf(watch, resource)).catch(ignoring(403));
    const state = initialState(resource);
    const readings = { watchInputs: loaded, operatorId: '', resource, history: history ?? [], now: Date.now() };
    const error = history ? undefined : { isLasting: true, isHistoryUnknown: true };
    return participationOf(factsWithCharts(readings, state), state, error).member;
  };
  const members = await pMap(resources, readMember, { concurrency: RELEASES_READ_AT_ONCE });
  const plan = planRollout(members, policy);
  if (plan.haltedBy.length > 0) return plan;
  const isViewPartial = namespace !== undefined && showsHalt;
  if (!isHaltedOutOfView && !isViewPartial) return undefined;
  return { ...plan, admitted: [], haltedBy: [OUT_OF_VIEW], inputsForNewReleases: previousInputsOf(members) };
}
