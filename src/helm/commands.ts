import { writeFile } from 'node:fs/promises';
import path from 'node:path';
import { parseJson, type JsonObject } from '../formats/json.ts';
import type { Connection } from '../kube/connection.ts';
import type { HelmBinary, HelmOutput, HelmRun } from './binary.ts';
import type { ReleaseRecord } from './records.ts';
import type { ReleaseId } from './release-name.ts';
import type { Labels } from './revision.ts';
import { valuesInput } from './values-input.ts';

/** Client-side throttling would stretch a chart of a hundred objects over a minute. */
const UNTHROTTLED = ['--qps=1000', '--burst-limit=1000'];

export interface Invocation extends Pick<HelmRun, 'signal' | 'onSpawn'> {
  release: ReleaseId;
  /** The user to impersonate. */
  user?: string;
}

interface Change extends Invocation {
  timeout: number;
  hooks: boolean;
}

interface Applying extends Change {
  serverSide: boolean;
}

export interface Rendering {
  chartPath: string;
  values: JsonObject;
}

interface Deployment extends Applying, Rendering {
  labels: Labels;
  description?: string;
}

interface Revising {
  maxHistory: number;
  force: boolean;
}

/** Helm's verbs against one cluster, in the dialect of the helm at hand. */
export class HelmCommands {
  private constructor(
    private readonly helm: HelmBinary,
    private readonly cluster: { args: string[]; environment: NodeJS.ProcessEnv },
  ) {}

  static async connect(helm: HelmBinary, { kubeconfig }: Connection): Promise<HelmCommands> {
    if ('files' in kubeconfig) {
      // The context is named, so that a later `kubectl config use-context` cannot send helm to another cluster.
      const environment = { KUBECONFIG: kubeconfig.files.join(path.delimiter) };
      return new HelmCommands(helm, { args: [`--kube-context=${kubeconfig.context}`], environment });
    }
    const file = path.join(helm.home, 'kubeconfig');
    await writeFile(file, kubeconfig.text);
    return new HelmCommands(helm, { args: [], environment: { KUBECONFIG: file } });
  }

  /** `replace` goes on from failed or uninstalled revisions. Objects that the release already has are kept. */
  install(options: Deployment & { replace: boolean; skipCrds: boolean }): Promise<HelmOutput> {
    const flags = [...flag('--replace', options.replace), ...flag('--skip-crds', options.skipCrds)];
    return this.render('install', [...this.deployFlags(options), ...flags], options);
  }

  upgrade(options: Deployment & Revising): Promise<HelmOutput> {
    // Without --reset-values, empty values would bring back those of the last revision.
    return this.render(
      'upgrade',
      [...this.deployFlags(options), ...this.reviseFlags(options), '--reset-values'],
      options,
    );
  }

  rollback(options: Applying & Revising & { revision: number }): Promise<HelmOutput> {
    const flags = [...this.applyFlags(options), ...this.reviseFlags(options)];
    return this.run(['rollback', options.release.name, String(options.revision), ...flags], options);
  }

  uninstall(options: Change & { description?: string }): Promise<HelmOutput> {
    return this.run(['uninstall', options.release.name, ...changeFlags(options), ...descriptionFlag(options)], options);
  }

  /** The release that an upgrade, or else an install, would store. It changes nothing. */
  async preview(options: Invocation & Rendering): Promise<ReleaseRecord> {
    const flags = ['--install', '--dry-run=server', '--reset-values', '--disable-openapi-validation', '--output=json'];
    const { stdout } = await this.render('upgrade', flags, options);
    return parseJson(stdout) as ReleaseRecord;
  }

  /** The files under `crds/` of the chart and of the subcharts that these values switch on. */
  async crds(options: Invocation & Rendering & { kubeVersion: string; apiVersions: string[] }): Promise<string> {
    const cluster = [
      `--kube-version=${options.kubeVersion}`,
      ...options.apiVersions.map((api) => `--api-versions=${api}`),
    ];
    // With the server `lookup` works, but Helm 4 then wants every kind served, which these CRDs have yet to bring about.
    const dryRun = `--dry-run=${this.helm.major < 4 ? 'server' : 'client'}`;
    const { stdout } = await this.render('template', ['--include-crds', '--no-hooks', dryRun, ...cluster], options);
    // They come first, and only the first document of each file names its source.
    return stdout.split(/^---\n# Source: [^/\n]+(?:\/charts\/[^/\n]+)*\/templates\//m, 1)[0] ?? '';
  }

  /** For after a change to the cluster's CRDs. */
  forgetApis(): Promise<void> {
    return this.helm.forgetApis();
  }

  private deployFlags(options: Deployment): string[] {
    const labels = Object.entries(options.labels).map(([name, value]) => `${name}=${value}`);
    // The check is half of an install's CPU, and the API server warns of unknown fields without it.
    return [
      ...this.applyFlags(options),
      ...descriptionFlag(options),
      `--labels=${labels.join(',')}`,
      '--disable-openapi-validation',
    ];
  }

  private applyFlags(options: Applying): string[] {
    if (this.helm.major < 4) return changeFlags(options);
    return [
      ...changeFlags(options),
      `--server-side=${options.serverSide}`,
      ...flag('--force-conflicts', options.serverSide),
    ];
  }

  private reviseFlags({ maxHistory, force, serverSide }: Revising & Applying): string[] {
    const forceFlag = this.helm.major < 4 ? '--force' : '--force-replace';
    return [`--history-max=${maxHistory}`, ...flag(forceFlag, force && !serverSide)];
  }

  private render(verb: string, flags: string[], options: Invocation & Rendering): Promise<HelmOutput> {
    const { args, input } = valuesInput(options.values);
    return this.run([verb, options.release.name, options.chartPath, ...flags, ...args], options, input);
  }

  private run(args: string[], { release, user, signal, onSpawn }: Invocation, input?: string): Promise<HelmOutput> {
    const identity = user === undefined ? [] : [`--kube-as-user=${user}`];
    return this.helm.run({
      args: [...args, `--namespace=${release.namespace}`, ...this.cluster.args, ...identity, ...UNTHROTTLED],
      environment: this.cluster.environment,
      input,
      signal,
      onSpawn,
    });
  }
}

function changeFlags({ timeout, hooks }: Change): string[] {
  return [`--timeout=${Math.ceil(timeout)}ms`, ...flag('--no-hooks', !hooks)];
}

function descriptionFlag({ description }: { description?: string }): string[] {
  return description ? [`--description=${description}`] : [];
}

function flag(name: string, wanted: boolean): string[] {
  return wanted ? [name] : [];
}
