import { Command, Option } from 'commander';
import { messageOf } from '../formats/errors.ts';
import type { ImportOptions } from '../inspect/import/import.ts';
import { printable } from '../inspect/terminal.ts';
import { catchInterrupts } from './interrupts.ts';
import { withProjectFlags } from './project-flags.ts';

const EXIT = { complete: 0, incomplete: 1, error: 2 };

const EXAMPLES = `
The resources go to standard output, and all else to standard error.
Exit codes: 0 if every release is taken over as it is, 1 if one is left out or will wait for approval, 2 after an error.

Examples:
  chartwright import -A > resources.yaml   every release of a watched chart
  chartwright import -n shop db cache      two releases`;

export function importCommand(): Command {
  const command = new Command('import')
    .description('print a resource for each running release of a watched chart, pinned to its version')
    .argument('[releases...]', 'the names of the releases (default: all)')
    .option('-n, --namespace <name>', "the namespace of the releases (default: the context's)")
    .addOption(new Option('-A, --all-namespaces', 'look in every namespace').conflicts('namespace'))
    .option('--kind <kind>', 'only for the watch of this kind');
  return withProjectFlags(command)
    .addHelpText('after', EXAMPLES)
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? EXIT.complete : EXIT.error))
    .action(async (releases: string[], flags: ImportOptions) => {
      let signal: AbortSignal | undefined;
      try {
        const { importReleases } = await import('../inspect/import/import.ts');
        const problems = await importReleases({
          ...flags,
          releases,
          environment: process.env,
          print: console.log,
          warn: console.error,
          catchInterrupts: () => (signal = catchInterrupts()),
        });
        process.exitCode = problems > 0 ? EXIT.incomplete : EXIT.complete;
      } catch (error) {
        if (!signal?.aborted) console.error(`chartwright: ${printable(messageOf(error))}`);
        process.exitCode = EXIT.error;
      }
    });
}
