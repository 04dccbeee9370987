import { timestamp } from '../../formats/timestamp.ts';
import type { KubeClient } from '../../kube/client.ts';
import { pathOf, type ApiResource } from '../../kube/object.ts';
import type { Resource } from '../../release/resource.ts';
import { RESTARTED } from '../sample-state.ts';

/**
 * Marks the status of each resource as that of an operator which has stopped. A new chart does not change a resource's
 * generation, so nothing else tells an earlier Ready from a new one. The next operator replaces the Waiting condition
 * once it has loaded all that it needs to decide, and no sooner.
 */
export async function markRestarted(client: KubeClient, kinds: ApiResource[]): Promise<void> {
  const mark = {
    type: 'Waiting',
    status: 'True',
    reason: RESTARTED,
    message: '',
    lastTransitionTime: timestamp(Date.now()),
  };
  for (const kind of kinds) {
    for (const { metadata, status } of await client.list<Resource>(pathOf(kind))) {
      const others = status?.conditions?.filter(({ type }) => type !== 'Waiting' && type !== 'Irreconcilable');
      if (others) await client.patch(`${pathOf(kind, metadata)}/status`, { status: { conditions: [...others, mark] } });
    }
  }
}
