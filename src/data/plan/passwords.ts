// Many charts draw a password at random each time that they are rendered, while the database keeps the first one.
import type { KubeObject } from '../../kube/object.ts';
import { findLive } from '../../objects/live.ts';
import { among, identityOf } from '../../objects/manifest.ts';
import { isSecret, secretDataIn } from '../../redact/secret-data.ts';
import { drawnKeysOf } from '../../values/drawn.ts';
import type { Effect, PlanContext } from './effect.ts';
import type { Revisions } from './plan.ts';

/**
 * The keys of Secrets to which the new revision would give another value that is drawn at random. Only a key that differs
 * from its live value makes `renderAgain` run, and it is drawn if it differs between the two renders too.
 */
export async function planPasswords(
  { before, after, hooks }: Revisions,
  { watch, scope }: PlanContext,
  renderAgain: () => Promise<KubeObject[]>,
): Promise<Effect[]> {
  const secrets = [...after, ...hooks].filter(({ ref }) => isSecret(ref));
  const isStaying = among(secrets.map(({ ref }) => ref));
  const earlier = before.filter(({ ref }) => isSecret(ref));
  // A password may move to a Secret of another name.
  const droppedData = earlier.filter(({ ref }) => !isStaying(ref)).map(({ object }) => secretDataIn(object));
  const present: KubeObject[] = [];
  for (const { ref, object } of secrets) {
    const [found] = await findLive([ref], scope);
    const stored = found?.live ?? earlier.find((each) => identityOf(each.ref) === identityOf(ref))?.object;
    const stringData = stored ? secretDataIn(stored) : (Object.assign({}, ...droppedData) as object);
    present.push({ ...object, data: undefined, stringData });
  }
  const rendered = secrets.map(({ object }) => object);
  const keysThatDiffer = (others: KubeObject[]): string[] =>
    drawnKeysOf(rendered, others, watch.rotatingSecrets, scope.release.name).map(
      ({ secret, key }) => `${secret}/${key}`,
    );
  const changing = keysThatDiffer(present);
  const drawn = new Set(changing.length > 0 ? keysThatDiffer(await renderAgain()) : []);
  return secrets.flatMap(({ ref }) =>
    changing
      .filter((key) => drawn.has(key) && key.startsWith(`${ref.name}/`))
      .map((key): Effect => ({ type: 'redraw', ref, key })),
  );
}
