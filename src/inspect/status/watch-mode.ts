import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../../formats/errors.ts';
import { canonicalJson, stringifyJson } from '../../formats/json.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Discovery } from '../../kube/discovery.ts';
import { Informer } from '../../kube/informer.ts';
import { oneLine, printable, type Terminal } from '../terminal.ts';
import { customKinds } from './kinds.ts';
import { failingOperationLines, resourceTable, rolloutLines, type Layout } from './list-text.ts';
import { rowKey, type Scope } from './list.ts';
import { LiveList } from './live-list.ts';
import { rolloutsIn } from './rollouts.ts';
import { isFailing, type Row } from './row.ts';
import type { Target } from './selection.ts';

/** Changes within this time are printed together. */
const TICK_MS = 200;
/** How often to poll for what no informer covers: newly installed kinds, and the objects of a single release. */
const POLL_MS = 5000;

interface WatchModeOptions extends Terminal {
  signal: AbortSignal;
}

/**
 * Implements `chartwright status --watch` for a list of resources. It prints the table and then each changed row, as
 * `kubectl get --watch` does. With `-o json`, it prints the whole list as one line after each change.
 */
export async function watchList(
  scope: Scope,
  options: WatchModeOptions & { output: 'table' | 'json'; layout: Layout; discovery: Discovery; failing?: boolean },
): Promise<void> {
  const { print, warn, signal, output, layout, discovery } = options;
  const list = new LiveList(scope, (message) => warn(`warning: ${oneLine(message)}`));
  let shown: Row[] | undefined;
  try {
    await list.add(scope.kinds);
    for await (const shouldPoll of ticks(signal)) {
      // A discovery error is ignored here, because the informers already warn when the API server is unreachable.
      if (shouldPoll && !scope.named) await list.add(await customKinds(discovery).catch(() => []));
      const all = list.changed ? list.takeRows() : undefined;
      // A resource that has been listed stays, so that its recovery is shown too.
      const listed = new Set(all && shown?.map(rowKey));
      const rows = all?.filter((row) => !options.failing || isFailing(row) || listed.has(rowKey(row)));
      if (!rows || canonicalJson(rows) === canonicalJson(shown)) continue;
      const lines =
        output === 'json'
          ? [printable(stringifyJson({ items: rows, rollouts: rolloutsIn(all ?? []) }))]
          : changedLines(shown ?? [], rows, layout, !options.failing);
      if (lines.length > 0) print(lines.join('\n'));
      shown = rows;
    }
  } finally {
    list.stop();
  }
}

/** The lines to print when the rows change: new, changed and deleted rows, and rollouts whose progress has changed. */
export function changedLines(before: Row[], after: Row[], layout: Layout, withRollouts = true): string[] {
  const keys = new Set(after.map(rowKey));
  const gone = before
    .filter((row) => !keys.has(rowKey(row)))
    .map((row): Row => ({ ...row, ready: 'False', available: undefined, message: 'Deleted' }));
  // The old and new rows are formatted as one table, so that a change in column widths does not make a row look
  // changed. The spacer row, which is not printed, keeps the READY column wide enough for "Unknown".
  const spacer: Row = { apiVersion: '', kind: '', name: '', ready: 'Unknown', message: '' };
  const [heading = '', ...lines] = resourceTable([...before, ...after, ...gone, spacer], layout).slice(0, -1);
  const known = new Set(lines.slice(0, before.length));
  const rows = lines.slice(before.length).filter((line) => !known.has(line));
  const oldOperations = new Set(failingOperationLines(before));
  const [oldRollouts = [], newRollouts = []] = [before, after].map((each) =>
    rolloutsIn(withRollouts ? each : []).map((one) => rolloutLines(one).join('\n')),
  );
  return [
    ...(before.length === 0 && after.length > 0 ? [heading] : []),
    ...rows,
    ...failingOperationLines(after).filter((line) => !oldOperations.has(line)),
    ...newRollouts.filter((text) => !oldRollouts.includes(text)),
    ...(oldRollouts.length > 0 && newRollouts.length === 0 ? ['No rollout is under way any more'] : []),
  ];
}

/** Implements `--watch` for one resource: prints its details again whenever they change, until it is deleted. */
export async function watchOne(
  { api, namespace, name }: Target,
  {
    client,
    read,
    print,
    warn,
    signal,
  }: WatchModeOptions & { client: KubeClient; read: () => Promise<string | undefined> },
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
    for await (const shouldPoll of ticks(signal)) {
      if (!changed && !shouldPoll) continue;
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

/** Yields immediately and then once each tick, until aborted. The value is true when it is time to poll. */
async function* ticks(signal: AbortSignal): AsyncGenerator<boolean> {
  for (let tick = 1; !signal.aborted; tick++) {
    yield tick % (POLL_MS / TICK_MS) === 0;
    await delay(TICK_MS, undefined, { signal }).catch(() => undefined);
  }
}
