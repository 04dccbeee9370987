// src/helm runs the helm executable and reads Helm's release records, the Secrets in which it stores each revision.
// This file builds the command line for each Helm command. Deciding which command to run is left to the callers.

import { parseJson, type JsonObject } from '../formats/json.ts';
import type { HelmBinary, HelmOutput, HelmRun } from './binary.ts';
import { DiscoveryCache } from './discovery-cache.ts';
import { HelmError } from './errors.ts';
import { runPostRendered, type PostRendererRequest } from './post-renderer.ts';
import type { HelmAccess, HelmProxy } from './proxy.ts';
import { MAX_RECORD_MIB, type ReleaseRecord } from './records.ts';
import type { ReleaseId } from './release-name.ts';
import type { Labels } from './revision.ts';
import { runTemplate, type Capabilities } from './template.ts';
import { valuesInput } from './values-input.ts';

/** With Helm's default client-side rate limit, a chart of a hundred objects would take a minute. */
const RATE_LIMIT_FLAGS = ['--qps=1000', '--burst-limit=1000'];

/** The operator prunes the history itself, because helm would delete good revisions to make room for failed ones. */
const KEEP_HISTORY = '--history-max=0';

/** The options that every Helm command takes. */
export interface Invocation extends Pick<HelmRun, 'signal' | 'onSpawn' | 'maxRecordMib'> {
  release: ReleaseId;
  access: HelmAccess;
  /** See `RunOptions` of the proxy. */
  changedAt?: number;
}

interface ChangeOptions extends Invocation {
  /** In milliseconds. */
  timeout: number;
  hooks: boolean;
}

interface ApplyOptions extends ChangeOptions {
  serverSide: boolean;
}

export interface RenderOptions extends Pick<PostRendererRequest, 'postRender'> {
  chartPath: string;
  values: JsonObject;
}

interface DeployOptions extends ApplyOptions, RenderOptions {
  labels: Labels;
  description?: string;
}

export type PreviewedRecord = ReleaseRecord & Pick<HelmOutput, 'unmatchedPatches'>;

/** Runs Helm commands through the proxy, with the flags that the installed version, Helm 3 or Helm 4, expects. */
export class HelmCommands {
  private readonly kubeconfig: string;

  constructor(
    private readonly helm: HelmBinary,
    private readonly proxy: HelmProxy,
  ) {
    const contexts = [{ name: 'proxy', context: { cluster: 'proxy' } }];
    const clusters = [{ name: 'proxy', cluster: { server: proxy.url } }];
    const config = { apiVersion: 'v1', kind: 'Config', 'current-context': 'proxy', contexts, clusters };
    this.kubeconfig = helm.homeFolder.keepFile('kubeconfig', JSON.stringify(config));
  }

  /**
   * `replace` reuses the name of a release whose revisions failed or were uninstalled. Objects that the release already
   * has are kept.
   */
  install(options: DeployOptions & { replace: boolean; skipCrds: boolean }): Promise<HelmOutput> {
    const flags = [...flag('--replace', options.replace), ...flag('--skip-crds', options.skipCrds)];
    return this.runWithValues('install', [...this.deployFlags(options), ...flags], options);
  }

  upgrade(options: DeployOptions): Promise<HelmOutput> {
    // Without --reset-values, helm would reuse the previous revision's values whenever the new values are empty.
    return this.runWithValues('upgrade', [...this.deployFlags(options), KEEP_HISTORY, '--reset-values'], options);
  }

  rollback(options: ApplyOptions & { revision: number }): Promise<HelmOutput> {
    const flags = [...this.applyFlags(options), KEEP_HISTORY];
    return this.run(['rollback', options.release.name, String(options.revision), ...flags], options);
  }

  uninstall(options: ChangeOptions & { description?: string }): Promise<HelmOutput> {
    return this.run(['uninstall', options.release.name, ...changeFlags(options), ...descriptionFlag(options)], options);
  }

  /**
   * Does a server-side dry run, and returns the release record that an upgrade or first install would store. Throws
   * `ManifestTooLarge` if the operator could not read such a record back.
   */
  async preview(options: Invocation & RenderOptions): Promise<PreviewedRecord> {
    const flags = ['--install', '--dry-run=server', '--reset-values', '--disable-openapi-validation', '--output=json'];
    const limited = { ...options, maxRecordMib: MAX_RECORD_MIB };
    const { stdout, unmatchedPatches } = await this.runWithValues('upgrade', flags, limited);
    return { ...(parseJson(stdout) as ReleaseRecord), unmatchedPatches };
  }

