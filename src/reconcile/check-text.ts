import { Refusal } from '../api/reasons.ts';
import type { Renderer } from '../context/renderer.ts';
import { canonicalJson, type Json, type JsonObject } from '../formats/json.ts';
import { HelmError, HelmStopped } from '../helm/errors.ts';
import type { ReleaseRecord } from '../helm/records.ts';
import { loadAllObjects } from '../objects/manifest.ts';
import type { Payload } from '../release/desired.ts';
import { causeOf } from '../release/helm-errors.ts';
import type { Observation } from '../release/observation.ts';
import { differsOnlyInText, LETTERS, withoutYamlSyntax } from '../values/exposed-text.ts';
import { finalValues } from '../values/layers.ts';
import { specSchemaOf } from '../watches/expose.ts';

/**
 * Throws a `Refusal` if the text of an exposed field has changed more of the record's objects than its own value. It
 * renders the chart only if some text has YAML's syntax in it, and only until the suspicion is cleared.
 */
export async function checkExposedText(
  { watch, own, desired }: Observation,
  renderer: Renderer,
  record: ReleaseRecord,
): Promise<void> {
  if (!watch.expose || !own?.fields) return;
  const { fields } = own;
  const schema = specSchemaOf(watch.expose);
  const [plain, otherPlain] = LETTERS.map((letter) => withoutYamlSyntax(fields, schema, letter) as JsonObject);
  const suspects = Object.keys(fields).filter((name) => canonicalJson(fields[name]) !== canonicalJson(plain?.[name]));
  if (suspects.length === 0) return;

  const refusal = (problem: string): Refusal =>
    new Refusal(
      `The text of ${suspects.map((name) => `spec.${name}`).join(' or ')} ${problem}. Take quotes, backslashes, commas, brackets, line breaks and other YAML syntax out of it`,
    );
  const render = async (given: JsonObject | undefined): Promise<Json> => {
    const { watchValues, chart } = desired.payload as Payload;
    const values = finalValues(watchValues, { ...own, fields: given }, chart.version);
    const rendered = await renderer.render(values).catch((error: unknown) => {
      if (!(error instanceof HelmError) || error instanceof HelmStopped) throw error;
      if (causeOf({ message: error.message }) === 'outside') throw error;
      // Helm's message may quote a secret with letters in it, which the mask would not recognise.
      throw refusal('cannot be checked, because the chart does not render without the YAML syntax in it');
    });
    return objectsOf(rendered);
  };

  const [given, first] = [await objectsOf(record), await render(plain)];
  if (differsOnlyInText(given, first) || differsOnlyInText(given, first, await render(otherPlain))) return;
  // The record was rendered earlier than both, so it may differ in a time. A render between two others cannot.
  if (differsOnlyInText(await render(fields), first, await render(otherPlain))) return;
  throw refusal("would change the structure of the chart's objects, because the chart reads it as more than text");
}

async function objectsOf({ manifest, hooks }: ReleaseRecord): Promise<Json> {
  const manifests = [manifest, ...(hooks ?? []).map((hook) => hook.manifest)];
  return (await loadAllObjects(manifests.join('\n---\n'))) as unknown as Json;
}
