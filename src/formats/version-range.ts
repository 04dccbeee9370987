import SemVer from 'semver/classes/semver.js';
import semverValid from 'semver/functions/valid.js';

/** A range of chart versions, interpreted as Helm does. npm's rules differ for commas, `!=` and prereleases. */
export interface VersionRange {
  text: string;
  /** Whether the range is a single version, such as `1.2.3`. */
  exact: boolean;
  includes(version: string): boolean;
  /** Whether all its versions are higher than this one. */
  startsAbove(version: string): boolean;
}

/** One term of a range, such as `>=1.2`. */
interface Comparison {
  operator: string;
  bound: SemVer;
  /** How many of major, minor and patch are written as numbers: 2 for both `1.2` and `1.2.x`. */
  numericParts: number;
}

const MAX_RANGE_LENGTH = 512;
const IDENTIFIERS = String.raw`[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`;
const SUFFIX = String.raw`(-${IDENTIFIERS})?(?:\+${IDENTIFIERS})?`;
const VERSION = new RegExp(String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?${SUFFIX}$`);
const COMPARISON = new RegExp(
  String.raw`^(!=|>=|=>|<=|=<|~>|[=><~^])?v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})${SUFFIX}$`,
);

/** Parses a chart version as leniently as Helm does: `v1.2` means 1.2.0. Returns undefined if it is invalid. */
export function parseVersion(text: string): SemVer | undefined {
  const [, major, minor = '0', patch = '0', prerelease = ''] = VERSION.exec(text) ?? [];
  if (major === undefined) return undefined;
  try {
    return new SemVer(`${major}.${minor}.${patch}${prerelease}`, { loose: true });
  } catch {
    return undefined;
  }
}

/** Whether the text has all of major, minor and patch, without leading zeros. It may start with `v`. */
export function isFullVersion(text: string): boolean {
  return semverValid(text) !== null;
}

/** Parses a range such as `^1.2`, `>=1.2, <2` or `1.0 - 1.2 || ^3`. Returns undefined if it is invalid. */
export function parseRange(written: string): VersionRange | undefined {
  const text = written.trim();
  if (text.length > MAX_RANGE_LENGTH) return undefined;
  const alternatives = text.split('||').map(parseAlternative);
  if (!alternatives.every((alternative) => alternative !== undefined)) return undefined;
  return {
    text,
    exact: /^v?\d+\.\d+\.\d+/.test(text) && VERSION.test(text),
    startsAbove(candidate) {
      const version = parseVersion(candidate);
      const isTooLow = (comparison: Comparison): boolean =>
        !!version &&
        !/<|!/.test(comparison.operator) &&
        !meets(version, comparison) &&
        (comparison.operator === '>' || version.compare(comparison.bound) < 0);
      return alternatives.every((comparisons) => comparisons.some(isTooLow));
    },
    includes(candidate) {
      const version = parseVersion(candidate);
      return version !== undefined && alternatives.some((comparisons) => meetsAll(version, comparisons));
    },
  };
}

/**
 * The highest version that is inside every range. A version that is spelled exactly like one of the ranges is
 * preferred, because that is the only way to select one build (`1.9.0+2`) among several of the same version.
 */
export function newestIn(versions: Iterable<string>, ranges: VersionRange[]): string | undefined {
  let newest: { text: string; version: SemVer } | undefined;
  for (const text of versions) {
    const version = parseVersion(text);
    if (!version || !ranges.every((range) => range.includes(text))) continue;
    if (ranges.some((range) => range.exact && range.text === text)) return text;
    const order =
      newest && (version.compare(newest.version) || text.localeCompare(newest.text, 'en', { numeric: true }));
    if (order === undefined || order > 0) newest = { text, version };
  }
  return newest?.text;
}

/** Parses the text between two `||` into comparisons, all of which a version must meet. */
function parseAlternative(text: string): Comparison[] | undefined {
  const comparisons = text
    .trim()
    .replace(/([^\s,]+)\s+-\s+([^\s,]+)/g, '>=$1,<=$2')
    .replace(/([=><~^])\s+/g, '$1')
    .split(/\s*,\s*|\s+/)
    .map(parseComparison);
  return comparisons.every((comparison) => comparison !== undefined) ? comparisons : undefined;
}

function parseComparison(text: string): Comparison | undefined {
  const [, operator = '=', numbers, prerelease = ''] = COMPARISON.exec(text) ?? [];
  if (numbers === undefined) return undefined;
  const parts = /^[\d.]*/.exec(numbers)?.[0].split('.').filter(Boolean) ?? [];
  const bound = parseVersion(`${parts.join('.') || '0'}${prerelease}`);
  return bound && { operator, bound, numericParts: parts.length };
}

function meetsAll(version: SemVer, comparisons: Comparison[]): boolean {
  const wantsPrereleases = comparisons.some(({ bound }) => bound.prerelease.length > 0);
  if (version.prerelease.length > 0 && !wantsPrereleases) return false;
  return comparisons.every((comparison) => meets(version, comparison));
}

function meets(version: SemVer, { operator, bound, numericParts }: Comparison): boolean {
  const order = version.compare(bound);
  const differences = [version.major - bound.major, version.minor - bound.minor, version.patch - bound.patch];
  // Compares only the first `parts` of major, minor and patch, which is how a wildcard is ignored.
  const orderOfFirst = (parts: number): number => differences.slice(0, parts).find(Boolean) ?? 0;
  const partial = numericParts === 1 || numericParts === 2;
  switch (operator) {
    case '<':
      return order < 0;
    case '>=':
    case '=>':
      return order >= 0;
    case '>':
      return (partial ? orderOfFirst(numericParts) : order) > 0;
    case '<=':
    case '=<':
      return (numericParts === 3 ? order : orderOfFirst(numericParts || 2)) <= 0;
    case '!=':
      return partial
        ? orderOfFirst(numericParts) !== 0 || (numericParts === 2 && version.comparePre(bound) !== 0)
        : order !== 0;
    case '~':
    case '~>': {
      const unbounded = !partial && bound.major + bound.minor + bound.patch === 0;
      return order >= 0 && (unbounded || orderOfFirst(Math.min(numericParts, 2)) === 0);
    }
    case '^':
      return order >= 0 && orderOfFirst(partsFixedByCaret(bound, numericParts)) === 0;
    default:
      return numericParts === 3 ? order === 0 : order >= 0 && orderOfFirst(numericParts) === 0;
  }
}

/** `^` fixes a version up to its first part that is not zero: `^1.2` fixes one part, and `^0.2.3` fixes two. */
function partsFixedByCaret(bound: SemVer, numericParts: number): number {
  if (bound.major > 0 || numericParts === 1) return 1;
  return bound.minor > 0 || numericParts === 2 ? 2 : 3;
}

/** Whether one version is lower than another. It is not if either is invalid. */
export function isBelow(version: string, other: string): boolean {
  const [left, right] = [parseVersion(version), parseVersion(other)];
  return !!left && !!right && left.compare(right) < 0;
}
