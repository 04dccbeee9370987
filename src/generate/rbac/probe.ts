import path from 'node:path';
import { Readable } from 'node:stream';
import { writeArchive } from '../../charts/archive.ts';
import type { ChartFile } from '../../charts/chart-file.ts';
import { isJsonObject, leavesOf, type JsonObject, type JsonPath } from '../../formats/json.ts';
import { HelmError } from '../../helm/binary.ts';
import type { KubeObject } from '../../kube/object.ts';
import { chartsIn, subchartFiles, templatesOf, type ChartContents } from '../contents.ts';
import { render } from '../render.ts';
import type { LoadedChart, Workbench } from '../workbench.ts';

/** A name that no chart has of its own, so that what derives from the release's name can be told. */
export const PROBE_RELEASE = 'zzprobe';
const MOST_SWITCH_TRIES = 12;

/**
 * The objects that a chart renders with each given set of values, and with as many of its switches on as it bears.
 * A set that it refuses yields nothing.
 */
export async function probeChart(
  bench: Workbench,
  chart: LoadedChart,
  valueSets: JsonObject[],
): Promise<KubeObject[][]> {
  const archive = path.join(await bench.scratchFolder(), 'chart.tgz');
  await writeArchive(Readable.from(await withoutChecks(chart.rawFiles)), archive);
  const apiVersions = askedApiVersions(chart);
  const renders: KubeObject[][] = [];
  const attempt = async (values: JsonObject): Promise<boolean> => {
    try {
      renders.push(await render(bench.helm, { archive, release: PROBE_RELEASE, values, apiVersions }));
      return true;
    } catch (error) {
      if (error instanceof HelmError) return false;
      throw error;
    }
  };

  let base: JsonObject | undefined;
  for (const values of valueSets) if (await attempt(values)) base ??= values;
  // Switches can exclude each other or need further values, so a batch that fails is halved.
  const batches = [switchesOf(chart)].filter((batch) => batch.length > 0);
  for (let tries = 0; base && tries < MOST_SWITCH_TRIES; tries++) {
    const batch = batches.shift();
    if (!batch) break;
    if ((await attempt(switchedOn(base, batch))) || batch.length === 1) continue;
    batches.push(batch.slice(0, batch.length / 2), batch.slice(batch.length / 2));
  }
  return renders;
}

/** Schemas and `kubeVersion` would refuse some probes, and a schema can make helm fetch a URL. */
async function withoutChecks(files: ChartFile[]): Promise<ChartFile[]> {
  const own = files
    .filter(({ name }) => name !== 'values.schema.json' && !name.startsWith('charts/'))
    .map(({ name, data }) => ({
      name,
      data: name === 'Chart.yaml' ? Buffer.from(data.toString().replace(/^kubeVersion:.*$/m, '')) : data,
    }));
  const subcharts = await Promise.all((await subchartFiles(files)).map(withoutChecks));
  const nested = subcharts.flatMap((each, index) =>
    each.map((file) => ({ ...file, name: `charts/${index}/${file.name}` })),
  );
  return [...own, ...nested];
}

/** The optional APIs that templates ask the cluster about. */
function askedApiVersions(chart: ChartContents): string[] {
  const questions = chartsIn(chart)
    .flatMap(templatesOf)
    .flatMap((template) => [...template.matchAll(/APIVersions\.Has +"([\w-]+\.[\w./-]+)"/g)]);
  return [...new Set(questions.map(([, api = '']) => api))].filter((api) => !/^[\w.]+\.k8s\.io\/v\d+[ab]/.test(api));
}

function switchesOf({ values, subcharts }: ChartContents): JsonPath[] {
  const own = [...leavesOf(values)].filter(([steps, leaf]) => leaf === false && steps.every(isKey));
  return [
    ...own.map(([steps]) => steps),
    ...subcharts.flatMap(({ key, chart }) => switchesOf(chart).map((steps) => [key, ...steps])),
  ];
}

function isKey(step: string | number): boolean {
  return typeof step === 'string';
}

function switchedOn(values: JsonObject, switches: JsonPath[]): JsonObject {
  const set = (map: JsonObject, [key = '', ...rest]: JsonPath): JsonObject => {
    const child = map[key];
    return { ...map, [key]: rest.length === 0 || set(isJsonObject(child) ? child : {}, rest) };
  };
  return switches.reduce(set, values);
}
