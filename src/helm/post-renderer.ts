// Has helm pass the rendered objects through the watch's patches. Starting Node for that would take as long as the rest
// of an install, so helm's post-renderer only hands the text to this process, over a socket that it inherits.
import type { Duplex } from 'node:stream';
import path from 'node:path';
import { parseJson } from '../formats/json.ts';
import { loadHelmYaml } from '../formats/load-yaml.ts';
import { workerThreads } from '../formats/worker-threads.ts';
import { YamlTooLarge } from '../formats/yaml-values.ts';
import type { HelmBinary, HelmOutput, HelmProcess, HelmRun } from './binary.ts';
import { whitespaceIn, type Whitespace } from './block-scalars.ts';
import { HelmError, ManifestTooLarge } from './errors.ts';
import { MAX_RECORD_MIB, type ReleaseRecord } from './records.ts';
import type { ReleaseId } from './release-name.ts';

const PLUGIN_NAME = 'chartwright';
/** A NUL, which YAML cannot hold, ends the text. The script is fixed, and no text of a user becomes part of it. */
const PASS_THROUGH = ['/bin/sh', '-c', String.raw`/bin/cat >&3 && printf '\000' >&3 && exec /bin/cat <&3`] as const;

export interface PostRendererRequest {
  /** The watch's patches. Without them, helm runs no post-renderer. */
  postRender?: object;
  release: ReleaseId;
}

export interface PostRendererInput extends PostRendererRequest {
  text: string;
  /** Undefined while it is not known whether Helm has changed any. */
  whitespace?: Whitespace;
}

export type PostRendererAnswer =
  /** `unmatched` are the indexes of the patches that matched no object. */
  | { manifest: string; unmatched: number[] }
  /** Nothing can be patched without the whitespace of these scalars. */
  | { doubtfulScalars: string[] }
  | { error: string };

const patchInThread = workerThreads<PostRendererInput, PostRendererAnswer>('patch-worker.js');

export async function runPostRendered(
  helm: HelmBinary,
  run: HelmRun,
  { postRender, release }: PostRendererRequest,
  // Helm 3 passes the text on as the chart has rendered it.
  whitespace: Whitespace | undefined = helm.major < 4 ? {} : undefined,
): Promise<HelmOutput> {
  if (!postRender) return helm.run(run);
  const { flags, environment } = connect(helm);
  const seen: { process?: HelmProcess; unmatched?: number[]; doubtfulScalars?: string[] } = {};
  const answer = async (socket: Duplex): Promise<void> => {
    const patched = await patchInThread({ text: await readManifest(socket), postRender, release, whitespace });
    if ('doubtfulScalars' in patched) seen.doubtfulScalars = patched.doubtfulScalars;
    if ('unmatched' in patched) seen.unmatched = patched.unmatched;
    // Helm 4 takes an empty output for a failure.
    if ('manifest' in patched) return void socket.end(patched.manifest || '# No objects\n');
    throw new HelmError(
      `cannot patch the chart's objects: ${'error' in patched ? patched.error : 'whitespace is missing'}`,
    );
  };
  try {
    const output = await helm.run({
      ...withFlags(run, flags),
      environment: { ...run.environment, ...environment },
      onSpawn(process) {
        seen.process = process;
        run.onSpawn?.(process);
      },
      // The socket stays open until helm is gone, since helm would take its end for an empty manifest.
      onSocket: (socket) => void answer(socket).catch((error: Error) => seen.process?.stop(error)),
    });
    return { ...output, unmatchedPatches: seen.unmatched };
  } catch (error) {
    if (!seen.doubtfulScalars) throw error;
    return runPostRendered(helm, run, { postRender, release }, await readWhitespace(helm, run, seen.doubtfulScalars));
  }
}

/** It never settles if helm ends without running its post-renderer. */
function readManifest(socket: Duplex): Promise<string> {
  return new Promise((resolve, reject) => {
    let text = '';
    socket.setEncoding('utf8').on('data', (part: string) => {
      if (text.length > MAX_RECORD_MIB * 2 ** 20) return reject(new ManifestTooLarge(MAX_RECORD_MIB));
      text += part;
      if (part.endsWith('\0')) resolve(text.slice(0, -1));
    });
  });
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
function connect(helm: HelmBinary): { flags: string[]; environment?: NodeJS.ProcessEnv } {
  const [command, ...args] = PASS_THROUGH;
  const argumentFlags = args.map((arg) => `--post-renderer-args=${arg}`);
  if (helm.major < 4) return { flags: [`--post-renderer=${command}`, ...argumentFlags] };
  const plugin = {
    apiVersion: 'v1',
    type: 'postrenderer/v1',
    name: PLUGIN_NAME,
    version: '1.0.0',
    runtime: 'subprocess',
    runtimeConfig: { platformCommand: [{ command }] },
  };
  helm.homeFolder.keepFile(`plugins/${PLUGIN_NAME}/plugin.yaml`, JSON.stringify(plugin));
  const environment = { HELM_PLUGINS: path.join(helm.home, 'plugins') };
  return { flags: [`--post-renderer=${PLUGIN_NAME}`, ...argumentFlags], environment };
}
