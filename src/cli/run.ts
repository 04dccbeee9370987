import { Command, Option } from 'commander';
import { setV8Flags } from '../manager/v8-flags.ts';
import { address, count, duration, logLevel, memorySize, oneOf, switchFlag } from './flag-values.ts';
import type { RunFlags } from './run-options.ts';

const TIME_ENCODINGS = ['rfc3339', 'rfc3339nano', 'iso8601', 'epoch', 'millis', 'nano', 'nanos'];

/**
 * Defines `chartwright run`, which runs the operator. It accepts every flag of Operator SDK's `helm-operator run`, and
 * a few more.
 */
export function runCommand(): Command {
  const command = new Command('run').description('run the operator');
  const flags = [
    new Option('--watches-file <file>', 'the file that maps each kind to a chart').default('./watches.yaml'),
    new Option('--kubeconfig <file>', "the cluster (default: KUBECONFIG, the pod's account, ~/.kube/config)"),
    new Option(
      '--reconcile-period <duration>',
      'how often each resource is checked when nothing has changed (default: 1m, and longer for Ready resources if their kind has over 100)',
    ).argParser(duration),
    new Option('--helm-binary <file>', 'Helm 3.14 or later').default('helm'),
    new Option(
      '--max-concurrent-reconciles <count>',
      'how many helm processes may be active at once (default: the number of CPUs available)',
    ).argParser(count),
    new Option(
      '--max-helm-processes <count>',
      'how many helm processes may exist, including those waiting on hooks (default: as many as fit the memory limit, at most 32)',
    ).argParser(count),
    new Option('--max-helm-memory <size>', 'how much memory one helm process may use')
      .argParser(memorySize)
      .default(memorySize('2Gi'), '2Gi'),
    // Operator SDK's manifests give the pod ten seconds to terminate. After this timeout, stopping helm may take two
    // more seconds, and releasing the Lease one.
    new Option('--graceful-shutdown-timeout <duration>', 'how long helm may keep running after SIGTERM')
      .argParser(duration)
      .default(6000, '6s'),
    new Option('--skip-rollouts', "for tests: ignore each watch's rollout, so that all releases get a change at once"),
    switchFlag('--suppress-override-values', 'has no effect: events never show override values'),

    switchFlag('--leader-elect', 'reconcile only while this replica holds the leader election Lease'),
    switchFlag('--enable-leader-election', 'deprecated: use --leader-elect').conflicts('leaderElect'),
    new Option('--leader-election-id <name>', "the Lease's name"),
    new Option('--leader-election-namespace <name>', "the Lease's namespace (default: the operator's own)"),

    new Option('--health-probe-bind-address <address>', 'where /healthz and /readyz are served, or 0 to disable them')
      .argParser(address)
      .default({ port: 8081 }, ':8081'),
    new Option('--metrics-bind-address <address>', 'where /metrics is served, or 0 to disable it')
      // As in controller-runtime, an empty address means the default.
      .argParser((text) => address(text || ':8080'))
      .default({ port: 8080 }, ':8080'),
    new Option('--metrics-addr <address>', 'deprecated: use --metrics-bind-address')
      .argParser(address)
      .conflicts('metricsBindAddress'),
    switchFlag('--metrics-secure', 'serve metrics over HTTPS'),
    switchFlag('--metrics-require-rbac', 'serve metrics only to clients with the RBAC permission to get /metrics'),
    switchFlag('--enable-http2', 'offer HTTP/2 for secure metrics'),

    switchFlag('--zap-devel', 'default to the console format, debug level, and stack traces from warnings up'),
    new Option('--zap-encoder <format>', 'json or console (default: json)').argParser(oneOf(['json', 'console'])),
    new Option(
      '--zap-log-level <level>',
      'debug, info, warn, error, panic, or a verbosity from 1 (default: info)',
    ).argParser(logLevel),
    new Option(
      '--zap-stacktrace-level <level>',
      'info, error or panic: the lowest level at which errors are logged with a stack trace (default: error)',
    ).argParser(oneOf(['info', 'error', 'panic'])),
    new Option('--zap-time-encoding <format>', TIME_ENCODINGS.join(', '))
      .argParser(oneOf(TIME_ENCODINGS))
      .default('rfc3339'),
  ];
  for (const flag of flags) command.addOption(flag);

  // Operator SDK ignores arguments that are not flags. Some Deployments rely on that, because their `args` repeat the
  // "run" that is already in the image's entry point.
  return command.allowExcessArguments().action(async (given: RunFlags) => {
    setV8Flags();
    const [{ toServeOptions }, { serve }, { readLimits }] = await Promise.all([
      import('./run-options.ts'),
      import('../manager/serve.ts'),
      import('../manager/sizing.ts'),
    ]);
    await serve(
      toServeOptions(given, { extraArguments: command.args, environment: process.env, limits: readLimits() }),
    );
  });
}
