// src/inspect/status implements `chartwright status`, which shows either a table of resources with the progress of
// their rollouts, or the details of one resource. It only reads from the cluster, with the user's own RBAC permissions,
// and needs neither watches.yaml nor helm.

import { stringify } from 'lossless-json';
import { KubeClient } from '../../kube/client.ts';
import { loadConnection, type ConnectionOptions } from '../../kube/connection.ts';
import { Discovery } from '../../kube/discovery.ts';
import { pathOf } from '../../kube/object.ts';
import { oneLine, printable, type Terminal } from '../terminal.ts';
import { detailLines } from './detail-text.ts';
import { detailOf, type Detail } from './detail.ts';
import { customKinds, kindId } from './kinds.ts';
import { failingOperationLines, resourceTable, rolloutLines } from './list-text.ts';
import { listResources, type Scope } from './list.ts';
import { rolloutsIn } from './rollouts.ts';
import { isFailing } from './row.ts';
import { select, type Target } from './selection.ts';
import { watchList, watchOne } from './watch-mode.ts';

export interface StatusOptions extends ConnectionOptions, Terminal {
  /** The command's arguments: none, KIND, KIND/NAME, KIND NAME, or the name of a resource. */
  words: string[];
  namespace?: string;
  allNamespaces?: boolean;
  output: 'table' | 'json';
  watch?: boolean;
  /** Whether to list only the resources that somebody should look at. */
  failing?: boolean;
  /** The width of the terminal, in characters. */
  width?: number;
  /** Ends `--watch`. */
  signal: AbortSignal;
}

/** Runs `chartwright status`. */
export async function showStatus(options: StatusOptions): Promise<void> {
  const connection = loadConnection(options);
  const client = KubeClient.connect(connection);
  try {
    const discovery = new Discovery(client);
    const namespace = options.allNamespaces ? undefined : options.namespace || connection.namespace;
    const selection = await select(options.words, { client, namespace, kinds: await customKinds(discovery) });
    if ('target' in selection) await showOne(selection.target, { client, discovery }, options);
    else await showList({ client, namespace, ...selection }, discovery, options);
  } finally {
    client.close();
  }
}

async function showList(scope: Scope, discovery: Discovery, options: StatusOptions): Promise<void> {
  const { print, warn, output, width } = options;
  const { rows, forbidden, errors } = await listResources(scope);
  const where = scope.namespace === undefined ? 'all namespaces' : `namespace ${scope.namespace}`;
  // It is normal for a tenant to be forbidden to list other operators' kinds. It is an error only if every kind is.
  if (forbidden.length > 0 && rows.length === 0 && forbidden.length === scope.kinds.length) {
    const what = scope.named ? forbidden.map(kindId).join(', ') : 'any custom kind';
    throw new Error(`you may not list ${what} in ${where}. Try --namespace, or name one resource as KIND/NAME`);
  }
  const problems = [...errors, ...(scope.named ? forbidden.map((api) => `you may not list ${kindId(api)}`) : [])];
  if (options.watch) for (const problem of problems) warn(`warning: ${oneLine(problem)}`);
  if (rows.length + problems.length === 0 && output === 'table') {
    const qualifier = forbidden.length > 0 ? ' among the kinds that you may list' : '';
    warn(oneLine(`No resources found in ${where}${qualifier}.${scope.namespace ? ' -A shows all namespaces.' : ''}`));
  }

  const layout = { namespaces: scope.namespace === undefined, width };
  if (options.watch) return watchList(scope, { ...options, layout, discovery });
  const rollouts = rolloutsIn(rows);
  const items = options.failing ? rows.filter(isFailing) : rows;
  const sections = [resourceTable(items, layout), failingOperationLines(items), ...rollouts.map(rolloutLines)];
  if (output === 'json') print(printable(stringify({ items, rollouts }, undefined, 2) ?? ''));
  else if (items.length > 0) print(sections.flatMap((lines) => lines.join('\n') || []).join('\n\n'));
  else if (rows.length > 0) warn(oneLine(`No resource is failing in ${where}.`));
  if (problems.length > 0) throw new Error(problems.join('; '));
}

async function showOne(
  target: Target,
  access: { client: KubeClient; discovery: Discovery },
  options: StatusOptions,
): Promise<void> {
  const textOf = (detail: Detail): string =>
    options.output === 'json'
      ? printable(stringify(detail, undefined, options.watch ? undefined : 2) ?? '')
      : detailLines(detail).join('\n') + (options.watch ? '\n' : '');
  const read = async (): Promise<string | undefined> => {
    const resource = await access.client.get(pathOf(target.api, target));
    return resource && textOf(await detailOf(resource, access));
  };
  if (options.watch) return watchOne(target, { ...options, client: access.client, read });
  const text = await read();
  if (text === undefined) throw new Error(`${target.api.kind} ${target.name} has just been deleted`);
  options.print(text);
}
