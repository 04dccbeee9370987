import { Refusal } from '../../api/reasons.ts';
import { LOST_TEMPLATES } from '../../charts/local-source.ts';
import { releaseScopeOf, secretScopeOf, type ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult, maskFor } from '../../context/diagnose.ts';
import { timestamp } from '../../formats/timestamp.ts';
import { lastGoodOf, nextRevisionNumber } from '../../helm/history.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import type { Revision } from '../../helm/revision.ts';
import { loadManifest } from '../../objects/manifest.ts';
import type { ActionResult } from '../../release/action.ts';
import { fieldRefusalOf } from '../../release/field-changes.ts';
import { changesOf, maskedChange, specManagerOf } from '../../release/last-change.ts';
import type { Observation } from '../../release/observation.ts';
import { skippedStepsRefusalOf } from '../check-adoption.ts';
import { healthCheckFor } from '../rules/health-check.ts';
import { deploy } from './deploy.ts';
import { replaceRemovedApis } from './removed-apis.ts';

/** Runs `helm upgrade`, and notes which values it changes for the event and for `status.history`. */
export async function upgrade(input: ActionInput): Promise<ActionResult> {
  const { context, observation } = input;
  const { history, annotations } = observation;
  const good = lastGoodOf(history) as Revision;
  // A record that is too large to read must not block the upgrade that is the way out of it.
  const record = await context.services.records.readIfPossible(good);
  const refusal = record && refusalOf(observation, record);
  if (refusal) return failureResult(await diagnose(input, new Refusal(refusal), 'UpgradeError'));
  const before = await loadManifest(record?.manifest, releaseScopeOf(context));
  const changes = changesOf({ revision: good, record }, observation, secretScopeOf(input));
  const changed = changes.map(({ path }) => path);
  const result = await deploy(input, {
    verb: 'upgrade',
    before,
    goodRecord: record,
    runsHooks: annotations.verbs.upgrade.hooks,
    healthCheck: healthCheckFor(observation),
    changed,
    run: (options) => context.services.helm.upgrade({ ...options, ...annotations.verbs.upgrade }),
  });
  // With no failure in the result, the upgrade is tried again at once.
  const replaced =
    result.failure?.reason === 'RemovedApi' && record && (await replaceRemovedApis(context, good, record));
  if (replaced) return replaced;
  const revision = nextRevisionNumber(history);
  const noted = { ...result, changes: { revision, paths: changed } };
  const lastChange = { revision, time: timestamp(observation.now), manager: specManagerOf(observation, good), changes };
  if (result.deployedRevision) return { ...noted, lastChange };
  if (!result.failure?.revision) return noted;
  // Status has only the mask of the revision that runs.
  const mask = await maskFor(input, [(await context.services.records.history(context.release)).at(-1)]);
  return { ...noted, lastChange: maskedChange(lastChange, mask) };
}

/** Why the upgrade from this record is refused before the chart is even rendered. */
function refusalOf(observation: Observation, record: ReleaseRecord): string | undefined {
  const { watch, desired } = observation;
  // A running operator does not even load such a chart. One that has just started has only the record to compare with.
  const hasLostTemplates =
    'path' in watch.source && !desired.payload?.chart.hasTemplates && record.chart.templates?.length;
  if (hasLostTemplates) return `The chart cannot be used: ${LOST_TEMPLATES}`;
  return skippedStepsRefusalOf(observation, record) ?? fieldRefusalOf(observation, record);
}
