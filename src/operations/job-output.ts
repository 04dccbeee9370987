// What the pods of a Job leave behind: a result, or the log that explains a failure.
import { LOG_INTRODUCTION } from '../api/runs.ts';
import { isJsonObject, leavesOf, parseJson, type JsonObject } from '../formats/json.ts';
import { pathOf, PODS, type KubeObject } from '../kube/object.ts';
import { podProblemOf } from '../objects/health.ts';
import { maskScalars } from '../redact/mask.ts';
import type { StepContext } from './context.ts';
import { runMaskOf } from './deployed-release.ts';
import { terminationsOf } from './jobs.ts';
import { podsOf } from './live-objects.ts';

const LOG_LINES = 20;
const MAX_LOG_BYTES = 256 * 1024;
const MAX_SHOWN_LENGTH = 1500;

/** The JSON object that the containers of a Job or Pod wrote to their termination logs, with secrets masked. */
export async function resultOf(context: StepContext, object: KubeObject): Promise<JsonObject | undefined> {
  const pod = (await podsOf(context, object)).find(
    ({ status }) => (status as { phase?: string } | undefined)?.phase === 'Succeeded',
  );
  const results = (pod ? terminationsOf(pod) : []).flatMap(({ message }) => jsonObjectIn(message) ?? []);
  if (results.length === 0) return undefined;
  const mask = await runMaskOf(context, [object]);
  const hasSecretKey = (value: JsonObject): boolean =>
    [...leavesOf(value)].some(([path]) => path.some((key) => mask(String(key)) !== String(key)));
  const members = results
    .flatMap((result) => Object.entries(result as JsonObject))
    .filter(([key, value]) => !hasSecretKey({ [key]: value }));
  return maskScalars(Object.fromEntries(members), mask);
}

/** What the newest pod of an object says about a failure: why it does not run, or the end of its log. Secrets are masked. */
export async function explainFailure(context: StepContext, object: KubeObject): Promise<string> {
  const pods = await podsOf(context, object);
  const pod = pods.find((each) => podProblemOf(each) !== undefined) ?? pods[0];
  if (!pod) return '';
  const failed = terminationsOf(pod).find(({ exitCode }) => exitCode !== 0);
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
