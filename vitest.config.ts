import { defineConfig } from 'vitest/config';

/** The tests that run a program, such as helm or the bundled command, but need no cluster. */
const INTEGRATION = [
  'test/binaries/**/*.test.ts',
  'test/chart-sources/{cache,cosign,index-file,local-feed,provenance,registry,repository,snapshot}.test.ts',
  'test/compatibility/**/*.test.ts',
  'test/formats/{helm-yaml,version-range}.test.ts',
  'test/generate/{bundle,drawn-values,generate,init,operations,remote,validate}.test.ts',
  'test/guard/lint-rule.test.ts',
  'test/helm/workspace.test.ts',
  'test/manager/metrics.test.ts',
  'test/objects/patches.test.ts',
  'test/redact/helm-errors.test.ts',
  'test/release/functions.test.ts',
  // It is pure, but alone would take half of the time that `fast` should.
  'test/rollout/model.test.ts',
  'test/sandbox/sample-charts.test.ts',
  'test/values/overrides.test.ts',
];
/** Each project names it, because a global setup of the root would also run for `fast`. */
const TOOLS_SETUP = 'test/support/global-setup.ts';
/** Loading the modules again for each file would take a tenth of the whole run. */
const SHARED = { isolate: false, setupFiles: 'test/support/file-setup.ts' };
const TIMEOUTS = { testTimeout: 60_000, hookTimeout: 60_000, expect: { poll: { timeout: 30_000 } } };

export default defineConfig({
  test: {
    // A file that uses the cluster spends much of its time waiting.
    maxWorkers: 4,
    projects: [
      {
        test: {
          name: 'fast',
          include: ['test/**/*.test.ts'],
          exclude: [...INTEGRATION, 'test/e2e/**', 'test/node/**'],
          ...SHARED,
          ...TIMEOUTS,
        },
      },
      { test: { name: 'integration', include: INTEGRATION, globalSetup: TOOLS_SETUP, ...SHARED, ...TIMEOUTS } },
      {
        test: {
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          globalSetup: [TOOLS_SETUP, 'test/support/e2e-setup.ts'],
          ...SHARED,
          testTimeout: 300_000,
          maxConcurrency: 12,
          hookTimeout: 240_000,
          expect: { poll: { timeout: 120_000, interval: 200 } },
        },
      },
    ],
  },
});
