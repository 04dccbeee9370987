import { execa } from 'execa';
import { LOOPBACK } from '../../../src/sandbox/ports.ts';
import type { GuestDisk } from './guest-disk.ts';
import type { RunContext } from './run-context.ts';

const QEMU = ['qemu-system-x86_64', '-nodefaults', '-display', 'none', '-serial', 'stdio', '-no-reboot'];
const KVM = ['-accel', 'kvm', '-cpu', 'host'];
/**
 * The guest's programs overflow the default 1 GiB for translated code, and QEMU then translates all of them again.
 * Emulating the AVX and AES instructions of newer models is slower than the code that programs run without them.
 */
const EMULATION = ['-accel', 'tcg,tb-size=2048', '-cpu', 'Nehalem'];
const KVM_PROBE_MS = 15_000;

/** The only address outside the guest that the guest can reach. QEMU forwards it to the API server. */
export const API_SERVER_IN_GUEST = { address: '10.0.2.100', port: 443 };

interface GuestOptions extends GuestDisk {
  kvm: boolean;
  /** A tar archive, which the guest unpacks into /etc/node. */
  files: string;
  /** The disk with containerd's images. */
  images: string;
  /** Ports on the host's loopback. */
  ports: { apiServer: number; kubelet: number };
}

/**
 * Whether KVM can boot this kernel. Inside another virtual machine, /dev/kvm may exist and yet not work. The kernel has
 * no disk here, so a successful boot ends in a complaint about that.
 */
export async function kvmWorks({ kernel }: GuestDisk, { signal }: RunContext): Promise<boolean> {
  const [file = '', ...args] = [...QEMU, ...KVM, '-m', '256', '-kernel', kernel, '-append', 'console=ttyS0 panic=-1'];
  const options = { stdin: 'ignore', timeout: KVM_PROBE_MS, cancelSignal: signal, reject: false } as const;
  const { stdout } = await execa(file, args, options);
  return stdout.includes('Unable to mount root fs');
}

export function qemuCommand({ kvm, kernel, initrd, disk, files, images, ports }: GuestOptions): string[] {
  const { address, port } = API_SERVER_IN_GUEST;
  // This network exists only inside the QEMU process. With `restrict`, nothing but these two forwards crosses it.
  const network = [
    'user,id=net,restrict=on,ipv6=off',
    `guestfwd=tcp:${address}:${port}-cmd:nc -N ${LOOPBACK} ${ports.apiServer}`,
    `hostfwd=tcp:${LOOPBACK}:${ports.kubelet}-:${ports.kubelet}`,
  ];
  const bootFlags = 'root=/dev/vda rw init=/init console=ttyS0 quiet panic=-1 net.ifnames=0 mitigations=off';
  return [
    ...QEMU,
    ...(kvm ? KVM : EMULATION),
    ...['-smp', '2', '-m', '4096', '-device', 'virtio-rng-pci'],
    ...['-kernel', kernel, '-initrd', initrd, '-append', bootFlags],
    // With `snapshot`, writes go to a temporary file, so every run starts from the same disk.
    ...[disk, files, images].flatMap((file) => [
      '-drive',
      `file=${file.replaceAll(',', ',,')},format=raw,if=virtio,snapshot=on`,
    ]),
    ...['-netdev', network.join(','), '-device', 'virtio-net-pci,netdev=net'],
  ];
}
