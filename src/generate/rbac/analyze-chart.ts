import { chartsIn } from '../../charts/contents.ts';
import type { JsonObject } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { objectsIn, splitManifest } from '../../objects/manifest.ts';
import type { Api } from '../project/project.ts';
import { withoutCrdSchemas } from '../render.ts';
import type { ChartLoader } from '../chart-loader.ts';
import { renderStepOffline, stepTemplatesOf } from '../step-templates.ts';
import { mergeRbacNeeds, type RbacNeeds } from './needs.ts';
import { PLACEHOLDER_RELEASE_NAME, renderVariants } from './render-variants.ts';
import { pluralsIn, scanObjects } from './scan-objects.ts';
import { scanTemplates } from './scan-templates.ts';

/** The RBAC needs of a whole chart, including its subcharts. */
export interface ChartAnalysis extends RbacNeeds {
  /** Whether the chart or a subchart has files under `crds/`. */
  shipsCrds: boolean;
  /**
   * False if the chart failed to render with every set of values, so that the result comes from the template text
   * alone.
   */
  rendered: boolean;
}

/**
 * Finds the RBAC permissions that a watch's chart, tests and steps can need, by combining two methods. Scanning the text of the
 * templates covers every branch, but misses what a template computes. Rendering shows computed results, but only for
 * the values that are tried.
 */
export async function analyzeChart(loader: ChartLoader, api: Api, valueSets: JsonObject[]): Promise<ChartAnalysis> {
  const { watch, chart } = api;
  const steps = await stepTemplatesOf(api);
  const stepFiles = steps.map(
    ({ file, template }) => [`templates/${file}`, template.replaceAll('\r\n', '\n')] as const,
  );
  const scanned = scanTemplates(
    { ...chart, files: new Map([...chart.files, ...stepFiles]) },
    { withTests: watch.test },
  );
  const literalNames = new Set(scanned.roleRules.flatMap(({ resourceNames = [] }) => resourceNames));
  const renders = await renderVariants(loader, api, valueSets);
  const stepRenders: KubeObject[][] = [];
  for (const step of steps) {
    const request = { chart, release: PLACEHOLDER_RELEASE_NAME, values: valueSets.at(-1) ?? {} };
    // `validate` reports a step that does not render. Its text has been scanned in any case.
    stepRenders.push(await renderStepOffline(loader, step, request).catch(() => []));
  }
  const crdFiles = chartsIn(chart).flatMap(({ files }) =>
    [...files].filter(([name]) => /^crds\/.*\.(ya?ml|json)$/.test(name)),
  );
  const needs = mergeRbacNeeds([
    scanned,
    ...[...renders, ...stepRenders].map((objects) => scanObjects(objects, literalNames)),
    { plurals: pluralsIn(crdFiles.flatMap(([, text]) => splitManifest(withoutCrdSchemas(text))).flatMap(crdsIn)) },
  ]);
  // The scan may have missed the API group of a kind that rendering then found.
  const unresolvedKinds = [...new Set(needs.unresolvedKinds)].filter(
    (kind) => !needs.createdKinds.some((made) => made.kind === kind),
  );
  return { ...needs, unresolvedKinds, shipsCrds: crdFiles.length > 0, rendered: renders.length > 0 };
}

/** An invalid document may belong to a subchart that is never enabled. */
function crdsIn(document: string): KubeObject[] {
  try {
    return objectsIn(document);
  } catch {
    return [];
  }
}
