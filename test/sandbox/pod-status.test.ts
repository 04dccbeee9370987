import { expect, test } from 'vitest';
import { outcomeOf, podStatus, shownOutcome } from '../../src/sandbox/pod-status.ts';

function pod({ outcome, delay, image = 'app:1', restartPolicy = 'Always' }) {
  const annotations = { 'sandbox.chartwright.io/outcome': outcome, 'sandbox.chartwright.io/delay': delay };
  return {
    metadata: { annotations },
    spec: { restartPolicy, containers: [{ name: 'app', image }] },
    status: { phase: 'Pending' },
  };
}

test.each([
  [{}, 'Ready', 0],
  [{ restartPolicy: 'Never' }, 'Succeeded', 0],
  [{ restartPolicy: 'OnFailure', delay: '1m30s' }, 'Succeeded', 90_000],
  [{ image: 'app:2-missing' }, 'ImagePullBackOff', 0],
  [{ image: 'registry:5000/missing-persons:1' }, 'Ready', 0],
  [{ outcome: 'hang' }, 'Hang', 0],
  [{ outcome: '' }, 'Ready', 0],
  [{ outcome: 'Failed', restartPolicy: 'Never' }, 'Failed', 0],
  [{ outcome: 'Failed' }, 'CrashLoopBackOff', 0],
  [{ outcome: 'Explode' }, 'CreateContainerConfigError', 0],
  [{ delay: '5' }, 'CreateContainerConfigError', 0],
  [{ delay: '1000h' }, 'CreateContainerConfigError', 0],
])('a pod with %j becomes %s after %i ms, and its status then shows that', (traits, outcome, delay) => {
  const given = pod(traits);
  expect(outcomeOf(given)).toEqual({ outcome, delay });
  expect(shownOutcome(given)).toBeUndefined();
  expect(shownOutcome({ ...given, status: podStatus(given, outcome) })).toBe(outcome);
});
