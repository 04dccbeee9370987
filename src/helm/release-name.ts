import { digestOf } from '../formats/json.ts';

const LONGEST_RELEASE_NAME = 53;
const HASH_LENGTH = 8;

export interface ReleaseId {
  namespace: string;
  name: string;
}

/** The resource's name, or where Helm would refuse its length, its start and a hash of the whole. */
export function releaseNameOf(resourceName: string): string {
  if (resourceName.length <= LONGEST_RELEASE_NAME) return resourceName;
  const start = resourceName.slice(0, LONGEST_RELEASE_NAME - HASH_LENGTH - 1).replace(/[.-]+$/, '');
  return `${start}-${digestOf(resourceName).slice(0, HASH_LENGTH)}`;
}
