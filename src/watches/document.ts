import { isAlias, isScalar, visit, type Document, type Node } from 'yaml';
import { messageOf } from '../formats/errors.ts';
import { MOST_ALIASES, parseHelmDocuments } from '../formats/helm-yaml.ts';
import type { Findings } from './findings.ts';

export interface WatchesDocument {
  root: Node;
  lineOf(node: Node): number;
  /** The node itself, or the one that an alias names. */
  resolve(node: unknown): Node | undefined;
  toValue(node: Node): unknown;
}

/** The YAML of a watches file, or undefined when it is blank or, as `findings` then says, malformed. */
export function parseWatchesDocument(text: string, findings: Findings): WatchesDocument | undefined {
  const { documents, lineAt } = parseHelmDocuments(text);
  const [error] = documents.flatMap(({ errors }) => errors);
  if (error) {
    findings.fault(lineAt(error.pos[0]), `invalid YAML: ${error.message}`);
    const unseen = /^ *\t|\u00A0/m.exec(text);
    if (unseen)
      findings.warn(lineAt(unseen.index), 'this line has a tab or a non-breaking space; YAML needs plain spaces');
    return undefined;
  }

  const [document, ...others] = documents.filter(({ contents }) => !isBlank(contents));
  if (!document?.contents) return undefined;
  for (const other of others) {
    findings.doubt(lineAt(other.range[0]), 'only the first YAML document is read; remove the "---" to join the lists');
  }
  const targets = aliasTargets(document, (alias, cause) => findings.fault(lineAt(alias.range?.[0]), cause));
  if (!targets) return undefined;
  try {
    document.toJS({ maxAliasCount: MOST_ALIASES });
  } catch (cause) {
    return void findings.fault(1, `invalid YAML: ${messageOf(cause)}`);
  }
  return {
    root: document.contents,
    lineOf: (node) => lineAt(node.range?.[0]),
    resolve: (node) => (isAlias(node) ? targets.get(node) : ((node ?? undefined) as Node | undefined)),
    toValue: (node) => node.toJS(document, { maxAliasCount: -1 }) as unknown,
  };
}

export function isBlank(node: unknown): boolean {
  return node === null || node === undefined || (isScalar(node) && node.value === null);
}

function aliasTargets(document: Document, onFault: (alias: Node, cause: string) => void): Map<Node, Node> | undefined {
  const anchors = new Map<string, Node>();
  const targets = new Map<Node, Node>();
  let sound = true;
  visit(document, {
    Value: (_key, node) => void (node.anchor && anchors.set(node.anchor, node)),
    Alias(_key, alias, ancestors) {
      const target = anchors.get(alias.source);
      if (target && !ancestors.includes(target)) return void targets.set(alias, target);
      sound = false;
      onFault(alias, `*${alias.source} ${target ? 'refers to itself' : 'names no anchor; quote it if it is text'}`);
    },
  });
  return sound ? targets : undefined;
}
