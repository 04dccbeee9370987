import { OBJECT_NAME } from '../../api/references.ts';
import { messageOf } from '../../formats/errors.ts';
import { isJsonObject, toDottedPath, valueAt, type Json, type JsonObject, type JsonPath } from '../../formats/json.ts';
import type { KubeObject } from '../../kube/object.ts';
import { isFieldOf } from '../../objects/outputs.ts';
import { withoutNullFields } from '../../values/exposed-check.ts';
import { replaceReferences } from '../../values/references.ts';
import { findFieldErrors, findSpecErrors, type FieldError, type Schema } from '../../watches/field-errors.ts';
import { describeUnmatchedPatches } from '../../watches/patches.ts';
import type { Names } from '../../watches/placeholders.ts';
import type { Watch } from '../../watches/watch.ts';
import { REPLICA_COUNT_PATTERN } from '../crd/chart-constraints.ts';
import type { StructuralSchema } from '../crd/structural.ts';
import { lineInValues, type Manifest } from '../project/manifests.ts';
import type { Api } from '../project/project.ts';
import { REFERENCE_PLACEHOLDER, render, sampleNamesOf, type ValuesBuilder } from '../render.ts';
import type { ChartLoader } from '../chart-loader.ts';
import { parseSchemaErrors, type SchemaError } from './schema-errors.ts';

interface SampleContext extends Api {
  /** The API versions that the kind's CRD serves. */
  versions: string[];
  /** The CRD's schema for the spec. */
  schema: StructuralSchema;
  /** The kind's CRD, if the user maintains it. */
  ownCrd?: KubeObject;
  /** Turns a spec into the values that the operator would pass to helm. */
  valuesFor: ValuesBuilder;
  /** The chart's location as error messages show it. */
  chartFolder: string;
  kubeVersion?: string;
  warn: (message: string) => void;
}

const TOP_KEYS = ['apiVersion', 'kind', 'metadata', 'spec', 'status'];

/**
 * Checks a sample resource, first as the API server would and then by rendering the chart with it. Returns the errors
 * as `file:line: cause`.
 */
export async function checkSample(loader: ChartLoader, sample: Manifest, context: SampleContext): Promise<string[]> {
  const { object, file } = sample;
  const at = (path: JsonPath, cause: string): string => `${file}:${sample.lineOf(path)}: ${cause}`;
  const { name } = object.metadata;
  const describe = ({ path, message }: FieldError): string => at(path, `${toDottedPath(path)} ${message}`);
  const errors = [
    ...(context.versions.includes(object.apiVersion.split('/')[1] ?? '')
      ? []
      : [at(['apiVersion'], `${object.kind} is served as ${context.versions.join(', ')}`)]),
    ...(typeof name === 'string' && OBJECT_NAME.test(name)
      ? []
      : [at(['metadata', 'name'], 'metadata.name must be lower-case letters, digits, "-" and "."')]),
    ...Object.keys(object)
      .filter((key) => !TOP_KEYS.includes(key))
      .map((key) => at([key], `unknown key "${key}"; values go under spec`)),
    ...crdErrors(object, context).map(describe),
  ];
  if (errors.length > 0) return errors;
  let values: JsonObject = {};
  try {
    const fieldErrors = exposedFieldErrors(object.spec, context.watch);
    if (fieldErrors.length > 0) return fieldErrors.map(describe);
    const names = sampleNamesOf(name, context.watch);
    values = context.valuesFor(object.spec, names);
    const objects = await render(loader.helm, {
      archive: context.chart.archive,
      release: names.release,
      values,
      kubeVersion: context.kubeVersion,
      postRender: context.watch.postRender,
      onUnmatchedPatches(indexes) {
        const message = describeUnmatchedPatches(indexes);
        if (message) context.warn(at([], message));
      },
    });
    for (const message of outputWarnings(context.watch, objects, names)) context.warn(at([], message));
    return [];
  } catch (error) {
    const located = parseSchemaErrors(messageOf(error), context.chart.metadata.name)
      // A value from a Secret or ConfigMap is only a placeholder here, so errors about it mean nothing.
      ?.filter(({ path }) => valueAt(values, path) !== REFERENCE_PLACEHOLDER)
      .map(
        (schemaError) =>
          locateInChart(schemaError, values, context) ??
          at(['spec', ...schemaError.path], `${toDottedPath(['spec', ...schemaError.path])}: ${schemaError.cause}`),
      );
    return located ?? [at(['spec'], messageOf(error).replace(/\s*\n\s*/g, ' '))];
  }
}

