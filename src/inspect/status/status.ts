import { stringify } from 'lossless-json';
import { KubeClient } from '../../kube/client.ts';
import { loadConnection, type ConnectionOptions } from '../../kube/connection.ts';
import { Discovery } from '../../kube/discovery.ts';
import { pathOf } from '../../kube/object.ts';
import { oneLine, printable, type Terminal } from '../terminal.ts';
import { detailLines } from './detail-text.ts';
import { detailOf, type Detail } from './detail.ts';
import { fleetTable, rolloutLines } from './fleet-text.ts';
import { readFleet, type Scope } from './fleet.ts';
import { customKinds, idOf } from './kinds.ts';
import { rolloutsIn } from './rollouts.ts';
import { select, type Target } from './selection.ts';
import { watchFleet, watchOne } from './watch.ts';

export interface StatusOptions extends ConnectionOptions, Terminal {
  words: string[];
  namespace?: string;
  allNamespaces?: boolean;
  output: 'table' | 'json';
  watch?: boolean;
  /** The terminal's columns. */
  width?: number;
  /** Ends a watch. */
  signal: AbortSignal;
}

export async function showStatus(options: StatusOptions): Promise<void> {
  const connection = loadConnection(options);
  const client = KubeClient.connect(connection);
  try {
    const discovery = new Discovery(client);
    const namespace = options.allNamespaces ? undefined : options.namespace || connection.namespace;
    const selection = await select(options.words, { client, namespace, kinds: await customKinds(discovery) });
    if ('target' in selection) await showOne(selection.target, { client, discovery }, options);
    else await showFleet({ client, namespace, ...selection }, discovery, options);
  } finally {
    client.close();
  }
}

async function showFleet(scope: Scope, discovery: Discovery, options: StatusOptions): Promise<void> {
  const { print, warn, output, width } = options;
  const { rows, refused, faults } = await readFleet(scope);
  const where = scope.namespace === undefined ? 'all namespaces' : `namespace ${scope.namespace}`;
  // A tenant is refused the kinds of other operators as a rule. That matters only if it was refused all that it asked for.
  if (refused.length > 0 && rows.length === 0 && refused.length === scope.kinds.length) {
    const what = scope.named ? refused.map(idOf).join(', ') : 'any custom kind';
    throw new Error(`you may not list ${what} in ${where}. Try --namespace, or name one resource as KIND/NAME`);
  }
  const gaps = [...faults, ...(scope.named ? refused.map((api) => `you may not list ${idOf(api)}`) : [])];
  if (options.watch) for (const gap of gaps) warn(`warning: ${oneLine(gap)}`);
  if (rows.length + gaps.length === 0 && output === 'table') {
    const closed = refused.length > 0 ? ' among the kinds that you may list' : '';
    warn(oneLine(`No resources found in ${where}${closed}.${scope.namespace ? ' -A shows all namespaces.' : ''}`));
  }

  const layout = { namespaces: scope.namespace === undefined, width };
  if (options.watch) return watchFleet(scope, { ...options, layout, discovery });
  const rollouts = rolloutsIn(rows);
  if (output === 'json') print(printable(stringify({ items: rows, rollouts }, undefined, 2) ?? ''));
  else if (rows.length > 0)
    print([...fleetTable(rows, layout), ...rollouts.flatMap((each) => ['', ...rolloutLines(each)])].join('\n'));
  if (gaps.length > 0) throw new Error(gaps.join('; '));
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
