// Finds the passwords that a chart draws at random, and the values with which the operator can supply them instead.
import { templatesOf, type ChartContents } from '../charts/contents.ts';
import { isJsonObject, leavesOf, valueAt, valuesWith, type JsonObject } from '../formats/json.ts';
import type { KubeObject } from '../kube/object.ts';
import { isSecret } from '../redact/secret-data.ts';
import { drawnKeysOf, secretTextsOf } from '../values/drawn.ts';
import { givenTextAt, placeholderFor } from '../values/generated.ts';
import { merge, mergeAll } from '../values/layers.ts';
import { GENERATED_LENGTHS, PLAIN_PASSWORD, type GeneratedValue } from '../watches/watch.ts';
import type { ChartLoader } from './chart-loader.ts';
import type { Api } from './project/project.ts';
import { render } from './render.ts';

const MAX_SEARCH_RENDERS = 16;
const PASSWORD_NAME = /pass|secret|key|token|cookie|salt|id$/i;
/** A global value reaches every subchart. The others name a Secret or a file, or take a list. */
const OTHER_PATH = /(^|\.)global\.|existing|extra|additional|(name|ref|file|path)s?$|passwords$/i;

export interface Release {
  release: string;
  values: JsonObject;
  kubeVersion?: string;
}

/** Renders a watch's chart. If that fails there are no objects: `validate` reports such errors by itself. */
export function renderOrNone(loader: ChartLoader, { chart, watch }: Api, release: Release): Promise<KubeObject[]> {
  return render(loader.helm, { ...release, archive: chart.archive, postRender: watch.postRender }).catch(() => []);
}

/**
 * Returns the entries of `generatedValues` that a release lacks, and a warning for each key that is still drawn with
 * them. `first` is a render of the release.
 */
export async function findDrawnValues(
  loader: ChartLoader,
  api: Api,
  { first, ...release }: Release & { first: KubeObject[] },
): Promise<{ entries: GeneratedValue[]; warnings: string[] }> {
  const renderWith = (entries: GeneratedValue[]): Promise<KubeObject[]> => {
    const values = mergeAll([release.values, ...entries.map((entry) => valuesWith(entry.path, placeholderFor(entry)))]);
    return renderOrNone(loader, api, { ...release, values });
  };
  const drawnIn = (one: KubeObject[], other: KubeObject[]): string[] =>
    drawnKeysOf(one, other, api.watch.rotatingSecrets, release.release).map(({ secret, key }) => `${secret}/${key}`);
  const second = first.some(isSecret) ? await renderWith([]) : [];
  const [drawn, samples] = [drawnIn(first, second), [first, second].map(secretTextsOf)];

  // Each candidate gets its placeholder as a marker, all in one render.
  const found = new Map<string, GeneratedValue>();
  const batches = drawn.length > 0 ? [candidatesOf(api.chart, release.values)] : [];
  for (let tries = 0; tries < MAX_SEARCH_RENDERS; tries++) {
    const batch = batches.shift();
    if (!batch?.length) break;
    const marked = secretTextsOf(await renderWith(batch));
    const rest = new Set(batch);
    for (const id of drawn) {
      const texts = samples.map((sample) => sample.get(id) ?? '');
      for (const candidate of batch) {
        const form = formOf(placeholderFor(candidate), marked.get(id) ?? '', texts);
        if (!form) continue;
        found.set(id, { ...candidate, ...form });
        rest.delete(candidate);
      }
    }
    // If a chart reads several values for a key, the last choice is wanted: it overrides none that a resource gives.
    if (rest.size < batch.length) batches.unshift(...(rest.size > 0 ? [[...rest]] : []));
    // Some markers make the render fail, or a Secret vanish.
    else if (batch.length > 1 && drawn.some((id) => !found.has(id) && !marked.has(id)))
      batches.unshift(batch.slice(0, batch.length / 2), batch.slice(batch.length / 2));
  }

  // A key that is made from several values shows only now whether it stays the same.
  const entries = [...new Map([...found.values()].map((entry) => [entry.path.join('.'), entry])).values()];
  const check = entries.length > 0 ? await renderWith(entries) : [];
  const isUsable = check.length > 0;
  const warnings = (isUsable ? drawnIn(check, await renderWith(entries)) : drawn).map(
    (id) =>
      `the chart draws the Secret key ${id.replace(release.release, '{release}')} at random, and no value for it was found. A change that draws it again waits. Add its value to generatedValues in watches.yaml, or the key to rotatingSecrets if it may change`,
  );
  return { entries: isUsable ? entries : [], warnings };
}

/** An entry of `generatedValues`, as it is written in watches.yaml. */
export function entryTextOf({ path, length, encoding }: GeneratedValue): string {
  return `{ path: ${path.join('.')}, length: ${length}${encoding === PLAIN_PASSWORD.encoding ? '' : `, encoding: ${encoding}`} }`;
}

/** The empty values that are named like a password. Templates are read too, because values.yaml often lacks them. */
function candidatesOf(chart: ChartContents, given: JsonObject, prefix: string[] = []): GeneratedValue[] {
  const values = merge(chart.values, given);
  const declared = leavesOf(values).flatMap(([path]) =>
    path.every((key) => /^\D[\w-]*$/.test(`${key}`)) ? path.join('.') : [],
  );
  const used = templatesOf(chart).flatMap((text) => text.match(/(?<=\.Values\.)\w+(\.\w+)*/g) ?? []);
  const own = [...new Set([...declared, ...used])]
    .filter((dotted) => !OTHER_PATH.test(dotted))
    .map((dotted) => dotted.split('.'))
    .filter((path) => PASSWORD_NAME.test(path.at(-1) ?? '') && givenTextAt(values, path) === undefined)
    .filter((path) => isJsonObject(valueAt(values, path.slice(0, -1))))
    .map((path) => ({ path: [...prefix, ...path], ...PLAIN_PASSWORD }));
  const nested = chart.subcharts.flatMap(({ key, chart: subchart }) =>
    candidatesOf(subchart, isJsonObject(values[key]) ? values[key] : {}, [...prefix, key]),
  );
  return [...own, ...nested];
}

/** If `marked` has the marker, what the `texts` have in its place shows the chart's length and encoding. */
function formOf(marker: string, marked: string, texts: string[]): Omit<GeneratedValue, 'path'> | undefined {
  const decode = (text: string): string => Buffer.from(text, 'base64').toString('latin1');
  if (decode(marked) === marker) return formOf(marker, marker, texts.map(decode));
  const [before = '', after] = marked.split(marker);
  if (after === undefined || !texts.every((text) => text.startsWith(before) && text.endsWith(after))) return undefined;
  const drawn = texts.map((text) => text.slice(before.length, text.length - after.length));
  const all = (pattern: RegExp, list = drawn): boolean => list.every((text) => pattern.test(text));
  // No encoding gives a number or a UUID.
  if (all(/^(\d+|[\da-f]{8}-[\da-f-]{27})$/)) return undefined;
  const isBase64 = all(/^([A-Za-z\d+/=]{4})+$/) && (!all(/^\w+$/) || all(/^\w+$/, drawn.map(decode)));
  const { length } = (isBase64 ? drawn.map(decode) : drawn)[0] ?? '';
  if (length < GENERATED_LENGTHS.min || length > GENERATED_LENGTHS.max) return undefined;
  return { length, encoding: isBase64 ? 'base64' : all(/^[\da-f]+$/) ? 'hex' : 'alphanumeric' };
}
