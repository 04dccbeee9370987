import { execa } from 'execa';
import type { ObjectRef } from '../../src/api/status.ts';
import { stringifyJson, type JsonObject } from '../../src/formats/json.ts';
import { RecordStore } from '../../src/helm/records.ts';
import type { KubeClient } from '../../src/kube/client.ts';
import { Discovery } from '../../src/kube/discovery.ts';
import { NAMESPACES, pathOf, type KubeObject } from '../../src/kube/object.ts';
import { objectsIn, refsOf } from '../../src/objects/manifest.ts';
import { clientFor, ControlPlane, type Servers } from '../../src/sandbox/control-plane.ts';

export const RELEASE = { name: 'trial', namespace: 'trial' };

/** What all trials share. */
export interface Setup {
  /** Whether the watch has only its required keys. */
  defaults: boolean;
  servers: Servers;
  helm: string;
  kubectl: string;
  chartwright: string[];
  signal: AbortSignal;
}

export interface Trial extends Setup {
  chart: string;
  values: JsonObject;
}

export interface Sandbox {
  layout: ControlPlane['layout'];
  client: KubeClient;
  /** Runs a program as the cluster's admin, and returns its output. */
  run: (command: string[], options?: { input?: string; cwd?: string }) => Promise<string>;
  /** The objects and hooks that `helm template` makes of the chart. */
  render: (values: JsonObject) => Promise<KubeObject[]>;
  /** The objects and hooks of each revision of the release. */
  revisions: () => Promise<KubeObject[][]>;
  /** Those of the objects that are in the cluster, and are not being deleted. */
  existing: (objects: KubeObject[]) => Promise<ObjectRef[]>;
}

/** Each install gets a new cluster, because a chart leaves CRDs behind that would change the next one. */
export async function withSandbox<Result>(
  { servers, signal, helm, chart }: Trial,
  use: (sandbox: Sandbox) => Promise<Result>,
): Promise<Result> {
  const plane = await ControlPlane.start({ servers, signal });
  const { layout } = plane;
  const client = clientFor(layout.kubeconfigs.admin);
  const [records, discovery] = [new RecordStore(client), new Discovery(client)];
  const run: Sandbox['run'] = async ([program = '', ...args], options) => {
    const env = { KUBECONFIG: layout.kubeconfigs.admin, KUBECACHEDIR: `${layout.folder}/cache` };
    const result = await execa(program, args, { ...options, env, cancelSignal: signal, reject: false });
    if (result.failed) throw new Error(result.stderr.replace(/^.*\bwarn.*\n/gim, '') || result.shortMessage);
    return result.stdout;
  };
  try {
    await client.create(pathOf(NAMESPACES), { metadata: { name: RELEASE.namespace } });
    return await use({
      layout,
      client,
      run,
      async render(values) {
        const flags = [`--namespace=${RELEASE.namespace}`, '--kube-version=1.34.0', '--skip-tests', '--values=-'];
        return objectsIn(
          await run([helm, 'template', RELEASE.name, chart, ...flags], { input: stringifyJson(values) }),
        );
      },
      async revisions() {
        const all = await Promise.all((await records.history(RELEASE)).map((revision) => records.read(revision)));
        return all.map((record) =>
          [record, ...(record.hooks ?? [])].flatMap(({ manifest }) => objectsIn(manifest)).filter(isNotTest),
        );
      },
      async existing(objects) {
        const found: ObjectRef[] = [];
        for (const ref of await refsOf(objects, RELEASE.namespace, discovery)) {
          const api = await discovery.find(ref);
          const live = api && (await client.get(pathOf(api, ref)));
          if (live && !live.metadata.deletionTimestamp) found.push(ref);
        }
        return found;
      },
    });
  } finally {
    client.close();
    await plane.stop();
  }
}

/** Test hooks are not run here, and often have random names. */
function isNotTest({ metadata }: KubeObject): boolean {
  return !metadata.annotations?.['helm.sh/hook']?.includes('test');
}
