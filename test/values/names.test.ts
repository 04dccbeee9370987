import { expect, test } from 'vitest';
import { changeRulesOf, exposedSpecSchema } from '../../src/generate/crd/exposed.ts';
import { isFieldOf } from '../../src/objects/outputs.ts';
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

const ONLY_IF_BOTH_GIVE_IT = /self.spec.a == oldSelf.spec.a : true$/;

test.each([
  ["default: '{name}-db'", {}, true, ONLY_IF_BOTH_GIVE_IT],
  ["default: ['{release}']", {}, true, ONLY_IF_BOTH_GIVE_IT],
  ['type: string', { a: '{namespace}' }, true, ONLY_IF_BOTH_GIVE_IT],
  ["default: '{other}'", {}, true, /: "{other}"\)$/],
  ["default: '{name}-db'", {}, false, /: "{name}-db"\)$/],
])(
  'the CRD compares an immutable field only with a default that has no names: %s %j %s',
  async (keys, defaults, substituteNames, rule) => {
    const { expose } = await loadWatch(`expose: {a: {immutable: true, ${keys}}}`);
    const spec = exposedSpecSchema(expose, []);
    expect(changeRulesOf(expose, { spec, defaults, substituteNames })[0].rule).toMatch(rule);
  },
);

test.each([
  ['{name}', 'shop', true],
  ['{namespace}-{release}', 'bakery-shop-web', true],
  ['{name}', 'shop-web', false],
  [undefined, 'any', true],
])("an output's name %s matches the object %s: %s", (name, actual, matches) => {
  expect(isFieldOf({ kind: 'Service', name }, { kind: 'Service', name: actual }, names)).toBe(matches);
});
