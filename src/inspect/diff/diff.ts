// `chartwright diff` shows what the operator would change. resources.ts finds the resources to compare, predict.ts runs
// the operator's own decision for each, compare.ts masks the result, and report.ts prints it. Nothing in the cluster is
// changed.

import { pino } from 'pino';
import { RecordStore } from '../../helm/records.ts';
import { createWorkspace, removeWorkspace } from '../../helm/workspace.ts';
import { KubeClient } from '../../kube/client.ts';
import { loadConnection, type ConnectionOptions } from '../../kube/connection.ts';
import { Discovery } from '../../kube/discovery.ts';
import { openHelmEnvironment } from '../../reconcile/helm-environment.ts';
import { loadWatches } from '../../watches/load.ts';
import { oneLine } from '../terminal.ts';
import { compareAll } from './compare.ts';
import type { DiffContext } from './context.ts';
import { readDocuments } from './documents.ts';
import { Project } from './project.ts';
import { report, type DiffCounts, type ReportOptions } from './report.ts';
import { liveResources, resourcesInFiles } from './resources.ts';

export interface DiffOptions extends ConnectionOptions, ReportOptions {
  /** If there are none, every live resource is compared. */
  files: string[];
  stdin: AsyncIterable<Buffer>;
  watchesFile: string;
  namespace?: string;
  allNamespaces?: boolean;
  operatorNamespace?: string;
  helmBinary: string;
  /** Installs the signal handlers, before the temp folder is made. The signal that it returns stops helm. */
  catchInterrupts: () => AbortSignal;
}

/** Prints what the operator would change if it were given these files, watches and charts. */
export async function showDiff(options: DiffOptions): Promise<DiffCounts> {
  const { files, stdin, environment, operatorNamespace } = options;
  const onWarning = (message: string): void => options.warn(`warning: ${oneLine(message)}`);
  const { watches, warnings } = await loadWatches(options.watchesFile);
  warnings.forEach(onWarning);
  const documents = files.length > 0 ? await readDocuments(files, stdin) : undefined;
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
    };
    const scope = { ...options, contextNamespace: connection.namespace, onWarning };
    const entries = await (documents ? resourcesInFiles(documents, context, scope) : liveResources(context, scope));
    if (entries.length === 0) onWarning('there is no resource of a watched kind to compare');
    return await report(compareAll(entries, context), options);
  } finally {
    project?.close();
    client.close();
    removeWorkspace(workspace);
  }
}
