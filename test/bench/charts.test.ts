import { expect, test } from 'vitest';
import { differencesOf } from '../../bench/charts/compare.ts';

const pod = (spec, metadata = {}) => ({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a', ...metadata }, spec });

test.for([
  ['the order of keys', [pod({ x: 1, y: 2 })], [pod({ y: 2, x: 1 })], []],
  ['a value', [pod({ x: 1 })], [pod({ x: '1' })], ['Pod a spec.x']],
  ['an empty map', [pod({ emptyDir: {} })], [pod({})], ['Pod a spec.emptyDir']],
  ['an empty item', [pod({ ingress: [{}] })], [pod({ ingress: [] })], ['Pod a spec.ingress.0']],
  ['a missing object', [pod({})], [], ['Pod a']],
  ['the namespace', [pod({})], [pod({}, { namespace: 'b' })], ['Pod a', 'Pod b/a']],
])('the comparison with plain helm, for %s', ([, one, other, expected]) => {
  expect(differencesOf(one, other)).toEqual(expected);
});
