import { expect, test } from 'vitest';
import { judge } from '../../src/objects/health-rules.ts';
import { loadWatch } from '../support/watch.ts';

const READY = "self.status.conditions.exists(c, c.type == 'Up' && c.status == 'True')";

test.each([
  [{ healthy: 'self.status.count + 1 > 1' }, { count: 1 }, undefined],
  [{ healthy: 'self.status.ratio > 0' }, { ratio: 0.5 }, undefined],
  [{ healthy: 'self.status.count > 1' }, { count: 1 }, /^does not yet meet self.status.count > 1$/],
  [{ healthy: 'self.status.count > 0' }, undefined, /^does not yet meet .*No such key: status/],
  [{ healthy: 'self.status.count' }, { count: 1 }, /neither true nor false/],
  [{ healthy: 'self.?status.count.orValue(0) == 0' }, undefined, undefined],
  [{ healthy: "self.status.phase.matches('(?i)^ready$')" }, { phase: 'READY' }, undefined],
  [{ healthy: "matches(self.status.phase, r'^[[:alpha:]]\\pL+\\z')" }, { phase: 'Prêt' }, undefined],
  [{ healthy: 'self.status.all.all(a, a.matches(self.status.want))' }, { all: ['A'], want: '(?i)a' }, undefined],
  [{ healthy: "self.status.phase.matches('^(a+)+$')" }, { phase: `${'a'.repeat(100)}b` }, /\$'\)$/],
  [{ healthy: "self.status.phase.matches('1')" }, { phase: 1 }, /matches takes two strings/],
  [{ healthy: "self.status.phase.matches('1') || true" }, { phase: 1 }, undefined],
  [{ healthy: READY }, { conditions: [{ type: 'Up', status: 'True' }] }, undefined],
  [{ healthy: 'true', failed: "self.status.phase == 'Lost'" }, { phase: 'Lost' }, /^has failed: /],
  [{ healthy: 'true', failed: "self.status.phase == 'Lost'" }, {}, undefined],
  [{ healthy: 'true', failed: 'true' }, { observedGeneration: 1 }, /not yet observed/],
])('%j on the status %j', async (rule, status, problem) => {
  const { healthProblem } = await judge({ metadata: { generation: 2 }, ...(status && { status }) }, rule);
  expect(healthProblem).toEqual(problem && expect.stringMatching(problem));
});

test('stops a rule that takes too long', async () => {
  const healthy = 'self.list.all(a, self.list.all(b, self.list.all(c, a + b + c >= 0)))';
  const object = { metadata: {}, list: [...Array(5000).keys()] };
  expect((await judge(object, { healthy })).healthProblem).toContain('takes longer than 100 ms');
});

test.each([
  ['{kind: Job}', 'health[0]: expected either ignore: true, or'],
  ['{kind: Job, ignore: true, healthy: "true"}', 'either ignore'],
  ['{kind: Job, healthy: "self.a >"}', 'health[0].healthy: expected a condition in CEL'],
  ['{kind: Job, failed: "status.failed"}', 'Unknown variable: status'],
  [`{kind: Job, healthy: "self.a.matches('(?=a)')"}`, 'error parsing regexp'],
  ['{kind: Job, healthy: "self.a.matches(1)"}', 'matches takes two strings'],
  ['{kind: Job, healthy: "1 + 1"}', 'not true or false'],
])('refuses the rule %s', async (rule, error) => {
  await expect(loadWatch(`health: [${rule}]`)).rejects.toThrow(error);
});
