import { randomUUID } from 'node:crypto';
import { pathOf, type ApiResource, type KubeObject } from '../src/kube/object.ts';
import type { Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import type { Site } from './fleet.ts';

const DEPLOYMENTS: ApiResource = { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', namespaced: true };
const SERVICES: ApiResource = { apiVersion: 'v1', kind: 'Service', plural: 'services', namespaced: true };
const INSTANCE_LABEL = 'app.kubernetes.io/instance';

export async function installAll({ fleet }: Arena, contender: Contender, sites: Site[]): Promise<void> {
  await Promise.all([
    inParallel(sites, contender.concurrency, (site) => contender.install(site)),
    fleet.untilAll(sites, (site) => contender.isInstalled(site)),
  ]);
}

export async function upgradeAll({ fleet }: Arena, contender: Contender): Promise<void> {
  await Promise.all([
    fleet.untilAll(fleet.sites, fleet.upgradedSinceNow()),
    inParallel(fleet.sites, contender.concurrency, (site) => contender.edit(site, randomUUID())),
  ]);
}

/** Milliseconds from asking for an edit until the Deployment has it. Resolves when the release has it too. */
export async function timeEdit({ fleet }: Arena, contender: Contender, site: Site): Promise<number> {
  const stamp = randomUUID();
  const upgraded = fleet.upgradedSinceNow();
  const passes = ({ spec }: KubeObject): boolean => JSON.stringify(spec).includes(stamp);
  const took = await fleet.timeUntil({ resource: DEPLOYMENTS, site, passes }, () => contender.edit(site, stamp));
  await fleet.until(() => upgraded(site));
  return took;
}

/** Milliseconds from breaking a Service's selector until it is right again. */
export function timeRepair({ fleet, client }: Arena, site: Site): Promise<number> {
  const passes = ({ spec }: KubeObject): boolean =>
    (spec as { selector: Record<string, string> }).selector[INSTANCE_LABEL] === site.name;
  return fleet.timeUntil({ resource: SERVICES, site, passes }, () =>
    client.patch(pathOf(SERVICES, site), { spec: { selector: { [INSTANCE_LABEL]: 'drifted' } } }),
  );
}

async function inParallel(sites: Site[], width: number, act: (site: Site) => Promise<unknown>): Promise<void> {
  const queue = sites.values();
  const work = async (): Promise<void> => {
    for (const site of queue) await act(site);
  };
  await Promise.all(Array.from({ length: width }, work));
}
