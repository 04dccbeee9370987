import { readArchive } from '../charts/archive.ts';
import { ChartLimits, type ChartFile } from '../charts/chart-file.ts';
import { messageOf } from '../formats/errors.ts';
import { parseHelmYaml } from '../formats/helm-yaml.ts';
import { isJsonObject, type Json, type JsonObject } from '../formats/json.ts';
import { textOf } from './project/files.ts';

export interface ChartMetadata {
  name: string;
  description?: string;
  type?: string;
  home?: string;
  keywords?: string[];
  maintainers?: { name?: string; email?: string }[];
  annotations?: Record<string, string>;
  dependencies?: { name: string; alias?: string }[];
}

export interface ChartContents {
  metadata: ChartMetadata;
  /** The chart's own files as text with Unix line ends, by name. */
  files: Map<string, string>;
  values: JsonObject;
  schema?: Json;
  /** `key` is where the parent's values hold the subchart's. One subchart may come under several aliases. */
  subcharts: { key: string; chart: ChartContents }[];
}

export async function filesOfArchive(input: AsyncIterable<Buffer> | Iterable<Buffer>): Promise<ChartFile[]> {
  const files: ChartFile[] = [];
  for await (const file of readArchive(input, new ChartLimits())) files.push(file);
  return files;
}

/** Takes the files of a chart that the library has already checked. */
export async function parseChart(chartFiles: ChartFile[]): Promise<ChartContents> {
  const own = chartFiles.filter(({ name }) => !name.startsWith('charts/'));
  const files = new Map(own.map(({ name, data }) => [name, textOf(data)]));
  const read = <Value>(name: string, parse: (text: string) => Value): Value | undefined => {
    const text = files.get(name);
    try {
      return text ? parse(text) : undefined;
    } catch (cause) {
      throw new Error(`${name}: ${messageOf(cause)}`, { cause });
    }
  };
  const readMap = (name: string): JsonObject => read(name, parseHelmYaml)?.find(isJsonObject) ?? {};
  // Charts of apiVersion v1 list their dependencies in a file of its own.
  const metadata = { ...readMap('Chart.yaml'), ...readMap('requirements.yaml') } as unknown as ChartMetadata;
  const children = await Promise.all((await subchartFiles(chartFiles)).map(parseChart));
  const subcharts = children.flatMap((chart) => {
    const entries = (metadata.dependencies ?? []).filter(({ name }) => name === chart.metadata.name);
    const keys = entries.length > 0 ? entries.map(({ name, alias }) => alias || name) : [chart.metadata.name];
    return keys.map((key) => ({ key, chart }));
  });
  const schema = read('values.schema.json', (text) => JSON.parse(text) as Json);
  return { metadata, files, values: readMap('values.yaml'), schema, subcharts };
}

/** The files of each subchart, whether it is a folder or packed. */
export async function subchartFiles(files: ChartFile[]): Promise<ChartFile[][]> {
  const subcharts = new Map<string, ChartFile[]>();
  for (const { name, data } of files) {
    const [, entry, inner] = /^charts\/([^/_.][^/]*)(?:\/(.+))?$/.exec(name) ?? [];
    if (entry && inner) subcharts.set(entry, [...(subcharts.get(entry) ?? []), { name: inner, data }]);
    else if (entry?.endsWith('.tgz')) subcharts.set(entry, await filesOfArchive([data]));
  }
  return [...subcharts].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, each]) => each);
}

/** The chart and every subchart below it. */
export function chartsIn(chart: ChartContents): ChartContents[] {
  return [...new Set([chart, ...chart.subcharts.flatMap((subchart) => chartsIn(subchart.chart))])];
}

export function templatesOf({ files }: ChartContents): string[] {
  return [...files].flatMap(([name, text]) => (/^templates\/(?!.*NOTES\.txt$)/.test(name) ? [text] : []));
}
