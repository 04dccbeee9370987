// This folder implements the `bundle` command, which packages an operator project for Operator Lifecycle Manager or
// as a Helm chart.

import { rm } from 'node:fs/promises';
import path from 'node:path';
import { execa } from 'execa';
import { parseHelmYaml } from '../../formats/helm-yaml.ts';
import type { KubeObject } from '../../kube/object.ts';
import { KUBECTL } from '../../binaries/programs.ts';
import type { CommandReport } from '../command.ts';
import { checkedImage } from '../names.ts';
import { planConfig } from '../plan.ts';
import { writeFiles } from '../project/files.ts';
import { isObject, isOfKind, readManifests } from '../project/manifests.ts';
import { loadProject } from '../project/project.ts';
import type { ChartLoader } from '../chart-loader.ts';
import { helmChart } from './chart.ts';
import { pinImages } from './digests.ts';
import type { BundleFlags } from './format.ts';
import { imagesOf, type ImageList } from './images.ts';
import { managerIn } from './manager.ts';
import { olmBundle } from './olm.ts';

const FORMATS = { olm: olmBundle, helm: helmChart };

/**
 * Packages the output of `kustomize` on config/default, or on the folder of a remote project, so the user's patches are
 * included. It writes nothing until every step that may fail has passed.
 */
export async function bundle(loader: ChartLoader, folder: string, flags: BundleFlags): Promise<CommandReport> {
  const project = await loadProject(loader, folder);
  if (project.apis.length === 0) throw new Error('watches.yaml has no kinds. Add one with "chartwright create api"');
  const { files: stale } = await planConfig(loader, project);
  if (stale.size > 0) throw new Error('config/ is out of date. Run "chartwright generate" first');

  const built = await kustomize(loader, project.remote ? folder : path.join(folder, 'config/default'));
  const { container } = managerIn(built);
  container.image = checkedImage(flags.image) ?? container.image;
  const samples = (await readManifests(folder, 'config/samples')).manifests.filter((sample) =>
    project.apis.some(({ watch }) => isOfKind(sample, watch)),
  );
  const listImages = (objects: KubeObject[]): Promise<ImageList> => imagesOf(loader, project, { objects, samples });
  const { objects, images, warnings } = flags.useImageDigests
    ? await pinImages(built, listImages, loader.options.environment)
    : { objects: built, ...(await listImages(built)) };

  const output = await FORMATS[flags.format](project, { objects, samples, images }, flags);
  output.files.set(`${output.folder}/images.txt`, `${images.join('\n')}\n`);
  await rm(path.join(folder, output.manifestsFolder), { recursive: true, force: true });
  await writeFiles(folder, output.files);
  if (!container.image.includes('/'))
    warnings.push(`the image ${container.image} names no registry. Pass one with --image`);
  return { lines: output.lines, warnings: [...warnings, ...output.warnings], errors: [] };
}

async function kustomize(loader: ChartLoader, folder: string): Promise<KubeObject[]> {
  const result = await execa(await loader.findProgram(KUBECTL), ['kustomize', path.resolve(folder)], { reject: false });
  if (result.failed)
    throw new Error(`cannot build ${path.join(folder, 'kustomization.yaml')}: ${result.stderr || result.shortMessage}`);
  return (parseHelmYaml(result.stdout) as unknown[]).filter(isObject);
}
