// This folder implements `chartwright test`. It takes the samples through a few steps in a sandbox, and starts the operator
// anew for each, as a new image would.

import { existsSync } from 'node:fs';
import path from 'node:path';
import { isOfKind, type Manifest } from '../../generate/project/manifests.ts';
import { watchesFileIn } from '../../generate/project/project.ts';
import { oneLine } from '../../inspect/terminal.ts';
import { pathOf, SECRETS, type ApiResource, type KubeObject } from '../../kube/object.ts';
import { loadWatches } from '../../watches/load.ts';
import { watchId, type Watch } from '../../watches/watch.ts';
import { withCluster, type Cluster, type ClusterOptions } from '../cluster.ts';
import { Operator, type OperatorOptions, type Outcome } from '../operator.ts';
import { applyRoles, defaultRolesIn, type Account } from '../roles.ts';
import type { Sample } from '../sample-state.ts';
import { applySamples, SAMPLES, watchedKindsOf } from '../samples.ts';
import { withCheckout } from './checkout.ts';
import { isRefused, isRejection, placeOf, readRefused } from './refused.ts';
import { markRestarted } from './restart.ts';
import { changedSecretsOf } from './secrets.ts';

export interface TestOptions extends ClusterOptions, Pick<OperatorOptions, 'entry' | 'timeout'> {
  /** The Git commit to upgrade from. */
  from?: string;
  /** The kustomization that installs the operator, relative to the project. */
  roles?: string;
}

/** The project at one commit, or in the working tree. */
interface Version {
  folder: string;
  watches: Watch[];
  roles: string;
}

/** A version whose CRDs and roles are in the cluster. */
interface Installed extends Version {
  account: Account;
  /** The kinds that it watches. */
  kinds: ApiResource[];
}

type Context = Cluster & { options: TestOptions };

/** Tests the project in the current folder, and returns a line for each failure. Throws if it cannot be tested. */
export async function runTest(options: TestOptions): Promise<string[]> {
  const { from } = options;
  const version = await readVersion('.', options);
  const refused = await readRefused('.', version.watches);
  const test = (earlier?: Version): Promise<string[]> =>
    withCluster(options, (cluster) => runSteps({ ...cluster, options }, { earlier, version, refused }));
  if (from === undefined) return test();
  return withCheckout(from, { ...options, folder: '.' }, async (folder) => {
    if (existsSync(path.join(folder, 'watches.yaml')))
      return test(await readVersion(folder, options).catch(failAt(from)));
    options.print(`warning: there is no project in this folder at ${from}, so no upgrade is tested`);
    return test();
  });
}

async function readVersion(folder: string, options: TestOptions): Promise<Version> {
  const { watches } = await loadWatches(watchesFileIn(folder));
  const roles = options.roles === undefined ? await defaultRolesIn(folder) : path.resolve(folder, options.roles);
  if (roles === undefined) throw new Error('there is no config/default. Run "chartwright generate", or pass --roles');
  if (!existsSync(roles)) throw new Error(`cannot find ${options.roles}`);
  return { folder, watches, roles };
}

function failAt(ref: string | undefined): (cause: Error) => never {
  return (cause) => {
    throw new Error(`cannot upgrade from ${ref}, because the project does not work there: ${cause.message}`, { cause });
  };
}

/** A step that fails ends the test, because the later ones would only fail for the same cause. */
async function runSteps(
  context: Context,
  { earlier, version, refused }: { earlier?: Version; version: Version; refused: Manifest[] },
): Promise<string[]> {
  const { from, print } = context.options;
  const before = earlier && (await installEarlier(context, earlier).catch(failAt(from)));
  const installed = await install(context, version, before);
  const upgradeFailures = before ? await upgrade(context, installed) : [];
  if (upgradeFailures.length > 0) return upgradeFailures;

  print(`Applying ${SAMPLES}`);
  const rejection = await rejectionOf(applySamples(context.tools, SAMPLES));
  if (rejection) return [rejection];
  const outcome = await settle(context, installed);
  if (outcome.problems.length > 0) return failuresOf(outcome);
  if (outcome.samples.length + refused.length === 0)
    throw new Error(`nothing was tested, because ${SAMPLES} has no resource of a kind in watches.yaml`);
  for (const watch of version.watches) {
    const hasSample = outcome.samples.some(({ resource }) => isOfKind({ object: resource }, watch));
    if (!hasSample) print(`warning: ${watchId(watch)} has no sample, so it is not tested`);
  }

  const failures: string[] = [];
  for (const manifest of refused) failures.push(...(await expectRefusal(context, installed, manifest)));
  return failures;
}

