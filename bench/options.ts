import { availableParallelism } from 'node:os';
import { Command, Option } from 'commander';
import { parse } from 'yaml';
import { count, duration, oneOf } from '../src/cli/flag-values.ts';
import { PHASE_NAMES, type PhaseName } from './results.ts';

/** The benchmark's flags, which `parseOptions` describes. Durations are in milliseconds. */
export interface Options {
  count: number;
  perNamespace: number;
  large?: boolean;
  claim?: boolean;
  watch?: object;
  seed?: boolean;
  repeat: number;
  controllers: boolean;
  phases: PhaseName[];
  idle: number;
  steady: number;
  samples: number;
  soak?: number;
  peer?: string;
  peerConcurrency: number[];
  /** How many helm processes run at once when helm alone is measured. */
  floorConcurrency: number;
  operator?: string;
  helmBinary?: string;
  /** The longest that a single wait may take. */
  patience: number;
  output: string;
  runFlags: string[];
}

/** Parses the benchmark's command line. The phases are returned in the order in which they run. */
export function parseOptions(): Options {
  const listOf =
    <Item>(parseItem: (text: string) => Item) =>
    (text: string): Item[] =>
      text.split(',').map((item) => parseItem(item.trim()));
  const timed = (flag: string, help: string): Option => new Option(flag, help).argParser(duration);
  const phases = PHASE_NAMES.filter((name) => name !== 'soak');

  const command = new Command('npm run bench --')
    .description('Measures an operator and compares it with helm alone, each on a new sandbox cluster. Linux only.')
    .argument('[run-flags...]', 'after another --, flags for the operator under test')
    .option('--count <number>', 'how many resources to install', count, 100)
    .option('--per-namespace <number>', 'how many resources share a namespace', count, 100)
    .option('--large', 'add 100 objects to the chart')
    .option('--claim', 'add a PersistentVolumeClaim to the chart')
    .option('--watch <yaml>', 'further keys for the entry of watches.yaml', (text) => parse(text) as object)
    .addOption(
      new Option('--seed', 'copy one release instead of installing all, and measure only a restart, idling and edits')
        .implies({ controllers: false })
        .conflicts(['peer', 'operator', 'phases', 'large', 'claim']),
    )
    .option('--repeat <number>', 'how many runs to take the median of', count, 1)
    .option('--no-controllers', 'stop the controller manager, so that its work on pods uses no CPU')
    .option(
      '--phases <names>',
      'the phases to run, separated by commas; install always runs',
      listOf(oneOf(phases)),
      phases.filter((name) => name !== 'split'),
    )
    .addOption(timed('--idle <duration>', 'length of the idle phase').default(60_000, '1m'))
    .addOption(timed('--steady <duration>', 'for how long to make three edits a second').default(120_000, '2m'))
    .option(
      '--samples <number>',
      'how many edits or drift repairs to time in each phase, at most one per resource',
      count,
      20,
    )
    .addOption(
      timed('--soak <duration>', 'finish by creating, editing and deleting resources for this long, such as 30m'),
    )
    .option('--peer <binary>', "an operator to compare with, such as Operator SDK's helm-operator")
    .option(
      '--peer-concurrency <numbers>',
      'the values of --max-concurrent-reconciles to try for the peer; the fastest is used',
      listOf(count),
      [2, 4, 8, 16],
    )
    .option(
      '--floor-concurrency <number>',
      'how many processes run at once when helm alone is measured',
      count,
      2 * availableParallelism(),
    )
    .option('--operator <binary>', 'the operator under test (default: a fresh build of Chartwright)')
    .option(
      '--helm-binary <file>',
      'the helm to run, both alone and in the operator (default: Helm 4, found or installed)',
    )
    .addOption(timed('--patience <duration>', 'the timeout for each wait').default(3_600_000, '1h'))
    .option('--output <path>', 'the path of the result files, without .json or .svg', 'bench/results/latest')
    .parse();

  const options = command.opts<Options>();
  if (options.seed)
    return { ...options, phases: ['restart', 'idle', 'edit', 'drift', 'steady-edits'], runFlags: command.args };
  const chosen = new Set(['install', ...options.phases, ...(options.soak ? ['soak'] : [])]);
  return { ...options, phases: PHASE_NAMES.filter((name) => chosen.has(name)), runFlags: command.args };
}
