// What the pods of a Job leave behind: a result, or the log that explains a failure.
import { LOG_INTRODUCTION } from '../api/runs.ts';
import { isJsonObject, leavesOf, parseJson, type JsonObject } from '../formats/json.ts';
import { pathOf, PODS, type KubeObject } from '../kube/object.ts';
import { podProblemOf } from '../objects/health.ts';
import { maskScalars } from '../redact/mask.ts';
import type { StepContext } from './context.ts';
import { runMaskOf } from './deployed-release.ts';
import { failedContainerOf, terminationsOf, withoutStoppedSidecars } from './jobs.ts';
import { podsOf } from './live-objects.ts';

const LOG_LINES = 20;
const MAX_LOG_BYTES = 256 * 1024;
const MAX_SHOWN_LENGTH = 1500;
/** The kubelet cuts a termination message to this, or to the container's equal share of what a pod may have. */
const MAX_MESSAGE_BYTES = 4096;
const MAX_POD_MESSAGE_BYTES = 12 * 1024;

/** The JSON object that the containers of a Job or Pod wrote to their termination logs, with secrets masked. */
export async function resultOf(
  context: StepContext,
  object: KubeObject,
): Promise<{ members?: JsonObject; problem?: string }> {
  const pod = (await podsOf(context, object)).find(
    ({ status }) => (status as { phase?: string } | undefined)?.phase === 'Succeeded',
  );
  if (!pod) return {};
  const results = terminationsOf(pod).flatMap(({ message }) => jsonObjectIn(message) ?? []);
  const problem = resultProblemOf(pod);
  if (results.length === 0) return { problem };
  const mask = await runMaskOf(context, [object]);
  const hasSecretKey = (value: JsonObject): boolean =>
    [...leavesOf(value)].some(([path]) => path.some((key) => mask(String(key)) !== String(key)));
  const members = results
    .flatMap((result) => Object.entries(result as JsonObject))
    .filter(([key, value]) => !hasSecretKey({ [key]: value }));
  return { members: maskScalars(Object.fromEntries(members), mask), problem };
}

/** Why what a container wrote to its termination log is no result, if it looks as if it was meant as one. */
export function resultProblemOf(pod: KubeObject): string | undefined {
  const terminations = terminationsOf(pod);
  const limit = Math.min(MAX_MESSAGE_BYTES, Math.floor(MAX_POD_MESSAGE_BYTES / terminations.length));
  for (const { container, message = '' } of terminations.filter((each) => !jsonObjectIn(each.message))) {
    if (Buffer.byteLength(message) >= limit)
      return `the container ${container} wrote more than the ${limit} bytes that Kubernetes keeps`;
    if (message.trimStart().startsWith('{')) return `what the container ${container} wrote is not valid JSON`;
  }
  return undefined;
}

/** What the newest pod of an object says about a failure: why it does not run, or the end of its log. Secrets are masked. */
export async function explainFailure(context: StepContext, object: KubeObject): Promise<string> {
  const pods = (await podsOf(context, object)).map(withoutStoppedSidecars);
  const pod = pods.find((each) => podProblemOf(each) !== undefined) ?? pods[0];
  if (!pod) return '';
  const failed = failedContainerOf(pod);
  const container = failed?.container ?? (pod.spec as { containers: { name: string }[] }).containers[0]?.name;
  const query = { container, tailLines: String(LOG_LINES), limitBytes: String(MAX_LOG_BYTES) };
  // The run has failed in any case, also if its node is gone or its log may not be read.
  const log = await context.actor.client.text(`${pathOf(PODS, pod.metadata)}/log`, query).catch(() => '');
  const mask = await runMaskOf(context, [object]);
  const output = log.trim() || failed?.message?.trim();
  // It is masked before it is cut, or half of a secret could remain.
  if (output) return LOG_INTRODUCTION + mask(output).slice(-MAX_SHOWN_LENGTH);
  const problem = podProblemOf(pod);
  return problem ? `. Pod ${pod.metadata.name}: ${mask(problem)}` : '';
}

function jsonObjectIn(text = ''): JsonObject | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
