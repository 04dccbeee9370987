import { cpSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { execa } from 'execa';
import { parse } from 'yaml';
import { tempFolder, tools } from './tools.ts';

export function testChart(name) {
  return path.join(import.meta.dirname, '../charts', name);
}

/** The project that `chartwright init` makes of a test chart. */
export async function initProject(chart, ...flags) {
  const project = projectFolder();
  await project.run('init', '--helm-chart', testChart(chart), ...flags);
  return project;
}

/** A folder in which to run the project commands, and to read and edit files as a user would. */
export function projectFolder(folder = tempFolder()) {
  const at = (name) => path.join(folder, name);
  const read = (name) => readFileSync(at(name), 'utf8');
  const chartwright = (args, options?) =>
    execa(process.execPath, [tools.chartwright, ...args], { cwd: folder, ...options });

  function write(name, text) {
    mkdirSync(path.dirname(at(name)), { recursive: true });
    writeFileSync(at(name), text);
  }

  return {
    folder,
    at,
    read,
    write,
    yaml: (name) => parse(read(name)),
    edit: (name, change) => write(name, change(read(name))),
    run: (...args) => chartwright(args),
    /** Resolves when the command fails, too. */
    attempt: (...args) => chartwright(args, { reject: false }),

    /** The text of every file, by name. */
    snapshot() {
      const names = readdirSync(folder, { recursive: true }).filter((name) => statSync(at(name)).isFile());
      return Object.fromEntries(names.sort().map((name) => [name, read(name)]));
    },

    copy() {
      const copy = projectFolder();
      cpSync(folder, copy.folder, { recursive: true });
      return copy;
    },
  };
}
