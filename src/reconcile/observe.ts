import { readAnnotations } from '../api/annotations.ts';
import type { Wait } from '../api/reasons.ts';
import type { ReconcileContext } from '../context/context.ts';
import { isCrdTerminating } from '../context/terminating.ts';
import { observeRetained } from '../data/observe-data.ts';
import { observeFunctions, withComputedValues } from '../functions/observe-functions.ts';
import { lastGoodOf } from '../helm/history.ts';
import { RecordTooLarge, type RecordStore } from '../helm/records.ts';
import { hasCode } from '../kube/api-error.ts';
import { observeRuns } from '../operations/observe-runs.ts';
import { isMadeFrom } from '../release/desired.ts';
import { releaseOf } from '../release/identity.ts';
import { isInSync, type Facts } from '../release/observation.ts';
import { ownershipOf } from '../release/ownership.ts';
import { isDeleting, type Resource } from '../release/resource.ts';
import { windowStartOf } from '../rollout/window.ts';
import { InvalidValues } from '../values/limits.ts';
import { MissingSource, resolveOwnValues, type OwnValues } from '../values/own-values.ts';
import type { SourceAccess, SourceText } from '../values/sources.ts';
import type { Watch } from '../watches/watch.ts';
import { waitForDependants, waitForDependencies } from './dependencies.ts';
import type { LoopContext } from './loop-context.ts';
import { factsWithCharts } from './observe-charts.ts';
import { readHistory } from './observe-history.ts';
import { observeLive } from './observe-live.ts';
import type { BasicReadings } from './rules/facts.ts';

/** What was read about a resource. After an error, the facts hold only what could be worked out without the failed read. */
type Reading = { facts: Facts; historyIsStale: boolean } | { facts: Facts; error: unknown; isHistoryUnknown: boolean };

/**
 * Reads all that a decision needs: the release records, the resource's values, the release's objects, and the resources
 * that it depends on. It changes nothing. While the cluster is unchanged, it reads only informer caches.
 */
export async function observe(context: LoopContext): Promise<Reading> {
  const { resource, state, watchContext } = context;
  const basics = { watchInputs: watchContext, operatorId: watchContext.operatorId, resource };
  let read: Awaited<ReturnType<typeof readHistory>> | undefined;
  try {
    await watchContext.store.load();
    read = await readHistory(context);
    const facts = await readFacts(context, { ...basics, history: read.history, now: Date.now() });
    return { facts, historyIsStale: read.isCacheStale };
  } catch (error) {
    const facts = factsWithCharts({ ...basics, history: read?.history ?? [], now: Date.now() }, state);
    return { facts, error, isHistoryUnknown: !read };
  }
}

async function readFacts(context: ReconcileContext, basics: BasicReadings): Promise<Facts> {
  const { state, services, actor, release, subscriber } = context;
  const { resource, history, watchInputs } = basics;
  const { watch } = watchInputs;
  const storedChart = await readStoredChart(basics, services.records);
  const mayKeepData = isDeleting(resource) && watch.dataProtection !== 'off';
  const crdDeletion = mayKeepData && ((await isCrdTerminating(services, context.watchContext.api)) ?? 'unknown');
  const factsWith = (own?: OwnValues | Wait): Facts =>
    factsWithCharts({ ...basics, storedChart, crdDeletion, own, now: Date.now() }, state);
  const basic = factsWith();
  const { annotations, ownership } = basic;
  const runs = await observeRuns(context);
  if (isDeleting(resource))
    return { ...basic, runs, dependencyWait: await waitForDependants(context, annotations.dependsOn, basic.now) };
  if (ownership.type === 'conflict') return basic;

  const access = {
    client: actor.client,
    namespace: release.namespace,
    watching: { pool: services.caches.sources, subscriber },
  };
  const functions = await observeFunctions(context, basics, access);
  const own = withComputedValues(await readOwnValues(resource, watch, access, state.cache.sources), functions);
  const retained = await observeRetained(context);
  const good = lastGoodOf(history);
  const live =
    good &&
    (await observeLive(context, good, { ...basic, runs, functions, retained }).catch((error: unknown) => {
      // Helm can still read such a record, so an upgrade is the way out.
      const { newest } = factsWith(own);
      if (error instanceof RecordTooLarge && newest.payload && !isMadeFrom(good, newest.inputs)) return undefined;
      throw error;
    }));
  const current = factsWith(own);
  const window = watch.rollout?.window;
  const windowStart = window && windowStartOf(window, annotations.window, current.now);
  const facts = { ...current, live, retained, runs, functions, windowStart };
  // Dependencies delay only an install or an upgrade, so they are not read for a release that is up to date.
  if (isInSync({ history, desired: facts.newest })) return facts;
  return { ...facts, dependencyWait: await waitForDependencies(context, annotations.dependsOn) };
}

/** The name of the release's chart, if the `adopt` annotation asks for a release that somebody else installed. */
export async function readStoredChart(
  { resource, history, watchInputs }: Pick<BasicReadings, 'resource' | 'history' | 'watchInputs'>,
  records: RecordStore,
): Promise<string | undefined> {
  const { adopt } = readAnnotations(resource.metadata.annotations);
  const latest = history.at(-1);
  if (!latest || !adopt) return undefined;
  const ownership = ownershipOf(history, watchInputs.watch, resource, { adopt });
  const isAsked = ownership.type === 'adoptable' && ownership.byAnnotation;
  return isAsked ? (await records.read(lastGoodOf(history) ?? latest)).chart.metadata.name : undefined;
}

/** The resource's own values with their references resolved, or the reason why the release has to wait for them. */
export async function readOwnValues(
  resource: Resource,
  watch: Watch,
  access: SourceAccess,
  known?: Map<string, SourceText>,
): Promise<OwnValues | (Wait & { cause: Error })> {
  try {
    return await resolveOwnValues({
      spec: resource.spec,
      documents: readAnnotations(resource.metadata.annotations).valuesFrom,
      watch,
      releaseName: releaseOf(watch, resource).name,
      access,
      known,
    });
  } catch (error) {
    const cause = error as Error;
    if (error instanceof InvalidValues) {
      return { reason: 'InvalidValues', message: `${cause.message}. Correct it to go on`, stalled: true, cause };
    }
    if (!(error instanceof MissingSource) && !hasCode(error, 403)) throw error;
    return { reason: 'SourceMissing', message: `Waiting for a source of values: ${cause.message}`, cause };
  }
}
