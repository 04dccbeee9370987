import { misspeltAnnotations } from '../../api/annotations.ts';
import { Refusal, type Wait } from '../../api/reasons.ts';
import { matchesSelector } from '../../formats/label-selector.ts';
import type { PreviewedRecord } from '../../helm/commands.ts';
import { HelmError } from '../../helm/errors.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import type { ReleaseId } from '../../helm/release-name.ts';
import type { Revision } from '../../helm/revision.ts';
import type { KubeObject } from '../../kube/object.ts';
import { doubtsAboutRelease, releaseDifferencesOf, skippedStepsRefusalOf } from '../../reconcile/check-adoption.ts';
import { needsNoUpgrade } from '../../reconcile/compare-render.ts';
import { readOwnValues } from '../../reconcile/observe.ts';
import { decide } from '../../reconcile/rules/decide.ts';
import { holdsOf } from '../../reconcile/rules/holds.ts';
import { readSpecWarnings } from '../../reconcile/spec-warnings.ts';
import { maskWithChecksums } from '../../redact/diff-redactor.ts';
import type { Mask } from '../../redact/mask.ts';
import { hasOtherPatches, isMadeFrom, type Payload } from '../../release/desired.ts';
import { fieldRefusalOf } from '../../release/field-changes.ts';
import { explainError } from '../../release/helm-errors.ts';
import {
  desiredConfigsOf,
  maskedPaths,
  mayHaveReferences,
  objectsOfRecords,
  secretsOf,
  type SecretScope,
} from '../../release/mask.ts';
import { awaitsAdoption } from '../../release/ownership.ts';
import { isDeleting } from '../../release/resource.ts';
import { changedPaths } from '../../values/changes.ts';
import type { DiffContext, ProposedResource } from './context.ts';
import { effectsOf, type Effects } from './effects.ts';
import { changeNotes, waitNotes } from './notes.ts';
import { observeProposed, type ProposedRelease } from './observe-proposed.ts';
import { referrerNotes } from './referrers.ts';

const MAX_CHANGED_PATHS = 10;

/** What the operator would do to one release. */
export interface Prediction {
  notes: string[];
  change?: ReleaseChange;
  effects?: Effects;
  /** What keeps a change from the release before that change is even checked. */
  holds?: Wait[];
  /** The stop that the release goes to first. What the later upgrades would do is not known. */
  checkedUpTo?: string;
  /** Why a release that needs no upgrade is taken over only after approval. */
  doubts?: string[];
}

export interface ReleaseChange {
  summary: string;
  release: ReleaseId;
  before?: ReleaseRecord;
  after: PreviewedRecord;
  /** Hides the secrets of both revisions. */
  mask: Mask;
}

/**
 * Asks the operator's `decide` what it would do, and renders the result. Throws, with secrets masked, if the operator could
 * not go on or the change cannot be known.
 */
export async function predict(proposed: ProposedResource, context: DiffContext): Promise<Prediction> {
  const { watch, resource, notes } = proposed;
  const noChange = (...more: string[]): Prediction => ({ notes: [...notes, ...more] });
  notes.push(...misspeltAnnotations(resource.metadata.annotations));
  if (!matchesSelector(watch.selector, resource.metadata.labels))
    return noChange("Its labels do not match the watch's selector, so the operator leaves it alone");
  if (isDeleting(resource)) return noChange('It is being deleted');

  const observed = await observeProposed(proposed, context);
  const { observation, good } = observed;
  const { annotations, desired } = observation;
  notes.push(...(await readSpecWarnings(observation, observed.loaded)).map(({ message }) => `Warning: ${message}`));
  // A change that has failed before is still shown, with a note.
  const action = decide({ ...observation, failures: {} });
  const holds = holdsOnChange(observed);
  if (action.type === 'wait') return { ...noChange(...waitNotes(observed, action.wait)), holds };
  if (action.type === 'unlock') {
    const { number, status } = action.revision;
    throw new Error(`Revision ${number} is ${status}. Try again once the operator has cleared it`);
  }

  if (action.type === 'rollback' && annotations.rollbackTo !== undefined) {
    const change = await rollbackChange(action.to, observed, context);
    const effects = await effectsOf(change, observed);
    return { change, effects, notes: [...notes, ...(await referrerNotes(change, context))] };
  }
  // After a failure the operator first rolls back, and then upgrades if the last good revision is not what is desired.
  if (action.type === 'rollback' && (!desired.payload || isMadeFrom(action.to, desired.inputs))) {
    const restored = `The last revision failed, and revision ${action.to.number} is restored`;
    return { ...noChange(restored, ...waitNotes(observed, desired.wait)), holds };
  }
  const change = await deployChange(observed, action.type === 'adopt' ? action.revision : undefined, context);
  if (change.isAdoption) {
    // A user who switches operators should learn of the keys that the watch lacks before the first edit stalls.
    const later = (await effectsOf(change, observed)).keyNotes.map((note) => `At its next upgrade: ${note}`);
    const doubts =
      change.before && awaitsAdoption(observation.ownership)
        ? await doubtsAboutRelease(observation, observed.renderer, { record: change.before, rendered: change.after })
        : [];
    if (doubts.length > 0) notes.push(`It waits for approval, because ${doubts.join(', ')}`);
    return { ...noChange(`Revision ${good?.number} is taken over as it is`, ...later), doubts };
  }
  return {
    change,
    holds,
    effects: await effectsOf(change, observed),
    checkedUpTo: observed.observation.next.path?.stops.length ? desired.inputs?.chartVersion : undefined,
    notes: [...notes, ...changeNotes(observed, change.after), ...(await referrerNotes(change, context))],
  };
}

