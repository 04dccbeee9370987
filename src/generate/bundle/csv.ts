import semver from 'semver';
import { runKindOf } from '../../api/runs.ts';
import { isJsonObject, stringifyJson, valueAt, type Json, type JsonObject } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { merge } from '../../values/layers.ts';
import type { Crd } from '../crd/definition.ts';
import { toDnsLabel } from '../names.ts';
import type { Project } from '../project/project.ts';
import type { Installation } from './installation.ts';
import { minKubeVersionOf } from './kube-version.ts';

interface CsvInput {
  name: string;
  version: string;
  replaces?: string;
  /** The partial ClusterServiceVersion that the user maintains in config/manifests/bases. */
  base: JsonObject;
  installation: Installation;
  samples: KubeObject[];
  /** The operator's image, and then those that its releases run. */
  images: string[];
  /** Whether any watched kind is cluster-scoped. If so, the operator supports only the AllNamespaces install mode. */
  clusterWide: boolean;
}

const HEAD = { apiVersion: 'operators.coreos.com/v1alpha1', kind: 'ClusterServiceVersion' };

/**
 * Builds the first version of the base ClusterServiceVersion, which holds what OperatorHub shows, from the charts'
 * metadata. It is written once, and the user edits it from then on.
 */
export function csvBase({ projectName, domain, apis }: Project): JsonObject {
  const charts = apis.map(({ chart }) => chart.metadata);
  const kinds = apis.map(({ watch }) => watch.kind).join(', ');
  const describe = ({ watch, chart }: Project['apis'][number]): string =>
    `A \`${watch.kind}\` is a release of the ${chart.metadata.name} Helm chart${watch.expose ? '' : ", and its spec is the chart's values"}. ${chart.metadata.description ?? ''}`.trim();
  return {
    ...HEAD,
    metadata: {
      name: projectName,
      annotations: {
        capabilities: capabilityOf(apis),
        categories: 'Application Runtime',
        description: `Installs, upgrades and repairs ${kinds}`,
      },
    },
    spec: {
      displayName: projectName.replace(
        /(^|-)(.)/g,
        (_, dash: string, first: string) => `${dash && ' '}${first.toUpperCase()}`,
      ),
      description: apis.map(describe).join('\n\n'),
      provider: { name: domain },
      // Left for the user to fill in, because the chart's maintainers do not maintain this operator.
      maintainers: [],
      keywords: [...new Set(charts.flatMap(({ name, keywords }) => [name, ...(keywords ?? [])].map(String)))],
      links: charts.flatMap(({ name, home }) => (home ? [{ name, url: home }] : [])),
      icon: [{ mediatype: 'image/svg+xml', base64data: Buffer.from(letterIcon(projectName)).toString('base64') }],
      maturity: 'alpha',
    },
  };
}

/** Operator SDK's level 3 asks for backup and restore. The levels above it ask for what no watch can be seen to do. */
export function capabilityOf(apis: Project['apis']): string {
  const offers = (word: string): boolean =>
    apis.some(({ watch }) => watch.operations.some(({ name }) => name.toLowerCase().includes(word)));
  return offers('backup') && offers('restore') ? 'Full Lifecycle' : 'Seamless Upgrades';
}

/** An example of a run for each kind that has operations, as OLM wants one for every CRD. */
export function runExamplesOf(apis: Project['apis'], samples: KubeObject[]): KubeObject[] {
  return apis.flatMap(({ watch }) => {
    const operation = watch.operations.find(({ params }) => params.required.length === 0) ?? watch.operations[0];
    const resource = samples.find(({ kind }) => kind === watch.kind)?.metadata.name ?? 'sample';
    if (!operation) return [];
    const metadata = { name: `${resource}-${operation.name.toLowerCase()}` };
    return { ...runKindOf(watch), metadata, spec: { resource, operation: operation.name } };
  });
}

/** A placeholder SVG icon that shows the first letter of the name. */
function letterIcon(name: string): string {
  const letter = `<text x="32" y="45" font-family="sans-serif" font-size="38" text-anchor="middle" fill="#fff">${name.charAt(0).toUpperCase()}</text>`;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 64 64"><rect width="64" height="64" rx="12" fill="#1d4e89"/>${letter}</svg>`;
}

/**
 * Builds the bundle's ClusterServiceVersion by merging computed fields over the user's base. The base may override the
 * install modes and how each owned CRD is described, and raise `minKubeVersion`.
 * For every other field, the computed value wins.
 */
export function clusterServiceVersion(input: CsvInput): JsonObject {
  const { name, version, replaces, base, installation, samples, images, clusterWide } = input;
  const defaults = {
    installModes: ['OwnNamespace', 'SingleNamespace', 'MultiNamespace', 'AllNamespaces'].map((type) => ({
      type,
      supported: type === 'AllNamespaces' || !clusterWide,
    })),
  };
  const described = valueAt(base, ['spec', 'customresourcedefinitions', 'owned']);
  const owned = installation.crds.flatMap((crd) =>
    ownedEntries(crd as unknown as Crd, Array.isArray(described) ? described : []),
  );
  const needed = minKubeVersionOf(installation.crds);
  const stated = semver.coerce(valueAt(base, ['spec', 'minKubeVersion']) as string | undefined)?.version ?? needed;
  const computed = {
    ...HEAD,
    metadata: {
      name: `${name}.v${version}`,
      annotations: { 'alm-examples': stringifyJson(samples), containerImage: images[0] },
    },
    spec: {
      version,
      ...(replaces && { replaces }),
      customresourcedefinitions: { owned },
      install: { strategy: 'deployment', spec: installation.strategy },
      relatedImages: relatedImages(images),
      minKubeVersion: semver.gt(stated, needed) ? stated : needed,
    },
  };
  return [{ ...HEAD, metadata: {}, spec: defaults }, base, computed as unknown as JsonObject].reduce(merge);
}

/**
 * Returns an entry of `customresourcedefinitions.owned` for each version of a CRD. `described` has the user's own
 * entries.
 */
function ownedEntries({ metadata: { name }, spec }: Crd, described: Json[]): JsonObject[] {
  return spec.versions.map(({ name: version, schema }) => ({
    displayName: spec.names.kind,
    description: schema?.openAPIV3Schema?.description ?? spec.names.kind,
    statusDescriptors: [
      {
        path: 'conditions',
        displayName: 'Conditions',
        'x-descriptors': ['urn:alm:descriptor:io.kubernetes.conditions'],
      },
    ],
    ...described.filter(isJsonObject).find((entry) => entry.name === name && entry.version === version),
    name,
    version,
    kind: spec.names.kind,
  }));
}

/** Gives each image a unique name. The first image must be the operator's own. */
function relatedImages(images: string[]): { name: string; image: string }[] {
  const taken = new Map<string, number>();
  return images.map((image, index) => {
    const baseName = index === 0 ? 'manager' : toDnsLabel(/([^/:@]+)(?:[:@][^/]*)?$/.exec(image)?.[1] ?? 'image');
    const count = (taken.get(baseName) ?? 0) + 1;
    taken.set(baseName, count);
    return { name: count === 1 ? baseName : `${baseName}-${count}`, image };
  });
}
