import { Command } from 'commander';
import { messageOf } from '../formats/errors.ts';
import type { TestOptions } from '../sandbox/test/test.ts';
import { timeoutFlag } from './flag-values.ts';
import { catchInterrupts } from './interrupts.ts';

type TestFlags = Pick<TestOptions, 'from' | 'roles' | 'helmBinary' | 'timeout'>;

/** Since 1 means that the project has failed, every error must exit with 2, even a mistyped flag. */
const EXIT = { passed: 0, failed: 1, error: 2 };

const EXAMPLES = `
It fails on a hold, a changed Secret, a lost value, a missing permission, a sample that does not become Ready, or a
resource in config/samples/refused that is not refused.

Exit codes: 0 if the test passes, 1 if it fails, 2 after an error.

Examples:
  chartwright test                     install the samples
  chartwright test --from origin/main  install those of that commit, and upgrade them to the working tree`;

/** Defines `chartwright test`, which checks the project in the current folder on a temporary local control plane. */
export function testCommand(): Command {
  return new Command('test')
    .description("install and upgrade this project's samples under its roles, on a local control plane")
    .option('--from <git-ref>', 'the commit to upgrade from')
    .option('--roles <path>', 'the kustomization that installs the operator (default: config/default)')
    .option('--helm-binary <file>', 'Helm 3.14 or later (default: found or installed)')
    .addOption(timeoutFlag('how long to wait for the samples in each step'))
    .addHelpText('after', EXAMPLES)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.passed : EXIT.error))
    .action(async (flags: TestFlags) => {
      const signal = catchInterrupts();
      try {
        const { runTest } = await import('../sandbox/test/test.ts');
        const entry = process.argv[1] ?? '';
        const failures = await runTest({ ...flags, entry, environment: process.env, print: console.log, signal });
        signal.throwIfAborted();
        if (failures.length === 0) return console.log('The test has passed');
        console.error(['The test has failed:', ...failures].join('\n  '));
        process.exitCode = EXIT.failed;
      } catch (error) {
        console.error(`chartwright: ${signal.aborted ? 'interrupted' : messageOf(error)}`);
        process.exitCode = EXIT.error;
      }
    });
}
