import { Refusal } from '../../api/reasons.ts';
import { releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult } from '../../context/diagnose.ts';
import { refreshGeneratedValues } from '../../data/generate-values.ts';
import { deleteAllButData, findObjectsInStatus } from '../../data/leftovers.ts';
import type { Revision } from '../../helm/revision.ts';
import { findLive, inventoryOf, type LiveEntry } from '../../objects/live.ts';
import { describe, loadManifest, type ManifestObject } from '../../objects/manifest.ts';
import { withEarlierEvents, type ActionResult, type ResourceEvent } from '../../release/action.ts';
import { adoptsObjects } from '../../release/observation.ts';
import { findEarlierObjects } from '../check-adoption.ts';
import { fluxNamespaceOf } from '../record-elsewhere.ts';
import { helmCreatesCrds } from './crds.ts';
import { deploy, type DeployOptions } from './deploy.ts';

const RECORD_LOST: ResourceEvent = {
  type: 'Warning',
  reason: 'RecordLost',
  message: 'The release record is lost and is being rebuilt',
  once: true,
};

const OBJECTS_ADOPTED: ResourceEvent = {
  type: 'Normal',
  reason: 'Adopted',
  message: 'Took over objects that had no release record',
};

/** Runs `helm install` for a release that has no good revision. */
export async function install(input: ActionInput): Promise<ActionResult> {
  const { context, observation } = input;
  const scope = releaseScopeOf(context);
  const inStatus = await findObjectsInStatus(input);
  if (inStatus.length > 0) return withEarlierEvents([RECORD_LOST], await runInstall(input, { before: inStatus }));
  const adopts = adoptsObjects(observation);
  try {
    if (adopts && (await refreshGeneratedValues(input))) return {};
  } catch (error) {
    return failureResult(await diagnose(input, error, 'InstallError'));
  }

  // Only helm's record tells which objects to look for. If they exist, helm is stopped there, and run again without hooks.
  let before: ManifestObject[] = [];
  const result = await runInstall(input, {
    before,
    cleanUp: (failed) => removeFailedInstall(input, failed),
    async checkExisting({ manifest }, lookedUp) {
      if (!lookedUp.some(({ metadata }) => adopts || fluxNamespaceOf(metadata))) return;
      const found = await findEarlierObjects(await loadManifest(manifest, scope), observation, scope);
      if (adopts) before = found;
      if (before.length > 0) throw new Refusal('Objects of the release exist already');
      const ofFlux = found.find(({ object }) => fluxNamespaceOf(object.metadata));
      if (!ofFlux) return;
      throw new Refusal(
        `${describe(ofFlux.ref)} was installed by Flux. Set the annotation chartwright.io/adopt: "true" to take its release over, or give this resource another name`,
        'ReleaseConflict',
      );
    },
  });
  if (before.length === 0) return result;
  const adopted = await runInstall(input, { before, isAdoption: true });
  return withEarlierEvents(adopted.deployedRevision ? [OBJECTS_ADOPTED] : [], adopted);
}

function runInstall(
  input: ActionInput,
  options: Pick<DeployOptions, 'before' | 'cleanUp' | 'checkExisting' | 'isAdoption'>,
): Promise<ActionResult> {
  const { context, observation } = input;
  const { history, annotations, watch } = observation;
  const { description, hooks } = annotations.verbs.install;
  // If the application is already running, its install hooks must not run a second time.
  const runsHooks = hooks && options.before.length === 0;
  return deploy(input, {
    ...options,
    verb: 'install',
    runsHooks,
    run: (given) =>
      context.services.helm.install({
        ...given,
        description,
        hooks: runsHooks,
        replace: history.length > 0,
        skipCrds: !helmCreatesCrds(watch),
      }),
  });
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
