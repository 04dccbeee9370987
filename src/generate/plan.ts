import path from 'node:path';
import { messageOf } from '../formats/errors.ts';
import { ARGOCD_FILE, argoCdHealthChecks } from './argocd.ts';
import { buildGeneratedConfig } from './generated-config.ts';
import { generatedFileText, sameData, generatedFileState } from './project/generated-file.ts';
import { SCHEMA_FILE, schemaText } from './project/editor-schema.ts';
import { manifestsUnder, readText, withResources, type Files } from './project/files.ts';
import type { Project } from './project/project.ts';
import { defaultImage, scaffoldFolders } from './project/scaffold.ts';
import type { ChartLoader } from './chart-loader.ts';

export interface PlanOptions {
  /** Also replaces the CRDs and roles that the user edited or wrote by hand. */
  force?: boolean;
  /**
   * Drops the permissions that no chart needs any more, and closes the CRD of a watch with `expose`, although stored
   * resources would lose their other fields.
   */
  prune?: boolean;
  /** An earlier API version to take out of the CRDs. */
  dropVersion?: string;
  /** Starts to generate the health checks for Argo CD. */
  argocd?: boolean;
  /** The operator's image. It is used only if config/manager has to be created. */
  image?: string;
}

/** The changes that would bring config/ up to date. */
interface Plan {
  /** The files to write. */
  files: Files;
  warnings: string[];
  /** Generated files that were edited by hand. They are not overwritten. */
  edited: string[];
  /**
   * The edited files that are also out of date, because watches.yaml or a chart has changed since they were generated.
   */
  conflicting: string[];
}

/**
 * Compares a project's config/ with what it should contain, and returns the files to write. It writes nothing itself.
 */
export async function planConfig(loader: ChartLoader, project: Project, options: PlanOptions = {}): Promise<Plan> {
  const { folder, projectName } = project;
  const { objects, samples, notes, warnings } = await buildGeneratedConfig(loader, project, options);
  if (options.argocd || (await readText(folder, ARGOCD_FILE)) !== undefined)
    objects.set(ARGOCD_FILE, argoCdHealthChecks(project.apis.map(({ watch }) => watch)));
  const plan: Plan = { files: new Map(), warnings: [...project.warnings, ...warnings], edited: [], conflicting: [] };
  const created: string[] = [];
  const createOnce = async (name: string, text: string): Promise<boolean> => {
    const absent = (await readText(folder, name)) === undefined;
    if (absent) plan.files.set(name, text);
    return absent;
  };

  // A folder that already has a kustomization.yaml belongs to the user. Its scaffold files are not written again, not
  // even those that the user deleted.
  const scaffold = scaffoldFolders({ projectName, image: options.image ?? defaultImage(projectName) });
  for (const [base, files] of Object.entries(scaffold)) {
    if ((await readText(folder, `${base}/kustomization.yaml`)) !== undefined) continue;
    for (const [name, text] of Object.entries(files)) await createOnce(`${base}/${name}`, text);
  }
  for (const [name, text] of samples) if (await createOnce(name, text)) created.push(name);

  for (const [name, object] of objects) {
    const wanted = generatedFileText(object);
    const state = generatedFileState(await readText(folder, name), wanted);
    if (state === 'missing') created.push(name);
    if (state === 'current') continue;
    if (state === 'missing' || state === 'stale' || options.force) {
      plan.files.set(name, wanted);
      plan.warnings.push(...(notes.get(name) ?? []));
    } else if (state === 'owned') {
      plan.warnings.push(`${name} was not made by chartwright generate, and is left alone. --force replaces it`);
    } else {
      plan.edited.push(name);
      if (state === 'conflicting') plan.conflicting.push(name);
    }
  }

  const editorSchema = await readText(folder, SCHEMA_FILE);
  if (editorSchema !== undefined && !sameData(editorSchema, schemaText())) plan.files.set(SCHEMA_FILE, schemaText());
  for (const base of Object.keys(scaffold)) await listResources(plan, { folder, base, created });
  return plan;
}

/**
 * Adds the newly created files under `base` to the `resources` of its kustomization.yaml. If the kustomization of
 * config/crd or config/samples is itself new, the manifests that are already in that folder are added too.
 */
async function listResources(
  { files }: Plan,
  { folder, base, created }: { folder: string; base: string; created: string[] },
): Promise<void> {
  const name = `${base}/kustomization.yaml`;
  const current = files.get(name)?.toString() ?? (await readText(folder, name));
  const earlier = files.has(name) && /crd|samples/.test(base) ? await manifestsUnder(folder, base) : [];
  const resources = [...earlier, ...created.filter((file) => file.startsWith(`${base}/`))];
  if (resources.length === 0) return;
  try {
    const text = withResources(
      current,
      resources.map((file) => path.posix.relative(base, file)),
    );
    if (text !== current) files.set(name, text);
  } catch (cause) {
    throw new Error(`${name}: ${messageOf(cause)}`, { cause });
  }
}
