// Runs a released build and writes what it stores and offers into a fixture folder. README.md has the command.
import { cpSync, rmSync } from 'node:fs';
import path from 'node:path';
import { test } from 'vitest';
import { stringify } from 'yaml';
import { sharedCluster } from '../support/cluster.ts';
import { projectFolder } from '../support/generated-project.ts';
import { tools } from '../support/tools.ts';
import { formatNamed } from './formats.ts';
import { createInstallation, installCrds } from './installation.ts';
import { commandsAndFlags, eventsIn, metricsIn, statusCommandFields } from './offered.ts';
import { playScenario } from './scenario.ts';
import { readState } from './stored-state.ts';

test('capture a release', async () => {
  const { RELEASED_BUILD, FIXTURE } = process.env;
  if (!RELEASED_BUILD || !FIXTURE) throw new Error('set RELEASED_BUILD and FIXTURE, as README.md in this folder says');
  tools.chartwright = path.resolve(RELEASED_BUILD);
  const format = formatNamed(FIXTURE);
  const write = (name, value) => projectFolder(format.folder).write(name, stringify(value, { lineWidth: 0 }));

  await captureProject(format);
  const cluster = sharedCluster();
  await installCrds(cluster, format);
  const installation = await createInstallation({ cluster, format, namespace: FIXTURE });
  const operator = await playScenario(installation);
  const metrics = metricsIn(await operator.metrics());
  await operator.stop();

  const { resources, runs, records, objects } = await readState(installation);
  write('stored/origin.yaml', { repositoryUrl: installation.repositoryUrl });
  write('stored/resources.yaml', resources.map(withoutBookkeeping));
  write('stored/runs.yaml', runs.map(withoutBookkeeping));
  write('stored/records.yaml', shareCharts(records).map(withoutBookkeeping));
  write('stored/objects.yaml', objects.map(withoutBookkeeping));
  write('offered/commands.yaml', await commandsAndFlags());
  write('offered/metrics.yaml', metrics);
  write('offered/events.yaml', await eventsIn(installation));
  write('offered/status-command.yaml', await statusCommandFields(installation));
});

async function captureProject(format) {
  const project = projectFolder();
  const [first, ...others] = format.watches;
  const api = ['--group', format.name, '--domain', 'example.test', '--version', 'v1'];
  await project.run('init', '--helm-chart', path.join(format.folder, 'chart'), ...api, '--kind', first.kind);
  const [{ group, version, chart }] = project.yaml('watches.yaml');
  // Of a watch's other keys, these two shape the CRDs.
  const watches = others.map(({ kind, expose, operations }) => ({ group, version, kind, chart, expose, operations }));
  project.edit('watches.yaml', (text) => text + stringify(watches));
  await project.run('generate');
  rmSync(path.join(format.folder, 'project'), { recursive: true, force: true });
  cpSync(project.folder, path.join(format.folder, 'project'), { recursive: true });
}

function withoutBookkeeping(object) {
  const { managedFields, resourceVersion, creationTimestamp, ...metadata } = object.metadata;
  return { ...object, metadata };
}

/** Every record holds its chart. Equal charts become one object, which YAML writes once. */
function shareCharts(records) {
  const charts = new Map();
  for (const { release } of records) {
    const key = JSON.stringify(release.chart);
    if (!charts.has(key)) charts.set(key, release.chart);
    release.chart = charts.get(key);
  }
  return records;
}
