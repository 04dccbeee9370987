import path from 'node:path';
import { parse } from 'lossless-json';
import { messageOf } from '../../formats/errors.ts';
import { valueAt } from '../../formats/json.ts';
import { groupOf } from '../../kube/object.ts';
import { loadWatches } from '../../watches/load.ts';
import { watchId, type Watch } from '../../watches/watch.ts';
import { toStructuralSchema } from '../crd/structural.ts';
import { shapeOfValues } from '../crd/values-shape.ts';
import { defines } from '../derive.ts';
import type { Report } from '../generate.ts';
import { readText } from '../project/files.ts';
import { isOfKind, readManifests, type Manifest } from '../project/manifests.ts';
import { watchesFileIn } from '../project/project.ts';
import { valuesMaker } from '../render.ts';
import type { Workbench } from '../workbench.ts';
import { checkSample } from './sample.ts';

/** Checks watches.yaml, its charts and the samples, and reports every fault that it can reach. */
export async function validate(
  bench: Workbench,
  { folder, kubeVersion }: { folder: string; kubeVersion?: string },
): Promise<Report> {
  const file = watchesFileIn(folder);
  const faults: string[] = [];
  const { watches, warnings } = await loadWatches(file, { strict: true }).catch((error: unknown) => {
    faults.push(...messageOf(error).split('\n'));
    // An unknown key does not keep the charts and samples from being checked.
    return loadWatches(file).then(
      (loaded) => ({ watches: loaded.watches, warnings: [] }),
      () => ({ watches: undefined, warnings: [] }),
    );
  });
  const [samples, crds] = [await readManifests(folder, 'config/samples'), await readManifests(folder, 'config/crd')];
  faults.push(...samples.faults, ...crds.faults);
  if (!watches) return { lines: [], warnings, faults };

  for (const watch of watches) {
    try {
      const chart = await bench.load(watch);
      const context = {
        watch,
        chart,
        kubeVersion,
        chartFolder: watch.source.type === 'folder' ? path.relative(folder, watch.source.path) : chart.metadata.name,
        versions: versionsOf(watch, crds.manifests),
        schema: toStructuralSchema(shapeOfValues(chart, watch.secretRefs), LARGEST_SCHEMA_BYTES).schema,
        valuesFor: await valuesMaker(watch, { helm: bench.helm, environment: bench.options.environment }),
      };
      for (const sample of samples.manifests.filter((manifest) => isOfKind(manifest, watch))) {
        faults.push(...(await checkSample(bench, sample, context)));
      }
    } catch (error) {
      faults.push(await placeChartFault(messageOf(error), watch, folder));
    }
  }
  faults.push(...samples.manifests.flatMap((sample) => unwatched(sample, watches)));
  const summary = `Valid: watches.yaml, ${counted(watches.length, 'chart')} and ${counted(samples.manifests.length, 'sample')}`;
  return { lines: faults.length === 0 ? [summary] : [], warnings, faults: [...new Set(faults)] };
}

const LARGEST_SCHEMA_BYTES = 5_000_000;

function versionsOf(watch: Watch, crds: Manifest[]): string[] {
  const listed = valueAt(crds.find((crd) => defines(crd, { watch }))?.object, ['spec', 'versions']);
  const names = Array.isArray(listed) ? listed.map((version) => valueAt(version, ['name'])) : [];
  return [...new Set([watch.version, ...names.filter((name) => typeof name === 'string')])];
}

/** Samples may hold other things, such as a Secret. A near miss of a watched kind is a slip. */
function unwatched(sample: Manifest, watches: Watch[]): string[] {
  const { apiVersion, kind } = sample.object;
  const group = groupOf(apiVersion);
  const near = watches.filter((watch) => watch.group === group || (watch.kind === kind && group.includes('.')));
  if (near.length === 0 || near.some((watch) => isOfKind(sample, watch))) return [];
  const cause = `${watchId({ group, kind })} is not watched; watches.yaml has ${near.map(watchId).join(', ')}`;
  return [`${sample.file}:${sample.lineOf(['kind'])}: ${cause}`];
}

/** At the file and line inside the chart where the message names them, and else at the watch. */
async function placeChartFault(message: string, { source, kind }: Watch, folder: string): Promise<string> {
  const cause = message.replace(/^cannot use the chart at .*?: /, '').replace(/\s*\n\s*/g, ' ');
  const [, template, templateLine] = /\([^/()]+\/([^():]+):(\d+)/.exec(cause) ?? [];
  const name = template ?? /\b(Chart\.yaml|values\.yaml|values\.schema\.json)\b/.exec(cause)?.[1];
  if (source.type === 'folder' && name) {
    const text = (await readText(source.path, name)) ?? '';
    const line = templateLine ?? /\bline (\d+)/.exec(cause)?.[1] ?? (name.endsWith('.json') ? jsonFaultLine(text) : 1);
    return `${path.relative(folder, path.join(source.path, name))}:${line}: ${cause}`;
  }
  const lines = ((await readText(folder, 'watches.yaml')) ?? '').split('\n');
  const index = lines.findIndex((line) => new RegExp(`kind["']?: *["']?${kind}\\b`, 'i').test(line));
  return `watches.yaml:${Math.max(index, 0) + 1}: ${kind}: ${cause}`;
}

/** Unlike `JSON.parse`, this parser gives the position of every fault. */
function jsonFaultLine(text: string): number {
  try {
    parse(text);
    return 1;
  } catch (error) {
    const position = /at position (\d+)/.exec(messageOf(error))?.[1];
    return text.slice(0, Number(position ?? 0)).split('\n').length;
  }
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
