import { Cron } from 'croner';
import { parseDuration } from './duration.ts';

interface Field {
  min: number;
  max: number;
  /** The names of its values, from `min` on. */
  names?: string[];
}

const FIELDS: Field[] = [
  { min: 0, max: 59 },
  { min: 0, max: 23 },
  { min: 1, max: 31 },
  { min: 1, max: 12, names: 'jan feb mar apr may jun jul aug sep oct nov dec'.split(' ') },
  { min: 0, max: 6, names: 'sun mon tue wed thu fri sat'.split(' ') },
];

/** A cron expression of five fields, as a CronJob has, and the time zone in which it is read. */
export interface Schedule {
  schedule: string;
  timeZone: string;
}

/** Whether the text is a cron expression that names at least one time in the future. */
export function isCronExpression(schedule: string): boolean {
  try {
    // The library also takes a date, which names a single time and has no spaces.
    return /^@|\s/.test(schedule) && Number.isFinite(nextTimeOf({ schedule, timeZone: 'UTC' }, Date.now()));
  } catch {
    return false;
  }
}

export function isTimeZone(timeZone: string): boolean {
  try {
    return new Intl.DateTimeFormat('en', { timeZone }).resolvedOptions().timeZone !== '';
  } catch {
    return false;
  }
}

/** The first time of the schedule that is later than `after`. */
export function nextTimeOf({ schedule, timeZone }: Schedule, after: number): number {
  const interval = parseDuration(/^@every (.*)/.exec(schedule)?.[1] ?? '');
  if (interval !== undefined) {
    // A CronJob counts from its creation. Counting from the epoch gives the same spacing, with nothing to store.
    const period = Math.max(1, Math.floor(interval / 1000)) * 1000;
    return (Math.floor(after / period) + 1) * period;
  }
  const pattern = schedule
    .split(/\s+/)
    .map((text, index) => (FIELDS[index] ? spelledOut(text, FIELDS[index]) : text))
    .join(' ');
  return new Cron(pattern, { mode: '5-part', timezone: timeZone }).nextRun(new Date(after))?.getTime() ?? Infinity;
}

/** A field with its values listed, because the library reads steps differently from the CronJob controller. */
function spelledOut(text: string, field: Field): string {
  const terms = text.split(',').filter(Boolean);
  // If one of the two fields for days is `*`, only the other counts. Otherwise a day may match either.
  if (terms.some((term) => /^[*?](\/0*1)?$/.test(term))) return '*';
  return terms.flatMap<number | string>((term) => valuesOf(term, field) ?? term).join();
}

/** Undefined for a term that a CronJob would refuse. The library knows a few more, such as `L`, and refuses the rest. */
function valuesOf(term: string, { min, max, names = [] }: Field): number[] | undefined {
  const [, any, first = '', last, step] = /^(?:([*?])|(\w+)(?:-(\w+))?)(?:\/(\d+))?$/.exec(term.toLowerCase()) ?? [];
  const numberOf = (word: string): number => {
    if (names.includes(word)) return min + names.indexOf(word);
    return /^\d+$/.test(word) ? Number(word) : NaN;
  };
  const start = any ? min : numberOf(first);
  const end = last === undefined && (any || step) ? max : numberOf(last ?? first);
  const stride = Number(step ?? 1);
  if (!(min <= start && start <= end && end <= max && stride > 0)) return undefined;
  return Array.from({ length: Math.floor((end - start) / stride) + 1 }, (_, index) => start + index * stride);
}
