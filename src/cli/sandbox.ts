import { Command, Option } from 'commander';
import type { SandboxOptions } from '../sandbox/sandbox.ts';
import { duration } from './flag-values.ts';

type SandboxFlags = Omit<SandboxOptions, 'entry' | 'runArgs' | 'environment' | 'print' | 'signal'>;

export function sandboxCommand(): Command {
  return new Command('sandbox')
    .description('try this operator project on a local control plane, without containers')
    .argument('[run-flags...]', 'after --, flags for "chartwright run"')
    .option('--once', 'stop, with exit code 0, when the samples are ready')
    .addOption(new Option('--control-plane-only', 'apply nothing and run no operator').conflicts('once'))
    .option('--watches-file <file>', 'which kinds become which charts', './watches.yaml')
    .option('--crds <path>', 'the CRDs to apply', 'config/crd')
    .option('--samples <path>', 'the resources to apply (default: config/samples, if there)')
    .option('--helm-binary <file>', 'Helm 3.14 or later (default: found or installed)')
    .addOption(
      new Option('--timeout <duration>', 'how long to wait for the samples').argParser(duration).default(120_000, '2m'),
    )
    .action(async (runArgs: string[], flags: SandboxFlags) => {
      const { runSandbox } = await import('../sandbox/sandbox.ts');
      const interrupter = new AbortController();
      // The handlers stay, because npm repeats a terminal's signal and the clean-up must outlast that.
      for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupter.abort());
      // As when piped into `head`.
      process.stdout.on('error', () => interrupter.abort());
      const { signal } = interrupter;
      const entry = process.argv[1] ?? '';
      try {
        await runSandbox({ ...flags, entry, runArgs, environment: process.env, print: console.log, signal });
      } catch (error) {
        if (!signal.aborted) throw error;
        if (flags.once) throw new Error('interrupted before the samples were ready', { cause: error });
      }
    });
}
