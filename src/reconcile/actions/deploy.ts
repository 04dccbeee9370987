import { leavesOf, toDottedPath } from '../../formats/json.ts';
import type { HelmOutput } from '../../helm/binary.ts';
import type { RenderOptions } from '../../helm/commands.ts';
import { nextRevisionNumber } from '../../helm/history.ts';
import { printedRecordOf } from '../../helm/records.ts';
import { deployLabels, type Labels, type PendingHealthCheck, type Revision } from '../../helm/revision.ts';
import type { ActionResult, ResourceEvent } from '../../release/action.ts';
import { renderOptionsOf, type Payload } from '../../release/desired.ts';
import { followUpsFor } from '../../release/follow-ups.ts';
import { describeUnmatchedPatches } from '../../watches/patches.ts';
import { applyCrds } from './crds.ts';
import { diagnose, failureResult, maskFor } from './diagnose.ts';
import type { Preparation } from './prepare-upgrade.ts';
import { prepareServerSideApply } from './server-side-apply.ts';
import { withManifestLimit } from './render-limits.ts';
import { withEarlierEvents, withFollowUp, type Step, type StepInvocation } from './step.ts';

type HelmDeployOptions = StepInvocation & RenderOptions & { labels: Labels };

/** How an install differs from an upgrade. */
interface DeployOptions {
  verb: 'install' | 'upgrade';
  runHelm: (options: HelmDeployOptions) => Promise<HelmOutput>;
  healthCheck?: PendingHealthCheck;
  /** The paths of the values that change, for the event. */
  changed?: string[];
  /** Called just before helm runs. It may refuse the change by throwing, or hold it. */
  prepare?: () => Promise<Preparation>;
  /** Called if helm fails after it has made a revision. */
  cleanUp?: (failed: Revision) => Promise<ActionResult | void>;
}

/** What an install and an upgrade have in common: apply the chart's CRDs, run helm, and report how it went. */
export async function deploy(step: Step, options: DeployOptions): Promise<ActionResult> {
  const { context, observation, slot } = step;
  const { verb, prepare, runHelm, healthCheck, cleanUp } = options;
  const { history, desired } = observation;
  const payload = desired.payload as Payload;
  const number = nextRevisionNumber(history);
  const labels = deployLabels(context.author, {
    number,
    inputs: desired.inputs,
    healthCheck,
    followUps: followUpsFor(observation),
  });
  // The chart is stored before any release runs it, so that it is there after a crash at any later moment.
  await context.watchContext.store.whenSaved();
  let prepared: Preparation = {};
  let output: HelmOutput | undefined;
  try {
    output = await context.watchContext.useChart(payload.chart, async () => {
      // The CRDs come first, because helm cannot even render an object whose kind does not exist.
      await applyCrds(step, payload);
      prepared = (await prepare?.()) ?? {};
      if (prepared.pendingApproval) return undefined;
      await prepareServerSideApply(step);
      const input = { ...renderOptionsOf(payload), labels: { ...labels, ...prepared.labels } };
      return withManifestLimit(step, input, (invocation) => runHelm({ ...invocation, ...input }));
    });
  } catch (error) {
    const diagnosis = await diagnose(step, error, verb === 'install' ? 'InstallError' : 'UpgradeError');
    const result = withEarlierEvents(prepared.events, failureResult(diagnosis));
    return diagnosis.revision && cleanUp ? withFollowUp(result, cleanUp(diagnosis.revision)) : result;
  }
  slot?.end();
  if (!output) return { pendingApproval: prepared.pendingApproval };
  const events = [...(prepared.events ?? []), ...successEvents(step, options, number)];
  const message = describeUnmatchedPatches(output.unmatchedPatches);
  if (message) events.push({ type: 'Warning', reason: 'PatchUnmatched', message, once: true });
  const deployed = { deployedRevision: number, deployedRecord: printedRecordOf(output.stdout) };
  return withFollowUp({ outcome: 'success', ...deployed, events }, apiWarnings(step, output));
}

function successEvents(
  { context, observation }: Step,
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
async function apiWarnings(step: Step, { warnings }: HelmOutput): Promise<ActionResult | void> {
  if (warnings.length === 0) return;
  const { services, release } = step.context;
  const mask = await maskFor(step, [(await services.records.history(release)).at(-1)]);
  return { events: [{ type: 'Warning', reason: 'ApiWarning', message: mask(warnings.join('; ')), once: true }] };
}
