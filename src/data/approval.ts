// The data folder keeps a release from losing data, or from starting without it. A change that puts data at stake is found
// when helm presents its record, and is refused there. This file says for how long that holds.
import { APPROVE_ANNOTATION } from '../api/annotations.ts';
import type { PendingApproval } from '../api/status.ts';
import { digestOf, EACH_ITEM } from '../formats/json.ts';
import { isBelow } from '../formats/version-range.ts';
import { lastGoodOf, lastOwnOf, type History } from '../helm/history.ts';
import type { Revision } from '../helm/revision.ts';
import { describeAll } from '../objects/manifest.ts';
import { isSecret } from '../redact/secret-data.ts';
import type { Hold, HoldInput } from '../release/action.ts';
import { attemptOf } from '../release/failure.ts';
import { followsRollbackTo, isInSync, type Facts } from '../release/observation.ts';
import { isProtected } from '../watches/kinds.ts';
import { watchId, type Upgrade, type Watch } from '../watches/watch.ts';
import { refsWith, type Effect } from './plan/effect.ts';

const TOKEN_LENGTH = 12;
const MAX_DIFFERENCES = { inStatus: 100, inMessage: 10 };

/**
 * Identifies the change from the running revision to these inputs, or to the revision in `rollback-to`. A rollback counts
 * as the revision that it restores, so an approval still holds when a failed upgrade is tried again.
 */
export function approvalTokenOf({ resource, history, status, annotations, own, watch, desired }: HoldInput): string {
  const good = lastGoodOf(history);
  const running = good?.restores ?? good?.number ?? status.deployedRelease?.revision;
  const target = annotations.rollbackTo ?? (desired.inputs && attemptOf(desired.inputs, undefined, own));
  return tokenOf([resource.metadata.uid, running, target, ...watch.rotatingSecrets]);
}

export function tokenOf(subject: unknown): string {
  return digestOf(subject).slice(0, TOKEN_LENGTH);
}

/** A value that would no longer have an effect, and the most similar path that is new in the chart. */
export interface LostValue {
  path: string;
  nearest: string;
}

/** What a plan puts at stake. */
export function pendingApprovalOf(
  input: HoldInput,
  plan: Effect[],
  { version, lost = [], differences = [] }: { version?: string; lost?: LostValue[]; differences?: string[] } = {},
): PendingApproval {
  const secretKeys = plan.flatMap((effect) => (effect.type === 'redraw' ? effect.key : []));
  const objects = refsWith(plan, 'retain', 'unmount', 'delete-claim');
  return {
    token: approvalTokenOf(input),
    // A Secret is retained only as a precaution, so dropping one needs no approval.
    objects: objects.some((ref) => !isSecret(ref) || isProtected(ref, input.watch)) ? objects : [],
    deletesClaims: refsWith(plan, 'delete-claim').length > 0 || undefined,
    secretKeys: secretKeys.length > 0 ? secretKeys : undefined,
    lostValues: lost.length > 0 ? lost.map(({ path }) => path) : undefined,
    nearestValues: lost.length > 0 ? lost.map(({ nearest }) => nearest) : undefined,
    goesBackPast: irreversibleVersionOf(input.watch, input.history, version),
    differences: differences.length > 0 ? firstOf(differences, MAX_DIFFERENCES.inStatus) : undefined,
    retry: input.annotations.retry,
  };
}

function firstOf(texts: string[], limit: number): string[] {
  return texts.length > limit ? [...texts.slice(0, limit), 'and more'] : texts;
}

function describeLoss(paths: string[], nearest: string[] = []): string {
  const named = paths.map((path, at) => (nearest[at] ? `${path} (the nearest new one is ${nearest[at]})` : path));
  const advice = paths.every((path) => path.split('.').includes(EACH_ITEM))
    ? 'Correct the spec, since a move cannot rename a key inside a list'
    : "List each under moves in the watch's upgrades, with its new path or null, or correct the spec";
  return `these values would no longer have an effect: ${named.join(', ')}. ${advice}`;
}

/** Holds a change that is known to put data at stake, until it is approved. One token approves all that the message names. */
export function approvalHold(input: HoldInput): Hold | undefined {
  const { pendingApproval: pending, annotations, watch } = input;
  if (!pending || (isInSync(input) && !followsRollbackTo(input))) return undefined;
  const { token, objects, lostValues, nearestValues, goesBackPast, retry } = pending;
  const { deletesClaims, secretKeys } = watch.dataProtection === 'off' ? ({} as PendingApproval) : pending;
  const differences = lastOwnOf(input.history)?.inputs ? undefined : pending.differences;
  if (token !== approvalTokenOf(input) || retry !== annotations.retry || token === annotations.approve)
    return undefined;
  const stopsUsingData = deletesClaims || (watch.dataProtection === 'hold' && objects.length > 0);

  const outcome = deletesClaims
    ? "If you approve, a StatefulSet's retention policy deletes the claims of the pods that it scales away"
    : 'If you approve, the data stays in the cluster, but the release no longer uses it, and its pods may start on an empty volume';
  const causes = [
    differences &&
      `taking the release over would change it: ${firstOf(differences, MAX_DIFFERENCES.inMessage).join(', ')}. \`chartwright import\` prints a resource that matches the release`,
    stopsUsingData && `the change would take ${describeAll(objects)} out of the release. ${outcome}`,
    secretKeys &&
      `the chart would draw ${secretKeys.slice(0, 10).join(', ')} anew, while the data may need the present value. To keep that, give it in the spec, or list the chart's value, which \`chartwright validate\` names, under generatedValues in watches.yaml. If the key may change, list it under rotatingSecrets`,
    goesBackPast && `the release would go back below version ${goesBackPast}, which may have changed its data`,
    lostValues && describeLoss(lostValues, nearestValues),
  ].filter(Boolean);
  if (causes.length === 0) return undefined;
  const isAboutData = stopsUsingData || goesBackPast;
  const reason = lostValues ? 'ValuesWouldBeLost' : isAboutData ? 'ApprovalRequired' : 'SecretWouldChange';
  return {
    reason: differences ? 'ApprovalRequired' : reason,
    message: `Nothing has been applied, because ${causes.join('. Also, ')}. To go ahead all the same, approve it with:`,
    approval: { pending, command: approvalCommandOf(input, token) },
    stalled: true,
    blocksRollout: true,
    stops: [
      'deploy',
      ...(followsRollbackTo(input) ? ['rollback' as const] : []),
      ...(differences ? ['upkeep' as const] : []),
    ],
  };
}

export function approvalCommandOf({ resource: { metadata }, watch }: Facts, token: string): string {
  const namespace = metadata.namespace ? ` --namespace ${metadata.namespace}` : '';
  const resource = `${watchId(watch).toLowerCase()}/${metadata.name}`;
  return `kubectl annotate --overwrite${namespace} ${resource} ${APPROVE_ANNOTATION}=${token}`;
}

/** The version with `rollback: false` that going to `version` would go back past. A failed upgrade may have run it too. */
export function irreversibleVersionOf(watch: Watch, history: History, version: string | undefined): string | undefined {
  const tried = history.slice(Math.max(0, history.indexOf(lastOwnOf(history) as Revision)));
  const isCrossed = ({ to }: Upgrade): boolean =>
    isBelow(version ?? '', to) &&
    tried.some(({ inputs }) => !!inputs?.chartVersion && !isBelow(inputs.chartVersion, to));
  return watch.upgrades.findLast((entry) => !entry.rollback && isCrossed(entry))?.to;
}
