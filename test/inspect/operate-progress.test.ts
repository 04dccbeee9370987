import { expect, test } from 'vitest';
import { progressOf } from '../../src/inspect/operate/operate.ts';

test('a running step gets a new line when its object reports a problem', () => {
  const problem = 'VolumeSnapshot a.b is not ready to use: No class. Try again';
  const messages = [undefined, 'Waiting for VolumeSnapshot a.b', `Waiting for VolumeSnapshot a.b. ${problem}`];
  const lines = messages.flatMap((message) =>
    progressOf({ status: { phase: 'Running', steps: [{ name: 'apply a.yaml', phase: 'Running', message }] } }),
  );
  expect([...new Map(lines).values()]).toEqual(['apply a.yaml: Running', `apply a.yaml: Running. ${problem}`]);
});
