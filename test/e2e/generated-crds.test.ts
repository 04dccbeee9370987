import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseChart } from '../../src/charts/contents.ts';
import { buildCrd } from '../../src/generate/crd/definition.ts';
import { generatedFileText } from '../../src/generate/project/generated-file.ts';
import { escapeForGoYaml } from '../../src/formats/helm-yaml.ts';
import { stringifyJson } from '../../src/formats/json.ts';
import { sharedCluster } from '../support/cluster.ts';
import { loadWatch } from '../support/watch.ts';

const RUNS = Number(process.env.CRD_RUNS ?? 8);
const SEED = Number(process.env.CRD_SEED ?? 1);
const cluster = sharedCluster();

async function crdOf(keys, { previous, schema = {} } = {}) {
  const lines = Object.entries(keys).map(([key, value]) => `${key}: ${escapeForGoYaml(stringifyJson(value))}`);
  const files = { 'Chart.yaml': 'name: web', 'values.yaml': "f0: ''", 'values.schema.json': JSON.stringify(schema) };
  const chart = await parseChart(Object.entries(files).map(([name, text]) => ({ name, data: Buffer.from(text) })));
  return buildCrd(await loadWatch(lines.join('\n  ')), chart, previous).crd;
}

/** What kubectl and the API server have against the file that `generate` writes. */
const refusalOf = (crd) =>
  cluster.kubectl(['apply', '--dry-run=server', '--filename=-'], { input: generatedFileText(crd) }).then(
    () => '',
    (error) => error.stderr.slice(0, 2000),
  );

const many = (count, field, prefix = 'f') =>
  Object.fromEntries(Array.from({ length: count }, (_, index) => [`${prefix}${index}`, field]));
const BOUNDED = { type: 'quantity', minimum: 1, maximum: '1Ti' };
const renamed = (count, field, names) =>
  Object.fromEntries(
    Object.keys(many(count)).map((key) => [
      key,
      { ...field, path: key, renamedFrom: Object.keys(many(names, 0, `${key}-`)) },
    ]),
  );
const TEXTS = ['', 'on', '0o7', '1e3', '<<', '=', '"\'\\', ' a ', 'é😀', 'a\n b', '\u0085\u007f\u2028\ufffe', '\u0001'];

test.concurrent.for(
  Object.entries({
    dates: {
      expose: {
        f0: { format: 'date-time', immutable: true },
        a: { format: 'date', default: '2030-01-31', immutable: true },
        b: { format: 'date-time', default: '2030-01-31t10:00:00+01:00', immutable: true },
      },
    },
    'as many strings as have rules': { expose: many(26, {}) },
    '100 strings': { expose: many(100, { immutable: true }) },
    '100 quantities': { expose: many(100, { ...BOUNDED, default: '8Gi', growOnly: true }) },
    '50 renamed strings': { expose: renamed(50, { immutable: true, required: true }, 1) },
    'as many renamed strings as have rules': { expose: renamed(11, { immutable: true }, 1) },
    '10 quantities with 10 names': { expose: renamed(10, { ...BOUNDED, default: '8Gi', growOnly: true }, 9) },
    'nested fields': { expose: { a: { properties: { ...many(200, {}), ...many(200, BOUNDED, 'q') } } } },
    'large limits and defaults': {
      expose: {
        a: { maxLength: 1e9, immutable: true },
        b: { type: 'array', maxItems: 1e12, immutable: true },
        c: { type: 'number', default: 10n ** 20n, growOnly: true },
        d: { default: 10n ** 20n, growOnly: true },
        e: { default: 'a'.repeat(60_000), immutable: true },
      },
    },
    'any text': {
      expose: Object.fromEntries(
        TEXTS.map((text, index) => [`t${index}`, { description: text, enum: [text], default: text, immutable: true }]),
      ),
    },
    'references in an immutable list': { expose: { a: { type: 'array', immutable: true } }, secretRefs: ['a.*'] },
  }),
)('the API server accepts a CRD with %s', async ([, keys]) => {
  expect(await refusalOf(await crdOf(keys))).toBe('');
});

