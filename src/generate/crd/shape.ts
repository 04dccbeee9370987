export type ValueType = 'object' | 'array' | 'string' | 'integer' | 'number' | 'boolean';
export type Scalar = string | number | boolean;

/**
 * The values that may stand at one place, in terms that a structural schema can express. A shape may admit more than
 * the chart does, never less. Null and unlisted keys are always admitted.
 */
export interface Shape {
  /** Absent for any type. */
  types?: ValueType[];
  description?: string;
  properties?: ReadonlyMap<string, Shape>;
  /** For the keys that `properties` does not list. */
  others?: Shape;
  required?: string[];
  items?: Shape;
  enum?: Scalar[];
  pattern?: string;
  minimum?: number;
  maximum?: number;
  minLength?: number;
  maxLength?: number;
}

export const ANYTHING: Shape = Object.freeze({});

/** Combines shapes. References make shapes share parts, so each pair is worked out once. */
export class ShapeAlgebra {
  readonly either = memoized((a, b) => this.union(a, b));
  readonly both = memoized((a, b) => this.intersection(a, b));

  private union(a: Shape, b: Shape): Shape {
    // A side that admits no value of a type has no say in the rules for that type.
    const rule = <Rule>(type: ValueType, merge: (a: Shape, b: Shape) => Rule): Rule =>
      merge(admits(a, type) ? a : b, admits(b, type) ? b : a);
    const bound = (type: ValueType, name: Bound, pick: (a: number, b: number) => number): number | undefined =>
      rule(type, ({ [name]: x }, { [name]: y }) => (x === undefined || y === undefined ? undefined : pick(x, y)));
    const enums = [a, b].map((side) => (side.types?.length === 0 ? [] : side.enum));
    return {
      types: a.types && b.types && [...new Set([...a.types, ...b.types])],
      description: a.description ?? b.description,
      properties: rule('object', (x, y) => mergeProperties(x, y, this.either)),
      others: rule('object', (x, y) => x.others && y.others && this.either(x.others, y.others)),
      required: rule('object', (x, y) => x.required?.filter((key) => y.required?.includes(key))),
      items: rule('array', (x, y) => x.items && y.items && this.either(x.items, y.items)),
      enum: enums[0] && enums[1] && [...new Set([...enums[0], ...enums[1]])],
      pattern: rule('string', (x, y) => (x.pattern === y.pattern ? x.pattern : undefined)),
      minimum: bound('integer', 'minimum', Math.min),
      maximum: bound('integer', 'maximum', Math.max),
      minLength: bound('string', 'minLength', Math.min),
      maxLength: bound('string', 'maxLength', Math.max),
    };
  }

  /** Where both sides have a rule, keeping the first admits all that both do. */
  private intersection(a: Shape, b: Shape): Shape {
    const merged = (x?: Shape, y?: Shape): Shape | undefined => (x && y ? this.both(x, y) : (x ?? y));
    return {
      types: a.types && b.types ? commonTypes(a, b) : (a.types ?? b.types),
      description: a.description ?? b.description,
      properties: mergeProperties(a, b, this.both),
      others: merged(a.others, b.others),
      required: [...new Set([...(a.required ?? []), ...(b.required ?? [])])],
      items: merged(a.items, b.items),
      enum: a.enum ?? b.enum,
      pattern: a.pattern ?? b.pattern,
      minimum: a.minimum ?? b.minimum,
      maximum: a.maximum ?? b.maximum,
      minLength: a.minLength ?? b.minLength,
      maxLength: a.maxLength ?? b.maxLength,
    };
  }
}

export type Bound = 'minimum' | 'maximum' | 'minLength' | 'maxLength';
type Combine = (a: Shape, b: Shape) => Shape;

export function admits({ types }: Shape, type: ValueType): boolean {
  return !types || types.includes(type) || (type === 'integer' && types.includes('number'));
}

function commonTypes(a: Shape, b: Shape): ValueType[] {
  const named = new Set([...(a.types ?? []), ...(b.types ?? [])]);
  return [...named].filter((type) => admits(a, type) && admits(b, type));
}

function mergeProperties(a: Shape, b: Shape, combine: Combine): Map<string, Shape> {
  const keys = new Set([...(a.properties?.keys() ?? []), ...(b.properties?.keys() ?? [])]);
  const at = (shape: Shape, key: string): Shape => shape.properties?.get(key) ?? shape.others ?? ANYTHING;
  return new Map([...keys].map((key) => [key, combine(at(a, key), at(b, key))]));
}

/** Far above what the largest public schemas need. */
const MAX_PAIRS = 500_000;

function memoized(combine: Combine): Combine {
  const known = new Map<Shape, Map<Shape, Shape>>();
  let pairs = 0;
  return (a, b) => {
    if (a === b) return a;
    const row = known.get(a) ?? new Map<Shape, Shape>();
    known.set(a, row);
    if (!row.has(b)) {
      if (++pairs > MAX_PAIRS) throw new Error(`the values schema has more than ${MAX_PAIRS} combinations of parts`);
      row.set(b, combine(a, b));
    }
    return row.get(b) ?? ANYTHING;
  };
}
