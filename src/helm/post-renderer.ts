// Has helm pass the rendered objects through Chartwright's post-renderer. Helm does not show what a post-renderer prints,
// so the two exchange a request and a report in a private folder.
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseJson, stringifyJson } from '../formats/json.ts';
import { loadHelmYaml } from '../formats/load-yaml.ts';
import { YamlTooLarge } from '../formats/yaml-values.ts';
import type { HelmBinary, HelmOutput, HelmRun } from './binary.ts';
import { whitespaceIn, type Whitespace } from './block-scalars.ts';
import { HelmError } from './errors.ts';
import { MAX_RECORD_MIB, type ReleaseRecord } from './records.ts';
import type { ReleaseId } from './release-name.ts';

const PLUGIN_NAME = 'chartwright';
const NODE_FLAGS = ['--max-old-space-size=320'];

export interface PostRendererRequest {
  /** The watch's patches. Without them, helm runs no post-renderer. */
  postRender?: object;
  release: ReleaseId;
}

export interface PostRendererInput extends PostRendererRequest {
  /** Undefined while it is not known whether Helm has changed any. */
  whitespace?: Whitespace;
}

export interface PostRendererReport {
  /** The post-renderer has stopped helm, because it needs the whitespace of these scalars. */
  doubtfulScalars?: string[];
  /** The indexes of the patches that matched no object. */
  unmatched?: number[];
  error?: string;
}

export async function runPostRendered(
  helm: HelmBinary,
  run: HelmRun,
  { postRender, release }: PostRendererRequest,
): Promise<HelmOutput> {
  if (!postRender) return helm.run(run);
  helm.homeFolder.ensure();
  const folder = await mkdtemp(path.join(helm.home, 'post-render-'));
  const readReport = (): Promise<PostRendererReport> =>
    readFile(path.join(folder, 'report.json'), 'utf8').then(
      (text) => JSON.parse(text || '{}') as PostRendererReport,
      () => ({}),
    );
  const runWith = async (whitespace?: Whitespace): Promise<HelmOutput> => {
    const input: PostRendererInput = { postRender, release, whitespace };
    await writeFile(path.join(folder, 'request.json'), stringifyJson(input));
    const { flags, environment } = await connect(helm, folder);
    try {
      const output = await helm.run({ ...withFlags(run, flags), environment: { ...run.environment, ...environment } });
      return { ...output, unmatchedPatches: (await readReport()).unmatched };
    } catch (error) {
      const report = await readReport();
      if (report.doubtfulScalars && !whitespace)
        return runWith(await readWhitespace(helm, run, report.doubtfulScalars));
      throw report.error ? new HelmError(`cannot patch the chart's objects: ${report.error}`) : error;
    }
  };
  // Helm 3 passes the text on as the chart has rendered it.
  return runWith(helm.major < 4 ? {} : undefined).finally(() => rm(folder, { recursive: true, force: true }));
}

function withFlags(run: HelmRun, flags: string[]): HelmRun {
  return { ...run, args: run.args.toSpliced(1, 0, ...flags) };
}

/** Repeats the run without the post-renderer, and without changing anything. */
async function readWhitespace(helm: HelmBinary, run: HelmRun, scalars: string[]): Promise<Whitespace> {
  const isTemplate = run.args[0] === 'template';
  const { args } = withFlags(run, isTemplate ? [] : ['--dry-run=server', '--output=json']);
  // The files of `crds/` do not pass the post-renderer, and may be too large to parse.
  const withoutCrds = args.filter((arg) => arg !== '--include-crds');
  const { stdout } = await helm.run({ ...run, args: withoutCrds, maxRecordMib: MAX_RECORD_MIB });
  const { manifest = '', hooks } = isTemplate ? { manifest: stdout } : (parseJson(stdout) as ReleaseRecord);
  const text = [manifest, ...(hooks ?? []).map((hook) => hook.manifest)].join('\n---\n');
  const ids = new Set(scalars);
  const found: [string, string[]][] = [];
  for (const document of text.split(/^---$/m))
    for (const value of await loadHelmYaml(document).catch(skipIfTooLarge)) found.push(...whitespaceIn(value, ids));
  return Object.fromEntries(found);
}

/** The check of the change refuses such a manifest, and names the document. */
function skipIfTooLarge(error: unknown): never[] {
  if (error instanceof YamlTooLarge) return [];
  throw error;
}

/** Helm 3 takes a program, and Helm 4 only a plugin. */
async function connect(
  helm: HelmBinary,
  folder: string,
): Promise<{ flags: string[]; environment?: NodeJS.ProcessEnv }> {
  // scripts/build.js writes this file beside the bundle.
  const args = [...NODE_FLAGS, fileURLToPath(new URL('post-renderer.js', import.meta.url)), folder];
  const argumentFlags = args.map((arg) => `--post-renderer-args=${arg}`);
  if (helm.major < 4) return { flags: [`--post-renderer=${process.execPath}`, ...argumentFlags] };
  const plugin = {
    apiVersion: 'v1',
    type: 'postrenderer/v1',
    name: PLUGIN_NAME,
    version: '1.0.0',
    runtime: 'subprocess',
    runtimeConfig: { platformCommand: [{ command: process.execPath }] },
  };
  await mkdir(path.join(folder, PLUGIN_NAME), { recursive: true });
  await writeFile(path.join(folder, PLUGIN_NAME, 'plugin.yaml'), JSON.stringify(plugin));
  return { flags: [`--post-renderer=${PLUGIN_NAME}`, ...argumentFlags], environment: { HELM_PLUGINS: folder } };
}
