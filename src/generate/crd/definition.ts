// This folder generates the CRD for a watch. The chart's values.schema.json, values.yaml and templates are first turned
// into `Constraints`, and those into the structural schema that the API server requires for the spec.

import type { ChartContents } from '../../charts/contents.ts';
import { merge } from '../../values/layers.ts';
import type { Watch } from '../../watches/watch.ts';
import { pluralOf } from '../names.ts';
import { findBreakingChanges } from './breaking-changes.ts';
import { printerColumnsOf } from './columns.ts';
import { changeRulesOf, exposedSpecSchema, renameRulesOf, STATUS_READ_BY_RULES, withRules } from './exposed.ts';
import { keepingStoredFields } from './stored-fields.ts';
import { goJsonSize, toStructuralSchema, type StructuralSchema, type ValidationRule } from './structural.ts';
import { constraintsOfValues } from './chart-constraints.ts';

/**
 * The size limit for the schemas of the spec, over all versions. `kubectl apply` stores a copy of the CRD in an
 * annotation, and annotations are limited to 256 KiB. The difference is left for the rest of the CRD.
 */
const MAX_SPEC_BYTES = 245_000;

/** The API server refuses a longer `deprecationWarning`. */
const MAX_WARNING_LENGTH = 256;

/** The fields of a CustomResourceDefinition that the generators read. */
export interface Crd {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec: {
    group: string;
    names: { kind: string; plural: string; listKind?: string; singular?: string };
    scope: string;
    versions: { name: string; deprecated?: boolean; schema?: { openAPIV3Schema?: StructuralSchema } }[];
  };
}

export interface BuiltCrd {
  crd: Crd;
  /** Whether descriptions or deeply nested keys were left out to stay within the size limit. */
  reduced: boolean;
  /** A message for each way in which the new CRD rejects resources that the previous CRD accepted. */
  breakingChanges: string[];
  /** The places at which the CRD accepts more than `expose` offers, because stored resources may have fields there. */
  keptFields: string[];
}

/**
 * Builds the CRD of a watch from its chart. The names and versions of the previous CRD are kept, because clusters may
 * already store resources under them. Without `prune`, so is room for the fields that they may have stored.
 */
export function buildCrd(
  watch: Watch,
  chart: ChartContents,
  previous?: Crd,
  { prune, dropVersion }: { prune?: boolean; dropVersion?: string } = {},
): BuiltCrd {
  const { group, kind } = watch;
  const names = previous?.spec.names ?? {
    kind,
    listKind: `${kind}List`,
    plural: pluralOf(kind),
    singular: kind.toLowerCase(),
  };
  const keptVersions = (previous?.spec.versions ?? []).filter(({ name }) => name !== dropVersion);
  const versionNames = [...new Set([...keptVersions.map(({ name }) => name), watch.version])];
  const previousSpecs = (previous?.spec.versions ?? []).map(
    (version): StructuralSchema => version.schema?.openAPIV3Schema?.properties?.spec ?? { type: 'object' },
  );
  const maxBytes = Math.floor(MAX_SPEC_BYTES / versionNames.length);
  const {
    schema,
    reduced = false,
    keptFields = [],
    rules = [],
  } = watch.expose ? specOfFields(watch, chart, prune ? [] : previousSpecs) : specOfValues(watch, chart, maxBytes);
  const bytes = watch.expose ? goJsonSize([schema, rules]) : 0;
  if (bytes > maxBytes) {
    throw new Error(
      `the schema of the fields that ${kind} exposes has ${bytes} bytes, and its CRD has room for ${maxBytes}. Shorten descriptions and lists of choices, or expose less`,
    );
  }
  const scope = watch.releaseNamespace ? 'Cluster' : 'Namespaced';
  const versions = versionNames.map((name, index) => ({
    name,
    served: true,
    storage: name === watch.version,
    // A new version is added at the end, so those before the watch's are the earlier ones.
    ...(index < versionNames.indexOf(watch.version) && {
      deprecated: true,
      deprecationWarning: `${group}/${name} ${kind} is deprecated; use ${group}/${watch.version}`.slice(
        0,
        MAX_WARNING_LENGTH,
      ),
    }),
    subresources: { status: {} },
    additionalPrinterColumns: printerColumnsOf(watch),
    schema: { openAPIV3Schema: resourceSchema(chart, schema, rules) },
  }));
  const breakingChanges = previousSpecs.flatMap((spec) => [...findBreakingChanges(spec, schema)]);
  if (previous && previous.spec.scope !== scope)
    breakingChanges.unshift(`the scope is now ${scope}, which needs a new CRD`);
  return {
    crd: {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${names.plural}.${group}` },
      spec: { group, names, scope, versions },
    },
    reduced,
    breakingChanges: [...new Set(breakingChanges)],
    keptFields: [...new Set(keptFields)],
  };
}

type BuiltSpec = { schema: StructuralSchema; rules?: ValidationRule[] } & Partial<
  Pick<BuiltCrd, 'reduced' | 'keptFields'>
>;

function specOfValues(watch: Watch, chart: ChartContents, maxBytes: number): BuiltSpec {
  const description = `Values for the ${chart.metadata.name} chart. Each one left out keeps the chart's default.`;
  return toStructuralSchema({ ...constraintsOfValues(chart, watch.secretRefs), description }, maxBytes);
}

function specOfFields(watch: Watch, chart: ChartContents, previousSpecs: StructuralSchema[]): BuiltSpec {
  const { expose = {}, secretRefs, defaultValues, kind, substituteNames } = watch;
  const keptFields: string[] = [];
  const closed = { ...exposedSpecSchema(expose, secretRefs), description: `The settings of this ${kind}.` };
  const schema = previousSpecs.reduce<StructuralSchema>(
    (next, previous) => keepingStoredFields(previous, next, keptFields),
    closed,
  );
  const defaults = merge(chart.values, defaultValues);
  const rules = [
    ...changeRulesOf(expose, { spec: schema, defaults, substituteNames }),
    ...renameRulesOf(expose, schema),
  ];
  return { schema, keptFields, rules };
}

function resourceSchema(
  { metadata }: ChartContents,
  spec: StructuralSchema,
  rules: ValidationRule[],
): StructuralSchema {
  // A required field that has earlier names is an `anyOf` of those names.
  const hasRequiredField = spec.required !== undefined || spec.allOf?.some(({ anyOf }) => anyOf);
  return {
    description: `A Helm release of the ${metadata.name} chart.`,
    type: 'object',
    required: hasRequiredField ? ['spec'] : undefined,
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec,
      status: {
        description: "The release's conditions, history, inventory and outputs.",
        type: 'object',
        'x-kubernetes-preserve-unknown-fields': true,
        properties: rules.length > 0 ? STATUS_READ_BY_RULES : undefined,
      },
    },
    ...withRules(rules),
  };
}
