import { isMap, isScalar } from 'yaml';
import { parseHelmDocuments } from '../../formats/helm-yaml.ts';

/** What the comments of a values.yaml say about each key, by dotted path. */
export function describeValues(text: string): Map<string, string> {
  const { documents, lineAt } = parseHelmDocuments(text);
  const lines = text.split('\n').map((line) => line.trimEnd());
  const descriptions = new Map<string, string>();

  function visit(node: unknown, prefix: string): void {
    if (!isMap(node) || node.flow) return;
    for (const { key, value } of node.items) {
      if (!isScalar(key) || !key.range) continue;
      const path = `${prefix}${key.source}`;
      // One word beside a value is an example of another.
      const beside = (isScalar(value) && value.comment?.split('\n', 1).filter((part) => /\S \S/.test(part))) || [];
      const description =
        prose(commentAbove(lines, lineAt(key.range[0]) - 1)) || prose(beside.map((part) => part.trim()));
      if (description) descriptions.set(path, description);
      visit(value, `${path}.`);
    }
  }

  visit(documents.find(({ contents }) => isMap(contents))?.contents, '');
  // Bitnami's convention names the key in the comment, wherever that stands.
  for (const line of lines) {
    const [, path, description] = /^\s*#+ @param (\S+) +(?:\[[^\]]*\] +)?(.+)/.exec(line) ?? [];
    if (path && description) descriptions.set(path, description);
  }
  return descriptions;
}

/** A comment that is indented further belongs to the key before. */
function commentAbove(lines: string[], index: number): string[] {
  const marker = `${/^ */.exec(lines[index] ?? '')?.[0]}#`;
  let first = index;
  while (lines[first - 1]?.startsWith(marker)) first--;
  return lines.slice(first, index).map((line) => line.replace(/^ *#+ ?/, ''));
}

const YAML_EXAMPLE = /^(\s|- |[a-z][\w./-]*:( \S+)?$)/;
const TOOL_DIRECTIVE = /^(@|\+docs|yaml-language-server|renovate:|[-=#*]*$)/;

function prose(comment: string[]): string {
  // In the convention of helm-docs, the description starts at a double dash.
  const start = comment.findLastIndex((line) => line.startsWith('-- '));
  return comment
    .slice(Math.max(0, start))
    .map((line) => line.replace(/^-- +(\(\S+\) +)?/, ''))
    .filter((line) => /^\S+ https?:/.test(line) || !(YAML_EXAMPLE.test(line) || TOOL_DIRECTIVE.test(line)))
    .join(' ');
}
