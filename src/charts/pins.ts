import { newestIn, parseRange, type VersionRange } from '../formats/version-range.ts';
import type { ChartChoice } from './chart.ts';

/** Pins are written by tenants, so a feed remembers only so many. */
export const MOST_PINS = 1000;

export type Refusal = Extract<ChartChoice, { message: string }>;

/** Why a pin can never be met, whatever the source holds. */
export function refusePin(pin: string, range: VersionRange | undefined): Refusal | undefined {
  const wanted = parseRange(pin);
  if (!wanted) return { state: 'refused', message: `"${pin.slice(0, 80)}" is not a version or a range` };
  return wanted.exact && range && !range.includes(wanted.text) ? outsideRange(pin, range) : undefined;
}

/** The newest of `versions` within the watch's range and the pin. With neither, the newest stable one. */
export function pickVersion(
  versions: string[],
  { pin, range, source }: { pin?: string; range?: VersionRange; source: string },
): string | Refusal {
  const refusal = pin === undefined ? undefined : refusePin(pin, range);
  if (refusal) return refusal;
  const wanted = parseRange(pin ?? range?.text ?? '*') as VersionRange;
  const version = newestIn(versions, range ? [range, wanted] : [wanted]);
  if (version !== undefined) return version;
  if (range && newestIn(versions, [wanted]) !== undefined) return outsideRange(wanted.text, range);
  const missing = pin === undefined && !range ? 'stable version' : `version ${wanted.text}`;
  return { state: 'unavailable', message: `${source} has no ${missing}` };
}

function outsideRange(pin: string, range: VersionRange): Refusal {
  return { state: 'refused', message: `version ${pin} is outside the watch's range ${range.text}` };
}
