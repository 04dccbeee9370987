import { isJsonObject, parseJson } from '../formats/json.ts';
import type { KubeObject } from './object.ts';

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** The object as kubectl or Argo CD has last applied it. It has only a name if they have used server-side apply. */
export function lastAppliedOf({ apiVersion, kind, metadata: { name, annotations } }: KubeObject): KubeObject {
  try {
    const applied = parseJson(annotations?.[LAST_APPLIED] || '{}');
    return { apiVersion, kind, metadata: { name }, ...(isJsonObject(applied) && applied) };
  } catch {
    throw new Error(`the annotation ${LAST_APPLIED} of ${kind} ${name} is not JSON`);
  }
}
