// The `upgrades` key of a watch: what a release has to do to go past certain versions of its chart.

import * as z from 'zod/mini';
import * as field from './fields.ts';
import { messageOf } from '../formats/errors.ts';
import type { JsonPath } from '../formats/json.ts';
import { isBelow, parseRange } from '../formats/version-range.ts';
import type { FieldError } from './field-errors.ts';
import { optional, withDefault } from './fields.ts';
import { ALWAYS_PROTECTED, overlap } from './kinds.ts';
import { movePath } from './moves.ts';
import { resolveSource } from './source.ts';
import type { Upgrade, Watch } from './watch.ts';

const MAX_ENTRIES = 50;
const MAX_MOVES = 500;
const MOVES = `a map of up to ${MAX_MOVES} old paths, each with its new path or null`;

/** normalise.ts recognises this validator, because here a key without a value is not the same as no key. */
export const newPath = z.nullable(field.keyPath);

const entry = z.strictObject(
  {
    to: field.exactVersion.check(
      z.describe('The entry applies to a release that goes from below this version to it or above.'),
    ),
    through: optional(
      field.matching(/\S/, 'a range of versions, or the path of a chart'),
      "What a release must run first, and be healthy on: a range in the watch's source, or the path of a chart.",
    ),
    moves: withDefault(
      z
        .record(field.matching(/^[\w-]+(\.[\w-]+)*$/, 'a path of keys, such as auth.password'), newPath, MOVES)
        .check(z.refine((moves) => Object.keys(moves).length <= MAX_MOVES, MOVES)),
      {},
      'The values that this version has renamed, each with its new path, or with null if it is dropped on purpose.',
    ),
    runBefore: withDefault(
      z.array(z.string('a name'), 'a list of operations'),
      [],
      'Operations that must succeed first.',
    ),
    recreate: withDefault(
      z.array(field.qualifiedKind, 'a list of kinds'),
      [],
      'Kinds whose objects are made anew where this upgrade cannot change them, and that the chart does not find by lookup.',
    ),
    rollback: withDefault(field.flag, true, 'With false, going back below this version needs approval.'),
  },
  'a map with to',
);

export const upgradesSchema = z
  .array(entry, 'a list of entries, each with to')
  .check(z.maxLength(MAX_ENTRIES, `at most ${MAX_ENTRIES} entries`));

/** In the order of the file. `onProblem` is called for a `through` that is neither a range nor a chart. */
export async function toUpgrades(
  entries: z.output<typeof upgradesSchema>,
  folder: string,
  onProblem: (path: JsonPath, message: string) => void,
): Promise<Upgrade[]> {
  const upgrades: Upgrade[] = [];
  for (const [index, { through: text, moves, ...rest }] of entries.entries()) {
    let through: Upgrade['through'] = text !== undefined && parseRange(text) ? { range: text } : undefined;
    try {
      if (text !== undefined) through ??= { source: await resolveSource({ chart: text }, folder) };
    } catch (error) {
      onProblem(['upgrades', index, 'through'], `expected a range of versions or a chart: ${messageOf(error)}`);
    }
    upgrades.push({
      ...rest,
      through,
      moves: Object.entries(moves).map(([from, to]) => ({ from: from.split('.'), to })),
    });
  }
  return upgrades;
}

/** What the schema cannot check. `upgrades` are in the order of the file. */
export function findUpgradeProblems(
  upgrades: Upgrade[],
  { operations, protectedKinds, upgrades: sorted }: Watch,
): FieldError[] {
  return upgrades.flatMap(({ to, through, moves, runBefore, recreate }, index) => {
    const at = (key: string, message: string | false | undefined): FieldError[] =>
      message ? [{ path: ['upgrades', index, key], message }] : [];
    const oldPaths = new Set(moves.map(({ from }) => from.join('.')));
    // A value may get an earlier name of its own back, but not that of another value.
    const isMovedAway = (path: string[]): boolean =>
      oldPaths.has(path.join('.')) || !movePath(path, sorted, to).some((each) => each.join('.') === path.join('.'));
    const reused = moves.find((move) => move.to && isMovedAway(move.to))?.to?.join('.');
    const isRepeated = upgrades.slice(0, index).some((other) => !isBelow(other.to, to) && !isBelow(to, other.to));
    const isProtected = (kind: string): boolean =>
      [...ALWAYS_PROTECTED, ...protectedKinds].some((other) => overlap(kind, other));
    const problemOf = (name: string): string | undefined => {
      const params = operations.find((operation) => operation.name === name)?.params;
      if (!params) return `the watch has no operation ${name}`;
      const required = params.required.find((param) => params.properties[param]?.default === undefined);
      return required && `the parameter ${required} of ${name} needs a default, since runBefore gives none`;
    };
    return [
      ...at('to', isRepeated && `version ${to} has an entry already`),
      ...at(
        'through',
        through && 'range' in through && parseRange(through.range)?.includes(to) && `expected a range below ${to}`,
      ),
      ...at(
        'through',
        through && 'source' in through && !('path' in through.source) && 'expected a range, or a chart on disk',
      ),
      ...at(
        'moves',
        reused && `${reused} is both an old and a new path, so nothing tells which of the two a spec means`,
      ),
      ...runBefore.flatMap((name) => at('runBefore', problemOf(name))),
      ...recreate
        .filter(isProtected)
        .flatMap((kind) => at('recreate', `${kind} is a protected kind, whose objects are never deleted`)),
    ];
  });
}

/** The entries that lie between two versions, in either direction. */
export function upgradesBetween(
  { upgrades }: Pick<Watch, 'upgrades'>,
  one: string | undefined,
  other: string | undefined,
): Upgrade[] {
  if (!one || !other) return [];
  return upgrades.filter(({ to }) => isBelow(one, to) !== isBelow(other, to));
}
