// Parsing YAML takes several seconds for each MiB of short lines, and the parser cannot be paused. So YAML whose size a
// tenant decides is parsed in a worker thread, unless it is small.
import { parseHelmYaml, type YamlLimits } from './helm-yaml.ts';
import type { Json } from './json.ts';
import { workerThreads } from './worker-threads.ts';
import { YamlTooLarge } from './yaml-values.ts';

/** About 500 lines. Nearly every object of an ordinary chart is smaller, so it needs no thread. */
const MAIN_THREAD_LIMITS: YamlLimits = { tokens: 4000, aliasBytes: 32 * 1024 };
const MAIN_THREAD_MAX_LENGTH = 32 * 1024;

export type YamlAnswer = { documents: Json[] } | { error: string; isTooLarge: boolean };

const parseInThread = workerThreads<{ text: string }, YamlAnswer>('yaml-worker.js');

/** `parseHelmYaml` without blocking the event loop. Rejects with `YamlTooLarge` past the limits of yaml-worker.ts. */
export async function loadHelmYaml(text: string): Promise<Json[]> {
  try {
    if (text.length <= MAIN_THREAD_MAX_LENGTH) return parseHelmYaml(text, MAIN_THREAD_LIMITS);
  } catch (error) {
    if (!(error instanceof YamlTooLarge)) throw error;
  }
  const answer = await parseInThread({ text });
  if ('documents' in answer) return answer.documents;
  throw answer.isTooLarge ? new YamlTooLarge(answer.error) : new Error(answer.error);
}
