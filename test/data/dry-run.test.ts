import { expect, test } from 'vitest';
import { quotaStateOf } from '../../src/data/plan/dry-run.ts';
import { ApiError } from '../../src/kube/api-error.ts';
import { causeOf } from '../../src/release/helm-errors.ts';

test.each([
  ['count/jobs.batch=1, used: count/jobs.batch=1k, limited: count/jobs.batch=1k', 'full'],
  ['count/jobs.batch=1, used: count/jobs.batch=1001, limited: count/jobs.batch=1k', 'exceeded'],
  ['cpu=500m,pods=1, used: cpu=800m,pods=2, limited: cpu=1,pods=2', 'full'],
  ['cpu=500m,pods=1, used: cpu=800m,pods=3, limited: cpu=1,pods=2', 'exceeded'],
])('a quota that answers "requested: %s" is %s', (amounts, state) => {
  expect(quotaStateOf(new ApiError(403, `x "a" is forbidden: exceeded quota: q, requested: ${amounts}`))).toBe(state);
});

test.each([
  "cannot set an ownerRef on a resource you can't delete: , <nil>",
  'cannot set blockOwnerDeletion in this case because cannot find RESTMapping for APIVersion a.test/v1 Kind A',
])('"%s" is not about a quota, and uses up no retries', (text) => {
  const error = new ApiError(403, `x "a" is forbidden: ${text}`);
  expect([quotaStateOf(error), causeOf(error)]).toEqual([undefined, 'outside']);
});
