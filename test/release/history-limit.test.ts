import { expect, test } from 'vitest';
import { revisionsToPrune } from '../../src/reconcile/rules/history-limit.ts';
import { revision } from './observations.ts';

/** `ok` worked, `failed` did not, `unhealthy` never passed its health check, and a number is a rollback to that revision. */
function historyOf(kinds) {
  const last = kinds.findLastIndex((kind) => kind !== 'failed');
  return kinds.map((kind, index) => {
    if (kind === 'failed') return revision(index + 1, 'failed');
    const more = { ok: {}, unhealthy: { healthCheck: { fallback: 1 } } }[kind] ?? {
      origin: 'rollback',
      restores: kind,
    };
    return revision(index + 1, index === last ? 'deployed' : 'superseded', more);
  });
}

test.each([
  ['a history within the limit', ['ok', 'ok'], 2, []],
  ['no limit', ['ok', 'ok', 'ok'], 0, []],
  ['only good revisions', ['ok', 'ok', 'ok', 'ok'], 2, [1, 2]],
  ['failed tries and their rollbacks', ['ok', 'ok', 'failed', 2, 'failed', 2], 3, [3, 4]],
  ['unhealthy tries', ['ok', 'ok', 'unhealthy', 2, 'unhealthy', 2], 3, [3, 4]],
  ['tries before a later success', ['ok', 'failed', 1, 'ok'], 2, [2, 3]],
  ['failed installs', ['failed', 'failed', 'failed', 'failed'], 2, [2, 3]],
])('the revisions to prune from %s', (_, kinds, maxHistory, pruned) => {
  expect(revisionsToPrune(historyOf(kinds), maxHistory).map(({ number }) => number)).toEqual(pruned);
});
