import type { JsonObject } from '../../formats/json.ts';
import { chartsIn } from '../contents.ts';
import { objectsIn } from '../render.ts';
import type { LoadedChart, Workbench } from '../workbench.ts';
import { joinFootprints, type Footprint } from './footprint.ts';
import { probeChart } from './probe.ts';
import { pluralsIn, readObjects } from './read-objects.ts';
import { scanTemplates } from './scan-templates.ts';

export interface Discovery extends Footprint {
  /** Whether the chart or a subchart has files under `crds/`. */
  shipsCrds: boolean;
  /** False when the chart refused every set of values, so that only its text was read. */
  rendered: boolean;
}

/** Joins what the templates' text shows of all cases with what rendering computes for some. */
export async function discoverFootprint(
  bench: Workbench,
  chart: LoadedChart,
  valueSets: JsonObject[],
): Promise<Discovery> {
  const scanned = scanTemplates(chart);
  const literalNames = new Set(scanned.grants.flatMap(({ resourceNames = [] }) => resourceNames));
  const renders = await probeChart(bench, chart, valueSets);
  const crdFiles = chartsIn(chart).flatMap(({ files }) =>
    [...files].filter(([name]) => /^crds\/.*\.(ya?ml|json)$/.test(name)),
  );
  const footprint = joinFootprints([
    scanned,
    ...renders.map((objects) => readObjects(objects, literalNames)),
    { plurals: pluralsIn(crdFiles.flatMap(([, text]) => objectsIn(text))) },
  ]);
  const unplaced = [...new Set(footprint.unplaced)].filter(
    (kind) => !footprint.makes.some((made) => made.kind === kind),
  );
  return { ...footprint, unplaced, shipsCrds: crdFiles.length > 0, rendered: renders.length > 0 };
}
