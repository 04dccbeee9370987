import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import path from 'node:path';
import { shellWord } from '../formats/shell.ts';
import type { CommandFolders, CommandReport } from './command.ts';
import { checkedImage } from './names.ts';
import { prepareApi, obtainChart, withEntry, type ApiFlags, type NewApi } from './new-api.ts';
import { planConfig } from './plan.ts';
import { DOCKERFILE } from './project/dockerfile.ts';
import { SCHEMA_FILE, schemaText } from './project/editor-schema.ts';
import { readText, writeFiles, type Files } from './project/files.ts';
import { DEFAULT_DOMAIN, projectFileText, MAX_PROJECT_NAME_LENGTH, toProjectName } from './project/project-file.ts';
import { loadProject, type Project } from './project/project.ts';
import { remoteKustomization, STOCK_IMAGE } from './project/remote.ts';
import { defaultImage } from './project/scaffold.ts';
import { repositoryOf, workflowFileOf, workflowText } from './project/workflow.ts';
import type { ChartLoader } from './chart-loader.ts';

export interface InitFlags extends ApiFlags {
  projectName?: string;
  image?: string;
  remote?: boolean;
}

const EMPTY_WATCHES = `# yaml-language-server: $schema=./${SCHEMA_FILE}\n[]\n`;

/**
 * The `init` command: creates an operator project, with a first kind if the flags name a chart or a kind. It does all
 * its checks before it writes the first file, so a failed check leaves the folder as it was.
 */
export async function init(loader: ChartLoader, folders: CommandFolders, flags: InitFlags): Promise<CommandReport> {
  const { folder } = folders;
  if (flags.remote && existsSync(path.join(folder, 'Dockerfile'))) {
    throw new Error('there is a Dockerfile here, but a project made with --remote builds no image. Delete it first');
  }
  if (!flags.force && existsSync(path.join(folder, 'watches.yaml'))) {
    throw new Error('this is a project already. Add a chart with "chartwright create api", or start over with --force');
  }
  const { helmChart, helmChartRepo, helmChartVersion, kind, group, version, remote = false } = flags;
  const wantsApi = [helmChart, helmChartRepo, helmChartVersion, kind, group, version].some(Boolean);
  const chart = wantsApi ? await obtainChart(loader, { folder, remote }, flags) : undefined;
  const suggested = chart
    ? `${chart.metadata.name.replace(/-operator$/, '')}-operator`
    : path.basename(path.resolve(folder));
  const settings = {
    projectName: flags.projectName ?? toProjectName(suggested),
    domain: flags.domain ?? DEFAULT_DOMAIN,
  };
  if (settings.projectName !== toProjectName(settings.projectName)) {
    throw new Error(
      `--project-name must be up to ${MAX_PROJECT_NAME_LENGTH} lower-case letters, digits and "-", and start with a letter`,
    );
  }
  const image = checkedImage(flags.image) ?? (remote ? STOCK_IMAGE : defaultImage(settings.projectName));

  // The plan is made for an empty folder so that it lists every file. `prepareForWriting` can then report all of those
  // that already exist.
  const project: Project = { ...settings, folder, remote, apis: [], warnings: [] };
  const api = chart && (await prepareApi(loader, project, chart, flags));
  const plan = await planConfig(
    loader,
    { ...project, folder: await loader.tempFolder(), apis: api ? [api] : [] },
    { image },
  );
  const workflow = workflowFileOf(settings.projectName);
  const repository = repositoryOf(folder);
  const subfolder = path.relative(repository, folder);
  const files: Files = new Map([
    ['PROJECT', projectFileText(settings)],
    remote ? ['kustomization.yaml', remoteKustomization(settings.projectName)] : ['Dockerfile', DOCKERFILE],
    ['watches.yaml', api ? withEntry(EMPTY_WATCHES, api.entry) : EMPTY_WATCHES],
    [SCHEMA_FILE, schemaText()],
    [workflow, workflowText(settings.projectName, subfolder)],
    // The Dockerfile copies this folder even when every chart is remote.
    ...(api || remote ? [] : [['helm-charts/.gitkeep', ''] as const]),
    ...plan.files,
  ]);
  await prepareForWriting(folder, { names: [...files.keys()], api, force: flags.force });
  await writeFiles(folder, new Map([...files, ...(api?.files ?? [])]));

  const written = remote
    ? `Wrote PROJECT, kustomization.yaml, watches.yaml, ${SCHEMA_FILE}, config/ and ${workflow}`
    : `Wrote PROJECT, Dockerfile, watches.yaml, ${SCHEMA_FILE}, helm-charts/, config/ and ${workflow}`;
  const steps = api
    ? nextSteps(api, { ...folders, remote }, image)
    : ['Next, add a chart:', '  chartwright create api --helm-chart CHART'];
  const warnings = [...(api?.warnings ?? []), ...plan.warnings];
  if (subfolder)
    warnings.push(
      `GitHub runs only the workflows at the top of a repository, so move ${workflow} to ${path.join(path.relative(folder, repository), workflow)}`,
    );
  return { lines: [written, '', ...steps], warnings, errors: [] };
}

