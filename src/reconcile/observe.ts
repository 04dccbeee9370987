import { readAnnotations } from '../api/annotations.ts';
import type { Wait } from '../api/reasons.ts';
import { releaseScopeOf } from '../context/action-input.ts';
import { isCrdTerminating } from '../context/terminating.ts';
import { observeRetained } from '../data/observe-data.ts';
import { readAnswers, withComputedValues } from '../functions/observe-functions.ts';
import { relatedVersionsOf } from '../functions/related.ts';
import { lastGoodOf } from '../helm/history.ts';
import { RecordTooLarge, type RecordStore } from '../helm/records.ts';
import { hasCode } from '../kube/api-error.ts';
import { observeRuns } from '../operations/observe-runs.ts';
import { afterRunOf } from '../operations/rules/after.ts';
import { isMadeFrom } from '../release/desired.ts';
import { resourceNamesOf } from '../release/identity.ts';
import { isHealthy, isInSync, type Facts } from '../release/observation.ts';
import { awaitsAdoption, ownershipOf } from '../release/ownership.ts';
import { isDeleting, type Resource } from '../release/resource.ts';
import { windowStartOf } from '../rollout/window.ts';
import { InvalidValues } from '../values/limits.ts';
import { MissingSource, resolveOwnValues, type OwnValues } from '../values/own-values.ts';
import type { SourceAccess, SourceText } from '../values/sources.ts';
import type { Watch } from '../watches/watch.ts';
import { waitForDependants, waitForDependencies } from './dependencies.ts';
import type { LoopContext } from './loop-context.ts';
import { factsWithCharts, factsWithValues } from './observe-charts.ts';
import { readHistory } from './observe-history.ts';
import { observeLive } from './observe-live.ts';
import { withRecordElsewhere } from './record-elsewhere.ts';
import type { BasicReadings } from './rules/facts.ts';
import { inputsForNewRelease } from './rules/interpret.ts';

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
    const history = await withRecordElsewhere(
      read.history,
      resource,
      releaseScopeOf(context),
      context.services.records,
    );
    const facts = await readFacts(context, { ...basics, history, now: Date.now() });
    return { facts, historyIsStale: read.isCacheStale };
  } catch (error) {
    const facts = factsWithCharts({ ...basics, history: read?.history ?? [], now: Date.now() }, state);
    return { facts, error, isHistoryUnknown: !read };
  }
}

async function readFacts(context: LoopContext, basics: BasicReadings): Promise<Facts> {
  const { state, services, actor, release, subscriber } = context;
  const { resource, history, watchInputs } = basics;
  const { watch } = watchInputs;
  const storedChart = await readStoredChart(basics, services.records);
  const mayKeepData = isDeleting(resource) && watch.dataProtection !== 'off';
  const crdDeletion = mayKeepData && ((await isCrdTerminating(services, context.watchContext.api)) ?? 'unknown');
  const known: BasicReadings = { ...basics, storedChart, crdDeletion };
  const basic = factsWithCharts({ ...known, now: Date.now() }, state);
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
  const answers = await readAnswers(basics, { releaseName: release.name, access, known: state.cache.answers });
  const retained = await observeRetained(context);
  const good = lastGoodOf(history);
  const observed =
    good &&
    (await observeLive(context, good, { ...basic, runs, functions: answers, retained }).catch((error: unknown) =>
      error instanceof RecordTooLarge ? error : Promise.reject(error as Error),
    ));
  const live = observed instanceof RecordTooLarge ? undefined : observed;
  const isSettled = live !== undefined && isHealthy(live) && !afterRunOf({ ...basic, live, runs });

  const current = await factsWithValues({ ...known, isSettled }, state, {
    forNewReleases: good ? undefined : inputsForNewRelease(basic, context.watchContext.rollout.planFor(basic.target)),
    async read(revisionWatch) {
      const functions = answers && {
        ...answers,
        related: await relatedVersionsOf(context, revisionWatch),
        failures: state.functionFailures ?? {},
      };
      const own = await readOwnValues(resource, revisionWatch, access, state.cache.sources);
      return { own: withComputedValues(own, functions), functions };
    },
  });
  // Helm can still read such a record, so an upgrade is the way out.
  if (
    observed instanceof RecordTooLarge &&
    good &&
    (!current.newest.payload || isMadeFrom(good, current.newest.inputs))
  )
    throw observed;

  const window = watch.rollout?.window;
  const windowStart = window && windowStartOf(window, annotations.window, current.now);
  const facts = { ...current, live, retained, runs, windowStart };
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
  return awaitsAdoption(ownership)
    ? (await records.read(lastGoodOf(history) ?? latest)).chart.metadata.name
    : undefined;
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
      names: resourceNamesOf(watch, resource),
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
