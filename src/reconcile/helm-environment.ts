import path from 'node:path';
import type { Logger } from 'pino';
import { ChartLibrary } from '../charts/library.ts';
import { MissingSecretError, type SecretData } from '../charts/secret.ts';
import { HelmBinary } from '../helm/binary.ts';
import { HelmCommands } from '../helm/commands.ts';
import type { MemoryLimits } from '../helm/memory-limit.ts';
import { HelmProxy } from '../helm/proxy.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Connection } from '../kube/connection.ts';
import { pathOf, SECRETS } from '../kube/object.ts';

export interface HelmEnvironment {
  binary: HelmBinary;
  helm: HelmCommands;
  library: ChartLibrary;
}

export interface HelmEnvironmentOptions {
  workspace: string;
  helmBinary: string;
  memoryLimits?: MemoryLimits;
  environment: NodeJS.ProcessEnv;
  connection: Connection;
  client: KubeClient;
  log: Logger;
}

/** Finds helm, starts the proxy for it, and opens the chart library. Both keep their files in the `workspace` folder. */
export async function openHelmEnvironment({
  workspace,
  helmBinary,
  memoryLimits,
  environment,
  connection,
  client,
  log,
}: HelmEnvironmentOptions): Promise<HelmEnvironment> {
  const [home, folder] = [path.join(workspace, 'helm'), path.join(workspace, 'charts')];
  const binary = await HelmBinary.locate({ binary: helmBinary, home, environment, memoryLimits });
  const readCredentials = async (name: string): Promise<SecretData> => {
    const secret = await client.get<{ data?: Record<string, string> }>(
      pathOf(SECRETS, { namespace: connection.namespace, name }),
    );
    if (!secret) throw new MissingSecretError(`Secret ${name} does not exist in namespace ${connection.namespace}`);
    return Object.fromEntries(
      Object.entries(secret.data ?? {}).map(([key, text]) => [key, Buffer.from(text, 'base64')]),
    );
  };
  return {
    binary,
    helm: new HelmCommands(binary, await HelmProxy.start()),
    library: new ChartLibrary({ helm: binary, folder, environment, readCredentials, log }),
  };
}
