import picocolors from 'picocolors';
import { oneLine, printable, type Terminal } from '../terminal.ts';
import type { Comparison } from './compare.ts';
import type { DiffError } from './context.ts';
import { markdownOf } from './markdown.ts';
import { linesOf } from './text.ts';
import type { Line } from './unified.ts';

const STYLES = { heading: 'bold', range: 'cyan', added: 'green', removed: 'red' } as const;

export interface ReportOptions extends Terminal {
  output: 'text' | 'json' | 'markdown';
  colour: boolean;
}

export interface DiffCounts {
  changed: number;
  /** The changes that are held or refused, delete an object, or take data or a value out of a release. */
  risky: number;
  failed: number;
}

/**
 * Prints the changes to standard output: as text one by one, and in the other formats as one document at the end. Errors,
 * and the notes on releases that do not change, go to standard error in every format.
 */
export async function report(
  results: AsyncIterable<Comparison | DiffError>,
  { print, warn, output, colour }: ReportOptions,
): Promise<DiffCounts> {
  const colours = picocolors.createColors(colour);
  const paint = ({ type, text }: Line): string => (type === 'context' ? text : colours[STYLES[type]](text));
  const errors: string[] = [];
  const comparisons: Comparison[] = [];
  const counts = { changed: 0, risky: 0 };
  for await (const result of results) {
    if ('error' in result) {
      const error = oneLine(`${result.subject}: ${result.error}`);
      // An invalid chart gives the same error for every resource of its kind.
      if (errors.includes(error)) continue;
      errors.push(error);
      warn(`error: ${error}`);
      continue;
    }
    if (result.isRisky) counts.risky++;
    if (result.change) counts.changed++;
    else for (const note of result.notes) warn(oneLine(`${result.subject}: ${note}`));
    if (output !== 'text') comparisons.push(result);
    else if (result.change) print((counts.changed > 1 ? '\n' : '') + linesOf(result).map(paint).join('\n'));
  }
  if (output === 'json') print(printable(JSON.stringify({ items: comparisons.map(itemOf), errors }, undefined, 2)));
  if (output === 'markdown') print(markdownOf(comparisons, errors));
  return { ...counts, failed: errors.length };
}

function itemOf({ resource, change, isRisky, restarts, holds, lostValues, notes }: Comparison): object {
  const diff = change?.lines.map(({ text }) => `${text}\n`).join('');
  return {
    ...resource,
    changed: !!change,
    risky: isRisky,
    summary: change?.summary,
    restarts,
    holds,
    lostValues,
    notes,
    diff,
  };
}
