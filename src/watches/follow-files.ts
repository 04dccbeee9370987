import { unwatchFile, watch, watchFile, type FSWatcher, type Stats } from 'node:fs';
import { stat } from 'node:fs/promises';
import { setTimeout as delay } from 'node:timers/promises';

export interface Survey {
  /** Differs whenever a file may have changed. */
  stamp: string;
  /** Folders whose events are a reason to look again. */
  folders: string[];
}

export interface FollowOptions {
  /** Polled, since no event tells that a symbolic link on the way to it was swapped. */
  root: string;
  /** Never rejects. */
  survey: () => Promise<Survey>;
  /** The stamp of what the caller has read already. */
  since?: string;
  /** Never rejects. Resolves to false when the files should be offered again although they have not changed. */
  onSettled: (stamp: string) => Promise<boolean>;
}

const POLL_MS = 400;
/** Events this close together lead to one survey. */
const BURST_MS = 100;
const SETTLE_MS = 300;
const FIRST_RETRY_MS = 2000;
/** For file systems that send no events. */
const SWEEP_MS = 60_000;

/** Calls `onSettled`, one call at a time, when files have changed and then stayed the same for a moment. */
export function followFiles(options: FollowOptions): { stop(): void } {
  const stopped = new AbortController();
  follow(options, stopped.signal).catch((error: unknown) => {
    if (!stopped.signal.aborted) throw error;
  });
  return { stop: () => stopped.abort() };
}

export function stampOf({ dev, ino, size, mtimeMs, ctimeMs }: Stats): string {
  return `${dev} ${ino} ${size} ${mtimeMs} ${ctimeMs}`;
}

export async function surveyFile(file: string): Promise<Survey> {
  return { stamp: await stat(file).then(stampOf, String), folders: [] };
}

async function follow({ root, survey, since, onSettled }: FollowOptions, signal: AbortSignal): Promise<void> {
  const pause = (ms: number, until = signal): Promise<void> => delay(ms, undefined, { signal: until, ref: false });
  let alarm = new AbortController();
  const wake = (): void => alarm.abort();
  let handled = since;
  let watched: string | undefined;
  let watchers: FSWatcher[] = [];
  let retryIn = FIRST_RETRY_MS;

  watchFile(root, { interval: POLL_MS, persistent: false }, wake);
  signal.addEventListener('abort', () => {
    unwatchFile(root, wake);
    for (const watcher of watchers) watcher.close();
    wake();
  });

  // Nothing happens until two surveys in a row agree: the files have settled, and none changed before it was watched.
  for (;;) {
    alarm = new AbortController();
    const { stamp, folders } = await survey();
    signal.throwIfAborted();
    if (stamp !== watched) {
      for (const watcher of watchers) watcher.close();
      watchers = folders.flatMap((folder) => watchFolder(folder, wake));
      watched = stamp;
      retryIn = FIRST_RETRY_MS;
      await pause(SETTLE_MS);
      continue;
    }
    if (stamp !== handled) handled = (await onSettled(stamp)) ? stamp : undefined;
    await pause(handled === undefined ? retryIn : SWEEP_MS, alarm.signal).catch(() => {});
    retryIn = Math.min(retryIn * 2, SWEEP_MS);
    await pause(BURST_MS);
  }
}

function watchFolder(folder: string, onEvent: () => void): FSWatcher[] {
  try {
    return [watch(folder, { persistent: false }, onEvent).on('error', onEvent)];
  } catch {
    // The folder has just gone, or the host is out of watches: the sweep still finds the change.
    return [];
  }
}
