import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { provision } from '../../../src/binaries/provision.ts';
import type { KubeClient } from '../../../src/kube/client.ts';
import type { KubeObject } from '../../../src/kube/object.ts';
import { selfSignedCertificate } from '../../../src/manager/metrics/self-signed.ts';
import { clientFor, ControlPlane, provisionServers } from '../../../src/sandbox/control-plane.ts';
import { Daemon } from '../../../src/sandbox/daemon.ts';
import { freePort } from '../../../src/sandbox/ports.ts';
import { createClusterObjects } from './cluster-objects.ts';
import type { GuestDisk } from './guest-disk.ts';
import { writeGuestFiles } from './guest-files.ts';
import { SCHEDULER } from './programs.ts';
import { provisionVolumes } from './provisioner.ts';
import { qemuCommand } from './qemu.ts';
import type { RunContext } from './run-context.ts';

const BOOT_LIMIT_MS = 900_000;

interface Node extends KubeObject {
  status: { conditions: { type: string; status: string }[] };
}

/** The sandbox's control plane with a scheduler, and one real node in a QEMU guest. */
export class GuestCluster {
  private plane?: ControlPlane;
  private readonly daemons: Daemon[] = [];
  private client?: KubeClient;
  private readonly stopper = new AbortController();

  constructor(private readonly context: RunContext) {}

  /** Resolves with the administrator's kubeconfig when the node is Ready. Call `stop` also if it fails. */
  async start({ disk, images, kvm }: { disk: GuestDisk; images: string; kvm: boolean }): Promise<string> {
    const { context } = this;
    const scheduler = await provision(SCHEDULER, context);
    const kubeletClient = await this.writeKubeletClient();
    const extraApiServerFlags = [
      '--kubelet-preferred-address-types=Hostname',
      `--kubelet-client-certificate=${kubeletClient.cert}`,
      `--kubelet-client-key=${kubeletClient.key}`,
    ];
    const servers = await provisionServers(context);
    this.plane = await ControlPlane.start({ servers, realNode: true, extraApiServerFlags, signal: context.signal });
    const { layout } = this.plane;
    const { admin } = layout.kubeconfigs;
    this.spawn('kube-scheduler', [scheduler, `--kubeconfig=${admin}`, '--secure-port=0', '--leader-elect=false']);

    const ports = { apiServer: Number(new URL(layout.server).port), kubelet: await freePort() };
    const files = await writeGuestFiles(
      { layout, kubeletPort: ports.kubelet, kubeletClient: kubeletClient.cert },
      context,
    );
    const guest = this.spawn('guest', qemuCommand({ ...disk, kvm, files, images, ports }));
    context.onProgress(`Booting the guest with ${kvm ? 'KVM' : 'software emulation'}. Its log is ${guest.log}`);

    const client = (this.client = clientFor(admin));
    await createClusterObjects(client);
    void provisionVolumes(client, { signal: this.stopper.signal, onProgress: context.onProgress });
    await guest.until(async () => isReady(await client.get<Node>('/api/v1/nodes/localhost')), context.signal);
    context.onProgress('The node is Ready');
    return admin;
  }

  async stop(): Promise<void> {
    this.stopper.abort();
    this.client?.close();
    await Promise.all(this.daemons.map((daemon) => daemon.stop()));
    await this.plane?.stop();
  }

  /** Writes the certificate and key with which the API server asks the kubelet for `logs` and `exec`. */
  private async writeKubeletClient(): Promise<{ cert: string; key: string }> {
    const { cert, key } = await selfSignedCertificate();
    const base = path.join(this.context.scratch, 'kubelet-client');
    await writeFile(`${base}.crt`, cert);
    await writeFile(`${base}.key`, key);
    return { cert: `${base}.crt`, key: `${base}.key` };
  }

  private spawn(name: string, command: string[]): Daemon {
    const { scratch, environment } = this.context;
    const daemon = new Daemon({
      name,
      command,
      folder: scratch,
      environment: { PATH: environment.PATH, TMPDIR: scratch },
      stopSignal: 'SIGKILL',
      startLimit: BOOT_LIMIT_MS,
    });
    this.daemons.push(daemon);
    void daemon.exited.then(async () => {
      if (!this.stopper.signal.aborted) this.context.abort(await daemon.failure('stopped'));
    });
    return daemon;
  }
}

function isReady(node: Node | undefined): boolean {
  return node?.status.conditions.some(({ type, status }) => type === 'Ready' && status === 'True') ?? false;
}
