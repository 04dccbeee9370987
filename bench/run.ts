import { setTimeout as delay } from 'node:timers/promises';
import { messageOf } from '../src/formats/errors.ts';
import { inArena, type Arena, type Setting } from './arena.ts';
import { BareHelm } from './bare-helm.ts';
import type { Contender } from './contender.ts';
import { Meter } from './meter.ts';
import { Operator } from './operator.ts';
import { phasesOf, type Phase } from './phases.ts';
import type { PhaseResult, Run } from './results.ts';

const QUIET_CORES = 0.05;
/** An operator that renders every release each minute is never quiet over a large fleet. */
const LONGEST_SETTLE_SECONDS = 60;

export interface Entrant {
  name: string;
  /** Without one, bare helm. */
  program?: string[];
  flags: string[];
}

/** Takes one contender through the phases. A failure ends its run and keeps what was measured until then. */
export function runPhases({ name, program, flags }: Entrant, setting: Setting): Promise<Run> {
  console.error([name, ...flags].join(' '));
  return inArena(setting, async (arena) => {
    const contender = program ? new Operator(arena, [...program, 'run', ...flags]) : new BareHelm(arena);
    const phases = phasesOf(arena, contender);
    const run: Run = { name, flags, phases: {} };
    try {
      await contender.start();
      for (const phaseName of arena.options.phases) {
        const phase = phases[phaseName];
        if (!phase) continue;
        console.error(`  ${phaseName}`);
        const result = await measure(phase, arena, contender);
        run.phases[phaseName] = result;
        console.error(`    ${result.seconds.toFixed(1)} s, ${result.cpuSeconds.toFixed(1)} s of CPU`);
      }
    } catch (error) {
      setting.signal.throwIfAborted();
      run.error = messageOf(arena.signal.reason ?? error);
      console.error(`    failed: ${run.error}`);
    } finally {
      await contender.stop();
    }
    return run;
  });
}

async function measure(phase: Phase, arena: Arena, contender: Contender): Promise<PhaseResult> {
  await phase.prepare?.();
  const meter = new Meter(arena, contender);
  try {
    const findings = await phase.run();
    const during = meter.lap();
    await settle(arena, contender);
    const afterwards = meter.lap();
    return { ...(await during()), ...findings, afterwards: await afterwards() };
  } finally {
    meter.stop();
  }
}

async function settle({ signal }: Arena, contender: Contender): Promise<void> {
  for (let second = 0; second < LONGEST_SETTLE_SECONDS; second++) {
    const before = contender.cpuSeconds();
    await delay(1000, undefined, { signal });
    if (contender.cpuSeconds() - before < QUIET_CORES) return;
  }
}
