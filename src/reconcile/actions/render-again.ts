import type { ActionInput } from '../../context/action-input.ts';
import { diagnose } from '../../context/diagnose.ts';
import { Renderer } from '../../context/renderer.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import { outdatedLabels } from '../../helm/revision.ts';
import type { ActionResult } from '../../release/action.ts';
import type { Payload } from '../../release/desired.ts';
import type { LiveRelease } from '../../release/observation.ts';
import { needsNoUpgrade } from '../compare-render.ts';

/**
 * For the `retry` annotation on a release that is up to date. Its chart may ask which APIs the cluster has, or look objects
 * up, and so render something else by now. Then the record is marked as outdated, and an ordinary upgrade follows.
 */
export async function renderAgain(input: ActionInput, { live }: { live: LiveRelease }): Promise<ActionResult> {
  const { services } = input.context;
  const { revision, reports } = live;
  const payload = input.observation.desired.payload as Payload;
  const render = (): Promise<ReleaseRecord> => Renderer.of(input).render();
  const record = await services.records.read(revision);
  const isCurrent =
    // An upgrade creates a Job that has failed and expired again.
    !reports.some(({ object, isDeleted }) => isDeleted && object.jobFailure) &&
    (await needsNoUpgrade({ revision, record }, payload, render).catch(async (error: unknown) => {
      const { cause, message } = await diagnose(input, error, 'UpgradeError');
      if (cause === 'outside') throw new Error(message);
      // The upgrade fails in the same way, and status then shows it.
      return false;
    }));
  if (!isCurrent) await services.records.relabel(revision, outdatedLabels(true));
  const message = `The chart renders ${isCurrent ? 'the same as' : 'something other than'} revision ${revision.number}`;
  return { events: [{ type: 'Normal', reason: 'RenderedAgain', message }] };
}
