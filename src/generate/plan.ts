import path from 'node:path';
import { messageOf } from '../formats/errors.ts';
import { derive } from './derive.ts';
import { derivedText, sameData, stateOf } from './project/derived.ts';
import { SCHEMA_FILE, schemaText } from './project/editor-schema.ts';
import { manifestsUnder, readText, withResources, type Files } from './project/files.ts';
import type { Project } from './project/project.ts';
import { defaultImage, scaffoldFolders } from './project/scaffold.ts';
import type { Workbench } from './workbench.ts';

export interface PlanOptions {
  /** Replaces derived files that the user edited or owns. */
  force?: boolean;
  image?: string;
}

/** What would bring config/ up to date. */
export interface Plan {
  files: Files;
  warnings: string[];
  /** Derived files that were edited by hand, and are left alone. */
  edited: string[];
  /** Those of them that the charts have moved on from. */
  conflicting: string[];
}

export async function planConfig(bench: Workbench, project: Project, options: PlanOptions = {}): Promise<Plan> {
  const { folder, projectName } = project;
  const { objects, samples, notes, warnings } = await derive(bench, project);
  const plan: Plan = { files: new Map(), warnings: [...project.warnings, ...warnings], edited: [], conflicting: [] };
  const created: string[] = [];
  const createOnce = async (name: string, text: string): Promise<boolean> => {
    const absent = (await readText(folder, name)) === undefined;
    if (absent) plan.files.set(name, text);
    return absent;
  };

  // A folder with a kustomization is the user's, down to the files that they deleted from it.
  const scaffold = scaffoldFolders({ projectName, image: options.image ?? defaultImage(projectName) });
  for (const [base, files] of Object.entries(scaffold)) {
    if ((await readText(folder, `${base}/kustomization.yaml`)) !== undefined) continue;
    for (const [name, text] of Object.entries(files)) await createOnce(`${base}/${name}`, text);
  }
  for (const [name, text] of samples) if (await createOnce(name, text)) created.push(name);

  for (const [name, object] of objects) {
    const wanted = derivedText(object);
    const state = stateOf(await readText(folder, name), wanted);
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

/** A new kustomization of CRDs or samples also takes in the files that were there before it. */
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
