import { Refusal } from '../../api/reasons.ts';
import type { PendingApproval } from '../../api/status.ts';
import type { ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult } from '../../context/diagnose.ts';
import { Renderer } from '../../context/renderer.ts';
import { approvalHold, pendingApprovalOf } from '../../data/approval.ts';
import { refreshGeneratedValues } from '../../data/generate-values.ts';
import { lastGoodOf } from '../../helm/history.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import { deployLabels, type Revision } from '../../helm/revision.ts';
import { loadManifest } from '../../objects/manifest.ts';
import type { ActionResult } from '../../release/action.ts';
import type { Payload } from '../../release/desired.ts';
import { awaitsAdoption } from '../../release/ownership.ts';
import { doubtsAboutRelease, releaseDifferencesOf, skippedStepsRefusalOf } from '../check-adoption.ts';
import { checkChange } from '../check-change.ts';
import { needsNoUpgrade } from '../compare-render.ts';

/**
 * Takes over a release that Operator SDK or a person installed, by putting our labels on its latest record. If it already
 * is what we would deploy, the labels get our digests and no upgrade follows. Otherwise they get none, and one does. A
 * record in another namespace stays there, and its copy gets the labels.
 */
export async function adopt(input: ActionInput, { revision }: { revision: Revision }): Promise<ActionResult> {
  const { context, observation } = input;
  const { services, author, release } = context;
  // After a failed upgrade, the last good revision tells which version the release runs.
  const record = await services.records.read(lastGoodOf(observation.history) ?? revision);
  const isByAnnotation = awaitsAdoption(observation.ownership);
  const render = (): Promise<ReleaseRecord> => Renderer.of(input).render();
  let matches: boolean;
  try {
    const refusal = skippedStepsRefusalOf(observation, record);
    if (refusal) throw new Refusal(refusal);
    if (isByAnnotation && (await refreshGeneratedValues(input))) return {};
    const checked = isByAnnotation && (await checkAdoption(input, record, await render()));
    if (checked && checked.pendingApproval) return { pendingApproval: checked.pendingApproval };
    const payload = observation.desired.payload as Payload;
    matches = checked ? checked.matches : await needsNoUpgrade({ revision, record }, payload, render);
  } catch (error) {
    return failureResult(await diagnose(input, error, 'UpgradeError'));
  }
  const inputs = matches ? observation.desired.inputs : undefined;
  const labels = deployLabels(author, { number: revision.number, inputs, isAdopting: isByAnnotation && !matches });
  const isElsewhere = revision.namespace !== release.namespace;
  if (isElsewhere) await services.records.copy(revision, release.namespace, labels);
  else await services.records.relabel(revision, labels);
  const from = isElsewhere ? ` from the namespace ${revision.namespace}` : '';
  const message = `Took over revision ${revision.number}${from}, which ${matches ? 'matches' : 'differs from'} the spec and chart`;
  return { outcome: 'success', events: [{ type: 'Normal', reason: 'Adopted', message }] };
}

/** `pendingApproval` is set if it has to wait. Its token approves the upgrade that follows too, so that is checked now. */
async function checkAdoption(
  input: ActionInput,
  stored: ReleaseRecord,
  rendered: ReleaseRecord,
): Promise<{ matches: boolean; pendingApproval?: PendingApproval }> {
  const { observation } = input;
  const renderer = Renderer.of(input);
  if ((await releaseDifferencesOf(observation, renderer, rendered)).length === 0) {
    const differences = await doubtsAboutRelease(observation, renderer, { record: stored, rendered });
    const pendingApproval = pendingApprovalOf(observation, [], { differences });
    return { matches: true, ...(approvalHold({ ...observation, pendingApproval }) && { pendingApproval }) };
  }
  const good = lastGoodOf(observation.history);
  const verb = good ? 'upgrade' : 'install';
  const before = await loadManifest(good && stored.manifest, renderer.scope);
  const runsHooks = observation.annotations.verbs[verb].hooks;
  const { hold, pendingApproval, plan } = await checkChange(observation, renderer, {
    verb,
    before,
    record: rendered,
    runsHooks,
  });
  if (hold) return { matches: false, pendingApproval };
  for (const effect of plan) if (effect.type === 'refuse') throw effect.error;
  return { matches: false };
}
