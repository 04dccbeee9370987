import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { newestIn, parseRange } from '../../src/formats/version-range.ts';
import { locateHelm } from '../chart-sources/library.ts';
import { serve } from '../support/repository.ts';

const VERSIONS =
  '0.0.0 0.0.3 0.0.4 0.2.3 0.3.0 1.0.0 1.2.0-rc.1 1.2.0 1.2.3 1.2.4-beta 1.2.9+b7 v1.3.0 1.10 2.0.0-0 2.0.0 3.1.0'.split(
    ' ',
  );
const RANGES = [
  ...'* 1 1.2 1.2.x v1.2.3 1.2.9 1.2.0-rc.1 ~1.2.3 ~>1 ~0.0.0 ^1.2 ^0.2.3 ^0.0.3 ^0.0 ^1.2.0-0 >1.2 <=1.2 =<1 <2.0.0-1 !=1.2.x !=1.2.3'.split(
    ' ',
  ),
  '>= 1.2, < 2, != 1.2.3',
  '>=1.0.0-0 <2',
  '1.0 - 1.2 || ^3',
];

let helm;
beforeAll(async () => {
  const entries = { web: VERSIONS.map((version) => ({ apiVersion: 'v2', name: 'web', version, urls: ['web.tgz'] })) };
  const { url } = await serve((_, response) => response.end(stringify({ apiVersion: 'v1', entries })));
  helm = await locateHelm();
  await helm.run({ args: ['repo', 'add', 'test', url] });
});

test.each(RANGES)('%s includes the versions that helm finds', async (text) => {
  const { stdout } = await helm.run({ args: ['search', 'repo', '--versions', '--version', text, '--output', 'json'] });
  const range = parseRange(text);
  expect(VERSIONS.filter((version) => range.includes(version)).sort()).toEqual(
    JSON.parse(stdout)
      .map(({ version }) => version)
      .sort(),
  );
});

test.each(['', 'latest', '1.2.3.4', '>=', '1.2,', '1 ||', '>>1', '9'.repeat(30), '1 '.repeat(300)])(
  '%j is not a range',
  (text) => {
    expect(parseRange(text)).toBeUndefined();
  },
);

test.each([
  [['*'], 'v1.10.0'],
  [['^1', '<1.10'], '1.9.0+10'],
  [['1.9.0+2'], '1.9.0+2'],
  [['>=2'], undefined],
  [['>=0-0'], '2.0.0-rc.1'],
])('the newest in %j is %s', (ranges, newest) => {
  const versions = ['latest', '1.9.0+10', '1.9.0+2', 'v1.10.0', '2.0.0-rc.1'];
  expect(newestIn(versions, ranges.map(parseRange))).toBe(newest);
  expect(newestIn(versions.reverse(), ranges.map(parseRange))).toBe(newest);
});
