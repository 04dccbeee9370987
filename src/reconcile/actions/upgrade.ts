import { Refusal } from '../../api/reasons.ts';
import { LOST_TEMPLATES } from '../../charts/local-source.ts';
import { releaseScopeOf, type ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult } from '../../context/diagnose.ts';
import { mayLoseData } from '../../data/check-data.ts';
import { lastGoodOf, nextRevisionNumber } from '../../helm/history.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import type { Revision } from '../../helm/revision.ts';
import { loadManifest } from '../../objects/manifest.ts';
import type { ActionResult } from '../../release/action.ts';
import { hasOtherPatches, type Payload } from '../../release/desired.ts';
import { fieldRefusalOf } from '../../release/field-changes.ts';
import { maskedPaths } from '../../release/mask.ts';
import type { Observation } from '../../release/observation.ts';
import { changedPaths } from '../../values/changes.ts';
import { healthCheckFor } from '../rules/health-check.ts';
import { deploy } from './deploy.ts';
import { replaceRemovedApis } from './removed-apis.ts';

const MAX_CHANGED_PATHS = 20;

/** Runs `helm upgrade`, and notes which values it changes for the event and for `status.history`. */
export async function upgrade(input: ActionInput): Promise<ActionResult> {
  const { context, observation } = input;
  const { watch, history, annotations, live } = observation;
  const good = lastGoodOf(history) as Revision;
  // A record that is too large to read must not block the upgrade that is the way out of it.
  const record = await context.services.records.readIfPossible(good);
  const refusal = record && refusalOf(observation, record);
  if (refusal) return failureResult(await diagnose(input, new Refusal(refusal), 'UpgradeError'));
  const scope = releaseScopeOf(context);
  const before = live && !mayLoseData(live, watch) ? [] : await loadManifest(record?.manifest, scope);
  const changed = changesOf(input, good, record);
  const result = await deploy(input, {
    verb: 'upgrade',
    before,
    runsHooks: annotations.verbs.upgrade.hooks,
    healthCheck: healthCheckFor(observation),
    changed,
    run: (options) => context.services.helm.upgrade({ ...options, ...annotations.verbs.upgrade }),
  });
  // With no failure in the result, the upgrade is tried again at once.
  const replaced =
    result.failure?.reason === 'RemovedApi' && record && (await replaceRemovedApis(context, good, record));
  return replaced || { ...result, changes: { revision: nextRevisionNumber(history), paths: changed } };
}

/** Why the upgrade from this record is refused before the chart is even rendered. */
function refusalOf(observation: Observation, record: ReleaseRecord): string | undefined {
  const { watch, desired } = observation;
  // A running operator does not even load such a chart. One that has just started has only the record to compare with.
  const hasLostTemplates =
    'path' in watch.source && !desired.payload?.chart.hasTemplates && record.chart.templates?.length;
  return hasLostTemplates ? `The chart cannot be used: ${LOST_TEMPLATES}` : fieldRefusalOf(observation, record);
}

/** The paths of the values that differ from the last good revision, and `(chart)` if the chart's files do. */
function changesOf(
  { context, observation: { desired } }: ActionInput,
  good: Revision,
  record?: ReleaseRecord,
): string[] {
  const chart = good.inputs && good.inputs.chart !== desired.inputs?.chart ? ['(chart)'] : [];
  if (good.inputs?.values === desired.inputs?.values) return chart;
  const config = record && (record.config ?? {});
  const { watch, values } = context.watchContext;
  const paths = changedPaths(config ?? {}, desired.payload?.values);
  const patches = config && hasOtherPatches(good, config, desired.payload as Payload) ? ['(patches)'] : [];
  return [...chart, ...patches, ...maskedPaths(paths, { resource: context.resource, watch, values })].slice(
    0,
    MAX_CHANGED_PATHS,
  );
}
