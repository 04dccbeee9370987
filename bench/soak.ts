import { readdirSync } from 'node:fs';
import path from 'node:path';
import { installAll, timeEdit, timeRepair } from './actions.ts';
import type { Arena } from './arena.ts';
import type { Site } from './fleet.ts';
import type { Operator } from './operator.ts';
import { residentMiB, socketsOf, sum, unlessGone } from './processes.ts';
import type { SoakSample } from './results.ts';

const SAMPLES = 60;

/** Churns for the time asked, and samples between cycles, when the operator should hold nothing of them. */
export async function soak(arena: Arena, operator: Operator): Promise<SoakSample[]> {
  const { fleet, environment } = arena;
  const length = arena.options.soak ?? 0;
  const startedAt = performance.now();
  const elapsed = (): number => performance.now() - startedAt;
  const samples: SoakSample[] = [];
  for (let cycles = 1; elapsed() < length; cycles++) {
    // Every cycle has a new name, so that whatever is kept by name piles up.
    const visitor = fleet.newcomer();
    await installAll(arena, operator, [visitor]);
    await timeEdit(arena, operator, visitor);
    await timeEdit(arena, operator, fleet.sites[cycles % fleet.sites.length] as Site);
    await timeRepair(arena, visitor);
    await operator.uninstall(visitor);
    if (elapsed() < (samples.length * length) / SAMPLES) continue;

    const [pid = 0] = operator.pids();
    const sample = {
      seconds: elapsed() / 1000,
      cycles,
      heapMiB: await operator.heapMiB(),
      residentMiB: residentMiB(pid),
      sockets: socketsOf(pid),
      tempFiles: entriesUnder(environment.TMPDIR),
    };
    samples.push(sample);
    const figures = Object.entries(sample).map(([name, value]) => `${name} ${Math.round(value)}`);
    console.error(`    ${figures.join(', ')}`);
  }
  return samples;
}

function entriesUnder(folder: string): number {
  const entries = unlessGone(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  const within = entries.map((entry) => (entry.isDirectory() ? entriesUnder(path.join(folder, entry.name)) : 0));
  return entries.length + sum(within);
}