/** The `create api` command: adds a kind and its chart to an existing project. */
export async function createApi(loader: ChartLoader, folders: CommandFolders, flags: ApiFlags): Promise<CommandReport> {
  const { folder } = folders;
  const project = await loadProject(loader, folder);
  const api = await prepareApi(loader, project, await obtainChart(loader, project, flags), flags);
  const plan = await planConfig(loader, { ...project, apis: [...project.apis, api] });
  const watches = withEntry((await readText(folder, 'watches.yaml')) ?? '', api.entry);
  await prepareForWriting(folder, { names: [], api, force: flags.force });
  await writeFiles(folder, new Map([...api.files, ...plan.files, ['watches.yaml', watches]]));

  const written = ['watches.yaml', ...(api.files.size > 0 ? [`${api.chartFolder}/`] : []), ...plan.files.keys()];
  const kept = plan.conflicting.map(
    (name) => `${name} was edited by hand, so it lacks the new kind. See "chartwright generate"`,
  );
  return {
    lines: [...written.map((name) => `Wrote ${name}`), '', ...nextSteps(api, { ...folders, ...project }, 'IMAGE')],
    warnings: [...api.warnings, ...plan.warnings, ...kept],
    errors: [],
  };
}

/**
 * Throws if any of the files or the chart's folder already exists, unless `force` is set. With `force`, it deletes the
 * old copy of the chart.
 */
async function prepareForWriting(
  folder: string,
  { names, api, force }: { names: string[]; api?: NewApi; force?: boolean },
): Promise<void> {
  const chartFolders = api && api.files.size > 0 ? [api.chartFolder] : [];
  const taken = [...chartFolders, ...names].filter((name) => existsSync(path.join(folder, name)));
  if (taken.length > 0 && !force) {
    throw new Error(`nothing was written, because these are in the way: ${taken.join(', ')}. --force replaces them`);
  }
  // Writing over the old folder is not enough: templates of the old version would stay and become part of the chart.
  for (const name of chartFolders) await rm(path.join(folder, name), { recursive: true, force: true });
}

function nextSteps(
  { watch }: NewApi,
  { packageFolder, remote }: { packageFolder: string; remote: boolean },
  image: string,
): string[] {
  const deployment = remote
    ? [
        "To deploy it, check that your cluster can pull the copy of Chartwright's image in config/manager/kustomization.yaml, and run:",
        '  kubectl apply -k .',
      ]
    : [
        'To deploy it, check that your cluster can pull the image in config/manager/kustomization.yaml, and run:',
        `  docker build --build-context chartwright=${shellWord(packageFolder)} --tag ${image} .`,
        `  docker push ${image}`,
        '  kubectl apply -k config/default',
      ];
  return [
    `Try ${watch.kind} on a local control plane, with no cluster and no image:`,
    '  chartwright sandbox',
    '',
    ...deployment,
    '  kubectl apply -k config/samples',
    '',
    'After a change to a chart or to watches.yaml:',
    '  chartwright generate',
    ...(remote ? ['  kubectl apply -k .'] : []),
  ];
}
