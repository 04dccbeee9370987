import {
  parseAllDocuments,
  type DocumentOptions,
  type ParseOptions,
  type ScalarTag,
  type SchemaOptions,
  type Tags,
} from 'yaml';
import type { Json } from './json.ts';

/** Go reads YAML 1.1 (`on` is true, `010` is 8), but keeps dates and `12:30` as text and takes `0o17` and `1e3`. */
function goTags(tags: Tags): Tags {
  const kept = (tags as ScalarTag[]).filter(({ tag, format }) => format !== 'TIME' && !tag.endsWith(':timestamp'));
  return kept.map((tag): ScalarTag => {
    if (tag.format === 'EXP') return { ...tag, test: /^[-+]?(?:\d[\d_]*(?:\.[\d_]*)?|\.\d[\d_]*)[eE][-+]?\d+$/ };
    if (tag.test?.test('.')) return { ...tag, test: /^[-+]?(?:\d[\d_]*\.[\d_]*|\.\d[\d_]*)$/ };
    if (tag.format !== 'OCT') return tag;
    const resolve: ScalarTag['resolve'] = (text, onError, options) =>
      tag.resolve(text.replace('o', ''), onError, options);
    return { ...tag, test: /^[-+]?0o?[0-7_]+$/, resolve };
  });
}

/** Options under which the `yaml` package reads a document as Helm and Kubernetes do. Whole numbers become bigints. */
export const HELM_YAML: DocumentOptions & ParseOptions & SchemaOptions = {
  version: '1.1',
  customTags: goTags,
  intAsBigInt: true,
  uniqueKeys: false,
  logLevel: 'error',
};

/** Each document that is not empty. Whole numbers are bigints only beyond 2^53. Errors never quote the text. */
export function parseHelmYaml(text: string): Json[] {
  return parseAllDocuments(text, HELM_YAML).flatMap((document) => {
    const [error] = document.errors;
    if (error)
      throw new Error(
        `invalid YAML at line ${error.linePos?.[0].line}: ${error.code.toLowerCase().replaceAll('_', ' ')}`,
      );
    const value = document.toJS({ maxAliasCount: 10_000, reviver: narrow }) as Json;
    return value === null ? [] : [value];
  });
}

function narrow(_key: unknown, value: unknown): unknown {
  return typeof value === 'bigint' && Number.isSafeInteger(Number(value)) ? Number(value) : value;
}
