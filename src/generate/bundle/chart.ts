// Packages the operator as a Helm chart. The CRDs are templates, because Helm never upgrades those in crds/.

import { existsSync } from 'node:fs';
import path from 'node:path';
import { messageOf } from '../../formats/errors.ts';
import { parseHelmYaml } from '../../formats/helm-yaml.ts';
import { isJsonObject, type JsonObject } from '../../formats/json.ts';
import { readText, toYaml } from '../project/files.ts';
import type { Project } from '../project/project.ts';
import { defaultValuesOf, templatesOf } from './chart-templates.ts';
import { valuesSchemaText, valuesText } from './chart-values.ts';
import { manifestFiles, parseVersion, type BundleFlags, type Contents, type Output } from './format.ts';
import { minKubeVersionOf } from './kube-version.ts';
import { managerIn } from './manager.ts';

const HEADER = '# Made by chartwright bundle';

export async function helmChart(project: Project, { objects }: Contents, flags: BundleFlags): Promise<Output> {
  const { projectName: name, apis } = project;
  if ((flags.channels ?? flags.defaultChannel ?? flags.replaces) !== undefined)
    throw new Error('--channels, --default-channel and --replaces are only for --format olm');
  const previous = await previousMetadata(project.folder);
  const lastVersion = typeof previous.version === 'string' ? previous.version : '0.0.1';
  const version = parseVersion(flags.version ?? lastVersion, '--version');
  const metadata = {
    apiVersion: 'v2',
    name,
    description: `Installs, upgrades and repairs ${apis.map(({ watch }) => watch.kind).join(', ')}`,
    ...previous,
    version,
    appVersion: version,
    // Without "-0", Helm would refuse the versions of managed clusters, such as 1.30.2-eks-1552ad0.
    kubeVersion: `>=${minKubeVersionOf(objects)}-0`,
  };
  const values = defaultValuesOf(
    objects,
    apis.some(({ watch }) => watch.releaseNamespace),
  );
  const { args = [] } = managerIn(objects).container;
  const electsLeader = args.some((arg) => /^--(leader-elect|enable-leader-election)(=true)?$/.test(arg));
  return {
    folder: 'chart',
    manifestsFolder: 'chart/templates',
    files: new Map([
      ['chart/Chart.yaml', `${HEADER}, which sets the versions and keeps your other fields.\n${toYaml(metadata)}`],
      ['chart/values.yaml', valuesText(values)],
      ['chart/values.schema.json', valuesSchemaText(values, { electsLeader })],
      ...manifestFiles('chart/templates', templatesOf(objects, name)),
    ]),
    lines: [
      `Wrote chart/ for ${name} ${version}`,
      '',
      'Next:',
      `  helm upgrade --install ${name} ./chart --namespace ${name}-system --create-namespace`,
    ],
    warnings: [],
  };
}

/** Throws if chart/ is something else, such as the chart that the operator installs. */
async function previousMetadata(folder: string): Promise<JsonObject> {
  if (!existsSync(path.join(folder, 'chart'))) return {};
  const text = (await readText(folder, 'chart/Chart.yaml')) ?? '';
  if (!text.includes(HEADER))
    throw new Error('chart/ was not made by chartwright bundle, and is left alone. Move it to another folder');
  try {
    return parseHelmYaml(text).find(isJsonObject) ?? {};
  } catch (cause) {
    throw new Error(`chart/Chart.yaml: ${messageOf(cause)}`, { cause });
  }
}
