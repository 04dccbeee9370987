// This folder implements the `bundle` command, which packages an operator project for Operator Lifecycle Manager (OLM).
// A bundle holds a ClusterServiceVersion (CSV), the CRDs, and the other objects of config/default.

import { rm } from 'node:fs/promises';
import path from 'node:path';
import { execa } from 'execa';
import semver from 'semver';
import { messageOf } from '../../formats/errors.ts';
import { parseHelmYaml } from '../../formats/helm-yaml.ts';
import { leavesOf, valueAt, type JsonObject } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { KUBECTL } from '../../binaries/programs.ts';
import { merge } from '../../values/layers.ts';
import type { CommandReport } from '../command.ts';
import { checkedImage } from '../names.ts';
import { planConfig } from '../plan.ts';
import { toYaml, writeFiles, type Files } from '../project/files.ts';
import { isObject, isOfKind, readManifests, type Manifest } from '../project/manifests.ts';
import { loadProject, type Project } from '../project/project.ts';
import { render, createValuesBuilder } from '../render.ts';
import type { ChartLoader } from '../chart-loader.ts';
import { renderStepOffline, stepTemplatesOf } from '../step-templates.ts';
import { capabilityOf, clusterServiceVersion, csvBase, runExamplesOf } from './csv.ts';
import { splitInstallation } from './installation.ts';

export interface BundleFlags {
  version?: string;
  image?: string;
  channels: string;
  defaultChannel?: string;
  replaces?: string;
}

/**
 * Writes bundle/ and bundle.Dockerfile from the output of `kustomize` on config/default, or on the folder of a remote
 * project, so the user's patches are included.
 */
export async function bundle(loader: ChartLoader, folder: string, flags: BundleFlags): Promise<CommandReport> {
  const project = await loadProject(loader, folder);
  const { projectName: name, apis } = project;
  if (apis.length === 0) throw new Error('watches.yaml has no kinds. Add one with "chartwright create api"');
  const labels = bundleLabels(name, flags);
  const previous = await csvIn(folder, 'bundle/manifests');
  const { version, replaces } = versionAndReplaces(name, previous?.object, flags);
  const { files: stale } = await planConfig(loader, project);
  if (stale.size > 0) throw new Error('config/ is out of date. Run "chartwright generate" first');

  const installation = splitInstallation(
    await kustomize(loader, project.remote ? folder : path.join(folder, 'config/default')),
    checkedImage(flags.image),
  );
  const samples = (await readManifests(folder, 'config/samples')).manifests.filter((sample) =>
    apis.some(({ watch }) => isOfKind(sample, watch)),
  );
  const existingBase = await csvIn(folder, 'config/manifests/bases');
  const baseFile = existingBase?.file ?? `config/manifests/bases/${name}.clusterserviceversion.yaml`;
  const base = (existingBase?.object as JsonObject | undefined) ?? csvBase(project);
  const examples = samples.map(({ object }) => ({ ...object, spec: object.spec ?? {} }));
  const csv = clusterServiceVersion({
    ...{ name, version, replaces, base: withCapability(base, project), installation },
    samples: [...examples, ...runExamplesOf(apis, examples)],
    images: await imagesOf(loader, project, samples),
    clusterWide: apis.some(({ watch }) => watch.releaseNamespace),
  });

  const files: Files = new Map([
    [`bundle/manifests/${name}.clusterserviceversion.yaml`, toYaml(csv)],
    ...[...installation.crds, ...installation.others].map(
      (object) =>
        [
          `bundle/manifests/${object.metadata.name.replace(/[^\w.-]/g, '-')}.${object.kind.toLowerCase()}.yaml`,
          toYaml(object),
        ] as const,
    ),
    ['bundle/metadata/annotations.yaml', toYaml({ annotations: labels })],
    ['bundle.Dockerfile', dockerfile(labels)],
  ]);
  if (!existingBase) files.set(baseFile, `# Yours to edit: what OperatorHub shows of the operator.\n${toYaml(base)}`);
  await rm(path.join(folder, 'bundle/manifests'), { recursive: true, force: true });
  await writeFiles(folder, files);

  const warnings = [
    ...installation.unsupported.map(
      ({ kind, metadata }) => `${kind} ${metadata.name} is left out: a bundle cannot contain that kind`,
    ),
    !installation.image.includes('/') && `the image ${installation.image} names no registry. Pass one with --image`,
    !valueAt(base, ['spec', 'maintainers', 0]) &&
      `OperatorHub asks for maintainers, each a name and an email. Add them to ${baseFile}`,
  ];
  return {
    lines: [
      `Wrote bundle/ and bundle.Dockerfile for ${name}.v${version}${replaces ? `, which replaces ${replaces}` : ''}`,
      '',
      'Next:',
      '  operator-sdk bundle validate ./bundle --select-optional suite=operatorframework',
      '  docker build --file bundle.Dockerfile --tag BUNDLE_IMAGE .',
    ],
    warnings: warnings.filter((warning) => typeof warning === 'string'),
    errors: [],
  };
}

