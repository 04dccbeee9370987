import { isFinished } from '../../api/runs.ts';
import { canonicalJson } from '../../formats/json.ts';
import { isPending, lastGoodOf } from '../../helm/history.ts';
import { notBefore, type WaitAction } from '../../release/action.ts';
import type { RunSummary } from '../../release/feature-facts.ts';
import { deadlineOf, isHealthy, type Facts, type Observation } from '../../release/observation.ts';
import { hasFinalizer } from '../../release/resource.ts';
import type { NewRun, OperationAction } from './action.ts';
import { requiredRunsOf, runBeforeFirstTryOf } from './before.ts';
import { operationFieldsOf } from './resource-status.ts';
import { recordsWithoutRunOf, runNameOf, runningRunOf, stayedDownOf, stayedDownRunsOf } from './run-summary.ts';
import { nextScheduledRunOf } from './schedule.ts';

/** What to do about a release's runs when nothing else is due. */
export function decideRuns(observation: Observation): OperationAction | WaitAction | undefined {
  const { runs, ownership, resource, now } = observation;
  if (!runs || ownership.type !== 'ours' || !hasFinalizer(resource)) return undefined;
  const later = scheduledRunsOf(observation).filter(({ at }) => at > now);
  return (
    decideKeepDown(observation) ??
    decideStart(observation) ??
    decidePruning(observation) ??
    (runs.isServed ? dueRunsOf(observation) : undefined) ??
    notBefore(Math.min(...later.map(({ at }) => at)))
  );
}

/** The runs that a healthy revision or a schedule asks for now. */
export function dueRunsOf(facts: Facts): (OperationAction & { type: 'create-runs' }) | undefined {
  const runs = scheduledRunsOf(facts).filter(({ at }) => at <= facts.now);
  return decideAfter(facts) ?? (runs.length > 0 ? { type: 'create-runs', runs } : undefined);
}

function scheduledRunsOf(facts: Facts): (NewRun & { at: number })[] {
  return facts.watch.operations.flatMap((operation) => nextScheduledRunOf(facts, operation) ?? []);
}

/** A record of scaled workloads gets its own run back if that exists, and otherwise one that stands in for it. */
function decideKeepDown(observation: Observation): OperationAction | undefined {
  const { runs } = observation;
  const [record] = recordsWithoutRunOf(observation);
  if (!record || !runs?.isServed || runs.isTerminating) return undefined;
  const standIn = runNameOf(observation, record.operation, record.uid);
  const named = runs.all.filter(
    ({ name, operation }) => operation === record.operation && [record.name, standIn].includes(name),
  );
  // The controller of runs has yet to check it, or to let it go.
  if (named.some((run) => run.isDeleting || (!run.completionTime && run.acceptedVersion === undefined)))
    return undefined;
  const run = named.find(({ phase }) => phase === 'Failed');
  return { type: 'keep-down', record, name: run?.name ?? standIn, run };
}

function decideStart(observation: Observation): OperationAction | undefined {
  const { runs, history, watch } = observation;
  const revision = lastGoodOf(history);
  if (!revision || runningRunOf(observation) || isChanging(observation)) return undefined;
  // A second try takes the earlier replicas over from the failed run, which must be back first.
  if (recordsWithoutRunOf(observation).length > 0) return undefined;
  const stayedDown = stayedDownOf(observation);
  // A backup of a half-restored database would be worthless, so only a user may start a run then.
  const run = runs?.all.find(
    ({ phase, isDeleting, trigger }) => phase === 'Pending' && !isDeleting && !(stayedDown && trigger),
  );
  const operation = watch.operations.find(({ name }) => name === run?.operation);
  if (run?.acceptedVersion === undefined || !operation) return undefined;
  const continues = stayedDownRunsOf(observation).findLast((each) => each.operation === operation.name);
  return { type: 'start-run', run, operation, revision, continues };
}

/** A release that stays unhealthy does get its runs, since a restore may be what it needs. */
function isChanging(observation: Observation): boolean {
  const { history, live, now } = observation;
  const latest = history.at(-1);
  if (!latest || isPending(latest)) return true;
  if (!live || isHealthy(live) || stayedDownOf(observation)) return false;
  return live.tests ? live.tests.state === 'running' : now < deadlineOf(latest, observation);
}

/** Once a revision is healthy, the operations that come `after` its change get their runs. */
function decideAfter(observation: Facts): (OperationAction & { type: 'create-runs' }) | undefined {
  const { history, live, watch } = observation;
  const latest = history.at(-1);
  if (latest?.status !== 'deployed' || !latest.followUps || !live || !isHealthy(live)) return undefined;
  const runs = watch.operations.flatMap(({ name: operation, after }): NewRun[] => {
    const trigger = after.find((each) => latest.followUps?.includes(each));
    const name = runNameOf(observation, operation, trigger === 'install' ? trigger : latest.uid);
    return trigger ? [{ name, operation, trigger: `after ${trigger}` }] : [];
  });
  return { type: 'create-runs', runs, follow: latest };
}

function decidePruning(observation: Observation): OperationAction | undefined {
  const { runs, watch, status, desired, newest } = observation;
  const awaited = [desired, newest].flatMap(({ inputs }) =>
    requiredRunsOf(observation, inputs).map(({ found }) => found),
  );
  const beforeFirstTry = watch.operations.map(({ name }) => runBeforeFirstTryOf(observation, name));
  // GitOps would create a refused run again as often as it was pruned.
  const isPrunable = (run: RunSummary): boolean =>
    isFinished(run.phase) && !run.isDeleting && (run.startTime !== undefined || !run.digest);
  const excess = watch.operations
    .flatMap(
      ({ name, keep }) => runs?.all.filter((run) => run.operation === name && isPrunable(run)).slice(0, -keep) ?? [],
    )
    .filter((run) => !run.scaled?.length && !awaited.includes(run) && !beforeFirstTry.includes(run));
  if (excess.length === 0) return undefined;
  // Status must remember a run before the run goes.
  const stored = { operations: status.operations, startedRuns: status.startedRuns };
  const isRecorded = canonicalJson(operationFieldsOf(observation)) === canonicalJson(stored);
  return isRecorded ? { type: 'prune-runs', runs: excess } : undefined;
}
