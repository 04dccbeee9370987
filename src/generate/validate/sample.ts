import { messageOf } from '../../formats/errors.ts';
import { fromPointer, toDottedPath, valueAt, type JsonObject, type JsonPath } from '../../formats/json.ts';
import { releaseNameOf } from '../../helm/release-name.ts';
import type { StructuralSchema } from '../crd/structural.ts';
import type { Manifest } from '../project/manifests.ts';
import type { Api } from '../project/project.ts';
import { REFERENCE_STAND_IN, render } from '../render.ts';
import type { Workbench } from '../workbench.ts';
import { refusals } from './refusals.ts';

export interface SampleContext extends Api {
  versions: string[];
  schema: StructuralSchema;
  valuesFor: (spec: unknown) => JsonObject;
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
    const placed = schemaFaults(messageOf(error), context)
      ?.filter(([path]) => valueAt(values, path.slice(1)) !== REFERENCE_STAND_IN)
      .map(([path, cause]) => at(path, `${toDottedPath(path)}: ${cause}`));
    return placed ?? [at(['spec'], messageOf(error).replace(/\s*\n\s*/g, ' '))];
  }
}

/** Helm lists a schema's complaints under each chart's name: by JSON pointer in newer versions, by dotted path in older. */
function schemaFaults(message: string, { chart }: Api): [JsonPath, string][] | undefined {
  if (!message.startsWith("values don't meet the specifications")) return undefined;
  const faults: [JsonPath, string][] = [];
  let prefix: string[] = [];
  for (const line of message.split('\n')) {
    const heading = /^(\S+):$/.exec(line)?.[1];
    if (heading) prefix = heading === chart.metadata.name ? [] : [heading];
    const [, pointer, dotted, cause] = /^ *- (?:at '(.*?)'|(\S+)): (.*)/.exec(line) ?? [];
    if (!cause) continue;
    const steps = pointer === undefined ? (dotted?.replace('(root)', '').split('.') ?? []) : fromPointer(pointer);
    const extra = /^additional propert\w+ '?([^' ]+)/i.exec(cause)?.slice(1) ?? [];
    faults.push([['spec', ...prefix, ...steps.filter(Boolean), ...extra], cause]);
  }
  return faults.length > 0 ? faults : undefined;
}
