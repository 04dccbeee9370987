import { expect, test } from 'vitest';
import { unexplainedFieldsOf } from '../../src/release/unexplained-fields.ts';

const object = (kind, name, content = {}) => ({ apiVersion: 'v1', kind, metadata: { name }, ...content });
const map = (data) => object('ConfigMap', 'a', { data });
const pod = (metadata) => object('Deployment', 'a', { spec: { template: { metadata } } });

test.for([
  ['a changed field', [map({ a: '1' })], [map({ a: '2' })], [map({ a: '2' })], ['data.a of ConfigMap a']],
  ['an added empty map', [map({ a: '1', b: {} })], [map({ a: '1' })], [map({ a: '1' })], ['data.b of ConfigMap a']],
  ['an added object', [map({}), object('Job', 'x')], [map({})], [map({})], ['Job x']],
  ['a random field', [map({ a: '1' })], [map({ a: '2' })], [map({ a: '3' })], []],
  [
    'a changed field beside a random one',
    [map({ a: '1', ab: '1' })],
    [map({ a: '2', ab: '2' })],
    [map({ a: '3', ab: '2' })],
    ['data.ab of ConfigMap a'],
  ],
  ['a name with the revision', [object('Job', 'x-3')], [object('Job', 'x-4')], [object('Job', 'x-1')], []],
  [
    'a changed field beside such a name',
    [map({ a: '1' })],
    [map({ a: '2' })],
    [map({ a: '2' }), object('ConfigMap', 'x-1')],
    ['data.a of ConfigMap a'],
  ],
  ['another order', [map({}), object('Job', 'x')], [object('Job', 'x'), map({})], [], []],
  ['whitespace and nulls', [map({ a: 'x\n', b: null })], [map({ a: 'x' })], [map({ a: 'x' })], []],
  [
    'labels of pods',
    [pod({ labels: { chart: 'a-1_abc' } })],
    [pod({ labels: { chart: 'a-1' } })],
    [pod({ labels: { chart: 'a-1' } })],
    ['(spec.template.metadata.labels.chart of Deployment a)'],
  ],
  [
    "Flux's labels",
    [{ ...map({}), metadata: { name: 'a', labels: { 'helm.toolkit.fluxcd.io/name': 'a' } } }],
    [map({})],
    [map({})],
    [],
  ],
  ['a Secret', [object('Secret', 'a', { data: { a: '1' } })], [], [], ['(Secret a)']],
])('the unexplained fields of %s', async ([, stored, upgraded, installed, expected]) => {
  const fields = await unexplainedFieldsOf(stored, upgraded, async () => installed);
  expect(fields.map(({ name, mayBeHarmless }) => (mayBeHarmless ? `(${name})` : name))).toEqual(expected);
});
