import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { messageOf } from '../formats/errors.ts';
import { parseHelmYaml } from '../formats/helm-yaml.ts';
import type { HelmBinary } from '../helm/binary.ts';
import { VARIABLE } from './override-variables.ts';

export interface Template {
  key: string;
  text: string;
}

const CHART = 'apiVersion: v2\nname: overrides\nversion: 1.0.0\n';

const QUOTED = /"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|`[^`]*`?|\/\*.*?(?:\*\/|$)/.source;
const ACTION = new RegExp(String.raw`\{\{(?:${QUOTED}|.)*?(?:\}\}|$)`, 'gs');
const ENVIRONMENT_CALL = new RegExp(String.raw`${QUOTED}|(?<![\w.$])(env|expandenv)\b`, 'gs');

/** Each template's output by its key, from one run of helm on a chart that holds none of them. */
export async function renderTemplates(
  templates: Template[],
  { helm, environment }: { helm: HelmBinary; environment: NodeJS.ProcessEnv },
): Promise<Map<string, string>> {
  await mkdir(helm.home, { recursive: true });
  const chart = await mkdtemp(path.join(helm.home, 'overrides-'));
  try {
    await mkdir(path.join(chart, 'templates'));
    await writeFile(path.join(chart, 'Chart.yaml'), CHART);
    await writeFile(path.join(chart, 'templates', 'results.yaml'), rendererFor(templates));
    const programs = templates.map(({ text }) => toBase64(programFor(text, environment)));
    const { stdout } = await helm
      // Helm turns off sprig's getHostByName unless asked.
      .run({ args: ['template', chart, '--values=-', '--enable-dns'], input: JSON.stringify({ programs }) })
      .catch((error: unknown) => Promise.reject(withoutValues(messageOf(error), templates)));
    const [{ results }] = parseHelmYaml(stdout) as [{ results: string[] }];
    return new Map(templates.map(({ key }, index) => [key, fromBase64(fromBase64(results[index] ?? '')).slice(0, -1)]));
  } finally {
    await rm(chart, { recursive: true, force: true });
  }
}

/** A line for each template, so that an error's line tells whose it is. Base64 keeps YAML from touching the text. */
function rendererFor(templates: Template[]): string {
  const lines = templates.map((_, index) => `- "{{ tpl (b64dec (index .Values.programs ${index})) nil | b64enc }}"`);
  return ['results:', ...lines].join('\n');
}

/**
 * Prints the text's output and a full stop, in base64, because `tpl` would blank Go's `<no value>`.
 * The full stop keeps a final `{` apart from the action after it.
 */
function programFor(text: string, environment: NodeJS.ProcessEnv): string {
  const bridged = text.replace(ACTION, (action) =>
    action.replace(ENVIRONMENT_CALL, (match, name?: string) => (name ? `include "sprig.${name}"` : match)),
  );
  const head = bridged === text ? '' : environmentFunctions(environment);
  // Definitions cannot nest, so such a text goes through `tpl` as it is.
  if (/\{\{-?\s*define\b/.test(text)) return `${head}{{tpl (b64dec "${toBase64(`${bridged}.`)}") nil | b64enc}}`;
  return `${head}{{define "value"}}${bridged}.{{end}}{{include "value" nil | b64enc}}`;
}

/** Helm removes `env` and `expandenv` from sprig. Named templates stand in for them. */
function environmentFunctions(environment: NodeJS.ProcessEnv): string {
  const variable = JSON.stringify(VARIABLE.source);
  return [
    `{{define "sprig.env"}}{{get (fromJson (b64dec "${toBase64(JSON.stringify(environment))}")) .}}{{end}}`,
    `{{define "sprig.expandenv"}}{{$between := regexSplit ${variable} . -1}}`,
    `{{range $index, $match := regexFindAll ${variable} . -1}}{{index $between $index}}`,
    `{{include "sprig.env" (regexReplaceAll ${variable} $match "$1$2")}}{{end}}{{last $between}}{{end}}`,
  ].join('');
}

/** Helm's message quotes the template and the environment, so only its gist is kept. */
function withoutValues(message: string, templates: Template[]): Error {
  const culprit = templates[Number(/results\.yaml:(\d+)/.exec(message)?.[1]) - 2];
  const keys = (culprit ? [culprit] : templates).map(({ key }) => `"${key}"`).join(' or ');
  const cause = message.includes('cannot parse template')
    ? 'is not a valid Go template once its $variables are replaced'
    : 'failed when its template was run';
  return new Error(`overrideValues ${keys}: the value ${cause}`);
}

function toBase64(text: string): string {
  return Buffer.from(text).toString('base64');
}

function fromBase64(text: string): string {
  return Buffer.from(text, 'base64').toString();
}
