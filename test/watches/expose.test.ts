import fc from 'fast-check';
import { expect, test } from 'vitest';
import { choicesOf } from '../../src/generate/choices.ts';
import { repeatedColumnWarnings } from '../../src/generate/crd/columns.ts';
import { eventsOf } from '../../src/reconcile/spec-warnings.ts';
import { decodeWatchValues, encodeWatchValues } from '../../src/reconcile/store/values-file.ts';
import { specWarningsOf } from '../../src/release/spec-warnings.ts';
import { exposedLayers, withNewFields } from '../../src/values/exposed.ts';
import { forbiddenChangeOf } from '../../src/values/forbidden-changes.ts';
import { asEarlier, finalValues, watchValuesOf } from '../../src/values/layers.ts';
import { findFieldErrors, findSpecErrors } from '../../src/watches/field-errors.ts';
import { loadWatch } from '../support/watch.ts';

const valuesOf = (watch) => watchValuesOf(watch, {});
const errorsOf = (fields, spec) =>
  [...findSpecErrors(spec, fields)].map(({ path, message }) => `${path.join('.')} ${message}`);

test.each([
  ['expose:', 'expose: expected a map of names to fields'],
  ['expose: {1a: {}}', 'expected a name of up to 63'],
  ['expose: {a: {typ: string}}', 'unknown key "typ"; the nearest known one is "type"'],
  ['expose: {a: {items: {typ: string}}}', 'unknown key "typ"'],
  ['expose: {a: {path: "b[0].c"}}', 'expose.a.path: expected a path of keys'],
  ['expose: {a: {path: b}, c: {path: b.d}}', 'expose.c: b.d overlaps the path of the field a'],
  ['expose: {a: {path: b, presets: {x: {}}}}', 'either a path or presets'],
  ['expose: {a: {presets: {x: }, default: z}}', 'expose.a.default: must be one of "x"'],
  ['expose: {a: {presets: {}}}', 'at least one choice'],
  ['expose: {a: {enum: [x, 1]}}', 'expose.a.enum[1]: must be a string'],
  ['expose: {a: {growOnly: true}}', 'growOnly needs'],
  ['expose: {a: {required: true, default: x}}', 'cannot have a default'],
  ['expose: {a: {minimum: 1}}', 'minimum: does not apply to the type string'],
  ['expose: {a: {type: quantity, maximum: lots}}', 'maximum: expected a quantity'],
  ['expose: {a: {pattern: "(?=x)"}}', 'expected RE2 syntax'],
  ['expose: {a: {properties: {b: {}}, required: [c]}}', 'c is not among the properties'],
  ['expose: {a: {path: a, renamedFrom: [b]}, b: {}}', 'expose.a.renamedFrom: b is already a name of a field'],
  ['expose: {a: {path: a, renamedFrom: [c]}, b: {path: b, renamedFrom: [c]}}', 'c is already a name of a field'],
  ['expose: {a: {renamedFrom: [b]}}', 'expose.a: expected a path beside renamedFrom'],
  ['expose: {a: {format: hostname, default: "{name}.org"}}', 'must have the format hostname'],
  ['expose: {a: {}}\n  columns: [spec.b]', 'columns[0]: b is not an exposed field'],
  ['expose: {a: {}}\n  columns: [spec.a.b]', 'a.b is not an exposed field'],
  ['expose: {a: {}}\n  secretRefs: [a]\n  columns: [spec.a]', 'would print a value that secretRefs lists'],
  [
    'expose: {a: {path: auth.password}}\n  secretRefs: [auth.password]',
    'secretRefs[0]: with expose, expected an exposed',
  ],
])('refuses %s', async (text, error) => {
  await expect(loadWatch(text)).rejects.toThrow(error);
});

test.each([
  ['{}', 'x', []],
  ['{default: 1}', 1.5, ['a must be an integer']],
  ['{type: number, maximum: 2}', 3n, ['a must be at most 2']],
  ['{type: integer, multipleOf: 2}', 3, ['a must be a multiple of 2']],
  ['{type: quantity, minimum: 1Gi}', '1G', ['a must be at least 1Gi']],
  ['{type: quantity}', '-1', [expect.stringContaining('a quantity')]],
  ['{maxLength: 1}', '😀', []],
  ['{format: hostname}', 'a b', ['a must have the format hostname']],
  ['{pattern: "^(a+)+$"}', `${'a'.repeat(5000)}b`, ['a must match ^(a+)+$']],
  ['{pattern: b}', 'abc', []],
  ['{}', 'a\u2028b', [expect.stringContaining('one line')]],
  ['{multiline: true}', 'a\nb', []],
  ['{multiline: true}', 'a{', [expect.stringContaining('"{{"')]],
  ['{items: {}, allowTemplates: true}', ['{{ a }}'], []],
  ['{type: array, maxItems: 1}', ['a', 'b'], ['a must have at most 1 items']],
  ['{additionalProperties: {}}', { '{{a}}': 'b' }, [expect.stringContaining('a has a key that must not')]],
  ['{type: object}', { b: [{ c: '{{' }], d: null }, [expect.stringContaining('a.b.0.c must not')]],
  ['{properties: {b: {}}}', JSON.parse('{"__proto__": "x"}'), [expect.stringContaining('is not a field')]],
])('checks a field %s', async (schema, value, errors) => {
  expect(errorsOf((await loadWatch(`expose: {a: ${schema}}`)).expose, { a: value })).toEqual(errors);
});

