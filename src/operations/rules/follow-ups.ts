// What is due once a new revision is healthy. It is noted in a label of the release record, so that a restart forgets nothing.
import { lastGoodOf } from '../../helm/history.ts';
import type { FollowUp } from '../../helm/revision.ts';
import type { LiveRelease, Observation } from '../../release/observation.ts';
import type { OperationAction } from './action.ts';

/** The follow-ups of the install or upgrade that is about to run. Those of a revision that was never healthy carry over. */
export function followUpsFor({ history, desired, watch }: Observation): FollowUp[] {
  const good = lastGoodOf(history);
  const changes: FollowUp[] = good ? ['upgrade', ...(good.followUps ?? [])] : ['install'];
  if (good && good.inputs?.chart !== desired.inputs?.chart) changes.push('chartUpgrade');
  const wanted = new Set(watch.operations.flatMap(({ after }) => after));
  return [...(watch.test ? ['test' as const] : []), ...[...wanted].filter((trigger) => changes.includes(trigger))];
}

export function decideTests({ tests, revision }: LiveRelease): OperationAction | undefined {
  if (tests?.state === 'due') return { type: 'start-test', test: tests };
  return tests?.state === 'passed' ? { type: 'mark-tested', revision, disposable: tests.disposable } : undefined;
}
