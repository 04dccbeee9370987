import type { KubeObject } from '../../kube/object.ts';
import type { Rule } from '../rbac/rules.ts';

/** config/default, sorted into what a ClusterServiceVersion holds and what lies beside it. */
export interface Installation {
  image: string;
  crds: KubeObject[];
  strategy: object;
  others: KubeObject[];
  /** Of kinds that Operator Lifecycle Manager refuses in a bundle. */
  unsupported: KubeObject[];
}

interface Deployment extends KubeObject {
  spec: { template: { spec: { serviceAccountName?: string; containers: Container[] } } };
}

interface Container {
  name: string;
  image: string;
  env?: { name: string; valueFrom?: object }[];
}

const BUNDLED_KINDS = `ClusterRole ClusterRoleBinding ConfigMap PodDisruptionBudget PriorityClass PrometheusRule Role
  RoleBinding Secret Service ServiceAccount ServiceMonitor VerticalPodAutoscaler`.split(/\s+/);

const TARGET_NAMESPACES = {
  name: 'WATCH_NAMESPACE',
  valueFrom: { fieldRef: { fieldPath: "metadata.annotations['olm.targetNamespaces']" } },
};

export function sortInstallation(objects: KubeObject[], image?: string): Installation {
  const ofKind = (...kinds: string[]): KubeObject[] => objects.filter(({ kind }) => kinds.includes(kind));
  const deployments = structuredClone(ofKind('Deployment')) as Deployment[];
  const pods = deployments.map(({ spec }) => spec.template.spec);
  const pod = pods.find(({ containers }) => containers.some(({ name }) => name === 'manager'));
  const manager = pod?.containers.find(({ name }) => name === 'manager');
  if (!pod || !manager) throw new Error('config/default has no Deployment with a container named "manager"');
  manager.image = image ?? manager.image;
  manager.env = [...(manager.env ?? []).filter(({ name }) => name !== TARGET_NAMESPACES.name), TARGET_NAMESPACES];

  // The account, its roles and its bindings are made from the ClusterServiceVersion.
  const serviceAccountName = pod.serviceAccountName ?? 'default';
  const isAccount = ({ kind, name }: Named): boolean => kind === 'ServiceAccount' && name === serviceAccountName;
  const absorbed = new Set([...ofKind('Namespace', 'Deployment'), ...objects.filter((each) => isAccount(named(each)))]);
  const permissionsBy = (bindingKind: string): object[] => {
    const bindings = ofKind(bindingKind).filter(({ subjects }) => (subjects as Named[] | undefined)?.some(isAccount));
    const rules = bindings.flatMap((binding) => {
      const { kind, name } = binding.roleRef as Named;
      const role = ofKind(kind).find(({ metadata }) => metadata.name === name);
      if (!role)
        throw new Error(
          `${binding.metadata.name} binds ${name}, which is not in config/default. List its rules in a role there`,
        );
      absorbed.add(binding).add(role);
      return (role.rules ?? []) as Rule[];
    });
    return rules.length > 0 ? [{ serviceAccountName, rules }] : [];
  };
  const strategy = {
    clusterPermissions: permissionsBy('ClusterRoleBinding'),
    permissions: permissionsBy('RoleBinding'),
    deployments: deployments.map(({ metadata, spec }) => ({ name: metadata.name, label: metadata.labels, spec })),
  };

  const rest = objects
    .filter((object) => !absorbed.has(object) && object.kind !== 'CustomResourceDefinition')
    .map(({ metadata: { namespace, ...metadata }, ...object }) => ({ ...object, metadata }));
  return {
    image: manager.image,
    crds: ofKind('CustomResourceDefinition'),
    strategy,
    others: rest.filter(({ kind }) => BUNDLED_KINDS.includes(kind)),
    unsupported: rest.filter(({ kind }) => !BUNDLED_KINDS.includes(kind)),
  };
}

interface Named {
  kind: string;
  name: string;
}

function named({ kind, metadata }: KubeObject): Named {
  return { kind, name: metadata.name };
}
