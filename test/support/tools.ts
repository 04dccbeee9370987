import { AsyncLocalStorage } from 'node:async_hooks';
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

const MAX_INTERVAL = 400;
const cleanUps = [];
const ofTest = new AsyncLocalStorage();

export async function cleanUpAfterFile() {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
}

/** Registers a function to run after the test file. The last one registered runs first. */
export function afterFile(cleanUp) {
  cleanUps.push(cleanUp);
}

/** Runs a test, and then stops what it has started, which would otherwise use CPU time until the end of the file. */
export async function withStops(runTest) {
  const stops = [];
  await ofTest.run(stops, runTest);
  for (const stop of stops.reverse()) await stop();
}

/** Registers a function that may be called twice. It runs after a concurrent test, since that shares nothing with later ones. */
export function stopLater(stop) {
  ofTest.getStore()?.push(stop);
  afterFile(stop);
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
export async function until(check, { timeout = 120_000, interval = 100 } = {}) {
  const start = Date.now();
  for (;;) {
    const late = Date.now() > start + timeout;
    try {
      const value = await check();
      if (value) return value;
      if (late) throw new Error(`still ${value} after ${timeout} ms: ${check}`);
    } catch (error) {
      if (late) throw error;
    }
    // Many tests wait at once, and their polling would otherwise take a tenth of the whole run.
    await delay(Math.max(interval, Math.min((Date.now() - start) / 4, MAX_INTERVAL)));
  }
}

/** Polls until `assertions` stops throwing, and returns its value. */
export async function eventually(assertions, options?) {
  const { value } = await until(async () => ({ value: await assertions() }), options);
  return value;
}

/** The cases to run. Those that repeat a test under another Helm or another way to install run only with `ALL_CASES=1`. */
export function cases(usual, more) {
  return process.env.ALL_CASES ? [...usual, ...more] : usual;
}
