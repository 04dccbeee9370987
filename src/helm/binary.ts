import { rm } from 'node:fs/promises';
import path from 'node:path';
import { execa } from 'execa';
import semver from 'semver';

const OLDEST_HELM = '3.14.0';
const API_CACHE = 'discovery';

/** Together these save about a third of the CPU of a small install. */
export const TUNING = {
  GOGC: '400',
  // Helm does one thing at a time, and Go would keep a thread spinning for each of the node's cores.
  GOMAXPROCS: '1',
  // At each start a library zips kubectl's help texts in the user's language. Helm shows none, and the French are few.
  LANG: 'fr_FR.UTF-8',
  LC_ALL: '',
  LC_MESSAGES: '',
};

export interface HelmOptions {
  /** A path, or a name to find on PATH. */
  binary: string;
  /** A private folder for helm's caches and configuration. */
  home: string;
  environment: NodeJS.ProcessEnv;
}

export interface HelmRun {
  args: string[];
  /** Standard input: the way for anything secret, since arguments are visible to other processes. */
  input?: string;
  environment?: NodeJS.ProcessEnv;
  /** Sends SIGTERM, and SIGKILL if helm is still there after two seconds. */
  signal?: AbortSignal;
  onSpawn?: (pid: number) => void;
}

export interface HelmOutput {
  stdout: string;
  warnings: string[];
}

/** Its message is helm's own and may quote secrets: mask it before it is shown. */
export class HelmError extends Error {}

/** The helm program, cut off from the user's own Helm settings. */
export class HelmBinary {
  private readonly environment: NodeJS.ProcessEnv;
  private readonly running = new Set<{ kill(signal: NodeJS.Signals): unknown }>();
  version = '';

  private constructor(private readonly options: HelmOptions) {
    this.environment = {
      // HELM_DRIVER, HELM_KUBECONTEXT and the like would make helm and the operator look at different things.
      ...Object.fromEntries(Object.entries(options.environment).filter(([name]) => !name.startsWith('HELM_'))),
      HELM_CACHE_HOME: path.join(options.home, 'cache'),
      HELM_CONFIG_HOME: path.join(options.home, 'config'),
      HELM_DATA_HOME: path.join(options.home, 'data'),
      KUBECACHEDIR: path.join(options.home, API_CACHE),
      ...TUNING,
    };
  }

  static async locate(options: HelmOptions): Promise<HelmBinary> {
    const helm = new HelmBinary(options);
    const remedy = `Install Helm ${OLDEST_HELM} or later, or name one with --helm-binary`;
    const { stdout } = await helm.run({ args: ['version', '--template', '{{.Version}}'] }).catch((error: HelmError) => {
      throw new Error(`cannot run "${options.binary}" (${error.message}). ${remedy}`);
    });
    const version = semver.coerce(stdout)?.version;
    if (!version || semver.lt(version, OLDEST_HELM)) {
      throw new Error(`"${options.binary}" reports version "${stdout.slice(0, 40)}". ${remedy}`);
    }
    helm.version = version;
    return helm;
  }

  get major(): number {
    return semver.major(this.version);
  }

  get home(): string {
    return this.options.home;
  }

  async run({ args, input = '', environment, signal, onSpawn }: HelmRun): Promise<HelmOutput> {
    const child = execa(this.options.binary, args, {
      input,
      env: { ...this.environment, ...environment },
      extendEnv: false,
      cancelSignal: signal,
      forceKillAfterDelay: 2000,
      // Its own process group keeps a terminal's Ctrl-C from cutting short a graceful shutdown.
      detached: true,
      reject: false,
    });
    this.running.add(child);
    if (child.pid !== undefined) onSpawn?.(child.pid);
    const result = await child;
    this.running.delete(child);
    if (!result.failed) return { stdout: result.stdout, warnings: warningsIn(result.stderr) };
    if (result.stderr?.includes('no matches for kind')) await this.forgetApis();
    const ending = result.signal
      ? `helm was stopped by ${result.signal}`
      : (result.code ?? `exit code ${result.exitCode}`);
    throw new HelmError(errorIn(result.stderr) || ending);
  }

  /** Helm believes its list of the cluster's kinds for six hours. Another helm may be writing it, which is no harm. */
  forgetApis(): Promise<void> {
    return rm(path.join(this.home, API_CACHE), { recursive: true, force: true }).catch(() => undefined);
  }

  /** Ends every helm process at once. */
  killAll(): void {
    for (const child of this.running) child.kill('SIGKILL');
  }
}

function errorIn(stderr = ''): string {
  return stderr
    .slice(Math.max(0, stderr.search(/^Error: /m)))
    .replace(/^Error: ((INSTALLATION|UPGRADE) FAILED: )?/, '')
    .replace(/\s*Use --debug flag to render out invalid YAML/, '')
    .trim();
}

/** The API server's warnings, such as an unknown field, from the log formats of every supported Helm. */
function warningsIn(stderr: string): string[] {
  const matches = stderr.matchAll(/warnings\.go:\d+\] (.*)|msg=("Warning: .*")/g);
  const texts = [...matches].map(([, klog, slog]) =>
    (klog ?? slog ?? '').replace(/^"Warning: (.*)"$/, '$1').replaceAll('\\"', '"'),
  );
  return [...new Set(texts)];
}
