import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_MS = 20;

/** Awaited between the steps of a long task. It lets timers and I/O run if the task has used up its time slice. */
export type YieldIfDue = () => Promise<void>;

/**
 * Awaiting a promise that needs no I/O does not let the event loop turn. Without this, a loop over many documents or
 * objects would delay the renewal of the Lease, the probes and all other resources.
 */
export function timeSlices(sliceMs = SLICE_MS): YieldIfDue {
  // The first call always yields, because the caller may already have been working for long.
  let startedAt = -Infinity;
  let lastTurn = Promise.resolve();
  return async () => {
    if (performance.now() - startedAt < sliceMs) return;
    // Steps that wait at the same time get a turn each.
    await (lastTurn = lastTurn.then(() => nextTurn()));
    startedAt = performance.now();
  };
}
