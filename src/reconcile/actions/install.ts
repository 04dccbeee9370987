import { releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import { deleteAllButData, findObjectsInStatus } from '../../data/leftovers.ts';
import type { Revision } from '../../helm/revision.ts';
import { findLive, inventoryOf, type LiveEntry } from '../../objects/live.ts';
import { withEarlierEvents, type ActionResult, type ResourceEvent } from '../../release/action.ts';
import { helmCreatesCrds } from './crds.ts';
import { deploy } from './deploy.ts';

const RECORD_LOST: ResourceEvent = {
  type: 'Warning',
  reason: 'RecordLost',
  message: 'The release record is lost and is being rebuilt',
  once: true,
};

/** Runs `helm install` for a release that has no good revision. */
export async function install(input: ActionInput): Promise<ActionResult> {
  const { context, observation } = input;
  const { history, annotations, watch } = observation;
  const { description, hooks } = annotations.verbs.install;
  const before = await findObjectsInStatus(input);
  const isRebuild = before.length > 0;
  // The application is already running, so its install hooks must not run a second time.
  const runsHooks = hooks && !isRebuild;
  const result = await deploy(input, {
    verb: 'install',
    before,
    runsHooks,
    run: (options) =>
      context.services.helm.install({
        ...options,
        description,
        hooks: runsHooks,
        replace: history.length > 0,
        skipCrds: !helmCreatesCrds(watch),
      }),
    cleanUp: (failed) => removeFailedInstall(input, failed),
  });
  return withEarlierEvents(isRebuild ? [RECORD_LOST] : [], result);
}

/**
 * Deletes the objects and the record of a failed first install, so that the next try starts clean. Nothing is deleted if
 * there is any sign that the objects existed before. The objects of hooks stay, because their logs explain the failure.
 */
async function removeFailedInstall(input: ActionInput, failed: Revision): Promise<ActionResult | void> {
  const { context, observation } = input;
  if (observation.status.deployedRelease || observation.history.length > 0) return;
  const { records } = context.services;
  const scope = releaseScopeOf(context);
  const inventory = await inventoryOf(await records.read(failed), scope);
  const objects = inventory.filter(({ hook }) => !hook);
  const existedBefore = ({ live }: LiveEntry): boolean =>
    Date.parse(live.metadata.creationTimestamp ?? '') < failed.createdAt;
  const existing = await findLive(objects, scope);
  if (existing.some(existedBefore)) return { inventory };
  const result = await deleteAllButData(input, existing);
  await records.delete(failed);
  return { ...result, inventory };
}
