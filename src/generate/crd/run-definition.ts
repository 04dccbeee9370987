import { runKindOf } from '../../api/runs.ts';
import { canonicalJson, type JsonObject } from '../../formats/json.ts';
import type { Operation } from '../../watches/operations.ts';
import type { Watch } from '../../watches/watch.ts';
import type { Crd } from './definition.ts';

const PRINTER_COLUMNS = [
  { name: 'Resource', type: 'string', jsonPath: '.spec.resource' },
  { name: 'Operation', type: 'string', jsonPath: '.spec.operation' },
  { name: 'Phase', type: 'string', jsonPath: '.status.phase' },
  { name: 'Age', type: 'date', jsonPath: '.metadata.creationTimestamp' },
  { name: 'Message', type: 'string', jsonPath: '.status.message', priority: 1 },
];
const ANY_FIELDS = { 'x-kubernetes-preserve-unknown-fields': true };

export function runPluralOf(watch: Watch): string {
  return `${runKindOf(watch).kind.toLowerCase()}s`;
}

/** Builds the CRD of a watch's runs. It has the scope and the versions of `resourceCrd`, the CRD of the watch's own kind. */
export function buildRunCrd(watch: Watch, resourceCrd: Crd): object {
  const { kind } = runKindOf(watch);
  const plural = runPluralOf(watch);
  const openAPIV3Schema = {
    description: `One run of an operation on a ${watch.kind}. It runs once. Delete it to cancel it.`,
    type: 'object',
    required: ['spec'],
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec: specSchemaOf(watch),
      status: { description: "The run's phase, steps and result.", type: 'object', ...ANY_FIELDS },
    },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${watch.group}` },
    spec: {
      group: watch.group,
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase() },
      scope: resourceCrd.spec.scope,
      versions: resourceCrd.spec.versions.map(({ name, deprecated }) => ({
        name,
        served: true,
        storage: name === watch.version,
        deprecated,
        subresources: { status: {} },
        additionalPrinterColumns: PRINTER_COLUMNS,
        schema: { openAPIV3Schema },
      })),
    },
  };
}

/**
 * Returns a copy of the runs' CRD that says nothing of which operations and parameters there are, apart from their
 * descriptions. So it accepts the runs that any earlier version stored. The operator still checks each new run.
 */
export function acceptingStoredRuns(runCrd: Crd): Crd {
  const crd = structuredClone(runCrd);
  for (const { schema } of crd.spec.versions) {
    const { operation, params } = schema?.openAPIV3Schema?.properties?.spec?.properties ?? {};
    delete operation?.enum;
    const properties = params?.properties ?? {};
    for (const [name, { description }] of Object.entries(properties)) properties[name] = { description, ...ANY_FIELDS };
  }
  return crd;
}

function specSchemaOf({ kind, operations }: Watch): object {
  const names = [...new Set(operations.flatMap(({ params }) => Object.keys(params.properties)))];
  const described = operations.map(({ name, description }) => [name, description].filter(Boolean).join(': '));
  return {
    type: 'object',
    required: ['resource', 'operation'],
    'x-kubernetes-validations': [{ rule: 'self == oldSelf', message: 'a run cannot be changed. Create another' }],
    properties: {
      resource: {
        description: `The name of a ${kind} in the run's own namespace.`,
        type: 'string',
        minLength: 1,
        maxLength: 253,
      },
      operation: {
        description: ['What to run.', ...described].join('\n'),
        type: 'string',
        enum: operations.map(({ name }) => name),
      },
      params: {
        description: "The operation's parameters.",
        type: 'object',
        // Otherwise the API server would drop a misspelt parameter, and the run would go ahead with the default.
        ...ANY_FIELDS,
        properties: Object.fromEntries(names.map((name) => [name, paramSchemaOf(name, operations)])),
      },
    },
  };
}

/** What all operations with a parameter of this name agree on. The operator checks each run against the whole schema. */
function paramSchemaOf(name: string, operations: Operation[]): object {
  const users = operations.filter(({ params }) => Object.hasOwn(params.properties, name));
  const schemas = users.map(({ params }) => params.properties[name] as JsonObject);
  const agreed = (keyword: string): unknown =>
    new Set(schemas.map((schema) => canonicalJson(schema[keyword]))).size === 1 ? schemas[0]?.[keyword] : undefined;
  const description = users
    .map((operation, index) => {
      const { description: text = '', default: fallback } = schemas[index] ?? {};
      const need = operation.params.required.includes(name) ? 'required' : 'optional';
      return `For ${operation.name} (${fallback === undefined ? need : `default ${canonicalJson(fallback)}`}). ${text as string}`.trim();
    })
    .join('\n');
  const type = agreed('type');
  if (type === undefined || type === 'object') return { description, type, ...ANY_FIELDS };
  if (type === 'array') return { description, type, items: ANY_FIELDS };
  const limits = ['enum', 'minimum', 'maximum', 'minLength', 'maxLength'].map(
    (keyword) => [keyword, agreed(keyword)] as const,
  );
  return { description, type, ...Object.fromEntries(limits.filter(([, value]) => value !== undefined)) };
}
