import { oneLine } from '../terminal.ts';
import type { Comparison } from './compare.ts';
import type { Line } from './unified.ts';

export function headingOf({ subject, change }: Comparison): string {
  return oneLine(`${subject}: ${change?.summary ?? 'no change'}`);
}

/** One release as a patch, with its heading and notes as comments. */
export function linesOf(comparison: Comparison): Line[] {
  return [
    { type: 'heading', text: `# ${headingOf(comparison)}` },
    ...comparison.notes.map((note): Line => ({ type: 'context', text: `# ${oneLine(note)}` })),
    ...(comparison.change?.lines ?? []),
  ];
}
