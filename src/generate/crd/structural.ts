import { allowsType, type Scalar, type Constraints, type ValueType } from './constraints.ts';

/** The subset of a CRD's OpenAPI schema that generated CRDs use. */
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
  allOf?: { enum?: Scalar[]; anyOf?: { required: string[] }[] }[];
  pattern?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
  not?: { pattern: string };
  'x-kubernetes-validations'?: ValidationRule[];
}

/** A rule in CEL. */
export interface ValidationRule {
  rule: string;
  message: string;
  fieldPath?: string;
}

/** How much detail a schema includes. Less detail makes it smaller. */
interface Detail {
  /** How many levels of keys are listed. Any value is allowed below them. */
  depth: number;
  /** How many levels of keys get a description. */
  describedDepth: number;
  descriptionLength: number;
}

const FULL: Detail = { depth: 32, describedDepth: 32, descriptionLength: 1000 };
/**
 * Tried in order when the full schema is too large. Descriptions are shortened first, then the descriptions of nested
 * keys are dropped, and then the nested keys themselves.
 */
const REDUCED: Detail[] = [
  { depth: 32, describedDepth: 32, descriptionLength: 160 },
  ...[32, 8, 6, 5, 4, 3].map((depth) => ({ depth, describedDepth: 3, descriptionLength: 100 })),
  ...[3, 2, 1, 0].map((depth) => ({ depth, describedDepth: Math.max(1, depth - 1), descriptionLength: 100 })),
];

/**
 * Converts constraints into the structural schema of a CRD's spec, with as much detail as fits in `maxBytes` of JSON.
 * `reduced` says whether anything was left out.
 */
export function toStructuralSchema(
  constraints: Constraints,
  maxBytes: number,
): { schema: StructuralSchema; reduced: boolean } {
  for (const detail of [FULL, ...REDUCED]) {
    const schema = buildSchema({ ...constraints, types: ['object'] }, detail, maxBytes);
    if (schema && goJsonSize(schema) <= maxBytes) return { schema, reduced: detail !== FULL };
  }
  throw new Error(`no schema fits in ${maxBytes} bytes`);
}

/** The size of the JSON as Go writes it. Go escapes each `<`, `>` and `&` as six characters. */
export function goJsonSize(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value).replace(/[<>&]/g, '\\u0000'));
}

const SMALLEST_NODE_BYTES = 30;

/**
 * Builds the schema at one level of detail. It stops and returns undefined as soon as there are too many nodes to fit,
 * because a small schema that uses `$ref` can expand to any size.
 */
function buildSchema(root: Constraints, detail: Detail, maxBytes: number): StructuralSchema | undefined {
  let nodesLeft = maxBytes / SMALLEST_NODE_BYTES;

  function node(constraints: Constraints, depth: number, inList: boolean): StructuralSchema {
    const omitChildren = --nodesLeft < 0 || depth >= detail.depth;
    const typing = typingOf(constraints);
    const properties = omitChildren || !allowsType(constraints, 'object') ? [] : [...(constraints.properties ?? [])];
    // A structural schema may have `properties` or `additionalProperties`, but not both.
    const additionalProperties =
      !omitChildren && typing.type === 'object' && !constraints.properties?.size
        ? constraints.additionalProperties
        : undefined;
    const items = omitChildren ? {} : (constraints.items ?? {});
    const untyped = Object.keys(typing).length === 0;
    return {
      description:
        depth <= detail.describedDepth
          ? shortDescription(constraints.description, detail.descriptionLength)
          : undefined,
      ...typing,
      // In Helm, null removes a chart's default. The API server would prune it from a field that is not nullable.
      nullable: true,
      'x-kubernetes-preserve-unknown-fields':
        untyped || (typing.type === 'object' && !additionalProperties) || undefined,
      // The API server rejects null under a plain `enum`, even in a nullable field. Inside `allOf`, it accepts null.
      allOf: constraints.enum?.length ? [{ enum: constraints.enum }] : undefined,
      ...(allowsType(constraints, 'string') && {
        pattern: constraints.pattern,
        minLength: constraints.minLength,
        maxLength: constraints.maxLength,
      }),
      ...(allowsType(constraints, 'integer') && { minimum: constraints.minimum, maximum: constraints.maximum }),
      // A required key of a map may come from the chart's defaults or the watch's values, because Helm merges maps.
      // Lists are not merged, so `required` is enforced only inside a list.
      required: inList && typing.type === 'object' && constraints.required?.length ? constraints.required : undefined,
      properties: properties.length
        ? Object.fromEntries(properties.map(([key, child]) => [key, node(child, depth + 1, inList)]))
        : undefined,
      additionalProperties: additionalProperties && node(additionalProperties, depth + 1, inList),
      items: typing.type === 'array' ? node(items, depth + 1, true) : undefined,
    };
  }

  const schema = node(root, 0, false);
  return nodesLeft < 0 ? undefined : schema;
}

/** A structural schema can express one type, or "integer or string". Any other union of types is left untyped. */
function typingOf({ types = [] }: Constraints): Pick<StructuralSchema, 'type' | 'x-kubernetes-int-or-string'> {
  const distinct = types.filter((type) => type !== 'integer' || !types.includes('number')).sort();
  if (distinct.length === 1) return { type: distinct[0] };
  return distinct.join() === 'integer,string' ? { 'x-kubernetes-int-or-string': true } : {};
}

/**
 * Control characters and the like. Go's YAML parser rejects some of them, and `kubectl explain` would print the others
 * to the user's terminal.
 */
const UNPRINTABLE = /(?!\n)[\p{Cc}\p{Zl}\p{Zp}\ufffe\uffff]/gu;

export function printable(description: string | undefined): string | undefined {
  return description?.replace(UNPRINTABLE, ' ');
}

function shortDescription(description: string | undefined, length: number): string | undefined {
  const text = printable(description);
  const characters = [...(text ?? '')];
  return characters.length > length ? `${characters.slice(0, length - 3).join('')}...` : text;
}

/** Returns the types that a schema allows, or undefined if it allows any. */
export function typesOf(schema: StructuralSchema): ValueType[] | undefined {
  return schema['x-kubernetes-int-or-string'] ? ['integer', 'string'] : schema.type && [schema.type];
}

/** Returns the values of a schema's `enum`, which generated CRDs wrap in `allOf`. */
export function enumOf(schema: StructuralSchema): Scalar[] | undefined {
  return schema.enum ?? schema.allOf?.[0]?.enum;
}
