import { format } from '@cfworker/json-schema';
import { expect, test } from 'vitest';
import { paramsProblemOf } from '../../src/operations/params.ts';
import { specSchemaOf } from '../../src/watches/expose.ts';
import { findFieldErrors } from '../../src/watches/field-errors.ts';
import { loadWatch } from '../support/watch.ts';

async function operationWith(schema) {
  const operations = { load: { params: { a: schema }, steps: [{ apply: 'job.yaml' }] } };
  return (await loadWatch(`operations: ${JSON.stringify(operations)}`)).operations[0];
}
const problemOf = async (schema, a) => paramsProblemOf(await operationWith(schema), { a });
const listOf = (items) => ({ type: 'array', items });

// With a check that backtracks, these tests would never end.
const SLUG = { pattern: '^([a-z0-9]+-?)+$' };

test.each(
  [100, 2000, 20_000].flatMap((length) => [
    [length, SLUG, `${'a'.repeat(length)}!`, `must match ${SLUG.pattern}`],
    [length, { format: 'url' }, `http://${'a'.repeat(length)}!`, 'must have the format url'],
    [length, { format: 'url' }, `http://${'a:@'.repeat(length)}!`, 'must have the format url'],
  ]),
)('refuses %d characters that nearly fit %j, at any depth', async (_, schema, text, message) => {
  expect(await problemOf(schema, text)).toBe(`The parameter a ${message}`);
  expect(await problemOf(listOf(schema), [text])).toBe(`The parameter a[0] ${message}`);
  expect(await problemOf({ type: 'object', properties: { b: schema } }, { b: text })).toBe(
    `The parameter a.b ${message}`,
  );
  const deep = listOf({ additionalProperties: { allOf: [schema] } });
  expect(await problemOf(deep, [{ b: text }])).toBe(`The parameter a[0].b ${message}`);
});

const NEAR_MISSES = ['', 'http://', 'a@', '/', '#/', '0/', '{', 'P'].flatMap((start) =>
  ['a', 'a.', 'a-', '1', ':', '/', '%41', '\\p{L}'].flatMap((unit) =>
    [100, 5000].map((count) => `${start}${unit.repeat(count)}~ [`),
  ),
);

test.each(Object.keys(format))('refuses long texts that nearly have the format %s', async (name) => {
  const operation = await operationWith({ format: name });
  const problems = new Set(NEAR_MISSES.map((a) => paramsProblemOf(operation, { a })));
  expect([...problems]).toEqual([`The parameter a must have the format ${name}`]);
});

test.each([SLUG, ...['email', 'hostname', 'uri'].map((name) => ({ format: name }))])(
  'refuses long texts that nearly fit the exposed field %j',
  async (field) => {
    const schema = specSchemaOf((await loadWatch(`expose: {a: ${JSON.stringify(field)}}`)).expose);
    expect(NEAR_MISSES.filter((a) => findFieldErrors({ a }, schema).next().done)).toEqual([]);
  },
);

test.each([
  'https://user:pw@a-b.example.com:8443/x?y#z',
  'FTP://bücher.example',
  'http://203.0.113.7/',
  'http://10.example.com',
  'http://10.0.0.1',
  'http://u@172.16.0.1:80/a',
  'http://localhost',
  'http://a--b.com',
  'http://a.com/b c',
  'ssh://a.com',
])('judges the URL %s as the JSON Schema library does', async (url) => {
  expect((await problemOf({ format: 'url' }, url)) === undefined).toBe(format.url(url));
});

test.each([
  [{}, 'a\n{{ b }}', undefined, undefined],
  [{ pattern: '^\\u00e9\\s(?<name>.)(?<!x)$' }, 'é\u00a0y', 'é x', 'must match'],
  [{ format: 'uri' }, `https://example.com/${'a'.repeat(5000)}`, 'a b', 'must have the format uri'],
  [{ format: 'regex' }, '\\p{L}+', '(', 'must have the format regex'],
  [{ format: 'password' }, 'a', undefined, undefined],
  [{ type: ['string', 'null'] }, null, 1, 'must be a string or null'],
  [{ const: 1 }, 1, 2, 'must be one of 1'],
  [{ enum: ['a', 'bb'], maxLength: 1 }, 'a', 'bb', 'must have at most 1 characters'],
  [{ minimum: 2 }, '1', 1, 'must be at least 2'],
  [{ exclusiveMinimum: 0 }, 1, 0, 'must be more than 0'],
  [{ maximum: 2, exclusiveMaximum: true }, 1, 2, 'must be less than 2'],
  [{ multipleOf: 0.1 }, 0.3, 0.35, 'must be a multiple of 0.1'],
  [{ uniqueItems: true }, [{ a: 1 }, { a: 2 }], [{ a: 1 }, { a: 1 }], 'must not repeat an item'],
  [{ minProperties: 1 }, { b: 1 }, {}, 'must have at least 1 keys'],
  [{ properties: { b: { required: true } }, required: ['b'] }, { b: {}, c: 1 }, {}, '.b is required'],
  [{ properties: { if: true }, additionalProperties: false }, { if: 1 }, { c: 1 }, '.c is not a field'],
  [{ anyOf: [{ type: 'string' }, { minimum: 1 }] }, 1, 0, 'must meet a schema of anyOf'],
  [{ oneOf: [{ minimum: 1 }, { minimum: 2 }] }, 1, 2, 'must meet exactly one schema of oneOf'],
  [{ not: { pattern: '^kube-' } }, 'a', 'kube-a', 'must not meet the schema of not'],
])('checks items against %j', async (schema, good, bad, message) => {
  expect(await problemOf(listOf(schema), [good])).toBeUndefined();
  if (message) expect(await problemOf(listOf(schema), [bad])).toContain(message);
});

test.each([
  [{ pattern: '(' }, 'params.a.pattern: expected RE2 syntax'],
  [{ pattern: '^(?!x)' }, 'params.a.pattern: expected RE2 syntax'],
  [listOf({ anyOf: [{ properties: { b: { pattern: '(a)\\1' } } }] }), 'properties.b.pattern: expected RE2 syntax'],
  [listOf({ patternProperties: {} }), 'params.a.items.patternProperties: a parameter takes only'],
  [listOf({ $ref: '#' }), 'params.a.items.$ref: a parameter takes only'],
])('watches.yaml may not have the parameter %j', async (schema, error) => {
  await expect(operationWith(schema)).rejects.toThrow(error);
});