/** The operator leaves out an output that matches no object, or several, and says nothing. */
function outputWarnings({ outputs }: Watch, objects: KubeObject[], names: Names): string[] {
  const refs = objects
    .filter(({ metadata }) => !metadata.annotations?.['helm.sh/hook'])
    .map(({ kind, metadata: { name } }) => ({ kind, name }));
  return Object.entries(outputs).flatMap(([key, output]) =>
    ('format' in output ? Object.values(output.from ?? {}) : [output]).flatMap((field) => {
      const namesFor = (name?: string): string[] =>
        refs.filter((ref) => isFieldOf({ ...field, name }, ref, names)).map((ref) => ref.name);
      const found = namesFor().join(', ') || 'none';
      return namesFor(field.name).length === 1
        ? []
        : `outputs.${key} must match one ${field.kind}, and the release ${names.release} has ${found}`;
    }),
  );
}

/** Rules in CEL are not checked. */
function crdErrors(sample: KubeObject, { ownCrd, schema }: SampleContext): FieldError[] {
  const check = (root: Schema): FieldError[] => [...findFieldErrors(asStored(sample as Json, root), root, [], 'crd')];
  if (!ownCrd) {
    // A generated CRD's other rules come from values.schema.json, which helm checks, or from `expose`.
    return check({ properties: { spec: schema } }).flatMap((error) => {
      if (error.message.endsWith(REPLICA_COUNT_PATTERN)) return { ...error, message: 'must be a whole number' };
      return error.isWrongType ? error : [];
    });
  }
  const versions = (valueAt(ownCrd, ['spec', 'versions']) ?? []) as JsonObject[];
  const version = versions.find(({ name }) => name === sample.apiVersion.split('/')[1]);
  const root = valueAt(version, ['schema', 'openAPIV3Schema']) as Schema | undefined;
  const spec = root?.properties?.spec;
  return spec ? check({ ...root, properties: { spec }, additionalProperties: true }) : [];
}

/** The API server drops nulls and fills in defaults before it validates. */
function asStored(value: Json, schema: unknown): Json {
  if (Array.isArray(value)) return value.map((item) => asStored(item, valueAt(schema, ['items'])));
  if (!isJsonObject(value)) return value;
  const properties = (valueAt(schema, ['properties']) ?? {}) as JsonObject;
  const defaults = Object.entries(properties).map(([key, child]) => [key, valueAt(child, ['default'])] as const);
  const entries = [...defaults, ...Object.entries(value)].filter(([, child]) => child !== undefined && child !== null);
  const schemaOf = (key: string): unknown => valueAt(properties, [key]) ?? valueAt(schema, ['additionalProperties']);
  return Object.fromEntries(entries.map(([key, child]) => [key, asStored(child as Json, schemaOf(key))]));
}

function exposedFieldErrors(spec: unknown, { expose, secretRefs }: Watch): FieldError[] {
  if (!expose) return [];
  const given = isJsonObject(spec) ? withoutNullFields(spec) : {};
  const resource = { spec: replaceReferences(given, secretRefs, () => REFERENCE_PLACEHOLDER) };
  const errors = findSpecErrors(resource.spec, expose, ['spec']);
  return [...errors].filter(({ path }) => valueAt(resource, path) !== REFERENCE_PLACEHOLDER);
}

/**
 * If an error is in the chart itself (in its schema, or in a default that the sample does not override), returns it
 * with the chart's file and line. Returns undefined if the error is in the sample.
 */
function locateInChart(
  { about, subchart, path, cause }: SchemaError,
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
  // An error at a map, such as a missing required key, is the sample's to fix, even if the map has a default.
  const isDefault = valueAt(values, path) === undefined && fallback !== undefined && !isJsonObject(fallback);
  return isDefault ? at('values.yaml') : undefined;
}
