import { closest, distance } from 'fastest-levenshtein';
import { ignoring } from '../../kube/api-error.ts';
import type { KubeClient } from '../../kube/client.ts';
import { pathOf, type ApiResource } from '../../kube/object.ts';
import { readFleet } from './fleet.ts';
import { idOf, isOperated, kindsNamed } from './kinds.ts';

export interface Target {
  api: ApiResource;
  namespace?: string;
  name: string;
}

export type Selection = { kinds: ApiResource[]; named: boolean } | { target: Target };

interface Surroundings {
  client: KubeClient;
  kinds: ApiResource[];
  /** Undefined for all of them. */
  namespace?: string;
}

/** Reads nothing, `KIND[,KIND]`, `KIND/NAME`, `KIND NAME`, or a name that only one resource has. */
export async function select(words: string[], surroundings: Surroundings): Promise<Selection> {
  const { client, kinds } = surroundings;
  if (words.length === 0) return { kinds, named: false };
  const [first = '', name, ...rest] = words.flatMap((word) => word.split('/'));
  if (!first || name === '' || rest.length > 0)
    throw new Error(`expected KIND, KIND/NAME or KIND NAME, not "${words.join(' ')}"`);

  const parts = first.split(',');
  const found = await Promise.all(parts.map((part) => kindsNamed(part, kinds, client)));
  const unknown = parts.find((_, index) => found[index]?.length === 0);
  const named = [...new Set(found.flat())];
  if (unknown === undefined)
    return name === undefined
      ? { kinds: named, named: true }
      : { target: await locate(name, { ...surroundings, kinds: named }) };

  const targets = name === undefined ? await search(first, { ...surroundings, named: false }) : [];
  if (targets.length > 0) return { target: theOnly(targets) };
  const nearest = closest(unknown.toLowerCase(), ['', ...kinds.map(({ kind }) => kind.toLowerCase())]);
  const hint = nearest && distance(unknown.toLowerCase(), nearest) <= 2 ? `. Did you mean ${nearest}?` : '';
  throw new Error(`the cluster has no custom kind${name === undefined ? ' or resource' : ''} "${unknown}"${hint}`);
}

/** In one namespace it is asked for by name, which needs no right to list. */
async function locate(name: string, surroundings: Surroundings): Promise<Target> {
  const { client, kinds, namespace } = surroundings;
  const ask = async (api: ApiResource): Promise<(Target & { operated: boolean })[]> => {
    const asked = client.get(pathOf(api, { namespace, name }));
    const resource = await (kinds.length > 1 ? asked.catch(ignoring(403)) : asked);
    return resource ? [{ api, namespace, name, operated: isOperated(resource) }] : [];
  };
  const asked = namespace === undefined ? [] : (await Promise.all(kinds.map(ask))).flat();
  const operated = asked.filter((target) => target.operated);
  const nearby = operated.length > 0 ? operated : asked;
  const targets = namespace === undefined ? await search(name, { ...surroundings, named: true }) : nearby;
  if (targets.length > 0) return theOnly(targets);
  const where = namespace !== undefined && kinds[0]?.namespaced ? ` in namespace ${namespace}` : '';
  throw new Error(`there is no ${kinds[0]?.kind} "${name}"${where}`);
}

async function search(name: string, scope: Surroundings & { named: boolean }): Promise<Target[]> {
  const { rows, refused } = await readFleet(scope);
  const targets = rows
    .filter((row) => row.name === name)
    .map((row) => ({
      api: scope.kinds.find((api) => idOf(api) === idOf(row)) as ApiResource,
      namespace: row.namespace,
      name,
    }));
  if (targets.length === 0 && scope.named && refused[0])
    throw new Error(`you may not list ${idOf(refused[0])} in all namespaces. Name one with --namespace`);
  return targets;
}

function theOnly(targets: Target[]): Target {
  if (targets.length === 1) return targets[0] as Target;
  const choices = targets.map(
    ({ api, namespace, name }) => `${idOf(api).toLowerCase()}/${name}${namespace ? ` -n ${namespace}` : ''}`,
  );
  throw new Error(`several resources have that name. Choose one of: ${choices.slice(0, 10).join(', ')}`);
}
