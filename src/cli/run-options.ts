import type { Address } from '../manager/listen.ts';
import type { LogOptions } from '../manager/logging.ts';
import type { ServeOptions } from '../manager/serve.ts';
import { sizeFor, type Limits } from '../manager/sizing.ts';

const NAMESPACE_NAME = /^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$/;
const LEASE_NAME = /^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$/;

/** The parsed flags of `chartwright run`. Durations are in milliseconds. */
export interface RunFlags {
  watchesFile: string;
  kubeconfig?: string;
  reconcilePeriod?: number;
  helmBinary: string;
  maxConcurrentReconciles?: number;
  maxHelmProcesses?: number;
  /** In bytes. */
  maxHelmMemory: number;
  gracefulShutdownTimeout: number;
  skipRollouts?: boolean;
  leaderElect?: boolean;
  enableLeaderElection?: boolean;
  leaderElectionId?: string;
  leaderElectionNamespace?: string;
  healthProbeBindAddress: Address | false;
  metricsBindAddress: Address | false;
  metricsAddr?: Address | false;
  metricsSecure?: boolean;
  metricsRequireRbac?: boolean;
  enableHttp2?: boolean;
  zapDevel?: boolean;
  zapEncoder?: LogOptions['format'];
  zapLogLevel?: LogOptions['level'];
  zapStacktraceLevel?: 'info' | 'error' | 'panic';
  zapTimeEncoding: LogOptions['time'];
}

/** The inputs other than flags that the options depend on. */
interface ProcessContext {
  /** Command-line arguments that are not flags. They are ignored with a warning. */
  extraArguments: string[];
  environment: NodeJS.ProcessEnv;
  /** The CPUs and memory available to the process. */
  limits: Limits;
}

/**
 * Turns the flags of `chartwright run` and the environment variables into the operator's options. It throws if they are
 * invalid or conflict, and collects warnings about deprecated ones.
 */
export function toServeOptions(flags: RunFlags, { extraArguments, environment, limits }: ProcessContext): ServeOptions {
  if (flags.metricsRequireRbac && !flags.metricsSecure) {
    throw new Error('--metrics-require-rbac needs --metrics-secure, or tokens would be sent unencrypted');
  }
  const { warning: sizeWarning, ...sizes } = sizeFor(limits, flags);
  const metricsAddress = flags.metricsAddr ?? flags.metricsBindAddress;
  const warnings = [
    sizeWarning,
    flags.metricsAddr !== undefined && '--metrics-addr is deprecated: use --metrics-bind-address',
    flags.enableLeaderElection !== undefined && '--enable-leader-election is deprecated: use --leader-elect',
    environment.OPERATOR_NAME !== undefined &&
      'OPERATOR_NAME is deprecated: use --leader-election-id, which takes precedence',
    extraArguments.length > 0 && `ignoring arguments that are not flags: ${extraArguments.join(' ')}`,
  ];
  return {
    settings: {
      watchesFile: flags.watchesFile,
      namespaces: namespacesIn(environment.WATCH_NAMESPACE ?? ''),
      reconcilePeriod: flags.reconcilePeriod,
      helmBinary: flags.helmBinary,
      ...sizes,
      memoryLimits: { helm: flags.maxHelmMemory, container: limits.memoryBytes },
      gracefulShutdownTimeout: flags.gracefulShutdownTimeout,
      skipRollouts: flags.skipRollouts,
      environment,
    },
    kubeconfig: flags.kubeconfig,
    lease: (flags.leaderElect ?? flags.enableLeaderElection) ? leaseOf(flags, environment) : undefined,
    probes: flags.healthProbeBindAddress || undefined,
    metrics: metricsAddress
      ? {
          address: metricsAddress,
          secure: flags.metricsSecure ?? false,
          http2: flags.enableHttp2 ?? false,
          requireRbac: flags.metricsRequireRbac ?? false,
        }
      : undefined,
    logging: loggingOf(flags),
    warnings: warnings.filter((warning) => typeof warning === 'string'),
  };
}

function namespacesIn(list: string): string[] {
  const names = list.split(',').flatMap((name) => name.trim() || []);
  const wrong = names.find((name) => !NAMESPACE_NAME.test(name));
  if (wrong)
    throw new Error(
      `WATCH_NAMESPACE holds "${wrong}", but must be a comma-separated list of namespace names, or empty`,
    );
  return [...new Set(names)];
}

function leaseOf(flags: RunFlags, environment: NodeJS.ProcessEnv): ServeOptions['lease'] {
  const name = flags.leaderElectionId ?? environment.OPERATOR_NAME;
  if (!name) throw new Error('--leader-elect needs --leader-election-id, the name of the Lease');
  if (!LEASE_NAME.test(name)) {
    throw new Error(`the leader election id "${name}" must be made of lower-case letters, digits, "-" and "."`);
  }
  return { name, namespace: flags.leaderElectionNamespace || undefined };
}

function loggingOf({ zapDevel, zapEncoder, zapLogLevel, zapStacktraceLevel, zapTimeEncoding }: RunFlags): LogOptions {
  const stackLevel = zapStacktraceLevel ?? (zapDevel ? 'warn' : 'error');
  return {
    format: zapEncoder ?? (zapDevel ? 'console' : 'json'),
    level: zapLogLevel ?? (zapDevel ? 'debug' : 'info'),
    stackLevel: stackLevel === 'panic' ? 'fatal' : stackLevel,
    time: zapTimeEncoding,
  };
}
