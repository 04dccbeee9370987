import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { inject } from 'vitest';

/** The paths of `helm3`, `helm4`, `kubectl` and `chartwright`, which is the bundled command. */
export const tools = inject('tools') ?? new Proxy({}, { get: refuseTool });

function refuseTool(_, name) {
  throw new Error(`A test of the project "fast" cannot run ${name}. Add its file to INTEGRATION in vitest.config.ts`);
}

const cleanUps = [];

export async function cleanUpAfterFile() {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
}

/** Registers a function to run after the test file. The last one registered runs first. */
export function afterFile(cleanUp) {
  cleanUps.push(cleanUp);
}

export function tempFolder() {
  const folder = mkdtempSync(path.join(tmpdir(), 'chartwright-test-'));
  afterFile(() => rm(folder, { recursive: true, force: true, maxRetries: 3 }));
  return folder;
}

/**
 * Polls until `check` returns a truthy value, and returns that value. It also keeps polling when `check` throws.
 * A block of assertions returns undefined, which is not truthy, so use `eventually` for one.
 */
export async function until(check, { timeout = 60_000, interval = 100 } = {}) {
  const deadline = Date.now() + timeout;
  for (;;) {
    const late = Date.now() > deadline;
    try {
      const value = await check();
      if (value) return value;
      if (late) throw new Error(`still ${value} after ${timeout} ms: ${check}`);
    } catch (error) {
      if (late) throw error;
    }
    await delay(interval);
  }
}

/** Polls until `assertions` stops throwing, and returns its value. */
export async function eventually(assertions, options?) {
  const { value } = await until(async () => ({ value: await assertions() }), options);
  return value;
}
