// Packages the operator for Operator Lifecycle Manager (OLM). A bundle holds a ClusterServiceVersion (CSV), the CRDs,
// and the other objects of config/default.

import semver from 'semver';
import { runKindOf } from '../../api/runs.ts';
import { messageOf } from '../../formats/errors.ts';
import { parseHelmYaml } from '../../formats/helm-yaml.ts';
import { valueAt, type JsonObject } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { merge } from '../../values/layers.ts';
import type { Crd } from '../crd/definition.ts';
import { acceptingStoredRuns } from '../crd/run-definition.ts';
import { readText, toYaml, type Files } from '../project/files.ts';
import { readManifests, type Manifest } from '../project/manifests.ts';
import type { Project } from '../project/project.ts';
import { capabilityOf, clusterServiceVersion, csvBase, runExamplesOf } from './csv.ts';
import { manifestFiles, parseVersion, type BundleFlags, type Contents, type Output } from './format.ts';
import { splitInstallation } from './installation.ts';

const ANNOTATIONS_FILE = 'bundle/metadata/annotations.yaml';

export async function olmBundle(project: Project, contents: Contents, flags: BundleFlags): Promise<Output> {
  const { projectName: name, apis, folder } = project;
  const labels = bundleLabels(name, await previousLabels(folder), flags);
  const previous = await csvIn(folder, 'bundle/manifests');
  const { version, replaces } = versionAndReplaces(name, previous?.object, flags);
  const installation = splitInstallation(contents.objects);
  const existingBase = await csvIn(folder, 'config/manifests/bases');
  const baseFile = existingBase?.file ?? `config/manifests/bases/${name}.clusterserviceversion.yaml`;
  const base = (existingBase?.object as JsonObject | undefined) ?? csvBase(project);
  const examples = contents.samples.map(({ object }) => ({ ...object, spec: object.spec ?? {} }));
  const csv = clusterServiceVersion({
    ...{ name, version, replaces, base: withCapability(base, project), installation },
    samples: [...examples, ...runExamplesOf(apis, examples)],
    images: contents.images,
    clusterWide: apis.some(({ watch }) => watch.releaseNamespace),
  });

  const manifests = [...installation.crds.map((crd) => upgradable(crd, project)), ...installation.others];
  const files: Files = new Map([
    [`bundle/manifests/${name}.clusterserviceversion.yaml`, toYaml(csv)],
    ...manifestFiles(
      'bundle/manifests',
      manifests.map((object) => [object, toYaml(object)]),
    ),
    [ANNOTATIONS_FILE, toYaml({ annotations: labels })],
    ['bundle.Dockerfile', dockerfile(labels)],
  ]);
  if (!existingBase) files.set(baseFile, `# Yours to edit: what OperatorHub shows of the operator.\n${toYaml(base)}`);

  const warnings = [
    ...installation.unsupported.map(
      ({ kind, metadata }) => `${kind} ${metadata.name} is left out: a bundle cannot contain that kind`,
    ),
    !valueAt(base, ['spec', 'maintainers', 0]) &&
      `OperatorHub asks for maintainers, each a name and an email. Add them to ${baseFile}`,
  ];
  return {
    folder: 'bundle',
    manifestsFolder: 'bundle/manifests',
    files,
    lines: [
      `Wrote bundle/ and bundle.Dockerfile for ${name}.v${version}${replaces ? `, which replaces ${replaces}` : ''}`,
      '',
      'Next:',
      '  operator-sdk bundle validate ./bundle --select-optional suite=operatorframework',
      '  docker build --file bundle.Dockerfile --tag BUNDLE_IMAGE .',
    ],
    warnings: warnings.filter((warning) => typeof warning === 'string'),
  };
}

/**
 * OLM refuses an upgrade whose CRD does not accept every stored object. A finished run cannot be changed, so it would
 * block the version that drops its operation, or narrows one of its parameters.
 */
function upgradable(object: KubeObject, { apis }: Project): KubeObject {
  const crd = object as unknown as Crd;
  const watches = apis.map(({ watch }) => watch).filter(({ group }) => group === crd.spec.group);
  const { kind } = crd.spec.names;
  const definesRuns =
    watches.some((watch) => runKindOf(watch).kind === kind) && !watches.some((watch) => watch.kind === kind);
  return definesRuns ? (acceptingStoredRuns(crd) as unknown as KubeObject) : object;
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

/** Returns a function that gives a label of the previous bundle by its short name, such as `channels`. */
async function previousLabels(folder: string): Promise<(key: string) => string | undefined> {
  const text = (await readText(folder, ANNOTATIONS_FILE)) ?? '';
  try {
    const [document] = parseHelmYaml(text);
    return (key) => {
      const value = valueAt(document, ['annotations', labelNamed(key)]);
      return typeof value === 'object' ? undefined : value?.toString();
    };
  } catch (cause) {
    throw new Error(`${ANNOTATIONS_FILE}: ${messageOf(cause)}`, { cause });
  }
}

function labelNamed(key: string): string {
  return `operators.operatorframework.io.bundle.${key}.v1`;
}

/** The channels stay those of the previous bundle, because a Subscription follows only the channel that it names. */
function bundleLabels(
  name: string,
  previous: (key: string) => string | undefined,
  flags: BundleFlags,
): Record<string, string> {
  const channels = (flags.channels ?? previous('channels') ?? 'alpha').split(',').map((channel) => channel.trim());
  const lastDefault = previous('channel.default');
  const keepsDefault = flags.channels === undefined || channels.includes(lastDefault ?? '');
  const defaultChannel = flags.defaultChannel ?? (keepsDefault ? lastDefault : undefined) ?? channels[0] ?? '';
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
  return Object.fromEntries(Object.entries(labels).map(([key, value]) => [labelNamed(key), value]));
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