test.each([
  [{ 'x-kubernetes-int-or-string': true, pattern: '%$' }, [1n, '1%'], [1.5, '1', true]],
  [{ type: 'string', nullable: true, pattern: '(?i)^a' }, [null, 'A\n{{'], ['b']],
  [{ type: 'integer', minimum: 1n, exclusiveMinimum: true, multipleOf: 2n, enum: [1n, 2n, 3n] }, [2n], [1n, 3n, 4n]],
  [{ type: 'object' }, [{}], [{ a: 1 }, null]],
  [{ type: 'object', 'x-kubernetes-preserve-unknown-fields': true }, [{ a: { b: 1 } }], [[]]],
  [{ type: 'object', additionalProperties: { type: 'string' } }, [{ a: 'b' }], [{ a: 1 }]],
  [
    { type: 'object', properties: { a: {}, b: {} }, oneOf: [{ required: ['a'] }, { required: ['b'] }] },
    [{ a: 1 }],
    [{}, { a: 1, b: 1 }],
  ],
  [{ pattern: '(?=a)' }, [], ['a']],
])('checks the schema of a CRD: case %#', (schema, good, bad) => {
  expect([...good, ...bad].filter((value) => findFieldErrors(value, schema, [], 'crd').next().done)).toEqual(good);
});

