import { forEachValue, mapsIn, type Json, type JsonObject } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';

/** The oldest Kubernetes that accepts the CRDs among the objects. */
export function minKubeVersionOf(objects: KubeObject[]): string {
  const validations: JsonObject[] = [];
  const crds = objects.filter(({ kind }) => kind === 'CustomResourceDefinition');
  forEachValue(crds as unknown as Json, (value, key) => {
    if (key === 'x-kubernetes-validations') validations.push(...mapsIn(value));
  });
  if (validations.some(({ rule }) => typeof rule === 'string' && /\b(quantity|isQuantity)\(/.test(rule)))
    return '1.29.0';
  return validations.some(({ fieldPath }) => fieldPath) ? '1.28.0' : '1.25.0';
}
