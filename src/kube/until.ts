import { setTimeout as delay } from 'node:timers/promises';
import { ApiError } from './api-error.ts';

const POLL_MS = 100;
const TIMEOUT_MS = 90_000;

/**
 * Work cannot go on until a controller of Kubernetes has done its part, which takes moments. It counts as a conflict, so a
 * reconcile gives its worker back and is run again.
 */
export class NotYet extends ApiError {
  /** `goal` follows the words "waiting for". */
  constructor(goal: string) {
    super(409, `still waiting for ${goal}`);
  }
}

/** Repeats work while it throws `NotYet`. Use it only with a helm slot, because its holder has no worker to block. */
export async function untilDone<Result>(work: () => Promise<Result>, timeout = TIMEOUT_MS): Promise<Result> {
  for (const deadline = Date.now() + timeout; ; await delay(POLL_MS)) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof NotYet) || Date.now() > deadline) throw error;
    }
  }
}
