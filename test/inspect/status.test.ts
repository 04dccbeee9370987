import { describe, expect, test } from 'vitest';
import { rolloutLines } from '../../src/inspect/status/list-text.ts';
import { rolloutsIn } from '../../src/inspect/status/rollouts.ts';
import { isFailing, rowOf } from '../../src/inspect/status/row.ts';
import { changedLines } from '../../src/inspect/status/watch-mode.ts';
import { oneLine, tableOf } from '../../src/inspect/terminal.ts';

const APP = { apiVersion: 'example.test/v1', kind: 'App' };
const condition = (type, status, reason) => ({ type, status, reason, message: `because ${reason}` });
const row = (name, fields = {}) => ({ ...APP, name, chartVersion: '1.0.0', ready: 'True', message: 'ok', ...fields });

test.for([
  ['Progressing', 1, 'False', false],
  ['Progressing', 2, 'False', true],
  ['Progressing', 2, 'True', false],
  ['OutsideWindow', 1, 'False', true],
  ['OperationRunning', 2, 'False', false],
  ['UpgradeError', 2, 'True', true],
])('with the reason %s at revision %i and Available %s, failing is %s', ([reason, revision, available, failing]) => {
  expect(isFailing(row('a', { ready: 'False', reason, revision, available }))).toBe(failing);
});

describe('a row', () => {
  const healthy = condition('Ready', 'True', 'Healthy');
  const failed = condition('Ready', 'False', 'UpgradeError');
  const observedWith = (...conditions) => ({ observedGeneration: 2, conditions });

  test.each([
    ['no status', undefined, 'Unknown', 'has not seen this resource'],
    ['a malformed status', { conditions: 'none', deployedRelease: 7 }, 'Unknown', 'has not seen this resource'],
    [
      'an older generation',
      { ...observedWith(healthy), observedGeneration: 1 },
      'Unknown',
      'not seen the latest change',
    ],
    ["Operator SDK's status", { conditions: [condition('Deployed', 'True')] }, 'Unknown', 'does not report health'],
    [
      "Operator SDK's failure",
      observedWith(condition('ReleaseFailed', 'True', 'InstallError')),
      'False',
      'InstallError',
    ],
    ['a healthy release', observedWith(healthy, condition('Drifted', 'False', 'InSync')), 'True', 'Healthy'],
    ['a paused release', observedWith(healthy, condition('Waiting', 'True', 'Paused')), 'True', 'Paused'],
    [
      'a stalled release',
      observedWith(failed, condition('Stalled', 'True', 'RetriesExceeded')),
      'False',
      'RetriesExceeded',
    ],
    [
      'a failed release that halted a rollout',
      observedWith(failed, condition('Stalled', 'True', 'RolloutHalted')),
      'False',
      'UpgradeError',
    ],
  ])('for %s', (_, status, ready, message) => {
    expect(rowOf({ ...APP, metadata: { name: 'a', generation: 2 }, status })).toMatchObject({
      ready,
      message: expect.stringContaining(message),
    });
  });
});

describe("a rollout's progress", () => {
  const at = (state, more) => ({ rollout: { chartVersion: '2.0.0', state, ...more } });
  const done = row('done', { chartVersion: '2.0.0' });

  test.each([
    ['is absent without a rollout', [row('a')], []],
    [
      'under way',
      [done, row('b', at('Progressing')), row('c', at('Waiting')), row('other', { kind: 'Other' })],
      ['Rollout of App to 2.0.0: 1 of 3 done, 1 under way, 1 waiting'],
    ],
    [
      'skipping a pinned resource, and a paused one that already has the target version',
      [row('pinned'), { ...done, reason: 'Paused' }, row('c', at('Waiting'))],
      ['Rollout of App to 2.0.0: 0 of 1 done, 1 waiting, 2 skipped'],
    ],
    [
      'halted',
      [done, row('b', { namespace: 'shop', ...at('Failed', { failure: 'no\nimage' }) }), row('c', at('Halted'))],
      ['Rollout of App to 2.0.0 has halted: 1 of 3 done, 1 failed, 1 waiting', '  Failed release shop/b: no image'],
    ],
    [
      'halted by a failed release that is not listed',
      [row('c', at('Halted', { halt: 'Halted at App elsewhere/b' }))],
      ['Rollout of App to 2.0.0 has halted: 0 of 1 done, 1 waiting', '  Halted at App elsewhere/b'],
    ],
  ])('%s', (_, rows, lines) => expect(rolloutsIn(rows).flatMap(rolloutLines)).toEqual(lines));
});

describe('--watch prints', () => {
  const [a, b] = [row('a'), row('b')];
  const waiting = row('a', { rollout: { chartVersion: '2.0.0', state: 'Waiting' } });

  test.each([
    ['the heading at first', [], [a], [/^KIND/, /^App +a /]],
    ['only what changed', [a, b], [a, row('b', { message: 'new' })], [/^App +b .*new$/]],
    ['no unchanged row when a column gets wider', [a], [a, row('a-long-name')], [/a-long-name/]],
    ['a deletion', [a, b], [a], [/^App +b .*Deleted$/]],
    ["a rollout's start", [a], [waiting], [/^Rollout of App/]],
    ["a rollout's end", [waiting], [a], [/^No rollout/]],
  ])('%s', (_, before, after, lines) => {
    expect(changedLines(before, after, {})).toEqual(lines.map((line) => expect.stringMatching(line)));
  });

  test('messages aligned with their heading, whatever the width of the READY value', () => {
    const [heading] = changedLines([], [a], {});
    const [line] = changedLines([a], [row('a', { ready: 'Unknown' })], {});
    expect(line.indexOf('ok')).toBe(heading.indexOf('MESSAGE'));
  });
});

test.each([
  [' two\r\n lines ', 'two lines'],
  ['\x1b[2J\x9b', '\\u001b[2J\\u009b'],
  ['a\u202eb', 'a\\u202eb'],
  ['café 日本', 'café 日本'],
])('%j is shown as %s', (text, shown) => expect(oneLine(text)).toBe(shown));

test('a table is aligned, marks empty cells, and is cut to the width', () => {
  const rows = [
    ['NAME', 'MESSAGE'],
    ['', 'x'.repeat(100)],
  ];
  expect(tableOf(rows, 60)).toEqual(['NAME   MESSAGE', `-      ${'x'.repeat(52)}…`]);
});
