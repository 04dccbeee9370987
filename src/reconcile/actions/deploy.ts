import { Refusal } from '../../api/reasons.ts';
import { secretScopeOf, type ActionInput } from '../../context/action-input.ts';
import { diagnose, failureResult, maskFor } from '../../context/diagnose.ts';
import { Renderer } from '../../context/renderer.ts';
import { runHelm, type LimitedInvocation } from '../../context/run-helm.ts';
import { planEventsOf } from '../../data/apply-plan.ts';
import { refsWith } from '../../data/plan/effect.ts';
import { digestOf, leavesOf, toDottedPath } from '../../formats/json.ts';
import { timeSlices } from '../../formats/time-slice.ts';
import type { AcceptedRevision } from '../../guard/helm-access.ts';
import type { HelmOutput } from '../../helm/binary.ts';
import type { RenderOptions } from '../../helm/commands.ts';
import { nextRevisionNumber } from '../../helm/history.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import {
  deployLabels,
  secretNotesLabels,
  type Labels,
  type PendingHealthCheck,
  type Revision,
} from '../../helm/revision.ts';
import { isSameAsGiven } from '../../helm/values-input.ts';
import type { KubeObject } from '../../kube/object.ts';
import { followUpsFor } from '../../operations/rules/follow-ups.ts';
import { loadMask } from '../../redact/mask.ts';
import { secretTextsIn } from '../../redact/secret-data.ts';
import { withFollowUp, type ActionResult, type ResourceEvent } from '../../release/action.ts';
import { renderOptionsOf, type Payload } from '../../release/desired.ts';
import { possibleSecrets, secretPathsOf } from '../../release/mask.ts';
import { describeUnmatchedPatches } from '../../watches/patches.ts';
import { checkChange, type ChangeRequest, type CheckedChange } from '../check-change.ts';
import { acceptChange, type AcceptOptions } from './accept.ts';
import { applyCrds } from './crds.ts';

/** How an install differs from an upgrade. */
export interface DeployOptions extends Omit<ChangeRequest, 'record'>, Pick<AcceptOptions, 'isAdoption' | 'goodRecord'> {
  verb: 'install' | 'upgrade';
  run: (options: LimitedInvocation & RenderOptions & { labels: Labels }) => Promise<HelmOutput>;
  healthCheck?: PendingHealthCheck;
  /** The paths of the values that change, for the event. */
  changed?: string[];
  /** Called with the new record and the objects that helm has read. It stops helm by throwing. */
  checkExisting?: (record: ReleaseRecord, lookedUp: KubeObject[]) => Promise<void>;
  /** Called if helm fails after it has made a revision. */
  cleanUp?: (failed: Revision) => Promise<ActionResult | void>;
}

