import { existsSync, readdirSync, statSync } from 'node:fs';
import path from 'node:path';
import { REFUSED_FOLDER } from '../generate/project/files.ts';
import { groupOf, type ApiResource } from '../kube/object.ts';
import { watchId, type Watch } from '../watches/watch.ts';
import { isKustomization, type ClientTools } from './client-tools.ts';

export const SAMPLES = 'config/samples';
/** What kubectl says about a folder or a kustomization without objects. */
const NO_OBJECTS = /no objects passed to apply|kustomization.yaml is empty/;

/** Applies a file, a kustomization, or a folder without its resources that must be refused. There need not be any. */
export async function applySamples(tools: ClientTools, source: string): Promise<void> {
  if (!existsSync(source)) return;
  const isPlainFolder = statSync(source).isDirectory() && !isKustomization(source);
  const files = isPlainFolder ? manifestsIn(source) : undefined;
  if (files?.length === 0) return;
  await tools.apply(source, { files }).catch((error: Error) => {
    if (!NO_OBJECTS.test(error.message)) throw error;
  });
}

/** The files that `kubectl apply --recursive` would read, which has no way to leave a folder out. */
function manifestsIn(folder: string): string[] {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((name) => /\.(ya?ml|json)$/.test(name) && !name.startsWith(REFUSED_FOLDER + path.sep))
    .sort()
    .map((name) => path.join(folder, name));
}

/** The kinds of the samples. `source` may also define others, such as those of runs, which never become Ready. */
export function watchedKindsOf(watches: Watch[], served: ApiResource[], source: string): ApiResource[] {
  return watches.map((watch) => {
    const api = served.find(({ apiVersion, kind }) => kind === watch.kind && groupOf(apiVersion) === watch.group);
    if (!api) throw new Error(`${source} has no CRD of ${watchId(watch)}. Run "chartwright generate"`);
    return api;
  });
}
