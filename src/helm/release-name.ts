import { digestOf } from '../formats/json.ts';

const LONGEST_RELEASE_NAME = 53;
const HASH_LENGTH = 8;

export interface ReleaseId {
  namespace: string;
  name: string;
}

/** The resource's name in the watch's pattern, or where Helm would refuse its length, its start and a hash of the whole. */
export function releaseNameOf(resourceName: string, pattern: string): string {
  const name = pattern.replace('{name}', () => resourceName);
  if (name.length <= LONGEST_RELEASE_NAME) return name;
  const start = name.slice(0, LONGEST_RELEASE_NAME - HASH_LENGTH - 1).replace(/[.-]+$/, '');
  return `${start}-${digestOf(name).slice(0, HASH_LENGTH)}`;
}

export function isReleaseName(name: unknown): name is string {
  return typeof name === 'string' && name.length <= LONGEST_RELEASE_NAME && /^[a-z0-9][a-z0-9.-]*$/.test(name);
}
