import { cp, readFile } from 'node:fs/promises';
import type { V1Lease, V1Pod } from '@kubernetes/client-node';
import { expect } from 'vitest';
import { afterFile } from './clean-up.ts';
import { eventually, kubectl, settings } from './cluster.ts';
import { Namespace } from './namespace.ts';
import type { Project } from './project.ts';

export const OPERATOR_PODS = 'control-plane=controller-manager';
const KUSTOMIZATION = 'config/default/kustomization.yaml';
const POD = '/spec/template/spec';
const CONTAINER = `${POD}/containers/0`;

export interface OperatorOptions {
  /** The default is the sample operator's image with Helm 4. */
  image?: string;
  replicas?: number;
  /** The container's memory request and limit, in place of the project's. */
  memory?: string;
  /**
   * Mounts the project's watches.yaml and charts from a ConfigMap, in place of those in the image. A test that edits the
   * project needs this. The files can take at most 256 KiB.
   */
  mountProject?: boolean;
}

interface Kustomization {
  namespace: string;
  patches: object[];
}

/** A project's operator, deployed with `kubectl apply -k config/default`. It is removed after the test file. */
export class Operator {
  readonly namespace: Namespace;

  private constructor(
    private readonly project: Project,
    private readonly kustomization: Kustomization,
    private options: OperatorOptions,
  ) {
    this.namespace = new Namespace(kustomization.namespace);
  }

  static async deploy(project: Project, options: OperatorOptions = {}): Promise<Operator> {
    const operator = new Operator(project, await project.readYaml(KUSTOMIZATION), options);
    afterFile(() => kubectl(['delete', '--ignore-not-found', '--kustomize', project.at('config/default')]));
    await operator.apply();
    return operator;
  }

  /** Applies config/default again with these options changed, and waits until only up-to-date pods run. */
  async apply(changes: OperatorOptions = {}): Promise<void> {
    const { project, kustomization, namespace } = this;
    this.options = { ...this.options, ...changes };
    const files = this.options.mountProject ? await project.imageFiles() : undefined;
    const target = { kind: 'Deployment', labelSelector: OPERATOR_PODS };
    const patch = JSON.stringify([...patchFor(this.options), ...(files ? mountPatchFor(files) : [])]);
    await project.writeYaml(KUSTOMIZATION, {
      ...kustomization,
      patches: [...kustomization.patches, { target, patch }],
      ...(files && { configMapGenerator: [await this.generatorFor(files)] }),
    });
    await kubectl(['apply', '--kustomize', project.at('config/default')]);
    await namespace.kubectl(['rollout', 'status', 'deployment', '--timeout=8m']);
    await this.pods();
  }

  /** Waits until all replicas are ready and no other pod is left. */
  pods(): Promise<V1Pod[]> {
    return this.namespace.readyPods(OPERATOR_PODS, this.options.replicas ?? 1);
  }

  /** Waits until one of the pods holds the Lease, and returns its name. */
  leader(): Promise<string> {
    return eventually(async () => {
      const [lease] = await this.namespace.list<V1Lease>('leases');
      const [holder = ''] = lease?.spec?.holderIdentity?.split('_') ?? [];
      const pods = await this.namespace.list('pods', OPERATOR_PODS);
      expect(pods.map(({ metadata }) => metadata.name)).toContain(holder);
      return holder;
    });
  }

  async execInLeader(...command: string[]): Promise<string> {
    return this.namespace.exec(await this.leader(), command);
  }

  /** Copies the project's watches.yaml into the mounted ConfigMap, and waits until the leader has reloaded it. */
  async reloadWatches(): Promise<void> {
    const { namespace, project } = this;
    const pod = `pod/${await this.leader()}`;
    const volume = (await namespace.get<V1Pod>(pod)).spec?.volumes?.find(({ name }) => name === 'project');
    const reloads = async (): Promise<number> =>
      (await namespace.kubectl(['logs', pod])).match(/The watches file is reloaded/g)?.length ?? 0;
    const before = await reloads();
    const data = { 'watches.yaml': await readFile(project.at('watches.yaml'), 'utf8') };
    await namespace.patch(`configmap/${volume?.configMap?.name}`, { data });
    // The kubelet updates a pod's volumes at once when the pod changes, and otherwise only at its next periodic sync.
    await namespace.kubectl(['annotate', pod, '--overwrite', `reloads=${before + 1}`]);
    await eventually(async () => expect(await reloads()).toBeGreaterThan(before));
  }

  /** Returns how often the container of each pod has restarted. */
  async restarts(): Promise<(number | undefined)[]> {
    return (await this.pods()).map(({ status }) => status?.containerStatuses?.[0]?.restartCount);
  }

  /**
   * Kills the leader and its helm processes with SIGKILL, by exceeding the container's memory limit. Deleting the pod
   * would send SIGTERM first. Resolves with the pod's name once the kubelet has seen it.
   */
  async killLeader(): Promise<string> {
    const pod = await this.leader();
    await expect(
      this.namespace.exec(pod, ['dd', 'if=/dev/zero', 'of=/dev/null', 'bs=1G', 'count=1']),
    ).rejects.toThrow();
    await eventually(async () => {
      const [container] = (await this.namespace.get<V1Pod>(`pod/${pod}`)).status?.containerStatuses ?? [];
      expect(container?.state?.terminated ?? container?.lastState?.terminated).toMatchObject({ exitCode: 137 });
    });
    return pod;
  }

  /** kustomize reads no file outside the kustomization's folder, so the files are copied there. */
  private async generatorFor(files: string[]): Promise<object> {
    for (const file of files) await cp(this.project.at(file), this.project.at(`config/default/files/${keyOf(file)}`));
    return { name: 'project', files: files.map((file) => `files/${keyOf(file)}`) };
  }
}

function patchFor({ image = settings.images.helm4, replicas = 1, memory }: OperatorOptions): object[] {
  const sizes = memory ? ['requests', 'limits'] : [];
  return [
    { op: 'replace', path: '/spec/replicas', value: replicas },
    { op: 'replace', path: `${CONTAINER}/image`, value: image },
    ...sizes.map((size) => ({ op: 'replace', path: `${CONTAINER}/resources/${size}/memory`, value: memory })),
  ];
}

function mountPatchFor(files: string[]): object[] {
  const items = files.map((file) => ({ key: keyOf(file), path: file }));
  return [
    { op: 'add', path: `${POD}/volumes/-`, value: { name: 'project', configMap: { name: 'project', items } } },
    { op: 'add', path: `${CONTAINER}/volumeMounts/-`, value: { name: 'project', mountPath: '/opt/helm' } },
  ];
}

function keyOf(file: string): string {
  return file.replaceAll('/', '__');
}
