import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { watchesJsonSchema } from '../../src/watches/json-schema.ts';
import { loadWatches } from '../../src/watches/load.ts';
import { writeFiles } from '../support/repository.ts';
import { tempFolder } from '../support/tools.ts';

const { items } = watchesJsonSchema();
const page = (name) => readFileSync(new URL(`../../docs/${name}.md`, import.meta.url), 'utf8');

/** Lists each key that has a description, with its default as the docs show it. Nested keys get rows of their own. */
function keysOf({ properties = {}, required = [] }, prefix = '') {
  return Object.entries(properties).flatMap(([name, schema]) => {
    if (!schema.description) return [];
    const plain = schema.default !== undefined && typeof schema.default !== 'object' && schema.default !== '';
    return [
      [prefix + name, required.includes(name) ? 'required' : plain ? `\`${schema.default}\`` : ''],
      ...keysOf(schema, `${prefix}${name}.`),
      ...(schema.items?.anyOf ?? [schema.items ?? {}]).flatMap((item) => keysOf(item, `${prefix}${name}[].`)),
      ...keysOf(schema.additionalProperties || {}, `${prefix}${name}.NAME.`),
    ];
  });
}

test('the docs list every key with its default, and no other', () => {
  const rows = [...page('watches').matchAll(/^\| `([\w.[\]]+)` +\| *(.*?) *\|.*\|$/gm)].map(([, key, fallback]) => [
    key,
    fallback,
  ]);
  // The keys of a step and of a parameter are described in prose.
  const isInProse = ([key]) => /^operations\.NAME\.(steps\[\]|params\.NAME)\./.test(key);
  expect(rows.sort()).toEqual(
    keysOf(items)
      .filter((key) => !isInProse(key))
      .sort(),
  );
  const names = keysOf(items)
    .filter(isInProse)
    .map(([key]) => key.split('.').at(-1));
  const prose = page('watches') + page('operations');
  expect(names.filter((name) => !new RegExp(`[\`{ ]${name}[\`:,}]`).test(prose))).toEqual([]);
});

test.each(['watches', 'charts', 'expose', 'customising'])('the examples in %s.md load', async (name) => {
  const examples = [...page(name).matchAll(/```yaml\n(- .*?)```/gs)].map(([, text]) => text);
  expect(examples).not.toEqual([]);
  for (const example of examples) {
    const folder = writeFiles(tempFolder(), { 'watches.yaml': example, 'helm-charts/shop/Chart.yaml': '' });
    expect((await loadWatches(`${folder}/watches.yaml`, { strict: true })).warnings).toEqual([]);
  }
});

test('the schema rejects unknown keys, and accepts the numbers and booleans that the loader converts to strings', () => {
  expect(items).toMatchObject({
    additionalProperties: false,
    required: ['version', 'kind', 'chart'],
    properties: { overrideValues: { additionalProperties: { type: ['string', 'number', 'boolean'] } } },
  });
});
