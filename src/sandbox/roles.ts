import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { valueAt } from '../formats/json.ts';
import { managerIn } from '../generate/bundle/manager.ts';
import { isRemoteProject } from '../generate/project/remote.ts';
import { ignoring } from '../kube/api-error.ts';
import { groupOf, type KubeObject } from '../kube/object.ts';
import { objectsIn } from '../objects/manifest.ts';
import type { Cluster } from './cluster.ts';
import { kubeconfigText } from './layout.ts';

/** The default is an hour, and a sandbox may run for much longer. */
const TOKEN_SECONDS = 365 * 24 * 3600;

/** What a kustomization that installs the operator says about its permissions. */
export interface Installation {
  account: { namespace: string; name: string };
  /** The Deployment's WATCH_NAMESPACE. Empty for all namespaces. */
  watchNamespace: string;
  /** The ServiceAccounts, roles and bindings. */
  objects: KubeObject[];
}

/** The operator's service account in the sandbox. */
export interface Account {
  installation: Installation;
  /** Its name in the audit log. */
  user: string;
  /** The variables that make the operator use it. */
  environment: NodeJS.ProcessEnv;
}

/** The kustomization with which the project's operator is installed, if it has the usual one. */
export async function defaultRolesIn(folder: string): Promise<string | undefined> {
  const kustomization = (await isRemoteProject(folder)) ? folder : path.join(folder, 'config/default');
  return existsSync(kustomization) ? kustomization : undefined;
}

/** Finds the operator among the objects of the kustomization `source`. */
export function installationOf(objects: KubeObject[], source: string): Installation {
  const { deployment, container, serviceAccountName } = managerIn(objects, source);
  const { namespace = 'default' } = deployment.metadata;
  const variable = container.env?.find(({ name }) => name === 'WATCH_NAMESPACE');
  const isOwnNamespace = valueAt(variable, ['valueFrom', 'fieldRef', 'fieldPath']) === 'metadata.namespace';
  return {
    account: { namespace, name: serviceAccountName },
    watchNamespace: isOwnNamespace ? namespace : (variable?.value ?? ''),
    objects: objects.filter((object) => object.kind === 'ServiceAccount' || isRbac(object)),
  };
}

/** Applies the roles of a kustomization. Those of `earlier` are deleted, so that none of their permissions stays. */
export async function applyRoles(cluster: Cluster, source: string, earlier?: Account): Promise<Account> {
  const { plane, tools, client } = cluster;
  const installation = installationOf(objectsIn(await tools.kustomize(source)), source);
  const { account, watchNamespace, objects } = installation;
  const watched = watchNamespace.split(',').flatMap((name) => name.trim() || []);
  await tools.applyNamespaces([
    account.namespace,
    ...watched,
    ...objects.flatMap(({ metadata }) => metadata.namespace ?? []),
  ]);
  await tools.deleteObjects(earlier?.installation.objects.filter(isRbac) ?? []);
  await tools.applyObjects(objects);
  if (watched[0]) await tools.useNamespace(watched[0]);

  const accounts = `/api/v1/namespaces/${account.namespace}/serviceaccounts`;
  // Older projects use the account `default`, which the controller manager may not have created yet.
  await client.create(accounts, { metadata: account }).catch(ignoring(409));
  const { status } = await client.create<{ status: { token: string } }>(`${accounts}/${account.name}/token`, {
    spec: { expirationSeconds: TOKEN_SECONDS },
  });
  const kubeconfig = path.join(plane.layout.folder, 'operator.kubeconfig');
  // With permissions in all namespaces, the operator's own is `default`, so that samples can hold its chartCredentials.
  const namespace = watched[0] && account.namespace;
  await writeFile(kubeconfig, kubeconfigText({ ...plane.layout, token: status.token, namespace }), { mode: 0o600 });
  return {
    installation,
    user: `system:serviceaccount:${account.namespace}:${account.name}`,
    environment: { KUBECONFIG: kubeconfig, ...(watchNamespace && { WATCH_NAMESPACE: watchNamespace }) },
  };
}

function isRbac({ apiVersion }: KubeObject): boolean {
  return groupOf(apiVersion) === 'rbac.authorization.k8s.io';
}
