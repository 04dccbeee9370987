import { realpathSync } from 'node:fs';
import path from 'node:path';
import { Command, Option } from 'commander';
import { ChartLoader } from '../generate/chart-loader.ts';
import type { CommandFolders, CommandReport } from '../generate/command.ts';

/**
 * Completes a command that works on the operator project in the current folder, without a cluster. It adds the
 * --helm-binary flag and the examples, calls `work`, prints the report, and sets the exit code.
 */
export function projectCommand<Flags>(
  command: Command,
  {
    examples,
    work,
  }: {
    examples: string[];
    work: (loader: ChartLoader, folders: CommandFolders, flags: Flags) => Promise<CommandReport>;
  },
): Command {
  return command
    .option('--helm-binary <file>', 'Helm 3.14 or later (default: found or installed)')
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  chartwright ${example}`).join('\n')}`)
    .action(async (flags: Flags & { helmBinary?: string }) => {
      const { ChartLoader } = await import('../generate/chart-loader.ts');
      // The running script is dist/chartwright.js in the package, possibly behind npm's symbolic link.
      const folders = { folder: '.', packageFolder: path.resolve(realpathSync(process.argv[1] ?? ''), '../..') };
      const options = { helmBinary: flags.helmBinary, environment: process.env, onProgress: console.error };
      const { lines, warnings, errors } = await ChartLoader.use(options, (loader) => work(loader, folders, flags));
      for (const warning of warnings) console.error(`warning: ${warning}`);
      for (const line of lines) console.log(line);
      for (const error of errors) console.error(error);
      if (errors.length > 0) process.exitCode = 1;
    });
}

/** Adds the flags that describe a new kind and its chart, which `init` and `create api` share. */
export function withApiFlags(command: Command): Command {
  return command
    .option('--helm-chart <chart>', 'a folder, an archive, a URL, oci://..., repo/name, or a name in --helm-chart-repo')
    .option('--helm-chart-repo <url>', "the chart's repository")
    .option('--helm-chart-version <range>', "the chart's version (default: the newest stable one)")
    .option('--plain-http', 'reach an OCI registry without TLS')
    .option('--domain <domain>', "the end of the API group (default: the project's, or example.com for a new project)")
    .option('--group <name>', 'the start of the API group (default: charts)')
    .option('--version <version>', 'the API version (default: v1alpha1)')
    .option('--kind <Kind>', "the kind (default: the chart's name). Without --helm-chart, a new chart is created")
    .option('--release-namespace <name>', 'make the kind cluster-scoped, with its releases in this namespace')
    .option('--force', 'replace files that already exist')
    .addOption(
      new Option('--plugins <names>', "Operator SDK's choice of project type, which is always Helm").hideHelp(),
    )
    .addOption(new Option('--crd-version <version>').choices(['v1']).hideHelp());
}
