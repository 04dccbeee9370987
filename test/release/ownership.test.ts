import { expect, test } from 'vitest';
import { mayTakeObject } from '../../src/release/ownership.ts';

const SCOPE = {
  release: { namespace: 'shop', name: 'app' },
  owner: { apiVersion: 'example.org/v1', kind: 'App', namespace: 'shop', name: 'app' },
};

test.for([
  ['login', 'Opaque', true],
  ['nightly-runs', 'Opaque', true],
  ['other-generated-values', 'Opaque', false],
  ['other-function-answers', 'chartwright.io/function-answers.v1', false],
  ['other-app-runs', 'chartwright.io/runs.v1', false],
  ['chartwright-chart-1-2-0', 'chartwright.io/store.v1', false],
  ['sh.helm.release.v1.other.v1', 'helm.sh/release.v1', false],
])('whether adopt may take the Secret %s of the type %s: %s', ([name, type, expected]) => {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'shop', name }, type };
  expect(mayTakeObject(secret, SCOPE)).toBe(expected);
});
