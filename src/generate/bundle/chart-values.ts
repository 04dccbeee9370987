import type { Json } from '../../formats/json.ts';
import { toYaml } from '../project/files.ts';

/** The values of the operator's Helm chart. */
export interface ChartValues {
  image: string;
  relatedImages: Record<string, string>;
  imagePullSecrets: Json;
  replicas: Json;
  resources: Json;
  watchNamespaces: string[];
  clusterWideRights: boolean;
  metrics: { enabled: boolean };
}

const SCHEMAS: Record<keyof ChartValues, { description: string; [keyword: string]: Json }> = {
  image: { description: "The operator's image, with its tag or digest.", type: 'string', minLength: 1 },
  relatedImages: {
    description: "The operator's RELATED_IMAGE_ variables, by the rest of their names.",
    type: 'object',
    additionalProperties: false,
  },
  imagePullSecrets: {
    description: "The Secrets with which the operator's image is pulled, each as { name: NAME }.",
    type: 'array',
    items: { type: 'object', required: ['name'] },
  },
  replicas: { description: 'How many pods run. One leads, and the others stand by.', type: 'integer', minimum: 0 },
  resources: {
    description: "The container's resources. The memory limit sets how many helm processes run at once.",
    type: 'object',
  },
  watchNamespaces: {
    description: 'The namespaces whose resources the operator serves. They must exist. An empty list means all.',
    type: 'array',
    items: { type: 'string', pattern: '^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$' },
  },
  clusterWideRights: {
    description: "Keeps the operator's rights outside watchNamespaces, which cluster-scoped objects need.",
    type: 'boolean',
  },
  metrics: {
    description: 'Whether the operator serves its Prometheus metrics.',
    type: 'object',
    properties: { enabled: { type: 'boolean' } },
    required: ['enabled'],
    additionalProperties: false,
  },
};

export function valuesText(values: ChartValues): string {
  return Object.entries(SCHEMAS)
    .map(([key, { description }]) => `# ${description}\n${toYaml({ [key]: values[key as keyof ChartValues] })}`)
    .join('\n');
}

/** The schema refuses unknown keys, since a misspelt `watchNamespaces` would give the operator every namespace. */
export function valuesSchemaText(values: ChartValues, { electsLeader }: { electsLeader: boolean }): string {
  const related = Object.keys(values.relatedImages).map((name) => [name, { type: 'string', minLength: 1 }] as const);
  const schema = {
    $schema: 'http://json-schema.org/draft-07/schema#',
    type: 'object',
    properties: {
      ...SCHEMAS,
      relatedImages: { ...SCHEMAS.relatedImages, properties: Object.fromEntries(related) },
      ...(!electsLeader && { replicas: { ...SCHEMAS.replicas, maximum: 1 } }),
      // A parent chart passes `global` to each dependency, and may switch it off by `enabled`.
      global: { type: 'object' },
      enabled: { type: 'boolean' },
    },
    required: ['image', 'replicas', 'watchNamespaces', 'metrics'],
    additionalProperties: false,
  };
  return `${JSON.stringify(schema, undefined, 2)}\n`;
}
