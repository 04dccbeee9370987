import { messageOf } from '../formats/errors.ts';
import type { JsonObject } from '../formats/json.ts';
import type { HelmBinary } from '../helm/binary.ts';
import { assign } from './override-assignment.ts';
import { expandVariables } from './override-variables.ts';
import { renderTemplates } from './override-templates.ts';

/**
 * A watch's `overrideValues` as Operator SDK reads them: variables, then Go templates, then `--set-string key=value`.
 * The values are often secrets, so errors name only the key.
 */
export async function evaluateOverrides(
  overrideValues: Record<string, string>,
  { helm, environment }: { helm: HelmBinary; environment: NodeJS.ProcessEnv },
): Promise<JsonObject> {
  const expanded = Object.entries(overrideValues).map(([key, text]) => ({
    key,
    text: expandVariables(text, environment),
  }));
  const templates = expanded.filter(({ text }) => text.includes('{{'));
  const rendered = templates.length > 0 ? await renderTemplates(templates, { helm, environment }) : undefined;

  const values: JsonObject = {};
  for (const { key, text } of expanded) {
    try {
      assign(values, `${key}=${rendered?.get(key) ?? text}`);
    } catch (error) {
      throw new Error(`overrideValues "${key}": ${messageOf(error)}`, { cause: error });
    }
  }
  return values;
}
