import { ANY_HELM, KUBECTL } from '../binaries/programs.ts';
import { provision } from '../binaries/provision.ts';
import type { KubeClient } from '../kube/client.ts';
import { ClientTools } from './client-tools.ts';
import { clientFor, ControlPlane, provisionServers } from './control-plane.ts';

export interface ClusterOptions {
  helmBinary?: string;
  environment: NodeJS.ProcessEnv;
  print: (line: string) => void;
  /** Stops everything. The command then rejects. */
  signal: AbortSignal;
}

/** A running control plane, and the ways to reach it as its administrator. */
export interface Cluster {
  plane: ControlPlane;
  tools: ClientTools;
  client: KubeClient;
}

/** Starts a control plane for `work`, and deletes it afterwards. */
export async function withCluster<Result>(
  { helmBinary, environment, print, signal }: ClusterOptions,
  work: (cluster: Cluster) => Promise<Result>,
): Promise<Result> {
  const provisioning = { environment, onProgress: print, signal };
  const servers = await provisionServers(provisioning);
  const kubectl = await provision(KUBECTL, provisioning);
  const helm = helmBinary ?? (await provision(ANY_HELM, provisioning));

  print('Starting etcd, the API server and the controller manager');
  const plane = await ControlPlane.start({ servers, audit: true, signal });
  const client = clientFor(plane.layout.kubeconfigs.admin);
  try {
    const tools = await ClientTools.create({ layout: plane.layout, kubectl, helm, environment, signal });
    return await work({ plane, tools, client });
  } finally {
    client.close();
    await plane.stop();
  }
}

/** Never resolves. It rejects with the first of the errors to arrive, or when the signal is aborted. */
export function rejectOnCrashOrAbort(errors: Promise<Error>[], signal: AbortSignal): Promise<never> {
  return new Promise((_resolve, reject) => {
    signal.throwIfAborted();
    const onAbort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', onAbort);
    void Promise.race(errors)
      .then(reject, reject)
      .finally(() => signal.removeEventListener('abort', onAbort));
  });
}
