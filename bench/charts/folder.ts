import { existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import path from 'node:path';
import { messageOf } from '../../src/formats/errors.ts';
import { parseHelmYaml } from '../../src/formats/helm-yaml.ts';
import { isJsonObject, type JsonObject } from '../../src/formats/json.ts';

/** Lists the charts in a folder whose name matches the pattern, each with its values. */
export async function readCharts(
  folder: string,
  pattern: string,
): Promise<{ name: string; chart: string; values: JsonObject }[]> {
  const only = new RegExp(pattern);
  const names = (await readdir(folder)).filter((name) => only.test(name) && isChart(path.join(folder, name)));
  if (names.length === 0)
    throw new Error(`no folder or .tgz archive in ${folder} is a chart${pattern && ' that matches --only'}`);
  return Promise.all(
    names.sort().map(async (name) => {
      const chart = path.join(folder, name);
      return { name, chart, values: await readValues(`${chart.replace(/\.tgz$/, '')}.yaml`) };
    }),
  );
}

function isChart(file: string): boolean {
  return file.endsWith('.tgz') || existsSync(path.join(file, 'Chart.yaml'));
}

async function readValues(file: string): Promise<JsonObject> {
  if (!existsSync(file)) return {};
  try {
    const values = parseHelmYaml(await readFile(file, 'utf8'))[0] ?? {};
    if (!isJsonObject(values)) throw new Error('the values must be a map');
    return values;
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`, { cause: error });
  }
}
