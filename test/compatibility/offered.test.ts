import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from 'vitest';
import { REASONS } from '../../src/api/reasons.ts';
import { RUN_REASONS } from '../../src/api/runs.ts';
import { tools } from '../support/tools.ts';
import { acceptedFor } from './accepted-differences.ts';
import { FORMATS } from './formats.ts';
import { commandsAndFlags, leavesOf, missingFrom } from './offered.ts';

/** The operator joins this one from two words. The test on a cluster sees it. */
const JOINED_REASON = 'OperationSucceeded';

test('every released command and flag is still in --help, and takes a value as it did', async () => {
  const today = await commandsAndFlags();
  for (const { name, read } of FORMATS) expect(missingFrom(today, read('offered/commands.yaml')), name).toEqual([]);
});

describe.each(FORMATS)('$name', (format) => {
  const names = format.read('offered/names.yaml');

  test('every released key of watches.yaml keeps its type, its choices and its default', () => {
    const released = format.read('project/watches.schema.json');
    const today = JSON.parse(readFileSync(new URL('../../watches.schema.json', import.meta.url), 'utf8'));
    const factsOf = (schema, keywords) =>
      leavesOf(schema)
        // A key may gain an alternative form, which moves its schema under `anyOf` or its type into a list.
        .map(([field, value]) => `${field.replaceAll('.anyOf[]', '').replace(/\[\]$/, '')}: ${value}`)
        .filter((fact) => keywords.test(fact));

    const accepted = /\.(type|enum|default): /;
    expect(factsOf(released, accepted)).toContain('items.properties.rollout.properties.maxFailures.default: 1');
    expect(missingFrom(factsOf(today, accepted), factsOf(released, accepted)).sort()).toEqual(
      acceptedFor(format, 'watchKeys'),
    );

    const hasReleasedParent = (fact) =>
      factsOf(released, accepted).includes(fact.replace(/\.required: .*/, '.type: object'));
    const requiredToday = factsOf(today, /\.required: /).filter(hasReleasedParent);
    expect(missingFrom(factsOf(released, /\.required: /), requiredToday)).toEqual([]);
  });

  test('every released reason of a condition still exists', () => {
    const missing = [
      ...missingFrom(REASONS, names.conditionReasons),
      ...missingFrom(RUN_REASONS, names.runReasons ?? []),
    ];
    expect(missing.sort()).toEqual(acceptedFor(format, 'conditionReasons'));
  });

  // The test on a cluster sees the common ones for real. This also catches the renaming of a rare one.
  test('the bundled command still holds every released condition type and event reason', () => {
    const folder = path.dirname(tools.chartwright);
    const files = readdirSync(folder).filter((name) => name.endsWith('.js'));
    const words = files.flatMap((name) =>
      [...readFileSync(path.join(folder, name), 'utf8').matchAll(/"(\w+)"|\b(\w+):/g)].map(
        ([, text, key]) => text ?? key,
      ),
    );
    expect(missingFrom(words, [...names.conditionTypes, ...(names.runConditionTypes ?? [])])).toEqual([]);
    const eventReasons = names.eventReasons.filter((reason) => reason !== JOINED_REASON);
    expect(missingFrom(words, eventReasons).sort()).toEqual(acceptedFor(format, 'eventReasons'));
  });
});
