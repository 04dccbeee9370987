// The defaults are the limit that Operator SDK scaffolds. The variables are for measuring other sizes.
import { expect, test } from 'vitest';
import { amountOf } from '../../src/formats/quantity.ts';
import { eventually, settings } from './support/cluster.ts';
import { Namespace } from './support/namespace.ts';
import { Operator } from './support/operator.ts';
import { Project } from './support/project.ts';

const {
  NODE_TEST_MEMORY: memory = '128Mi',
  NODE_TEST_RELEASES: count = '50',
  NODE_TEST_UPGRADES: upgrades = '5',
} = process.env;

test(`the operator installs ${count} releases, and upgrades ${upgrades} of them, within ${memory}`, async ({
  annotate,
}) => {
  const operator = await Operator.deploy(await Project.sample(), { memory, replicas: 0 });
  const namespace = await Namespace.create();
  await evictProgramsFromPageCache(namespace);
  await operator.apply({ replicas: 1 });
  const pod = await operator.leader();

  for (const [revision, length] of [
    [1, Number(count)],
    [2, Number(upgrades)],
  ] as const) {
    // The sites have no pods, which would only take the node's CPU time.
    const sites = Array.from({ length }, (_, index) => ({
      apiVersion: 'demo.chartwright.io/v1alpha1',
      kind: 'Wordpress',
      metadata: { name: `site-${index}` },
      spec: { replicaCount: 0, podAnnotations: { revision: String(revision) } },
    }));
    await namespace.apply(...sites);
    for (const { metadata } of sites) await namespace.ready(`wordpress/${metadata.name}`, revision);
  }

  expect(await operator.restarts()).toEqual([0]);
  const files = ['memory.max', 'memory.peak', 'memory.events', 'memory.stat'];
  const cgroup = await operator.namespace.exec(pod, ['tail', '-n99', ...files.map((file) => `/sys/fs/cgroup/${file}`)]);
  await annotate(cgroup);
  const [, limit] = /memory\.max <==\n(\d+)/.exec(cgroup) ?? [];
  expect(amountOf(limit)).toBe(amountOf(memory));
  expect(cgroup).toMatch(/^oom_kill 0$/m);
});

/**
 * The kernel counts a cached page of a file against the container that first read it. Without this step, the pages of
 * node and helm would count against an earlier container, and the limit would be easier to meet than on a new node.
 */
async function evictProgramsFromPageCache(namespace: Namespace): Promise<void> {
  const script = 'sync; for name in node helm; do dd if="$(command -v $name)" iflag=nocache count=0; done';
  const run = ['run', 'evict', `--image=${settings.images.helm4}`, '--restart=Never', '--command', '--', 'sh', '-ec'];
  await namespace.kubectl([...run, script]);
  await eventually(async () =>
    expect(await namespace.get('pod/evict')).toMatchObject({ status: { phase: 'Succeeded' } }),
  );
}
