import { planConfig } from './plan.ts';
import { writeFiles } from './project/files.ts';
import { loadProject } from './project/project.ts';
import type { Workbench } from './workbench.ts';

/** What a command has to tell. It failed if there are faults. */
export interface Report {
  lines: string[];
  warnings: string[];
  faults: string[];
}

const EDIT_REMEDY = 'Move the edit to a kustomize patch and pass --force, or delete its first line to own the file';

/** Refreshes what derives from the charts or, with `check`, only says what is out of date. */
export async function generate(
  bench: Workbench,
  { folder, check, force }: { folder: string; check?: boolean; force?: boolean },
): Promise<Report> {
  const { files, warnings, edited, conflicting } = await planConfig(bench, await loadProject(bench, folder), { force });
  const names = [...files.keys()].sort();
  const editedNote = (name: string): string => `${name} was edited by hand, and is left alone. ${EDIT_REMEDY}`;
  if (check) {
    const faults = [
      ...names.map((name) => `${name} is out of date. Run "chartwright generate"`),
      ...edited.map(editedNote),
    ];
    return { lines: faults.length === 0 ? ['config/ is up to date'] : [], warnings, faults };
  }
  await writeFiles(folder, files);
  return {
    lines: names.length + edited.length === 0 ? ['config/ is up to date'] : names.map((name) => `Wrote ${name}`),
    warnings: [...warnings, ...edited.filter((name) => !conflicting.includes(name)).map(editedNote)],
    faults: conflicting.map((name) => `${name} is out of date, but was edited by hand. ${EDIT_REMEDY}`),
  };
}
