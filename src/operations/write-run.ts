// Every write names the version of the run that it was decided from, so two operators never both act on one state.
import type { Run, RunStatus, ScaledWorkload } from '../api/runs.ts';
import { canonicalJson } from '../formats/json.ts';
import { ignoring } from '../kube/api-error.ts';
import { pathOf } from '../kube/object.ts';
import type { RunContext, StepContext } from './context.ts';
import { finishedStatus, type Outcome } from './run-status.ts';

/** Stores these fields of the run's status. Returns whether they differed. */
export async function writeStatus(context: RunContext, fields: RunStatus): Promise<boolean> {
  const { run, api, services } = context;
  const status = { ...run.status, ...fields };
  if (canonicalJson(status) === canonicalJson(run.status)) return false;
  context.run = await services.client.replace<Run>(`${pathOf(api, run.metadata)}/status`, { ...run, status });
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
  await writeStatus(context, finishedStatus({ ...run.status, ...fields }, outcome, Date.now()));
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

export function setScaledOfEarlierRun(
  { run, api, services }: StepContext,
  scaled: ScaledWorkload[] | null,
): Promise<unknown> {
  const path = pathOf(api, { namespace: run.metadata.namespace, name: run.status?.continues });
  return services.client.patch(`${path}/status`, { status: { scaled } }).catch(ignoring(404));
}
