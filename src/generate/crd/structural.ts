import { admits, type Scalar, type Shape, type ValueType } from './shape.ts';

/** The part of OpenAPI that generated CRDs use. */
export interface StructuralSchema {
  type?: ValueType;
  description?: string;
  nullable?: boolean;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-int-or-string'?: boolean;
  properties?: Record<string, StructuralSchema>;
  additionalProperties?: StructuralSchema;
  required?: string[];
  items?: StructuralSchema;
  enum?: Scalar[];
  allOf?: { enum?: Scalar[] }[];
  pattern?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
}

interface Detail {
  /** Levels of keys that are listed. Below them anything is admitted. */
  depth: number;
  describedDepth: number;
  descriptionLength: number;
}

const FULL: Detail = { depth: 32, describedDepth: 32, descriptionLength: 1000 };
/** Long and deep descriptions go first, then deep keys. */
const REDUCED: Detail[] = [
  { depth: 32, describedDepth: 32, descriptionLength: 160 },
  ...[32, 8, 6, 5, 4, 3].map((depth) => ({ depth, describedDepth: 3, descriptionLength: 100 })),
  ...[3, 2, 1, 0].map((depth) => ({ depth, describedDepth: Math.max(1, depth - 1), descriptionLength: 100 })),
];

/** The most detailed schema of a spec whose JSON fits in `maxBytes`. */
export function toStructuralSchema(shape: Shape, maxBytes: number): { schema: StructuralSchema; reduced: boolean } {
  for (const detail of [FULL, ...REDUCED]) {
    const schema = emit({ ...shape, types: ['object'] }, detail, maxBytes);
    if (schema && goJsonSize(schema) <= maxBytes) return { schema, reduced: detail !== FULL };
  }
  throw new Error(`no schema fits in ${maxBytes} bytes`);
}

/** Go writes each of these three characters as an escape of six. */
function goJsonSize(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value).replace(/[<>&]/g, '\\u0000'));
}

const SMALLEST_NODE_BYTES = 30;

/** Gives up once the result cannot fit: shared parts can unfold to any size. */
function emit(root: Shape, detail: Detail, maxBytes: number): StructuralSchema | undefined {
  let nodesLeft = maxBytes / SMALLEST_NODE_BYTES;

  function node(shape: Shape, depth: number, inList: boolean): StructuralSchema {
    const open = --nodesLeft < 0 || depth >= detail.depth;
    const typing = typingOf(shape);
    const properties = open || !admits(shape, 'object') ? [] : [...(shape.properties ?? [])];
    // A structural schema has either listed keys or one rule for all keys.
    const others = !open && typing.type === 'object' && !shape.properties?.size ? shape.others : undefined;
    const items = open ? {} : (shape.items ?? {});
    const untyped = Object.keys(typing).length === 0;
    return {
      description: depth <= detail.describedDepth ? summary(shape.description, detail.descriptionLength) : undefined,
      ...typing,
      // Null removes a chart's default, and the API server prunes it from any field that is not nullable.
      nullable: true,
      'x-kubernetes-preserve-unknown-fields': untyped || (typing.type === 'object' && !others) || undefined,
      // The API server holds null against an `enum` even in a nullable field, but not against an `allOf`.
      allOf: shape.enum?.length ? [{ enum: shape.enum }] : undefined,
      ...(admits(shape, 'string') && {
        pattern: shape.pattern,
        minLength: shape.minLength,
        maxLength: shape.maxLength,
      }),
      ...(admits(shape, 'integer') && { minimum: shape.minimum, maximum: shape.maximum }),
      // Maps are merged with defaults and with the watch's values, so only a list's items must be complete.
      required: inList && typing.type === 'object' && shape.required?.length ? shape.required : undefined,
      properties: properties.length
        ? Object.fromEntries(properties.map(([key, child]) => [key, node(child, depth + 1, inList)]))
        : undefined,
      additionalProperties: others && node(others, depth + 1, inList),
      items: typing.type === 'array' ? node(items, depth + 1, true) : undefined,
    };
  }

  const schema = node(root, 0, false);
  return nodesLeft < 0 ? undefined : schema;
}

function typingOf({ types = [] }: Shape): Pick<StructuralSchema, 'type' | 'x-kubernetes-int-or-string'> {
  const distinct = types.filter((type) => type !== 'integer' || !types.includes('number')).sort();
  if (distinct.length === 1) return { type: distinct[0] };
  return distinct.join() === 'integer,string' ? { 'x-kubernetes-int-or-string': true } : {};
}

/** Go's YAML reader refuses some of these, and `kubectl explain` would print the others to a terminal. */
const UNPRINTABLE = /(?!\n)[\p{Cc}\p{Zl}\p{Zp}\ufffe\uffff]/gu;

function summary(description: string | undefined, length: number): string | undefined {
  const text = description?.replace(UNPRINTABLE, ' ');
  const characters = [...(text ?? '')];
  return characters.length > length ? `${characters.slice(0, length - 3).join('')}...` : text;
}

/** The types that a schema names, or undefined when it admits any. */
export function typesOf(schema: StructuralSchema): ValueType[] | undefined {
  return schema['x-kubernetes-int-or-string'] ? ['integer', 'string'] : schema.type && [schema.type];
}

export function choicesOf(schema: StructuralSchema): Scalar[] | undefined {
  return schema.enum ?? schema.allOf?.[0]?.enum;
}
