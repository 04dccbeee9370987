import { expect, test } from 'vitest';
import { toDottedPath } from '../../src/formats/json.ts';
import { changedPaths, changedValues, MAX_CHANGES } from '../../src/values/changes.ts';

test.for([
  ['an edit', { a: { b: 1, c: 1 } }, { a: { b: 2, c: 1 } }, ['a.b']],
  ['a longer list', { a: [1] }, { a: [1, 2] }, ['a[1]']],
  ['a new map with one key', {}, { image: { tag: 'x' } }, ['image.tag']],
  ['a removed map with two keys', { a: { b: { c: 1, d: 1 } } }, {}, ['a.b']],
  ['an integer and the equal float', { a: 1n }, { a: 1 }, []],
])('changed paths for %s', ([, before, after, paths]) => {
  expect(changedPaths(before, after).map(toDottedPath)).toEqual(paths);
});

test('of a huge map only the first differences are listed, each with both values', () => {
  const mapOf = (value) => Object.fromEntries(Array.from({ length: 50_000 }, (_, index) => [`k${index}`, value]));
  const changes = changedValues({ map: mapOf(1) }, { map: mapOf(2) });
  expect([changes.length, changes[0]]).toEqual([MAX_CHANGES, { path: ['map', 'k0'], before: 1, after: 2 }]);
});
