// Many charts draw a password at random each time that they are rendered, while the database keeps the first one.
import type { ObjectRef } from '../../api/status.ts';
import type { KubeObject } from '../../kube/object.ts';
import { findLive } from '../../objects/live.ts';
import { among, hookEventsOf, identityOf, isDeletedOnSuccess } from '../../objects/manifest.ts';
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
  { watch, scope, deployedHooks }: PlanContext & { deployedHooks: ObjectRef[] },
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
    // Helm deletes a hook before it creates it again. If it was stopped in between, the present values are unknown.
    const isLost = !stored && among(deployedHooks)(ref) && outlastsInstall(object);
    const unknown = Object.fromEntries(Object.keys(secretDataIn(object)).map((key) => [key, '']));
    present.push({ ...object, data: undefined, stringData: isLost ? unknown : stringData });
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

function outlastsInstall(hook: KubeObject): boolean {
  return hookEventsOf(hook.metadata).some((event) => event.endsWith('-install')) && !isDeletedOnSuccess(hook);
}
