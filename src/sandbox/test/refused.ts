import { REFUSED_FOLDER } from '../../generate/project/files.ts';
import { isOfKind, readManifests, type Manifest } from '../../generate/project/manifests.ts';
import type { Watch } from '../../watches/watch.ts';
import type { Sample } from '../sample-state.ts';
import { SAMPLES } from '../samples.ts';

/** How kubectl reports that a CRD's schema, its rules or an admission policy has rejected an object. */
const REJECTED = /is invalid|\(Invalid\)|strict decoding error|denied (the )?request/;

/** The resources that must be refused. Any other object would be rejected, or not, for a reason that proves nothing. */
export async function readRefused(folder: string, watches: Watch[]): Promise<Manifest[]> {
  const { manifests, errors } = await readManifests(folder, `${SAMPLES}/${REFUSED_FOLDER}`);
  for (const manifest of manifests.filter((each) => !watches.some((watch) => isOfKind(each, watch)))) {
    const { apiVersion, kind } = manifest.object;
    errors.push(
      `${placeOf(manifest)}: watches.yaml has no ${kind} of ${apiVersion}. An object that a resource needs belongs in ${SAMPLES}`,
    );
  }
  if (errors.length > 0) throw new Error(errors.join('\n'));
  return manifests;
}

export function placeOf(manifest: Manifest): string {
  return `${manifest.file}:${manifest.lineOf([])}`;
}

/** Whether an error of `kubectl apply` is the API server's verdict on the object, and not, say, a missing namespace. */
export function isRejection({ message }: Error): boolean {
  return REJECTED.test(message);
}

/** Whether the operator has stalled the resource before helm changed anything. */
export function isRefused({ state, resource }: Sample): boolean {
  return state === 'stalled' && resource.status?.lastFailure?.revision === undefined;
}
