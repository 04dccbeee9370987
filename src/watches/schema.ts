import * as z from 'zod/mini';
import * as field from './fields.ts';
import { DELETION_POLICIES } from '../api/annotations.ts';
import { exposeSchema } from './expose.ts';
import { isPointer } from './field-path.ts';
import { optional, withDefault } from './fields.ts';
import { functionsSchema } from './functions.ts';
import { healthSchema } from './health-rules.ts';
import { operationsSchema } from './operations.ts';
import { columnsSchema, outputsSchema } from './outputs.ts';
import { patchesSchema } from './patches.ts';
import { upgradesSchema } from './upgrades.ts';
import { GENERATED_LENGTHS, PLAIN_PASSWORD } from './watch.ts';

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

const EXPECTED_LENGTH = `a whole number from ${GENERATED_LENGTHS.min} to ${GENERATED_LENGTHS.max}`;

const generatedValue = z.strictObject({
  path: field.keyPath.check(z.describe('The dotted path of the value.')),
  length: withDefault(
    z
      .int(EXPECTED_LENGTH)
      .check(z.gte(GENERATED_LENGTHS.min, EXPECTED_LENGTH), z.lte(GENERATED_LENGTHS.max, EXPECTED_LENGTH)),
    PLAIN_PASSWORD.length,
    'How many characters to draw. With base64, that is before they are encoded.',
  ),
  encoding: withDefault(
    field.oneOf('alphanumeric', 'hex', 'base64'),
    PLAIN_PASSWORD.encoding,
    'Letters and digits, hexadecimal digits, or letters and digits encoded as base64.',
  ),
});

