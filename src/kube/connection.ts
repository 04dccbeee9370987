import { existsSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { isIPv6 } from 'node:net';
import path from 'node:path';
// The package's index would load a class for every kind.
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { parse } from 'yaml';
import { messageOf } from '../formats/errors.ts';

const SERVICE_ACCOUNT_FOLDER = '/var/run/secrets/kubernetes.io/serviceaccount';

/** The address of a cluster's API server, and the credentials for it. */
export interface Connection {
  server: URL;
  /** The pod's own namespace, or that of the kubeconfig's context. */
  namespace: string;
  /** Reads the current TLS settings, proxy and credentials. Tokens rotate while the process runs. */
  credentials(): Promise<RequestOptions>;
}

export interface ConnectionOptions {
  kubeconfig?: string;
  context?: string;
  environment: NodeJS.ProcessEnv;
}

/**
 * Finds the cluster to connect to, in the same order as controller-runtime: the --kubeconfig flag, the KUBECONFIG
 * variable, the pod's service account, and then ~/.kube/config.
 */
export function loadConnection({ kubeconfig, context, environment }: ConnectionOptions): Connection {
  const named = kubeconfig ? [kubeconfig] : (environment.KUBECONFIG ?? '').split(path.delimiter).filter(Boolean);
  if (named.length === 0 && environment.KUBERNETES_SERVICE_HOST) return fromServiceAccount(environment);
  const candidates = named.length > 0 ? named : [path.join(environment.HOME ?? '', '.kube', 'config')];
  const files = candidates.map((file) => path.resolve(file)).filter((file) => existsSync(file));
  if (files.length === 0) {
    throw new Error(`no cluster to connect to: ${candidates.join(', ')} not found. Set KUBECONFIG or --kubeconfig`);
  }
  return fromFiles(files, context);
}

function fromFiles(files: string[], contextName: string | undefined): Connection {
  const parts = files.map(readKubeconfig);
  // If several files define the same name, the library uses the first entry. kubectl merges files by the same rule.
  const config = new KubeConfig();
  config.loadFromOptions({
    // The library refuses plain HTTP, as served by `kubectl proxy`, unless told to skip TLS checks.
    clusters: parts
      .flatMap((part) => part.clusters)
      .map((cluster) => (cluster.server.startsWith('http:') ? { ...cluster, skipTLSVerify: true } : cluster)),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: contextName ?? parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  const context = config.getContextObject(config.currentContext);
  const cluster = context && config.getCluster(context.cluster);
  if (!context || !cluster)
    throw new Error(`${files.join(', ')} has no cluster for context "${config.currentContext}"`);
  return {
    server: new URL(cluster.server),
    namespace: context.namespace ?? 'default',
    credentials: () => credentialsOf(config, tokenFileOf(files, context.user)),
  };
}

function readKubeconfig(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    if (readFileSync(file, 'utf8').trim() === '') config.loadFromOptions({ clusters: [], users: [], contexts: [] });
    else config.loadFromFile(file);
  } catch (error) {
    // Only the first line of the error is kept, because the others quote the file, including its credentials.
    throw new Error(`cannot read the kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`, { cause: error });
  }
  return config;
}

/** Finds the `tokenFile` of a kubeconfig user, which the client library does not read. */
function tokenFileOf(files: string[], userName: string): string | undefined {
  for (const file of files) {
    const { users } = (parse(readFileSync(file, 'utf8'), { uniqueKeys: false }) ?? {}) as {
      users?: { name: string; user?: { tokenFile?: string } }[];
    };
    const entry = users?.find(({ name }) => name === userName);
    if (entry) return entry.user?.tokenFile && path.resolve(path.dirname(file), entry.user.tokenFile);
  }
  return undefined;
}

function fromServiceAccount(environment: NodeJS.ProcessEnv): Connection {
  const folder = environment.CHARTWRIGHT_SERVICE_ACCOUNT_DIR ?? SERVICE_ACCOUNT_FOLDER;
  const host = environment.KUBERNETES_SERVICE_HOST ?? '';
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${environment.KUBERNETES_SERVICE_PORT ?? 443}`;
  const tokenFile = path.join(folder, 'token');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    { name: 'pod', server, caFile: path.join(folder, 'ca.crt'), skipTLSVerify: false },
    { name: 'pod' },
  );
  return {
    server: new URL(server),
    namespace: readFileSync(path.join(folder, 'namespace'), 'utf8').trim(),
    credentials: () => credentialsOf(config, tokenFile),
  };
}

async function credentialsOf(config: KubeConfig, tokenFile: string | undefined): Promise<RequestOptions> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options);
  // The library creates a new HTTP agent on each call, which would prevent connection reuse. It is kept only when it is
  // needed to go through a proxy.
  if (!config.getCurrentCluster()?.proxyUrl) delete options.agent;
  if (tokenFile) {
    options.headers = { ...options.headers, Authorization: `Bearer ${(await readFile(tokenFile, 'utf8')).trim()}` };
  }
  return options;
}
