import { Refusal, type Explanation } from '../../api/reasons.ts';
import { refsWith, type Effect } from '../../data/plan/effect.ts';
import type { ReleaseRecord } from '../../helm/records.ts';
import { isWorkloadKind } from '../../objects/health.ts';
import { describe, describeAll, loadManifest } from '../../objects/manifest.ts';
import { findEarlierObjects } from '../../reconcile/check-adoption.ts';
import { checkChange } from '../../reconcile/check-change.ts';
import type { Mask } from '../../redact/mask.ts';
import { explainError } from '../../release/helm-errors.ts';
import { adoptsObjects, followsRollbackTo } from '../../release/observation.ts';
import type { ProposedRelease } from './observe-proposed.ts';

const HEADINGS: [Effect['type'], string][] = [
  ['delete', 'Deleted'],
  ['delete-claim', "Deleted by the StatefulSet's whenScaled policy"],
  ['recreate', 'Deleted and created again'],
  ['keep', 'Kept by its resource policy, but no longer part of the release'],
  ['retain', 'Retained, but no longer part of the release'],
  ['unmount', 'No longer mounted'],
  ['expand', 'Expanded'],
  ['replace', 'Replaced, without restarting a pod'],
];
const RISKY: Effect['type'][] = ['delete', 'delete-claim', 'recreate', 'retain', 'unmount', 'redraw', 'refuse'];

/** What a change does beyond the fields that differ. */
export interface Effects {
  notes: string[];
  /** Those of the notes that name a key of watches.yaml. */
  keyNotes: string[];
  /** What the change waits for, or why it is refused. */
  holds: Explanation[];
  lostValues: string[];
  /** What taking the release over would change. */
  differences: string[];
  /** Each as `Kind name`. */
  recreatedWorkloads: string[];
  isRisky: boolean;
}

/** Checks a change as the operator would, and puts the result into words. */
export async function effectsOf(
  { before, after, mask }: { before?: ReleaseRecord; after: ReleaseRecord; mask: Mask },
  { observation, renderer }: ProposedRelease,
): Promise<Effects> {
  const verb = followsRollbackTo(observation) ? 'rollback' : before ? 'upgrade' : 'install';
  const { scope } = renderer;
  const request = {
    verb,
    // A placeholder for a generated value would make every object differ that holds it.
    before:
      adoptsObjects(observation) && !observation.own?.notGenerated[0]
        ? await findEarlierObjects(await loadManifest(after.manifest, scope), observation, scope)
        : await loadManifest(before?.manifest, scope),
    record: after,
    runsHooks: observation.annotations.verbs[verb].hooks,
    withDryRun: before !== undefined,
  } as const;
  const { plan, hold, pendingApproval } = await checkChange(observation, renderer, request).catch((error: Error) => ({
    plan: [{ type: 'refuse', error }] as Effect[],
    hold: undefined,
    pendingApproval: undefined,
  }));
  const refusals = plan.filter((effect) => effect.type === 'refuse');
  // Nothing else in the plan happens if the change is refused.
  const applied = refusals.some(({ error }) => error instanceof Refusal) ? [] : plan;
  const notes = HEADINGS.flatMap(([type, heading]) => {
    const refs = refsWith(applied, type);
    return refs.length > 0 ? `${heading}: ${describeAll(refs, Infinity)}` : [];
  });
  const holds: Explanation[] = [];
  for (const { error } of refusals) {
    const { message } = explainError(error, 'UpgradeError', mask);
    // Any other error, such as a permission that only this user lacks, may not be the operator's.
    notes.push(`${error instanceof Refusal ? 'Refused' : 'Could not be checked'}: ${message}`);
    if (error instanceof Refusal) holds.push({ reason: error.reason, message });
  }
  const keys = applied.flatMap((effect) => (effect.type === 'redraw' ? effect.key : []));
  if (keys.length > 0)
    notes.push(
      `Drawn anew by the chart, unless generatedValues or rotatingSecrets in watches.yaml names it: ${keys.join(', ')}`,
    );
  const lostValues = pendingApproval?.lostValues ?? [];
  if (lostValues.length > 0) notes.push(`Values that would no longer have an effect: ${lostValues.join(', ')}`);
  if (pendingApproval?.differences) notes.push(`Taking it over changes it: ${pendingApproval.differences.join(', ')}`);
  if (hold && applied === plan) {
    const { reason, message, approval } = hold;
    notes.push(approval ? `Held until it is approved with: ${approval.command}` : `Held: ${message}`);
    holds.push({ reason, message: approval ? `${message} ${approval.command}` : message });
  }
  return {
    notes,
    keyNotes: notes.filter((note) => note.includes(' in watches.yaml')),
    holds,
    lostValues,
    differences: pendingApproval?.differences ?? [],
    recreatedWorkloads: refsWith(applied, 'recreate').filter(isWorkloadKind).map(describe),
    isRisky: lostValues.length > 0 || plan.some(({ type }) => RISKY.includes(type)),
  };
}
