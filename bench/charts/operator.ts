import { mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import path from 'node:path';
import { setTimeout as delay } from 'node:timers/promises';
import { parse } from 'yaml';
import { usesClaims } from '../../src/data/mounts.ts';
import { findCondition } from '../../src/formats/conditions.ts';
import { stringifyJson, type JsonObject } from '../../src/formats/json.ts';
import { Discovery } from '../../src/kube/discovery.ts';
import { pathOf, type KubeObject } from '../../src/kube/object.ts';
import { isClaim } from '../../src/objects/claim-templates.ts';
import { describeAll, identityOf } from '../../src/objects/manifest.ts';
import type { Resource } from '../../src/release/resource.ts';
import { Daemon } from '../../src/sandbox/daemon.ts';
import { kubeconfigText } from '../../src/sandbox/layout.ts';
import { differencesOf } from './compare.ts';
import type { Expected } from './plain-helm.ts';
import { RELEASE, withSandbox, type Sandbox, type Trial } from './sandbox.ts';

const PATIENCE_MS = 120_000;
/** The release is watched for this long after it is Ready, and is reconciled every second meanwhile. */
const QUIET_MS = 3000;
/** What a deletion may leave on purpose, if the chart has claims. */
const KEPT_KINDS = ['PersistentVolumeClaim', 'Secret', 'CustomResourceDefinition'];

/**
 * Makes a project of the chart, and takes a resource through its life under the generated account. Throws what goes wrong.
 * Resolves with the reason why the edit was held, if it was.
 */
export function withOperator(trial: Trial, expected: Expected): Promise<string | undefined> {
  return withSandbox(trial, async (sandbox) => {
    const { client } = sandbox;
    const { folder, sample } = await createProject(trial, sandbox);
    const operator = await startOperator(trial, sandbox, folder);
    try {
      const discovery = new Discovery(client);
      const api = await until(trial, 'the CRD was not served', () => discovery.find(sample));
      const url = pathOf(api, RELEASE);
      await client.create(pathOf(api, { namespace: RELEASE.namespace }), sample);
      await expectSettled(trial, sandbox, { url, revision: 1 });
      await client.patch(url, { spec: expected.edit.values });
      const hold = trial.defaults ? await approveIfHeld(trial, sandbox, url) : undefined;
      await expectSettled(trial, sandbox, { url, revision: 2 });

      const revisions = await sandbox.revisions();
      const random = new Set(differencesOf(expected.rendering, await sandbox.render(trial.values)));
      for (const [index, objects] of expected.revisions.entries()) {
        // A chart may look up the name of its claim's volume, which differs between the two clusters.
        const differences = differencesOf(revisions[index] ?? [], objects).filter(
          (each) => !random.has(each) && !each.endsWith(' spec.volumeName'),
        );
        if (differences.length > 0)
          throw new Error(`revision ${index + 1} differs from plain helm's: ${differences.join(', ')}`);
      }

      await client.delete(url);
      await until(
        trial,
        'the deletion did not finish',
        async () => !(await client.get(url)),
        () => readyMessageOf(sandbox, url),
      );
      const allowed = new Set(expected.left.map(identityOf));
      const hasData = expected.rendering.some((object) => isClaim(object) || usesClaims(object));
      const left = (await sandbox.existing(revisions.at(-1) ?? [])).filter(
        (ref) => !allowed.has(identityOf(ref)) && !(hasData && KEPT_KINDS.includes(ref.kind)),
      );
      if (left.length > 0) throw new Error(`the deletion left ${describeAll(left)}`);
      return hold;
    } finally {
      await operator.stop();
    }
  });
}

async function createProject(trial: Trial, { layout, run }: Sandbox): Promise<{ folder: string; sample: KubeObject }> {
  const folder = path.join(layout.folder, 'project');
  await mkdir(folder);
  await run([...trial.chartwright, 'init', `--helm-chart=${trial.chart}`], {
    cwd: folder,
  });
  const samples = path.join(folder, 'config/samples');
  const file = path.join(samples, (await readdir(samples)).find((name) => name !== 'kustomization.yaml') ?? '');
  const sample = { ...(parse(await readFile(file, 'utf8')) as KubeObject), metadata: RELEASE, spec: trial.values };
  const watchesFile = path.join(folder, 'watches.yaml');
  const [{ group, version, kind, chart }] = parse(await readFile(watchesFile, 'utf8')) as [JsonObject];
  if (trial.defaults) await writeFile(watchesFile, stringifyJson([{ group, version, kind, chart }]));
  await writeFile(file, stringifyJson(sample));
  await run([...trial.chartwright, 'generate'], { cwd: folder });
  await run([trial.kubectl, 'apply', '--kustomize=config/default'], { cwd: folder });
  return { folder, sample };
}

async function startOperator(trial: Trial, { layout, run }: Sandbox, folder: string): Promise<Daemon> {
  const { projectName } = parse(await readFile(path.join(folder, 'PROJECT'), 'utf8')) as { projectName: string };
  const token = await run([
    trial.kubectl,
    'create',
    'token',
    `${projectName}-controller-manager`,
    `--namespace=${projectName}-system`,
  ]);
  const kubeconfig = path.join(folder, 'kubeconfig');
  await writeFile(kubeconfig, kubeconfigText({ ...layout, token }), { mode: 0o600 });
  const flags = [`--watches-file=${folder}/watches.yaml`, `--helm-binary=${trial.helm}`, '--reconcile-period=1s'];
  return new Daemon({
    name: 'operator',
    command: [...trial.chartwright, 'run', ...flags, '--metrics-bind-address=0', '--health-probe-bind-address=0'],
    folder,
    cwd: folder,
    environment: { PATH: process.env.PATH, KUBECONFIG: kubeconfig, HOME: folder, TMPDIR: folder },
    stopSignal: 'SIGTERM',
  });
}

async function approveIfHeld(trial: Trial, sandbox: Sandbox, url: string): Promise<string | undefined> {
  const { client } = sandbox;
  const { status } = await until(
    trial,
    'the edit did not settle',
    () => readIfSettled(sandbox, url),
    () => readyMessageOf(sandbox, url),
  );
  if (!status?.pendingApproval) return undefined;
  await client.patch(url, { metadata: { annotations: { 'chartwright.io/approve': status.pendingApproval.token } } });
  await until(
    trial,
    'the approval had no effect',
    async () => !(await client.get<Resource>(url))?.status?.pendingApproval,
  );
  const stalled = findCondition(status, 'Stalled');
  return `${stalled?.reason}: ${stalled?.message}`;
}

async function readIfSettled({ client }: Sandbox, url: string): Promise<Resource | undefined> {
  const resource = await client.read<Resource>(url);
  const { metadata, status } = resource;
  const hasEnded = findCondition(status, 'Ready')?.status === 'True' || findCondition(status, 'Stalled') !== undefined;
  return status?.observedGeneration === metadata.generation && hasEnded ? resource : undefined;
}

/** Waits until the resource is Ready, and then checks that nothing drifts or upgrades. */
async function expectSettled(
  trial: Trial,
  sandbox: Sandbox,
  { url, revision }: { url: string; revision: number },
): Promise<void> {
  const { client } = sandbox;
  await until(
    trial,
    `revision ${revision} did not become Ready`,
    () => readIfSettled(sandbox, url),
    () => readyMessageOf(sandbox, url),
  );
  await delay(QUIET_MS, undefined, { signal: trial.signal });
  const { status } = (await client.get<Resource>(url)) ?? {};
  const events = await client.list<{ reason: string; message: string }>(
    `/api/v1/namespaces/${RELEASE.namespace}/events`,
  );
  const trouble =
    findCondition(status, 'Stalled') ??
    findCondition(status, 'Drifted') ??
    events.find(({ reason }) => reason === 'DriftRepaired');
  if (trouble) throw new Error(`${trouble.reason} at revision ${revision}: ${trouble.message}`);
  const ready = findCondition(status, 'Ready');
  if (ready?.status !== 'True') throw new Error(`revision ${revision} did not stay Ready: ${ready?.message}`);
  const actual = status?.deployedRelease?.revision;
  if (actual !== revision) throw new Error(`expected revision ${revision}, but found ${actual}`);
}

async function readyMessageOf({ client }: Sandbox, url: string): Promise<string> {
  return findCondition((await client.get<Resource>(url))?.status, 'Ready')?.message ?? 'it has no status';
}

async function until<Result>(
  { signal }: Trial,
  problem: string,
  check: () => Promise<Result>,
  explain?: () => Promise<string>,
): Promise<NonNullable<Result>> {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await delay(200, undefined, { signal })) {
    const result = await check();
    if (result) return result;
  }
  throw new Error([problem, await explain?.()].filter(Boolean).join(': '));
}
