import { describe, expect, test } from 'vitest';
import { parseChart } from '../../src/generate/contents.ts';
import { describeValues } from '../../src/generate/crd/comments.ts';
import { shapeOfJsonSchema } from '../../src/generate/crd/json-schema.ts';
import { narrowings } from '../../src/generate/crd/narrowing.ts';
import { toStructuralSchema } from '../../src/generate/crd/structural.ts';
import { shapeOfValues } from '../../src/generate/crd/values-shape.ts';

const plain = (value) => JSON.parse(JSON.stringify(value));
const structural = (shape, bytes = 245_000) => plain(toStructuralSchema(shape, bytes).schema);
const convert = (key, rest = {}) => structural(shapeOfJsonSchema({ properties: { key }, ...rest })).properties.key;
const OPEN = { nullable: true, 'x-kubernetes-preserve-unknown-fields': true };
const TEXT = { type: 'string', nullable: true };

describe('values.schema.json', () => {
  test.each([
    ['a default is dropped', { type: 'string', default: 'x', format: 'uri' }, TEXT],
    ['null in a union', { anyOf: [{ type: 'null' }, { type: 'string', minLength: 1 }] }, { ...TEXT, minLength: 1 }],
    ['integer or number', { type: ['integer', 'number'] }, { type: 'number', nullable: true }],
    ['integer or string', { type: ['string', 'integer'] }, { 'x-kubernetes-int-or-string': true, nullable: true }],
    ['any other union', { type: ['string', 'boolean'] }, OPEN],
    [
      'joined choices',
      { type: 'string', oneOf: [{ const: 'a' }, { enum: ['b'] }] },
      { ...TEXT, allOf: [{ enum: ['a', 'b'] }] },
    ],
    ['choices beside free text', { anyOf: [{ type: 'string', enum: ['a'] }, { type: 'string' }] }, TEXT],
    [
      'allOf',
      { allOf: [{ type: 'number' }, { type: 'integer', minimum: 1 }] },
      { type: 'integer', nullable: true, minimum: 1 },
    ],
    ['a fraction as a bound', { type: 'integer', maximum: 1.5 }, { type: 'integer', nullable: true }],
    ['a pattern that Go lacks', { type: 'string', pattern: '^(?!x)' }, TEXT],
    ['a tuple', { type: 'array', items: [{ type: 'string' }] }, { type: 'array', nullable: true, items: OPEN }],
    ['a remote reference', { $ref: 'https://example.org/schema.json' }, OPEN],
    ['a reference to nothing', { $ref: '#/no/such/100%' }, OPEN],
    ['control characters', { description: 'a\u0099b\u001bc\u2028d\ne' }, { description: 'a b c d\ne', ...OPEN }],
    ['a boolean schema', true, OPEN],
    [
      'keys by pattern',
      { type: 'object', patternProperties: { '^x': {} }, additionalProperties: { type: 'string' } },
      { type: 'object', ...OPEN },
    ],
  ])('%s', (_, schema, expected) => expect(convert(schema)).toEqual(expected));

  test('follows escaped references, and those under an $id of their own', () => {
    expect(convert({ $ref: '#/$defs/a~1b%20c' }, { $defs: { 'a/b c': { type: 'string' } } })).toEqual(TEXT);
    const inner = { $id: 'inner.json', allOf: [{ $ref: '#/$defs/it' }], $defs: { it: { type: 'string' } } };
    expect(convert(inner, { $defs: { it: { type: 'integer' } } })).toEqual(TEXT);
  });

  test('a key that one branch of a union does not know stays open', () => {
    const branch = (name) => ({ type: 'object', properties: { [name]: { type: 'string' }, both: { type: 'string' } } });
    expect(convert({ oneOf: [branch('a'), branch('b')] }).properties).toEqual({ a: OPEN, b: OPEN, both: TEXT });
  });

  test('references that unfold to a trillion keys are cut to fit', () => {
    const level = (next) => ({
      type: 'object',
      properties: Object.fromEntries([...'abcdefghij'].map((key) => [key, { $ref: `#/$defs/${next}` }])),
    });
    const $defs = Object.fromEntries(Array.from({ length: 12 }, (_, index) => [index, level(index + 1)]));
    const { schema, reduced } = toStructuralSchema(shapeOfJsonSchema({ $ref: '#/$defs/0', $defs }), 245_000);
    expect(reduced).toBe(true);
    expect(JSON.stringify(schema).length).toBeLessThan(245_000);
    expect(schema.properties.a.properties.b.type).toBe('object');
  });
});

