import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { installAll, timeEdit, timeRepair, upgradeAll } from './actions.ts';
import type { BenchCluster } from './cluster.ts';
import type { Candidate } from './candidate.ts';
import type { Site } from './site-tracker.ts';
import { Operator } from './operator.ts';
import { addObjects, raiseVersion } from './project.ts';
import { latencyOf, type PhaseName, type PhaseResult } from './results.ts';
import { seed } from './seed.ts';
import { soak } from './soak.ts';
import { split } from './split.ts';

/** A pause between two timed changes, in which the pods of the first can roll out. */
const SAMPLE_GAP_MS = 300;
const RESTART_SAMPLES = 3;
const STEADY_EDITS_A_SECOND = 3;

type Measurements = Pick<PhaseResult, 'latency' | 'soak' | 'split'> | void;

/** One step of the benchmark, such as installing all releases. The cost of `run` is measured. */
export interface Phase {
  /** Runs before the measurement starts. */
  prepare?(): Promise<void>;
  run(): Promise<Measurements>;
}

/** Returns the phases that a candidate supports. Helm alone has only those that run helm; an operator has all. */
export function phasesOf(cluster: BenchCluster, candidate: Candidate): Partial<Record<PhaseName, Phase>> {
  return {
    install: {
      // Installing one extra release first proves that the candidate is working, which /readyz does not, and fills its
      // API discovery cache.
      prepare: () => installAll(cluster, candidate, [cluster.tracker.extraSite()]),
      run: () => installAll(cluster, candidate, cluster.tracker.sites),
    },
    upgrade: { run: () => upgradeAll(cluster, candidate) },
    edit: { run: () => sample(cluster, (site) => timeEdit(cluster, candidate, site)) },
    'new-chart': {
      async run() {
        const { tracker, project } = cluster;
        const upgraded = tracker.untilAll(tracker.sites, tracker.upgradedSinceNow());
        await raiseVersion(project);
        await Promise.all([upgraded, candidate instanceof Operator || upgradeAll(cluster, candidate)]);
      },
    },
    ...(candidate instanceof Operator && operatorPhases(cluster, candidate)),
  };
}

function operatorPhases(cluster: BenchCluster, operator: Operator): Partial<Record<PhaseName, Phase>> {
  const { tracker, options, project, signal } = cluster;
  // Waits until the existing resources are queued. A change made earlier would be part of the operator's initial list,
  // so its position in the queue would be a matter of chance.
  const startAndWaitForQueue = async (): Promise<void> => {
    await operator.start();
    await operator.untilQueued();
  };
  return {
    idle: { run: () => delay(options.idle, undefined, { signal }) },
    drift: { run: () => sample(cluster, (site) => timeRepair(cluster, site)) },
    restart: {
      prepare: () => (options.seed ? seed(cluster, operator) : operator.stop()),
      async run() {
        await startAndWaitForQueue();
        await installAll(cluster, operator, [tracker.extraSite()]);
      },
    },
    'edit-in-restart': {
      run() {
        const restartAndEdit = async (site: Site): Promise<number> => {
          await operator.stop();
          await startAndWaitForQueue();
          return timeEdit(cluster, operator, site);
        };
        return sample(cluster, restartAndEdit, (taken) => taken < RESTART_SAMPLES);
      },
    },
    'edit-in-rollout': {
      // The chart is changed while the operator is stopped. Not every operator notices a change to a chart while it
      // runs, but all of them do at start-up.
      async prepare() {
        await operator.stop();
        await addObjects(project, { name: 'added', kind: 'ConfigMap', count: 1 });
      },
      async run() {
        const upgraded = tracker.upgradedSinceNow();
        await operator.start();
        await tracker.until(() => tracker.sites.some(upgraded));
        const rolling = (): boolean => !tracker.sites.every(upgraded);
        const measurements = await sample(cluster, (site) => timeEdit(cluster, operator, site), rolling);
        await tracker.untilAll(tracker.sites, upgraded);
        return measurements;
      },
    },
    'steady-edits': { run: () => editSteadily(cluster, operator) },
    split: { run: async () => ({ split: await split(cluster, operator) }) },
    soak: { run: async () => ({ soak: await soak(cluster, operator) }) },
  };
}

/**
 * Times an action on one site after another. It starts from the last site, which is the worst case for an operator with
 * a first-in, first-out queue.
 */
async function sample(
  { tracker, options, signal }: BenchCluster,
  time: (site: Site) => Promise<number>,
  wantsMore: (taken: number) => boolean = () => true,
): Promise<Measurements> {
  const samples: number[] = [];
  for (const site of tracker.sites.slice(-options.samples).reverse()) {
    if (!wantsMore(samples.length)) break;
    samples.push(await time(site));
    await delay(SAMPLE_GAP_MS, undefined, { signal });
  }
  return { latency: latencyOf(samples) };
}

/** No edit waits for an earlier one, so an operator that cannot keep up shows it. An edit ends with its deployed revision. */
async function editSteadily({ tracker, options, signal }: BenchCluster, operator: Operator): Promise<Measurements> {
  const { sites } = tracker;
  const count = Math.ceil((options.steady / 1000) * STEADY_EDITS_A_SECOND);
  const timeOne = async (index: number): Promise<number> => {
    await delay((index * 1000) / STEADY_EDITS_A_SECOND, undefined, { signal });
    const site = sites[(index * Math.max(1, Math.floor(sites.length / count))) % sites.length] as Site;
    const [before, startedAt] = [tracker.revisionOf(site), performance.now()];
    await operator.edit(site, `steady-${index}`);
    await tracker.until(() => tracker.revisionOf(site) > before);
    return performance.now() - startedAt;
  };
  setMaxListeners(0, signal);
  return { latency: latencyOf(await Promise.all(Array.from({ length: count }, (_, index) => timeOne(index)))) };
}
