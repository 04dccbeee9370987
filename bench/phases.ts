import { setTimeout as delay } from 'node:timers/promises';
import { installAll, timeEdit, timeRepair, upgradeAll } from './actions.ts';
import type { Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import type { Site } from './fleet.ts';
import { Operator } from './operator.ts';
import { addObjects } from './project.ts';
import { latencyOf, type PhaseName, type PhaseResult } from './results.ts';
import { soak } from './soak.ts';

/** Lets one sample's pods roll before the next is taken. */
const SAMPLE_GAP_MS = 300;
const RESTART_SAMPLES = 3;

type Findings = Pick<PhaseResult, 'latency' | 'soak'> | void;

export interface Phase {
  /** Not measured. */
  prepare?(): Promise<void>;
  run(): Promise<Findings>;
}

/** The phases that this contender can do. */
export function phasesOf(arena: Arena, contender: Contender): Partial<Record<PhaseName, Phase>> {
  return {
    install: {
      // Shows that the contender is at work, which /readyz does not, and fills its discovery cache.
      prepare: () => installAll(arena, contender, [arena.fleet.newcomer()]),
      run: () => installAll(arena, contender, arena.fleet.sites),
    },
    upgrade: { run: () => upgradeAll(arena, contender) },
    edit: { run: () => sample(arena, (site) => timeEdit(arena, contender, site)) },
    ...(contender instanceof Operator && operatorPhases(arena, contender)),
  };
}

function operatorPhases(arena: Arena, operator: Operator): Partial<Record<PhaseName, Phase>> {
  const { fleet, options, project, signal } = arena;
  // A change made any sooner would be part of the first list, and have a chance place in the queue.
  const startOverFleet = async (): Promise<void> => {
    await operator.start();
    await operator.untilQueued();
  };
  return {
    idle: { run: () => delay(options.idle, undefined, { signal }) },
    drift: { run: () => sample(arena, (site) => timeRepair(arena, site)) },
    restart: {
      prepare: () => operator.stop(),
      async run() {
        await startOverFleet();
        await installAll(arena, operator, [fleet.newcomer()]);
      },
    },
    'edit-in-restart': {
      run() {
        const restartAndEdit = async (site: Site): Promise<number> => {
          await operator.stop();
          await startOverFleet();
          return timeEdit(arena, operator, site);
        };
        return sample(arena, restartAndEdit, (taken) => taken < RESTART_SAMPLES);
      },
    },
    'edit-in-rollout': {
      // Not every operator notices a changed chart at once, but each does when it starts.
      async prepare() {
        await operator.stop();
        await addObjects(project, { name: 'added', kind: 'ConfigMap', count: 1 });
      },
      async run() {
        const upgraded = fleet.upgradedSinceNow();
        await operator.start();
        await fleet.until(() => fleet.sites.some(upgraded));
        const rolling = (): boolean => !fleet.sites.every(upgraded);
        const findings = await sample(arena, (site) => timeEdit(arena, operator, site), rolling);
        await fleet.untilAll(fleet.sites, upgraded);
        return findings;
      },
    },
    soak: { run: async () => ({ soak: await soak(arena, operator) }) },
  };
}

/** Times one site after another, from the end of the fleet, which a first-come queue reaches last. */
async function sample(
  { fleet, options, signal }: Arena,
  time: (site: Site) => Promise<number>,
  wantsMore: (taken: number) => boolean = () => true,
): Promise<Findings> {
  const samples: number[] = [];
  for (const site of fleet.sites.slice(-options.samples).reverse()) {
    if (!wantsMore(samples.length)) break;
    samples.push(await time(site));
    await delay(SAMPLE_GAP_MS, undefined, { signal });
  }
  return { latency: latencyOf(samples) };
}
