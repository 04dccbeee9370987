import type { Failure, RolloutFailure } from '../api/status.ts';
import { backoffDelay } from '../formats/backoff.ts';
import { digestOf } from '../formats/json.ts';
import type { Inputs } from '../helm/revision.ts';
import type { Staging } from '../rollout/decision.ts';
import type { OwnValues } from '../values/own-values.ts';
import { causeOf } from './helm-errors.ts';
import type { Facts } from './observation.ts';

/** For a failure that changed the cluster. Each retry of it may cause an outage. */
const RETRY_BACKOFF = { initial: 5000, max: 300_000 };
/** For a failure that changed nothing, such as a template error. */
const HARMLESS_RETRY_BACKOFF = { initial: 1000, max: 30_000 };
/** For a failure whose cause is not known, if the watch does not set `retries`. */
const DEFAULT_RETRIES = 3;

/**
 * Identifies an attempt to deploy these inputs, so that its failures are counted together. The digest is shown in status,
 * so the UIDs of the Secrets that the values came from are mixed in: a reader cannot use it to confirm a guessed password.
 */
export function attemptOf({ chart, values }: Inputs, retry: string | undefined, own: OwnValues | undefined): string {
  const sourceUids = [...(own?.sources.values() ?? [])].map(({ uid }) => uid);
  return digestOf([chart, values, retry, sourceUids]);
}

/** The same for an install or upgrade. A change that was refused for its namespaces is tried again when more are allowed. */
export function deployAttemptOf({ annotations, own, watch }: Facts, inputs: Inputs): string {
  const attempt = attemptOf(inputs, annotations.retry, own);
  return watch.allowNamespaces.length > 0 ? digestOf([attempt, watch.allowNamespaces]) : attempt;
}

export function countFailure(
  before: Failure | undefined,
  failure: Omit<Failure, 'count' | 'time'>,
  now: number,
): Failure {
  // Tries during an outage must not use up the retries for whatever fails after it.
  const isRepeat = before?.attempt === failure.attempt && causeOf(before) === causeOf(failure);
  const count = isRepeat ? before.count + 1 : 1;
  return { ...failure, count, time: new Date(now).toISOString() };
}

/** The time of the next try: 0 if nothing has failed, and Infinity if there is none. `retries` is the watch's. */
export function nextTryAt(failure: Failure | undefined, retries: number | undefined): number {
  if (!failure) return 0;
  const { count, revision, time } = failure;
  if (count > retriesFor(failure, retries)) return Infinity;
  return Date.parse(time) + backoffDelay(revision === undefined ? HARMLESS_RETRY_BACKOFF : RETRY_BACKOFF, count);
}

function retriesFor(failure: Failure, retries: number | undefined): number {
  const cause = causeOf(failure);
  if (cause === 'permanent') return retries ?? 0;
  return cause === 'outside' || failure.revision === undefined ? Infinity : (retries ?? DEFAULT_RETRIES);
}

export function rolloutFailureOf(
  { target, alreadyUnhealthy }: Staging,
  { revision, message }: Pick<Failure, 'revision' | 'message'>,
  retry: string | undefined,
): RolloutFailure {
  return {
    target,
    retry,
    changedCluster: revision !== undefined,
    message,
    alreadyUnhealthy: alreadyUnhealthy || undefined,
  };
}