/** A pause counts only while a change is due. In a halted rollout none is, because the earlier inputs are the desired ones. */
function holdsOnChange({ good, observation }: ProposedRelease): Wait[] {
  const isChangeDue = !good || !isMadeFrom(good, observation.desired.inputs);
  return holdsOf(observation).filter(
    ({ reason, stops }) => (isChangeDue && stops.includes('deploy')) || reason === 'RolloutHalted',
  );
}

async function rollbackChange(
  target: Revision,
  observed: ProposedRelease,
  context: DiffContext,
): Promise<ReleaseChange> {
  const { good = target, release } = observed;
  const [before, after] = await Promise.all([context.records.read(good), context.records.read(target)]);
  const stored = [
    { revision: good, record: before },
    { revision: target, record: after },
  ];
  return {
    summary: `roll back from revision ${good.number} to ${target.number}, and hold there`,
    release,
    before,
    after,
    mask: await diffMaskOf(observed, stored),
  };
}

/** An install or an upgrade. `isAdoption` says that the revision `adopted` would be taken over without it. */
async function deployChange(
  observed: ProposedRelease,
  adopted: Revision | undefined,
  context: DiffContext,
): Promise<ReleaseChange & { isAdoption?: boolean }> {
  const { loaded, release, good, observation, renderer } = observed;
  const payload = observation.desired.payload as Payload;
  const { chart } = payload;
  const before = good && { revision: good, record: await context.records.read(good) };
  const stored = before ? [before] : [];
  const render = (): Promise<PreviewedRecord> =>
    renderer.render().catch(async (error: unknown) => {
      const { message } = explainError(
        error,
        'UpgradeError',
        await diffMaskOf(observed, stored, error instanceof HelmError ? error.lookedUp : []),
      );
      throw new Error(
        `${error instanceof Refusal ? 'The operator would refuse the change' : 'Helm would fail'}: ${message}`,
      );
    });

  const after = await render();
  const isAdoption = awaitsAdoption(observation.ownership)
    ? (await releaseDifferencesOf(observation, renderer, after)).length === 0
    : adopted && before && (await needsNoUpgrade({ revision: adopted, record: before.record }, payload, render));
  const refusal =
    before &&
    !isAdoption &&
    (skippedStepsRefusalOf(observation, before.record) ?? fieldRefusalOf(observation, before.record));
  if (refusal) throw new Error(`The operator would refuse the change: ${refusal}`);
  const change = {
    release,
    before: before?.record,
    after,
    mask: await diffMaskOf(observed, stored, await objectsOfRecords([after])),
  };
  if (!before) return { ...change, summary: `install ${chart.name} ${chart.version}` };
  const scope = { resource: observed.proposed.resource, watch: loaded.watch, values: loaded.values };
  const changed = describeChanges(before, payload, scope);
  return {
    ...change,
    isAdoption,
    summary: `${adopted ? 'take over and ' : ''}upgrade from revision ${before.revision.number}${changed}`,
  };
}

function describeChanges(
  { revision, record }: { revision: Revision; record: ReleaseRecord },
  payload: Payload,
  scope: SecretScope,
): string {
  const { chart, values } = payload;
  const { version } = record.chart.metadata;
  const causes = maskedPaths(changedPaths(record.config ?? {}, values), scope);
  if (hasOtherPatches(revision, record.config ?? {}, payload)) causes.unshift('(patches)');
  if (version !== chart.version) causes.unshift(`chart ${version} to ${chart.version}`);
  else if (revision.inputs && revision.inputs.chart !== chart.digest) causes.unshift("the chart's files");
  const more = causes.length > MAX_CHANGED_PATHS ? ` and ${causes.length - MAX_CHANGED_PATHS} more` : '';
  return causes.length > 0 ? `; changed: ${causes.slice(0, MAX_CHANGED_PATHS).join(', ')}${more}` : '';
}

/** The release's mask, for the proposed values, the stored revisions and the rendered one. */
async function diffMaskOf(
  { proposed, loaded, actor, release, observation }: ProposedRelease,
  stored: { revision: Revision; record: ReleaseRecord }[],
  further: KubeObject[] = [],
): Promise<Mask> {
  const scope = { resource: proposed.live ?? proposed.resource, watch: loaded.watch, values: loaded.values };
  const access = { client: actor.client, namespace: release.namespace };
  const own =
    mayHaveReferences(scope) && stored.length > 0
      ? await readOwnValues(scope.resource, scope.watch, access)
      : undefined;
  const configs = stored.map(({ revision, record }) => ({
    values: record.config ?? {},
    // If the sources still hold what the revision was made from, they say exactly which texts came from them.
    resolved: own && 'digest' in own && own.digest === revision.inputs?.spec ? own.resolved : undefined,
  }));
  const objects = [...(await objectsOfRecords(stored.map(({ record }) => record))), ...further];
  return maskWithChecksums(
    await secretsOf({ ...scope, configs: [...desiredConfigsOf(observation), ...configs], objects }),
  );
}
