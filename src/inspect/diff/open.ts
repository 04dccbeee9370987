import { pino } from 'pino';
import { RecordStore } from '../../helm/records.ts';
import { createWorkspace, removeWorkspace } from '../../helm/workspace.ts';
import { KubeClient } from '../../kube/client.ts';
import { loadConnection, type ConnectionOptions } from '../../kube/connection.ts';
import { Discovery } from '../../kube/discovery.ts';
import { openHelmEnvironment } from '../../reconcile/helm-environment.ts';
import { loadWatches } from '../../watches/load.ts';
import { oneLine, type Terminal } from '../terminal.ts';
import type { DiffContext } from './context.ts';
import { Project } from './project.ts';

export interface ContextOptions extends ConnectionOptions, Terminal {
  watchesFile: string;
  operatorNamespace?: string;
  helmBinary: string;
  /** Installs the signal handlers, before the temp folder is made. The signal that it returns stops helm. */
  catchInterrupts: () => AbortSignal;
}

/** Loads the watches and connects to the cluster for as long as `work` runs, which gets the context's namespace. */
export async function withContext<Result>(
  options: ContextOptions,
  work: (context: DiffContext, namespace: string) => Promise<Result>,
): Promise<Result> {
  const { environment, operatorNamespace } = options;
  const onWarning = (message: string): void => options.warn(`warning: ${oneLine(message)}`);
  const { watches, warnings } = await loadWatches(options.watchesFile);
  warnings.forEach(onWarning);
  const connection = loadConnection(options);
  const client = KubeClient.connect(connection);
  const signal = options.catchInterrupts();
  signal.addEventListener('abort', () => client.close());
  const workspace = await createWorkspace();
  let project: Project | undefined;
  try {
    // An unreachable cluster should give one error, and not one for each resource.
    await client.get('/api');
    const log = pino({ enabled: false });
    const helmEnvironment = await openHelmEnvironment({
      ...options,
      workspace,
      client,
      connection: { ...connection, namespace: operatorNamespace ?? connection.namespace },
      log,
    });
    const discovery = new Discovery(client);
    project = new Project({
      watches,
      helmEnvironment,
      client,
      discovery,
      log,
      operatorNamespace: operatorNamespace ?? connection.namespace,
      environment,
      onWarning,
      signal,
    });
    const context: DiffContext = {
      client,
      discovery,
      project,
      signal,
      helm: helmEnvironment.helm,
      records: new RecordStore(client),
      sources: new Map(),
      halts: new Map(),
      resourcesByNamespace: new Map(),
      secretsByNamespace: new Map(),
    };
    return await work(context, connection.namespace);
  } finally {
    project?.close();
    client.close();
    removeWorkspace(workspace);
  }
}
