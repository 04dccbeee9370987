import { isDeepStrictEqual } from 'node:util';
import { followFiles, surveyFile } from './follow-files.ts';
import { loadWatches, type LoadedWatches } from './load.ts';

export interface WatchesListener {
  /** What the caller runs with. Without it, the file as it first stands is passed to `onLoad`. */
  current?: LoadedWatches;
  /** The file says something new, or is sound again after a fault. */
  onLoad: (loaded: LoadedWatches) => void;
  /** Called once for each distinct fault. */
  onFault: (error: Error) => void;
}

export function followWatches(file: string, { current, onLoad, onFault }: WatchesListener): { stop(): void } {
  let last: LoadedWatches | string | undefined = current;
  let reloading = current !== undefined && current.watches.length > 0;
  let stopped = false;

  async function reload(stamp: string): Promise<boolean> {
    const outcome = await loadWatches(file, { reloading }).catch((error: Error) => error);
    if ((await surveyFile(file)).stamp !== stamp || stopped) return false;
    if (outcome instanceof Error) {
      if (outcome.message !== last) onFault(outcome);
      last = outcome.message;
      // The fault may be a chart that has yet to arrive.
      return false;
    }
    if (!isDeepStrictEqual(outcome, last)) onLoad(outcome);
    last = outcome;
    reloading = outcome.watches.length > 0;
    return true;
  }

  const follower = followFiles({ root: file, survey: () => surveyFile(file), onSettled: reload });
  return {
    stop() {
      stopped = true;
      follower.stop();
    },
  };
}
