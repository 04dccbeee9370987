import { realpathSync } from 'node:fs';
import path from 'node:path';
import { Command, Option } from 'commander';
import type { Report } from '../generate/generate.ts';
import type { Place } from '../generate/init.ts';
import type { Workbench } from '../generate/workbench.ts';

/** A command that works on the operator project in the current folder, without a cluster. */
export function projectCommand<Flags>(
  command: Command,
  { examples, work }: { examples: string[]; work: (bench: Workbench, place: Place, flags: Flags) => Promise<Report> },
): Command {
  return command
    .option('--helm-binary <file>', 'Helm 3.14 or later (default: found or installed)')
    .addHelpText('after', `\nExamples:\n${examples.map((example) => `  chartwright ${example}`).join('\n')}`)
    .action(async (flags: Flags & { helmBinary?: string }) => {
      const { Workbench } = await import('../generate/workbench.ts');
      const place = { folder: '.', packageFolder: path.resolve(realpathSync(process.argv[1] ?? ''), '../..') };
      const options = { helmBinary: flags.helmBinary, environment: process.env, onProgress: console.error };
      const { lines, warnings, faults } = await Workbench.use(options, (bench) => work(bench, place, flags));
      for (const warning of warnings) console.error(`warning: ${warning}`);
      for (const line of lines) console.log(line);
      for (const fault of faults) console.error(fault);
      if (faults.length > 0) process.exitCode = 1;
    });
}

/** The flags that `init` and `create api` share. */
export function withApiFlags(command: Command): Command {
  return command
    .option('--helm-chart <chart>', 'a folder, an archive, a URL, oci://..., repo/name, or a name in --helm-chart-repo')
    .option('--helm-chart-repo <url>', "the chart's repository")
    .option('--helm-chart-version <range>', "the chart's version (default: the newest stable one)")
    .option('--plain-http', 'reach an OCI registry without TLS')
    .option('--domain <domain>', "the end of the API group (default: the project's, at first example.com)")
    .option('--group <name>', 'the start of the API group (default: charts)')
    .option('--version <version>', 'the API version (default: v1alpha1)')
    .option('--kind <Kind>', "the kind (default: the chart's name). Without a chart, starts a new one")
    .option('--release-namespace <name>', 'make the kind cluster-scoped, with its releases in this namespace')
    .option('--force', 'replace files that are in the way')
    .addOption(
      new Option('--plugins <names>', "Operator SDK's choice of project type, which is always Helm").hideHelp(),
    )
    .addOption(new Option('--crd-version <version>').choices(['v1']).hideHelp());
}
