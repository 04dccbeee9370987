import SemVer from 'semver/classes/semver.js';

/** A version range with Helm's meaning, which differs from npm's in commas, `!=` and prereleases. */
export interface VersionRange {
  text: string;
  /** Whether the range names one version. */
  exact: boolean;
  includes(version: string): boolean;
}

interface Comparison {
  operator: string;
  bound: SemVer;
  /** How many of major, minor and patch are numbers and not wildcards. */
  given: number;
}

const LONGEST_RANGE = 512;
const IDENTIFIERS = String.raw`[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*`;
const SUFFIX = String.raw`(-${IDENTIFIERS})?(?:\+${IDENTIFIERS})?`;
const VERSION = new RegExp(String.raw`^v?(\d+)(?:\.(\d+))?(?:\.(\d+))?${SUFFIX}$`);
const COMPARISON = new RegExp(
  String.raw`^(!=|>=|=>|<=|=<|~>|[=><~^])?v?((?:\d+|[xX*])(?:\.(?:\d+|[xX*])){0,2})${SUFFIX}$`,
);

/** As leniently as Helm reads a chart's version: `v1.2` is 1.2.0. */
export function parseVersion(text: string): SemVer | undefined {
  const [, major, minor = '0', patch = '0', prerelease = ''] = VERSION.exec(text) ?? [];
  if (major === undefined) return undefined;
  try {
    return new SemVer(`${major}.${minor}.${patch}${prerelease}`, { loose: true });
  } catch {
    return undefined;
  }
}

export function parseRange(written: string): VersionRange | undefined {
  const text = written.trim();
  if (text.length > LONGEST_RANGE) return undefined;
  const alternatives = text.split('||').map(parseAlternative);
  if (!alternatives.every((alternative) => alternative !== undefined)) return undefined;
  return {
    text,
    exact: /^v?\d+\.\d+\.\d+/.test(text) && VERSION.test(text),
    includes(candidate) {
      const version = parseVersion(candidate);
      return version !== undefined && alternatives.some((comparisons) => meetsAll(version, comparisons));
    },
  };
}

/** The highest version inside every range. One spelled exactly like a range wins, which tells builds (`+2`) apart. */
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
  return bound && { operator, bound, given: parts.length };
}

function meetsAll(version: SemVer, comparisons: Comparison[]): boolean {
  const wantsPrereleases = comparisons.some(({ bound }) => bound.prerelease.length > 0);
  if (version.prerelease.length > 0 && !wantsPrereleases) return false;
  return comparisons.every((comparison) => meets(version, comparison));
}

function meets(version: SemVer, { operator, bound, given }: Comparison): boolean {
  const order = version.compare(bound);
  const differences = [version.major - bound.major, version.minor - bound.minor, version.patch - bound.patch];
  const orderOfFirst = (parts: number): number => differences.slice(0, parts).find(Boolean) ?? 0;
  const partial = given === 1 || given === 2;
  switch (operator) {
    case '<':
      return order < 0;
    case '>=':
    case '=>':
      return order >= 0;
    case '>':
      return (partial ? orderOfFirst(given) : order) > 0;
    case '<=':
    case '=<':
      return (given === 3 ? order : orderOfFirst(given || 2)) <= 0;
    case '!=':
      return partial ? orderOfFirst(given) !== 0 || (given === 2 && version.comparePre(bound) !== 0) : order !== 0;
    case '~':
    case '~>': {
      const unbounded = !partial && bound.major + bound.minor + bound.patch === 0;
      return order >= 0 && (unbounded || orderOfFirst(Math.min(given, 2)) === 0);
    }
    case '^': {
      const fixedParts = bound.major > 0 || given === 1 ? 1 : bound.minor > 0 || given === 2 ? 2 : 3;
      return order >= 0 && orderOfFirst(fixedParts) === 0;
    }
    default:
      return given === 3 ? order === 0 : order >= 0 && orderOfFirst(given) === 0;
  }
}
