import { shorten } from '../../formats/errors.ts';
import { oneLine } from '../terminal.ts';
import type { Comparison } from './compare.ts';
import { headingOf, linesOf } from './text.ts';

/** In bytes. GitHub takes 65,536 characters in a comment, and a workflow may want to add some of its own. */
const MAX_BYTES = 60_000;
/** Each part has a limit, so that a long one leaves room for the others. */
const MAX_ERRORS_BYTES = 8000;
const MAX_TABLE_BYTES = 25_000;
const MAX_RELEASE_BYTES = 15_000;
const MAX_TEXT_LENGTH = 400;
/** For the line that says how much is left out. */
const REMARK_BYTES = 100;
const TABLE_HEAD = ['| Resource | Restarts | Held | Lost values | Risky |', '| --- | --- | --- | --- | --- |'];

/** A pull request comment: the counts, the errors, a table of the releases that need a look, and the folded changes. */
export function markdownOf(comparisons: Comparison[], errors: string[]): string {
  // What does not fit is cut from the end.
  const sorted = comparisons.toSorted((one, other) => urgencyOf(other) - urgencyOf(one));
  const rows = sorted.filter((each) => urgencyOf(each) > 0).map(rowOf);
  const errorItems = errors.map((error) => `- Error: ${literal(error)}`);
  const head = [
    summaryOf(comparisons, errors),
    fitting(errorItems, MAX_ERRORS_BYTES, (count) => `- Errors left out: ${count}`).join('\n'),
    rows.length > 0 &&
      [...TABLE_HEAD, ...fitting(rows, MAX_TABLE_BYTES, (count) => `\nRows left out: ${count}`)].join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
  const details = sorted.filter(({ change, notes }) => change ?? notes.length > 0).map(detailsOf);
  const room = MAX_BYTES - Buffer.byteLength(head);
  return [
    head,
    ...fitting(details, room, (count) => `\nReleases left out: ${count}. The text output has them all.`),
  ].join('\n');
}

function urgencyOf({ isRisky, restarts, checkedUpTo }: Comparison): number {
  return isRisky ? 2 : Number(restarts.length > 0 || checkedUpTo !== undefined);
}

function summaryOf(comparisons: Comparison[], errors: string[]): string {
  const count = (test: (each: Comparison) => unknown): number => comparisons.filter(test).length;
  const counts = {
    Restarting: count(({ restarts }) => restarts.length),
    Held: count(({ holds }) => holds.length),
    'Losing values': count(({ lostValues }) => lostValues.length),
    Errors: errors.length,
  };
  const others = Object.entries(counts).flatMap(([label, number]) => (number > 0 ? `${label}: ${number}.` : []));
  return [`**Releases that would change: ${count(({ change }) => change)} of ${comparisons.length}.**`, ...others].join(
    ' ',
  );
}

function rowOf({ subject, restarts, holds, lostValues, isRisky, checkedUpTo }: Comparison): string {
  const lists = [[subject], restarts, holds.map(({ reason }) => reason), lostValues];
  const cells = lists.map((texts) => (texts.length > 0 ? literal(texts.join(', ')) : ''));
  const risk = isRisky ? 'yes' : checkedUpTo && `checked only up to ${literal(checkedUpTo)}`;
  return `| ${[...cells, risk ?? ''].join(' | ')} |`;
}

function detailsOf(comparison: Comparison): string {
  const lines = linesOf(comparison).map(({ text }) => text);
  const patch = fitting(lines, MAX_RELEASE_BYTES, (count) => `# Lines left out: ${count}`).join('\n');
  // Only a run of backticks that is as long as the fence can end it.
  const fence = '`'.repeat(Math.max(2, ...(patch.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  return `\n<details><summary>${literal(headingOf(comparison))}</summary>\n\n${fence}diff\n${patch}\n${fence}\n\n</details>`;
}

/**
 * Text that Markdown and HTML show as it is, also in a table. A code span would not do, because a summary has none and
 * renderers disagree about a pipe in one. GitHub notifies nobody whom a `code` element mentions.
 */
function literal(text: string): string {
  const short = shorten(oneLine(text), MAX_TEXT_LENGTH);
  return `<code>${short.replace(/[!-+:<>@[-`{-~]|(?<=www)\./gi, (character) => `&#${character.charCodeAt(0)};`)}</code>`;
}

/** The first parts that fit into `maxBytes` with a line break after each, and then a remark on how many do not. */
function fitting(parts: string[], maxBytes: number, remark: (count: number) => string): string[] {
  let bytes = REMARK_BYTES;
  const end = parts.findIndex((part) => (bytes += Buffer.byteLength(part) + 1) > maxBytes);
  return end < 0 ? parts : [...parts.slice(0, end), remark(parts.length - end)];
}
