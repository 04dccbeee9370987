import pMap from 'p-map';
import type { ReconcileContext } from '../context/context.ts';
import { objectContextOf } from '../context/objects.ts';
import { withCapacityProblems } from '../data/observe-data.ts';
import { hasData } from '../data/retained.ts';
import { answerFor } from '../functions/answers.ts';
import { ownerOf } from '../guard/owner.ts';
import type { Revision } from '../helm/revision.ts';
import { ApiError } from '../kube/api-error.ts';
import { withHealthRule } from '../objects/health-rules.ts';
import { inspectObject, unreadReportOf } from '../objects/inspect.ts';
import { readOutputs } from '../objects/outputs.ts';
import type { ObjectReport, TrackedObject } from '../objects/tracked-object.ts';
import { observeTests } from '../operations/chart-tests.ts';
import { fieldsOfRuns } from '../operations/rules/run-summary.ts';
import { isHealthy, type Facts, type LiveRelease } from '../release/observation.ts';
import { loadDeployed } from './deployed-revision.ts';

const OBJECTS_READ_AT_ONCE = 8;

/** Reads the health, drift and outputs of the objects of a release's last good revision. It changes nothing. */
export async function observeLive(context: ReconcileContext, revision: Revision, facts: Facts): Promise<LiveRelease> {
  const { state, watchContext } = context;
  const { watch, shardId } = watchContext;
  const policy = { ...watch.drift, ignore: [...watch.drift.ignore, ...fieldsOfRuns(facts)] };
  const computed = answerFor(facts.functions?.answers.values, { passSecrets: false })?.values;
  const { deployed, readDesired } = await loadDeployed(context, revision, computed);
  const refs = [...deployed.objects.map(({ ref }) => ref), ...deployed.hooks, ...facts.retained];
  const holdsData = deployed.usesClaims || hasData([], watch, refs);
  const owner = ownerOf({ ...facts, chartName: deployed.chart.name, hasData: holdsData, shardId });
  const objectContext = objectContextOf(context, { revision, owner, policy }, readDesired);
  try {
    const inspect = (object: TrackedObject): Promise<ObjectReport> =>
      inspectObject(object, objectContext)
        .then((report) => withHealthRule(report, watch.health ?? [], objectContext))
        .catch((error: unknown) => unreadReportOf(object, error));
    const inspected = await pMap(deployed.objects, inspect, { concurrency: OBJECTS_READ_AT_ONCE });
    const { reports, hasCapacity } =
      revision.hasExpandedClaims && !deployed.hasCapacity
        ? await withCapacityProblems(inspected, context, objectContext)
        : { reports: inspected, hasCapacity: true };
    const objects = reports.map(({ object }) => object);
    const outputs = await readOutputs(watch.outputs, {
      objects,
      context: objectContext,
      mask: deployed.mask,
      known: state.cache.outputs,
    });
    // The guard has given their owner to the hooks of a revision that was deployed a moment ago.
    const hookOwner = revision.number === state.expectedRevision ? owner : deployed.hookOwner;
    const live = {
      revision,
      deployed: { ...deployed, objects, hasCapacity, hookOwner },
      reports,
      outputs,
      owner,
      policy,
    };
    const isUnderTest = revision.followUps?.includes('test') && isHealthy(live);
    return isUnderTest ? { ...live, tests: await observeTests(context, revision, facts.annotations.retry) } : live;
  } catch (error) {
    // The API server may quote an object in its error, and the caller does not have this revision's mask yet.
    if (error instanceof ApiError) throw new ApiError(error.code, deployed.mask(error.message));
    throw error;
  }
}