test.concurrent("the API server accepts a CRD whatever patterns the chart's schema has", async () => {
  const patterns = ['^[^]$', 'a{2000}', '(a{100}){100}', '\\cA', '\\p{Script=Greek}', 'a++', '(?>a)', '\\Z', '[\\b]'];
  const properties = Object.fromEntries(patterns.map((pattern, index) => [index, { type: 'string', pattern }]));
  expect(await refusalOf(await crdOf({}, { schema: { properties } }))).toBe('');
});

test('fields that kubectl could not apply are refused', async () => {
  const expose = many(100, { description: 'a'.repeat(3000) });
  await expect(crdOf({ expose })).rejects.toThrow(/Web exposes has \d+ bytes, and its CRD has room for 245000/);
});

const some = (type, keywords) =>
  fc.record({ type: fc.constant(type), description: text, ...keywords }, { requiredKeys: ['type'] });
const text = fc.constantFrom(...TEXTS);
const count = fc.constantFrom(0, 1, 64, 786_000, 786_001, 2 ** 40);
const number = fc.constantFrom(0, -1, 0.5, 1e-7, 2 ** 31, 1e30);
const quantity = fc.constantFrom(0, 2, '500m', '1.5Gi', '1e3');
const name = fc.oneof(fc.stringMatching(/^[a-z][\w-]{0,12}$/), fc.constantFrom('if', 'self', 'a__b', 'a-_b', 'kind'));
const format = fc.constantFrom('date', 'date-time', 'email', 'hostname', 'ipv4', 'ipv6', 'uri', 'uuid');
const { schema } = fc.letrec((tie) => ({
  schema: fc.oneof(
    { maxDepth: 3, depthSize: 'small' },
    fc.oneof(
      some('string', { format, maxLength: count, minLength: count, multiline: fc.boolean() }),
      some('string', { pattern: fc.constantFrom('^a$', '(?i)\\pL'), allowTemplates: fc.boolean() }),
      some('string', { format, enum: fc.uniqueArray(text, { minLength: 1 }) }),
      some('integer', { minimum: number, maximum: number, multipleOf: fc.constant(2) }),
      some('number', { minimum: number, maximum: number, enum: fc.uniqueArray(number, { minLength: 1 }) }),
      some('quantity', { minimum: quantity, maximum: quantity, enum: fc.uniqueArray(quantity, { minLength: 1 }) }),
      some('boolean', {}),
    ),
    some('array', { items: tie('schema'), maxItems: count }),
    some('object', { additionalProperties: tie('schema'), maxProperties: count }),
    some('object', { properties: fc.dictionary(fc.oneof(name, text), tie('schema'), { maxKeys: 4 }) }),
  ),
}));
const field = fc
  .tuple(
    schema,
    fc.constantFrom('', 'immutable', 'growOnly', 'required'),
    fc.oneof(text, number, quantity),
    fc.boolean(),
  )
  .map(([written, flag, chartValue, isRenamed]) => {
    const applies = flag && (flag !== 'growOnly' || ['integer', 'number', 'quantity'].includes(written.type));
    return { written: { ...written, ...(applies && { [flag]: true }) }, chartValue, isRenamed };
  });
const watchKeys = fc.dictionary(name, field, { maxKeys: 100, size: 'max' }).map((fields) => {
  const part = (key) => Object.fromEntries(Object.entries(fields).map(([each, parts]) => [each, parts[key]]));
  const expose = part('written');
  const room = 100 - Object.keys(fields).length;
  for (const key of Object.keys(fields)
    .filter((each) => fields[each].isRenamed)
    .slice(0, room))
    expose[key] = { ...expose[key], path: key, renamedFrom: [`Old${key}`] };
  return { expose, defaultValues: part('chartValue') };
});

test.concurrent('the API server accepts the CRD of random fields, also after others', { timeout: 1e6 }, async () => {
  const property = fc.asyncProperty(watchKeys, fc.option(watchKeys, { freq: 2 }), async (keys, earlier) => {
    const previous = earlier ? await crdOf(earlier) : undefined;
    expect(await refusalOf(await crdOf(keys, { previous }))).toBe('');
  });
  await fc.assert(property, { seed: SEED, numRuns: RUNS, endOnFailure: true });
});
