// The keys `protectedKinds` and `recreate` name kinds as `Kind`, or as `Kind.group`.
import { groupOf } from '../kube/object.ts';
import type { Watch } from './watch.ts';

interface TypeMeta {
  apiVersion: string;
  kind: string;
}

const VOLUME_KINDS = ['PersistentVolumeClaim', 'PersistentVolume'];
/** Deleting an object of one of these kinds deletes data, or other objects that may hold it. */
export const ALWAYS_PROTECTED = [...VOLUME_KINDS, 'Namespace', 'CustomResourceDefinition.apiextensions.k8s.io'];

type Protection = Pick<Watch, 'dataProtection' | 'protectedKinds'>;

/** Whether no upgrade, rollback or clean-up may delete the object. */
export function isProtected(object: TypeMeta, { dataProtection, protectedKinds }: Protection): boolean {
  return dataProtection !== 'off' && isOneOf(object, [...ALWAYS_PROTECTED, ...protectedKinds]);
}

/** Whether the object is protected because it holds data itself, unlike a namespace or a CRD. */
export function isData(object: TypeMeta, { dataProtection, protectedKinds }: Protection): boolean {
  return dataProtection !== 'off' && isOneOf(object, [...VOLUME_KINDS, ...protectedKinds]);
}

/** Whether the object is protected, or is a StatefulSet, whose claims are. */
export function mayHoldData(object: TypeMeta, watch: Protection): boolean {
  return watch.dataProtection !== 'off' && (isProtected(object, watch) || isOneOf(object, ['StatefulSet.apps']));
}

/** A name without a group matches the kind in every group. Letter case does not matter. */
export function isOneOf({ apiVersion, kind }: TypeMeta, names: string[]): boolean {
  const spellings = [kind, `${kind}.${groupOf(apiVersion)}`].map((name) => name.toLowerCase());
  return names.some((name) => spellings.includes(name.toLowerCase()));
}

/** Whether some object could match both names. */
export function overlap(left: string, right: string): boolean {
  const [shorter, longer] = [left, right].map((name) => `${name.toLowerCase()}.`).sort((a, b) => a.length - b.length);
  return shorter === longer || shorter === longer?.replace(/\..*/, '.');
}
