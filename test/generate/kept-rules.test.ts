import { expect, test } from 'vitest';
import { withKeptRules } from '../../src/generate/rbac/kept-rules.ts';
import { rule } from '../../src/generate/rbac/rules.ts';

const role = { rules: [rule('', 'pods', ['get', 'list']), rule('', 'serviceaccounts', ['impersonate'], ['a'])] };

test.each([
  [[rule('', 'pods', ['get'])], []],
  [[rule('', 'pods', ['get'], ['one'])], []],
  [[rule('', 'pods', ['get', 'delete'])], ['pods: delete']],
  [[rule('apps', 'pods', ['get'])], ['pods.apps: get']],
  [[rule('', 'serviceaccounts', ['impersonate'], ['b'])], ['serviceaccounts named b: impersonate']],
  [[{ nonResourceURLs: ['/metrics'], verbs: ['get'] }], ['/metrics: get']],
  [[null, { resources: ['pods'] }], []],
  [null, []],
])('of the rules %j, a role keeps %j', (rules, kept) => {
  const first = withKeptRules(role, JSON.stringify({ rules }));
  expect(first.kept).toEqual(kept);
  expect(withKeptRules(role, JSON.stringify(first.role))).toEqual(first);
});
