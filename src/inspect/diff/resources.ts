import pMap from 'p-map';
import { messageOf, shorten } from '../../formats/errors.ts';
import type { Json } from '../../formats/json.ts';
import { formatSelector } from '../../formats/label-selector.ts';
import { hasCode } from '../../kube/api-error.ts';
import { pathOf, type KubeObject } from '../../kube/object.ts';
import { maskOf, maskQuotedData } from '../../redact/mask.ts';
import { secretTextsIn, withStoredData } from '../../redact/secret-data.ts';
import { sensitiveTexts, textsIn } from '../../redact/secret-texts.ts';
import type { Resource } from '../../release/resource.ts';
import { watchId } from '../../watches/watch.ts';
import { labelOf, type DiffContext, type DiffError, type ProposedResource } from './context.ts';
import type { Document } from './documents.ts';
import { dryRunApply, type Applied } from './dry-run-apply.ts';
import { apiVersionOf, servedKindOf } from './project.ts';
import { isSource, referencesOf } from './references.ts';

const DRY_RUNS_AT_ONCE = 8;

/** Which namespaces to compare. */
export interface NamespaceScope {
  /** The value of `--namespace`. */
  namespace?: string;
  allNamespaces?: boolean;
  /** The namespace of the kubeconfig's context. */
  contextNamespace: string;
  onWarning: (message: string) => void;
}

/** Every live resource of the watched kinds: in all namespaces, unless one is named or the user may see only their own. */
export async function liveResources(
  context: DiffContext,
  scope: NamespaceScope,
): Promise<(ProposedResource | DiffError)[]> {
  const { client, discovery, project } = context;
  const found: (ProposedResource | DiffError)[][] = [];
  for (const watch of project.watches) {
    try {
      const api = await servedKindOf(watch, discovery);
      if (!api) {
        scope.onWarning(`the cluster does not serve ${watchId(watch)}`);
        continue;
      }
      const list = (namespace?: string): Promise<Resource[]> =>
        client.list(pathOf(api, { namespace }), { labelSelector: formatSelector(watch.selector) });
      const resources = await list(scope.namespace).catch((error: unknown) => {
        if (scope.namespace || scope.allNamespaces || !api.namespaced || !hasCode(error, 403)) throw error;
        scope.onWarning(
          `you may not list ${watch.kind} in all namespaces, so only ${scope.contextNamespace} is compared`,
        );
        return list(scope.contextNamespace);
      });
      found.push(resources.map((resource) => ({ watch, resource, live: resource, notes: [] })));
    } catch (error) {
      found.push([{ subject: watchId(watch), error: messageOf(error) }]);
    }
  }
  return found.flat();
}

/** The resources in the files as they would be stored, and the live ones that refer to a Secret or ConfigMap there. */
export async function resourcesInFiles(
  documents: Document[],
  context: DiffContext,
  scope: NamespaceScope,
): Promise<(ProposedResource | DiffError)[]> {
  const objects = documents.flatMap((document) => ('object' in document ? document.object : []));
  const newNamespaces = new Set(
    objects.filter(({ kind }) => kind === 'Namespace').map(({ metadata }) => metadata.name),
  );
  const read = async (document: Document): Promise<ProposedResource | DiffError | undefined> => {
    if ('error' in document) return { subject: document.place, error: document.error };
    const { place, object } = document;
    return proposeObject(object, context, { ...scope, newNamespaces }).catch((error: unknown) => ({
      subject: `${place}: ${object.kind} ${object.metadata.name}`,
      error: refusalOf(object, error),
    }));
  };
  const found = new Map<unknown, ProposedResource | DiffError>();
  const keyOf = (each: ProposedResource | DiffError): unknown =>
    'error' in each ? each : `${each.watch.group} ${labelOf(each.resource)}`;
  for (const each of await pMap(documents, read, { concurrency: DRY_RUNS_AT_ONCE })) {
    if (!each) continue;
    if (found.has(keyOf(each)) && 'notes' in each)
      each.notes.push('It is in the files more than once. The last one counts');
    found.set(keyOf(each), each);
  }

  const sources = [...context.sources.values()];
  for (const namespace of new Set(sources.map(({ metadata }) => metadata.namespace))) {
    for (const each of await liveResources(context, { ...scope, namespace })) {
      if ('error' in each) scope.onWarning(`${each.subject}: ${each.error}`);
      else if (!found.has(keyOf(each)) && refersTo(each, sources)) found.set(keyOf(each), each);
    }
  }
  return [...found.values()];
}

/** Dry-runs one object from the files. A Secret or ConfigMap is not returned, but added to `sources`. */
async function proposeObject(
  written: KubeObject,
  { client, discovery, project, sources }: DiffContext,
  scope: NamespaceScope & { newNamespaces: Set<string> },
): Promise<ProposedResource | undefined> {
  const watch = project.watchOf(written);
  const hasWatchVersion = watch && written.apiVersion === apiVersionOf(watch);
  const api = await (hasWatchVersion ? servedKindOf(watch, discovery) : discovery.find(written));
  if (!api) throw new Error(`the cluster serves no kind ${written.kind} in ${written.apiVersion}`);
  if (!watch && !isSource(api))
    return void scope.onWarning(`${labelOf(written)} is left out, since no watch has its kind`);

  const namespace = api.namespaced
    ? written.metadata.namespace || scope.namespace || scope.contextNamespace
    : undefined;
  if (namespace && scope.namespace && namespace !== scope.namespace)
    throw new Error(`its namespace is ${namespace}, but --namespace is ${scope.namespace}`);
  const object = { ...written, apiVersion: api.apiVersion, metadata: { ...written.metadata, namespace } };
  const notes: string[] = [];
  if (api.apiVersion !== written.apiVersion)
    notes.push(`The cluster does not serve ${written.apiVersion} yet, so it is checked as ${api.apiVersion}`);
  const { live, result, pruned } = await dryRunApply(object, api, client).catch((error: unknown): Applied => {
    if (!hasCode(error, 404) || !scope.newNamespaces.has(namespace ?? '')) throw error;
    notes.push('Its namespace does not exist yet, so the server has not checked it or filled in defaults');
    return { result: withStoredData(object) };
  });
  if (!watch) return void sources.set(pathOf(api, object.metadata), result);
  if (pruned) notes.push(`kubectl apply refuses this, and with --validate=false the server drops the field: ${pruned}`);
  return { watch, resource: result, live, notes };
}

/** The API server's error may quote the whole object, so it is masked. */
function refusalOf(object: KubeObject, error: unknown): string {
  const { data = {}, stringData = {}, binaryData = {}, spec = {} } = object as Record<string, Json>;
  const secrets = [...textsIn([data, stringData, binaryData]), ...secretTextsIn([object])];
  const mask = maskOf([...secrets, ...sensitiveTexts(spec)]);
  return shorten(maskQuotedData(mask(messageOf(error))), 900);
}

function refersTo(proposed: ProposedResource, sources: KubeObject[]): boolean {
  return referencesOf(proposed).some(({ kind, namespace, name }) =>
    sources.some(
      (source) => source.kind === kind && source.metadata.name === name && source.metadata.namespace === namespace,
    ),
  );
}
