import { Refusal } from '../api/reasons.ts';
import type { StepStatus } from '../api/runs.ts';
import { Interrupted } from '../controller/reconciler.ts';
import { timestamp } from '../formats/timestamp.ts';
import { HelmError } from '../helm/errors.ts';
import { UnreadableRecord } from '../helm/records.ts';
import { ApiError, hasCode } from '../kube/api-error.ts';
import type { KubeObject } from '../kube/object.ts';
import { explainError } from '../release/helm-errors.ts';
import { StepFailure, type StepContext } from './context.ts';
import { runMaskOf } from './deployed-release.ts';
import { dueStepsOf } from './run-status.ts';
import { advanceStep, stepDeadlineOf, type StepUpdate } from './step.ts';
import { writeStatus } from './write-run.ts';

const RETRY_MS = 2000;

/** Takes each step that is due as far as it can go now. `done` means that all have succeeded, or that one has failed. */
export async function advanceSteps(context: StepContext): Promise<'waiting' | 'done'> {
  const waiting = new Set<number>();
  for (;;) {
    const due = dueStepsOf(context.run.status?.steps ?? []);
    const next = due.find((index) => !waiting.has(index));
    if (next === undefined) return due.length > 0 ? 'waiting' : 'done';
    await advanceUntilItWaits(context, next);
    waiting.add(next);
  }
}

async function advanceUntilItWaits(context: StepContext, index: number, templates?: KubeObject[]): Promise<void> {
  const { steps = [], scaled, result } = context.run.status ?? {};
  const before = steps[index] as StepStatus;
  const update = await advanceStep(context, before, index, templates).catch((error: unknown) =>
    afterError(context, before, error, templates),
  );
  const after = { ...before, ...update.step };
  await writeStatus(context, {
    steps: steps.with(index, after),
    scaled: update.scaled ?? scaled,
    result: update.result ?? result,
    message: [after.name, after.message ?? after.phase].join(': '),
  });
  const hasNextState = after.phase === 'Running' && (before.phase === 'Pending' || after.applied !== before.applied);
  if (hasNextState) await advanceUntilItWaits(context, index, update.templates);
}

/** After an error that may pass by itself, the step is tried again until its timeout. */
async function afterError(
  context: StepContext,
  step: StepStatus,
  error: unknown,
  objects?: KubeObject[],
): Promise<StepUpdate> {
  // A step that only waits may have succeeded meanwhile, so it never fails for lack of an answer.
  if (error instanceof Interrupted || (step.applied && mayPass(error))) throw error;
  const mask = await runMaskOf(context, objects).catch((cause: unknown) => {
    if (cause instanceof UnreadableRecord) return (): string => cause.message;
    throw cause;
  });
  const message =
    error instanceof StepFailure ? mask(error.message) : explainError(error, 'ReconcileError', mask).message;
  const now = Date.now();
  if (mayPass(error) && now < stepDeadlineOf(step)) {
    context.requeueAt(now + RETRY_MS);
    return { step: { startTime: step.startTime ?? timestamp(now), message: `Trying again, because ${message}` } };
  }
  const reason = error instanceof StepFailure ? error.reason : 'StepFailed';
  return { step: { phase: 'Failed', completionTime: timestamp(now), reason, message } };
}

function mayPass(error: unknown): boolean {
  if (error instanceof ApiError) return hasCode(error, 401, 409, 429) || error.code >= 500;
  if (!(error instanceof HelmError))
    return ![StepFailure, Refusal, UnreadableRecord, TypeError].some((type) => error instanceof type);
  return (
    explainError(error, 'ReconcileError', (text) => text).cause === 'outside' && !error.message.includes('is forbidden')
  );
}
