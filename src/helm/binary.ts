import os from 'node:os';
import path from 'node:path';
import type { Duplex } from 'node:stream';
import semver from 'semver';
import { HelmError, ManifestTooLarge } from './errors.ts';
import { withInputFile } from './input-file.ts';
import { MemoryMonitor, type MemoryLimits } from './memory-limit.ts';
import { PrivateFolder } from './private-folder.ts';
import { startProcess, type ProcessResult } from './process.ts';

/** The oldest supported version of Helm. */
const MIN_HELM_VERSION = '3.14.0';
const MAX_STDOUT_MIB = 100;

/**
 * Environment variables that make helm cheaper to run. Together they save about a third of a small install's CPU time.
 */
export const TUNING = {
  GOGC: '400',
  // Helm's work is sequential, but Go would keep a thread busy for each of the node's cores.
  GOMAXPROCS: '1',
  // At each start, a library in helm compresses kubectl's translated help texts for the current language. Helm never
  // shows them, and French has few of them, so that language makes helm start faster.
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
  memoryLimits?: MemoryLimits;
}

export interface HelmRun {
  args: string[];
  /** Text for standard input. Secrets must be passed this way, because other processes can see the arguments. */
  input?: string;
  environment?: NodeJS.ProcessEnv;
  /** Aborting sends SIGTERM to helm, and SIGKILL if it is still running two seconds later. */
  signal?: AbortSignal;
  onSpawn?: (helm: HelmProcess) => void;
  /** Stop helm with `ManifestTooLarge` if the release record that it prints has more MiB than this. */
  maxRecordMib?: number;
  /** Gives helm a socket as its file descriptor 3, which its post-renderer inherits. */
  onSocket?: (socket: Duplex) => void;
}

/** A running helm. */
export interface HelmProcess {
  pid: number;
  /** Kills it, and makes its run fail with this error. */
  stop: (error: Error) => void;
}

export interface HelmOutput {
  stdout: string;
  warnings: string[];
  /** The indexes of the watch's patches that matched no object. */
  unmatchedPatches?: number[];
}

/** Runs the helm executable, isolated from the user's own Helm configuration and HELM_* variables. */
export class HelmBinary {
  private readonly environment: NodeJS.ProcessEnv;
  private readonly running = new Set<{ kill(signal: NodeJS.Signals): unknown }>();
  private readonly memory?: MemoryMonitor;
  readonly homeFolder: PrivateFolder;
  version = '';

  private constructor(private readonly options: HelmOptions) {
    this.homeFolder = new PrivateFolder(options.home);
    this.memory = options.memoryLimits && new MemoryMonitor(options.memoryLimits);
    this.environment = {
      // Variables such as HELM_DRIVER and HELM_KUBECONTEXT would point helm at other storage or another cluster.
      ...Object.fromEntries(Object.entries(options.environment).filter(([name]) => !name.startsWith('HELM_'))),
      HELM_CACHE_HOME: path.join(options.home, 'cache'),
      HELM_CONFIG_HOME: path.join(options.home, 'config'),
      HELM_DATA_HOME: path.join(options.home, 'data'),
      // No folder can be made there, so no run reads a list of APIs that another has cached.
      KUBECACHEDIR: os.devNull,
      ...TUNING,
      ...(this.memory && { GOMEMLIMIT: this.memory.goMemoryLimit }),
    };
  }

  /** Checks that helm can be run and that its version is supported. */
  static async locate(options: HelmOptions): Promise<HelmBinary> {
    const helm = new HelmBinary(options);
    const advice = `Install Helm ${MIN_HELM_VERSION} or later, or name one with --helm-binary`;
    const { stdout } = await helm.run({ args: ['version', '--template', '{{.Version}}'] }).catch((error: HelmError) => {
      throw new Error(`cannot run helm: ${error.message}. ${advice}`);
    });
    const version = semver.coerce(stdout)?.version;
    if (!version || semver.lt(version, MIN_HELM_VERSION)) {
      throw new Error(`"${options.binary}" reports version "${stdout.slice(0, 40)}". ${advice}`);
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

  /** Runs helm to its end. Throws a `HelmError` if it fails. */
  async run({ args, input = '', environment, signal, onSpawn, maxRecordMib, onSocket }: HelmRun): Promise<HelmOutput> {
    this.homeFolder.ensure();
    const env = { ...this.environment, ...environment };
    const maxStdoutBytes = (maxRecordMib ?? MAX_STDOUT_MIB) * 2 ** 20;
    const { child, ended } = withInputFile(this.home, input, (stdin) =>
      startProcess(this.options.binary, args, { stdin, env, signal, maxStdoutBytes, onSocket }),
    );
    let stoppedWith: Error | undefined;
    const helm: HelmProcess | undefined =
      child.pid === undefined
        ? undefined
        : {
            pid: child.pid,
            stop(error) {
              stoppedWith ??= error;
              child.kill('SIGKILL');
            },
          };
    const endMonitoring = helm && this.memory?.monitor(helm);
    if (helm) onSpawn?.(helm);
    this.running.add(child);
    const result = await ended;
    this.running.delete(child);
    endMonitoring?.();

    if (stoppedWith && result.exitCode !== 0) throw stoppedWith;
    if (result.isTooLong) throw new ManifestTooLarge(maxRecordMib ?? MAX_STDOUT_MIB);
    if (result.exitCode === 0) return { stdout: result.stdout, warnings: warningsIn(result.stderr) };
    throw new HelmError(errorIn(result.stderr) || this.exitReasonOf(result));
  }

  private exitReasonOf({ signal, errorCode: code, exitCode }: ProcessResult): string {
    const { binary } = this.options;
    if (signal) return `helm was stopped by ${signal}`;
    if (code === 'ENOENT') return `the helm executable "${binary}" does not exist`;
    if (code === 'EACCES') return `the helm executable "${binary}" may not be run`;
    return code ? `helm could not be started (${code})` : `helm ended with exit code ${exitCode}`;
  }

  /** Kills every helm process that this object started and that is still running. */
  killAll(): void {
    for (const child of this.running) child.kill('SIGKILL');
  }
}

/** Extracts the error message from helm's standard error, without its prefixes and its advice to use --debug. */
function errorIn(stderr: string): string {
  return stderr
    .slice(Math.max(0, stderr.search(/^Error: /m)))
    .replace(/^Error: ((INSTALLATION|UPGRADE) FAILED: )?/, '')
    .replace('Use --debug flag to render out invalid YAML', '')
    .trim();
}

/** Extracts the API server's warnings, such as about an unknown field, from the log format of any supported Helm. */
function warningsIn(stderr: string): string[] {
  const matches = stderr.matchAll(/warnings\.go:\d+\] (.*)|msg=("Warning: .*")/g);
  const texts = [...matches].map(([, klog, slog]) =>
    (klog ?? slog ?? '').replace(/^"Warning: (.*)"$/, '$1').replaceAll('\\"', '"'),
  );
  return [...new Set(texts)];
}
