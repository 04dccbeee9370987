import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { KUBECTL } from '../../../src/binaries/programs.ts';
import { provision } from '../../../src/binaries/provision.ts';
import { Buildah } from './buildah.ts';
import type { GuestCluster } from './guest-cluster.ts';
import { buildGuestDisk } from './guest-disk.ts';
import { buildImageDisk } from './image-disk.ts';
import { buildImages, type OperatorImages } from './images.ts';
import type { Options } from './options.ts';
import { checkHost } from './programs.ts';
import { kvmWorks } from './qemu.ts';
import { allOrAbort, run, type RunContext } from './run-context.ts';

/** What the tests need to know. They read it from the file that NODE_TEST_SETTINGS names. */
export interface Settings {
  /** A kubeconfig whose current context is the cluster under test. */
  kubeconfig: string;
  images: OperatorImages;
}

/** Builds the guest's disk and the images, and starts the guest. */
export async function prepareGuest(guest: GuestCluster, context: RunContext): Promise<Settings> {
  await checkHost(context);
  const buildah = await Buildah.create(context);
  const [disk, { images, ids }] = await allOrAbort(
    [buildGuestDisk(context), buildImages({ buildah, standIns: true, registry: 'localhost' }, context)],
    context,
  );
  context.onProgress('Unpacking the images');
  // The check for KVM takes seconds if it fails, and unpacking leaves a core free.
  const [imageDisk, kvm] = await allOrAbort(
    [buildah.archive(ids).then((archive) => buildImageDisk(archive, disk, context)), kvmWorks(disk, context)],
    context,
  );
  return { kubeconfig: await guest.start({ disk, images: imageDisk, kvm }), images };
}

/** Builds the images, and gets them to the cluster that the user named. */
export async function prepareNamedCluster(options: Options, context: RunContext): Promise<Settings> {
  const kubectl = await provision(KUBECTL, context);
  const source = [
    `--context=${options.context}`,
    ...(options.kubeconfig ? [`--kubeconfig=${options.kubeconfig}`] : []),
  ];
  // A copy that holds only the named context, so that no command of a test can reach another cluster.
  const kubeconfig = path.join(context.scratch, 'kubeconfig');
  await writeFile(kubeconfig, await run([kubectl, ...source, 'config', 'view', '--minify', '--flatten'], context));
  const cluster = [`--kubeconfig=${kubeconfig}`, `--cache-dir=${context.scratch}`];
  const existing = await run([kubectl, ...cluster, 'get', 'crds,namespaces', '--output=name'], context);
  // The tests delete the sample operator and its CRDs, and with them every resource of those kinds.
  const [inTheWay] = existing.match(/^.*(\.demo\.chartwright\.io|\/chartwright-demo.*-system)$/m) ?? [];
  if (inTheWay) throw new Error(`${options.context} already has ${inTheWay}, which the tests would delete`);

  const buildah = await Buildah.create(context);
  const { standIns = false, registry = 'localhost', loadImages } = options;
  const { images, ids } = await buildImages({ buildah, standIns, registry }, context);
  context.onProgress(`Sending the images to ${options.context}`);
  if (loadImages) await run([...loadImages.trim().split(/ +/), await buildah.archive(ids)], context);
  else await buildah.push(ids);
  return { kubeconfig, images };
}
