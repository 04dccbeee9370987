import { Command, Option } from 'commander';
import type { SandboxOptions } from '../sandbox/sandbox.ts';
import { timeoutFlag } from './flag-values.ts';
import { catchInterrupts } from './interrupts.ts';

type SandboxFlags = Omit<SandboxOptions, 'entry' | 'runArgs' | 'environment' | 'print' | 'signal'>;

/** Defines `chartwright sandbox`, which runs the project's operator against a temporary local control plane. */
export function sandboxCommand(): Command {
  return new Command('sandbox')
    .description('try this operator project on a local control plane, without containers')
    .argument('[run-flags...]', 'after --, flags for "chartwright run"')
    .option('--once', 'stop, with exit code 0, when the samples are ready')
    .addOption(new Option('--control-plane-only', 'apply nothing and run no operator').conflicts('once'))
    .option('--watches-file <file>', 'the file that maps each kind to a chart', './watches.yaml')
    .option('--crds <path>', 'the CRDs to apply', 'config/crd')
    .option('--samples <path>', 'the resources to apply (default: config/samples, if it exists)')
    .option('--roles <path>', 'the kustomization that installs the operator (default: config/default, if it exists)')
    .option('--no-roles', 'give the operator every permission')
    .option('--helm-binary <file>', 'Helm 3.14 or later (default: found or installed)')
    .addOption(timeoutFlag('how long to wait for the samples'))
    .action(async (runArgs: string[], flags: SandboxFlags) => {
      const { runSandbox } = await import('../sandbox/sandbox.ts');
      const signal = catchInterrupts();
      const entry = process.argv[1] ?? '';
      try {
        await runSandbox({ ...flags, entry, runArgs, environment: process.env, print: console.log, signal });
      } catch (error) {
        if (!signal.aborted) throw error;
        if (flags.once) throw new Error('interrupted before the samples were ready', { cause: error });
      }
    });
}
