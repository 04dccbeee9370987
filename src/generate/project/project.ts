import { existsSync } from 'node:fs';
import path from 'node:path';
import { loadWatches } from '../../watches/load.ts';
import type { Watch } from '../../watches/watch.ts';
import type { LoadedChart, Workbench } from '../workbench.ts';
import { readIdentity, type Identity } from './identity.ts';

export interface Api {
  watch: Watch;
  chart: LoadedChart;
}

/** An operator project: a folder with a watches.yaml. */
export interface Project extends Identity {
  folder: string;
  apis: Api[];
  warnings: string[];
}

export function watchesFileIn(folder: string): string {
  const file = path.join(folder, 'watches.yaml');
  if (!existsSync(file)) throw new Error('there is no watches.yaml here. Start a project with "chartwright init"');
  return file;
}

export async function loadProject(bench: Workbench, folder: string): Promise<Project> {
  const { watches, warnings } = await loadWatches(watchesFileIn(folder));
  const apis: Api[] = [];
  for (const watch of watches) apis.push({ watch, chart: await bench.load(watch) });
  return { ...(await readIdentity(folder)), folder, apis, warnings };
}
