import { groupOf, keyOf, type KubeObject } from '../../kube/object.ts';
import { isSecret } from '../../redact/secret-data.ts';
import type { Resource } from '../../release/resource.ts';
import { drawnKeysOf } from '../../values/drawn.ts';
import type { Watch } from '../../watches/watch.ts';
import { nameOf } from '../sample-state.ts';

/**
 * One line for each key of a release's Secrets to which an upgrade has given another value. `before` and `after` are all
 * the Secrets of the cluster. What the operator lets change in a release with data may change here too.
 */
export function changedSecretsOf(
  resource: Resource,
  watches: Pick<Watch, 'group' | 'kind' | 'rotatingSecrets'>[],
  { before, after }: Record<'before' | 'after', KubeObject[]>,
): string[] {
  const { inventory = [], deployedRelease } = resource.status ?? {};
  const watch = watches.find(({ group, kind }) => kind === resource.kind && group === groupOf(resource.apiVersion));
  return inventory.filter(isSecret).flatMap((ref) => {
    const [earlier = [], now = []] = [before, after].map((all) =>
      all.filter(({ metadata }) => keyOf(metadata) === keyOf(ref)),
    );
    return drawnKeysOf(earlier, now, watch?.rotatingSecrets ?? [], deployedRelease?.name ?? '').map(
      ({ secret, key }) =>
        `${nameOf(resource)}: the upgrade changed the key ${key} of the Secret ${secret}. If it may change, list it under rotatingSecrets in watches.yaml`,
    );
  });
}
