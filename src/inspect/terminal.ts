/** What a terminal acts on: control characters but for tab and line feed, and those that reorder or break a line. */
const ACTIVE = /(?![\t\n])[\p{Cc}\p{Zl}\p{Zp}\u202a-\u202e\u2066-\u2069]/gu;
const GAP = '   ';

/** Where a command writes. Each call is one or more whole lines, which the caller has made `printable`. */
export interface Terminal {
  print: (text: string) => void;
  warn: (text: string) => void;
}

/** Spells active characters out, in a form that is valid inside a JSON string too. */
export function printable(text: string): string {
  return text.replace(ACTIVE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Printable and on one line, so that it cannot pass for a line of ours. */
export function oneLine(text: string): string {
  return printable(text.trim().split(/\s+/).join(' '));
}

/** Aligned lines. The last column is not padded, and is cut where a line would pass `width`. */
export function tableOf(rows: string[][], width = Infinity): string[] {
  const cells = rows.map((row) => row.map((cell) => oneLine(cell) || '-'));
  const widths = (cells[0] ?? []).map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  return cells.map((row) => {
    const start = row.slice(0, -1).map((cell, column) => cell.padEnd(widths[column] ?? 0) + GAP);
    const room = Math.max(40, width - start.join('').length);
    const last = row.at(-1) ?? '';
    return start.join('') + (last.length > room ? `${last.slice(0, room - 1)}…` : last);
  });
}
