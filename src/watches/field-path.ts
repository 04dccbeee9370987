import { fromPointer } from '../formats/json.ts';

/** The steps of `a.b[0].c`, of kubectl's `{.a.b}` or of a JSON pointer; undefined when the text is none of them. */
export function parseFieldPath(text: string): string[] | undefined {
  if (text.startsWith('/')) return isPointer(text) ? fromPointer(text) : undefined;
  const dotted = text.replace(/^\{(.*)\}$/, '$1').replace(/^\$?\./, '');
  const step = /(?:^|\.)((?:\\.|[^.[\]{}\\])+)|\.?\[(?:(\d+|\*)|'([^']+)'|"([^"]+)")\]/gy;
  const matches = [...dotted.matchAll(step)];
  if (dotted === '' || dotted.startsWith('.') || matches.map(([match]) => match).join('') !== dotted) return undefined;
  return matches.map(([, key, ...bracketed]) => key?.replace(/\\(.)/g, '$1') ?? bracketed.join(''));
}

export function isPointer(text: string): boolean {
  return text.startsWith('/') && text !== '/' && !/~(?![01])/.test(text);
}
