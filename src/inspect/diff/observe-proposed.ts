import type { Wait } from '../../api/reasons.ts';
import { Renderer, type RenderTools } from '../../context/renderer.ts';
import { isJsonObject } from '../../formats/json.ts';
import { readAnswers, withComputedValues } from '../../functions/observe-functions.ts';
import { ownerNameOf } from '../../guard/owner.ts';
import { lastGoodOf } from '../../helm/history.ts';
import type { ReleaseId } from '../../helm/release-name.ts';
import type { Revision } from '../../helm/revision.ts';
import { ignoring } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { keyOf } from '../../kube/object.ts';
import { factsWithValues, observationOf } from '../../reconcile/observe-charts.ts';
import { readOwnValues, readStoredChart } from '../../reconcile/observe.ts';
import { withRecordElsewhere } from '../../reconcile/record-elsewhere.ts';
import { participationOf } from '../../reconcile/rules/rollout-facts.ts';
import { actorOf, releaseOf, type Actor } from '../../release/identity.ts';
import type { Observation, RevisionReading } from '../../release/observation.ts';
import { FINALIZER } from '../../release/resource.ts';
import { initialState } from '../../release/state.ts';
import type { RolloutPlan } from '../../rollout/gate.ts';
import { MissingSource, type OwnValues } from '../../values/own-values.ts';
import { replaceReferences } from '../../values/references.ts';
import type { SourceAccess } from '../../values/sources.ts';
import type { Watch } from '../../watches/watch.ts';
import type { DiffContext, ProposedResource } from './context.ts';
import { haltedPlanOf } from './halt.ts';
import type { LoadedWatch } from './project.ts';

/** Long and mixed, so that a chart's schema is likely to accept it as a password. */
const PLACEHOLDER = 'Placeholder-for-a-reference-0';

/** A proposed resource's release, and what the operator would observe of it. */
export interface ProposedRelease {
  proposed: ProposedResource;
  loaded: LoadedWatch;
  release: ReleaseId;
  actor: Actor;
  /** The last good revision. */
  good?: Revision;
  observation: Observation;
  renderer: Renderer;
}

/**
 * Reads what the operator would read, and interprets it with the operator's own code. Health and `depends-on` are not
 * read, because they decide when a change is made but not what it is. For the same reason, a release counts as admitted
 * to a staged rollout unless that has halted.
 */
export async function observeProposed(proposed: ProposedResource, context: DiffContext): Promise<ProposedRelease> {
  const { watch } = proposed;
  // Without the finalizer, the operator's next action would always be to add it.
  const resource = { ...proposed.resource, metadata: { ...proposed.resource.metadata, finalizers: [FINALIZER] } };
  const loaded = await context.project.load(watch);
  const release = releaseOf(watch, resource);
  const actor = await actorFor(proposed, release, context.client);
  const scope = { client: actor.client, discovery: context.discovery, release, owner: ownerNameOf(resource) };
  const history = await withRecordElsewhere(await context.records.history(release), resource, scope, context.records);
  const storage = history[0]?.namespace ?? release.namespace;
  if (storage !== release.namespace) proposed.notes.push(`Its record is copied from the namespace ${storage}`);
  const good = lastGoodOf(history);
  const access = { client: withProposedSources(actor.client, context.sources), namespace: release.namespace };
  const functions = await readAnswers({ watchInputs: loaded, history }, { releaseName: release.name, access });
  const read = async (revisionWatch: Watch): Promise<RevisionReading> => ({
    own: withComputedValues(
      await readProposedValues({ ...proposed, watch: revisionWatch }, access, { isNew: !good }),
      functions,
    ),
  });
  if (watch.functions?.values)
    proposed.notes.push(
      `The values function is not called here, so ${functions?.answers.values ? 'its last answer is used' : 'its values are missing'}`,
    );
  const admitted = { admitted: [keyOf(resource.metadata)], haltedBy: [], blockedBy: [], isProven: true };
  const plan: RolloutPlan = (await haltedPlanOf(loaded, release.namespace, context)) ?? admitted;

  // A change that is held is still shown.
  const state = { ...initialState(resource), pendingApproval: undefined };
  const basics = { watchInputs: loaded, operatorId: '', resource, history };
  const storedChart = await readStoredChart(basics, context.records);
  for (;;) {
    const facts = await factsWithValues({ ...basics, storedChart, now: Date.now() }, state, {
      forNewReleases: plan.inputsForNewReleases,
      read,
    });
    const observation = observationOf(facts, state, {
      participation: participationOf(facts, state),
      plan,
      charts: loaded.charts,
    });
    if (observation.desired.wait?.provisional) {
      await context.project.nextChart();
      continue;
    }
    const run: RenderTools['run'] = (access, helm) => helm({ release, access, signal: context.signal });
    const renderer = new Renderer(observation, scope, { ...loaded, services: context, run });
    return { proposed, loaded, release, actor, good, observation, renderer };
  }
}

/** A user who may not impersonate the watch's service account gets the diff with their own rights, and is told so. */
async function actorFor({ watch, notes }: ProposedResource, release: ReleaseId, client: KubeClient): Promise<Actor> {
  const actor = actorOf(watch, release, client);
  if (!actor.user || (await actor.client.get('/version').catch(ignoring(403)))) return actor;
  notes.push(`You may not act as the service account ${watch.serviceAccountName}, so your own rights were used`);
  return { client };
}

/** Answers with a Secret or ConfigMap from the user's files. The live one is still requested, to check the permission. */
function withProposedSources(client: KubeClient, sources: DiffContext['sources']): KubeClient {
  return { get: (path: string) => client.get(path).then((live) => sources.get(path) ?? live) } as KubeClient;
}

/** A new release often refers to a Secret that another new release will create, so its references get placeholders. */
async function readProposedValues(
  { resource, watch, notes }: ProposedResource,
  access: SourceAccess,
  { isNew }: { isNew: boolean },
): Promise<OwnValues | Wait> {
  const own = await readOwnValues(resource, watch, access);
  if (!('reason' in own)) return own;
  const { reason, cause } = own;
  if (reason === 'InvalidValues') return { reason, message: cause.message };
  if (!(cause instanceof MissingSource))
    return { reason, message: `A source of values cannot be read: ${cause.message}` };

  const wait = { reason, message: `The operator would wait for a source of values: ${cause.message}` };
  if (!isNew || !isJsonObject(resource.spec)) return wait;
  const spec = replaceReferences(resource.spec, watch.secretRefs, () => PLACEHOLDER);
  const assumed = await readOwnValues({ ...resource, spec }, watch, access);
  if ('reason' in assumed) return wait;
  const note = `${wait.message}. Its references have placeholders here`;
  if (!notes.includes(note)) notes.push(note);
  return { ...assumed, resolved: [...assumed.resolved, PLACEHOLDER] };
}
