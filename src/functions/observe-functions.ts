import type { Wait } from '../api/reasons.ts';
import { digestOf } from '../formats/json.ts';
import { lastGoodOf, type History } from '../helm/history.ts';
import { longEnoughToMask, textsIn } from '../redact/secret-texts.ts';
import type { WatchInputs } from '../release/desired.ts';
import type { FunctionFacts } from '../release/feature-facts.ts';
import { withIntegers } from '../values/layers.ts';
import type { OwnValues } from '../values/own-values.ts';
import { readSource, type SourceAccess } from '../values/sources.ts';
import { ANSWERS_KEY, answersSecretNameOf, parseStoredAnswers } from './answers.ts';

interface Readings {
  watchInputs: WatchInputs;
  history: History;
}

/** Undefined without functions. A release keeps the values of a function that was removed until a rollout reaches it. */
export async function readAnswers(
  { watchInputs, history }: Readings,
  { releaseName, access, known }: { releaseName: string; access: SourceAccess; known?: FunctionFacts },
): Promise<FunctionFacts | undefined> {
  const deployed = watchInputs.earlierValues(lastGoodOf(history)?.inputs?.watchValues ?? '');
  if (!watchInputs.watch.functions && !deployed?.settings.valuesFunction) return undefined;
  const reference = {
    kind: 'Secret',
    name: answersSecretNameOf(releaseName),
    key: ANSWERS_KEY,
    optional: true,
  } as const;
  const { text, resourceVersion } = await readSource(
    reference,
    access,
    known && { resourceVersion: known.resourceVersion },
  );
  const isUnchanged = known && resourceVersion === known.resourceVersion;
  return { answers: isUnchanged ? known.answers : parseStoredAnswers(text), resourceVersion, failures: {} };
}

/** The resource's own values with those that the values function last computed. */
export function withComputedValues<Own extends OwnValues | Wait>(own: Own, functions: FunctionFacts | undefined): Own {
  const values = functions?.answers.values?.answer.values;
  if (!values || !('digest' in own)) return own;
  const secrets = functions?.answers.values?.mayHoldSecrets ? longEnoughToMask(textsIn(values)) : [];
  const resolved = [...own.resolved, ...secrets];
  return { ...own, computed: withIntegers(values), digest: digestOf([own.digest, values]), resolved };
}
