import type { KubeObject } from '../../kube/object.ts';
import type { Rule } from '../rbac/rules.ts';
import { managerBindingsIn, managerIn, type Named } from './manager.ts';

/** The objects of config/default, split by where they go in an Operator Lifecycle Manager (OLM) bundle. */
export interface Installation {
  crds: KubeObject[];
  /** The Deployments and RBAC rules, as `spec.install.spec` of the ClusterServiceVersion. */
  strategy: object;
  /** The other objects, which become separate files in the bundle. */
  others: KubeObject[];
  /** Objects of kinds that OLM does not accept in a bundle. */
  unsupported: KubeObject[];
}

/** The kinds that OLM accepts in a bundle besides CRDs and the ClusterServiceVersion, as operator-registry lists them. */
const BUNDLED_KINDS = `ClusterRole ClusterRoleBinding ConfigMap ConsoleCLIDownload ConsoleLink ConsolePlugin
  ConsoleQuickStart ConsoleYAMLSample NetworkPolicy PodDisruptionBudget PodMonitor PriorityClass PrometheusRule Role
  RoleBinding Secret Service ServiceAccount ServiceMonitor VerticalPodAutoscaler`.split(/\s+/);

/** Makes the operator watch the namespaces that OLM selects for it. */
const TARGET_NAMESPACES = {
  name: 'WATCH_NAMESPACE',
  valueFrom: { fieldRef: { fieldPath: "metadata.annotations['olm.targetNamespaces']" } },
};

/** Splits the objects of config/default into the parts of a bundle. */
export function splitInstallation(source: KubeObject[]): Installation {
  const objects = structuredClone(source);
  const ofKind = (...kinds: string[]): KubeObject[] => objects.filter(({ kind }) => kinds.includes(kind));
  const { container: manager, serviceAccountName } = managerIn(objects);
  manager.env = [...(manager.env ?? []).filter(({ name }) => name !== TARGET_NAMESPACES.name), TARGET_NAMESPACES];

  // OLM creates the operator's ServiceAccount, roles and bindings from the ClusterServiceVersion, so they must not also
  // be files in the bundle. The same goes for Deployments, and the Namespace is chosen at installation.
  const handledByOlm = new Set([
    ...ofKind('Namespace', 'Deployment'),
    ...ofKind('ServiceAccount').filter(({ metadata }) => metadata.name === serviceAccountName),
  ]);
  const permissionsBy = (bindingKind: 'RoleBinding' | 'ClusterRoleBinding'): object[] => {
    const rules = managerBindingsIn(objects, bindingKind).flatMap(({ binding, role }) => {
      const { name } = binding.roleRef as Named;
      if (!role)
        throw new Error(
          `${binding.metadata.name} binds ${name}, which is not in config/default. List its rules in a role there`,
        );
      handledByOlm.add(binding).add(role);
      return (role.rules ?? []) as Rule[];
    });
    return rules.length > 0 ? [{ serviceAccountName, rules }] : [];
  };
  const strategy = {
    clusterPermissions: permissionsBy('ClusterRoleBinding'),
    permissions: permissionsBy('RoleBinding'),
    deployments: ofKind('Deployment').map(({ metadata, spec }) => ({
      name: metadata.name,
      label: metadata.labels,
      spec,
    })),
  };

  const rest = objects
    .filter((object) => !handledByOlm.has(object) && object.kind !== 'CustomResourceDefinition')
    .map(({ metadata: { namespace, ...metadata }, ...object }) => ({ ...object, metadata }));
  return {
    crds: ofKind('CustomResourceDefinition'),
    strategy,
    others: rest.filter(({ kind }) => BUNDLED_KINDS.includes(kind)),
    unsupported: rest.filter(({ kind }) => !BUNDLED_KINDS.includes(kind)),
  };
}