/** The two levels that `bundle` itself writes follow the watches. Any other is the user's own statement. */
function withCapability(base: JsonObject, { apis }: Project): JsonObject {
  const stated = valueAt(base, ['metadata', 'annotations', 'capabilities']);
  const isDerived = stated === 'Seamless Upgrades' || stated === 'Full Lifecycle';
  return isDerived ? merge(base, { metadata: { annotations: { capabilities: capabilityOf(apis) } } }) : base;
}

/** Finds the ClusterServiceVersion in a folder of the project. */
async function csvIn(folder: string, name: string): Promise<Manifest | undefined> {
  const { manifests, errors } = await readManifests(folder, name);
  if (errors.length > 0) throw new Error(errors.join('\n'));
  return manifests.find(({ object }) => object.kind === 'ClusterServiceVersion');
}

/**
 * Decides the bundle's version and the version that it `replaces`. By default, a higher version replaces the previous
 * bundle, and rebuilding the same version keeps the previous bundle's `replaces`.
 */
function versionAndReplaces(
  name: string,
  previous: KubeObject | undefined,
  flags: BundleFlags,
): { version: string; replaces?: string } {
  const last = previous?.spec as { version?: string; replaces?: string } | undefined;
  const parseVersion = (text: string, flag: string): string => {
    const version = semver.valid(text);
    if (!version || /[A-Z+]/.test(text)) throw new Error(`${flag} must be a version such as 1.2.3, not "${text}"`);
    return version;
  };
  const version = parseVersion(flags.version ?? last?.version ?? '0.0.1', '--version');
  if (flags.replaces === 'none') return { version };
  const older =
    flags.replaces === undefined ? last?.version : parseVersion(flags.replaces.replace(`${name}.v`, ''), '--replaces');
  if (older === undefined) return { version };
  if (older === version && flags.replaces === undefined) return { version, replaces: last?.replaces };
  if (semver.lte(version, older)) {
    throw new Error(
      `${version} cannot replace ${older}. Pass a higher --version, or --replaces with an older version or "none"`,
    );
  }
  return { version, replaces: `${name}.v${older}` };
}

function bundleLabels(name: string, flags: BundleFlags): Record<string, string> {
  const channels = flags.channels.split(',').map((channel) => channel.trim());
  const { defaultChannel = channels[0] ?? '' } = flags;
  const wrong = [...channels, defaultChannel].find((channel) => !/^\w[\w.-]*$/.test(channel));
  if (wrong !== undefined) throw new Error(`"${wrong}" is not a valid channel name: use letters, digits, "." and "-"`);
  const labels = {
    mediatype: 'registry+v1',
    manifests: 'manifests/',
    metadata: 'metadata/',
    package: name,
    channels: channels.join(','),
    'channel.default': defaultChannel,
  };
  return Object.fromEntries(
    Object.entries(labels).map(([key, value]) => [`operators.operatorframework.io.bundle.${key}.v1`, value]),
  );
}

function dockerfile(labels: Record<string, string>): string {
  const lines = Object.entries(labels).map(([key, value]) => `LABEL ${key}=${value}`);
  return [
    'FROM scratch',
    '',
    ...lines,
    '',
    'COPY bundle/manifests /manifests/',
    'COPY bundle/metadata /metadata/',
    '',
  ].join('\n');
}

async function kustomize(loader: ChartLoader, folder: string): Promise<KubeObject[]> {
  const result = await execa(await loader.findProgram(KUBECTL), ['kustomize', path.resolve(folder)], { reject: false });
  if (result.failed)
    throw new Error(`cannot build ${path.join(folder, 'kustomization.yaml')}: ${result.stderr || result.shortMessage}`);
  return (parseHelmYaml(result.stdout) as unknown[]).filter(isObject);
}

/**
 * Returns the container images that the charts and steps render for the samples. A kind with no sample uses the chart's defaults.
 */
async function imagesOf(loader: ChartLoader, { apis }: Project, samples: Manifest[]): Promise<string[]> {
  const images: string[] = [];
  for (const { watch, chart } of apis) {
    const steps = await stepTemplatesOf({ watch, chart });
    const valuesFor = await createValuesBuilder(watch, chart.version, {
      helm: loader.helm,
      environment: loader.options.environment,
    });
    const specs = samples.filter((sample) => isOfKind(sample, watch)).map(({ object }) => object.spec);
    for (const spec of specs.length > 0 ? specs : [{}]) {
      const objects = await render(loader.helm, {
        archive: chart.archive,
        release: 'sample',
        values: valuesFor(spec),
        postRender: watch.postRender,
      }).catch((cause: unknown) => {
        throw new Error(`${watch.kind} needs a sample that renders: ${messageOf(cause)}`, { cause });
      });
      for (const step of steps)
        objects.push(...(await renderStepOffline(loader, step, { chart, release: 'sample', values: valuesFor(spec) })));
      for (const [keys, leaf] of leavesOf(objects as unknown as JsonObject[])) {
        if (typeof leaf === 'string' && leaf && /containers,\d+,image$/i.test(keys.join())) images.push(leaf);
      }
    }
  }
  return images.sort();
}
