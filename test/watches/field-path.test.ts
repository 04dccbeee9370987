import { expect, test } from 'vitest';
import { parseFieldPath } from '../../src/watches/field-path.ts';

test.each([
  ['spec.clusterIP', ['spec', 'clusterIP']],
  ['.a.b', ['a', 'b']],
  ['{.ingress[0].ip}', ['ingress', '0', 'ip']],
  ['$.a[*].b.*', ['a', '*', 'b', '*']],
  [String.raw`labels.example\.com/tier`, ['labels', 'example.com/tier']],
  ["labels['example.com/tier']", ['labels', 'example.com/tier']],
  ['a[0][1]', ['a', '0', '1']],
  ['/a/b~1c/0', ['a', 'b/c', '0']],
])('%s has the steps %j', (text, steps) => expect(parseFieldPath(text)).toEqual(steps));

test.each(['', '.', '/', 'a.', 'a..b', '..a', 'a[', 'a[x]', 'a[0]b', '{.a', '/a~', 'ports[?(@.name=="http")].port'])(
  '%j is not a path',
  (text) => expect(parseFieldPath(text)).toBeUndefined(),
);
