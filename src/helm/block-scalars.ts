// Helm 4 parses and prints each document before a post-renderer gets it, which changes the whitespace of two kinds of block
// scalar. Its output does not show what they were, so their whitespace is taken from a render without the post-renderer.
// Only the whitespace is, because a chart may draw random text, and the rest may be secret.
import { isPair, isScalar, isSeq, visit, type Scalar } from 'yaml';
import { parseHelmDocuments } from '../formats/helm-yaml.ts';
import { canonicalJson, leavesOf, valueAt, type Json, type JsonPath } from '../formats/json.ts';

/** Helm adds this annotation for the post-renderer, so it may follow what ended the chart's document. */
const FILE_ANNOTATION = 'postrenderer.helm.sh/postrender-filename';
const HOOK_ANNOTATION = ['metadata', 'annotations', 'helm.sh/hook'];

/** By `scalarIdOf`, the whitespace before, between and after the words of a scalar. */
export type Whitespace = Record<string, string[]>;

/** Spares most documents a parse. It looks for a block scalar's header, an escape, a quote after a last space, or other than ASCII. */
export function mayHaveDoubtfulScalars(document: string): boolean {
  return /([|>][\d+-]*| "[\]}]*)( +#.*)?$|\\|[^\n -~]/m.test(document);
}

/** The paths of the scalars that Helm may have changed in a document, which holds `object`. */
export function doubtfulScalarsIn(document: string, object: unknown): JsonPath[] {
  const folded: JsonPath[] = [];
  let last: JsonPath[] = [];
  visit(parseHelmDocuments(document).documents[0] ?? null, {
    Scalar(key, scalar, ancestors) {
      if (key === 'key') return;
      const path = ancestors.flatMap((node, depth): JsonPath => {
        if (isSeq(node)) return [node.items.indexOf(ancestors[depth + 1] ?? scalar)];
        return isPair(node) && isScalar(node.key) ? [String(node.key.value)] : [];
      });
      if (path.at(-1) === FILE_ANNOTATION) return;
      if (mayHaveGainedLines(scalar)) folded.push(path);
      last = mayHaveLostNewline(scalar) ? [path] : [];
    },
  });
  // A hook loses its last newline without a post-renderer too.
  return valueAt(object, HOOK_ANNOTATION) === undefined ? [...folded, ...last] : folded;
}

/** Go's YAML library prints a blank line too many before an indented line of a `>` scalar, and at its end. */
function mayHaveGainedLines({ type, value }: Scalar): boolean {
  return type === 'BLOCK_FOLDED' && /(^|\n)[ \t]|\n\n$/.test(String(value));
}

/** Helm trims a document, so `|` at its end comes out as `|-`, or in quotes if the text cannot be printed as a block. */
function mayHaveLostNewline({ type, value }: Scalar): boolean {
  const text = String(value);
  const mayBeBlock = type?.startsWith('BLOCK_') || (type === 'QUOTE_DOUBLE' && /[^ -~]| $/.test(text));
  return !!mayBeBlock && !text.endsWith('\n');
}

export function scalarIdOf(object: unknown, path: JsonPath): string {
  const identity = [['kind'], ['metadata', 'namespace'], ['metadata', 'name'], HOOK_ANNOTATION];
  return canonicalJson([identity.map((key) => valueAt(object, key)), path]);
}

/** The whitespace of the scalars with these IDs. */
export function whitespaceIn(document: Json, ids: Set<string>): [id: string, whitespace: string[]][] {
  const items = valueAt(document, ['items']);
  if (Array.isArray(items)) return items.flatMap((item) => whitespaceIn(item, ids));
  return leavesOf(document).flatMap(([path, value]): [string, string[]][] => {
    const id = scalarIdOf(document, path);
    return typeof value === 'string' && ids.has(id) ? [[id, value.split(/\S+/)]] : [];
  });
}

/** If random text has another number of words in each render, only its end can be restored. */
export function withWhitespace(text: string, whitespace: string[]): string {
  const words = text.match(/\S+/g) ?? [];
  if (words.length !== whitespace.length - 1) return text.trimEnd() + (whitespace.at(-1) ?? '');
  return whitespace.map((gap, index) => gap + (words[index] ?? '')).join('');
}
