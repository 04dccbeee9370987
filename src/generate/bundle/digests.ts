// Pins images to the digests that their registries give for their tags.

import { homedir } from 'node:os';
import path from 'node:path';
import { readJson } from '../../charts/remote/body.ts';
import { credentialsIn, type Credentials } from '../../charts/remote/credentials.ts';
import { MANIFEST_TYPES, RegistryApi } from '../../charts/remote/registry-api.ts';
import { RetryAfter } from '../../charts/remote/retry-after.ts';
import { TrustStore } from '../../charts/remote/trust-store.ts';
import { WebClient, type WebOptions } from '../../charts/remote/web.ts';
import { messageOf } from '../../formats/errors.ts';
import { forEachValue, isJsonObject, type Json } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { readText } from '../project/files.ts';
import { parseImage } from './image-reference.ts';
import type { ImageList } from './images.ts';

/** Without the types of an index, a registry answers with the image of one platform, or with 404. */
const IMAGE_TYPES = [
  ...MANIFEST_TYPES,
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
];

/** Pins every image in the list, and in the containers and environment variables of the objects. */
export async function pinImages(
  source: KubeObject[],
  listImages: (objects: KubeObject[]) => Promise<ImageList>,
  environment: NodeJS.ProcessEnv,
): Promise<ImageList & { objects: KubeObject[] }> {
  const options = { environment, trustStore: new TrustStore(environment), retryAfter: new RetryAfter() };
  const before = await listImages(source);
  const pins = new Map<unknown, string>();
  for (const image of before.images) {
    const pinned = await pin(image, options).catch((cause: unknown) => {
      throw new Error(`cannot get the digest of ${image}: ${messageOf(cause)}`, { cause });
    });
    pins.set(image, pinned);
  }
  const objects = structuredClone(source);
  forEachValue(objects.filter(({ kind }) => kind !== 'CustomResourceDefinition') as unknown as Json, (each) => {
    if (!isJsonObject(each)) return;
    const [image, value] = [pins.get(each.image), pins.get(each.value)];
    if (image) each.image = image;
    // A variable that holds a bare name, such as `redis`, need not mean the image.
    if (value && /[:/]/.test(each.value as string)) each.value = value;
  });

  // Only a second render shows what the charts make of the pinned variables.
  const after = await listImages(objects);
  const images = [...new Set(pins.values())];
  const broken = after.images.some((image) => !pins.has(image) && !images.includes(image));
  if (broken || after.warnings.length > before.warnings.length)
    throw new Error(
      "a chart renders another image once a variable of the operator's Deployment has a digest. Give the digest a variable of its own",
    );
  const byTag = after.images.filter((image) => !images.includes(image));
  const warning = `releases still pull these images by tag, so a mirror needs the tags too: ${byTag.join(', ')}. To pin one, set it by overrideValues from a RELATED_IMAGE_ variable`;
  return { objects, images, warnings: [...after.warnings, ...(byTag.length > 0 ? [warning] : [])] };
}

/** The tag stays in the reference, for those who read it and for a mirror. */
async function pin(image: string, options: WebOptions): Promise<string> {
  const reference = parseImage(image);
  if (!reference) throw new Error('it is not an image reference');
  if (reference.digest) return image;
  const web = new WebClient(await loginFor(reference.host, options.environment), options);
  const response = await new RegistryApi(reference).send(web, `manifests/${reference.tag ?? 'latest'}`, {
    headers: { Accept: IMAGE_TYPES.join(', ') },
  });
  if (response.status === 401 || response.status === 403) {
    response.message.destroy();
    throw new Error(
      `${reference.host} answered ${response.status}. Check the name, and the login in Docker's config.json`,
    );
  }
  return `${image}@${(await readJson(response)).digest}`;
}

/** The login that `docker login` has stored in its config.json. Without one, the request is anonymous. */
async function loginFor(host: string, { DOCKER_CONFIG }: NodeJS.ProcessEnv): Promise<Credentials> {
  const config = await readText(DOCKER_CONFIG || path.join(homedir(), '.docker'), 'config.json');
  try {
    return credentialsIn({ '.dockerconfigjson': Buffer.from(config ?? '{}') }, host);
  } catch {
    return {};
  }
}
