import { watch, type FSWatcher, type Stats } from 'node:fs';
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
const SETTLE_MS = 300;
const FIRST_RETRY_MS = 2000;
/** For file systems that send no events. */
const SWEEP_MS = 30_000;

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
  const pause = (ms: number): Promise<void> => delay(ms, undefined, { signal, ref: false });
  let handled = since;
  let rootStamp: string | undefined;
  let watched: string | undefined;
  let watchers: FSWatcher[] = [];
  let lookAt = 0;
  let retryIn = FIRST_RETRY_MS;
  const unwatch = (): void => watchers.forEach((watcher) => watcher.close());
  signal.addEventListener('abort', unwatch);

  for (; ; await pause(POLL_MS)) {
    const { stamp: rootNow } = await surveyFile(root);
    if (rootNow === rootStamp && performance.now() < lookAt) continue;
    rootStamp = rootNow;
    lookAt = performance.now() + SWEEP_MS;
    const { stamp, folders } = await survey();
    signal.throwIfAborted();
    if (stamp !== watched) {
      unwatch();
      watchers = folders.flatMap((folder) => watchFolder(folder, () => (lookAt = 0)));
      watched = stamp;
      retryIn = FIRST_RETRY_MS;
      // An edit between the survey and the start of the watch sent no event.
      lookAt = 0;
    }
    if (stamp === handled) continue;
    await pause(SETTLE_MS);
    if ((await survey()).stamp !== stamp) lookAt = 0;
    else if (!signal.aborted && (await onSettled(stamp))) handled = stamp;
    else {
      handled = undefined;
      lookAt = Math.min(lookAt, performance.now() + retryIn);
      retryIn *= 2;
    }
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
