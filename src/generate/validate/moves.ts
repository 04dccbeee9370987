import { describeUnknownKey, findUnknownKeys, knownKeysOf } from '../../charts/known-keys.ts';
import { messageOf } from '../../formats/errors.ts';
import { leavesOf, toDottedPath, valuesWith } from '../../formats/json.ts';
import { isBelow } from '../../formats/version-range.ts';
import { movePath } from '../../watches/moves.ts';
import type { Watch } from '../../watches/watch.ts';
import type { ChartLoader, LoadedChart } from '../chart-loader.ts';

const IMAGE_PATH = /(^|\.)image(\.?tag|\.digest)?$|^tag$/i;

/**
 * Checks each move against the charts on both sides of its entry, as far as they can be had. Each message starts with
 * the key of the watch that it is about.
 */
export async function checkMoves(
  watch: Watch,
  { loader, newest }: { loader: ChartLoader; newest: LoadedChart },
): Promise<{ errors: string[]; warnings: string[] }> {
  const [errors, warnings]: [string[], string[]] = [[], []];
  const known = [newest];
  const image = [watch.defaultValues, watch.fixedValues]
    .flatMap((values) => leavesOf(values).map(([path]) => toDottedPath(path)))
    .concat(Object.keys(watch.overrideValues))
    .find((path) => IMAGE_PATH.test(path));
  if (image && watch.upgrades.some(({ through }) => through))
    warnings.push(
      `upgrades: through: a stop gets the watch's present values, so with ${image} it would not run its own image. Leave the image to the chart, or choose it by the chart's version in a values function`,
    );
  for (const { to, through } of watch.upgrades) {
    const request = through && ('source' in through ? through : { ...watch, chartVersion: through.range });
    // The operator may have stored an earlier version of a local chart.
    const isAtHand = through && ('source' in through || !('path' in watch.source));
    const chart =
      request &&
      isAtHand &&
      (await loader
        .load(request)
        .catch((error: unknown) => void errors.push(`upgrades to ${to}: through: ${messageOf(error)}`)));
    if (chart && !isBelow(chart.version, to))
      errors.push(`upgrades to ${to}: through: expected a version below ${to}, got ${chart.version}`);
    else if (chart) known.push(chart);
  }

  for (const { to, moves } of watch.upgrades.filter((entry) => entry.moves.length > 0)) {
    for (const side of ['from', 'to'] as const) {
      const isOnSide = ({ version }: LoadedChart): boolean => isBelow(version, to) === (side === 'from');
      const byVersion = known.filter(isOnSide).sort((one, other) => (isBelow(one.version, other.version) ? -1 : 1));
      const request = { ...watch, chartVersion: `${side === 'from' ? '<' : '>='}${to}` };
      const chart =
        byVersion.at(side === 'from' ? -1 : 0) ??
        ('path' in watch.source ? undefined : await loader.load(request).catch(() => undefined));
      if (!chart) {
        warnings.push(
          `upgrades to ${to}: the ${side === 'from' ? 'old' : 'new'} paths of moves are not checked, because no such chart is at hand`,
        );
        continue;
      }
      const keys = knownKeysOf(chart);
      for (const path of moves.flatMap((move) =>
        move[side] ? movePath(move[side], watch.upgrades, chart.version) : [],
      ))
        for (const unknown of findUnknownKeys(valuesWith(path, ''), keys))
          errors.push(`upgrades to ${to}: moves: in version ${chart.version}, ${describeUnknownKey(unknown)}`);
    }
  }
  return { errors, warnings };
}
