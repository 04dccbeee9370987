import { messageOf } from '../../formats/errors.ts';
import { isJsonObject, toDottedPath, valueAt, type JsonObject, type JsonPath } from '../../formats/json.ts';
import { releaseNameOf } from '../../helm/release-name.ts';
import type { StructuralSchema } from '../crd/structural.ts';
import { lineInValues, type Manifest } from '../project/manifests.ts';
import type { Api } from '../project/project.ts';
import { REFERENCE_STAND_IN, render } from '../render.ts';
import type { Workbench } from '../workbench.ts';
import { complaintsIn, type Complaint } from './complaints.ts';
import { refusals } from './refusals.ts';

export interface SampleContext extends Api {
  versions: string[];
  schema: StructuralSchema;
  valuesFor: (spec: unknown) => JsonObject;
  /** As messages name it. */
  chartFolder: string;
  kubeVersion?: string;
}

const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;
const TOP_KEYS = ['apiVersion', 'kind', 'metadata', 'spec', 'status'];

/** What the API server or the chart would refuse in a CR, as `file:line: cause`. */
export async function checkSample(bench: Workbench, sample: Manifest, context: SampleContext): Promise<string[]> {
  const { object, file } = sample;
  const at = (path: JsonPath, cause: string): string => `${file}:${sample.lineOf(path)}: ${cause}`;
  const { name } = object.metadata;
  const faults = [
    ...(context.versions.includes(object.apiVersion.split('/')[1] ?? '')
      ? []
      : [at(['apiVersion'], `${object.kind} is served as ${context.versions.join(', ')}`)]),
    ...(typeof name === 'string' && OBJECT_NAME.test(name)
      ? []
      : [at(['metadata', 'name'], 'metadata.name must be lower-case letters, digits, "-" and "."')]),
    ...Object.keys(object)
      .filter((key) => !TOP_KEYS.includes(key))
      .map((key) => at([key], `unknown key "${key}"; values go under spec`)),
    ...[...refusals(valueAt(object, ['spec']), context.schema, ['spec'])].map(([path, cause]) =>
      at(path, `${toDottedPath(path)}: ${cause}`),
    ),
  ];
  if (faults.length > 0) return faults;
  let values: JsonObject = {};
  try {
    values = context.valuesFor(object.spec);
    await render(bench.helm, {
      archive: context.chart.archive,
      release: releaseNameOf(name, context.watch.releaseName),
      values,
      kubeVersion: context.kubeVersion,
    });
    return [];
  } catch (error) {
    const placed = complaintsIn(messageOf(error), context.chart.metadata.name)
      ?.filter(({ path }) => valueAt(values, path) !== REFERENCE_STAND_IN)
      .map(
        (complaint) =>
          placeInChart(complaint, values, context) ??
          at(['spec', ...complaint.path], `${toDottedPath(['spec', ...complaint.path])}: ${complaint.cause}`),
      );
    return placed ?? [at(['spec'], messageOf(error).replace(/\s*\n\s*/g, ' '))];
  }
}

/** Undefined unless the fault is the chart's own: in its schema, or in a default that nothing overrides. */
function placeInChart(
  { about, subchart, path, cause }: Complaint,
  values: JsonObject,
  { chart, chartFolder }: SampleContext,
): string | undefined {
  const at = (name: string): string =>
    `${chartFolder}/${name}:${lineInValues(chart.files.get(name) ?? '', path)}: ${toDottedPath(path)}: ${cause}`;
  if (about === 'schema') {
    if (subchart === undefined) return at('values.schema.json');
    return `${chartFolder}/Chart.yaml:1: the values.schema.json of ${subchart}: ${toDottedPath(path.slice(1))}: ${cause}`;
  }
  const fallback = valueAt(chart.values, path);
  // What a map lacks, such as a required key, is for the sample to give.
  const isDefault = valueAt(values, path) === undefined && fallback !== undefined && !isJsonObject(fallback);
  return isDefault ? at('values.yaml') : undefined;
}
