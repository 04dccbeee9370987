// src/sandbox runs a temporary Kubernetes cluster without containers: a real etcd, API server and controller manager as
// local processes, and a simulated node. The tests and the benchmark use it too. This file is the `sandbox` command.

import { existsSync } from 'node:fs';
import { loadWatches } from '../watches/load.ts';
import { rejectOnCrashOrAbort, withCluster, type Cluster } from './cluster.ts';
import { Operator, type OperatorOptions } from './operator.ts';
import { applyRoles, defaultRolesIn } from './roles.ts';
import { applySamples, SAMPLES, watchedKindsOf } from './samples.ts';

export interface SandboxOptions extends Omit<OperatorOptions, 'folder' | 'account' | 'kinds'> {
  /** Exit when the samples are ready, instead of running until interrupted. */
  once?: boolean;
  controlPlaneOnly?: boolean;
  crds: string;
  samples?: string;
  /** The kustomization that installs the operator. With false, the operator is the cluster's administrator. */
  roles?: string | false;
}

/** Starts a temporary control plane, applies the project's CRDs, roles and samples, and runs the operator against it. */
export async function runSandbox(options: SandboxOptions): Promise<void> {
  if (!options.controlPlaneOnly) checkProject(options);
  await withCluster(options, async (cluster) => {
    if (!options.controlPlaneOnly) return runProject(cluster, options);
    options.print(usageInstructions(cluster.tools.setUpLines, ['kubectl get namespaces']));
    await rejectOnCrashOrAbort([cluster.plane.crashed], options.signal);
  });
}

function checkProject({ watchesFile, crds, samples, roles }: SandboxOptions): void {
  const missing = [watchesFile, crds, samples, roles].filter((file) => file && !existsSync(file));
  if (missing.length > 0) {
    throw new Error(
      `cannot find ${missing.join(' or ')}. Run this in an operator project, or pass --control-plane-only`,
    );
  }
}

async function runProject(cluster: Cluster, options: SandboxOptions): Promise<void> {
  const { print, samples = SAMPLES, roles = await defaultRolesIn('.') } = options;
  const { watches } = await loadWatches(options.watchesFile);
  print(`Applying ${options.crds}`);
  const kinds = watchedKindsOf(watches, await cluster.tools.applyCrds(options.crds), options.crds);
  print(roles ? `Applying the roles of ${roles}` : 'The operator gets every permission, so no roles are tested');
  const account = roles ? await applyRoles(cluster, roles) : undefined;
  if (existsSync(samples)) print(`Applying ${samples}`);
  await applySamples(cluster.tools, samples);

  await Operator.use(cluster, { ...options, folder: '.', account, kinds }, async (operator) => {
    print(`Running the operator. Its log is ${operator.daemon.log}`);
    const { problems, timedOut = 'the samples cannot become ready' } = await operator.settle();
    if (!options.once) {
      print(usageInstructions(cluster.tools.setUpLines, operator.monitor.suggestions()));
      return operator.followDenials();
    }
    if (problems.length > 0)
      throw new Error(`${[timedOut, ...problems].join('\n  ')}\n${await operator.daemon.quoteLog()}`);
    print('The samples are ready');
  });
}

function usageInstructions(setUp: string[], commands: string[]): string {
  const lines = [...setUp, ...commands].map((line) => `  ${line}`).join('\n');
  return `\nPaste into another terminal:\n\n${lines}\n\nNo container runs here. Ctrl-C stops everything and discards the cluster.\n`;
}