test('no value that passes holds template syntax or a line break', async () => {
  const { expose } = await loadWatch('expose: {a: {type: object}}');
  const text = fc.string({ unit: fc.constantFrom('{', '\n', 'a', 'b', 'c'), maxLength: 3 });
  const value = fc.letrec((tie) => ({
    any: fc.oneof({ maxDepth: 3 }, text, fc.array(tie('any'), { maxLength: 2 }), tie('map')),
    map: fc.dictionary(text, tie('any'), { maxKeys: 2 }),
  })).map;
  const property = fc.property(value, (a) => {
    expect(errorsOf(expose, { a }).length > 0).toBe(textsOf(a).some((each) => /\{\{|\n|\{$/.test(each)));
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});

function textsOf(value) {
  if (typeof value === 'string') return [value];
  return Object.entries(value).flatMap(([key, child]) => [key, ...textsOf(child)]);
}

const LAYERED = `defaultValues: {disk: 1, other: 1}
  fixedValues: {fixed: 1}
  expose:
    size: {path: [disk, copy.disk], default: 2}
    tier: {default: small, presets: {small: , large: {disk: 3, fixed: 2}}}`;

test.each([
  [{}, { disk: 2n, copy: { disk: 2n } }],
  [{ tier: 'large' }, { disk: 3n, copy: { disk: 2n } }],
  [
    { tier: 'large', size: 4n },
    { disk: 4n, copy: { disk: 4n } },
  ],
])('layers defaults, presets and fields: case %#', async (fields, values) => {
  expect(finalValues(valuesOf(await loadWatch(LAYERED)), { fields, layers: [] }, '1.0.0')).toEqual({
    ...values,
    other: 1n,
    fixed: 1n,
  });
});

test('the digest of a watch follows defaults, paths and presets, and nothing else of a field', async () => {
  const digestWith = async (field) => valuesOf(await loadWatch(`expose: {a: ${field}}`)).digest;
  const digests = await Promise.all(['{}', '{default: x}', '{path: b}', '{presets: {x: }}'].map(digestWith));
  expect(new Set(digests).size).toBe(4);
  expect(await digestWith('{description: x, maxLength: 3, immutable: true}')).toBe(digests[0]);
  const values = valuesOf(await loadWatch(LAYERED));
  expect(decodeWatchValues(encodeWatchValues(values), values.digest)).toEqual(values);
});

test('a release that a rollout has not reached keeps its paths and presets, and may use new ones', () => {
  const earlier = { a: { paths: [['old']] }, tier: { paths: [], presets: { s: { x: 1 } } } };
  const newest = {
    a: { paths: [['new']] },
    b: { paths: [['b']], default: 1 },
    tier: { presets: { s: { x: 2 }, l: {} } },
  };
  expect(withNewFields(earlier, newest)).toEqual({
    a: { paths: [['old']] },
    b: { paths: [['b']] },
    tier: { paths: [], presets: { s: { x: 1 }, l: {} } },
  });
});

test("on such a release, a preset that is chosen in a new field wins over an old field's default", () => {
  const field = { paths: [], default: 'small', presets: { small: { cpu: 1 }, large: { cpu: 8 } } };
  expect(exposedLayers(withNewFields({ tier: field }, { plan: field }), { plan: 'large' }).at(-1)).toEqual({ cpu: 8 });
});

test.each([
  ['{immutable: true}', {}, { a: 'chart' }, false],
  ['{immutable: true}', { a: 'x' }, {}, true],
  ['{immutable: true, type: quantity}', { a: '1Gi' }, { a: '1024Mi' }, false],
  ['{growOnly: true, type: integer}', { a: 2 }, { a: 1n }, true],
  ['{immutable: true, presets: {s: , l: {b: 1}}}', { b: 1 }, {}, true],
  ['{immutable: true, presets: {s: , l: {b: 1}}}', { b: 1 }, { b: 1n, c: 1 }, false],
])('judges a change of %s', async (field, before, after, isForbidden) => {
  const { expose } = await loadWatch(`expose: {a: ${field}}`);
  const change = { before, after, chartDefaults: { a: 'chart' }, isNewSpec: true };
  expect(forbiddenChangeOf(expose, change) !== undefined).toBe(isForbidden);
});

test.each([
  [{ ram: 1n }, []],
  [{ memory: 1n, ram: 1 }, []],
  [{}, ['memory is required']],
  [{ ram: 'a' }, ['ram must be an integer']],
  [{ ram: 1n, mem: 2n }, ['mem is an earlier name of ram, and has another value']],
])('checks a renamed field: case %#', async (spec, errors) => {
  const { expose } = await loadWatch(
    'expose: {memory: {path: memory, type: integer, required: true, renamedFrom: [ram, mem]}}',
  );
  expect(errorsOf(expose, spec)).toEqual(errors);
});

test('an earlier name gets the warnings, under that name', async () => {
  const watch = await loadWatch('expose: {memory: {path: memory, renamedFrom: [ram]}}');
  const warningsOf = (spec, over) =>
    specWarningsOf(spec, { watch, over, version: '1.0.0' }).map((each) => each.message);
  expect(warningsOf({ memory: 'a' }, {})).toEqual([]);
  expect(warningsOf({ ram: 'a' }, { memory: 'b' })).toEqual([
    'watches.yaml overrides spec.ram',
    'spec.ram is deprecated: It has been renamed to memory.',
  ]);
});

test.each(['pass', 'password'])('secretRefs: [%s] covers both names of a field, and no name of moves', async (name) => {
  const watch = await loadWatch(`expose: {password: {path: password, renamedFrom: [pass]}}
  secretRefs: [${name}]
  upgrades: [{to: 2.0.0, moves: {password: auth.password}}]`);
  expect(watch.secretRefs).toEqual([['password'], ['pass']]);
});

test.each([
  ['size', 'tier', ['size', 'tier']],
  ['tier', 'size', ['size']],
])('a release that a rollout has not reached keeps its presets when %s becomes %s', async (before, after, names) => {
  const watchWith = async (name, cpu) => {
    const renamedFrom = name === 'tier' ? '[size]' : '[]';
    const presets = `{s: {cpu: 1, shared: true}, l: {cpu: ${cpu}}}`;
    return valuesOf(
      await loadWatch(`expose: {${name}: {renamedFrom: ${renamedFrom}, default: s, presets: ${presets}}}`),
    );
  };
  const kept = asEarlier(await watchWith(before, 8), await watchWith(after, 9), '1.0.0');
  for (const name of names)
    expect(finalValues(kept, { fields: { [name]: 'l' }, layers: [] }, '1.0.0')).toEqual({ cpu: 8n });
});

test.each([
  ['{type: string}', {}, []],
  ['{items: {enum: [x, z]}}', {}, [['x'], ['z']]],
  ['{additionalProperties: {enum: [x]}}', { a: { key: 'z' } }, [{ key: 'x' }]],
  ['{items: {properties: {id: {}, b: {enum: [x]}}}}', { a: [{ id: 'i' }] }, [[{ id: 'i', b: 'x' }]]],
  [
    '{default: {id: i}, properties: {id: {}, b: {type: boolean}}}',
    undefined,
    [true, false].map((b) => ({ id: 'i', b })),
  ],
])('the choices of the field %s on top of %j', async (field, spec, values) => {
  const { expose } = await loadWatch(`expose: {a: ${field}}`);
  expect(choicesOf(expose, spec)).toEqual(values.map((value) => ['a', value]));
});

test.each([
  ['spec.owner, outputs.owner', ['OWNER']],
  ['spec.revision', ['REVISION']],
  ['spec.owner, spec.team', []],
])('the columns %s repeat the headings %j', async (columns, headings) => {
  const watch = await loadWatch(`outputs: {owner: {format: a}}\n  columns: [${columns}]`);
  expect(repeatedColumnWarnings(watch).map((line) => line.split(' ').at(-1))).toEqual(headings);
});

test('warnings in one event have one full stop between them', () => {
  const warnings = ['Renamed to a.', 'Use b', 'Why c?', 'Use d'].map((message) => ({
    reason: 'DeprecatedField',
    message,
  }));
  expect(eventsOf(warnings)).toMatchObject([{ message: 'Renamed to a. Use b. Why c? Use d' }]);
});
