// The entry point of the worker threads that load-yaml.ts starts.
import { parentPort } from 'node:worker_threads';
import { messageOf } from './errors.ts';
import { parseHelmYaml } from './helm-yaml.ts';
import type { YamlAnswer } from './load-yaml.ts';
import { MAX_ALIAS_BYTES, YamlTooLarge } from './yaml-values.ts';

/** About 125,000 lines of `key: value`. A string is one token, however many lines it has. */
const MAX_TOKENS = 1_000_000;

function answerFor(text: string): YamlAnswer {
  try {
    return { documents: parseHelmYaml(text, { tokens: MAX_TOKENS, aliasBytes: MAX_ALIAS_BYTES }) };
  } catch (error) {
    return { error: messageOf(error), isTooLarge: error instanceof YamlTooLarge };
  }
}

parentPort?.on('message', ({ text }: { text: string }) => parentPort?.postMessage(answerFor(text)));
