import type { Watch } from '../../watches/watch.ts';
import type { ChartContents } from '../contents.ts';
import { pluralOf } from '../names.ts';
import { narrowings } from './narrowing.ts';
import { toStructuralSchema, type StructuralSchema } from './structural.ts';
import { shapeOfValues } from './values-shape.ts';

/** `kubectl apply` keeps a copy of an object in its annotations, which hold 256 KiB. The rest is for all but the spec. */
const MAX_SPEC_BYTES = 245_000;

export interface Crd {
  apiVersion: string;
  kind: string;
  metadata: { name: string };
  spec: {
    group: string;
    names: { kind: string; plural: string; listKind?: string; singular?: string };
    scope: string;
    versions: { name: string; schema?: { openAPIV3Schema?: StructuralSchema } }[];
  };
}

export interface CrdDesign {
  crd: Crd;
  /** Whether descriptions or deep keys were left out to make it fit. */
  reduced: boolean;
  /** How it refuses CRs that the previous CRD stored. */
  breaks: string[];
}

/** The CRD of a watch. Names and versions carry over from the previous one, since clusters hold CRs under them. */
export function designCrd(watch: Watch, chart: ChartContents, previous?: Crd): CrdDesign {
  const { group, kind } = watch;
  const names = previous?.spec.names ?? {
    kind,
    listKind: `${kind}List`,
    plural: pluralOf(kind),
    singular: kind.toLowerCase(),
  };
  const versionNames = [...new Set([...(previous?.spec.versions ?? []).map(({ name }) => name), watch.version])];
  const shape = shapeOfValues(chart, watch.secretRefs);
  const { schema, reduced } = toStructuralSchema(
    {
      ...shape,
      description: `Values for the ${chart.metadata.name} chart. Each one left out keeps the chart's default.`,
    },
    MAX_SPEC_BYTES / versionNames.length,
  );
  const scope = watch.releaseNamespace ? 'Cluster' : 'Namespaced';
  const versions = versionNames.map((name) => ({
    name,
    served: true,
    storage: name === watch.version,
    subresources: { status: {} },
    additionalPrinterColumns: PRINTER_COLUMNS,
    schema: { openAPIV3Schema: resourceSchema(chart, schema) },
  }));
  const breaks = (previous?.spec.versions ?? []).flatMap((version) => [
    ...narrowings(version.schema?.openAPIV3Schema?.properties?.spec ?? { type: 'object' }, schema),
  ]);
  if (previous && previous.spec.scope !== scope) breaks.unshift(`the scope is now ${scope}, which needs a new CRD`);
  return {
    crd: {
      apiVersion: 'apiextensions.k8s.io/v1',
      kind: 'CustomResourceDefinition',
      metadata: { name: `${names.plural}.${group}` },
      spec: { group, names, scope, versions },
    },
    reduced,
    breaks: [...new Set(breaks)],
  };
}

const PRINTER_COLUMNS = [
  { name: 'Ready', type: 'string', jsonPath: '.status.conditions[?(@.type=="Ready")].status' },
  { name: 'Chart Version', type: 'string', jsonPath: '.status.deployedRelease.chartVersion' },
  { name: 'Revision', type: 'integer', jsonPath: '.status.deployedRelease.revision' },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
];

function resourceSchema({ metadata }: ChartContents, spec: StructuralSchema): StructuralSchema {
  return {
    description: `A Helm release of the ${metadata.name} chart.`,
    type: 'object',
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec,
      status: {
        description: "The release's conditions, history, inventory and outputs.",
        type: 'object',
        'x-kubernetes-preserve-unknown-fields': true,
      },
    },
  };
}
