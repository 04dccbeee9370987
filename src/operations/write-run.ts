// Every write names the version of the run that it was decided from, so two operators never both act on one state.
import type { Run, RunStatus, ScaledWorkload } from '../api/runs.ts';
import { canonicalJson } from '../formats/json.ts';
import { ignoring } from '../kube/api-error.ts';
import { pathOf } from '../kube/object.ts';
import { StepFailure, type RunContext, type StepContext } from './context.ts';
import { isFull, needsRecord, withRun } from './rules/records.ts';
import { RunRecordStore } from './run-records.ts';
import { earlierOutcomeOf, finishedStatus, type Outcome } from './run-status.ts';

/** Stores these fields of the run's status. Returns whether they differed. */
export async function writeStatus(context: RunContext, fields: RunStatus): Promise<boolean> {
  const { run, api, services } = context;
  const status = { ...run.status, ...fields };
  if (canonicalJson(status) === canonicalJson(run.status)) return false;
  const { name, namespace, uid, resourceVersion } = run.metadata;
  // The API server takes only the status, and parameters that were refused may be too deep to be sent back.
  const body = {
    apiVersion: run.apiVersion,
    kind: run.kind,
    metadata: { name, namespace, uid, resourceVersion },
    status,
  };
  context.run = await services.client.replace<Run>(`${pathOf(api, run.metadata)}/status`, body);
  return true;
}

export async function writeMetadata(
  context: RunContext,
  fields: Pick<Run['metadata'], 'annotations' | 'finalizers'>,
): Promise<void> {
  const { run, api, services } = context;
  const metadata = { ...fields, resourceVersion: run.metadata.resourceVersion };
  context.run = await services.client.patch<Run>(pathOf(api, run.metadata), { metadata });
}

/** Gives the run its final phase, and reports that in events and metrics. */
export async function finish(context: RunContext, outcome: Outcome, fields: RunStatus = {}): Promise<void> {
  const { run, resource, services, watchContext, log } = context;
  const status = finishedStatus({ ...run.status, ...fields }, outcome, Date.now());
  if (outcome.reason !== 'AlreadyRun') await recordStatus(context, status);
  await writeStatus(context, status);
  const { operation } = run.spec;
  const hasSucceeded = outcome.phase === 'Succeeded';
  const type = hasSucceeded ? 'Normal' : 'Warning';
  services.events.post(run, { type, reason: outcome.reason, message: outcome.message });
  const startTime = run.status?.startTime;
  if (!startTime || outcome.reason === 'AlreadyRun') return;
  // The log of a Job is only for those who may read the run.
  const message = `The operation ${operation} ${outcome.phase.toLowerCase()} in the run ${run.metadata.name}`;
  if (resource) services.events.post(resource, { type, reason: `Operation${outcome.phase}`, message });
  log.info(message);
  const seconds = (Date.now() - Date.parse(startTime)) / 1000;
  services.telemetry.ran({
    kind: watchContext.watch.kind,
    operation,
    result: hasSucceeded ? 'success' : 'failure',
    seconds,
  });
}

/** Comes before each change that a step makes, so that the change is never made without a record. */
export async function recordStart(context: StepContext): Promise<void> {
  const { run, release, services, watchContext } = context;
  if (!needsRecord(run)) return;
  const store = new RunRecordStore(services.client, release, watchContext.watch);
  await store.update((records) => {
    // The records may have come back from a backup since the run was checked.
    const earlier = earlierOutcomeOf(run, watchContext.watch, records.outcomes);
    if (earlier) throw new StepFailure(earlier.message, earlier.reason);
    if (isFull(records, run))
      throw new StepFailure(`Secret ${store.secret.name} has no room to record another run. Use generateName`);
    return withRun(records, run);
  });
}

/** Records this status of a run. A quota or a terminating namespace must not keep the run from ending. */
export async function recordStatus({ run, services, watchContext }: RunContext, status: RunStatus): Promise<void> {
  const ended = { ...run, status };
  if (!status.release || !needsRecord(ended)) return;
  await new RunRecordStore(services.client, status.release, watchContext.watch)
    .update((records) => (isFull(records, run) ? {} : withRun(records, ended)))
    .catch(ignoring(403, 409));
}

export function setScaledOfEarlierRun(
  { run, api, services }: StepContext,
  scaled: ScaledWorkload[] | null,
): Promise<unknown> {
  const path = pathOf(api, { namespace: run.metadata.namespace, name: run.status?.continues });
  return services.client.patch(`${path}/status`, { status: { scaled } }).catch(ignoring(404));
}
