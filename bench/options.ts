import { availableParallelism } from 'node:os';
import { Command, Option } from 'commander';
import { count, duration, oneOf } from '../src/cli/flag-values.ts';
import { PHASE_NAMES, type PhaseName } from './results.ts';

/** Durations are in milliseconds. */
export interface Options {
  count: number;
  perNamespace: number;
  large?: boolean;
  controllers: boolean;
  phases: PhaseName[];
  idle: number;
  samples: number;
  soak?: number;
  peer?: string;
  peerConcurrency: number[];
  floorConcurrency: number;
  operator?: string;
  helmBinary?: string;
  patience: number;
  output: string;
  runFlags: string[];
}

export function parseOptions(): Options {
  const listOf =
    <Item>(parse: (text: string) => Item) =>
    (text: string): Item[] =>
      text.split(',').map((item) => parse(item.trim()));
  const timed = (flag: string, help: string): Option => new Option(flag, help).argParser(duration);
  const usualPhases = PHASE_NAMES.filter((name) => name !== 'soak');

  const command = new Command('npm run bench --')
    .description('Measures an operator from outside, beside bare helm, each on a fresh sandbox. Linux only.')
    .argument('[run-flags...]', 'after another --, flags for the operator under test')
    .option('--count <number>', 'resources in the fleet', count, 100)
    .option('--per-namespace <number>', 'resources that share a namespace', count, 100)
    .option('--large', 'add 100 objects to the chart')
    .option('--no-controllers', "stop the cluster's controllers, whose work on pods shares the cores")
    .option('--phases <names>', 'which to run; install always does', listOf(oneOf(usualPhases)), usualPhases)
    .addOption(timed('--idle <duration>', 'length of the idle phase').default(60_000, '1m'))
    .option('--samples <number>', 'edits or drifts to time in each phase, one a resource at most', count, 20)
    .addOption(timed('--soak <duration>', 'end with this much churn, such as 30m'))
    .option('--peer <binary>', "an operator to compare with, such as Operator SDK's helm-operator")
    .option('--peer-concurrency <numbers>', 'settings to try; the peer keeps its best', listOf(count), [2, 4, 8, 16])
    .option('--floor-concurrency <number>', 'bare helm processes at once', count, 2 * availableParallelism())
    .option('--operator <binary>', 'the operator under test (default: a fresh build of Chartwright)')
    .option('--helm-binary <file>', 'for bare helm and the operator (default: Helm 3, found or installed)')
    .addOption(timed('--patience <duration>', 'how long any one wait may take').default(3_600_000, '1h'))
    .option('--output <path>', 'where to write, before .json and .svg', 'bench/results/latest')
    .parse();

  const options = command.opts<Options>();
  const chosen = new Set(['install', ...options.phases, ...(options.soak ? ['soak'] : [])]);
  return { ...options, phases: PHASE_NAMES.filter((name) => chosen.has(name)), runFlags: command.args };
}
