import { isJsonObject, leavesOf, toDottedPath, type Json, type JsonObject, type JsonPath } from '../formats/json.ts';
import { InvalidValues } from './limits.ts';

const SOURCE_KINDS = { secretKeyRef: 'Secret', configMapKeyRef: 'ConfigMap' } as const;
const OBJECT_NAME = /^[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?$/;

/** One key of a Secret or ConfigMap in the release's namespace. */
export interface Reference {
  kind: 'Secret' | 'ConfigMap';
  name: string;
  key: string;
  optional: boolean;
}

/**
 * A copy of the spec in which each `valueFrom` at one of `patterns` is replaced by what `resolve` gives, or is left
 * out where that is undefined. Elsewhere the shape is the chart's own business.
 */
export function replaceReferences(
  spec: JsonObject,
  patterns: string[][],
  resolve: (reference: Reference) => string | undefined,
): JsonObject {
  const visit = (value: Json, path: JsonPath, rest: string[][]): Json | undefined => {
    if (rest.length === 0 || typeof value !== 'object' || value === null) return value;
    if (isJsonObject(value) && 'valueFrom' in value && rest.some((steps) => steps.length === 0)) {
      return resolve(readReference(value, path));
    }
    const child = (item: Json, step: string | number): Json | undefined => {
      const matching = rest.filter(([first]) => first === '*' || first === String(step));
      return visit(
        item,
        [...path, step],
        matching.map((steps) => steps.slice(1)),
      );
    };
    if (Array.isArray(value)) return value.map(child).filter((item) => item !== undefined);
    const entries = Object.entries(value).map(([key, item]) => [key, child(item, key)]);
    return Object.fromEntries(entries.filter(([, item]) => item !== undefined)) as JsonObject;
  };
  return visit(spec, [], patterns) as JsonObject;
}

/** The values at or under the patterns. */
export function valuesAt(values: JsonObject, patterns: string[][]): Json[] {
  const fits = (path: JsonPath, steps: string[]): boolean =>
    steps.every((step, at) => at < path.length && takes(step, path[at]));
  return [...leavesOf(values)].filter(([path]) => patterns.some((steps) => fits(path, steps))).map(([, leaf]) => leaf);
}

/** An optional reference that is left out of a list moves the items after it, so an index may stand for any. */
function takes(step: string, actual: string | number | undefined): boolean {
  return step === '*' || step === actual || typeof actual === 'number';
}

function readReference({ valueFrom, ...siblings }: JsonObject, path: JsonPath): Reference {
  const invalid = (fault: string): Error => new InvalidValues(`spec.${toDottedPath(path)}.valueFrom ${fault}`);
  if (Object.keys(siblings).length > 0)
    throw invalid('must stand alone, since it is replaced by the text that it names');
  const [choice, ...others] = isJsonObject(valueFrom) ? Object.entries(valueFrom) : [];
  if (!choice || others.length > 0 || !Object.hasOwn(SOURCE_KINDS, choice[0]) || !isJsonObject(choice[1])) {
    throw invalid('needs either secretKeyRef or configMapKeyRef');
  }
  const { name, key, optional = false, ...unknown } = choice[1];
  const [extra] = Object.keys(unknown);
  if (extra) throw invalid(`takes name, key and optional, not "${extra}". Only the release's own namespace is read`);
  if (typeof name !== 'string' || !OBJECT_NAME.test(name)) throw invalid('needs the name of an object');
  if (typeof key !== 'string' || key === '') throw invalid('needs a key');
  if (typeof optional !== 'boolean') throw invalid('takes true or false for optional');
  return { kind: SOURCE_KINDS[choice[0] as keyof typeof SOURCE_KINDS], name, key, optional };
}

/** Reads `secret/NAME[/KEY]` or `configmap/NAME[/KEY]`. */
export function parseDocumentReference(text: string): Reference | undefined {
  const [type = '', name = '', key = 'values.yaml', ...rest] = text.split('/');
  const kind = Object.values(SOURCE_KINDS).find((known) => known.toLowerCase() === type.toLowerCase());
  return kind && OBJECT_NAME.test(name) && key !== '' && rest.length === 0
    ? { kind, name, key, optional: false }
    : undefined;
}