/** What an install and an upgrade have in common: apply the chart's CRDs, run helm, check its record, and report. */
export async function deploy(input: ActionInput, options: DeployOptions): Promise<ActionResult> {
  const { context, observation, slot } = input;
  const { verb, healthCheck, cleanUp } = options;
  const payload = observation.desired.payload as Payload;
  const number = nextRevisionNumber(observation.history);
  const followUps = followUpsFor(observation).filter((each) => each !== 'install' || !options.isAdoption);
  const secretPaths = digestOf(secretPathsOf(payload.values, secretScopeOf(input)));
  const { inputs } = observation.desired;
  const labels = deployLabels(context.author, {
    number,
    inputs,
    healthCheck,
    followUps,
    secretPaths,
    isFromRollout: observation.rollout.isOnTrial,
    isAdopting: options.isAdoption,
  });
  const renderer = Renderer.of(input);
  const seen: { record?: ReleaseRecord; change?: CheckedChange } = {};
  const accept = async (record: ReleaseRecord, lookedUp: KubeObject[]): Promise<AcceptedRevision> => {
    seen.record = record;
    if (!isSameAsGiven(record.config, payload.values))
      throw new Refusal('Helm has read other values than it was given');
    await options.checkExisting?.(record, lookedUp);
    const change = await checkChange(observation, renderer, { ...options, record });
    const refused = change.plan.find((effect) => effect.type === 'refuse');
    if (refused) throw refused.error;
    seen.change = change;
    if (change.hold) throw new Refusal(change.hold.message, change.hold.reason);
    const accepted = await acceptChange(input, change, { ...options, chartName: payload.chart.name });
    const hasSecretNotes = await quotesOtherSecret(record, change, lookedUp);
    return hasSecretNotes ? { ...accepted, labels: { ...accepted.labels, ...secretNotesLabels(true) } } : accepted;
  };
  let output: HelmOutput;
  try {
    output = await context.watchContext.useChart(payload.chart, async () => {
      // The CRDs come first, because helm cannot even render an object whose kind does not exist.
      await applyCrds(input, renderer);
      return runHelm(input, renderer.access(accept), (invocation) =>
        options.run({ ...invocation, ...renderOptionsOf(payload), labels }),
      );
    });
  } catch (error) {
    if (seen.change?.hold) return { pendingApproval: seen.change.pendingApproval };
    const diagnosis = await diagnose(input, error, verb === 'install' ? 'InstallError' : 'UpgradeError', seen.record);
    const result = failureResult(diagnosis);
    return diagnosis.revision && cleanUp ? withFollowUp(result, cleanUp(diagnosis.revision)) : result;
  }
  slot?.end();
  const plan = seen.change?.plan ?? [];
  const events = [...planEventsOf(plan), ...successEvents(input, options, number)];
  const message = describeUnmatchedPatches(output.unmatchedPatches);
  if (message) events.push({ type: 'Warning', reason: 'PatchUnmatched', message, once: true });
  const keepsAllData =
    options.goodRecord !== undefined && refsWith(plan, 'retain', 'unmount', 'keep', 'delete').length === 0;
  const result = {
    outcome: 'success',
    deployedRevision: number,
    deployedRecord: seen.record,
    keepsAllData,
    events,
  } as const;
  return withFollowUp(result, apiWarnings(input, output, seen.record));
}

/** Whether the notes have a text from a Secret that the chart has looked up, and that the release does not hold itself. */
async function quotesOtherSecret(
  { info }: ReleaseRecord,
  { after, hooks }: CheckedChange,
  lookedUp: KubeObject[],
): Promise<boolean> {
  if (!info.notes || lookedUp.length === 0) return false;
  const objects = [...after, ...hooks].map(({ object }) => object);
  const own = new Set(secretTextsIn(objects));
  const texts = possibleSecrets(secretTextsIn(lookedUp), objects).filter((text) => !own.has(text));
  return (await loadMask(texts, timeSlices()))(info.notes) !== info.notes;
}

function successEvents(
  { context, observation }: ActionInput,
  { verb, changed = [] }: DeployOptions,
  number: number,
): ResourceEvent[] {
  const { name, version } = (observation.desired.payload as Payload).chart;
  const reason = verb === 'install' ? 'Installed' : 'Upgraded';
  const changes = changed.length > 0 ? `; changed: ${changed.join(', ')}` : '';
  const events: ResourceEvent[] = [
    { type: 'Normal', reason, message: `${reason} ${name} ${version} as revision ${number}${changes}` },
  ];
  const overridden = [...leavesOf(context.watchContext.values.overrides)].map(([path]) => toDottedPath(path));
  if (overridden.length > 0) {
    const message = `watches.yaml overrides these chart values: ${overridden.join(', ')}`;
    events.push({ type: 'Warning', reason: 'OverrideValuesInUse', message, once: true });
  }
  return events;
}

/** Passes on the warnings that the API server gave helm, such as one about an unknown field. */
async function apiWarnings(
  input: ActionInput,
  { warnings }: HelmOutput,
  record?: ReleaseRecord,
): Promise<ActionResult | void> {
  if (warnings.length === 0) return;
  const mask = await maskFor(input, [], { records: record && [record] });
  return { events: [{ type: 'Warning', reason: 'ApiWarning', message: mask(warnings.join('; ')), once: true }] };
}
