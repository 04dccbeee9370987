// Puts the health and drift of a release's objects into words for status and events.
import type { Explanation } from '../api/reasons.ts';
import { joinSentences } from '../formats/errors.ts';
import { describe, describeAll } from '../objects/manifest.ts';
import type { TrackedObject } from '../objects/tracked-object.ts';
import type { Tests } from './feature-facts.ts';
import type { LiveRelease } from './observation.ts';

const MAX_UNHEALTHY_OBJECTS_NAMED = 3;
const MAX_DRIFTED_OBJECTS_NAMED = 5;
const MAX_PATHS_NAMED = 20;

/** Names the first objects that are not healthy with their causes, and counts the others. */
export function describeHealthProblems({ reports, tests }: Pick<LiveRelease, 'reports' | 'tests'>): string | undefined {
  if (tests) return describeTests(tests);
  const problems = reports.flatMap(({ object, healthProblem }) =>
    healthProblem ? `${describe(object.ref)} ${healthProblem}` : [],
  );
  if (problems.length === 0) return undefined;
  const named = problems.slice(0, MAX_UNHEALTHY_OBJECTS_NAMED);
  const others = problems.length - named.length;
  return joinSentences([...named, ...(others > 0 ? [`${others} more are not healthy`] : [])]);
}

/** The message of a healthy release. */
export function describeHealthy({ deployed, reports }: LiveRelease): string {
  const paused = reports.flatMap(({ object }) => (object.summary?.isPaused ? object.ref : []));
  const note =
    paused.length > 0 ? `. ${describeAll(paused)} is paused, and gets no new pod template until it is resumed` : '';
  return `Revision ${deployed.revision} is deployed and healthy${note}`;
}

function describeTests(tests: Tests): string {
  if (tests.state === 'passed') return "The chart's tests have passed";
  return `The chart's test ${describe(tests.ref)} ${tests.state === 'failed' ? tests.problem : 'has not finished'}`;
}

/** For the Drifted condition. */
export function describeDrift({ reports }: LiveRelease): Explanation | undefined {
  const drifted = reports.filter(({ drift, repairDelay }) => drift.length > 0 || repairDelay?.error);
  if (drifted.length === 0) return undefined;
  const named = drifted.slice(0, MAX_DRIFTED_OBJECTS_NAMED).map(({ object, drift }) => describeChange(object, drift));
  const what = named.join('; ');
  const delay = drifted.find(({ repairDelay }) => repairDelay)?.repairDelay;
  if (!delay) return { reason: 'DriftDetected', message: what };
  if (delay.error) return { reason: 'DriftRepairFailed', message: `${what}. The repair was refused: ${delay.error}` };
  return {
    reason: 'DriftContested',
    message: `${what}. Something keeps changing this back, so repairs have slowed. Stop it, or list the paths under drift.ignore`,
  };
}

/** Names an object, its drifted fields and who wrote them. The empty pointer stands for a deletion, and none for its owner. */
export function describeChange({ ref, comparison }: TrackedObject, pointers: string[]): string {
  if (pointers.includes('')) return `${describe(ref)}: deleted`;
  const others = pointers.length - MAX_PATHS_NAMED;
  const paths = pointers.slice(0, MAX_PATHS_NAMED).join(', ') + (others > 0 ? ` and ${others} more` : '');
  const managers = comparison?.managers?.join(', ');
  return `${describe(ref)}: ${paths || 'owner'}${managers ? `, changed by ${managers}` : ''}`;
}
