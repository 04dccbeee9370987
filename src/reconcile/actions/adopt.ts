import type { ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult } from '../../context/diagnose.ts';
import { Renderer } from '../../context/renderer.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import { deployLabels, type Revision } from '../../helm/revision.ts';
import type { ActionResult } from '../../release/action.ts';
import type { Payload } from '../../release/desired.ts';
import { needsNoUpgrade } from '../compare-render.ts';

/**
 * Takes over a release that Operator SDK or a person installed, by putting our labels on its latest record. If it already
 * is what we would deploy, the labels get our digests and no upgrade follows. Otherwise they get none, and one does.
 */
export async function adopt(input: ActionInput, { revision }: { revision: Revision }): Promise<ActionResult> {
  const { context, observation } = input;
  const { services, author } = context;
  const payload = observation.desired.payload as Payload;
  const record = await services.records.read(revision);
  const render = (): Promise<ReleaseRecord> => Renderer.of(input).render();
  let matches: boolean;
  try {
    matches = await needsNoUpgrade({ revision, record }, payload, render);
  } catch (error) {
    return failureResult(await diagnose(input, error, 'UpgradeError'));
  }
  const inputs = matches ? observation.desired.inputs : undefined;
  await services.records.relabel(revision, deployLabels(author, { number: revision.number, inputs }));
  const message = `Took over revision ${revision.number}, which ${matches ? 'matches' : 'differs from'} the spec and chart`;
  return { outcome: 'success', events: [{ type: 'Normal', reason: 'Adopted', message }] };
}
