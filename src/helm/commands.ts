// src/helm runs the helm executable and reads Helm's release records, the Secrets in which it stores each revision.
// This file builds the command line for each Helm command. Deciding which command to run is left to the callers.

import path from 'node:path';
import { parseJson, type JsonObject } from '../formats/json.ts';
import type { Connection } from '../kube/connection.ts';
import type { HelmBinary, HelmOutput, HelmRun } from './binary.ts';
import { runPostRendered, type PostRendererRequest } from './post-renderer.ts';
import { MAX_RECORD_MIB, type ReleaseRecord } from './records.ts';
import type { ReleaseId } from './release-name.ts';
import type { Labels } from './revision.ts';
import { runTemplate, type Capabilities } from './template.ts';
import { valuesInput } from './values-input.ts';

/** With Helm's default client-side rate limit, a chart of a hundred objects would take a minute. */
const RATE_LIMIT_FLAGS = ['--qps=1000', '--burst-limit=1000'];

/** The options that every Helm command takes. */
export interface Invocation extends Pick<HelmRun, 'signal' | 'onSpawn' | 'maxRecordMib'> {
  release: ReleaseId;
  /** The user to impersonate. */
  user?: string;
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

interface UpdateOptions {
  force: boolean;
}

/** Runs Helm commands against one cluster, with the flags that the installed version, Helm 3 or Helm 4, expects. */
export class HelmCommands {
  private constructor(
    private readonly helm: HelmBinary,
    private readonly cluster: { args: string[]; environment: NodeJS.ProcessEnv },
  ) {}

  /** Points helm at the same cluster, with the same credentials, as the operator's own connection. */
  static connect(helm: HelmBinary, { kubeconfig, server }: Connection): HelmCommands {
    // The operator's own client ignores HTTPS_PROXY, and so must helm. A `proxy-url` in the kubeconfig applies to both.
    const direct = helm.withoutProxyFor(server.hostname.replace(/^\[(.*)\]$/, '$1'));
    if ('files' in kubeconfig) {
      // The context is named, so that a later `kubectl config use-context` cannot send helm to another cluster.
      const environment = { ...direct, KUBECONFIG: kubeconfig.files.join(path.delimiter) };
      return new HelmCommands(helm, { args: [`--kube-context=${kubeconfig.context}`], environment });
    }
    const file = helm.homeFolder.keepFile('kubeconfig', kubeconfig.text);
    return new HelmCommands(helm, { args: [], environment: { ...direct, KUBECONFIG: file } });
  }

  /**
   * `replace` reuses the name of a release whose revisions failed or were uninstalled. Objects that the release already
   * has are kept.
   */
  install(options: DeployOptions & { replace: boolean; skipCrds: boolean }): Promise<HelmOutput> {
    const flags = [...flag('--replace', options.replace), ...flag('--skip-crds', options.skipCrds)];
    return this.runWithValues('install', [...this.deployFlags(options), ...flags], options);
  }

  upgrade(options: DeployOptions & UpdateOptions): Promise<HelmOutput> {
    // Without --reset-values, helm would reuse the previous revision's values whenever the new values are empty.
    return this.runWithValues(
      'upgrade',
      [...this.deployFlags(options), ...this.updateFlags(options), '--reset-values'],
      options,
    );
  }

  rollback(options: ApplyOptions & UpdateOptions & { revision: number }): Promise<HelmOutput> {
    const flags = [...this.applyFlags(options), ...this.updateFlags(options)];
    return this.run(['rollback', options.release.name, String(options.revision), ...flags], options);
  }

  uninstall(options: ChangeOptions & { description?: string }): Promise<HelmOutput> {
    return this.run(['uninstall', options.release.name, ...changeFlags(options), ...descriptionFlag(options)], options);
  }

  /** Does a server-side dry run, and returns the release record that an upgrade or first install would store. */
  async preview(options: Invocation & RenderOptions): Promise<PreviewedRecord> {
    const { stdout, unmatchedPatches } = await this.dryRun(options);
    return { ...(parseJson(stdout) as ReleaseRecord), unmatchedPatches };
  }