describe('values.yaml', () => {
  test.each([
    ['a plain comment', '# One.\n# Two.\nkey: 1', 'One. Two.'],
    ['a comment beside', 'key: 1 # In seconds', 'In seconds'],
    ['helm-docs', '# other: 1\n# -- (int) Real.\n# @default -- 3\nkey: 1', 'Real.'],
    ['Bitnami', '## @param key [object] Real\n## e.g:\n##   a: b\n##\nkey: {}', 'Real'],
    ['a link', '# ref: https://example.org\nkey: 1', 'ref: https://example.org'],
    ['an example of the key before', 'other: {}\n  # Not mine.\nkey: 1', undefined],
    ['commented-out YAML', 'other: []\n# - name: a\n#   value: b\nkey: 1', undefined],
    ['after brackets that close at the margin', 'a:\n  b: [\n1,\n]\n# Mine.\nkey: 1', 'Mine.'],
    ['a comment behind a blank line', '# Heading\n\nkey: 1', undefined],
  ])('%s', (_, text, expected) => expect(describeValues(text).get('key')).toBe(expected));

  const specOf = async (files, secretRefs?) => {
    const all = Object.entries({ 'Chart.yaml': 'name: test', ...files });
    const chart = await parseChart(all.map(([name, text]) => ({ name, data: Buffer.from(text) })));
    return structural(shapeOfValues(chart, secretRefs)).properties;
  };

  test('a byte-order mark and line ends change nothing', async () => {
    const text = '# Outer.\na:\n  # Inner.\n  b: x\n';
    const clean = await specOf({ 'values.yaml': text });
    expect(clean.a.properties.b.description).toBe('Inner.');
    expect(await specOf({ 'values.yaml': `\uFEFF${text.replaceAll('\n', '\r\n')}` })).toEqual(clean);
    expect(await specOf({ 'values.yaml': text.replaceAll('\n', '\r') })).toEqual(clean);
  });

  test('a key gets a type only where the templates leave no choice', async () => {
    const spec = await specOf({
      'values.yaml': 'image: {tag: ""}\nprobe: {port: 1}\ncount: 1\nsize: 1',
      'templates/all.yaml': [
        '  replicas: {{ .Values.count }}',
        '  image: {{ .Values.image.tag }}:{{ .Values.size }}',
        '  {{ if .Values.probe }}{{ .Values.probe.port }}{{ end }}',
      ].join('\n'),
    });
    expect(spec.image).toEqual({ type: 'object', ...OPEN, properties: { tag: OPEN } });
    expect(spec.count['x-kubernetes-int-or-string']).toBe(true);
    expect(spec.probe.type).toBeUndefined();
    expect(spec.size).toEqual({ description: 'Chart default: 1', ...OPEN });
  });

  test('secretRefs open their paths through lists and maps', async () => {
    const properties = {
      users: {
        type: 'array',
        items: { type: 'object', properties: { key: { type: 'string' }, name: { type: 'string' } } },
      },
      env: { type: 'object', additionalProperties: { type: 'string' } },
    };
    const paths = ['users.*.key', 'env.TOKEN'].map((path) => path.split('.'));
    const { users, env } = await specOf({ 'values.schema.json': JSON.stringify({ properties }) }, paths);
    expect(users.items.properties).toEqual({
      key: { ...OPEN, description: expect.stringContaining('valueFrom') },
      name: TEXT,
    });
    expect(env.additionalProperties).toMatchObject(OPEN);
  });
});

test.each([
  [{ type: 'integer' }, { type: 'number' }, []],
  [{ type: 'string' }, {}, []],
  [{ type: 'string' }, { type: 'integer' }, ['spec must now be integer (was string)']],
  [{}, { type: 'object' }, ['spec must now be object (was anything)']],
  [{ enum: ['a', 'b'] }, { enum: ['a'] }, ['spec must now be one of a']],
  [{ enum: ['a'] }, { enum: ['a', 'b'] }, []],
  [{ minimum: 0, maximum: 5 }, { minimum: 1, maximum: 9 }, ['spec now has minimum 1']],
  [
    { type: 'array', items: { type: 'object' } },
    { type: 'array', items: { type: 'object', required: ['a'] } },
    ['spec[] now requires a'],
  ],
  [{ properties: { a: {} } }, { properties: { b: { type: 'string' } } }, []],
  [{}, { properties: { b: { type: 'string' } } }, ['spec.b must now be string (was anything)']],
])('from %j to %j breaks %j', (before, after, expected) => {
  expect([...narrowings(convert(before), convert(after))]).toEqual(expected);
});
