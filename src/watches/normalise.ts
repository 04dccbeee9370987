import { closest } from 'fastest-levenshtein';
import { isMap, isScalar, isSeq, type Node, type Scalar, type YAMLMap } from 'yaml';
import type * as z from 'zod/mini';
import type { JsonPath } from '../formats/json.ts';
import { isBlank, type WatchesDocument } from './document.ts';
import { chartValues, labelValue, sdkText } from './fields.ts';
import type { Findings } from './findings.ts';

type Schema = z.core.$ZodType;

interface Entry {
  key: Scalar;
  value: Node | undefined;
  merged: boolean;
}

/**
 * Turns YAML into the value that a schema checks, forgiving what Operator SDK forgives: keys in any letter case,
 * unknown keys, keys without a value, and numbers or booleans where text belongs. It notes the line of every path.
 */
export class Normaliser {
  constructor(
    private readonly document: WatchesDocument,
    private readonly findings: Findings,
  ) {}

  read(written: unknown, wrapped: Schema, path: JsonPath): unknown {
    const node = this.document.resolve(written);
    const schema = unwrap(wrapped);
    const { def } = (schema as z.core.$ZodTypes)._zod;
    if (schema === sdkText || schema === labelValue) {
      if (isBlank(node)) return '';
      if (isScalar(node)) return this.readAsSdk(node, path);
    }
    if (!node || isBlank(node)) return undefined;
    if (isScalar(node)) {
      if (def.type === 'string' || def.type === 'enum') return textOf(node);
      const whole = typeof node.value === 'string' && /^\d+$/.test(node.value);
      return typeof node.value === 'bigint' || whole ? Number(node.value) : node.value;
    }
    if (isSeq(node) && def.type === 'array') {
      return node.items.map((item, index) => {
        this.findings.place([...path, index], this.document.lineOf(item as Node));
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
        this.findings.doubt(line, `unknown key "${textOf(key)}"; the nearest known one is "${nearest}"`);
        continue;
      }
      if (!merged && seen.has(name)) this.findings.doubt(line, `"${name}" is given twice; the last one counts`);
      if (!merged) seen.add(name);
      this.findings.place([...path, name], line);
      fields[name] = this.read(value, shape[name] as Schema, [...path, name]);
    }
    return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
  }

  private readRecord(map: YAMLMap, schema: Schema, path: JsonPath): object {
    return Object.fromEntries(
      this.entriesOf(map).map(({ key, value }) => {
        const name = textOf(key);
        this.findings.place([...path, name], this.document.lineOf(key));
        return [name, this.read(value, schema, [...path, name])];
      }),
    );
  }

  /** In the order in which Go applies them, so that a later entry replaces an earlier one. */
  private entriesOf(map: YAMLMap, merged = false): Entry[] {
    return map.items.flatMap((pair) => {
      const [key, value] = [this.document.resolve(pair.key), this.document.resolve(pair.value)];
      if (!isScalar(key)) {
        this.findings.fault(this.document.lineOf(map), 'a key must be text; quote a value that starts with "{{"');
        return [];
      }
      if (typeof key.value !== 'symbol') return [{ key, value, merged }];
      const sources = isSeq(value) ? value.items.map((item) => this.document.resolve(item)).reverse() : [value];
      return sources.flatMap((source) => (isMap(source) ? this.entriesOf(source, true) : []));
    });
  }

  /** Releases that Operator SDK made hold its text for such a value; any other would upgrade them. */
  private readAsSdk(node: Scalar, path: JsonPath): string {
    const text = typeof node.value === 'number' ? formatFloat32(node.value) : String(node.value);
    if (text !== textOf(node))
      this.findings.warn(path, `${textOf(node)} is read as "${text}"; quote it to keep it as written`);
    return text;
  }
}

function unwrap(schema: Schema): Schema {
  const { def } = (schema as z.core.$ZodTypes)._zod;
  if (def.type === 'optional' || def.type === 'prefault') return unwrap(def.innerType);
  return def.type === 'pipe' ? unwrap(def.in) : schema;
}

function textOf(node: Scalar): string {
  return node.source ?? String(node.value);
}

/** Go's `strconv.FormatFloat(value, 'g', -1, 32)`. */
function formatFloat32(value: number): string {
  const single = Math.fround(value);
  if (!Number.isFinite(single)) return Number.isNaN(single) ? 'NaN' : single > 0 ? '+Inf' : '-Inf';
  let decimals = 0;
  while (Math.fround(Number(single.toExponential(decimals))) !== single) decimals += 1;
  const shortest = single.toExponential(decimals);
  const exponent = Number(shortest.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? shortest.replace(/(?<=e[+-])\d$/, '0$&') : String(Number(shortest));
}
