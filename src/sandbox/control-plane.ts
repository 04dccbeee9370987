import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { KubeClient } from '../kube/client.ts';
import { loadConnection } from '../kube/connection.ts';
import { Transport } from '../kube/transport.ts';
import { Daemon } from './daemon.ts';
import { apiServerFlags, controllerManagerFlags, etcdFlags } from './flags.ts';
import { createLayout, type Layout } from './layout.ts';
import { startSimulatedNode } from './simulated-node.ts';
import { API_SERVER, CONTROLLER_MANAGER, ETCD } from '../binaries/programs.ts';
import { provision, type ProvisionOptions } from '../binaries/provision.ts';

/**
 * A higher GOGC makes the Go servers use less CPU and more memory. etcd before 3.5 refuses to start on ARM unless
 * ETCD_UNSUPPORTED_ARCH is set.
 */
const SERVER_ENVIRONMENT = { GOGC: '200', ...(process.arch === 'arm64' && { ETCD_UNSUPPORTED_ARCH: 'arm64' }) };

/** The paths of the control plane's programs. */
export interface Servers {
  etcd: string;
  apiServer: string;
  controllerManager: string;
}

interface ControlPlaneOptions {
  servers: Servers;
  /** Whether the API server writes an audit log, which shows denied requests, and lets tests and the benchmark count all. */
  audit?: boolean;
  /** Leaves out the simulated node, because the caller joins a real kubelet. */
  realNode?: boolean;
  extraApiServerFlags?: string[];
  /** Aborts the start-up. */
  signal?: AbortSignal;
}

/** Finds the control plane's programs, and installs those that are missing. */
export async function provisionServers(options: ProvisionOptions): Promise<Servers> {
  return {
    etcd: await provision(ETCD, options),
    apiServer: await provision(API_SERVER, options),
    controllerManager: await provision(CONTROLLER_MANAGER, options),
  };
}

/**
 * A temporary Kubernetes control plane: a real etcd, API server and controller manager that listen on loopback, and a
 * simulated node that runs no containers. `stop` deletes all its data.
 */
export class ControlPlane {
  private readonly daemons = new Map<keyof Servers, Daemon>();
  private stopNode?: () => void;
  private onCrash?: (error: Promise<Error>) => void;
  /** Resolves with an error if one of the servers exits without having been stopped. */
  readonly crashed = new Promise<Error>((resolve) => (this.onCrash = resolve));

  private constructor(
    readonly layout: Layout,
    private readonly options: ControlPlaneOptions,
  ) {}

  static async start(options: ControlPlaneOptions): Promise<ControlPlane> {
    const folder = await mkdtemp(path.join(tmpdir(), 'chartwright-sandbox-'));
    const plane = new ControlPlane(await createLayout(folder), options);
    try {
      await plane.startAll();
      return plane;
    } catch (error) {
      await plane.stop();
      throw error;
    }
  }

  get pids(): number[] {
    return [...this.daemons.values()].flatMap(({ pid }) => pid ?? []);
  }

  /**
   * Starts the API server. After a restart it has the same port and certificate, so existing kubeconfigs keep working.
   */
  async startApiServer(): Promise<void> {
    const { audit = false, extraApiServerFlags = [] } = this.options;
    const flags = [...apiServerFlags(this.layout, { audit }), ...extraApiServerFlags];
    const server = this.spawn('apiServer', flags);
    await server.until(() => this.serves('/readyz'), this.options.signal);
  }

  /** Kills the API server with SIGKILL, to simulate a crash. */
  stopApiServer(): Promise<void> {
    return this.end('apiServer');
  }

  async startControllers(): Promise<void> {
    const { realNode = false, signal } = this.options;
    const flags = controllerManagerFlags(this.layout, { realNode });
    const controllers = this.spawn('controllerManager', flags);
    // The API server rejects pods until the controller manager has created the default ServiceAccount.
    await controllers.until(() => this.serves('/api/v1/namespaces/default/serviceaccounts/default'), signal);
  }

  /** Stops the controller manager. Afterwards, no pods are created for workloads and nothing is garbage collected. */
  stopControllers(): Promise<void> {
    return this.end('controllerManager');
  }

  async stop(): Promise<void> {
    this.stopNode?.();
    await Promise.all([...this.daemons.keys()].map((name) => this.end(name)));
    await rm(this.layout.folder, { recursive: true, force: true });
  }

  private async startAll(): Promise<void> {
    const { layout, options } = this;
    const etcd = this.spawn('etcd', etcdFlags(layout));
    await etcd.until(async () => (await fetch(`${layout.etcd.clients}/health`)).ok, options.signal);
    await this.startApiServer();
    if (!options.realNode) this.stopNode = await startSimulatedNode(clientFor(layout.kubeconfigs.node));
    await this.startControllers();
  }

  private spawn(name: keyof Servers, flags: string[]): Daemon {
    const file = this.options.servers[name];
    const daemon = new Daemon({
      name: path.basename(file),
      command: [file, ...flags],
      folder: this.layout.folder,
      environment: SERVER_ENVIRONMENT,
      // The data is discarded anyway, and an API server that has lost etcd takes a long time to exit on SIGTERM.
      stopSignal: 'SIGKILL',
    });
    this.daemons.set(name, daemon);
    void daemon.exited.then(() => {
      if (this.daemons.get(name) === daemon) this.onCrash?.(daemon.failure('stopped'));
    });
    return daemon;
  }

  private async end(name: keyof Servers): Promise<void> {
    const daemon = this.daemons.get(name);
    this.daemons.delete(name);
    await daemon?.stop();
  }

  /**
   * Resolves if a GET of the path succeeds. It makes a new connection each time, because the certificate to trust does
   * not exist until the API server writes it during start-up.
   */
  private async serves(path: string): Promise<boolean> {
    const transport = new Transport(loadConnection({ kubeconfig: this.layout.kubeconfigs.node, environment: {} }));
    try {
      await transport.send({ method: 'GET', path });
      return true;
    } finally {
      transport.close();
    }
  }
}

/** Returns an API client for a kubeconfig file, ignoring the environment. */
export function clientFor(kubeconfig: string): KubeClient {
  return KubeClient.connect(loadConnection({ kubeconfig, environment: {} }));
}
