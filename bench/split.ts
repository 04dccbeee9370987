// What each of two operators holds if they divide the installed fleet, beside one that has all of it.
import { readFile, writeFile } from 'node:fs/promises';
import pMap from 'p-map';
import { pathOf } from '../src/kube/object.ts';
import { waitUntilIdle } from './candidate.ts';
import type { BenchCluster } from './cluster.ts';
import type { Operator, Share } from './operator.ts';
import { residentMiB } from './processes.ts';
import { SITES } from './project.ts';
import type { SplitResult } from './results.ts';

const HALVES = [0, 1];

export async function split(cluster: BenchCluster, operator: Operator): Promise<SplitResult[]> {
  const { client, tracker, project } = cluster;
  const namespaces = [...new Set(tracker.sites.map(({ namespace }) => namespace))];
  if (namespaces.length < 2) throw new Error('a split needs two namespaces. Lower --per-namespace');
  await operator.stop();
  const label = (half: number): object => ({ half: String(half % 2) });
  await pMap(
    tracker.sites,
    (site, index) => client.patch(pathOf(SITES, site), { metadata: { labels: label(index) } }),
    {
      concurrency: operator.concurrency,
    },
  );
  const [watch] = JSON.parse(await readFile(project.watchesFile, 'utf8')) as object[];
  const byLabel = await pMap(HALVES, async (half): Promise<Share> => {
    const watchesFile = `${project.watchesFile}.${half}`;
    await writeFile(watchesFile, JSON.stringify([{ ...watch, selector: { matchLabels: label(half) } }]));
    return { watchesFile };
  });
  const byNamespace = HALVES.map((half) => ({ namespaces: namespaces.filter((_, index) => index % 2 === half) }));

  const measure = (shares: Share[]): Promise<number[]> =>
    pMap(shares, async (share) => {
      const one = operator.withShare(share);
      try {
        await one.start();
        await one.untilQueued();
        await waitUntilIdle(cluster, one);
        return residentMiB(one.pids()[0] ?? 0);
      } finally {
        await one.stop();
      }
    });
  const results = [
    { by: 'nothing', residentMiB: await measure([{}]) },
    { by: 'namespace', residentMiB: await measure(byNamespace) },
  ];
  // The first start labels the objects, which is not what an operator holds from then on.
  await measure(byLabel);
  return [...results, { by: 'label', residentMiB: await measure(byLabel) }];
}
