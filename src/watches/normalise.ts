import { closest } from 'fastest-levenshtein';
import { isMap, isNode, isScalar, isSeq, type Node, type Scalar, type YAMLMap } from 'yaml';
import type * as z from 'zod/mini';
import type { JsonPath } from '../formats/json.ts';
import { isBlank, type WatchesDocument } from './document.ts';
import { exposeSchema } from './expose.ts';
import { chartValues, keyPath, labelValue, sdkText } from './fields.ts';
import type { ProblemList } from './problem-list.ts';
import { verifySchema } from './schema.ts';
import { newPath } from './upgrades.ts';

type Schema = z.core.$ZodType;

interface Entry {
  key: Scalar;
  value: unknown;
  /** Whether the entry came from a YAML merge key (`<<`). */
  merged: boolean;
}

/**
 * Converts the YAML of a watch into a plain value for the schema to validate. It tolerates what Operator SDK tolerates:
 * keys in any letter case, unknown keys, keys without a value, and numbers or booleans in place of strings. It also
 * records the line of every value, for error messages.
 */
export class Normaliser {
  constructor(
    private readonly document: WatchesDocument,
    private readonly problems: ProblemList,
  ) {}

  /** Converts one YAML node. `wrapped` is the schema that is expected at `path`. */
  read(node: unknown, wrapped: Schema, path: JsonPath): unknown {
    const schema = unwrap(wrapped);
    const { def } = (schema as z.core.$ZodTypes)._zod;
    if (schema === sdkText || schema === labelValue) {
      if (isBlank(node)) return '';
      if (isScalar(node)) return this.readAsSdk(node, path);
    }
    if (schema === newPath) return isNode(node) && !isBlank(node) ? this.read(node, keyPath, path) : null;
    // If a blank `verify` or `expose` counted as absent, a mistake in indentation would let unsigned charts or any value
    // through. The empty string fails validation.
    if (!isNode(node) || isBlank(node)) return schema === verifySchema || schema === exposeSchema ? '' : undefined;
    if (def.type === 'union') {
      const written = isMap(node) ? 'object' : isSeq(node) ? 'array' : 'pipe';
      const option = def.options.find((each) => each._zod.def.type === written);
      if (option) return this.read(node, option, path);
    }
    if (isScalar(node) && def.type !== 'unknown') {
      if (def.type === 'string' || def.type === 'enum') return textOf(node);
      const isQuotedNumber = typeof node.value === 'string' && /^\d+$/.test(node.value);
      return typeof node.value === 'bigint' || isQuotedNumber ? Number(node.value) : node.value;
    }
    if (isSeq(node) && def.type === 'array') {
      return node.items.map((item, index) => {
        this.problems.setLine([...path, index], this.document.lineOf(item as Node));
        return this.read(item, def.element, [...path, index]);
      });
    }
    if (isMap(node) && def.type === 'object') return this.readFields(node, def.shape, path);
    if (isMap(node) && def.type === 'record' && schema !== chartValues)
      return this.readRecord(node, def.valueType, path);
    return this.document.toValue(node);
  }

  private readFields(map: YAMLMap, shape: Record<string, Schema>, path: JsonPath): object {
    const names = new Map(Object.keys(shape).map((name) => [name.toLowerCase(), name]));
    const fields: Record<string, unknown> = {};
    const seen = new Set<string>();
    for (const { key, value, merged } of this.entriesOf(map)) {
      const line = this.document.lineOf(key);
      const name = names.get(textOf(key).toLowerCase());
      if (name === undefined) {
        const nearest = names.get(closest(textOf(key).toLowerCase(), [...names.keys()]));
        this.problems.errorIfStrict(line, `unknown key "${textOf(key)}"; the nearest known one is "${nearest}"`);
        continue;
      }
      if (!merged && seen.has(name)) this.problems.errorIfStrict(line, `"${name}" is given twice; the last one counts`);
      if (!merged) seen.add(name);
      this.problems.setLine([...path, name], line);
      fields[name] = this.read(value, shape[name] as Schema, [...path, name]);
    }
    return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  }

  private readRecord(map: YAMLMap, schema: Schema, path: JsonPath): object {
    return Object.fromEntries(
      this.entriesOf(map).map(({ key, value }) => {
        const name = textOf(key);
        this.problems.setLine([...path, name], this.document.lineOf(key));
        return [name, this.read(value, schema, [...path, name])];
      }),
    );
  }

  /** The entries of a map with merge keys expanded, in the order in which Go applies them: a later entry wins. */
  private entriesOf(map: YAMLMap, merged = false): Entry[] {
    return map.items.flatMap(({ key, value }) => {
      if (!isScalar(key)) {
        this.problems.error(this.document.lineOf(map), 'a key must be text; quote a value that starts with "{{"');
        return [];
      }
      // The parser reads `<<` as a symbol. In `<<: [a, b]`, a wins, so it comes last.
      if (typeof key.value !== 'symbol') return [{ key, value, merged }];
      const sources = isSeq(value) ? value.items.toReversed() : [value];
      return sources.flatMap((source) => (isMap(source) ? this.entriesOf(source, true) : []));
    });
  }

  /**
   * Converts an unquoted number or boolean to the same string as Operator SDK does. Releases that Operator SDK
   * installed contain that string, so any other string would cause an upgrade.
   */
  private readAsSdk(node: Scalar, path: JsonPath): string {
    const text = typeof node.value === 'number' ? formatFloat32(node.value) : String(node.value);
    if (text !== textOf(node))
      this.problems.warn(path, `${textOf(node)} is read as "${text}"; quote it to keep it as written`);
    return text;
  }
}

/** The schema of the written value, without the wrappers for optional keys, defaults and transforms. */
function unwrap(schema: Schema): Schema {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if (def.type === 'optional' || def.type === 'prefault') return unwrap(def.innerType);
  if (def.type === 'lazy') return unwrap(def.getter());
  return def.type === 'pipe' ? unwrap(def.in) : schema;
}

function textOf(node: Scalar): string {
  return node.source ?? String(node.value);
}

/** Formats a number like Go's `strconv.FormatFloat(value, 'g', -1, 32)`, which Operator SDK uses. */
function formatFloat32(value: number): string {
  const single = Math.fround(value);
  if (Number.isNaN(single)) return 'NaN';
  if (!Number.isFinite(single)) return single > 0 ? '+Inf' : '-Inf';
  let decimals = 0;
  while (Math.fround(Number(single.toExponential(decimals))) !== single) decimals += 1;
  const shortest = single.toExponential(decimals);
  const exponent = Number(shortest.split('e')[1]);
  // Go writes an exponent with at least two digits.
  return exponent < -4 || exponent >= 6 ? shortest.replace(/(?<=e[+-])\d$/, '0$&') : String(Number(shortest));
}
