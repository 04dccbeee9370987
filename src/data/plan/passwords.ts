// Many charts draw a password at random each time that they are rendered, while the database keeps the first one.
import { hasSucceeded, type History } from '../../helm/history.ts';
import { RecordStore } from '../../helm/records.ts';
import type { KubeObject } from '../../kube/object.ts';
import { findLive } from '../../objects/live.ts';
import { hookEventsOf, isDeletedOnSuccess, type ManifestObject } from '../../objects/manifest.ts';
import { isSecret } from '../../redact/secret-data.ts';
import { objectsOfRecords } from '../../release/mask.ts';
import { drawnKeysOf, secretTextsOf } from '../../values/drawn.ts';
import type { Effect, PlanContext } from './effect.ts';
import type { Revisions } from './plan.ts';

/**
 * The keys of Secrets to which the new revision would give another value that is drawn at random. Only a key that differs
 * from its live value makes `renderAgain` run, and it is drawn if it differs between the two renders too.
 */
export async function planPasswords(
  { before, after, hooks }: Revisions,
  context: PlanContext & { history: History },
  renderAgain: () => Promise<KubeObject[]>,
): Promise<Effect[]> {
  const { watch, scope } = context;
  const secrets = [...after, ...hooks].filter(({ ref }) => isSecret(ref));
  const [refs, rendered] = [secrets.map(({ ref }) => ref), secrets.map(({ object }) => object)];
  const live = (await findLive(refs, scope)).map((found) => found.live);
  const present = secretTextsOf(live);
  const keys = [...secretTextsOf(rendered.filter((secret) => !isDeletedOnSuccess(secret))).keys()];
  // A key that the cluster lacks is harmless if it is new. It may also be an earlier one, perhaps under another name.
  const lacksKeys = keys.some((key) => !present.has(key));
  const earlier = secretTextsOf(lacksKeys ? await earlierSecretsOf(before, context) : []);
  const hasLostKey = [...earlier.keys()].some((key) => !present.has(key) || !keys.includes(key));
  const keysThatDiffer = (others: KubeObject[]): string[] =>
    drawnKeysOf(rendered, others, watch.rotatingSecrets, scope.release.name).map(
      ({ secret, key }) => `${secret}/${key}`,
    );
  const changing = [...keysThatDiffer(live), ...keys.filter((key) => hasLostKey && !present.has(key))];
  const drawn = new Set(changing.length > 0 ? keysThatDiffer(await renderAgain()) : []);
  return secrets.flatMap(({ ref }) =>
    changing
      .filter((key) => drawn.has(key) && key.startsWith(`${ref.name}/`))
      .map((key): Effect => ({ type: 'redraw', ref, key })),
  );
}

/** The Secrets that the release has had, as far as its records tell. Of hooks, those that every deploy makes and leaves. */
async function earlierSecretsOf(
  before: ManifestObject[],
  { scope, history }: PlanContext & { history: History },
): Promise<KubeObject[]> {
  const store = new RecordStore(scope.client);
  const secrets = before.map(({ object }) => object);
  for (const revision of history.filter(hasSucceeded)) {
    const record = await store.readIfPossible(revision);
    secrets.push(...(await objectsOfRecords(record ? [record] : [])).filter(isSecret));
  }
  return secrets.filter((secret) => {
    const events = hookEventsOf(secret.metadata);
    const isRenewed = ['-install', '-upgrade'].every((verb) => events.some((event) => event.endsWith(verb)));
    return events.length === 0 || (isRenewed && !isDeletedOnSuccess(secret));
  });
}
