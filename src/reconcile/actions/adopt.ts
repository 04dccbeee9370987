import { releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult } from '../../context/diagnose.ts';
import { Renderer } from '../../context/renderer.ts';
import { approvalHold, pendingApprovalOf } from '../../data/approval.ts';
import { lastGoodOf } from '../../helm/history.ts';
import { deployLabels, type Revision } from '../../helm/revision.ts';
import { loadManifest } from '../../objects/manifest.ts';
import type { ActionResult } from '../../release/action.ts';
import type { Payload } from '../../release/desired.ts';
import { isAskedFor } from '../../release/ownership.ts';
import { refuseSkippedSteps, releaseDifferencesOf } from '../check-adoption.ts';
import { checkChange } from '../check-change.ts';
import { needsNoUpgrade } from '../compare-render.ts';
import type { RecordElsewhere } from '../record-elsewhere.ts';

/**
 * Takes over a release that Operator SDK or a person installed, by putting our labels on its latest record. If it already
 * is what we would deploy, the labels get our digests and no upgrade follows. Otherwise they get none, and one does.
 */
export async function adopt(input: ActionInput, { revision }: { revision: Revision }): Promise<ActionResult> {
  const { context, observation } = input;
  const { services, author } = context;
  const record = await services.records.read(revision);
  const renderer = Renderer.of(input);
  let matches: boolean;
  try {
    refuseSkippedSteps(observation, record);
    if (isAskedFor(observation.ownership)) {
      const rendered = await renderer.render();
      matches = (await releaseDifferencesOf(observation, renderer, rendered)).length === 0;
      if (!matches) {
        // One token approves the upgrade that follows too, so all that holds that upgrade has to be named now.
        const good = lastGoodOf(observation.history);
        const verb = good ? 'upgrade' : 'install';
        const before = await loadManifest(
          good && (await services.records.read(good)).manifest,
          releaseScopeOf(context),
        );
        const request = {
          verb,
          before,
          record: rendered,
          runsHooks: observation.annotations.verbs[verb].hooks,
        } as const;
        const { hold, pendingApproval, plan } = await checkChange(observation, renderer, request);
        if (hold) return { pendingApproval };
        for (const effect of plan) if (effect.type === 'refuse') throw effect.error;
      }
    } else {
      const payload = observation.desired.payload as Payload;
      matches = await needsNoUpgrade({ revision, record }, payload, () => renderer.render());
    }
  } catch (error) {
    return failureResult(await diagnose(input, error, 'UpgradeError'));
  }
  const inputs = matches ? observation.desired.inputs : undefined;
  await services.records.relabel(revision, deployLabels(author, { number: revision.number, inputs }));
  const message = `Took over revision ${revision.number}, which ${matches ? 'matches' : 'differs from'} the spec and chart`;
  return { outcome: 'success', events: [{ type: 'Normal', reason: 'Adopted', message }] };
}

/** Brings a record into the release's namespace, from where it is adopted like any other. The original stays. */
export async function copyRecord(
  { context, observation }: ActionInput,
  { revision, isConfirmed }: RecordElsewhere,
): Promise<ActionResult> {
  const { namespace, number } = revision;
  const pendingApproval = { ...pendingApprovalOf(observation, []), recordNamespace: namespace };
  const isNamed = observation.pendingApproval?.recordNamespace === namespace;
  if (!isConfirmed && (!isNamed || approvalHold({ ...observation, pendingApproval }))) return { pendingApproval };
  await context.services.records.copy(revision, context.release.namespace);
  const message = `Copied the record of revision ${number} from the namespace ${namespace}`;
  return { events: [{ type: 'Normal', reason: 'RecordCopied', message }] };
}
