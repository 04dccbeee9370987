import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { parseChart } from '../../src/charts/contents.ts';
import { describeUnknownKey, findUnknownKeys, knownKeysOf, withWatchUses } from '../../src/charts/known-keys.ts';
import { specWarningsOf } from '../../src/release/spec-warnings.ts';
import { writeFiles } from '../support/repository.ts';
import { tempFolder } from '../support/tools.ts';

async function unknownKeys(template, values, watch = { operations: [] }) {
  const files = {
    'Chart.yaml': 'name: app\ndependencies: [{name: db, condition: db.enabled}]',
    'values.yaml': 'persistence: {size: 1Gi}\nlabels: {}\nurl: "{{ .Values.host }}"',
    'values.schema.json': '{"properties": {"typed": {"type": "string"}, "stale": {}}}',
    'templates/a.yaml': `{{ .Values.persistence.size }}{{ .Values.typed }}\r\n${template}`,
    'charts/db/Chart.yaml': 'name: db',
    'charts/db/values.yaml': 'port: 1',
    'charts/db/templates/a.yaml': '{{ .Values.port }}',
    'charts/db/templates/_a.tpl': '{{ define "db.name" }}{{ .Values.name }}{{ end }}',
  };
  const chart = await parseChart(Object.entries(files).map(([name, text]) => ({ name, data: Buffer.from(text) })));
  return findUnknownKeys(parse(values), await withWatchUses(knownKeysOf(chart), watch)).map(describeUnknownKey);
}

test.each([
  ['', 'persistance: {size: 1}', 'persistance; the nearest one is persistence'],
  ['', 'persistence: {sise: 1}', 'persistence.sise; the nearest one is persistence.size'],
  ['', 'size: 1', 'size; the nearest one is persistence.size'],
  ['', 'db: {prot: 1}', 'db.prot; the nearest one is db.port'],
  ['{{ if .Values.persistence }}{{ end }}', 'persistence: {sise: 1}', 'persistence.sise'],
  ['{{ $values := .Values }}{{ index $values "url" }}', 'other: 1', 'other'],
  ['{{ include "a" (dict "Values" .Values) }}', 'other: 1', 'other'],
  [`{{ ${'"a" '.repeat(100)}`, 'other: 1', 'other'],
  ['', 'stale: 1', 'stale'],
  ['{{ index $section "size" }}{{ $item.size }}', 'size: 1', 'size; the nearest one is persistence.size'],
  ['', 'port: 1', 'port; the nearest one is db.port'],
  ['', 'db: {persistence: {size: 1}}', 'db.persistence'],
  ['{{/* .Values.other */}}', 'other: 1', 'other'],
])('with the template %j, warns of %s', async (template, values, warning) => {
  expect(await unknownKeys(template, values)).toEqual([expect.stringContaining(`the chart has no value ${warning}`)]);
});

test.each([
  ['', '{labels: {a: b}, global: {a: b}, tags: {a: true}, db: {enabled: true, global: {a: b}}, typed: a, gone: null}'],
  ['', 'host: a'],
  ['', '{name: a, db: {name: b}}'],
  ['', '{url: "{{ index .Values `size` }}", size: a}'],
  ['{{ toYaml .Values }}', 'stale: 1'],
  ['{{ index .Values "size" }}{{ (.Values).port }}', '{size: 1, port: 1}'],
  ['{{ $v := .Values }}{{ $v.size }}', 'size: 1'],
  [
    '{{ include "get" (dict "key" "persistence.port") }}{{ .Values.db.size }}',
    '{persistence: {port: 1}, db: {size: 1}}',
  ],
  ['', '{url: "{{ .Values.mine }}", mine: a}'],
  ['{{ .Values.undeclared.deep }}', 'undeclared: {any: 1}'],
  ['{{ toYaml .Values.persistence }}', 'persistence: {any: 1}'],
  ['{{ with .Values }}{{ .other }}{{ end }}', 'other: 1'],
  ['{{ (.Values.persistence).class }}', 'persistence: {class: a}'],
  ['{{ index .Values "a-b" }}', 'a-b: 1'],
  ['{{ index .Values "persistence" | toYaml }}', 'persistence: {any: 1}'],
  ['{{ index .Values $name }}', 'other: 1'],
  ['{{ $v := .Values }}{{ $v.other }}', 'other: 1'],
  ['{{ $v := .Values }}{{ range $k, $x := $v }}{{ end }}', 'other: 1'],
  ['{{ printf "}}%s" .Values.other }}', 'other: 1'],
])('with the template %j, accepts %s', async (template, values) => {
  expect(await unknownKeys(template, values)).toEqual([]);
});

test.each([
  [{ a: { b: 1, c: 1 } }, { a: { b: 2n } }, ['a.b']],
  [{ a: 1 }, { a: 1n }, []],
  [{ a: 'guess' }, { a: 'guess' }, ['a']],
  [{ a: { b: 1 } }, { a: null }, ['a']],
  [{ a: { b: 1 } }, { a: {} }, []],
])('names what the watch overrides in %j', (spec, over, paths) => {
  expect(specWarningsOf(spec, { watch: { upgrades: [] }, over }).map(({ path }) => path.join('.'))).toEqual(paths);
});

test('accepts a key that only a step or a function of the watch reads', async () => {
  const folder = writeFiles(tempFolder(), { 'step.yaml': '{{ .Values.bucket }}' });
  const operations = [{ folder, stages: [[{ type: 'apply', file: 'step.yaml' }]] }];
  expect(await unknownKeys('', '{bucket: a, other: b}', { operations })).toEqual([expect.stringContaining('other')]);
  expect(await unknownKeys('', 'other: b', { operations: [], functions: {} })).toEqual([]);
});
