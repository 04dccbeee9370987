// Judges a sample by the types of its conditions, and by few reasons, so that a new reason to wait needs no code here.

import type { Reason } from '../api/reasons.ts';
import { findCondition, type Condition } from '../formats/conditions.ts';
import { oneLine } from '../inspect/terminal.ts';
import type { Resource } from '../release/resource.ts';

/** The reason of a Waiting condition that stands in status until a restarted operator has decided about the resource. */
export const RESTARTED = 'OperatorRestarted';
const BLOCKED_MS = 10_000;
const UNDER_WAY: string[] = [
  'Installing',
  'Upgrading',
  'RollingBack',
  'OperationRunning',
  'UpgradeStopped',
] satisfies Reason[];
const FORBIDDEN = /is forbidden: User "|attempting to grant RBAC permissions/;

export type SampleState =
  | 'ready'
  /** The operator is at work, or the release's pods are starting. */
  | 'working'
  /** It waits or has failed. That may pass, as when another sample becomes Ready. */
  | 'blocked'
  | 'stalled'
  /** A permission is missing. */
  | 'forbidden';

export interface Sample {
  resourceVersion?: string;
  resource: Resource;
  state: SampleState;
  /** Describes its state, for the user. */
  line: string;
}

export function sampleOf(resource: Resource): Sample {
  const { metadata, status } = resource;
  const [state, cause] = stateOf(resource);
  const revision = status?.deployedRelease?.revision;
  const isDeployed = findCondition(status, 'Deployed')?.status === 'True';
  const why = cause?.reason ? `${cause.reason}${cause.message ? ` (${cause.message})` : ''}` : 'waiting';
  const facts = [
    isDeployed && `Deployed${revision ? ` at revision ${revision}` : ''}`,
    state === 'ready' ? 'Ready' : why,
  ];
  const line = oneLine(`${nameOf(resource)}: ${facts.filter(Boolean).join(', ')}`);
  return { resourceVersion: metadata.resourceVersion, resource, state, line };
}

function stateOf({ metadata: { generation }, status }: Resource): [SampleState, Condition?] {
  const [stalled, error, failure, waiting] = ['Stalled', 'Irreconcilable', 'ReleaseFailed', 'Waiting']
    .map((type) => findCondition(status, type))
    .map((condition) => (condition?.status === 'True' ? condition : undefined));
  const ready = findCondition(status, 'Ready');
  const isOutdated =
    (status?.observedGeneration ?? generation) !== generation || (waiting?.reason === RESTARTED && !error);
  if (isOutdated) return ['working'];
  const forbidden = [stalled, error, failure, waiting].find((condition) => FORBIDDEN.test(condition?.message ?? ''));
  if (forbidden) return ['forbidden', forbidden];
  if (stalled) return ['stalled', stalled];
  const underWay = [ready, waiting].find((condition) => UNDER_WAY.includes(condition?.reason ?? ''));
  if (underWay) return ['working', underWay];
  // A release that is healthy on its earlier revision is Ready while its upgrade waits.
  const obstacle = error ?? failure ?? waiting ?? (ready?.reason === 'Unhealthy' ? ready : undefined);
  if (obstacle) return ['blocked', obstacle];
  return ready?.status === 'True' ? ['ready'] : ['working', ready];
}

/** `Kind name`, with the namespace unless that is `default`. */
export function nameOf({ kind, metadata: { namespace, name } }: Pick<Resource, 'kind' | 'metadata'>): string {
  return `${kind} ${namespace && namespace !== 'default' ? `${namespace}/` : ''}${name}`;
}

/**
 * Whether there is nothing left to wait for. Blocked samples count once no sample has changed for `quietFor`
 * milliseconds, because the operator needs a moment to see that what they wait for has happened.
 */
export function hasSettled(states: SampleState[], quietFor: number): boolean {
  return !states.includes('working') && (!states.includes('blocked') || quietFor >= BLOCKED_MS);
}
