// Argo CD renders a chart and applies the objects itself, so only its Application knows the chart and the values.
import { messageOf } from '../../formats/errors.ts';
import { parseHelmYaml } from '../../formats/helm-yaml.ts';
import { isJsonObject, mapScalars, valueAt, type Json, type JsonObject } from '../../formats/json.ts';
import { shellWord } from '../../formats/shell.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Discovery } from '../../kube/discovery.ts';
import type { KubeObject } from '../../kube/object.ts';
import { helmMetadataOf } from '../../objects/owner-references.ts';
import { mergeAll } from '../../values/layers.ts';
import { assign } from '../../values/override-assignment.ts';
import { listOwners, type FoundRelease } from './found-release.ts';

const APPLICATION = { group: 'argoproj.io', kind: 'Application' };

interface Source {
  chart?: string;
  path?: string;
  targetRevision?: string;
  helm?: {
    releaseName?: string;
    namespace?: string;
    values?: string;
    valuesObject?: JsonObject;
    valueFiles?: string[];
    fileParameters?: unknown[];
    parameters?: { name?: string; value?: string; forceString?: boolean }[];
  };
}

interface Application extends KubeObject {
  spec: { source?: Source; sources?: Source[]; destination: { server?: string; name?: string; namespace?: string } };
  status?: {
    sync?: { revision?: string; revisions?: string[] };
    operationState?: { syncResult?: { revision?: string; revisions?: string[] } };
    resources?: { group?: string; kind: string; namespace?: string; name: string }[];
  };
}

export async function findApplications(
  client: KubeClient,
  discovery: Discovery,
  warn: (text: string) => void,
): Promise<FoundRelease[]> {
  return ((await listOwners(APPLICATION, { client, discovery, warn })) as Application[]).flatMap(releasesOf);
}

/** One for each chart that the Application puts into the cluster that it is in. */
export function releasesOf(application: Application): FoundRelease[] {
  const { metadata, spec, status } = application;
  const { server = '', name, namespace: destination = '' } = spec.destination;
  if (name !== 'in-cluster' && !server.startsWith('https://kubernetes.default.svc')) return [];
  // `status.sync` has the version that is wanted, which need not have been applied.
  const synced = status?.operationState?.syncResult ?? status?.sync;
  return (spec.sources ?? [spec.source ?? {}]).flatMap(({ chart, path, targetRevision = '', helm = {} }, index) => {
    const release = { name: helm.releaseName || metadata.name, namespace: helm.namespace || destination };
    const version = synced?.revisions?.[index] ?? synced?.revision ?? targetRevision;
    const found = {
      release,
      chart: { name: (chart ?? path ?? '').replace(/\/$/, '').split('/').at(-1) ?? '', version },
      config: {},
      objects: [],
      steps: stepsToDetach(application, release),
    };
    const byHand = 'Write the resource by hand, with the annotation chartwright.io/adopt: "true"';
    if (!chart) return { ...found, problem: `Its Application has the chart from Git, with no version. ${byHand}` };
    if (helm.valueFiles?.length || helm.fileParameters?.length)
      return { ...found, problem: `Its Application reads values from files, which are not in the cluster. ${byHand}` };
    try {
      return { ...found, config: valuesOf(helm) };
    } catch (error) {
      return { ...found, problem: `The values of its Application cannot be read: ${messageOf(error)}` };
    }
  });
}

/** `valuesObject` takes the place of `values`, and `parameters` are Helm's `--set`. */
function valuesOf({ values = '', valuesObject, parameters = [] }: NonNullable<Source['helm']>): JsonObject {
  const config = structuredClone(valuesObject ?? mergeAll(parseHelmYaml(values).filter(isJsonObject)));
  const typed = new Map<string, Json>();
  for (const { name = '', value = '', forceString } of parameters) {
    const isList = /^\{.*\}$/s.test(value);
    const isTyped = !forceString && /^(true|false|null|0|-?[1-9]\d*)$/i.test(value);
    // `assign` sets only text, so a value of another type is put in afterwards.
    const text = isTyped ? `\0${typed.size}` : isList ? value : value.replace(/(?<!\\),/g, '\\,');
    if (isTyped) typed.set(text, parseHelmYaml(value.toLowerCase())[0] ?? null);
    assign(config, `${name}=${text}`);
  }
  return mapScalars(config, (scalar) =>
    typed.has(scalar as string) ? (typed.get(scalar as string) as Json) : scalar,
  ) as JsonObject;
}

/** Argo CD deletes the objects of a deleted Application if that has its finalizer. */
function stepsToDetach(application: Application, release: FoundRelease['release']): string[] {
  const { name, namespace = '' } = application.metadata;
  const target = `--namespace ${shellWord(namespace)} applications.${APPLICATION.group} ${shellWord(name)}`;
  const isGenerated = valueAt(application.metadata, ['ownerReferences', 0, 'kind']) === 'ApplicationSet';
  // The operator takes an object outside the resource's namespace only if it is marked as one of the release.
  const outside = (application.status?.resources ?? [])
    .filter((each) => each.namespace !== release.namespace && each.kind !== 'CustomResourceDefinition')
    .map(({ group, kind, namespace, name }) => {
      const object = shellWord(`${[kind, group].filter(Boolean).join('.')}/${name}`);
      const patch = JSON.stringify({ metadata: helmMetadataOf(release) });
      return `kubectl patch ${namespace ? `--namespace ${shellWord(namespace)} ` : ''}${object} --type merge --patch ${shellWord(patch)}`;
    });
  return [
    isGenerated
      ? 'Argo CD runs it. Before you apply the resource, set syncPolicy.preserveResourcesOnDeletion in its ApplicationSet, run the first command, and take the Application out of the generator:'
      : 'Argo CD runs it. Before you apply the resource, remove the finalizer of its Application and only then delete that. If it comes from Git, do both there, in two commits:',
    `kubectl patch ${target} --type merge --patch '{"metadata":{"finalizers":null}}'`,
    `kubectl delete ${target} --ignore-not-found`,
    ...outside,
  ];
}