export const verifySchema = z.strictObject(
  {
    provider: field
      .oneOf('helm', 'cosign')
      .check(z.describe("helm for Helm's provenance files, or cosign for cosign signatures in a registry.")),
    secret: field.objectName.check(z.describe("A Secret in the operator's namespace with the trusted public keys.")),
  },
  'a map with provider and secret',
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

const window = z.strictObject(
  {
    schedule: field.cronExpression.check(z.describe('When the window opens, as in a CronJob.')),
    duration: field.duration(1000, 'a duration of 1s or more').check(z.describe('How long it stays open.')),
    timeZone: withDefault(field.timeZone, 'UTC', 'The time zone of the schedule.'),
  },
  'a map with schedule and duration',
);

const wave = z.strictObject(
  {
    ...field.labelSelector.shape,
    upTo: optional(field.exactVersion, 'The highest chart version that this wave and the later ones get.'),
  },
  'a label selector: a map with matchLabels or matchExpressions',
);

const rollout = z.strictObject(
  {
    maxConcurrent: withDefault(
      z.union([field.wholeNumber(1), field.matching(/^([1-9]\d?|100)%$/, COUNT_OR_PERCENT)], COUNT_OR_PERCENT),
      1,
      'How many releases change at a time: a count, or a percentage such as 25%.',
    ),
    maxFailures: withDefault(field.wholeNumber(1), 1, 'The rollout halts when this many releases have failed.'),
    waves: withDefault(
      z.array(wave, 'a list of label selectors'),
      [],
      'Label selectors, in the order in which the matching resources are upgraded.',
    ),
    soak: withDefault(
      field.duration(0, 'a duration'),
      '30s',
      'How long the first releases of each wave must stay healthy before more get the change.',
    ),
    window: optional(window, 'The maintenance window, outside which no upgrade of a rollout starts.'),
  },
  'a map with maxConcurrent, maxFailures, waves, soak or window',
);

const EXPECTED_MAX_HISTORY = '2 or more, since a rollback needs two revisions, or 0 for no limit';

/**
 * The schema of one entry of watches.yaml. It validates the file when it is loaded, watches.schema.json is generated
 * from it, and a test compares the tables in docs/watches.md with it.
 */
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
      'How often a repository or registry is checked for new chart versions.',
    ),
    chartCredentials: optional(field.objectName, "A Secret in the operator's namespace with credentials or a CA."),
    verify: optional(verifySchema, 'Use only the chart versions that a trusted key has signed.'),
    defaultValues: withDefault(field.chartValues, {}, "Chart values that the resource's spec can override."),
    fixedValues: withDefault(field.chartValues, {}, "Chart values that override the resource's spec."),
    overrideValues: withDefault(
      z.record(z.string(), field.sdkText, 'a map of value paths to text'),
      {},
      'String values by dotted path, which override all other values. They may use $VARIABLES and Go templates.',
    ),
    substituteNames: withDefault(
      field.flag,
      false,
      'Fill in {name}, {namespace} and {release} in defaultValues, fixedValues, and the defaults and presets of expose.',
    ),
    expose: optional(exposeSchema, "The fields of a spec. Without it, a spec holds the chart's values."),
    secretRefs: withDefault(
      z.array(field.fieldPath, 'a list of value paths'),
      [],
      'The value paths at which a resource may use valueFrom to read a Secret or ConfigMap.',
    ),
    allowValuesFrom: withDefault(
      field.flag,
      false,
      'Allow the chartwright.io/values-from annotation, which reads values from a Secret or ConfigMap.',
    ),
    patches: optional(patchesSchema, 'Changes to the objects that the chart renders.'),
    restartOnChange: withDefault(
      field.flag,
      false,
      'Restart the workloads that use a Secret or ConfigMap of the release when an upgrade changes it.',
    ),
    functions: optional(functionsSchema, 'Programs that compute values or status.'),
    selector: withDefault(field.labelSelector, {}, 'Only resources with these labels are handled.'),
    reconcilePeriod: optional(
      field.duration(0, 'a duration'),
      "Overrides --reconcile-period for this kind. 0 means the flag's value.",
    ),
    watchDependentResources: withDefault(field.flag, true, "React to changes of the release's objects."),
    dryRunOption: optional(z.string('text'), 'Accepted for Operator SDK; it has no effect.'),
    releaseName: withDefault(
      field.releaseName,
      '{name}',
      "The name of a new release; {name} stands for the resource's name.",
    ),
    releaseNamespace: optional(field.dnsLabel, 'The namespace for the releases of a cluster-scoped kind.'),
    serviceAccountName: optional(field.objectName, "Impersonate this ServiceAccount in the release's namespace."),
    allowNamespaces: withDefault(
      z.union([z.literal('*'), z.array(field.namespaceOrAll)], "a list of namespaces, or '*'"),
      [],
      "Further namespaces that the release of a namespaced resource may use. '*' allows all, and cluster-scoped objects in a spec.",
    ),
    timeout: withDefault(
      field.duration(1, 'a duration above zero'),
      '5m',
      'How long to wait for a hook to finish, and for workloads to become healthy.',
    ),
    retries: optional(
      field.wholeNumber(0),
      'How many times to retry an install or upgrade that failed after it changed the cluster. By default 3, but 0 for a change that is invalid or was rolled back as unhealthy.',
    ),
    rollbackOnFailure: withDefault(field.flag, true, 'Roll a failed upgrade back to the last good revision.'),
    rollbackOnUnhealthy: optional(
      field.flag,
      'Count an upgrade that is not healthy within the timeout as failed. On by default with a rollout or with test.',
    ),
    maxHistory: withDefault(
      z.int(EXPECTED_MAX_HISTORY).check(z.refine((count) => count === 0 || count > 1, EXPECTED_MAX_HISTORY)),
      10,
      'How many revisions of a release to keep, or 0 for all.',
    ),
    dataProtection: withDefault(
      field.oneOf('keep', 'hold', 'off'),
      'hold',
      'With keep, no upgrade or rollback deletes an object that holds data. With hold, such a change also waits for approval.',
    ),
    protectedKinds: withDefault(
      z.array(field.qualifiedKind, 'a list of kinds'),
      [],
      'Kinds that hold data, besides volume claims, volumes, namespaces and CRDs.',
    ),
    deletionPolicy: withDefault(
      field.oneOf(...DELETION_POLICIES),
      'delete',
      'What deleting a resource does: uninstall the release, uninstall it but keep its data, or leave it running.',
    ),
    generatedValues: withDefault(
      z.array(
        z.union([field.keyPath, generatedValue], 'a path of keys, or a map with path, length and encoding'),
        'a list of value paths',
      ),
      [],
      'The value paths at which the operator puts a password that it draws once, unless the resource gives one.',
    ),
    rotatingSecrets: withDefault(
      z.array(field.secretKey, 'a list of keys of Secrets'),
      [],
      "The keys of Secrets that may get a new random value with each upgrade, as KEY or SECRET/KEY. {release} stands for the release's name.",
    ),
    recreate: withDefault(
      z.array(field.qualifiedKind, 'a list of kinds'),
      [],
      'Kinds whose objects are deleted and created again when an immutable field changes.',
    ),
    serverSideApply: withDefault(field.flag, false, 'Use server-side apply. Needs Helm 4.'),
    crds: withDefault(field.oneOf('create', 'update', 'skip'), 'create', "What to do with the chart's crds/ folder."),
    health: optional(healthSchema, "Rules that replace the built-in ones for the health of the release's objects."),
    drift: withDefault(drift, {}, "What to do when someone else changes the release's objects."),
    statusManifest: withDefault(field.flag, false, 'Fill status.deployedRelease.manifest, with Secret data masked.'),
    rollout: optional(
      rollout,
      'Apply a change that affects many releases in stages. Without it, all releases change at once.',
    ),
    upgrades: withDefault(upgradesSchema, [], 'What a release has to do to go past certain versions of the chart.'),
    test: withDefault(field.flag, false, "Run the chart's tests after each install and upgrade."),
    operations: withDefault(operationsSchema, {}, 'Named lists of steps, such as a backup or a restore.'),
    outputs: withDefault(outputsSchema, {}, "Fields of the release's objects to copy to status.outputs."),
    columns: withDefault(columnsSchema, [], 'Further columns of kubectl get, each as spec.FIELD or outputs.NAME.'),
  },
  'a watch: a map with group, version, kind and chart',
);

export type WatchEntry = z.output<typeof watchSchema>;
