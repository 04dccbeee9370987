import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../formats/errors.ts';
import { canonicalJson, stringifyJson } from '../../formats/json.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { Informer } from '../../kube/informer.ts';
import { oneLine, printable, type Terminal } from '../terminal.ts';
import { fleetTable, rolloutLines, type Layout } from './fleet-text.ts';
import { placeOf, type Scope } from './fleet.ts';
import { customKinds } from './kinds.ts';
import { LiveFleet } from './live-fleet.ts';
import { rolloutsIn } from './rollouts.ts';
import type { Row } from './row.ts';
import type { Target } from './selection.ts';

/** Changes within this time are printed together. */
const TICK_MS = 200;
/** How often to look at what no watch covers: new kinds, and the objects of one release. */
const LOOK_MS = 5000;

interface Watching extends Terminal {
  signal: AbortSignal;
}

/** Prints the fleet, and then what changes: rows as `kubectl get --watch` does, or the whole as a line of JSON. */
export async function watchFleet(
  scope: Scope,
  options: Watching & { output: 'table' | 'json'; layout: Layout; discovery: Discovery },
): Promise<void> {
  const { print, warn, signal, output, layout, discovery } = options;
  const fleet = new LiveFleet(scope, (fault) => warn(`warning: ${oneLine(fault)}`));
  let shown: Row[] | undefined;
  try {
    await fleet.add(scope.kinds);
    for await (const due of ticks(signal)) {
      // The watches report a server that is away.
      if (due && !scope.named) await fleet.add(await customKinds(discovery).catch(() => []));
      const rows = fleet.changed ? fleet.takeRows() : undefined;
      if (!rows || canonicalJson(rows) === canonicalJson(shown)) continue;
      const lines =
        output === 'json'
          ? [printable(stringifyJson({ items: rows, rollouts: rolloutsIn(rows) }))]
          : changedLines(shown ?? [], rows, layout);
      if (lines.length > 0) print(lines.join('\n'));
      shown = rows;
    }
  } finally {
    fleet.stop();
  }
}

export function changedLines(before: Row[], after: Row[], layout: Layout): string[] {
  const places = new Set(after.map(placeOf));
  const gone = before
    .filter((row) => !places.has(placeOf(row)))
    .map((row): Row => ({ ...row, ready: 'False', message: 'Deleted' }));
  // Both states are laid out as one table, so that a row's line differs only where the row does.
  // A last row, which is dropped, keeps room for the widest word under READY.
  const spacer: Row = { apiVersion: '', kind: '', name: '', ready: 'Unknown', message: '' };
  const [heading = '', ...lines] = fleetTable([...before, ...after, ...gone, spacer], layout).slice(0, -1);
  const known = new Set(lines.slice(0, before.length));
  const rows = lines.slice(before.length).filter((line) => !known.has(line));
  const [was = [], now = []] = [before, after].map((each) =>
    rolloutsIn(each).map((one) => rolloutLines(one).join('\n')),
  );
  return [
    ...(before.length === 0 && after.length > 0 ? [heading] : []),
    ...rows,
    ...now.filter((text) => !was.includes(text)),
    ...(was.length > 0 && now.length === 0 ? ['No rollout is under way any more'] : []),
  ];
}

/** Prints the resource again whenever it reads differently, until it is deleted. */
export async function watchOne(
  { api, namespace, name }: Target,
  { client, read, print, warn, signal }: Watching & { client: KubeClient; read: () => Promise<string | undefined> },
): Promise<void> {
  let changed = true;
  let shown: string | undefined;
  const informer = new Informer({
    client,
    resource: api,
    namespace,
    fieldSelector: `metadata.name=${name}`,
    metadataOnly: true,
    keep: ({ metadata }) => ({ resourceVersion: metadata.resourceVersion }),
    onChange: () => (changed = true),
  });
  try {
    for await (const due of ticks(signal)) {
      if (!changed && !due) continue;
      changed = false;
      const text = await read().catch((error: unknown) => {
        if (shown === undefined) throw error;
        warn(`warning: ${oneLine(messageOf(error))}`);
        return shown;
      });
      if (text === undefined) return warn(oneLine(`${api.kind} ${name} has been deleted`));
      if (text !== shown) print((shown = text));
    }
  } finally {
    informer.stop();
  }
}

/** Yields at once and then each tick, with whether a look is due. */
async function* ticks(signal: AbortSignal): AsyncGenerator<boolean> {
  for (let tick = 1; !signal.aborted; tick++) {
    yield tick % (LOOK_MS / TICK_MS) === 0;
    await delay(TICK_MS, undefined, { signal }).catch(() => undefined);
  }
}
