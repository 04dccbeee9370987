import type { Json, JsonObject } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';

export const RELATED_IMAGE = 'RELATED_IMAGE_';

interface Deployment extends KubeObject {
  spec: {
    replicas?: Json;
    template: { spec: { serviceAccountName?: string; imagePullSecrets?: Json; containers: Container[] } };
  };
}

export interface Container {
  name: string;
  image: string;
  args?: string[];
  env?: { name: string; value?: string; valueFrom?: JsonObject }[];
  resources?: Json;
}

export interface Named {
  kind: string;
  name: string;
}

/** The operator's own Deployment and container. They are parts of the given objects, and not copies. */
interface Manager {
  deployment: Deployment;
  container: Container;
  serviceAccountName: string;
}

/** `source` is the kustomization that the objects come from. */
export function managerIn(objects: KubeObject[], source = 'config/default'): Manager {
  for (const deployment of objects.filter(({ kind }) => kind === 'Deployment') as Deployment[]) {
    const { containers, serviceAccountName = 'default' } = deployment.spec.template.spec;
    const container = containers.find(({ name }) => name === 'manager');
    if (container) return { deployment, container, serviceAccountName };
  }
  throw new Error(`${source} has no Deployment with a container named "manager"`);
}

/** The values of the container's `RELATED_IMAGE_` variables, by the rest of their names. */
export function relatedImagesOf({ env = [] }: Container): Record<string, string> {
  return Object.fromEntries(
    env.flatMap(({ name, value }) =>
      name.startsWith(RELATED_IMAGE) && value !== undefined ? [[name.slice(RELATED_IMAGE.length), value]] : [],
    ),
  );
}

/** The bindings of one kind for the operator's ServiceAccount, each with its role if that is among the objects. */
export function managerBindingsIn(
  objects: KubeObject[],
  bindingKind: 'RoleBinding' | 'ClusterRoleBinding',
): { binding: KubeObject; role?: KubeObject }[] {
  const { serviceAccountName } = managerIn(objects);
  const isAccount = ({ kind, name }: Named): boolean => kind === 'ServiceAccount' && name === serviceAccountName;
  return objects
    .filter(({ kind, subjects }) => kind === bindingKind && (subjects as Named[] | undefined)?.some(isAccount))
    .map((binding) => {
      const { kind, name } = binding.roleRef as Named;
      return { binding, role: objects.find((each) => each.kind === kind && each.metadata.name === name) };
    });
}
