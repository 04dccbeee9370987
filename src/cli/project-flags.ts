import type { Command } from 'commander';

/** The flags of a command that loads the watches and charts as the operator in a cluster would. */
export function withProjectFlags(command: Command): Command {
  return command
    .option('--watches-file <file>', 'which kinds become which charts', './watches.yaml')
    .option('--kubeconfig <file>', "the cluster (default: KUBECONFIG, the pod's account, ~/.kube/config)")
    .option('--context <name>', "the kubeconfig's context (default: its current one)")
    .option(
      '--operator-namespace <name>',
      "where the stored charts and the Secrets of chartCredentials and verify are (default: the context's)",
    )
    .option('--helm-binary <file>', 'Helm 3.14 or later', 'helm');
}
