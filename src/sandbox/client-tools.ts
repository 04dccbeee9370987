import { existsSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { execa } from 'execa';
import { messageOf } from '../formats/errors.ts';
import { stringifyJson } from '../formats/json.ts';
import { shellWord } from '../formats/shell.ts';
import type { ApiResource, KubeObject } from '../kube/object.ts';
import type { Layout } from './layout.ts';

const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
/** kubectl quotes the patch that has failed, and that may hold passwords. */
const QUOTED_PATCH = /error when applying patch:\n.*?\nfor: "[^\n]*?": /gs;
const POLL_MS = 100;
const SERVED_WITHIN_MS = 30_000;

interface ClientToolsOptions {
  layout: Layout;
  kubectl: string;
  /** The path of helm, or a name to look up on PATH. */
  helm: string;
  environment: NodeJS.ProcessEnv;
  signal: AbortSignal;
}

interface Crd extends KubeObject {
  spec: {
    group: string;
    scope: string;
    names: { kind: string; plural: string };
    versions: { name: string; served: boolean }[];
  };
}

/** kubectl and helm, set up to use the sandbox's cluster instead of the user's own kubeconfig and discovery cache. */
export class ClientTools {
  readonly helm: string;
  readonly environment: NodeJS.ProcessEnv;
  private readonly bin: string;

  private constructor(private readonly options: ClientToolsOptions) {
    const { folder, kubeconfigs } = options.layout;
    // The operator may run in another folder.
    this.helm = options.helm.includes(path.sep) ? path.resolve(options.helm) : options.helm;
    this.bin = path.join(folder, 'bin');
    this.environment = {
      ...options.environment,
      KUBECONFIG: kubeconfigs.admin,
      KUBECACHEDIR: path.join(folder, 'discovery'),
      KUBERC: 'off',
    };
  }

  /** Links both programs into a `bin` folder of the sandbox, which the user can put on PATH. */
  static async create(options: ClientToolsOptions): Promise<ClientTools> {
    const clients = new ClientTools(options);
    await mkdir(clients.bin);
    await symlink(options.kubectl, path.join(clients.bin, 'kubectl'));
    if (options.helm.includes(path.sep)) await symlink(clients.helm, path.join(clients.bin, 'helm'));
    return clients;
  }

  /** The shell commands that make another terminal use these programs and this cluster. */
  get setUpLines(): string[] {
    const { admin } = this.options.layout.kubeconfigs;
    return [`export KUBECONFIG=${shellWord(admin)}`, `export PATH=${shellWord(this.bin)}:"$PATH"`];
  }

  /** Applies the CRDs, waits until the API server serves them, and returns their kinds. */
  async applyCrds(source: string): Promise<ApiResource[]> {
    // A client-side apply stores a copy of the CRD in an annotation, and a large schema exceeds the size limit for
    // that.
    await this.apply(source, { flags: ['--server-side'] });
    const { items } = JSON.parse(await this.kubectl(['get', 'crds', '--output=json'])) as { items: Crd[] };
    if (items.length === 0) throw new Error(`${source} contains no CustomResourceDefinition`);
    await this.untilServed(items.map(({ metadata }) => metadata.name));
    return items.map(({ spec: { group, scope, names, versions } }) => ({
      apiVersion: `${group}/${versions.find(({ served }) => served)?.name}`,
      kind: names.kind,
      plural: names.plural,
      namespaced: scope === 'Namespaced',
    }));
  }

  /** Runs `kubectl apply` on a file, a kustomization, or the manifests under a folder: `files`, or else all of them. */
  async apply(source: string, { files = [source], flags = [] }: { files?: string[]; flags?: string[] }): Promise<void> {
    const input = isKustomization(source)
      ? [`--kustomize=${source}`]
      : ['--recursive', ...files.map((file) => `--filename=${file}`)];
    await this.kubectl(['apply', ...input, ...flags]).catch((error: Error) => {
      throw new Error(`cannot apply ${source}: ${error.message}`);
    });
  }

  /** Returns the UIDs of the objects. */
  async applyObjects(objects: KubeObject[]): Promise<string[]> {
    if (objects.length === 0) return [];
    const args = ['apply', '--filename=-', '--output=jsonpath={..metadata.uid}'];
    return (await this.kubectl(args, listOf(objects))).split(' ');
  }

  async applyNamespaces(names: string[]): Promise<void> {
    const namespaces = [...new Set(names)].map((name) => ({ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }));
    await this.applyObjects(namespaces);
  }

  async deleteObjects(objects: KubeObject[]): Promise<void> {
    if (objects.length > 0) await this.kubectl(['delete', '--filename=-', '--wait=false'], listOf(objects));
  }

  /** Returns the manifests of a kustomization. */
  kustomize(source: string): Promise<string> {
    return this.kubectl(['kustomize', path.resolve(source)]).catch((error: Error) => {
      throw new Error(`cannot build ${source}: ${error.message}`);
    });
  }

  /** Sets the namespace of the objects that name none, also for the user's own kubectl. */
  async useNamespace(namespace: string): Promise<void> {
    await this.kubectl(['config', 'set-context', '--current', `--namespace=${namespace}`]);
  }

  /**
   * Polls until `kubectl get` works for all the CRDs' kinds. `kubectl wait` is not enough: it fails on a CRD that has
   * no conditions yet, and a kind appears in API discovery only some time after its CRD is Established.
   */
  private async untilServed(crds: string[]): Promise<void> {
    const deadline = Date.now() + SERVED_WITHIN_MS;
    for (;;) {
      try {
        return void (await this.kubectl(['get', crds.join(',')]));
      } catch (error) {
        if (Date.now() > deadline) throw new Error(`a CRD is not served: ${messageOf(error)}`, { cause: error });
      }
      await delay(POLL_MS, undefined, { signal: this.options.signal });
    }
  }

  private async kubectl(args: string[], input = ''): Promise<string> {
    const result = await execa(this.options.kubectl, args, {
      env: this.environment,
      extendEnv: false,
      input,
      cancelSignal: this.options.signal,
      reject: false,
    });
    if (result.failed) throw new Error(result.stderr.replace(QUOTED_PATCH, '') || result.shortMessage);
    return result.stdout;
  }
}

export function isKustomization(source: string): boolean {
  return KUSTOMIZATION_FILES.some((name) => existsSync(path.join(source, name)));
}

function listOf(items: KubeObject[]): string {
  return stringifyJson({ apiVersion: 'v1', kind: 'List', items });
}
