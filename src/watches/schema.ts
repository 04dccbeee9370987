import * as z from 'zod/mini';
import { isPointer } from './field-path.ts';
import * as field from './fields.ts';

/** A key that may be left out. `fallback` is written as a user would write it. */
function withDefault<Schema extends z.ZodMiniType>(
  schema: Schema,
  fallback: z.input<Schema>,
  description: string,
): z.ZodMiniPrefault<Schema> {
  return z.prefault(schema, fallback).check(z.describe(description));
}

function optional<Schema extends z.ZodMiniType>(schema: Schema, description: string): z.ZodMiniOptional<Schema> {
  return z.optional(schema).check(z.describe(description));
}

const pointer = z.string('a JSON pointer').check(z.refine(isPointer, 'a JSON pointer, such as /spec/replicas'));

const ignoreRule = z.strictObject(
  {
    kind: field.kind.check(z.describe('The kind of the objects.')),
    name: optional(z.string('a name'), 'The name of one object. Without it, every object of the kind.'),
    paths: z
      .array(pointer, 'a list of JSON pointers')
      .check(z.describe('The fields to leave alone, as JSON pointers.')),
  },
  'a map with kind and paths',
);

const drift = z.strictObject(
  {
    mode: withDefault(
      field.oneOf('repair', 'report', 'off'),
      'repair',
      'What to do about a changed or missing object.',
    ),
    ignore: withDefault(z.array(ignoreRule, 'a list of rules'), [], 'Fields that others may change.'),
  },
  'a map with mode or ignore',
);

const COUNT_OR_PERCENT = 'a count of 1 or more, or a percentage from 1% to 100%';

const rollout = z.strictObject(
  {
    maxConcurrent: withDefault(
      z.union([field.wholeNumber(1), field.matching(/^([1-9]\d?|100)%$/, COUNT_OR_PERCENT)], COUNT_OR_PERCENT),
      1,
      'How many releases change at a time: a count, or a percentage such as 25%.',
    ),
    maxFailures: withDefault(field.wholeNumber(1), 1, 'The rollout halts when this many releases have failed.'),
    waves: withDefault(z.array(field.labelSelector, 'a list of label selectors'), [], 'Label selectors, in order.'),
  },
  'a map with maxConcurrent, maxFailures or waves',
);

const output = z
  .strictObject(
    {
      kind: field.kind.check(z.describe('The kind of the object.')),
      name: optional(z.string('a name'), 'Its name, where {release} stands for the name of the release.'),
      path: field.fieldPath.check(z.describe('The field to copy, such as spec.clusterIP.')),
    },
    'a map with kind and path',
  )
  .check(
    z.refine(
      ({ kind, path }) => kind.toLowerCase() !== 'secret' || String(path) === 'metadata,name',
      'no field of a Secret but metadata.name, since anyone who reads the resource sees its outputs',
    ),
  );

const HISTORY = '2 or more, since a rollback needs two revisions, or 0 for no limit';

/** One entry of watches.yaml. Loading, the JSON Schema and the table in the docs all rest on it. */
export const watchSchema = z.strictObject(
  {
    group: withDefault(
      field.matching(/^([a-z0-9]([a-z0-9.-]*[a-z0-9])?)?$/, 'an API group in lower case, such as apps.example.com'),
      '',
      'The API group of the custom resource.',
    ),
    version: field
      .matching(/^[a-z]([a-z0-9-]*[a-z0-9])?$/, 'an API version, such as v1alpha1')
      .check(z.describe('The API version of the custom resource.')),
    kind: field.kind.check(z.describe('The kind of the custom resource.')),
    chart: field
      .matching(/\S/, 'a folder, a .tgz, an oci:// reference, or the name of a chart in the repository')
      .check(z.describe('A folder, a .tgz, an oci:// reference, or the name of a chart in the repository.')),
    repository: optional(field.repositoryUrl, 'The URL of a chart repository.'),
    chartVersion: optional(field.versionRange, 'A version or range. Without it, the newest stable version.'),
    chartPollPeriod: withDefault(
      field.duration(100, 'a duration of 100ms or more'),
      '5m',
      'How often a remote source is asked.',
    ),
    chartCredentials: optional(field.objectName, "A Secret in the operator's namespace with credentials or a CA."),
    defaultValues: withDefault(field.chartValues, {}, "Typed values under the resource's own."),
    fixedValues: withDefault(field.chartValues, {}, "Typed values over the resource's own."),
    overrideValues: withDefault(
      z.record(z.string(), field.sdkText, 'a map of value paths to text'),
      {},
      'Text values over all others, by dotted path, with $VARIABLES and Go templates.',
    ),
    secretRefs: withDefault(
      z.array(field.fieldPath, 'a list of value paths'),
      [],
      'Value paths where valueFrom is resolved.',
    ),
    allowValuesFrom: withDefault(field.flag, false, 'Honour the values-from annotation.'),
    selector: withDefault(field.labelSelector, {}, 'Only resources with these labels are handled.'),
    reconcilePeriod: optional(field.duration(0, 'a duration'), 'Replaces --reconcile-period for this kind, unless 0.'),
    watchDependentResources: withDefault(field.flag, true, "React to changes of the release's objects."),
    dryRunOption: optional(z.string('text'), 'Accepted for Operator SDK; it has no effect.'),
    releaseName: withDefault(
      field.releaseName,
      '{name}',
      "The name of a new release; {name} stands for the resource's.",
    ),
    releaseNamespace: optional(field.dnsLabel, 'Where the releases of a cluster-scoped kind go.'),
    serviceAccountName: optional(field.objectName, "Act as this account of the release's namespace."),
    timeout: withDefault(
      field.duration(1, 'a duration above zero'),
      '5m',
      'For a hook, and for workloads to become healthy.',
    ),
    retries: withDefault(field.wholeNumber(0), 3, 'Further tries of an attempt that changed the cluster and failed.'),
    rollbackOnFailure: withDefault(field.flag, true, 'Roll a failed upgrade back to the last good revision.'),
    rollbackOnUnhealthy: optional(
      field.flag,
      'Count an upgrade that is not healthy within the timeout as failed. On by default with a rollout.',
    ),
    maxHistory: withDefault(
      z.int(HISTORY).check(z.refine((count) => count === 0 || count > 1, HISTORY)),
      10,
      'Revisions kept, or 0 for all.',
    ),
    serverSideApply: withDefault(field.flag, false, 'Use server-side apply. Needs Helm 4.'),
    crds: withDefault(field.oneOf('create', 'update', 'skip'), 'create', "What to do with the chart's crds/ folder."),
    drift: withDefault(drift, {}, 'How changes by others are handled.'),
    statusManifest: withDefault(field.flag, false, 'Fill status.deployedRelease.manifest, with Secret data masked.'),
    rollout: optional(rollout, 'Stage a change that reaches many resources. Without it, all change at once.'),
    outputs: withDefault(
      z.record(z.string(), output, 'a map of names to outputs'),
      {},
      "Fields of the release's objects to copy to status.outputs.",
    ),
  },
  'a watch: a map with group, version, kind and chart',
);

export type WatchEntry = z.output<typeof watchSchema>;
