import { mkdir, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import type { KubeClient } from '../src/kube/client.ts';
import { pathOf } from '../src/kube/object.ts';
import { clientFor, ControlPlane, type Servers } from '../src/sandbox/control-plane.ts';
import { kubeconfigText } from '../src/sandbox/layout.ts';
import { Fleet } from './fleet.ts';
import type { Options } from './options.ts';
import { createProject, SITE_CRD, SITES, type Project } from './project.ts';

export const CONTENDER_USER = 'system:serviceaccount:default:contender';
const TOKEN_SECONDS = 7 * 24 * 3600;

export interface Setting {
  options: Options;
  servers: Servers;
  helm: string;
  signal: AbortSignal;
}

/** Everything that one contender runs in. Each gets a fresh one, so none inherits another's full etcd. */
export interface Arena {
  options: Options;
  folder: string;
  auditLog: string;
  controlPlanePids: number[];
  /** An administrator, whose requests are not counted. */
  client: KubeClient;
  project: Project;
  fleet: Fleet;
  /** For the contender: its own account, home and temp folder, and the counting helm first on PATH. */
  environment: NodeJS.ProcessEnv & { TMPDIR: string };
  /** Ends every wait with that error. */
  fail(error: Error): void;
  signal: AbortSignal;
}

export async function inArena<Result>(setting: Setting, use: (arena: Arena) => Promise<Result>): Promise<Result> {
  const { options, servers, helm } = setting;
  const breaker = new AbortController();
  const signal = AbortSignal.any([setting.signal, breaker.signal]);
  const plane = await ControlPlane.start({ servers, audit: true, signal });
  void plane.crashed.then((error) => breaker.abort(error));
  if (!options.controllers) await plane.stopControllers();
  const { folder, audit, kubeconfigs } = plane.layout;
  const controlPlanePids = plane.pids;
  const client = clientFor(kubeconfigs.admin);
  let fleet: Fleet | undefined;
  try {
    await client.create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', SITE_CRD);
    while (!(await client.get(pathOf(SITES)))) await delay(100, undefined, { signal });
    const project = await createProject(folder, { helm, large: options.large });
    const environment = {
      NODE_OPTIONS: process.env.NODE_OPTIONS,
      PATH: [path.dirname(project.helm), process.env.PATH].join(path.delimiter),
      KUBECONFIG: await createAccount(plane, client),
      HOME: path.join(folder, 'home'),
      TMPDIR: path.join(folder, 'tmp'),
    };
    await Promise.all([mkdir(environment.HOME), mkdir(environment.TMPDIR)]);
    fleet = await Fleet.create(client, { ...options, signal });
    const fail = (error: Error): void => breaker.abort(error);
    const auditLog = audit.log;
    return await use({
      options,
      folder,
      auditLog,
      controlPlanePids,
      client,
      project,
      fleet,
      environment,
      fail,
      signal,
    });
  } finally {
    breaker.abort();
    fleet?.stop();
    client.close();
    await plane.stop();
  }
}

/** A service account, because the API server exempts administrators from its queueing. Gives its kubeconfig. */
async function createAccount({ layout }: ControlPlane, client: KubeClient): Promise<string> {
  const accounts = '/api/v1/namespaces/default/serviceaccounts';
  const metadata = { name: 'contender' };
  await client.create(accounts, { metadata });
  await client.create('/apis/rbac.authorization.k8s.io/v1/clusterrolebindings', {
    metadata,
    roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'User', name: CONTENDER_USER }],
  });
  const { status } = await client.create<{ status: { token: string } }>(`${accounts}/${metadata.name}/token`, {
    spec: { expirationSeconds: TOKEN_SECONDS },
  });
  const file = path.join(layout.folder, 'contender.kubeconfig');
  await writeFile(file, kubeconfigText({ ...layout, token: status.token }), { mode: 0o600 });
  return file;
}
