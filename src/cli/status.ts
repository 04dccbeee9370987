import { Command, Option } from 'commander';
import { messageOf } from '../formats/errors.ts';
import type { StatusOptions } from '../inspect/status/status.ts';
import { oneLine } from '../inspect/terminal.ts';
import { oneOf } from './flag-values.ts';

type StatusFlags = Pick<
  StatusOptions,
  'namespace' | 'allNamespaces' | 'output' | 'watch' | 'failing' | 'kubeconfig' | 'context'
>;

const EXAMPLES = `
Examples:
  chartwright status -A                    every release, and each rollout's progress
  chartwright status wordpress --watch     one kind, and then each change
  chartwright status wordpress/client-x    one resource, with its last change and unhealthy objects
  chartwright status -n shop -o json       for scripts`;

/** Defines `chartwright status`, which shows the releases and rollouts in a cluster. */
export function statusCommand(): Command {
  return new Command('status')
    .description('show the releases in a cluster and how their rollouts are doing')
    .argument('[resource...]', 'KIND, KIND/NAME or KIND NAME, as kubectl takes them')
    .option('-n, --namespace <name>', "the namespace (default: the context's)")
    .option('-A, --all-namespaces', 'every namespace')
    .addOption(
      new Option('-o, --output <format>', 'table or json').argParser(oneOf(['table', 'json'])).default('table'),
    )
    .option('--failing', 'only resources that have failed, are down or stalled, or have a failed or overdue operation')
    .option('-w, --watch', 'keep running and print each change, until Ctrl-C')
    .option('--kubeconfig <file>', "the cluster (default: KUBECONFIG, the pod's account, ~/.kube/config)")
    .option('--context <name>', "the kubeconfig's context (default: its current one)")
    .addHelpText('after', EXAMPLES)
    .action(async (words: string[], flags: StatusFlags) => {
      const { showStatus } = await import('../inspect/status/status.ts');
      const closed = new AbortController();
      // Writing fails when the reader of a pipe, such as `head`, has exited.
      process.stdout.on('error', () => closed.abort());
      const terminal = { print: console.log, warn: console.error, width: process.stdout.columns || undefined };
      await showStatus({ ...flags, ...terminal, words, environment: process.env, signal: closed.signal }).catch(
        (error: unknown) => Promise.reject(new Error(oneLine(messageOf(error)))),
      );
    });
}
