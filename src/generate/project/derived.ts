import { isDeepStrictEqual } from 'node:util';
import { digestOf } from '../../formats/json.ts';
import { parseHelmYaml } from '../../formats/helm-yaml.ts';
import { toYaml } from './files.ts';

const HEADER = /^# Made by chartwright generate \((\w+)\).*\n/m;

/** A derived file's text. The checksum in its first line tells later whether somebody edited it. */
export function derivedText(object: object): string {
  const body = toYaml(object);
  return `# Made by chartwright generate (${checksum(body)}). Edit it by a patch, or delete this line to own it.\n${body}`;
}

export type DerivedState =
  | 'missing'
  | 'current'
  | 'stale'
  /** It has no header, so it is the user's. */
  | 'owned'
  | 'edited'
  /** Edited, and the charts have changed since. */
  | 'conflicting';

export function stateOf(existing: string | undefined, wanted: string): DerivedState {
  if (existing === undefined) return 'missing';
  if (existing === wanted) return 'current';
  const recorded = HEADER.exec(existing)?.[1];
  if (recorded === undefined) return 'owned';
  if (recorded === checksum(existing.replace(HEADER, ''))) return 'stale';
  if (sameData(existing, wanted)) return 'current';
  return recorded === HEADER.exec(wanted)?.[1] ? 'edited' : 'conflicting';
}

function checksum(body: string): string {
  return digestOf(body).slice(0, 12);
}

export function sameData(one: string, other: string): boolean {
  try {
    return isDeepStrictEqual(parseHelmYaml(one), parseHelmYaml(other));
  } catch {
    return false;
  }
}