  /** Prints the release record as JSON. Throws `ManifestTooLarge` if the operator could not read such a record back. */
  dryRun(options: Invocation & RenderOptions): Promise<HelmOutput> {
    const flags = ['--install', '--dry-run=server', '--reset-values', '--disable-openapi-validation', '--output=json'];
    return this.runWithValues('upgrade', flags, { ...options, maxRecordMib: MAX_RECORD_MIB });
  }

  /** Returns the YAML under `crds/` of the chart, and of the subcharts that these values enable. */
  async crds(options: Invocation & RenderOptions & Capabilities): Promise<string> {
    // A server-side dry run lets the `lookup` function work. Helm 4 cannot use one here, because it then requires every
    // kind in the chart to exist, including those that these CRDs have yet to define.
    const dryRun = `--dry-run=${this.helm.major < 4 ? 'server' : 'client'}`;
    const flags = ['--include-crds', '--no-hooks', dryRun, ...this.clusterFlags(options.user)];
    const { stdout } = await runTemplate(this.helm, { ...options, environment: this.cluster.environment }, flags);
    // The CRDs come before the templates in the output. They are cut off at the first template, and not picked by their
    // own "# Source" comments, because only the first document of each CRD file has one.
    return stdout.split(/^---\n# Source: [^/\n]+(?:\/charts\/[^/\n]+)*\/templates\//m, 1)[0] ?? '';
  }

  /** Returns the manifest and hooks of a first install into an empty cluster, where `lookup` finds nothing. */
  async template(options: Invocation & RenderOptions & Capabilities): Promise<string> {
    return (await runTemplate(this.helm, { ...options, maxRecordMib: MAX_RECORD_MIB })).stdout;
  }

  /** Clears helm's API discovery cache. Call it after changing the cluster's CRDs. */
  forgetApis(): Promise<void> {
    return this.helm.forgetApis();
  }

  private deployFlags(options: DeployOptions): string[] {
    const labels = Object.entries(options.labels).map(([name, value]) => `${name}=${value}`);
    // OpenAPI validation takes half of an install's CPU time, and the API server warns about unknown fields anyway.
    return [
      ...this.applyFlags(options),
      ...descriptionFlag(options),
      `--labels=${labels.join(',')}`,
      '--disable-openapi-validation',
      // Helm then prints the new release record, which saves the request to read it.
      '--output=json',
    ];
  }

  private applyFlags(options: ApplyOptions): string[] {
    if (this.helm.major < 4) return changeFlags(options);
    return [
      ...changeFlags(options),
      `--server-side=${options.serverSide}`,
      ...flag('--force-conflicts', options.serverSide),
    ];
  }

  private updateFlags({ force, serverSide }: UpdateOptions & ApplyOptions): string[] {
    const forceFlag = this.helm.major < 4 ? '--force' : '--force-replace';
    // The operator prunes the history itself, because helm would delete good revisions to make room for failed ones.
    return ['--history-max=0', ...flag(forceFlag, force && !serverSide)];
  }

  private clusterFlags(user: string | undefined): string[] {
    return [...this.cluster.args, ...flag(`--kube-as-user=${user}`, user !== undefined), ...RATE_LIMIT_FLAGS];
  }

  private runWithValues(verb: string, flags: string[], options: Invocation & RenderOptions): Promise<HelmOutput> {
    const { args, input } = valuesInput(options.values);
    return this.run([verb, options.release.name, options.chartPath, ...flags, ...args], options, input);
  }

  private run(args: string[], invocation: Invocation & PostRendererRequest, input?: string): Promise<HelmOutput> {
    const { release, user, signal, onSpawn, maxRecordMib } = invocation;
    const run = {
      args: [...args, `--namespace=${release.namespace}`, ...this.clusterFlags(user)],
      environment: this.cluster.environment,
      input,
      signal,
      onSpawn,
      maxRecordMib,
    };
    return runPostRendered(this.helm, run, invocation);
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
