import { messageOf } from '../src/formats/errors.ts';
import { withBenchCluster, type BenchCluster, type BenchSetup } from './cluster.ts';
import { BareHelm } from './bare-helm.ts';
import { waitUntilIdle, type Candidate } from './candidate.ts';
import { Meter } from './meter.ts';
import { Operator } from './operator.ts';
import { phasesOf, type Phase } from './phases.ts';
import type { PhaseResult, Run } from './results.ts';

/** How to start a candidate: the operator, or helm alone, that is to be measured. */
export interface CandidateCommand {
  name: string;
  /** The command that starts the operator. If it is undefined, helm alone is measured. */
  program?: string[];
  flags: string[];
}

/**
 * Runs the phases for one candidate on a new cluster. If a phase fails, the rest are skipped, and the results so far
 * are returned with the error.
 */
export function runPhases({ name, program, flags }: CandidateCommand, setup: BenchSetup): Promise<Run> {
  console.error([name, ...flags].join(' '));
  return withBenchCluster(setup, async (cluster) => {
    const candidate = program ? new Operator(cluster, [...program, 'run', ...flags]) : new BareHelm(cluster);
    const phases = phasesOf(cluster, candidate);
    const run: Run = { name, flags, phases: {} };
    try {
      await candidate.start();
      for (const phaseName of cluster.options.phases) {
        const phase = phases[phaseName];
        if (!phase) continue;
        console.error(`  ${phaseName}`);
        const result = await measure(phase, cluster, candidate);
        run.phases[phaseName] = result;
        console.error(`    ${result.seconds.toFixed(1)} s, ${result.cpuSeconds.toFixed(1)} s of CPU`);
      }
    } catch (error) {
      setup.signal.throwIfAborted();
      run.error = messageOf(cluster.signal.reason ?? error);
      console.error(`    failed: ${run.error}`);
    } finally {
      await candidate.stop();
    }
    return run;
  });
}

async function measure(phase: Phase, cluster: BenchCluster, candidate: Candidate): Promise<PhaseResult> {
  await phase.prepare?.();
  const meter = new Meter(cluster, candidate);
  try {
    const measurements = await phase.run();
    const during = meter.endInterval();
    await waitUntilIdle(cluster, candidate);
    const afterwards = meter.endInterval();
    return { ...(await during()), ...measurements, afterwards: await afterwards() };
  } finally {
    meter.stop();
  }
}
