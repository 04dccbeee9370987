// Tries each chart in a folder under the operator, and compares the result with plain helm's. docs/verification.md has
// the results for public charts.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { Command } from 'commander';
import { HELM_4, KUBECTL } from '../../src/binaries/programs.ts';
import { provision } from '../../src/binaries/provision.ts';
import { messageOf, shorten } from '../../src/formats/errors.ts';
import { provisionServers } from '../../src/sandbox/control-plane.ts';
import { buildChartwright } from '../build.ts';
import { readCharts } from './folder.ts';
import { withOperator } from './operator.ts';
import { withPlainHelm } from './plain-helm.ts';
import type { Setup, Trial } from './sandbox.ts';

const MAX_REASON_LENGTH = 600;

type Verdict = 'passed' | 'held' | 'failed' | 'not counted';

/** Prints a line for each chart. Fails if plain helm can manage a chart that the operator cannot, or if none passes. */
export async function main(root: string): Promise<void> {
  const command = new Command('npm run bench:charts --')
    .description('Installs, edits and deletes each chart with plain helm and with the operator, each in a new sandbox.')
    .argument('<folder>', 'holds the charts, as NAME or NAME.tgz, and NAME.yaml for a chart that needs values')
    .option('--only <pattern>', 'try only the charts whose name matches this regular expression', '')
    .option('--defaults', 'remove the optional keys that init writes, and approve and report an edit that is held')
    .parse();
  const { only, defaults = false } = command.opts<{ only: string; defaults?: boolean }>();
  const charts = await readCharts(path.resolve(command.args[0] ?? ''), only).catch((error: unknown) =>
    command.error(`bench: ${messageOf(error)}`),
  );

  const interrupter = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => interrupter.abort());
  const provisioning = { environment: process.env, onProgress: console.error, signal: interrupter.signal };
  const build = await mkdtemp(path.join(tmpdir(), 'chartwright-charts-'));
  try {
    const setup: Setup = {
      defaults,
      signal: interrupter.signal,
      servers: await provisionServers(provisioning),
      helm: await provision(HELM_4, provisioning),
      kubectl: await provision(KUBECTL, provisioning),
      chartwright: await buildChartwright(root, build),
    };
    const counts = { passed: 0, held: 0, failed: 0, 'not counted': 0 };
    for (const { name, ...chart } of charts) {
      const [verdict, reason] = await tryChart({ ...setup, ...chart });
      if (setup.signal.aborted) break;
      counts[verdict]++;
      console.log([name, verdict, shorten(reason.replace(/\s+/g, ' '), MAX_REASON_LENGTH)].join('\t').trim());
    }
    console.log(
      Object.entries(counts)
        .map(([verdict, count]) => `${count} ${verdict}`)
        .join(', '),
    );
    if (counts.failed > 0 || counts.passed === 0 || setup.signal.aborted) process.exitCode = 1;
  } finally {
    await rm(build, { recursive: true, force: true });
  }
}

async function tryChart(trial: Trial): Promise<[Verdict, string]> {
  const expected = await withPlainHelm(trial).catch(messageOf);
  if (typeof expected === 'string') return ['not counted', expected];
  return withOperator(trial, expected).then(
    (hold) =>
      hold ? ['held', hold] : ['passed', expected.edit.changesObjects ? '' : 'but the edit changed no object'],
    (error: unknown) => ['failed', messageOf(error)],
  );
}
