import { parseOciReference, type OciReference } from '../../formats/oci-reference.ts';

/** Reads a container image's reference as a container runtime does. Returns undefined if it is not valid. */
export function parseImage(image: string): OciReference | undefined {
  const [, host = 'docker.io', rest = ''] = /^(?:([^/]*[.:][^/]*|localhost)\/)?(.*)$/.exec(image) ?? [];
  // A chart's reference may end its path with a slash, but an image's may not.
  if (/(^|\/)([:@]|$)/.test(rest)) return undefined;
  const isDockerHub = /^(index\.)?docker\.io$/.test(host);
  if (!isDockerHub) return parseOciReference(`oci://${host}/${rest}`);
  return parseOciReference(`oci://docker.io/${rest.includes('/') ? '' : 'library/'}${rest}`);
}