  /** Returns the YAML under `crds/` of the chart, and of the subcharts that these values enable. */
  async crds(options: Invocation & RenderOptions & Capabilities): Promise<string> {
    // A server-side dry run lets the `lookup` function work. Helm 4 cannot use one here, because it then requires every
    // kind in the chart to exist, including those that these CRDs have yet to define.
    const dryRun = `--dry-run=${this.helm.major < 4 ? 'server' : 'client'}`;
    const flags = ['--include-crds', '--no-hooks', dryRun, ...RATE_LIMIT_FLAGS];
    const { stdout } = await this.connected(options, (environment) =>
      runTemplate(this.helm, { ...options, environment }, flags),
    );
    // The CRDs come before the templates in the output. They are cut off at the first template, and not picked by their
    // own "# Source" comments, because only the first document of each CRD file has one.
    return stdout.split(/^---\n# Source: [^/\n]+(?:\/charts\/[^/\n]+)*\/templates\//m, 1)[0] ?? '';
  }

  /** Returns the manifest and hooks of a first install into an empty cluster, where `lookup` finds nothing. */
  async template(options: Invocation & RenderOptions & Capabilities): Promise<string> {
    return (await runTemplate(this.helm, { ...options, maxRecordMib: MAX_RECORD_MIB })).stdout;
  }

  /** Call this after changing the cluster's CRDs. */
  forgetApis(): void {
    this.proxy.forgetApis();
  }

  private deployFlags(options: DeployOptions): string[] {
    const labels = Object.entries(options.labels).map(([name, value]) => `${name}=${value}`);
    // OpenAPI validation takes half of an install's CPU time, and the API server warns about unknown fields anyway.
    return [
      ...this.applyFlags(options),
      ...descriptionFlag(options),
      `--labels=${labels.join(',')}`,
      '--disable-openapi-validation',
    ];
  }

  /** With each of these, helm sends every object whole, and the proxy works out the patch. */
  private applyFlags(options: ApplyOptions): string[] {
    if (this.helm.major < 4) return [...changeFlags(options), '--force'];
    const force = options.serverSide ? '--force-conflicts' : '--force-replace';
    return [...changeFlags(options), `--server-side=${options.serverSide}`, force];
  }

  private runWithValues(verb: string, flags: string[], options: Invocation & RenderOptions): Promise<HelmOutput> {
    const { args, input } = valuesInput(options.values);
    return this.run([verb, options.release.name, options.chartPath, ...flags, ...args], options, input);
  }

  private run(args: string[], invocation: Invocation & PostRendererRequest, input?: string): Promise<HelmOutput> {
    const { release, signal, onSpawn, maxRecordMib } = invocation;
    const run = { args: [...args, `--namespace=${release.namespace}`, ...RATE_LIMIT_FLAGS], input, signal, onSpawn };
    return this.connected(invocation, (environment) =>
      runPostRendered(this.helm, { ...run, maxRecordMib, environment }, invocation),
    );
  }

  private connected(
    { access, changedAt }: Invocation,
    run: (environment: NodeJS.ProcessEnv) => Promise<HelmOutput>,
  ): Promise<HelmOutput> {
    this.helm.homeFolder.ensure();
    const cache = DiscoveryCache.createIn(this.helm.home);
    const environment = { KUBECONFIG: this.kubeconfig, KUBECACHEDIR: cache.folder };
    return this.proxy
      .serving(access, (secret) => run({ ...environment, HELM_KUBEASUSER: secret }), {
        changedAt,
        beforeFirstWrite: () => cache.clear(),
      })
      .finally(() => cache.remove())
      .catch((error: unknown) => {
        if (error instanceof HelmError) error.lookedUp = access.lookedUp ?? [];
        throw access.refusal ?? error;
      });
  }
}

function changeFlags({ timeout, hooks }: ChangeOptions): string[] {
  return [`--timeout=${Math.ceil(timeout)}ms`, ...flag('--no-hooks', !hooks)];
}

function descriptionFlag({ description }: { description?: string }): string[] {
  return description ? [`--description=${description}`] : [];
}

function flag(name: string, wanted: boolean): string[] {
  return wanted ? [name] : [];
}