async function install(context: Context, version: Version, earlier?: Installed): Promise<Installed> {
  const served = await context.tools.applyCrds(path.join(version.folder, 'config/crd'));
  const kinds = watchedKindsOf(version.watches, served, 'config/crd');
  await context.tools.applyNamespaces(version.watches.flatMap(({ releaseNamespace }) => releaseNamespace ?? []));
  return { ...version, kinds, account: await applyRoles(context, version.roles, earlier?.account) };
}

async function installEarlier(context: Context, earlier: Version): Promise<Installed> {
  const { from, print } = context.options;
  print(`Installing the samples of ${from}`);
  const installed = await install(context, earlier);
  await applySamples(context.tools, path.join(earlier.folder, SAMPLES));
  const outcome = await settle(context, installed);
  if (outcome.problems.length > 0) throw new Error(['', ...failuresOf(outcome)].join('\n  '));
  if (outcome.samples.length === 0) print(`warning: there is no sample at ${from}, so no upgrade is tested`);
  return installed;
}

/** The resources stay as they were, like those of users, who do not edit theirs when the operator is upgraded. */
async function upgrade(context: Context, installed: Installed): Promise<string[]> {
  const readSecrets = async (): Promise<KubeObject[]> =>
    (await context.client.list(pathOf(SECRETS))).map((secret) => ({ ...secret, apiVersion: 'v1', kind: 'Secret' }));
  context.options.print('Upgrading to the charts, watches and roles of the working tree');
  const before = await readSecrets();
  const outcome = await settle(context, installed);
  const secrets = { before, after: await readSecrets() };
  return [
    ...failuresOf(outcome),
    ...outcome.samples.flatMap(({ resource }) => changedSecretsOf(resource, installed.watches, secrets)),
  ];
}

async function expectRefusal(context: Context, installed: Installed, manifest: Manifest): Promise<string[]> {
  const { print } = context.options;
  print(`Applying ${placeOf(manifest)}, which must be refused`);
  const applying = context.tools.applyObjects([manifest.object]);
  const rejection = await rejectionOf(applying);
  if (rejection) {
    print(`  ${rejection}`);
    return [];
  }
  const uids = await applying;
  const { samples, problems } = await settle(context, installed, ({ resource }) =>
    uids.includes(resource.metadata.uid ?? ''),
  );
  if (samples.some(isRefused)) return [];
  return (problems.length > 0 ? problems : samples.map(({ line }) => line)).map(
    (line) => `${placeOf(manifest)} was not refused: ${line}`,
  );
}

/** Runs the operator until the samples have settled. */
async function settle(context: Context, installed: Installed, counts?: (sample: Sample) => boolean): Promise<Outcome> {
  await markRestarted(context.client, installed.kinds);
  // Waves, soak times and maintenance windows decide when a release gets a change, and not whether the change works.
  const options = { ...context.options, ...installed, watchesFile: 'watches.yaml', runArgs: ['--skip-rollouts'] };
  return Operator.use(context, options, (operator) => operator.settle(counts));
}

function failuresOf({ problems, timedOut }: Outcome): string[] {
  return problems.map((line) => (timedOut ? `${line}; ${timedOut}` : line));
}

/** The API server's message if it rejects what is applied. Any other error is thrown. */
async function rejectionOf(applying: Promise<unknown>): Promise<string | undefined> {
  try {
    await applying;
    return undefined;
  } catch (error) {
    if (error instanceof Error && isRejection(error)) return oneLine(error.message);
    throw error;
  }
}
