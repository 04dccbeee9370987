import { isatty } from 'node:tty';
import { Command, Option } from 'commander';
import { messageOf } from '../formats/errors.ts';
import type { DiffOptions } from '../inspect/diff/diff.ts';
import { printable } from '../inspect/terminal.ts';
import { catchInterrupts } from './interrupts.ts';
import { withProjectFlags } from './project-flags.ts';

type DiffFlags = Omit<DiffOptions, 'files'> & { filename?: string[]; failOnRisk?: boolean };

/** The exit codes of `kubectl diff`. Since 1 means a difference, every error must exit with 2, even a mistyped flag. */
const EXIT = { same: 0, different: 1, error: 2, risky: 3 };

const EXAMPLES = `
Exit codes: 0 if no release would change, 1 if one would, 2 after any error.
With --fail-on-risk: 3 if a change is risky, 2 after any error, and otherwise 0.

Examples:
  chartwright diff                         what the edited watches.yaml and charts do to each live release
  chartwright diff -n shop                 the same, in one namespace
  chartwright diff -f site.yaml            what applying these resources would do
  chartwright diff -o markdown             a comment for a pull request
  kustomize build prod | chartwright diff -f -`;

export function diffCommand(): Command {
  return withProjectFlags(new Command('diff'))
    .description('show what a resource file, or an edited watches.yaml or chart, would change in each release')
    .argument('[files...]', 'the same as --filename')
    .option(
      '-f, --filename <path>',
      'resources to apply: a file, a folder, or - for standard input. May be repeated',
      (file: string, files: string[] = []) => [...files, file],
    )
    .option('-n, --namespace <name>', "the namespace (default: all; for a resource in a file, the context's)")
    .addOption(new Option('-A, --all-namespaces', 'fail unless every namespace can be read').conflicts('namespace'))
    .addOption(
      new Option('-o, --output <format>', 'markdown is for a pull request comment')
        .choices(['text', 'json', 'markdown'])
        .default('text'),
    )
    .option(
      '--fail-on-risk',
      'fail only for a change that is held or refused, deletes an object, or loses data or a value',
    )
    .addHelpText('after', EXAMPLES)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.same : EXIT.error))
    .action(async (files: string[], flags: DiffFlags) => {
      let signal: AbortSignal | undefined;
      try {
        const { showDiff } = await import('../inspect/diff/diff.ts');
        const { changed, risky, failed } = await showDiff({
          ...flags,
          files: [...(flags.filename ?? []), ...files],
          stdin: process.stdin,
          environment: process.env,
          colour: isatty(process.stdout.fd) && !process.env.NO_COLOR && process.env.TERM !== 'dumb',
          print: console.log,
          warn: console.error,
          catchInterrupts: () => (signal = catchInterrupts()),
        });
        if (failed > 0) process.exitCode = EXIT.error;
        else if (flags.failOnRisk) process.exitCode = risky > 0 ? EXIT.risky : EXIT.same;
        else process.exitCode = changed > 0 ? EXIT.different : EXIT.same;
      } catch (error) {
        if (!signal?.aborted) console.error(`chartwright: ${printable(messageOf(error))}`);
        process.exitCode = EXIT.error;
      }
    });
}
