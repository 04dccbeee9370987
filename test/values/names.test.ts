import { expect, test } from 'vitest';
import { decodeWatchValues, encodeWatchValues } from '../../src/reconcile/store/values-file.ts';
import { secretsOf } from '../../src/release/mask.ts';
import { asEarlier, finalValues, watchValuesOf } from '../../src/values/layers.ts';
import { loadWatch } from '../support/watch.ts';

const names = { name: 'shop', namespace: 'bakery', release: 'shop-web' };
const KEYS = `releaseName: '{name}-web'
  defaultValues: {old: '{release}-database', '{name}': ['{{name}} \${name} {other} {constructor} {"a":"{name}"}', 1]}
  fixedValues: {fixed: '{name}.{namespace}'}
  upgrades: [{to: 2.0.0, moves: {old: new}}]
  secretRefs: [given]
  expose:
    given: {}
    host: {default: '{name}.example.org'}
    tier: {default: s, presets: {s: {bucket: '{namespace}-small'}}}`;
const own = { names, fields: { given: '{name}' }, layers: [] };

test("names are filled into the watch's strings, and into nothing else", async () => {
  const values = watchValuesOf(await loadWatch(`${KEYS}\n  substituteNames: true`), { override: '{name}' });
  const stored = decodeWatchValues(encodeWatchValues(values), values.digest);
  expect(finalValues(stored, own, '2.0.0')).toEqual({
    new: 'shop-web-database',
    '{name}': ['{{name}} ${name} {other} {constructor} {"a":"shop"}', 1n],
    fixed: 'shop.bakery',
    host: 'shop.example.org',
    bucket: 'bakery-small',
    given: '{name}',
    override: '{name}',
  });
});

test('a release gets no names until a rollout has brought it substituteNames', async () => {
  const [earlier, newest] = await Promise.all([KEYS, `${KEYS}\n  substituteNames: true`].map(loadWatch));
  const kept = asEarlier(watchValuesOf(earlier, {}), watchValuesOf(newest, {}), '2.0.0');
  expect(finalValues(kept, own, '2.0.0').fixed).toBe('{name}.{namespace}');
});

test('the mask tells a value with names in it from one that came from a Secret', async () => {
  const watch = await loadWatch(`${KEYS}\n  substituteNames: true`);
  const values = watchValuesOf(watch, {});
  const resource = { metadata: { name: 'shop', namespace: 'bakery' }, spec: {} };
  const configs = [{ values: finalValues(values, { ...own, fields: { given: 'from-a-secret' } }, '2.0.0') }];
  expect(await secretsOf({ resource, watch, values, configs, objects: [] })).toEqual(['from-a-secret']);
});
