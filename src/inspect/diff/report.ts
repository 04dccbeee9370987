import { messageOf } from '../../formats/errors.ts';
import { keyOf } from '../../kube/object.ts';
import { watchId } from '../../watches/watch.ts';
import { inOrder } from '../in-order.ts';
import { oneLine, type Terminal } from '../terminal.ts';
import { labelOf, type Candidate, type Context, type Fault } from './context.ts';
import { forecast } from './forecast.ts';
import { unifiedDiff, type Line } from './unified.ts';

/** Each may be a helm process of some 70 MiB. */
const RELEASES_AT_ONCE = 4;
const COLOURS: Record<Line['type'], number | undefined> = {
  heading: 1,
  range: 36,
  added: 32,
  removed: 31,
  context: undefined,
};

export interface Tally {
  changed: number;
  failed: number;
}

type Outcome =
  Fault | { subject: string; notes: string[]; change?: { release: string; summary: string; lines: Line[] } };

/** Prints each release in turn. Only changes go to standard output. */
export async function report(
  entries: (Candidate | Fault)[],
  context: Context,
  { print, warn, colour }: Terminal & { colour: boolean },
): Promise<Tally> {
  const errors = new Set<string>();
  const takers = new Map<string, string>();
  const paint = ({ type, text }: Line): string =>
    colour && COLOURS[type] ? `\x1b[${COLOURS[type]}m${text}\x1b[0m` : text;
  const fail = ({ subject, fault }: Fault): void => {
    const line = `error: ${oneLine(`${subject}: ${fault}`)}`;
    // A broken chart fails every resource of its kind with the same words.
    if (!errors.has(line)) warn(line);
    errors.add(line);
  };

  for await (const outcome of inOrder(entries, RELEASES_AT_ONCE, (entry) => outcomeOf(entry, context))) {
    context.signal.throwIfAborted();
    if ('fault' in outcome) {
      fail(outcome);
      continue;
    }
    const { subject, notes, change } = outcome;
    const rival = change && takers.get(change.release);
    if (!change) {
      for (const note of notes) warn(oneLine(`${subject}: ${note}`));
    } else if (rival) {
      fail({ subject, fault: `${rival} would take the release ${change.release} too. Give one of them another name` });
    } else {
      takers.set(change.release, subject);
      const remarks = [
        ...notes,
        ...(change.lines.length === 0 ? ['It gets a new revision, in which no object differs'] : []),
      ];
      const heading = paint({ type: 'heading', text: `# ${oneLine(`${subject}: ${change.summary}`)}` });
      const lines = [heading, ...remarks.map((note) => `# ${oneLine(note)}`), ...change.lines.map(paint)];
      print((takers.size > 1 ? '\n' : '') + lines.join('\n'));
    }
  }
  return { changed: takers.size, failed: errors.size };
}

async function outcomeOf(entry: Candidate | Fault, context: Context): Promise<Outcome> {
  if ('fault' in entry) return entry;
  let subject = `the watch of ${watchId(entry.watch)}`;
  try {
    await context.project.fleetOf(entry.watch);
    subject = labelOf(entry.resource);
    const { notes, change } = await forecast(entry, context);
    if (!change) return { subject, notes };
    const { release, summary, mask } = change;
    return {
      subject,
      notes: notes.map(mask),
      change: { release: keyOf(release), summary, lines: unifiedDiff(change) },
    };
  } catch (error) {
    return { subject, fault: messageOf(error) };
  }
}
